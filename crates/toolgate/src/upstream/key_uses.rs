//! Which providers each client's key has gone to. Only hashes are kept, and only in memory.

use moka::sync::Cache;
use toolgate_config::Provider;

const MAX_USES: u64 = 100_000;

#[derive(Clone)]
pub struct KeyUses(Cache<blake3::Hash, ()>);

impl Default for KeyUses {
    fn default() -> KeyUses {
        KeyUses(Cache::new(MAX_USES))
    }
}

impl KeyUses {
    pub fn note(&self, key: &[u8], provider: &Provider) {
        self.0.get_with(hash(key, provider), || ());
    }

    pub fn has(&self, key: &[u8], provider: &Provider) -> bool {
        self.0.contains_key(&hash(key, provider))
    }
}

/// By the URL, since a reload may give a provider's name to another server.
fn hash(key: &[u8], provider: &Provider) -> blake3::Hash {
    blake3::keyed_hash(blake3::hash(key).as_bytes(), provider.base_url().as_bytes())
}
