//! Asks a server what it serves, for `init`, `wrap` and `doctor`, and for a model's window. No model is run.

mod text_group;

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use bytes::Bytes;
use toolgate_config::Provider;
use toolgate_wire::{Api, Json, error_message, translate::model_entry};

use crate::upstream::{self, Clients, Target, direct};

pub use text_group::{TextGroup, literal};

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_NAME_BYTES: usize = 1024;

/// A coding agent's instructions and tools alone can fill a context smaller than this.
pub const LEAST_CONTEXT: u64 = 16_000;

/// Words in the names of models that hold no conversation.
const NOT_FOR_CHAT: [&str; 13] = [
    "embed",
    "rerank",
    "minilm",
    "bge-",
    "whisper",
    "tts",
    "audio",
    "realtime",
    "transcribe",
    "moderation",
    "dall-e",
    "image",
    "search",
];

pub struct Probe {
    clients: Arc<Clients>,
    provider: Provider,
    headers: HeaderMap,
    api: Api,
}

/// What a server says of itself.
#[derive(Default)]
pub struct Server {
    pub models: Vec<Model>,
    pub is_ollama: bool,
    is_llama_cpp: bool,
    /// From llama-server's `/props`, which describes the one model that it has loaded.
    template: Option<String>,
    template_ignores_tools: bool,
    loaded_context: Option<u64>,
}

pub struct Model {
    pub name: String,
    context: Option<u64>,
}

/// Why a server gave no list of models.
#[derive(Debug, thiserror::Error)]
pub enum NoList {
    #[error(transparent)]
    Unanswered(#[from] upstream::Error),
    #[error("it answered {0}: {1:.300}")]
    Refused(StatusCode, String),
    #[error("{0}/models is not an OpenAI-style list of models")]
    Unreadable(String),
}

impl Probe {
    /// The provider's key is sent as a client of `api` would send it.
    pub fn new(provider: &Provider, api: Api) -> anyhow::Result<Probe> {
        let mut provider = provider.clone();
        (provider.first_token_timeout, provider.idle_timeout) = (PATIENCE, PATIENCE);
        Ok(Probe {
            clients: Arc::default(),
            headers: headers(api, provider.api_key.as_deref())?,
            provider,
            api,
        })
    }

    /// Asks as the request for `target` does, in `api`.
    pub fn beside(clients: &Arc<Clients>, provider: &Provider, target: &Target, api: Api) -> Probe {
        let mut headers = target.headers.clone();
        // A server's log should not show this as the client's own request.
        headers.insert(
            header::USER_AGENT,
            HeaderValue::from_static("toolgate-window"),
        );
        Probe {
            clients: clients.clone(),
            provider: provider.clone(),
            headers,
            api,
        }
    }

    pub async fn describe(&self) -> Result<Server, NoList> {
        let url = match self.api {
            Api::Messages => self.provider.anthropic_url("/models", None),
            _ => self.provider.url("/models", None),
        };
        let (status, body) = self.fetch(Method::GET, url, "").await?;
        if !status.is_success() {
            return Err(NoList::Refused(status, error_message(&body)));
        }
        let reply = Json::parse(body).unwrap_or(Json::literal("null"));
        let list = reply
            .get("data")
            .or_else(|| reply.get("models"))
            .unwrap_or(reply);
        if !list.is_array() {
            return Err(NoList::Unreadable(self.provider.base_url().to_owned()));
        }
        let props = self
            .beside_v1("/props")
            .await
            .unwrap_or(Json::literal("null"));
        let reads_tools = props
            .get("chat_template_caps")
            .and_then(|caps| caps.get("supports_tools"));
        let defaults = props.get("default_generation_settings");
        let is_owner = |name| {
            list.items()
                .any(|it| it.string("owned_by").as_deref() == Some(name))
        };
        Ok(Server {
            models: list.items().filter_map(|it| Model::read(&it)).collect(),
            is_llama_cpp: is_owner("llamacpp"),
            // Ollama names the registry's namespace as a model's owner.
            is_ollama: is_owner("library"),
            template: props
                .string("chat_template")
                .filter(|template| !template.is_empty()),
            template_ignores_tools: reads_tools.is_some_and(|reads| !reads.is_true()),
            loaded_context: defaults.and_then(|it| size(it.get("n_ctx"))),
        })
    }

    /// Posts an empty object, which no model gets to see. Only a clear "no such route" counts as one.
    pub async fn serves(&self, api: Api) -> bool {
        let url = self.provider.url(route(api), None);
        let Ok((status, body)) = self.fetch(Method::POST, url, "{}").await else {
            return true;
        };
        !is_no_route(status, &error_message(&body))
    }

