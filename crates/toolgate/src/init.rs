//! `toolgate init`: asks a server what it serves, and writes a commented config for it.

use anyhow::{Context, anyhow};
use toolgate_config::Provider;
use toolgate_wire::Api;

use crate::{
    probe::{self, NoList, Probe, Server, TextGroup},
    upstream::direct,
};

/// A gateway in front of many providers lists hundreds of models.
const MAX_NAMED_MODELS: usize = 20;

/// The text of a config for the server at `upstream`, whose key is in the variable `key_variable`.
pub async fn config_for(upstream: &str, key_variable: Option<&str>) -> anyhow::Result<String> {
    let mut provider = Provider::at(upstream).context("--upstream")?;
    provider.api_key = key_variable.map(direct::key_in).transpose()?;
    let probe = Probe::new(&provider, Api::Chat)?;
    let server = probe.describe().await.map_err(|error| match error {
        NoList::Refused(status, _) if matches!(status.as_u16(), 401 | 403) => anyhow!(
            "it answered {status}; name the variable that holds a valid key with --api-key-env"
        ),
        error => error.into(),
    });
    let server = server.context("cannot list the server's models")?;
    let api = api_lines(&probe, &server).await;
    Ok(config(&provider, key_variable, &server, api))
}

fn config(
    provider: &Provider,
    key_variable: Option<&str>,
    server: &Server,
    api: Option<&str>,
) -> String {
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
    lines.push(match key_variable {
        Some(name) => format!("    api_key_env: {}", quoted(name)),
        None => NO_KEY.to_owned(),
    });
    lines.extend(api.map(str::to_owned));
    lines.extend(probe::is_local(provider).then(|| MEND.to_owned()));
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

const NO_KEY: &str =
    "    # api_key_env: UPSTREAM_KEY   # without a key here, the client's own is passed on";

const CHAT: &str = "    # Messages and Responses requests are translated to Chat Completions.
    api: chat";

const FLAT: &str =
    "    # This server takes only plain functions in Responses, and Codex sends namespaces.
    api: flat";

const MEND: &str = "    # A local server has open models, whose calls and histories need mending.
    mend: true";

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
async fn api_lines(probe: &Probe, server: &Server) -> Option<&'static str> {
    let is_local = server.needs_flat_tools();
    match (
        probe.serves(Api::Messages).await,
        probe.serves(Api::Responses).await,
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
