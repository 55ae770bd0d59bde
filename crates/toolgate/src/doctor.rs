//! `toolgate doctor`: tries a gateway's set-up from end to end, and says what to change.

mod call;
mod findings;
mod key;
mod machine;
mod provider;
mod refusals;
mod window;

use std::sync::Arc;

use toolgate_config::{Config, Provider, Sources};
use toolgate_wire::Api;

use crate::{probe, runtime::Gateway};
use findings::Findings;
use key::Key;
use provider::ProviderCheck;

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
                key: self.key_for(&config, provider, api)?,
            };
            check.run(&mut findings).await?;
        }
        findings.verdict()
    }

    fn key_for(&self, config: &Config, provider: &Provider, api: Api) -> anyhow::Result<Key> {
        let is_first = |api: Option<Api>, model: Option<&str>| {
            let destinations = config.destinations(None, api == Some(Api::Messages));
            let first = &destinations.group(model.unwrap_or_default()).provider;
            first.as_ref().is_some_and(|it| it.name == provider.name)
        };
        match (&provider.api_key, &self.api_key_env) {
            (Some(key), _) => Ok(Key::configured(key, provider)),
            (None, Some(name)) if is_first(self.api, self.model.as_deref()) => Key::named(name),
            (None, _) => Ok(Key::usual(config, provider, api, is_first(Some(api), None))),
        }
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
}