    /// How many tokens the server gives a model, if it says. Ollama says so only once it is loaded.
    pub async fn context(&self, server: &Server, name: &str) -> Option<u64> {
        if server.is_ollama {
            let loaded = self.beside_v1("/api/ps").await?.get("models")?;
            let is_it = |own: String| own == name || own.strip_suffix(":latest") == Some(name);
            let model = loaded
                .items()
                .find(|it| it.string("name").is_some_and(is_it));
            return size(model?.get("context_length"));
        }
        let listed = server.models.iter().find(|model| model.name == name);
        server
            .loaded_context
            .or(listed.and_then(|model| model.context))
    }

    /// One of a server's own routes, which are not under `/v1`.
    async fn beside_v1(&self, path: &str) -> Option<Json> {
        let base = self.provider.base_url();
        let url = format!("{}{path}", base.strip_suffix("/v1").unwrap_or(base));
        let (status, body) = self.fetch(Method::GET, url, "").await.ok()?;
        Json::parse(body).ok().filter(|_| status.is_success())
    }

    async fn fetch(
        &self,
        method: Method,
        url: String,
        body: &'static str,
    ) -> Result<(StatusCode, Bytes), upstream::Error> {
        let target = Target {
            method,
            url,
            headers: self.headers.clone(),
            room: upstream::Room::default(),
        };
        let mut received =
            upstream::send(&self.clients, &self.provider, &target, body.into()).await?;
        Ok((
            received.status,
            received.whole(direct::MAX_REPLY_BYTES).await?,
        ))
    }
}

impl Server {
    /// Whether it takes only plain functions in Responses.
    pub fn needs_flat_tools(&self) -> bool {
        self.is_llama_cpp || self.is_ollama
    }

    /// The models that an agent could use, in the server's order.
    pub fn chat_models(&self) -> Vec<&str> {
        let is_for_chat = |name: &&str| {
            let name = name.to_lowercase().replace("research", "");
            !name.contains(char::is_control) && !NOT_FOR_CHAT.iter().any(|it| name.contains(it))
        };
        let names = self.models.iter().map(|model| model.name.as_str());
        names.filter(is_for_chat).collect()
    }
}

impl Model {
    fn read(entry: &Json) -> Option<Model> {
        let name = entry.string("id").or_else(|| entry.string("name"))?;
        (!name.trim().is_empty() && name.len() <= MAX_NAME_BYTES).then(|| Model {
            context: size(model_entry(entry, "").get("max_input_tokens")),
            name,
        })
    }
}

fn size(tokens: Option<Json>) -> Option<u64> {
    tokens?.as_u64().filter(|tokens| *tokens > 0)
}

/// An API's route, after `/v1`.
pub fn route(api: Api) -> &'static str {
    match api {
        Api::Chat => "/chat/completions",
        Api::Responses => "/responses",
        Api::Messages => "/messages",
    }
}

pub fn is_no_route(status: StatusCode, message: &str) -> bool {
    let mut words = message.split([' ', ':']);
    match status.as_u16() {
        // Servers that look the model up first give an unknown or missing one this status too.
        404 => {
            message.trim_start().starts_with('<')
                || !words.any(|it| it.eq_ignore_ascii_case("model"))
        }
        405 | 501 => true,
        // LM Studio says so with a 200.
        _ => message.contains("Unexpected endpoint"),
    }
}

/// The headers of a JSON request from a client of `api`.
pub fn headers(api: Api, key: Option<&str>) -> anyhow::Result<HeaderMap> {
    let mut headers = direct::headers(key)?;
    if api == Api::Messages {
        headers.remove(header::AUTHORIZATION);
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        if let Some(key) = key {
            headers.insert("x-api-key", key.try_into()?);
        }
    }
    Ok(headers)
}

pub fn host(provider: &Provider) -> String {
    let url = reqwest::Url::parse(provider.base_url()).ok();
    let host = url.as_ref().and_then(|url| url.host_str());
    host.unwrap_or_default().to_owned()
}

/// Whether a provider is on this machine or its own network, going by its URL.
pub fn is_local(provider: &Provider) -> bool {
    let host = host(provider);
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_unspecified(),
        Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local(),
        Err(_) => {
            !host.contains('.')
                || [".local", ".lan", ".internal"]
                    .iter()
                    .any(|it| host.ends_with(it))
        }
    }
}
