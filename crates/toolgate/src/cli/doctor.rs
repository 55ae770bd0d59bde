//! `toolgate doctor`: tries a gateway's set-up from end to end, and says what to change.

mod call;
mod findings;
mod machine;
mod refusals;
mod trial;

use std::sync::Arc;

use toolgate_config::{Config, Provider};
use toolgate_wire::Api;

use super::{options::Options, survey};
use crate::{runtime::Gateway, upstream::direct};
use findings::Findings;
use trial::{Key, Trial};

#[derive(clap::Args)]
pub(super) struct Doctor {
    #[command(flatten)]
    options: Options,
    /// The model to try [default: one that each provider lists]
    #[arg(long, short)]
    model: Option<String>,
    /// The API that your client speaks: Codex's is responses, and Claude Code's is messages
    /// [default: the provider's own]
    #[arg(long, value_parser = ["chat", "responses", "messages"])]
    api: Option<String>,
    /// The environment variable that holds your client's key [default: OPENAI_API_KEY, or
    /// ANTHROPIC_API_KEY for messages]
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
}

impl Doctor {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let mut findings = Findings::default();
        let sources = self.options.sources();
        let mut config = match sources.load() {
            Ok(config) => config,
            Err(problems) => {
                findings.problem(
                    "Config",
                    &problems.to_string(),
                    "Correct that, and run this again.",
                );
                return findings.verdict();
            }
        };
        findings.good("Config", "It is valid.");
        for warning in &config.warnings {
            findings.warning("Config", warning, "");
        }
        machine::check_ports(&config, &mut findings).await;
        machine::check_redis(&config.state, &mut findings).await;
        if config.providers.is_empty() {
            findings.problem(
                "URL",
                "No upstream is configured, so `serve` would only do a dry run.",
                "Give --upstream URL, or --config FILE with a provider.",
            );
        }

        // The trial is no client's request, so it needs no client's key and leaves no record.
        config.server.api_keys.clear();
        config.state.redis_url = None;
        config.trace.enabled = false;
        let gateway = Arc::new(Gateway::new(sources, config)?);
        let config = gateway.engine.load().config.clone();
        for provider in &config.providers {
            let api = self.api_for(&config, provider);
            let destinations = config.destinations(None, api == Api::Messages);
            let is_for = |model: &str| {
                let own = destinations.group(model).provider.as_ref();
                own.is_some_and(|it| it.name == provider.name)
            };
            let is_reached = destinations
                .providers
                .iter()
                .any(|it| it.name == provider.name);
            if !is_reached || self.model.as_deref().is_some_and(|model| !is_for(model)) {
                continue;
            }
            let trial = Trial {
                gateway: &gateway,
                config: &config,
                provider,
                api,
                is_api_chosen: self.api.is_some(),
                model: self.model.as_deref(),
                key: self.key_for(provider, api)?,
            };
            trial.run(&mut findings).await?;
        }
        findings.verdict()
    }

    fn api_for(&self, config: &Config, provider: &Provider) -> Api {
        let usual = &config.destinations(None, false).providers;
        let is_anthropics = !usual.iter().any(|it| it.name == provider.name)
            || survey::host(provider) == "api.anthropic.com";
        let chosen = Api::ALL
            .into_iter()
            .find(|api| self.api.as_deref() == Some(api.as_str()));
        chosen.unwrap_or(if is_anthropics {
            Api::Messages
        } else {
            Api::Chat
        })
    }

    fn key_for(&self, provider: &Provider, api: Api) -> anyhow::Result<Key> {
        if let Some(key) = &provider.api_key {
            let source = format!("the key of provider `{}` in the config", provider.name);
            return Ok(Key {
                value: Some(key.clone()),
                source,
            });
        }
        let usual: &[&str] = match api {
            Api::Messages => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            _ => &["OPENAI_API_KEY"],
        };
        let (name, value) = match &self.api_key_env {
            Some(name) => (name.as_str(), Some(direct::key_in(name)?)),
            None => {
                let set = usual
                    .iter()
                    .find_map(|it| Some((*it, direct::key_in(it).ok()?)));
                set.map_or((usual[0], None), |(name, key)| (name, Some(key)))
            }
        };
        Ok(Key {
            value,
            source: format!("the key in {name}"),
        })
    }
}
