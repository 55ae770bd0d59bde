//! The responses that a Chat upstream cannot store for its Responses clients. Unlike all other
//! state, a request cannot do without them, so one that is lost is an error that the client hears.

use std::{sync::Arc, time::Duration};

use moka::{policy::EvictionPolicy, sync::Cache};
use toolgate_wire::translate::Stored;

use super::{Key, digest};

const MAX_BYTES: u64 = 128 << 20;
const IDLE: Duration = Duration::from_secs(3600);

pub struct Responses(Cache<Key, Arc<Stored>>);

impl Default for Responses {
    fn default() -> Responses {
        let weight = |_: &Key, it: &Arc<Stored>| u32::try_from(it.size()).unwrap_or(u32::MAX);
        Responses(
            Cache::builder()
                .max_capacity(MAX_BYTES)
                .weigher(weight)
                .eviction_policy(EvictionPolicy::lru())
                .time_to_idle(IDLE)
                .build(),
        )
    }
}

fn key(caller: Key, id: &str) -> Key {
    Key(digest([&caller.0[..], id.as_bytes()]))
}

impl Responses {
    pub fn keep(&self, caller: Key, id: &str, response: Stored) {
        let is_large = response.size() > 1 << 20;
        self.0.insert(key(caller, id), Arc::new(response));
        if is_large {
            // Evicting is otherwise put off for dozens of inserts.
            self.0.run_pending_tasks();
        }
    }

    pub fn get(&self, caller: Key, id: &str) -> Option<Arc<Stored>> {
        self.0.get(&key(caller, id))
    }
}
