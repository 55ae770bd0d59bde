//! A model of providers' prompt caches: which prefixes were sent, and until when each is kept.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::pipeline::{Lifetime, Prompt};

/// The record holds between this many prefixes and twice as many, at 17 bytes each.
const GENERATION: usize = 110_000;

/// How far back from a marker a provider looks for an earlier entry.
pub const LOOK_BACK: usize = 20;

/// Only so many blocks at the start of a prompt, and at its end, are recorded.
const FIRST_BLOCKS: usize = 8;
const LAST_BLOCKS: usize = 24;

const HOUR: u64 = 3600;

/// How a provider decides what to cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Every prefix.
    Automatic,
    /// Prefixes that end at a `cache_control` marker.
    Marked,
    Nothing,
}

/// One cache: that of an account and a model, with the gateway or without it.
#[derive(Clone, Copy)]
pub struct Cache {
    pub id: u64,
    pub rule: Rule,
    pub lifetime_seconds: u64,
    /// The shortest prefix that is cached, in estimated tokens.
    pub shortest: u32,
}

/// What a cache is expected to do with a prompt. Each is a count of leading blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forecast {
    /// Those that are read from the cache.
    pub read: usize,
    /// Those that are in the cache afterwards.
    pub cached: usize,
    /// Those that were sent before, whether or not they are still kept.
    pub seen: usize,
    /// Whether the request before this one in its conversation is on record.
    pub knows_previous: bool,
}

/// For each prefix, the Unix time at which it leaves the cache; 0 if it was never cached.
#[derive(Default)]
pub struct Prefixes {
    newer: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

impl Cache {
    /// The same provider's cache in another course of events.
    pub fn apart(self, name: &str) -> Cache {
        let id = xxh3_64_with_seed(name.as_bytes(), self.id);
        Cache { id, ..self }
    }
}

impl Prefixes {
    /// Sends a prompt through a cache at the Unix time `now`.
    pub fn send(&mut self, cache: Cache, prompt: &Prompt, now: u64) -> Forecast {
        let mut forecast = Forecast {
            knows_previous: self.get(cache.id ^ prompt.previous_ending).is_some(),
            ..Forecast::default()
        };
        // The nearest marker at or after the block, with its distance.
        let mut marker: Option<(Lifetime, usize)> = None;
        for (at, block) in prompt.blocks.iter().enumerate().rev() {
            marker = match block.marker {
                Some(lifetime) => Some((lifetime, 0)),
                None => marker.map(|(lifetime, distance)| (lifetime, distance + 1)),
            };
            let key = cache.id ^ block.prefix;
            let is_long_enough = block.end >= cache.shortest;
            let (is_looked_up, is_written) = match cache.rule {
                Rule::Automatic => (is_long_enough, is_long_enough),
                Rule::Marked => (
                    is_long_enough && marker.is_some_and(|(_, distance)| distance < LOOK_BACK),
                    is_long_enough && block.marker.is_some(),
                ),
                Rule::Nothing => (false, false),
            };
            let is_recorded = at < FIRST_BLOCKS || at + LAST_BLOCKS >= prompt.blocks.len();
            if forecast.read > 0 && !is_recorded {
                continue;
            }
            let expiry = self.get(key);
            if expiry.is_some() {
                forecast.seen = forecast.seen.max(at + 1);
            }
            let is_read = forecast.read == 0 && is_looked_up && expiry > Some(now);
            if is_read {
                forecast.read = at + 1;
            }
            if is_written {
                forecast.cached = forecast.cached.max(at + 1);
            }
            let lifetime = match marker {
                Some((Lifetime::Hour, _)) => HOUR,
                _ => cache.lifetime_seconds,
            };
            if is_read || is_written && (is_recorded || cache.rule == Rule::Marked) {
                self.set(key, now.saturating_add(lifetime).max(expiry.unwrap_or(0)));
            } else if is_recorded {
                self.set(key, expiry.unwrap_or(0));
            }
        }
        self.set(cache.id ^ prompt.ending, 0);
        forecast
    }

    fn get(&self, key: u64) -> Option<u64> {
        self.newer.get(&key).or(self.older.get(&key)).copied()
    }

    fn set(&mut self, key: u64, expiry: u64) {
        if self.newer.len() >= GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(key, expiry);
    }
}
