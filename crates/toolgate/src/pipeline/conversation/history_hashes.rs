//! A hash of all that the model had read before each reply, to which hidden rounds are tied.

use std::sync::{Arc, LazyLock};

use moka::sync::Cache;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{cache, pipeline::ClientRequest, store::short_hash};

/// A shorter history is hashed faster than its progress is kept.
const MIN_REPLIES: usize = 8;
const MAX_BYTES: usize = 4 << 20;

/// How far the hashing of a history had come at one of its replies.
#[derive(Clone, Default)]
struct Progress {
    hasher: blake3::Hasher,
    hashes: Vec<u64>,
}

/// By a quick hash of the history so far, so that a request hashes only its last results.
static KEPT: LazyLock<Cache<u64, Arc<Progress>>> = LazyLock::new(|| {
    let size = |it: &Arc<Progress>| size_of::<Progress>() + size_of_val(&it.hashes[..]);
    cache::weighed(MAX_BYTES, size).build()
});

impl Progress {
    fn note(&mut self, turn_hash: u64) {
        let hash = self.hasher.update(&turn_hash.to_le_bytes()).finalize();
        self.hashes.push(short_hash(hash.as_bytes()));
    }
}

/// One hash for each reply, tool results included, and then one of the whole history.
pub(super) fn of(client: &ClientRequest) -> Vec<u64> {
    let (outline, entries) = (&client.outline, client.history.entries());
    let keys = keys(client);
    // This request's own last reply, or that of the one before it.
    let mut latest = keys.iter().zip(&outline.replies).rev().take(2);
    let kept = latest.find_map(|(key, reply)| Some((KEPT.get(key)?, reply.entry)));
    let (progress, start) = kept.unwrap_or_default();
    let mut progress = Progress::clone(&progress);

    let replies = outline.replies.iter().zip(&outline.reply_hashes);
    let mut replies = replies.skip(progress.hashes.len()).peekable();
    for (index, entry) in entries.iter().enumerate().skip(start) {
        if let Some((reply, step)) = replies.next_if(|(reply, _)| reply.entry == index) {
            if let Some(key) = keys
                .last()
                .filter(|_| replies.peek().is_none() && index > start)
            {
                KEPT.insert(*key, Arc::new(progress.clone()));
            }
            progress.note(reply.turn_hash);
            progress.hasher.update(&step.to_le_bytes());
        }
        for text in entry.given_texts() {
            progress.hasher.update(text.as_bytes()).update(&[0xff]);
        }
    }
    progress.note(outline.end);
    progress.hashes
}

/// For each reply, what stands for the history before it. None for a short history.
fn keys(client: &ClientRequest) -> Vec<u64> {
    let (outline, entries) = (&client.outline, client.history.entries());
    if outline.replies.len() < MIN_REPLIES {
        return Vec::new();
    }
    let (mut keys, mut key, mut next) = (Vec::new(), 0, 0);
    for (reply, step) in outline.replies.iter().zip(&outline.reply_hashes) {
        let before = entries[next..reply.entry]
            .iter()
            .map(|entry| entry.identity().hash);
        key = before
            .chain([*step])
            .fold(key, |key, hash| xxh3_64_with_seed(&hash.to_le_bytes(), key));
        keys.push(key);
        next = reply.entry;
    }
    keys
}
