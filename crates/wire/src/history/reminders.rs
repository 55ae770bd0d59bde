//! The blocks that an agent adds to a conversation again and again, of which only the last counts.

use std::{collections::HashMap, ops::Range, sync::Arc};

use lazy_regex::{bytes_regex, bytes_regex_is_match};
use xxhash_rust::xxh3::xxh3_64;

use super::{Entry, History, Role};
use crate::Json;

/// A message may not be empty.
const MARK: &str = "[…]";

/// The blocks in an entry's JSON, each with a hash of what a later one must share to supersede it.
fn blocks(entry: &Entry) -> impl Iterator<Item = (Range<usize>, u64)> + '_ {
    // A block lies within one string, so it has no bare quote.
    let pattern = bytes_regex!(
        r#"(?x-u) <(system[-_]reminder|environment_details)> (?:[^"\\]|\\.)*?
            </(?:system[-_]reminder|environment_details)>"#
    );
    let text: &[u8] = match entry.role {
        Role::Assistant => &[],
        _ => entry.json.bytes(),
    };
    pattern
        .find_iter(text)
        .map(|block| (block.range(), kind(block.as_bytes())))
}

/// A report of the environment gives way to the next, and a count of tokens or a date to one that
/// differs only in its numbers. What may pass on the user's words gives way only to its own copy.
fn kind(block: &[u8]) -> u64 {
    if block.starts_with(b"<environment_details>") {
        0
    } else if bytes_regex_is_match!("(?i-u)user|human|message", block) {
        xxh3_64(block)
    } else {
        xxh3_64(&bytes_regex!("(?-u)[0-9]+").replace_all(block, b"0"))
    }
}

impl History {
    /// The entries among `old` that hold a reminder which one before entry `until` supersedes,
    /// without it.
    pub fn without_superseded(&self, old: Range<usize>, until: usize) -> Vec<(usize, Arc<Entry>)> {
        let entries = self.entries.iter().enumerate().take(until).skip(old.start);
        let found = entries.map(|(index, entry)| (index, Vec::from_iter(blocks(entry))));
        let found = Vec::from_iter(found.filter(|(_, blocks)| !blocks.is_empty()));
        let mut latest = HashMap::new();
        for (index, blocks) in &found {
            latest.extend(blocks.iter().map(|(_, kind)| (*kind, *index)));
        }
        let mut edited = Vec::new();
        for (index, blocks) in found.iter().take_while(|(index, _)| *index < old.end) {
            let (text, mut kept, mut at) = (self.entries[*index].json.bytes(), Vec::new(), 0);
            for (place, _) in blocks.iter().filter(|(_, kind)| latest[kind] > *index) {
                kept.extend_from_slice(&text[at..place.start]);
                kept.extend_from_slice(MARK.as_bytes());
                at = place.end;
            }
            if at > 0 {
                kept.extend_from_slice(&text[at..]);
                edited.push((*index, Entry::read(self.api, Json::unchecked(kept.into()))));
            }
        }
        edited
    }
}
