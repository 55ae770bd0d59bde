//! Keeps a private gateway's ports private. Every account on a machine can reach loopback, so a
//! port's URL holds a secret, and where the system says whose a connection is, that counts too.
//!
//! On Linux another account but root is never served, and the user's own needs no secret on a
//! client's port if the gateway holds no key. The dashboard's secret is not given to the client.
//! Codex takes its URL on a command line, which other accounts on macOS can list, so there it gets
//! the secret in a variable if the gateway holds a key.

mod accounts;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::Context;
use axum::{
    Router,
    extract::{ConnectInfo, Request},
    http::{StatusCode, Uri},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use toolgate_wire::Api;

use crate::{listeners, upstream::presented_keys};
use accounts::Account;

pub const ANY_FREE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Whether another account is refused even if it has seen the secret, as on a command line.
pub const TELLS_ACCOUNTS: bool = cfg!(target_os = "linux");

#[derive(Clone)]
pub struct Door {
    pub address: SocketAddr,
    pub secret: Arc<str>,
}

impl Door {
    pub fn open() -> anyhow::Result<(TcpListener, Door)> {
        let listener = listeners::bind(ANY_FREE).context("cannot open a port")?;
        let random = || getrandom::u64().context("cannot make a secret");
        let door = Door {
            address: listener.local_addr()?,
            secret: format!("{:016x}{:016x}", random()?, random()?).into(),
        };
        Ok((listener, door))
    }

    /// The URL that routes are appended to.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.address, self.secret)
    }

    /// Serves `routes` under the secret. Some programs keep only the host and port of a base URL, so
    /// the user's own are served without it, unless the port `has_more_to_give` than they brought.
    pub fn guard(
        self,
        routes: Router,
        has_more_to_give: impl Fn() -> bool + Clone + Send + Sync + 'static,
    ) -> Router {
        let check = move |mut request: Request, next: Next| {
            let (door, needs_secret) = (self.clone(), has_more_to_give());
            async move {
                let has_secret = door.take_secret(&mut request);
                let is_welcome = match door.account_of(request.extensions().get().copied()).await {
                    Account::Own => has_secret || !needs_secret,
                    Account::Unknown => has_secret,
                    Account::Other => false,
                };
                if !is_welcome {
                    return refusal(
                        "this gateway serves only the command that `toolgate wrap` runs, at the whole URL that it was given",
                    );
                }
                next.run(request).await
            }
        };
        // A router's own layers run only after it has chosen a route.
        Router::new().fallback_service(routes).layer(from_fn(check))
    }

    /// Removes the secret from a request's path or key, and says whether it was there.
    fn take_secret(&self, request: &mut Request) -> bool {
        let is_secret = |text: &[u8]| bool::from(self.secret.as_bytes().ct_eq(text));
        let header = presented_keys(request.headers()).find(|(_, key)| is_secret(key));
        if let Some((name, _)) = header {
            request.headers_mut().remove(name);
            return true;
        }
        let path = request.uri().path_and_query().map_or("", |it| it.as_str());
        let rest = path.get(1..).and_then(|path| {
            let (first, rest) = path.split_at_checked(self.secret.len())?;
            (is_secret(first.as_bytes()) && rest.starts_with('/')).then_some(rest)
        });
        let Some(Ok(uri)) = rest.map(Uri::try_from) else {
            return false;
        };
        *request.uri_mut() = uri;
        true
    }

    async fn account_of(&self, peer: Option<ConnectInfo<SocketAddr>>) -> Account {
        let (Some(ConnectInfo(peer)), ours) = (peer, self.address) else {
            return Account::Unknown;
        };
        let looking = tokio::task::spawn_blocking(move || accounts::of(peer, ours));
        looking.await.unwrap_or(Account::Unknown)
    }
}

/// Every SDK shows the message of an error in Messages' shape.
pub fn refusal(message: &str) -> Response {
    let status = StatusCode::FORBIDDEN;
    let body = Api::Messages.error_body(status.as_u16(), "forbidden", message);
    let kind = [("content-type", "application/json")];
    (status, kind, body.bytes().clone()).into_response()
}
