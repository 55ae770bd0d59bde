//! The private gateway's ports. Each leads to one upstream, so that a key meant for one can reach no
//! other.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::ensure;
use axum::{
    extract::Request,
    http::Method,
    middleware::{Next, from_fn},
    response::Response,
};
use serde_json::{Map, Value, json};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use toolgate_config::Provider;

use super::{
    door::{self, ANY_FREE, Door},
    environment::overlay,
};
use crate::{
    listeners,
    runtime::Gateway,
    server::{self, ClientKeys, OwnProvider},
    upstream::presented_keys,
};

pub const OPENAI: &str = "https://api.openai.com/v1";
pub const ANTHROPIC: &str = "https://api.anthropic.com";

const MAX_PORTS: usize = 128;

/// The client has gone, so its requests only need to notice that and be billed.
const LAST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Ports {
    open: Vec<(TcpListener, Door, Way)>,
    /// Each URL that a client was given, with the one that it stands for.
    urls: Vec<(String, String)>,
    /// The names and base URLs of the providers.
    upstreams: Vec<(Arc<str>, String)>,
    /// Blocks of the gateway's config.
    settings: Value,
}

/// Which provider a port's requests go to.
#[derive(Clone)]
enum Way {
    /// The one that the config chooses.
    Configured(ClientKeys),
    To(Arc<str>),
    /// One that is known to be the client's only for these keys.
    ForKeys(Arc<str>, Vec<String>),
    /// `with` if the request has the sign, and otherwise `without`.
    BySign {
        sign: Sign,
        with: Arc<str>,
        without: Arc<str>,
    },
}

#[derive(Clone, Copy)]
enum Sign {
    Header(&'static str),
    VersionInPath,
}

pub struct Serving {
    stop: CancellationToken,
    tasks: Vec<JoinHandle<()>>,
    failures: Arc<AtomicU64>,
}

impl Ports {
    /// A port on which the config chooses the provider, which is mostly the one at `upstream`.
    pub fn configured(&mut self, upstream: &str, keys: ClientKeys) -> anyhow::Result<Door> {
        let door = self.open(Way::Configured(keys))?;
        self.urls.push((door.url() + "/v1", upstream.to_owned()));
        Ok(door)
    }

    /// What to give a client in place of `url`, to which it adds `/chat/completions` and the like.
    pub fn for_routes(&mut self, url: &str) -> anyhow::Result<String> {
        self.in_front_of(url, &as_written(url), "/v1")
    }

    /// The same for a client that adds `/v1` as well, as Anthropic's SDKs do.
    pub fn for_anthropic_sdk(&mut self, url: &str) -> anyhow::Result<String> {
        self.in_front_of(url, url, "")
    }

    /// The same for one that may add `/v1` or, as Vercel's AI SDK does, only the route. A bare host
    /// has its routes under `/v1` either way.
    pub fn for_any_anthropic_client(&mut self, url: &str) -> anyhow::Result<String> {
        if !reqwest::Url::parse(url).is_ok_and(|it| it.path() != "/") {
            return self.for_anthropic_sdk(url);
        }
        let (with, without) = (self.provider(url)?, self.provider(&as_written(url))?);
        let sign = Sign::VersionInPath;
        Ok(self
            .open(Way::BySign {
                sign,
                with,
                without,
            })?
            .url())
    }

    /// A URL that ends in `version` and leads to `url`, for requests with one of these keys alone.
    pub fn for_keys(
        &mut self,
        url: &str,
        version: &str,
        keys: Vec<String>,
    ) -> anyhow::Result<String> {
        let provider = self.provider(url)?;
        Ok(self.open(Way::ForKeys(provider, keys))?.url() + version)
    }

    /// As [`for_routes`](Self::for_routes), for a client whose upstream depends on a header.
    pub fn by_header(
        &mut self,
        header: &'static str,
        with: &str,
        without: &str,
    ) -> anyhow::Result<String> {
        let without = self.provider(&as_written(without))?;
        let (sign, with) = (Sign::Header(header), self.provider(&as_written(with))?);
        Ok(self
            .open(Way::BySign {
                sign,
                with,
                without,
            })?
            .url()
            + "/v1")
    }

