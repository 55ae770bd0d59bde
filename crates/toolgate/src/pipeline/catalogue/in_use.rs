//! Finds the tools that some catalogue still holds, so that another can share them. It keeps none
//! alive itself, so it needs no budget, and has every tool of a catalogue however large that is.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use super::Digest;

pub(super) struct InUse<T>(Mutex<HashMap<Digest, Weak<T>>>);

impl<T> InUse<T> {
    pub fn new() -> InUse<T> {
        InUse(Mutex::default())
    }

    pub fn get_or_make(&self, key: Digest, make: impl FnOnce() -> T) -> Arc<T> {
        let known = self.lock().get(&key).and_then(Weak::upgrade);
        known.unwrap_or_else(|| {
            let made = Arc::new(make());
            let mut all = self.lock();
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

    fn lock(&self) -> MutexGuard<'_, HashMap<Digest, Weak<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
