//! `toolgate init`.

use std::{fs::OpenOptions, io::Write, path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use axum::http::StatusCode;
use toolgate_config::{Provider, ToolFormat};
use toolgate_wire::{Json, error_message};

use crate::upstream::{Clients, direct};

const PATIENCE: Duration = Duration::from_secs(20);

/// A gateway in front of many providers lists hundreds of models.
const MAX_NAMED_MODELS: usize = 20;
const MAX_NAME_BYTES: usize = 1024;

const SMOLLM3: &str = "smollm3";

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

/// What a server says of itself.
struct Server {
    models: Vec<String>,
    is_ollama: bool,
    is_llama_cpp: bool,
    has_messages: bool,
    has_responses: bool,
    /// From llama-server's `/props`, which describes the one model that it has loaded.
    template: Option<String>,
    template_ignores_tools: bool,
}

/// A group for models whose tools must be written as text.
struct TextGroup {
    name: &'static str,
    patterns: Vec<String>,
    format: ToolFormat,
    reason: &'static str,
    stops_thinking: bool,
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
        (provider.first_token_timeout, provider.idle_timeout) = (PATIENCE, PATIENCE);
        let server = Server::ask(&provider)
            .await
            .context("cannot list the server's models")?;
        let config = self.config(&provider, &server);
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

    fn config(&self, provider: &Provider, server: &Server) -> String {
        let mut lines = vec![format!(
            "# Written by `toolgate init`. Models on the server: {}",
            server.models.len()
        )];
        for model in server.models.iter().take(MAX_NAMED_MODELS) {
            lines.push(format!("#   {}", quoted(model)));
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
        lines.extend(server.api_lines().map(str::to_owned));
        if let Some(TextGroup {
            name,
            patterns,
            format,
            reason,
            stops_thinking,
        }) = server.text_group()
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
            if stops_thinking {
                lines.push(NO_THINKING.to_owned());
            }
        }
        lines.push(COMPRESSION.to_owned());
        lines.join("\n")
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
  level: medium
";

impl Server {
    async fn ask(provider: &Provider) -> anyhow::Result<Server> {
        let clients = Clients::default();
        let (status, body) =
            direct::fetch(&clients, provider, provider.url("/models", None), None).await?;
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                bail!(
                    "it answered {status}; name the variable that holds a valid key with \
                     --api-key-env"
                )
            }
            _ => ensure!(
                status.is_success(),
                "it answered {status}: {:.300}",
                error_message(&body)
            ),
        }
        let reply = Json::parse(body).unwrap_or(Json::literal("null"));
        let list = reply
            .get("data")
            .or_else(|| reply.get("models"))
            .unwrap_or(reply);
        ensure!(
            list.is_array(),
            "{}/models is not an OpenAI-style list of models",
            provider.base_url()
        );
        let names = list
            .items()
            .filter_map(|model| model.string("id").or_else(|| model.string("name")));

        let root = provider
            .base_url()
            .strip_suffix("/v1")
            .unwrap_or(provider.base_url());
        let props = match direct::fetch(&clients, provider, format!("{root}/props"), None).await {
            Ok((status, body)) if status.is_success() => Json::parse(body).ok(),
            _ => None,
        };
        let props = props.unwrap_or(Json::literal("null"));
        let reads_tools = props
            .get("chat_template_caps")
            .and_then(|caps| caps.get("supports_tools"));
        let is_owner = |name| {
            list.items()
                .any(|it| it.string("owned_by").as_deref() == Some(name))
        };
        Ok(Server {
            has_messages: has_route(&clients, provider, "/messages").await,
            has_responses: has_route(&clients, provider, "/responses").await,
            is_llama_cpp: is_owner("llamacpp"),
            models: names
                .filter(|name| !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES)
                .collect(),
            // Ollama names the registry's namespace as a model's owner.
            is_ollama: is_owner("library"),
            template: props
                .string("chat_template")
                .filter(|template| !template.is_empty()),
            template_ignores_tools: reads_tools.is_some_and(|reads| !reads.is_true()),
        })
    }

    /// A provider that has one of the two APIs has more there than translation could carry.
    fn api_lines(&self) -> Option<&'static str> {
        let is_local = self.is_llama_cpp || self.is_ollama;
        match (self.has_messages, self.has_responses) {
            (true, true) => is_local.then_some(FLAT),
            (false, false) => Some(CHAT),
            _ if is_local => Some(CHAT),
            (true, false) => Some("    # api: chat   # for Responses clients, such as Codex"),
            (false, true) => Some("    # api: chat   # for Messages clients, such as Claude Code"),
        }
    }

    fn text_group(&self) -> Option<TextGroup> {
        let reads_xml_tools = self
            .template
            .as_ref()
            .map(|template| template.contains("xml_tools"));
        let mut members = self.models.clone();
        // A template is the loaded model's, whatever that is called.
        if reads_xml_tools != Some(true) {
            members.retain(|name| {
                name.to_lowercase()
                    .replace(['-', '_', ' '], "")
                    .contains(SMOLLM3)
            });
        }
        if members.is_empty() {
            let patterns: Vec<String> = self.models.iter().map(|name| literal(name)).collect();
            return (self.template_ignores_tools && !patterns.is_empty()).then_some(TextGroup {
                name: "text_only",
                patterns,
                format: ToolFormat::Prompt,
                reason: "The model's chat template reads no tools, \
                    so they go in the system message.",
                stops_thinking: false,
            });
        }
        let (format, reason) = match reads_xml_tools {
            _ if self.is_ollama => (
                ToolFormat::Prompt,
                "Ollama passes on no `xml_tools`, so SmolLM3 gets its tools in the system message.",
            ),
            Some(false) => (
                ToolFormat::Prompt,
                "This SmolLM3 template reads no `xml_tools`, \
                 so the tools go in the system message.",
            ),
            _ => (
                ToolFormat::XmlTools,
                "SmolLM3's template reads `xml_tools`, and its server returns calls as plain text.",
            ),
        };
        let mut patterns = vec![format!("*{SMOLLM3}*")];
        for name in members {
            if !name.to_lowercase().contains(SMOLLM3) {
                patterns.push(literal(&name));
            }
        }
        Some(TextGroup {
            name: SMOLLM3,
            patterns,
            format,
            reason,
            stops_thinking: true,
        })
    }
}

/// Posts an empty object, which no model gets to see. Only a clear "no such route" counts as one.
async fn has_route(clients: &Clients, provider: &Provider, path: &str) -> bool {
    let posted = direct::fetch(
        clients,
        provider,
        provider.url(path, None),
        Some("{}".into()),
    );
    let Ok((status, body)) = posted.await else {
        return true;
    };
    // LM Studio says so with a 200.
    !matches!(status.as_u16(), 404 | 405 | 501)
        && !error_message(&body).contains("Unexpected endpoint")
}

/// The glob that matches `name` alone.
fn literal(name: &str) -> String {
    let mut glob = String::new();
    for c in name.chars() {
        if "*?[]{},\\".contains(c) {
            glob.push('\\');
        }
        glob.push(c);
    }
    glob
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
