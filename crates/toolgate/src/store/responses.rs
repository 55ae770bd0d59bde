//! The responses that a Chat upstream cannot store for its Responses clients. Unlike all other
//! state, a request cannot do without them, so one that is lost is an error that the client hears.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use toolgate_wire::translate::Stored;

use super::{Key, digest};

const MAX_BYTES: usize = 128 << 20;
const IDLE: Duration = Duration::from_secs(3600);

pub struct Responses(Cache<Key, Arc<Stored>>);

impl Default for Responses {
    fn default() -> Responses {
        let responses = crate::cache::weighed(MAX_BYTES, |it: &Arc<Stored>| it.size());
        Responses(responses.time_to_idle(IDLE).build())
    }
}

fn key(caller: Key, id: &str) -> Key {
    Key(digest([&caller.0[..], id.as_bytes()]))
}

impl Responses {
    pub fn keep(&self, caller: Key, id: &str, response: Stored) {
        self.0.insert(key(caller, id), Arc::new(response));
        self.0.run_pending_tasks();
    }

    pub fn get(&self, caller: Key, id: &str) -> Option<Arc<Stored>> {
        self.0.get(&key(caller, id))
    }
}
