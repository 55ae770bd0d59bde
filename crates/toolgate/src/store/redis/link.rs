//! The connection to the server.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::ArcSwap;
use redis::{
    Client, FromRedisValue, IntoConnectionInfo, Pipeline, RedisResult, Value,
    aio::{ConnectionManager, ConnectionManagerConfig},
    from_redis_value,
};
use tokio::time::timeout;

use crate::store::exchange::Fault;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Link {
    client: Client,
    manager: ArcSwap<ConnectionManager>,
}

/// It connects on first use, and again after a drop. The keeper decides when to try.
fn manager(client: &Client) -> RedisResult<ConnectionManager> {
    let settings = ConnectionManagerConfig::new()
        .set_number_of_retries(0)
        .set_connection_timeout(Some(CONNECT_TIMEOUT))
        .set_response_timeout(None);
    ConnectionManager::new_lazy_with_config(client.clone(), settings)
}

impl Link {
    pub fn new(url: &str) -> anyhow::Result<Link> {
        #[expect(deprecated, reason = "it is the provider of the upstream clients too")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let open = || {
            let address = url.into_connection_info()?;
            let tcp = address.tcp_settings().clone().set_nodelay(true);
            let client = Client::open(address.set_tcp_settings(tcp))?;
            let manager = ArcSwap::from_pointee(manager(&client)?);
            RedisResult::Ok(Link { client, manager })
        };
        open().context("state.redis_url cannot be used")
    }

    pub fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    /// The first round trip may have to connect. The second shows that it answers in time.
    pub async fn ping(&self, patience: Duration) -> Result<(), Fault> {
        for patience in [CONNECT_TIMEOUT, patience] {
            let mut commands = redis::pipe();
            commands.cmd("PING");
            let reply = self.ask(commands, patience).await?.pop();
            self.parse::<()>(reply).map_err(super::unavailable)?;
        }
        Ok(())
    }

    /// One round trip. A command that the server refused has its error for a reply.
    pub async fn ask(
        &self,
        mut commands: Pipeline,
        patience: Duration,
    ) -> Result<Vec<Value>, Fault> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let mut manager = ConnectionManager::clone(&self.manager.load());
        let query = commands.ignore_errors().query_async(&mut manager);
        let cause = match timeout(patience, query).await {
            Ok(Ok(replies)) => return Ok(replies),
            Ok(Err(error)) if error.is_io_error() => {
                return Err(Fault::Unavailable(error.to_string()));
            }
            Ok(Err(error)) => self.without_password(&error.to_string()),
            Err(_) => "no reply within state.timeout".to_owned(),
        };
        // A manager stays with a connection that has gone silent, and with a refused password.
        self.start_afresh();
        Err(Fault::Unavailable(cause))
    }

    pub fn parse<T: FromRedisValue>(&self, reply: Option<Value>) -> Result<T, Fault> {
        if let Some(Value::ServerError(error)) = &reply {
            let cause = self.without_password(&error.to_string());
            // After a failover, the same name leads to another server.
            if cause.to_uppercase().contains("READONLY") {
                self.start_afresh();
            }
            return Err(Fault::Refusing(cause));
        }
        // The parser's own message is left out, since it may quote a conversation.
        let parsed = reply.and_then(|reply| from_redis_value(reply).ok());
        parsed.ok_or_else(|| Fault::Unavailable("its reply was not understood".to_owned()))
    }

    fn start_afresh(&self) {
        if let Ok(manager) = manager(&self.client) {
            self.manager.store(Arc::new(manager));
        }
    }

    /// A server's error may quote the command that it refused.
    fn without_password(&self, text: &str) -> String {
        match self
            .client
            .get_connection_info()
            .redis_settings()
            .password()
        {
            None | Some("") => text.to_owned(),
            Some(password) => text.replace(password, "…"),
        }
    }
}
