//! A shared cache that is bounded by weight and age, and forgets what was used least recently.
//!
//! It is one lock around a list. The lock-free caches evict in batches, so that large entries
//! overshoot their bound, and each type of entry adds their machinery to the binary again.

use std::{
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use lru::LruCache;

/// Values are cloned on the way out, so large ones belong in an `Arc`.
pub struct Cache<K, V> {
    entries: Mutex<Entries<K, V>>,
    capacity: usize,
    weigh: fn(&V) -> usize,
    lifetime: Duration,
    is_renewed_by_use: bool,
}

struct Entries<K, V> {
    by_use: LruCache<K, Entry<V>>,
    weight: usize,
}

struct Entry<V> {
    value: V,
    weight: usize,
    since: Instant,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    /// Holds up to `count` values.
    pub fn counted(count: usize) -> Self {
        Self::weighed(count, |_| 1)
    }

    /// Holds values up to a weight of `capacity`. One that is heavier than that is not kept.
    pub fn weighed(capacity: usize, weigh: fn(&V) -> usize) -> Self {
        Cache {
            entries: Mutex::new(Entries {
                by_use: LruCache::unbounded(),
                weight: 0,
            }),
            capacity,
            weigh,
            lifetime: Duration::MAX,
            is_renewed_by_use: false,
        }
    }

    /// Forgets a value `lifetime` after it was put in.
    pub fn expiring_after(self, lifetime: Duration) -> Self {
        Cache { lifetime, ..self }
    }

    /// Forgets a value that has not been used for `lifetime`.
    pub fn expiring_when_idle(self, lifetime: Duration) -> Self {
        Cache {
            lifetime,
            is_renewed_by_use: true,
            ..self
        }
    }

    /// The value under `key`, which counts as a use of it.
    pub fn get(&self, key: &K) -> Option<V> {
        self.use_entry(&mut self.lock(), key)
    }

    /// Whether there is a value under `key`, which does not count as a use.
    pub fn contains(&self, key: &K) -> bool {
        let entries = self.lock();
        let entry = entries.by_use.peek(key);
        entry.is_some_and(|entry| self.is_fresh(entry, Instant::now()))
    }

    /// All values, none of which counts as used.
    pub fn values(&self) -> Vec<V> {
        let (entries, now) = (self.lock(), Instant::now());
        let all = entries.by_use.iter().map(|(_, entry)| entry);
        let fresh = all.filter(|entry| self.is_fresh(entry, now));
        fresh.map(|entry| entry.value.clone()).collect()
    }

    /// The value under `key`, or else a new one. No lock is held while that is made, so two threads
    /// may each make one.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.get(&key).unwrap_or_else(|| {
            let made = make();
            self.insert(key, made.clone());
            made
        })
    }

    /// Puts `value` under `key`, in place of any other.
    pub fn insert(&self, key: K, value: V) {
        self.put(self.lock(), key, value);
    }

    /// Replaces the value under `key` by what `change` makes of it, and returns that. The whole
    /// cache waits for `change`.
    pub fn update(&self, key: K, change: impl FnOnce(Option<V>) -> V) -> V {
        let mut entries = self.lock();
        let value = change(self.use_entry(&mut entries, &key));
        self.put(entries, key, value.clone());
        value
    }

    /// Takes the value under `key` out.
    pub fn remove(&self, key: &K) -> Option<V> {
        self.lock().remove(key)
    }

    fn lock(&self) -> MutexGuard<'_, Entries<K, V>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_fresh(&self, entry: &Entry<V>, now: Instant) -> bool {
        now.duration_since(entry.since) < self.lifetime
    }

    fn use_entry(&self, entries: &mut Entries<K, V>, key: &K) -> Option<V> {
        let (entry, now) = (entries.by_use.get_mut(key)?, Instant::now());
        if !self.is_fresh(entry, now) {
            entries.remove(key);
            return None;
        }
        if self.is_renewed_by_use {
            entry.since = now;
        }
        Some(entry.value.clone())
    }

    fn put(&self, mut entries: MutexGuard<'_, Entries<K, V>>, key: K, value: V) {
        let (weight, now) = ((self.weigh)(&value), Instant::now());
        let mut forgotten = Vec::from_iter(entries.remove(&key));
        if weight <= self.capacity {
            let entry = Entry {
                value,
                weight,
                since: now,
            };
            entries.by_use.put(key, entry);
            entries.weight += weight;
        }
        while let Some((_, oldest)) = entries.by_use.peek_lru()
            && (entries.weight > self.capacity || !self.is_fresh(oldest, now))
        {
            forgotten.extend(entries.remove_oldest());
        }
        // Freeing a large value takes a while, which no other thread should wait for.
        drop(entries);
        drop(forgotten);
    }
}

impl<K: Hash + Eq, V> Entries<K, V> {
    fn remove(&mut self, key: &K) -> Option<V> {
        let entry = self.by_use.pop(key)?;
        self.weight -= entry.weight;
        Some(entry.value)
    }

    fn remove_oldest(&mut self) -> Option<V> {
        let (_, entry) = self.by_use.pop_lru()?;
        self.weight -= entry.weight;
        Some(entry.value)
    }
}

#[cfg(test)]
mod tests;
