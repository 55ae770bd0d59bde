//! The connections that wait for another request.

use std::{
    sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak},
    time::{Duration, Instant},
};

use axum::http::{
    Uri,
    uri::{Authority, Scheme},
};
use futures_util::FutureExt;
use tokio::{io::AsyncReadExt, task::unconstrained};

use super::connector::Connection;

const MAX_IDLE: usize = 512;
const LIFETIME: Duration = Duration::from_secs(90);
const SWEEP_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq)]
pub struct Origin(Scheme, Authority);

impl Origin {
    pub fn of(url: &Uri) -> Option<Origin> {
        Some(Origin(url.scheme()?.clone(), url.authority()?.clone()))
    }
}

pub struct Pool {
    /// The oldest come first.
    idle: Mutex<Vec<Idle>>,
    sweeper: Once,
}

struct Idle {
    origin: Origin,
    connection: Connection,
    since: Instant,
}

impl Idle {
    /// A connection that has anything to read while it is idle has been closed, or is out of step.
    fn is_usable(&mut self) -> bool {
        let reading = unconstrained(self.connection.socket.read_u8());
        reading.now_or_never().is_none() && self.since.elapsed() < LIFETIME
    }
}

impl Default for Pool {
    fn default() -> Pool {
        Pool {
            idle: Mutex::default(),
            sweeper: Once::new(),
        }
    }
}

impl Pool {
    /// The connection that was used last, which its server is least likely to be closing.
    pub fn take(&self, origin: &Origin) -> Option<Connection> {
        loop {
            let mut idle = {
                let mut all = self.lock();
                let last = all.iter().rposition(|it| it.origin == *origin)?;
                all.remove(last)
            };
            if idle.is_usable() {
                return Some(idle.connection);
            }
        }
    }

    pub fn put(self: &Arc<Self>, origin: Origin, connection: Connection) {
        self.sweeper
            .call_once(|| drop(tokio::spawn(sweep(Arc::downgrade(self)))));
        let mut all = self.lock();
        if all.len() >= MAX_IDLE {
            all.remove(0);
        }
        all.push(Idle {
            origin,
            connection,
            since: Instant::now(),
        });
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(pool) = pool.upgrade() else {
            return;
        };
        pool.lock().retain_mut(Idle::is_usable);
    }
}
