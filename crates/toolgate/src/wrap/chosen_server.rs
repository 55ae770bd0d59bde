//! An upstream that the user gave: what it serves, and which of its models the client is put on.

use serde_json::{Value, json};
use toolgate_config::{Config, KeyScope, Provider, UpstreamApi};
use toolgate_wire::Api;

use super::{credentials::Credentials, launch::Launch, ports::Ports};
use crate::{
    pipeline::reply_room,
    probe::{self, LEAST_CONTEXT, NoList, Probe, Server},
    server::ClientKeys,
};

/// For clients that will not start without a key, on a server that needs none.
pub const NO_KEY: &str = "toolgate";

/// Each costs Ollama a request, and opencode a line in its menu.
const MAX_MODELS: usize = 32;

#[derive(Default)]
pub struct ChosenServer {
    /// The upstream's base URL.
    pub upstream: String,
    /// The gateway's, with no version.
    pub gateway: String,
    /// The secret in that URL, which a client may send as its key instead.
    pub secret: String,
    /// The key that was given for the upstream.
    pub key: Option<String>,
    /// The first of the upstream's models, each with its context if that is known.
    pub models: Vec<(String, Option<u64>)>,
    /// The names of all of them.
    pub names: Vec<String>,
    pub is_local: bool,
    /// Whether the client's API is translated to Chat Completions.
    pub is_translated: bool,
    /// Whether the gateway has the upstream's key.
    pub lends_key: bool,
    /// Whether the client has credentials for another server, which are kept from this one.
    withholds: bool,
    pub warnings: Vec<String>,
}

/// Has each API that the client may speak translated, if the server lacks it, and Claude Code's
/// for a local server of open models.
/// Says whether any is.
async fn choose_apis(
    probe: &Probe,
    server: &Server,
    provider: &Provider,
    apis: &[Api],
    ports: &mut Ports,
) -> bool {
    // The Messages route of such a server moves later system messages to the top of the prompt, so
    // that it reads the whole history again at each step.
    let prefers_chat = has_open_models(provider, server)
        && !server.chat_models().is_empty()
        && apis == [Api::Messages]
        && probe.serves(Api::Chat).await;
    let lacks = async |api| apis.contains(&api) && (prefers_chat || !probe.serves(api).await);
    let (lacks_messages, lacks_responses) =
        (lacks(Api::Messages).await, lacks(Api::Responses).await);
    let api = |is_lacking| match is_lacking {
        true => UpstreamApi::Chat,
        false if server.needs_flat_tools() => UpstreamApi::Flat,
        false => UpstreamApi::Native,
    };
    let for_first = if apis == [Api::Messages] {
        lacks_messages
    } else {
        lacks_responses
    };
    ports.configure(json!({"providers": {&provider.name: {"api": api(for_first)}}}));
    if apis.contains(&Api::Messages) && lacks_messages != for_first {
        let base_url = provider.url(
            if lacks_messages {
                "/chat/completions"
            } else {
                "/messages"
            },
            None,
        ) + "#";
        let block = json!({"base_url": base_url, "api": api(lacks_messages), "for_anthropic_clients": true,
            "mend": provider.mend.unwrap_or(lacks_messages || has_open_models(provider, server))});
        ports.configure(json!({"providers": {"messages": block}}));
    }
    lacks_messages || lacks_responses
}

/// A local server that lists Claude is a proxy in front of Anthropic.
fn has_open_models(provider: &Provider, server: &Server) -> bool {
    probe::is_local(provider) && !server.chat_models().iter().any(|name| is_claude(name))
}

fn mend_if_open(provider: &Provider, server: &Server, ports: &mut Ports) {
    if provider.mend.is_none() && has_open_models(provider, server) {
        ports.configure(json!({"providers": {&provider.name: {"mend": true}}}));
    }
}

pub fn is_claude(model: &str) -> bool {
    model.to_lowercase().contains("claude")
}

impl ChosenServer {
    /// Opens a port to `provider` that lets through only what was given for it. `named_key` is the
    /// one that the user named beside its URL.
    pub fn open(
        provider: &Provider,
        credentials: &Credentials,
        named_key: Option<String>,
        ports: &mut Ports,
    ) -> anyhow::Result<ChosenServer> {
        let upstream = provider.base_url();
        let others = credentials.other_servers(upstream);
        let own_key = credentials
            .key_for(upstream)
            .filter(|_| provider.api_key.is_none());
        // With a key for elsewhere too, which of them the client would send is not certain.
        let spare = named_key.or(own_key.filter(|_| !others.is_empty()).map(str::to_owned));
        let door = ports.configured(
            upstream,
            ClientKeys {
                given_for: KeyScope::of(others.iter().copied()),
                spare: spare.clone().map(|key| (key, KeyScope::of([upstream]))),
            },
        )?;
        let lent = spare.or(provider.api_key.clone());
        Ok(ChosenServer {
            upstream: upstream.to_owned(),
            gateway: door.url(),
            secret: door.secret.to_string(),
            lends_key: lent.is_some(),
            key: lent.or(own_key.map(str::to_owned)),
            is_local: probe::is_local(provider),
            is_translated: provider.api == UpstreamApi::Chat,
            withholds: !others.is_empty(),
            ..ChosenServer::default()
        })
    }

