//! The key with which a provider is tried.

use toolgate_config::{Config, KeyScope, Provider};
use toolgate_wire::Api;

use crate::upstream::direct;

pub struct Key {
    pub value: Option<String>,
    /// Where it is, or would be, in words.
    pub source: String,
}

impl Key {
    pub fn configured(key: &str, provider: &Provider) -> Key {
        Key {
            value: Some(key.to_owned()),
            source: format!("the key of provider `{}` in the config", provider.name),
        }
    }

    pub fn named(variable: &str) -> anyhow::Result<Key> {
        Ok(Key {
            value: Some(direct::key_in(variable)?),
            source: format!("the key in {variable}"),
        })
    }

    /// The key in the variable that clients of `api` read, if it was given for this provider.
    pub fn usual(config: &Config, provider: &Provider, api: Api, is_default: bool) -> Key {
        let (key_variables, url_variables, maker): (&[&str], _, _) = match api {
            Api::Messages => (
                &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
                ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
                "https://api.anthropic.com",
            ),
            _ => (
                &["OPENAI_API_KEY"],
                ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
                "https://api.openai.com",
            ),
        };
        let Some(key) = key_variables.iter().find_map(|it| Key::named(it).ok()) else {
            return Key {
                value: None,
                source: format!("the key in {}", key_variables[0]),
            };
        };
        let url = url_variables.iter().find_map(|it| direct::key_in(it).ok());
        let mut urls = config.providers.iter().map(|it| it.base_url());
        let server = match url.as_deref() {
            // A client that is pointed at the gateway brings its key to the default provider.
            Some(url) if is_gateway(config, url) => None,
            Some(url) => Some(url),
            None => (key.value.as_deref().and_then(KeyScope::issuer))
                .or(urls.find(|it| KeyScope::is_same_server(it, maker))),
        };
        if KeyScope::of(server).covers(provider.base_url(), is_default) {
            return key;
        }
        Key {
            value: None,
            source: format!(
                "its key in the config, since {} is for another server",
                key.source
            ),
        }
    }
}

/// Whether `url` is the address of the gateway's own client listener.
pub fn is_gateway(config: &Config, url: &str) -> bool {
    let listen = config.server.listen;
    let own = [
        format!("http://{listen}"),
        format!("http://localhost:{}", listen.port()),
    ];
    KeyScope::of(own).covers(url, false)
}
