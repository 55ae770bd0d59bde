//! The memory of what upstreams take, so that they need not refuse each request first.

use std::time::Duration;

use moka::sync::Cache;
use toolgate_wire::Remedy;

use crate::{cache, store::Key};

/// Servers are upgraded, so they are tried again now and then.
const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_ENTRIES: usize = 4096;

/// The remedies that have worked, for each caller, provider and model. A refusal may come from what
/// one caller sends or from what its key allows, so it teaches nothing about another's requests.
#[derive(Clone)]
pub struct KnownRemedies(Cache<Key, Vec<Remedy>>);

impl Default for KnownRemedies {
    fn default() -> KnownRemedies {
        KnownRemedies(cache::counted(MAX_ENTRIES).time_to_live(LIFETIME).build())
    }
}

impl KnownRemedies {
    pub fn get(&self, key: &Key) -> Vec<Remedy> {
        self.0.get(key).unwrap_or_default()
    }

    /// Keeps those of `remedies` that hold for other requests too.
    pub(super) fn keep(&self, key: Key, remedies: &[Remedy]) {
        let mut lasting = Vec::new();
        for remedy in remedies.iter().filter(|it| it.is_lasting()) {
            if !lasting.contains(remedy) {
                lasting.push(remedy.clone());
            }
        }
        self.0.insert(key, lasting);
    }
}
