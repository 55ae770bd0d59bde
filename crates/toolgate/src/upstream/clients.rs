//! The pooled HTTP clients. They outlive reloads, and so do their connections.

use std::{
    collections::HashMap,
    sync::{Mutex, Once, PoisonError},
    time::Duration,
};

use reqwest::{NoProxy, Proxy, redirect::Policy};
use toolgate_config::Provider;

use super::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// One client for each kind in use.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<Kind, reqwest::Client>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    connect_timeout: Duration,
    /// A model hub's redirects are followed. A provider's are the client's business.
    follows_redirects: bool,
}

impl Clients {
    pub fn for_provider(&self, provider: &Provider) -> Result<reqwest::Client, String> {
        self.get(Kind {
            connect_timeout: provider.connect_timeout,
            follows_redirects: false,
        })
    }

    /// The client for deciders, embedders and the command line.
    pub fn general(&self) -> Result<reqwest::Client, String> {
        self.get(Kind {
            connect_timeout: CONNECT_TIMEOUT,
            follows_redirects: true,
        })
    }

    fn get(&self, kind: Kind) -> Result<reqwest::Client, String> {
        let mut clients = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&kind) {
            return Ok(client.clone());
        }
        let client =
            build(kind).map_err(|error| format!("no HTTP client: {}", root_cause(&error)))?;
        if clients.len() >= 32 {
            clients.clear();
        }
        Ok(clients.entry(kind).or_insert(client).clone())
    }
}

/// The proxies that the environment names. None is used for this machine, where a proxy would reach
/// its own ports.
fn proxies() -> Vec<Proxy> {
    let excepted = variable("NO_PROXY").unwrap_or_default();
    let direct = format!("localhost,127.0.0.0/8,::1,0.0.0.0,{excepted}");
    let named = [
        variable("HTTP_PROXY").map(Proxy::http),
        variable("HTTPS_PROXY").map(Proxy::https),
        variable("ALL_PROXY").map(Proxy::all),
    ];
    let mut proxies = Vec::new();
    for proxy in named.into_iter().flatten() {
        match proxy {
            Ok(proxy) => proxies.push(proxy.no_proxy(NoProxy::from_string(&direct))),
            // The error is left out: it quotes the URL, which may hold a password.
            Err(_) => tracing::warn!("a *_PROXY variable is not a URL, and is ignored"),
        }
    }
    proxies
}

/// The value under this name, or else under its lower-case form.
fn variable(name: &str) -> Option<String> {
    let values = [name, &name.to_ascii_lowercase()].map(std::env::var);
    values
        .into_iter()
        .flatten()
        .find(|value| !value.trim().is_empty())
}

fn build(kind: Kind) -> reqwest::Result<reqwest::Client> {
    static CRYPTO: Once = Once::new();
    #[expect(
        deprecated,
        reason = "ring builds with a C compiler alone; the alternative needs far more on some \
            platforms"
    )]
    CRYPTO.call_once(|| drop(rustls::crypto::ring::default_provider().install_default()));
    // A machine with no root certificates can still reach a local model over plain HTTP.
    builder(kind)
        .build()
        .or_else(|_| builder(kind).tls_certs_only([]).build())
}

fn builder(kind: Kind) -> reqwest::ClientBuilder {
    let mut builder = reqwest::Client::builder()
        .no_proxy()
        .connect_timeout(kind.connect_timeout)
        .tcp_keepalive(Duration::from_secs(30))
        .pool_max_idle_per_host(256);
    for proxy in proxies() {
        builder = builder.proxy(proxy);
    }
    if !kind.follows_redirects {
        builder = builder.redirect(Policy::none());
    }
    builder
}
