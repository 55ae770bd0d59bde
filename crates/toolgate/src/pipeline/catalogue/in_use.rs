//! Finds the tools that some catalogue still holds, so that another can share them. It keeps none
//! alive itself, so it needs no budget, and has every tool of a catalogue however large that is.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use crate::store::Digest;

pub(super) struct InUse<T>(Mutex<HashMap<Digest, Weak<T>>>);

impl<T> InUse<T> {
    pub fn new() -> InUse<T> {
        InUse(Mutex::default())
    }

    pub fn get(&self, key: &Digest) -> Option<Arc<T>> {
        self.0.lock().get(key).and_then(Weak::upgrade)
    }

    pub fn get_or_make(&self, key: Digest, make: impl FnOnce() -> T) -> Arc<T> {
        self.get(&key).unwrap_or_else(|| {
            let made = Arc::new(make());
            let mut all = self.0.lock();
            if let Some(made_meanwhile) = all.get(&key).and_then(Weak::upgrade) {
                return made_meanwhile;
            }
            if all.len() == all.capacity() {
                all.retain(|_, it| it.strong_count() > 0);
                // As many are added before the next sweep as it will look at.
                let alive = all.len();
                all.reserve(alive);
            }
            all.insert(key, Arc::downgrade(&made));
            made
        })
    }
}
