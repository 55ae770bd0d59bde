//! What upstreams have refused, so that they are not sent it with every request.

use std::time::Duration;

use moka::sync::Cache;
use toolgate_wire::translate::Concession;

/// Servers are upgraded, so they are tried again now and then.
const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_ENTRIES: usize = 4096;

/// How requests for one model have to differ from what we would send.
#[derive(Clone, Default)]
pub struct Adaptations {
    pub concessions: Vec<Concession>,
    pub needs_flat_names: bool,
}

/// Adaptations by a hash of caller, provider and model. One caller's requests cannot change
/// another's.
pub struct Learnt(Cache<[u8; 32], Adaptations>);

impl Default for Learnt {
    fn default() -> Learnt {
        Learnt(
            crate::cache::counted(MAX_ENTRIES)
                .time_to_live(LIFETIME)
                .build(),
        )
    }
}

impl Learnt {
    pub fn get(&self, key: &[u8; 32]) -> Adaptations {
        self.0.get(key).unwrap_or_default()
    }

    pub fn keep(&self, key: [u8; 32], mut adaptations: Adaptations) {
        adaptations.concessions.retain(Concession::is_lasting);
        self.0.insert(key, adaptations);
    }
}
