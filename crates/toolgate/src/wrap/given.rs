//! An upstream that the user gave: what it serves, and which of its models the client is put on.

use serde_json::json;
use toolgate_config::{Config, Provider, UpstreamApi};
use toolgate_wire::Api;

use super::{clients::Client, ports::Ports, say, surroundings::Surroundings};
use crate::probe::{self, LEAST_CONTEXT, NoList, Probe, Server};

/// For clients that will not start without a key, on a server that needs none.
pub const NO_KEY: &str = "toolgate";

/// Each costs Ollama a request, and opencode a line in its menu.
const MAX_MODELS: usize = 32;

#[derive(Default)]
pub struct Given {
    /// The gateway's, with no path.
    pub origin: String,
    /// The first of the upstream's models, each with its context if that is known.
    pub models: Vec<(String, Option<u64>)>,
    /// The names of all of them.
    pub names: Vec<String>,
    pub is_local: bool,
    /// Whether the client's API is translated to Chat Completions.
    pub is_translated: bool,
    /// Whether the gateway has the upstream's key.
    pub lends_key: bool,
}

/// `is_described` says that the user has told the gateway what the upstream speaks.
pub async fn probe(
    config: &Config,
    is_described: bool,
    client: Client,
    here: &Surroundings,
    ports: &mut Ports,
) -> anyhow::Result<Given> {
    let mut given = Given {
        origin: ports.configured()?,
        ..Given::default()
    };
    let destinations = config.destinations(None, client == Client::Claude);
    let Some(configured) = &destinations.group("").provider else {
        return Ok(given);
    };
    let mut provider = Provider::clone(configured);
    given.lends_key = provider.api_key.is_some();
    given.is_local = probe::is_local(&provider);
    given.is_translated = provider.api == UpstreamApi::Chat;
    let own_key = here
        .first_set(client.key_variables())
        .map(|(_, key)| key.to_owned());
    provider.api_key = provider.api_key.or(own_key);

    let probe = Probe::new(&provider, Api::Chat)?;
    let server = match probe.describe().await {
        Ok(server) => server,
        Err(NoList::Unanswered(error)) => {
            say(&format!("{error}; `toolgate doctor` can say more"));
            return Ok(given);
        }
        Err(_) => Server::default(),
    };
    given.names = server
        .chat_models()
        .into_iter()
        .map(str::to_owned)
        .collect();
    for name in given.names.iter().take(MAX_MODELS) {
        given
            .models
            .push((name.clone(), probe.context(&server, name).await));
    }
    if !is_described {
        given.is_translated = choose_apis(&probe, &server, &provider, client, ports).await;
    }
    if let Some(group) = server.text_group().filter(|_| config.groups.len() == 1) {
        let mut block = json!({"models": group.patterns, "tool_format": group.format});
        if group.stops_thinking {
            block["sampling"] = json!({"chat_template_kwargs": {"enable_thinking": false}});
        }
        ports.configure(json!({"model_groups": {group.name: block}}));
    }
    Ok(given)
}

/// Has each API that the client may speak translated, if the server lacks it. Says whether any is.
async fn choose_apis(
    probe: &Probe,
    server: &Server,
    provider: &Provider,
    client: Client,
    ports: &mut Ports,
) -> bool {
    let lacks = async |api| client.may_speak(api) && !probe.serves(api).await;
    let (lacks_messages, lacks_responses) =
        (lacks(Api::Messages).await, lacks(Api::Responses).await);
    let api = |is_lacking| match is_lacking {
        true => UpstreamApi::Chat,
        false if server.needs_flat_tools() => UpstreamApi::Flat,
        false => UpstreamApi::Native,
    };
    let for_first = if client == Client::Claude {
        lacks_messages
    } else {
        lacks_responses
    };
    ports.configure(json!({"providers": {&provider.name: {"api": api(for_first)}}}));
    if client.may_speak(Api::Messages) && lacks_messages != for_first {
        let base_url = provider.url(
            if lacks_messages {
                "/chat/completions"
            } else {
                "/messages"
            },
            None,
        ) + "#";
        let block = json!({"base_url": base_url, "api": api(lacks_messages), "for_anthropic_clients": true});
        ports.configure(json!({"providers": {"messages": block}}));
    }
    lacks_messages || lacks_responses
}

impl Given {
    /// The model to put a client on, or `None` to leave it with its own choice.
    ///
    /// `wanted` is what the client was told to use, the firmest wish first. `is_own` knows the names
    /// among which the client chooses for itself.
    pub fn model<'a>(
        &'a self,
        wanted: &[Option<&'a str>],
        is_own: fn(&str) -> bool,
    ) -> Option<&'a str> {
        let has = |name: &&str| {
            self.names
                .iter()
                .any(|it| it == name || it.strip_suffix(":latest") == Some(name))
        };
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
        self.models.iter().find(|(name, _)| name == model)?.1
    }

    /// What a user should know about the model that was chosen.
    pub fn remarks(&self, model: &str, was_asked_for: bool) -> Vec<String> {
        let mut remarks = Vec::new();
        if !was_asked_for && self.names.len() > 1 {
            remarks.push(format!(
                "using the model {model}; the client's --model picks another"
            ));
        }
        if let Some(tokens) = self.context(model).filter(|it| *it < LEAST_CONTEXT) {
            remarks.push(format!(
                "{model} has a context of {tokens} tokens, which is too small for a coding agent; `toolgate doctor` says how to raise it"
            ));
        }
        remarks
    }
}
