//! Keeps memory and the backend in step. Requests read through it, and one task writes for all of
//! them, so that their changes share a transaction or a round trip. Nothing here fails a request.
//!
//! What a later request needs in order to repeat our bytes is stored before the client hears the end
//! of its reply. Sums, usage counts and how far a conversation has come are stored four times a
//! second, and at a clean stop. If the backend comes back empty or from an old snapshot, a gateway's
//! newer copy wins, and totals go on from what the backend has.

mod reading;
mod writing;

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{
    backend::Backend,
    entry::Entry,
    exchange::Fault,
    health::Health,
    key::Key,
    memory::{Due, Memory},
    name::Name,
};

pub(super) struct Keeper {
    pub memory: Memory,
    pub link: Option<Link>,
    /// The entries that are kept up to date without a request.
    watched: Mutex<HashSet<Name>>,
    /// Tells the writer that a reply waits.
    is_awaited: Notify,
    /// The number of the change up to which all are stored or given up.
    stored: watch::Sender<u64>,
}

/// A backend, and how it is doing.
#[derive(Clone)]
pub(super) struct Link {
    pub backend: Arc<Backend>,
    pub health: Arc<Health>,
}

impl Keeper {
    pub fn new(settings: &toolgate_config::State, link: Option<Link>) -> Keeper {
        Keeper {
            memory: Memory::new(settings, link.is_some()),
            link,
            watched: Mutex::default(),
            is_awaited: Notify::new(),
            stored: watch::Sender::new(0),
        }
    }

    pub fn watch(&self, name: Name) {
        self.watched.lock().insert(name);
    }

    /// Replaces an entry by what `change` makes of it, at once in memory and later in the backend.
    pub fn change(
        &self,
        name: Name,
        owner: Key,
        change: impl FnOnce(Option<Entry>) -> (Entry, Due),
    ) {
        self.memory.change(name, owner, Vec::new(), change);
    }

    /// How long a request waits for the backend.
    pub fn patience(&self) -> Duration {
        self.link
            .as_ref()
            .map_or(Duration::ZERO, |it| it.backend.patience())
    }

    /// Waits until the changes so far that are due before a reply ends have been stored. While the
    /// backend fails, it does not wait.
    pub async fn settle(&self) {
        let Some(Link { health, .. }) = &self.link else {
            return;
        };
        let awaited = self.memory.with_outbox(|it| it.latest_awaited);
        if *self.stored.borrow() >= awaited {
            return;
        }
        if health.can_write() {
            let mut stored = self.stored.subscribe();
            self.is_awaited.notify_one();
            tokio::select! {
                biased;
                _ = stored.wait_for(|stored| *stored >= awaited) => return,
                () = health.failure() => {}
                () = tokio::time::sleep(self.patience()) => {
                    let cause = "a change was not stored in time, as when the store is locked or slow";
                    health.fail(Fault::Refusing(cause.to_owned()));
                }
            }
        }
        // A request that could not read has been counted already.
        if health.can_read() {
            health.count_failure();
        }
    }
}
