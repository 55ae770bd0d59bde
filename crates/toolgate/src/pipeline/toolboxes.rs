//! Keeps translated `tools` arrays, so that a warm translated request costs one more comparison.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use moka::{policy::EvictionPolicy, sync::Cache};
use toolgate_wire::{Api, Request, translate::Toolbox};

const MAX_BYTES: u64 = 48 << 20;

/// How many leading bytes pick the arrays to compare a request with, and how many are kept.
const OPENING: usize = 128;
const PER_OPENING: usize = 16;

pub struct Toolboxes {
    by_opening: Cache<u64, Arc<[Arc<Toolbox>]>>,
    hasher: RandomState,
}

impl Default for Toolboxes {
    fn default() -> Toolboxes {
        let weight = |_: &u64, list: &Arc<[Arc<Toolbox>]>| {
            u32::try_from(list.iter().map(|it| it.size()).sum::<usize>()).unwrap_or(u32::MAX)
        };
        Toolboxes {
            by_opening: Cache::builder()
                .max_capacity(MAX_BYTES)
                .weigher(weight)
                .eviction_policy(EvictionPolicy::lru())
                .build(),
            hasher: RandomState::new(),
        }
    }
}

impl Toolboxes {
    /// The toolbox of the array that `text` starts with, and that array's length.
    pub fn recognise(&self, api: Api, text: &[u8]) -> Option<(Arc<Toolbox>, usize)> {
        let candidates = self.by_opening.get(&self.key(api, text)?)?;
        let mut candidates = candidates.iter();
        candidates.find_map(|known| Some((known.clone(), known.recognise(api, text)?)))
    }

    /// The toolbox of a request's tools, which is kept for the next.
    pub fn read(&self, request: &Request) -> Arc<Toolbox> {
        let (api, tools) = (request.api(), request.tools());
        let toolbox = Arc::new(Toolbox::read(api, tools));
        let Some(key) = tools.and_then(|tools| self.key(api, tools.bytes())) else {
            return toolbox;
        };
        let mut kept = vec![toolbox.clone()];
        let mut size = toolbox.size();
        for earlier in self.by_opening.get(&key).unwrap_or_default().iter() {
            size += earlier.size();
            if kept.len() < PER_OPENING && size as u64 <= MAX_BYTES / 4 {
                kept.push(earlier.clone());
            }
        }
        self.by_opening.insert(key, kept.into());
        // Evicting is otherwise put off for dozens of inserts, and these entries are large.
        self.by_opening.run_pending_tasks();
        toolbox
    }

    fn key(&self, api: Api, text: &[u8]) -> Option<u64> {
        Some(self.hasher.hash_one((api, text.get(..OPENING)?)))
    }
}
