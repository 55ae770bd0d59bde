//! Recognises a JSON value by its bytes, before they are parsed. The first few pick some
//! candidates, which are then compared in full.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use moka::sync::Cache;
use toolgate_wire::Api;

/// How many leading bytes pick the candidates, and how many of those are kept.
pub(super) const OPENING: usize = 128;
const PER_OPENING: usize = 16;

pub(super) struct ByBytes<T> {
    candidates: Cache<u64, Arc<[T]>>,
    hasher: RandomState,
}

impl<T: Clone + Send + Sync + 'static> ByBytes<T> {
    pub fn new(candidates: Cache<u64, Arc<[T]>>) -> ByBytes<T> {
        ByBytes {
            candidates,
            hasher: RandomState::new(),
        }
    }

    /// The first answer of `compare` for the values that open as `text` does, the latest first.
    pub fn find<R>(&self, api: Api, text: &[u8], compare: impl Fn(&T) -> Option<R>) -> Option<R> {
        let candidates = self.candidates.get(&self.key(api, text)?)?;
        candidates.iter().find_map(compare)
    }

    /// Adds the value `text`, before those earlier ones with its opening that `stays` accepts.
    pub fn add(&self, api: Api, text: &[u8], new: T, stays: impl FnMut(&&T) -> bool) {
        let Some(key) = self.key(api, text) else {
            return;
        };
        let earlier = self.candidates.get(&key).unwrap_or_default();
        let kept = earlier.iter().filter(stays).take(PER_OPENING - 1).cloned();
        let all = [new].into_iter().chain(kept).collect();
        self.candidates.insert(key, all);
        self.candidates.run_pending_tasks();
    }

    fn key(&self, api: Api, text: &[u8]) -> Option<u64> {
        Some(self.hasher.hash_one((api, text.get(..OPENING)?)))
    }
}
