//! How every cache here is set up: bounded, and forgetting what was used least recently. moka's
//! default policy may turn a new entry away, and ours are new because they are about to be used.
//!
//! moka evicts in batches, so call `run_pending_tasks` after inserting something large.

use std::hash::Hash;

use moka::{
    policy::EvictionPolicy,
    sync::{Cache, CacheBuilder},
};

type Builder<K, V> = CacheBuilder<K, V, Cache<K, V>>;

/// For up to `count` values.
pub fn counted<K, V>(count: usize) -> Builder<K, V>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    CacheBuilder::new(count as u64).eviction_policy(EvictionPolicy::lru())
}

/// For values of up to `bytes` in all. One that is larger than that is not kept.
pub fn weighed<K, V>(bytes: usize, weigh: fn(&V) -> usize) -> Builder<K, V>
where
    K: Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    counted(bytes).weigher(move |_, value| weigh(value).try_into().unwrap_or(u32::MAX))
}