    /// Each URL that a client was given, with the one that it stands for.
    pub fn urls(&self) -> Vec<(String, String)> {
        self.urls.clone()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn configure(&mut self, blocks: Value) {
        overlay(&mut self.settings, blocks);
    }

    /// What the gateway's config must say for these ports.
    pub fn settings(&self, admin: SocketAddr) -> Map<String, Value> {
        let listen = self
            .open
            .first()
            .map_or(ANY_FREE, |(_, door, _)| door.address);
        let mut settings = self.settings.as_object().cloned().unwrap_or_default();
        settings.insert("server".to_owned(), json!({ "listen": listen }));
        settings.insert("admin".to_owned(), json!({ "listen": admin }));
        settings
    }

    pub fn serve(self, gateway: &Arc<Gateway>) -> Serving {
        let (stop, failures) = (CancellationToken::new(), Arc::<AtomicU64>::default());
        let mut tasks = Vec::new();
        for (listener, door, way) in self.open {
            let has_spare = matches!(&way, Way::Configured(keys) if keys.spare.is_some());
            let own = gateway.clone();
            let lends_key = move || {
                let lends =
                    |it: &Arc<Provider>| it.api_key.is_some() || !it.base_query().is_empty();
                has_spare || own.engine.load().config.providers.iter().any(lends)
            };
            let failures = failures.clone();
            let layer =
                from_fn(move |request, next| forward(way.clone(), failures.clone(), request, next));
            let routes = door.guard(server::routes(gateway.clone()).layer(layer), lends_key);
            tasks.push(listeners::serve(gateway, listener, routes, &stop));
        }
        Serving {
            stop,
            tasks,
            failures,
        }
    }

    fn provider(&mut self, url: &str) -> anyhow::Result<Arc<str>> {
        if let Some((name, _)) = self.upstreams.iter().find(|(_, known)| known == url) {
            return Ok(name.clone());
        }
        Provider::at(url)?;
        let name: Arc<str> = match self.upstreams.len() {
            0 => "default".into(),
            count => format!("upstream-{}", count + 1).into(),
        };
        self.configure(json!({"providers": {&*name: {"base_url": url}}}));
        self.upstreams.push((name.clone(), url.to_owned()));
        Ok(name)
    }

    /// The URL, ending in `version`, of the one port that leads to `base_url`.
    fn in_front_of(&mut self, url: &str, base_url: &str, version: &str) -> anyhow::Result<String> {
        let provider = self.provider(base_url)?;
        let leads_there = |way: &Way| matches!(way, Way::To(known) if *known == provider);
        if let Some((_, door, _)) = self.open.iter().find(|(_, _, way)| leads_there(way)) {
            return Ok(door.url() + version);
        }
        let ours = self.open(Way::To(provider))?.url() + version;
        self.urls.push((ours.clone(), url.to_owned()));
        Ok(ours)
    }

    fn open(&mut self, way: Way) -> anyhow::Result<Door> {
        ensure!(
            self.open.len() < MAX_PORTS,
            "the client has more than {MAX_PORTS} upstreams"
        );
        let (listener, door) = Door::open()?;
        self.open.push((listener, door.clone(), way));
        Ok(door)
    }

    /// The base URLs that the ports lead to.
    #[cfg(test)]
    pub fn upstreams(&self) -> Vec<&str> {
        self.upstreams
            .iter()
            .map(|(_, url)| url.trim_end_matches('#'))
            .collect()
    }
}

/// A base URL to which the gateway adds no version, since the client would not have.
fn as_written(url: &str) -> String {
    format!("{}#", url.trim().trim_end_matches('#'))
}

async fn forward(way: Way, failures: Arc<AtomicU64>, mut request: Request, next: Next) -> Response {
    let provider = match way {
        Way::Configured(keys) => {
            request.extensions_mut().insert(keys);
            None
        }
        Way::To(provider) => Some(provider),
        Way::ForKeys(provider, keys) if has_only(&request, &keys) => Some(provider),
        Way::ForKeys(..) => {
            return door::refusal(
                "`toolgate wrap` cannot tell which server this key is for; export the program's OPENAI_BASE_URL or ANTHROPIC_BASE_URL",
            );
        }
        Way::BySign { sign, with, .. } if sign.is_in(&request) => Some(with),
        Way::BySign { without, .. } => Some(without),
    };
    if let Some(provider) = provider {
        request.extensions_mut().insert(OwnProvider(provider));
    }
    // Clients try a WebSocket or a list of models, and think nothing of a refusal.
    let matters = request.method() == Method::POST;
    let response = next.run(request).await;
    if matters && !response.status().is_success() {
        failures.fetch_add(1, Ordering::Relaxed);
    }
    response
}

/// Whether a request has one of these keys, and no other.
fn has_only(request: &Request, keys: &[String]) -> bool {
    let mut presented = presented_keys(request.headers()).peekable();
    presented.peek().is_some()
        && presented.all(|(_, it)| keys.iter().any(|key| key.as_bytes() == it))
}

impl Sign {
    fn is_in(self, request: &Request) -> bool {
        match self {
            Sign::Header(name) => request.headers().contains_key(name),
            Sign::VersionInPath => request.uri().path().starts_with("/v1/"),
        }
    }
}

impl Serving {
    /// Closes the ports. Returns how many requests were answered with an error.
    pub async fn finish(self) -> u64 {
        self.stop.cancel();
        let closed = futures_util::future::join_all(self.tasks);
        drop(tokio::time::timeout(LAST_WAIT, closed).await);
        self.failures.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests;
