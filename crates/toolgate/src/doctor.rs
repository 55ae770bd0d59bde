//! `toolgate doctor`: tries a gateway's set-up from end to end, and says what to change.

mod call;
mod findings;
mod machine;
mod provider;
mod refusals;

use std::sync::Arc;

use toolgate_config::{Config, Provider, Sources};
use toolgate_wire::Api;

use crate::{probe, runtime::Gateway, upstream::direct};
use findings::Findings;
use provider::{Key, ProviderCheck};

pub struct Doctor {
    pub sources: Sources,
    /// The model to try, in place of one that each provider lists.
    pub model: Option<String>,
    /// The API that the user's client speaks.
    pub api: Option<Api>,
    /// The variable that holds that client's key.
    pub api_key_env: Option<String>,
}

impl Doctor {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut findings = Findings::default();
        let sources = self.sources.clone();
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

        // The check is no client's request, so it needs no client's key and leaves no record.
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
            let check = ProviderCheck {
                gateway: &gateway,
                config: &config,
                provider,
                api,
                is_api_chosen: self.api.is_some(),
                model: self.model.as_deref(),
                key: self.key_for(provider, api)?,
            };
            check.run(&mut findings).await?;
        }
        findings.verdict()
    }

    fn api_for(&self, config: &Config, provider: &Provider) -> Api {
        let usual = &config.destinations(None, false).providers;
        let is_anthropics = !usual.iter().any(|it| it.name == provider.name)
            || probe::host(provider) == "api.anthropic.com";
        self.api.unwrap_or(if is_anthropics {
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
