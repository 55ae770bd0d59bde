//! The pooled HTTP clients. They outlive reloads, and so do their connections.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use reqwest::{Client, ClientBuilder, Response, Url, Version, redirect::Policy};
use toolgate_config::Provider;

use super::{proxies, root_cause};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// How many clients, and how many servers' habits, are kept.
const CAPACITY: u64 = 256;

/// A client has one HTTP/2 connection to a server, on which requests past the server's limit of
/// streams, often 100, would wait for others to end. So each client takes only this many at once.
const REQUESTS_PER_LANE: usize = 64;
const MAX_LANES: usize = 64;

/// How far a provider may run ahead of a slow client. The connection's window is far larger, so
/// that slow clients cannot use it up and stall the others.
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = 1 << 30;
/// A silent HTTP/2 connection is pinged after this long, and given up after as long again.
const PING_AFTER: Duration = Duration::from_secs(60);

pub struct Clients {
    built: Cache<Purpose, Arc<Client>>,
    /// The base URLs of the servers whose connections are not used again.
    closers: Cache<String, ()>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Provider {
        connect_timeout: Duration,
        is_pooled: bool,
        lane: usize,
    },
    General,
    Downloads,
}

impl Default for Clients {
    fn default() -> Clients {
        Clients {
            built: Cache::new(CAPACITY),
            closers: Cache::new(CAPACITY),
        }
    }
}

impl Clients {
    /// The client for deciders, embedding endpoints and the command line. It follows a redirect
    /// only within one server, since its requests carry keys and users' text.
    pub fn general(&self) -> Result<Client, String> {
        self.get(Purpose::General).map(Arc::unwrap_or_clone)
    }

    /// The client for public files, which follows a model hub's redirects to other servers.
    pub fn for_downloads(&self) -> Result<Client, String> {
        self.get(Purpose::Downloads).map(Arc::unwrap_or_clone)
    }

    /// A client that follows no redirect. The request counts against its lane while this is held.
    pub(super) fn for_provider(
        &self,
        provider: &Provider,
        url: &Url,
    ) -> Result<Arc<Client>, String> {
        let is_pooled = !self.closers.contains_key(provider.base_url());
        let in_lane = |lane| {
            self.get(Purpose::Provider {
                connect_timeout: provider.connect_timeout,
                is_pooled,
                lane,
            })
        };
        // HTTP/2 is only offered over TLS.
        let lanes = if url.scheme() == "https" {
            MAX_LANES
        } else {
            1
        };
        for lane in 0..lanes - 1 {
            let client = in_lane(lane)?;
            if Arc::strong_count(&client) <= REQUESTS_PER_LANE {
                return Ok(client);
            }
        }
        in_lane(lanes - 1)
    }

    /// Stops pooling a provider's connections if it streams under a `Keep-Alive` header.
    ///
    /// llama.cpp makes that promise, and closes the connection a moment after the stream. A request
    /// that went out in that moment is lost, and cannot be sent again: nothing tells it from one that
    /// the server ran. Hosted providers, whose connections are dear, do not send the header.
    pub(super) fn note_habits(&self, provider: &Provider, response: &Response) {
        if response.version() == Version::HTTP_11
            && response.content_length().is_none()
            && response.headers().contains_key("keep-alive")
        {
            self.closers.insert(provider.base_url().to_owned(), ());
        }
    }

    fn get(&self, purpose: Purpose) -> Result<Arc<Client>, String> {
        let built = self.built.try_get_with(purpose, || {
            install_crypto();
            // A machine with no root certificates can still reach a local model over plain HTTP.
            let without_roots = |_| builder(purpose).tls_certs_only([]).build();
            builder(purpose)
                .build()
                .or_else(without_roots)
                .map(Arc::new)
        });
        built.map_err(|error| format!("no HTTP client: {}", root_cause(&*error)))
    }
}

/// reqwest's other defaults suit: it sets no time limit, decompresses nothing without the features
/// for that, and sends a request again only if HTTP/2 says that the server did not take it.
fn builder(purpose: Purpose) -> ClientBuilder {
    let builder = Client::builder()
        .no_proxy()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(256)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_AFTER);
    // The default of 30 s also cuts off a live server that is too busy to read a large request.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    let builder = proxies::named()
        .into_iter()
        .fold(builder, ClientBuilder::proxy);
    match purpose {
        Purpose::Provider {
            connect_timeout,
            is_pooled,
            ..
        } => {
            let builder = builder
                .connect_timeout(connect_timeout)
                .redirect(Policy::none());
            if is_pooled {
                builder
            } else {
                builder.pool_max_idle_per_host(0)
            }
        }
        Purpose::General => builder.redirect(within_one_server()),
        Purpose::Downloads => builder.redirect(Policy::limited(MAX_REDIRECTS)),
    }
}

fn within_one_server() -> Policy {
    Policy::custom(|attempt| {
        let (next, previous) = (attempt.url().origin(), attempt.previous());
        if previous.len() <= MAX_REDIRECTS && previous.iter().all(|url| url.origin() == next) {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

/// Chooses the cryptography for every TLS client in the process, that of Redis included.
pub fn install_crypto() {
    #[expect(
        deprecated,
        reason = "ring builds with a C compiler alone; the alternative needs far more on some \
            platforms"
    )]
    drop(rustls::crypto::ring::default_provider().install_default());
}

#[cfg(test)]
mod tests {
    use axum::{Router, response::Redirect, routing::any};

    use super::*;

    async fn serve(routes: Router) -> String {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        origin
    }

    #[tokio::test]
    async fn only_a_download_follows_a_redirect_to_another_server() {
        let elsewhere = serve(Router::new().fallback(async || "far")).await;
        let routes = Router::new()
            .route("/away", any(async move || Redirect::temporary(&elsewhere)))
            .route("/moved", any(async || Redirect::temporary("/here")))
            .fallback(async || "near");
        let (origin, clients) = (serve(routes).await, Clients::default());
        for (client, path, expected) in [
            (clients.general(), "moved", "near"),
            (clients.general(), "away", ""),
            (clients.for_downloads(), "away", "far"),
        ] {
            let response = client
                .unwrap()
                .post(format!("{origin}/{path}"))
                .send()
                .await;
            assert_eq!(response.unwrap().text().await.unwrap(), expected);
        }
    }
}
