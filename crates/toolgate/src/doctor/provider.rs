//! Tries one provider: its address, its key, its APIs, a tool call and its context.

use std::sync::Arc;

use toolgate_config::{Config, Group, Provider, ToolFormat, UpstreamApi};
use toolgate_wire::{Api, error_message};

use super::{
    call::{self, CallResult, TOOL},
    findings::{Findings, quote},
    key::{Key, is_gateway},
    refusals::{self, Cause, Diagnosis, RAISE_CONTEXT},
    window,
};
use crate::{
    probe::{self, NoList, Probe, Server},
    runtime::Gateway,
};

/// Words in the names of a provider's cheap models.
const CHEAP: [&str; 5] = ["-nano", "-mini", "haiku", "flash", "small"];

/// Servers with one model take any name.
const ANY_MODEL: &str = "default";

/// Where providers have their routes, for a base URL that has none under it.
const USUAL_PATHS: [&str; 4] = ["/v1", "/api/v1", "/openai/v1", ""];

pub struct ProviderCheck<'a> {
    pub gateway: &'a Arc<Gateway>,
    pub config: &'a Config,
    pub provider: &'a Provider,
    pub api: Api,
    pub is_api_chosen: bool,
    pub model: Option<&'a str>,
    pub key: Key,
}

impl ProviderCheck<'_> {
    pub async fn run(mut self, findings: &mut Findings) -> anyhow::Result<()> {
        findings.hide(self.key.value.as_deref());
        let url = self.provider.base_url();
        if is_gateway(self.config, url) {
            findings.problem(
                "URL",
                &format!("{url} is the gateway's own address."),
                "Give the model server's URL. The gateway's is for clients.",
            );
            return Ok(());
        }
        let probe = self.probe(self.provider)?;
        let server = match probe.describe().await {
            Ok(server) => {
                let count = server.models.len();
                findings.good("URL", &format!("{url} answers. Models listed: {count}."));
                server
            }
            Err(NoList::Unanswered(error)) => {
                report(findings, refusals::unanswered(self.provider, &error));
                return Ok(());
            }
            // Not every server has a list, nor may every key read it. The call will tell.
            Err(_) => Server::default(),
        };
        let Some(model) = &self.choose_model(&server) else {
            let what = format!(
                "Provider `{}` lists no model that the config sends to it.",
                self.provider.name
            );
            findings.warning("Model", &what, "Name one with --model.");
            return Ok(());
        };
        let mut answer = self.call(model).await?;
        // With no client named, a server that has only another API is tried in that one.
        for api in [Api::Messages, Api::Responses] {
            if !self.is_api_chosen
                && self.api == Api::Chat
                && self.lacks_route(&answer)
                && !self.is_translated(model)
                && self.has_route(&probe, api).await
            {
                self.api = api;
                answer = self.call(model).await?;
            }
        }
        let was_refused = matches!(answer, CallResult::Refused(..) | CallResult::Silent);
        self.judge(answer, model, &probe, &server, findings).await?;
        if !was_refused {
            self.check_other_apis(model, &probe, findings).await;
        }
        let configured = self.group(model).context_window.map(u64::from);
        let stated = probe.context(&server, model).await;
        match configured.into_iter().chain(stated).min() {
            Some(tokens) => window::check(model, tokens, findings),
            None if was_refused => {}
            None => findings.unknown("Context", "The server does not say how large it is."),
        }
        Ok(())
    }

    fn probe(&self, provider: &Provider) -> anyhow::Result<Probe> {
        let mut provider = provider.clone();
        provider.api_key.clone_from(&self.key.value);
        let is_chat = self.provider.api == UpstreamApi::Chat;
        Probe::new(&provider, if is_chat { Api::Chat } else { self.api })
    }

    fn group(&self, model: &str) -> &Group {
        self.config
            .destinations(None, self.api == Api::Messages)
            .group(model)
    }

    fn is_translated(&self, model: &str) -> bool {
        self.provider.api == UpstreamApi::Chat
            || self.group(model).tool_format != ToolFormat::Native
    }

    fn choose_model(&self, server: &Server) -> Option<String> {
        let mut names = server.chat_models();
        if !probe::is_local(self.provider) {
            names.sort_by_key(|name| !CHEAP.iter().any(|word| name.contains(word)));
        }
        let is_ours = |name: &&str| {
            self.group(name)
                .provider
                .as_ref()
                .is_some_and(|it| it.name == self.provider.name)
        };
        self.model
            .or_else(|| names.into_iter().chain([ANY_MODEL]).find(is_ours))
            .map(str::to_owned)
    }

    async fn call(&self, model: &str) -> anyhow::Result<CallResult> {
        let key = self.key.value.as_deref();
        call::send(self.gateway, self.provider, self.api, model, key).await
    }

    fn lacks_route(&self, answer: &CallResult) -> bool {
        matches!(answer, CallResult::Refused(status, body) if matches!(refusals::classify(*status, body, &self.key), Cause::NoRoute))
    }

    /// A web server may answer any path, so a route counts only beside one that it lacks.
    async fn has_route(&self, probe: &Probe, api: Api) -> bool {
        probe.serves(api).await && !probe.serves(self.api).await
    }

    async fn judge(
        &self,
        answer: CallResult,
        model: &str,
        probe: &Probe,
        server: &Server,
        findings: &mut Findings,
    ) -> anyhow::Result<()> {
        let is_native = self.group(model).tool_format == ToolFormat::Native;
        let as_text = match is_native {
            true => text_format(model, server),
            false => {
                "Try the other tool_format, `prompt` or `xml_tools`, or another model.".to_owned()
            }
        };
        let (topic, what, remedy) = match answer {
            CallResult::Called => {
                let key = self
                    .key
                    .value
                    .as_ref()
                    .map_or("no key", |_| &self.key.source);
                findings.good(
                    "Tool call",
                    &format!(
                        "{model} called {TOOL} through {}, with {key}.",
                        title(self.api)
                    ),
                );
                return Ok(());
            }
            CallResult::Said(text) if call::is_a_call(&text) => (
                "Tool call",
                format!(
                    "{model} wrote its call as text, which no client would run: {}.",
                    quote(&text)
                ),
                as_text,
            ),
            CallResult::Said(text) => (
                "Tool call",
                format!(
                    "{model} made no tool call, so the server may not be showing it the tools. It said {}.",
                    quote(&text)
                ),
                as_text,
            ),
            CallResult::Miscalled(call) => (
                "Tool call",
                format!("{model} made a wrong call: {}.", quote(&call)),
                "Check the server's chat template and tool parser, or use a stronger model."
                    .to_owned(),
            ),
            CallResult::Cut => (
                "Context",
                format!("{model} ran out of tokens before it made a call."),
                format!(
                    "{RAISE_CONTEXT}\nIf it thinks at length, turn that off in its group's `sampling`."
                ),
            ),
            CallResult::Silent => (
                "Tool call",
                format!(
                    "{model} gave no answer in {} seconds.",
                    call::PATIENCE.as_secs()
                ),
                "See whether the server is busy, or the model too large for its machine."
                    .to_owned(),
            ),
            CallResult::Refused(status, body) => {
                let said = quote(&error_message(&body));
                match refusals::classify(status, &body, &self.key) {
                    Cause::Other(Diagnosis {
                        topic,
                        what,
                        remedy,
                    }) => (topic, what, remedy),
                    Cause::NoModel => (
                        "Model",
                        format!("The upstream has no model {model}: {said}."),
                        other_models(server),
                    ),
                    Cause::ToolsOff(remedy) => (
                        "Tool call",
                        format!("The upstream takes no tools: {said}."),
                        format!("{remedy} Or:\n{as_text}"),
                    ),
                    Cause::NoRoute => {
                        let Diagnosis {
                            topic,
                            what,
                            remedy,
                        } = self.missing_route(model, probe).await?;
                        (topic, what, remedy)
                    }
                }
            }
        };
        findings.problem(topic, &what, &remedy);
        Ok(())
    }

    /// Either the upstream has another API than the client's, or the URL's path is wrong.
    async fn missing_route(&self, model: &str, probe: &Probe) -> anyhow::Result<Diagnosis> {
        let sent = if self.is_translated(model) {
            Api::Chat
        } else {
            self.api
        };
        let url = self.provider.base_url();
        let is_lacking = !probe.serves(sent).await;
        for api in Api::ALL.into_iter().filter(|it| is_lacking && *it != sent) {
            if probe.serves(api).await {
                let remedy = match api {
                    Api::Chat => translate(self.provider),
                    _ if self.is_translated(model) => "Leave out --upstream-api chat, `api: chat` and any tool_format: they need Chat Completions.".to_owned(),
                    _ => format!("Use a client that speaks {}. The gateway translates only to Chat Completions.", title(api)),
                };
                let what = format!("{url} serves {}, but not {}.", title(api), title(sent));
                return Ok(Diagnosis {
                    topic: "API",
                    what,
                    remedy,
                });
            }
        }
        let mut remedy =
            "Use the base URL from the provider's documentation, which usually ends in /v1."
                .to_owned();
        let origin = reqwest::Url::parse(url)?.origin().ascii_serialization();
        for other in USUAL_PATHS
            .map(|path| format!("{origin}{path}"))
            .into_iter()
            .filter(|it| it != url)
        {
            if self
                .probe(&Provider::at(&format!("{other}#"))?)?
                .describe()
                .await
                .is_ok()
            {
                let exact = if other == origin { "#" } else { "" };
                remedy = format!("The server lists its models under {other}{exact}. Use that URL.");
                break;
            }
        }
        let what = format!("{url} answers, but has no model API under that path.");
        Ok(Diagnosis {
            topic: "URL",
            what,
            remedy,
        })
    }

    async fn check_other_apis(&self, model: &str, probe: &Probe, findings: &Findings) {
        if self.is_translated(model) {
            return findings.good(
                "API",
                "Messages and Responses are translated to Chat Completions.",
            );
        }
        if self.is_api_chosen || self.api != Api::Chat {
            return findings.good("API", &format!("It serves {}.", title(self.api)));
        }
        for (api, client) in [(Api::Messages, "Claude Code"), (Api::Responses, "Codex")] {
            let own = &self
                .config
                .destinations(None, api == Api::Messages)
                .group(model)
                .provider;
            if own.as_ref().is_none_or(|it| it.name != self.provider.name) {
                continue;
            }
            if probe.serves(api).await {
                findings.good("API", &format!("It has a route for {} too.", title(api)));
            } else {
                let what = format!("It does not serve {}, which {client} speaks.", title(api));
                findings.warning("API", &what, &translate(self.provider));
            }
        }
    }
}

fn report(
    findings: &mut Findings,
    Diagnosis {
        topic,
        what,
        remedy,
    }: Diagnosis,
) {
    findings.problem(topic, &what, &remedy);
}

fn title(api: Api) -> &'static str {
    match api {
        Api::Chat => "Chat Completions",
        Api::Responses => "Responses",
        Api::Messages => "Messages",
    }
}

fn translate(provider: &Provider) -> String {
    format!(
        "To have it translated, give --upstream-api chat, or set providers.{}.api: chat.",
        provider.name
    )
}

fn other_models(server: &Server) -> String {
    let names = Vec::from_iter(server.chat_models().into_iter().take(10));
    match names.is_empty() {
        true => "Name one that it has with --model.".to_owned(),
        false => format!(
            "Name one that it has with --model, such as {}.",
            names.join(", ")
        ),
    }
}

/// The config that has the gateway write tools, and read calls, as text.
fn text_format(model: &str, server: &Server) -> String {
    let known = server.text_group().map(|group| group.format);
    format!(
        "Have the gateway turn text into tool calls, with this in the config:\n  model_groups:\n    text: {{models: [{}], tool_format: {}}}",
        serde_json::json!(model),
        known.unwrap_or(ToolFormat::Prompt).as_str()
    )
}
