//! Whether the backend works, as requests need to know it and as the user is told it. One fault
//! takes it out of use, so that later requests do not wait for it, and is logged once.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use prometheus::IntCounter;
use serde::Serialize;
use tokio::sync::watch;

use super::exchange::Fault;

/// The least time between two log lines about single entries.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StoreKind {
    Memory,
    File,
    Redis,
}

/// Where state is kept, and what is wrong there.
#[derive(Serialize)]
pub struct Status {
    pub kind: StoreKind,
    /// The file's path, or the server's address.
    pub location: Option<String>,
    /// Why changes are not being stored.
    pub fault: Option<String>,
    /// Whether it cannot be read either.
    pub is_unavailable: bool,
    /// Where a damaged file was put.
    pub set_aside: Option<String>,
}

enum Condition {
    /// Nothing is known yet, so it is worth waiting for.
    Starting,
    Up,
    Failing(Fault),
}

pub(super) struct Health {
    location: String,
    condition: watch::Sender<Condition>,
    set_aside: Mutex<Option<String>>,
    failures: IntCounter,
    last_complaint: Mutex<Option<Instant>>,
}

impl Health {
    pub fn new(location: String, failures: IntCounter) -> Health {
        Health {
            location,
            condition: watch::Sender::new(Condition::Starting),
            set_aside: Mutex::default(),
            failures,
            last_complaint: Mutex::default(),
        }
    }

    pub fn can_read(&self) -> bool {
        !matches!(
            *self.condition.borrow(),
            Condition::Failing(Fault::Unavailable(_))
        )
    }

    pub fn can_write(&self) -> bool {
        !matches!(*self.condition.borrow(), Condition::Failing(_))
    }

    /// Waits until it cannot be written.
    pub async fn failure(&self) {
        let mut condition = self.condition.subscribe();
        drop(
            condition
                .wait_for(|it| matches!(it, Condition::Failing(_)))
                .await,
        );
    }

    pub fn fail(&self, fault: Fault) {
        let store = self.location.as_str();
        self.condition.send_if_modified(|condition| {
            match (&*condition, &fault) {
                (Condition::Failing(Fault::Unavailable(_)), _)
                | (Condition::Failing(Fault::Refusing(_)), Fault::Refusing(_)) => return false,
                (_, Fault::Unavailable(cause)) => tracing::warn!(
                    store,
                    cause,
                    "the state store is unavailable; going on with this gateway's memory"
                ),
                (_, Fault::Refusing(cause)) => tracing::warn!(
                    store,
                    cause,
                    "some state is not shared or stored; it waits in this gateway's memory"
                ),
            }
            *condition = Condition::Failing(fault);
            true
        });
    }

    /// It has answered.
    pub fn reached(&self) {
        let was_away = self.recover(|it| {
            matches!(
                it,
                Condition::Starting | Condition::Failing(Fault::Unavailable(_))
            )
        });
        if was_away {
            tracing::info!(store = self.location, "connected to the state store");
        }
    }

    /// It has taken all that was waiting.
    pub fn caught_up(&self) {
        if self.recover(|it| matches!(it, Condition::Failing(Fault::Refusing(_)))) {
            tracing::info!(store = self.location, "the state store takes changes again");
        }
    }

    fn recover(&self, applies: impl FnOnce(&Condition) -> bool) -> bool {
        self.condition.send_if_modified(|condition| {
            let applies = applies(condition);
            if applies {
                *condition = Condition::Up;
            }
            applies
        })
    }

    /// A request has had to do without it.
    pub fn count_failure(&self) {
        self.failures.inc();
    }

    /// Reports the loss of an entry, which leaves the backend in use.
    pub fn complain(&self, cause: &str) {
        self.count_failure();
        let mut last = self.last_complaint.lock();
        if last.is_none_or(|last| last.elapsed() >= COMPLAINT_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!(
                store = self.location,
                cause,
                "some state is not shared or stored"
            );
        }
    }

    pub fn note_set_aside(&self, moved_to: String) {
        self.count_failure();
        let store = self.location.as_str();
        tracing::warn!(
            store,
            moved_to,
            "the state file was damaged, and has been set aside"
        );
        *self.set_aside.lock() = Some(moved_to);
    }

    pub fn status(&self, kind: StoreKind) -> Status {
        let fault = match &*self.condition.borrow() {
            Condition::Failing(Fault::Unavailable(cause) | Fault::Refusing(cause)) => {
                Some(cause.clone())
            }
            Condition::Starting | Condition::Up => None,
        };
        Status {
            kind,
            location: Some(self.location.clone()),
            fault,
            is_unavailable: !self.can_read(),
            set_aside: self.set_aside.lock().clone(),
        }
    }
}
