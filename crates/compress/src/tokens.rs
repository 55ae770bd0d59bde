//! Exact `o200k_base` token counts.
//!
//! Tool definitions repeat a few short runs (`":{"`, `type`, ` the`) thousands of times. The text
//! is cut where the tokenizer would cut it too, and each short run is tokenized once and then
//! looked up.

use std::{cell::RefCell, ops::Range};

const SET_BITS: u32 = 12;

/// A run of up to 15 bytes, padded with zeros. The top byte has its length in one half and its
/// count in the other.
type Slot = u128;
const LENGTH_AT: u32 = 120;
const COUNT_AT: u32 = 124;

thread_local! {
    /// Two slots for each hash, so that two common runs do not keep evicting each other.
    static RECENT: RefCell<Vec<[Slot; 2]>> = RefCell::new(vec![[0; 2]; 1 << SET_BITS]);
}

/// Counts the `o200k_base` tokens of `text`. The first call in a process loads the vocabulary.
pub fn count_tokens(text: &str) -> usize {
    RECENT.with_borrow_mut(|recent| {
        let (mut total, mut start, mut earlier) = (0, 0, b' ');
        for (index, &[before, after]) in text.as_bytes().array_windows().enumerate() {
            if is_cut(std::mem::replace(&mut earlier, before), before, after) {
                total += count_run(text, start..index + 1, recent);
                start = index + 1;
            }
        }
        total + count_run(text, start..text.len(), recent)
    })
}

/// Whether no token can hold both `before` and `after`.
fn is_cut(earlier: u8, before: u8, after: u8) -> bool {
    match (before.is_ascii_alphabetic(), after.is_ascii_alphabetic()) {
        // A letter goes on only into another letter, a combining mark or a contraction.
        (true, false) => after.is_ascii() && after != b'\'',
        // A word takes the mark before it only if that stands alone. A slash may belong to a line
        // break instead.
        (false, true) => {
            before.is_ascii_punctuation() && earlier.is_ascii_punctuation() && earlier != b'/'
        }
        _ => false,
    }
}

fn count_run(text: &str, run: Range<usize>, recent: &mut [[Slot; 2]]) -> usize {
    let count = || bpe_openai::o200k_base().count(&text[run.clone()]);
    let Some(key) = key(&text.as_bytes()[run.start..], run.len()) else {
        return count();
    };
    let hash = ((key as u64).wrapping_mul(GOLDEN).rotate_left(29) ^ (key >> 64) as u64)
        .wrapping_mul(GOLDEN);
    let set = &mut recent[(hash >> (u64::BITS - SET_BITS)) as usize];
    let slot = set
        .iter()
        .copied()
        .find(|slot| slot & ((1 << COUNT_AT) - 1) == key)
        .unwrap_or_else(|| {
            // A run has no more tokens than bytes, so the count fits.
            *set = [key | (count() as Slot) << COUNT_AT, set[0]];
            set[0]
        });
    (slot >> COUNT_AT) as usize
}

/// The slot, less its count, of the first `length` bytes of `rest`. `None` if they do not fit.
fn key(rest: &[u8], length: usize) -> Option<Slot> {
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    let bytes = Slot::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    (length < size_of::<Slot>())
        .then(|| bytes & ((1 << (8 * length)) - 1) | (length as Slot) << LENGTH_AT)
}

/// 2^64 over the golden ratio, which spreads a product's high bits evenly.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_never_changes_a_count() {
        let alphabet: Vec<char> = "aBs'\"/.{_ \n1é\u{301}\0".chars().collect();
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..20))
                .filter_map(|_| random.choice(&alphabet))
                .collect();
            assert_eq!(
                count_tokens(&text),
                bpe_openai::o200k_base().count(text.as_str()),
                "{text:?}"
            );
        }
    }
}