    /// Asks the upstream for its models and, unless the user has said what it speaks, for the
    /// client's `apis`.
    pub async fn ask(
        &mut self,
        config: &Config,
        provider: &Provider,
        apis: Option<&[Api]>,
        ports: &mut Ports,
    ) -> anyhow::Result<()> {
        let mut provider = provider.clone();
        provider.api_key.clone_from(&self.key);
        let probe = Probe::new(&provider, Api::Chat)?;
        let described = probe.describe().await;
        let is_refused = matches!(&described, Err(NoList::Refused(status, _)) if matches!(status.as_u16(), 401 | 403));
        if self.withholds && self.key.is_none() && (is_refused || !self.is_local) {
            self.warnings.push("the client's key is for another server, so it is not sent; name this one's with --api-key-env".to_owned());
        }
        let server = match described {
            Ok(server) => server,
            Err(NoList::Unanswered(error)) => {
                mend_if_open(&provider, &Server::default(), ports);
                self.warnings
                    .push(format!("{error}; `toolgate doctor` can say more"));
                return Ok(());
            }
            Err(_) => Server::default(),
        };
        mend_if_open(&provider, &server, ports);
        self.names = server
            .chat_models()
            .into_iter()
            .map(str::to_owned)
            .collect();
        for name in self.names.iter().take(MAX_MODELS) {
            let configured = config.group(name).context_window.map(u64::from);
            let stated = probe.context(&server, name).await;
            let context = configured.into_iter().chain(stated).min();
            self.models.push((name.clone(), context));
        }
        if let Some(apis) = apis {
            self.is_translated = choose_apis(&probe, &server, &provider, apis, ports).await;
        }
        if let Some(group) = server.text_group().filter(|_| config.groups.len() == 1) {
            let mut block = json!({"models": group.patterns, "tool_format": group.format});
            if group.stops_thinking {
                block["sampling"] = json!({"chat_template_kwargs": {"enable_thinking": false}});
            }
            ports.configure(json!({"model_groups": {group.name: block}}));
        }
        Ok(())
    }

    /// Whether the upstream is the server at `url`.
    pub fn is(&self, url: &str) -> bool {
        KeyScope::is_same_server(url, &self.upstream)
    }

    /// The model to put a client on, or `None` to leave it with its own choice.
    ///
    /// `wanted` is what the client was told to use, the firmest wish first. `is_own` knows the names
    /// among which the client chooses for itself.
    pub fn model<'a>(
        &'a self,
        wanted: &[Option<&'a str>],
        is_own: fn(&str) -> bool,
    ) -> Option<&'a str> {
        let has = |name: &&str| self.has(name);
        if let Some(name) = wanted.iter().copied().flatten().find(has) {
            return Some(name);
        }
        match &self.names[..] {
            [only] => Some(only),
            // Of a provider's many models, the first is nobody's choice.
            all if !self.is_local || all.iter().any(|name| is_own(name)) => None,
            all => all.first().map(String::as_str),
        }
    }

    pub fn context(&self, model: &str) -> Option<u64> {
        self.models
            .iter()
            .find(|(name, _)| is_name_of(name, model))?
            .1
    }

    fn has(&self, model: &str) -> bool {
        self.names.iter().any(|name| is_name_of(name, model))
    }

    /// The prompt's size at which the client should compact: where the gateway would have to cut.
    pub fn compaction_point(&self, model: &str) -> Option<u64> {
        let context = u32::try_from(self.context(model)?).ok()?;
        Some(context.saturating_sub(reply_room(context)).into())
    }

    /// The gateway's settings for a client that is put on `model`. Subagents and plugins name their
    /// makers' models, whatever the client is told.
    pub fn settings_for(&self, model: &str) -> Value {
        if !self.has(model) {
            return json!({});
        }
        let served = self
            .names
            .iter()
            .flat_map(|it| [Some(&**it), it.strip_suffix(":latest")]);
        let mut models = vec!["*".to_owned()];
        models.extend(
            served
                .flatten()
                .map(|name| format!("!{}", probe::literal(name))),
        );
        json!({"model_groups": {"other_models": {"models": models, "upstream_model": model}}})
    }

    /// Notes that the client is put on `model`, and what a user should know about that.
    pub fn choose(&self, model: &str, wanted: &[Option<&str>], launch: &mut Launch) {
        launch.model = Some(model.to_owned());
        let warnings = &mut launch.warnings;
        if !wanted.contains(&Some(model)) && self.names.len() > 1 {
            warnings.push(format!(
                "using the model {model}; the client's --model picks another"
            ));
        }
        if let Some(tokens) = self.context(model).filter(|it| *it < LEAST_CONTEXT) {
            warnings.push(format!(
                "{model} has a context of {tokens} tokens, which is too small for a coding agent; `toolgate doctor` says how to raise it"
            ));
        }
    }
}

/// Ollama lists a model with the tag that people leave out.
fn is_name_of(listed: &str, model: &str) -> bool {
    listed == model || listed.strip_suffix(":latest") == Some(model)
}
