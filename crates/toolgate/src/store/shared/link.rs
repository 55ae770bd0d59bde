//! The connection to the shared store. One failure takes it out of use, so that later requests do
//! not wait for it, and it is opened again in the background.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Context;
use prometheus::IntCounter;
use redis::{
    AsyncConnectionConfig, Client, IntoConnectionInfo, Pipeline, Value, aio::MultiplexedConnection,
};
use tokio::{sync::watch, time::timeout};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A connection that has lasted this long has ended the outage, and the next starts with a short
/// pause again.
const STEADY_AFTER: Duration = Duration::from_secs(10);

/// The least time between two log lines about single records or commands.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

enum Status {
    /// The first attempt is under way, and worth waiting for.
    Opening,
    Up(Arc<MultiplexedConnection>),
    Down,
}

impl Status {
    fn is_opening(&self) -> bool {
        matches!(self, Status::Opening)
    }

    fn is_up(&self) -> bool {
        matches!(self, Status::Up(_))
    }
}

pub(super) struct Link {
    client: Client,
    status: watch::Sender<Status>,
    pub timeout: Duration,
    failures: IntCounter,
    last_complaint: Mutex<Option<Instant>>,
}

impl Link {
    pub fn start(url: &str, timeout: Duration, failures: IntCounter) -> anyhow::Result<Arc<Link>> {
        #[expect(deprecated, reason = "it is the provider of the upstream clients too")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let open = || {
            let address = url.into_connection_info()?;
            let tcp = address.tcp_settings().clone().set_nodelay(true);
            Client::open(address.set_tcp_settings(tcp))
        };
        let client = open().context("state.redis_url cannot be used")?;
        let status = watch::Sender::new(Status::Opening);
        let link = Arc::new(Link {
            client,
            status,
            timeout,
            failures,
            last_complaint: Mutex::default(),
        });
        tokio::spawn(link.clone().maintain());
        Ok(link)
    }

    pub fn is_up(&self) -> bool {
        self.status.borrow().is_up()
    }

    pub async fn connected(&self) {
        drop(self.status.subscribe().wait_for(Status::is_up).await);
    }

    /// One round trip. A command that the server refused has its error for a reply.
    pub async fn ask(&self, mut commands: Pipeline) -> Option<Vec<Value>> {
        let connection = self.connection().await?;
        let mut handle = MultiplexedConnection::clone(&connection);
        let query = commands
            .ignore_errors()
            .query_async::<Vec<Value>>(&mut handle);
        let cause = match timeout(self.timeout, query).await {
            Ok(Ok(replies)) => match replies.iter().find_map(refusal) {
                // After a failover, the same name leads to another server.
                Some(error) if error.code() == "READONLY" => error.to_string(),
                error => {
                    error.inspect(|error| self.complain(&error.to_string()));
                    return Some(replies);
                }
            },
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no reply within state.timeout".to_owned(),
        };
        self.give_up(
            &cause,
            |status| matches!(status, Status::Up(current) if Arc::ptr_eq(current, &connection)),
        );
        None
    }

    async fn connection(&self) -> Option<Arc<MultiplexedConnection>> {
        if self.status.borrow().is_opening() {
            let mut status = self.status.subscribe();
            let settled = status.wait_for(|status| !status.is_opening());
            drop(timeout(self.timeout, settled).await);
            self.give_up("no connection within state.timeout", Status::is_opening);
        }
        match &*self.status.borrow() {
            Status::Up(connection) => Some(connection.clone()),
            Status::Opening | Status::Down => None,
        }
    }

    /// Marks the store as down, unless the failure is of an earlier connection.
    fn give_up(&self, cause: &str, is_current: impl FnOnce(&Status) -> bool) {
        let is_news = self.status.send_if_modified(|status| {
            let is_current = is_current(status);
            if is_current {
                *status = Status::Down;
            }
            is_current
        });
        if is_news {
            let (store, cause) = (self.address(), self.without_password(cause));
            tracing::warn!(
                store,
                cause,
                "the state store is unavailable; going on with this gateway's memory"
            );
        }
    }

    pub fn count_failure(&self) {
        self.failures.inc();
    }

    /// Reports a fault that leaves the connection usable.
    pub fn complain(&self, cause: &str) {
        self.count_failure();
        let mut last = self
            .last_complaint
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!(
                store = self.address(),
                cause = self.without_password(cause),
                "some state is not shared"
            );
        }
    }

    fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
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

    async fn maintain(self: Arc<Self>) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            match self.open().await {
                Ok(connection) => {
                    self.status.send_replace(Status::Up(Arc::new(connection)));
                    tracing::info!(store = self.address(), "connected to the state store");
                    let opened = Instant::now();
                    drop(
                        self.status
                            .subscribe()
                            .wait_for(|status| matches!(status, Status::Down))
                            .await,
                    );
                    if opened.elapsed() >= STEADY_AFTER {
                        pause = SHORTEST_PAUSE;
                    }
                }
                Err(cause) => self.give_up(&cause.to_string(), Status::is_opening),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// A connection that has shown that it answers in time.
    async fn open(&self) -> anyhow::Result<MultiplexedConnection> {
        let settings = AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let opening = self
            .client
            .get_multiplexed_async_connection_with_config(&settings);
        let mut connection = timeout(CONNECT_TIMEOUT, opening).await??;
        timeout(self.timeout, redis::cmd("PING").exec_async(&mut connection)).await??;
        Ok(connection)
    }
}

fn refusal(reply: &Value) -> Option<&redis::ServerError> {
    if let Value::ServerError(error) = reply {
        Some(error)
    } else {
        None
    }
}
