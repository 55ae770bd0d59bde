//! Keeps the entries of long histories, which come again with every request. A known one costs a
//! comparison, and brings all that was worked out about it.

use std::sync::Arc;

use bytes::Bytes;
use toolgate_wire::{Api, Entry, Json};

use crate::{
    cache,
    pipeline::by_bytes::{ByBytes, OPENING},
};

const MAX_BYTES: usize = 48 << 20;

/// A smaller request is read faster than its entries are kept.
const MIN_BODY_BYTES: usize = 192 << 10;

/// Keeping an entry copies it, so a request keeps only this much that is new. The next keeps more.
const MAX_NEW_BYTES: usize = 4 << 20;

pub struct KnownEntries(ByBytes<Arc<Entry>>);

impl Default for KnownEntries {
    fn default() -> KnownEntries {
        // A user's message is held twice: as it came, and as a query.
        fn size(entry: &Arc<Entry>) -> usize {
            512 + entry.json().bytes().len() + entry.query().map_or(0, str::len)
        }
        let weight = |list: &Arc<[Arc<Entry>]>| list.iter().map(size).sum();
        KnownEntries(ByBytes::new(cache::weighed(MAX_BYTES, weight).build()))
    }
}

impl KnownEntries {
    /// What reads the entries of a body of `size` bytes.
    pub fn reader(&self, api: Api, size: usize) -> impl FnMut(&Bytes) -> Option<Arc<Entry>> {
        let is_long = size >= MIN_BODY_BYTES;
        let mut room = if is_long { MAX_NEW_BYTES } else { 0 };
        move |text| {
            let is_it = |known: &Arc<Entry>| {
                text.starts_with(known.json().bytes())
                    .then(|| known.clone())
            };
            if let Some(known) = is_long.then(|| self.0.find(api, text, is_it)).flatten() {
                return Some(known);
            }
            let json = Json::first_of(text)?;
            let length = json.bytes().len();
            // Only an object's end shows that the text does not go on with more of the same value.
            if !json.is_object() || !(OPENING..=room).contains(&length) {
                return Some(Entry::read(api, json));
            }
            room -= length;
            let entry = Entry::read(api, json.detached());
            self.0.add(api, text, entry.clone(), |_| true);
            Some(entry)
        }
    }
}
