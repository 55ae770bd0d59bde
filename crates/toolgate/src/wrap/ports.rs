//! The private gateway's ports. Each leads to one upstream, so that a key meant for one can reach no
//! other.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, ensure};
use axum::{
    extract::Request,
    http::Method,
    middleware::{Next, from_fn},
};
use serde_json::{Map, Value, json};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use toolgate_config::Provider;

use super::surroundings::overlay;
use crate::{
    listeners,
    runtime::Gateway,
    server::{self, OwnProvider},
};

pub const ANY_FREE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

const MAX_PORTS: usize = 128;

/// The client has gone, so its requests only need to notice that and be billed.
const LAST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Ports {
    open: Vec<(TcpListener, SocketAddr, Way)>,
    /// The names and base URLs of the providers.
    upstreams: Vec<(Arc<str>, String)>,
    /// Blocks of the gateway's config.
    settings: Value,
}

/// Which provider a port's requests go to.
#[derive(Clone, PartialEq)]
enum Way {
    Configured,
    To(Arc<str>),
    ByHeader {
        header: &'static str,
        with: Arc<str>,
        without: Arc<str>,
    },
}

pub struct Serving {
    stop: CancellationToken,
    tasks: Vec<JoinHandle<()>>,
    failures: Arc<AtomicU64>,
}

impl Ports {
    /// The origin of a port on which the config chooses the provider.
    pub fn configured(&mut self) -> anyhow::Result<String> {
        self.open(Way::Configured)
    }

    /// What to give a client in place of `url`, to which it adds `/chat/completions` and the like.
    pub fn for_routes(&mut self, url: &str) -> anyhow::Result<String> {
        let provider = self.provider(&as_written(url))?;
        Ok(self.open(Way::To(provider))? + "/v1")
    }

    /// The same for a client that adds `/v1` as well, as Anthropic's SDKs do.
    pub fn for_anthropic_sdk(&mut self, url: &str) -> anyhow::Result<String> {
        let provider = self.provider(url)?;
        self.open(Way::To(provider))
    }

    /// As [`for_routes`](Self::for_routes), for a client whose upstream depends on a header.
    pub fn by_header(
        &mut self,
        header: &'static str,
        with: &str,
        without: &str,
    ) -> anyhow::Result<String> {
        let (without, with) = (
            self.provider(&as_written(without))?,
            self.provider(&as_written(with))?,
        );
        Ok(self.open(Way::ByHeader {
            header,
            with,
            without,
        })? + "/v1")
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
            .map_or(ANY_FREE, |(_, address, _)| *address);
        let mut settings = self.settings.as_object().cloned().unwrap_or_default();
        settings.insert("server".to_owned(), json!({ "listen": listen }));
        settings.insert("admin".to_owned(), json!({ "listen": admin }));
        settings
    }

    pub fn serve(self, gateway: &Arc<Gateway>) -> Serving {
        let (stop, failures) = (CancellationToken::new(), Arc::<AtomicU64>::default());
        let mut tasks = Vec::new();
        for (listener, _, way) in self.open {
            let failures = failures.clone();
            let layer =
                from_fn(move |request, next| forward(way.clone(), failures.clone(), request, next));
            let routes = server::routes(gateway.clone()).layer(layer);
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

    fn open(&mut self, way: Way) -> anyhow::Result<String> {
        if let Some((_, address, _)) = self.open.iter().find(|(_, _, known)| *known == way) {
            return Ok(format!("http://{address}"));
        }
        ensure!(
            self.open.len() < MAX_PORTS,
            "the client has more than {MAX_PORTS} upstreams"
        );
        let listener = listeners::bind(ANY_FREE).context("cannot open a port")?;
        let address = listener.local_addr()?;
        self.open.push((listener, address, way));
        Ok(format!("http://{address}"))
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

async fn forward(
    way: Way,
    failures: Arc<AtomicU64>,
    mut request: Request,
    next: Next,
) -> axum::response::Response {
    let provider = match way {
        Way::Configured => None,
        Way::To(provider) => Some(provider),
        Way::ByHeader { header, with, .. } if request.headers().contains_key(header) => Some(with),
        Way::ByHeader { without, .. } => Some(without),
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
mod tests {
    use axum::{Router, http::HeaderMap};
    use toolgate_config::Sources;

    use super::*;
    use crate::upstream::Clients;

    async fn saying(name: &'static str) -> String {
        let listener = listeners::bind(ANY_FREE).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(name)).into_future());
        url
    }

    #[tokio::test]
    async fn a_header_chooses_between_two_upstreams_on_every_route() {
        let mut ports = Ports::default();
        let url = ports
            .by_header("account", &saying("login").await, &saying("key").await)
            .unwrap();
        let sources = Sources {
            private: Some(ports.settings(ANY_FREE)),
            ..Sources::default()
        };

        let gateway = Gateway::new(sources.clone(), sources.load().unwrap()).unwrap();
        let _serving = ports.serve(&Arc::new(gateway));

        let client = Clients::default().general().unwrap();
        let login = HeaderMap::from_iter([("account".parse().unwrap(), 1.into())]);
        for (headers, upstream) in [(login, "login"), (HeaderMap::new(), "key")] {
            for request in [
                client.get(format!("{url}/models")),
                client
                    .post(format!("{url}/responses"))
                    .body(r#"{"input": "Hello"}"#),
                client
                    .post(format!("{url}/v1/responses/compact"))
                    .body("{}"),
            ] {
                let response = request.headers(headers.clone()).send().await.unwrap();
                assert_eq!(response.text().await.unwrap(), upstream);
            }
        }
    }
}
