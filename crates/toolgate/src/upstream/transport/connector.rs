//! Opens connections: directly or through a proxy, with or without TLS.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::http::{Uri, uri::Scheme};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tower::{BoxError, ServiceExt};

use crate::upstream::{proxies::Proxies, root_cause, tls};

/// A peer that has gone without a word is noticed after this much silence and a few probes.
const KEEPALIVE: Duration = Duration::from_secs(30);
const PROBES: u32 = 3;

pub trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

pub struct Connection {
    pub socket: Box<dyn Socket>,
    /// Set if the socket leads to a proxy that forwards each request, and not through a tunnel.
    pub forwarder: Option<Intercept>,
}

#[derive(Default)]
pub struct Connector {
    proxies: OnceLock<Matcher>,
    /// Made when it is first needed: a machine with no root certificates can still use plain HTTP.
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

impl Connector {
    /// The error is the cause.
    pub async fn connect(&self, url: &Uri, timeout: Duration) -> Result<Connection, String> {
        match tokio::time::timeout(timeout, self.open(url, timeout)).await {
            Ok(opened) => opened.map_err(|error| root_cause(&*error)),
            Err(_) => Err(format!(
                "no connection within its connect_timeout ({})",
                humantime::format_duration(timeout)
            )),
        }
    }

    async fn open(&self, url: &Uri, timeout: Duration) -> Result<Connection, BoxError> {
        let proxies = self.proxies.get_or_init(|| Proxies::named().matcher());
        let (proxy, tcp) = (proxies.intercept(url), tcp(timeout));
        if let Some(proxy) = proxy.as_ref().filter(|_| is_secure(url)) {
            let to_proxy = HttpsConnector::from((tcp, self.tls()?));
            let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            let secured = HttpsConnector::from((tunnel, self.tls()?));
            return Ok(Connection {
                socket: Box::new(TokioIo::new(secured.oneshot(url.clone()).await?)),
                forwarder: None,
            });
        }
        let peer = proxy.as_ref().map_or(url, Intercept::uri).clone();
        let socket: Box<dyn Socket> = if peer.scheme() == Some(&Scheme::HTTP) {
            Box::new(tcp.oneshot(peer).await?.into_inner())
        } else {
            let secured = HttpsConnector::from((tcp, self.tls()?));
            Box::new(TokioIo::new(secured.oneshot(peer).await?))
        };
        Ok(Connection {
            socket,
            forwarder: proxy,
        })
    }

    fn tls(&self) -> Result<Arc<ClientConfig>, rustls::Error> {
        self.tls.get_or_init(tls::for_providers).clone()
    }
}

fn is_secure(url: &Uri) -> bool {
    url.scheme() == Some(&Scheme::HTTPS)
}

fn tcp(timeout: Duration) -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // A host's addresses share this time, so that one that is silent leaves some to the next.
    tcp.set_connect_timeout(Some(timeout));
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE / 2));
    tcp.set_keepalive_retries(Some(PROBES));
    #[cfg(target_os = "linux")]
    tcp.set_tcp_user_timeout(Some(KEEPALIVE));
    tcp
}
