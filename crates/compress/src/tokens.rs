//! Exact `o200k_base` token counts.
//!
//! Tool definitions repeat a few short runs (`":{"type`, ` the`) thousands of times. The text is cut where the
//! tokenizer would cut it too, and each short run is tokenized once and then looked up.

use std::cell::RefCell;

const RUN_BYTES: usize = 24;
const SLOT_BITS: u32 = 12;

/// A run's bytes, padded with zeros, with its length in the last byte.
type Key = [u8; RUN_BYTES];

thread_local! {
    static RECENT: RefCell<Vec<(Key, u8)>> = RefCell::new(vec![([0; RUN_BYTES], 0); 1 << SLOT_BITS]);
}

/// Counts the `o200k_base` tokens of `text`. The first call in a process loads the vocabulary.
pub fn count_tokens(text: &str) -> usize {
    RECENT.with_borrow_mut(|recent| {
        let (mut total, mut start) = (0, 0);
        for (index, &[before, after]) in text.as_bytes().array_windows().enumerate() {
            // No token goes on past a letter, except into another letter, a combining mark or a contraction.
            if before.is_ascii_alphabetic() && after.is_ascii() && !after.is_ascii_alphabetic() && after != b'\'' {
                total += count_run(&text[start..=index], recent);
                start = index + 1;
            }
        }
        total + count_run(&text[start..], recent)
    })
}

fn count_run(run: &str, recent: &mut [(Key, u8)]) -> usize {
    if run.len() >= RUN_BYTES {
        return bpe_openai::o200k_base().count(run);
    }
    let mut key = [0; RUN_BYTES];
    key[..run.len()].copy_from_slice(run.as_bytes());
    key[RUN_BYTES - 1] = run.len() as u8;
    let mix = |hash: u64, word: &[u8; 8]| (hash.rotate_left(29) ^ u64::from_le_bytes(*word)).wrapping_mul(GOLDEN);
    let hash = key.as_chunks().0.iter().fold(0, mix);
    let slot = &mut recent[(hash >> (u64::BITS - SLOT_BITS)) as usize];
    if slot.0 != key {
        // A run has no more tokens than bytes, so the count fits.
        *slot = (key, bpe_openai::o200k_base().count(run) as u8);
    }
    usize::from(slot.1)
}

/// 2^64 over the golden ratio, which spreads a product's high bits evenly.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
