//! `toolgate init`.

use std::{fs::OpenOptions, io::Write, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use toolgate_config::Provider;
use toolgate_wire::Api;

use super::survey::{NoList, Server, Survey, TextGroup};
use crate::upstream::direct;

/// A gateway in front of many providers lists hundreds of models.
const MAX_NAMED_MODELS: usize = 20;

#[derive(clap::Args)]
pub(super) struct Init {
    /// The server's base URL, such as http://127.0.0.1:8080/v1
    #[arg(long, short, value_name = "URL")]
    upstream: String,
    /// Where to write the config; `-` for stdout
    #[arg(long, short, value_name = "FILE", default_value = "toolgate.yaml")]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// The environment variable that holds the server's key, if it needs one
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl Init {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let (path, is_stdout) = (self.output.display(), self.output.as_os_str() == "-");
        ensure!(
            self.force || is_stdout || !self.output.exists(),
            "{path} exists; give --force to replace it, or --output for another file"
        );
        let mut provider = Provider::at(&self.upstream).context("--upstream")?;
        if let Some(name) = &self.api_key_env {
            provider.api_key = Some(direct::key_in(name)?);
        }
        let survey = Survey::new(&provider, Api::Chat)?;
        let server = survey.describe().await.map_err(|error| match error {
            NoList::Refused(status, _) if matches!(status.as_u16(), 401 | 403) => anyhow!(
                "it answered {status}; name the variable that holds a valid key with --api-key-env"
            ),
            error => error.into(),
        });
        let server = server.context("cannot list the server's models")?;
        let api = api_lines(&survey, &server).await;
        let config = self.config(&provider, &server, api);
        if is_stdout {
            return super::print(&config);
        }
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .create_new(!self.force)
            .open(&self.output);
        file.and_then(|mut file| file.write_all(config.as_bytes()))
            .with_context(|| format!("cannot write {path}"))?;
        super::print(&format!(
            "Wrote {path}. Start the gateway with:\n\n  toolgate serve --config {path}\n"
        ))
    }

    fn config(&self, provider: &Provider, server: &Server, api: Option<&str>) -> String {
        let mut lines = vec![format!(
            "# Written by `toolgate init`. Models on the server: {}",
            server.models.len()
        )];
        for model in server.models.iter().take(MAX_NAMED_MODELS) {
            lines.push(format!("#   {}", quoted(&model.name)));
        }
        if server.models.len() > MAX_NAMED_MODELS {
            lines.push("#   and more".to_owned());
        }
        lines.push(format!(
            "\nproviders:\n  upstream:\n    base_url: {}",
            quoted(&provider.url("", None))
        ));
        lines.push(match &self.api_key_env {
            Some(name) => format!("    api_key_env: {}", quoted(name)),
            None => NO_KEY.to_owned(),
        });
        lines.extend(api.map(str::to_owned));
        let text_group = server.text_group();
        if let Some(TextGroup {
            name,
            patterns,
            format,
            reason,
            stops_thinking,
        }) = &text_group
        {
            let patterns: Vec<String> = patterns.iter().map(|pattern| quoted(pattern)).collect();
            lines.push(format!(
                "\nmodel_groups:\n  {name}:\n    models: [{}]",
                patterns.join(", ")
            ));
            lines.push(format!(
                "    # {reason}\n    # The gateway turns the calls that it writes into tool calls."
            ));
            lines.push(format!("    tool_format: {}", format.as_str()));
            if *stops_thinking {
                lines.push(NO_THINKING.to_owned());
            }
        }
        lines.push(COMPRESSION.to_owned());
        if let Some(TextGroup { name, .. }) = text_group {
            lines.push(format!(
                "  model_group_overrides:\n    {name}:\n{LISTED_PICKS}"
            ));
        }
        lines.join("\n") + "\n"
    }
}

const NO_KEY: &str =
    "    # api_key_env: UPSTREAM_KEY   # without a key here, the client's own is passed on";

const CHAT: &str = "    # Messages and Responses requests are translated to Chat Completions.
    api: chat";

const FLAT: &str =
    "    # This server takes only plain functions in Responses, and Codex sends namespaces.
    api: flat";

const NO_THINKING: &str =
    "    # It thinks at length before every call unless told not to. A client's own value wins.
    sampling:
      chat_template_kwargs:
        enable_thinking: false";

const COMPRESSION: &str = "
tool_compression:
  # low: smaller schemas. medium: shorter descriptions too, with no tool hidden.
  # high: only the tools that a turn needs, and a way to find the rest. max: the hardest settings.
  level: medium";

const LISTED_PICKS: &str =
    "      # For high and max. A small model calls listed tools best, and in this format the
      # list follows the system text, which therefore stays cached.
      first_picks: tools";

/// A provider that has one of the two APIs has more there than translation could carry.
async fn api_lines(survey: &Survey, server: &Server) -> Option<&'static str> {
    let is_local = server.needs_flat_tools();
    match (
        survey.serves(Api::Messages).await,
        survey.serves(Api::Responses).await,
    ) {
        (true, true) => is_local.then_some(FLAT),
        (false, false) => Some(CHAT),
        _ if is_local => Some(CHAT),
        (true, false) => Some("    # api: chat   # for Responses clients, such as Codex"),
        (false, true) => Some("    # api: chat   # for Messages clients, such as Claude Code"),
    }
}

/// `text` as a YAML string of printable ASCII, which is also safe in a comment.
fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
