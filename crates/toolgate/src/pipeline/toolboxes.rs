//! Keeps translated `tools` arrays, so that a warm translated request costs one more comparison.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use toolgate_cache::Cache;
use toolgate_wire::{Api, Request, translate::Toolbox};

const MAX_BYTES: usize = 48 << 20;

/// How many leading bytes pick the arrays to compare a request with, and how many are kept.
const OPENING: usize = 128;
const PER_OPENING: usize = 16;

pub struct Toolboxes {
    by_opening: Cache<u64, Arc<[Arc<Toolbox>]>>,
    hasher: RandomState,
}

impl Default for Toolboxes {
    fn default() -> Toolboxes {
        let weight = |list: &Arc<[Arc<Toolbox>]>| list.iter().map(|it| it.size()).sum();
        Toolboxes {
            by_opening: Cache::weighed(MAX_BYTES, weight),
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
            if kept.len() < PER_OPENING && size <= MAX_BYTES / 4 {
                kept.push(earlier.clone());
            }
        }
        self.by_opening.insert(key, kept.into());
        toolbox
    }

    fn key(&self, api: Api, text: &[u8]) -> Option<u64> {
        Some(self.hasher.hash_one((api, text.get(..OPENING)?)))
    }
}
