//! Exact `o200k_base` token counts.
//!
//! Tool definitions repeat a few short pieces (`":{"`, `type`, ` the`) thousands of times, so each
//! short piece is tokenized once and then looked up.

mod merge;
mod pieces;
mod slot;
mod vocabulary;

use std::cell::RefCell;

const SET_BITS: u32 = 11;

/// A piece of up to 15 bytes, padded with zeros. The top byte has its length in one half and its
/// count in the other.
type Counted = u128;
const LENGTH_AT: u32 = 120;
const COUNT_AT: u32 = 124;

/// 2^64 over the golden ratio, which spreads a product's high bits evenly.
const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;

thread_local! {
    /// Two places for each hash, so that two common pieces do not keep evicting each other.
    static RECENT: RefCell<Vec<[Counted; 2]>> = RefCell::new(vec![[0; 2]; 1 << SET_BITS]);
}

/// Counts the `o200k_base` tokens of `text`. The count is exact unless one word, or one run of
/// punctuation or white space, is over 64 KiB.
pub fn count_tokens(text: &str) -> usize {
    RECENT.with_borrow_mut(|recent| {
        let (mut total, mut rest) = (0, text);
        while let Some(length) = pieces::first_length(rest) {
            total += count_piece(rest.as_bytes(), length, recent);
            rest = &rest[length..];
        }
        total
    })
}

/// The tokens of the first `length` bytes of `rest`.
fn count_piece(rest: &[u8], length: usize, recent: &mut [[Counted; 2]]) -> usize {
    if length == 1 {
        return 1;
    }
    if length >= size_of::<Counted>() {
        return merge::count(&rest[..length]);
    }
    let key = key(rest, length);
    let hash = ((key as u64).wrapping_mul(GOLDEN).rotate_left(29) ^ (key >> 64) as u64)
        .wrapping_mul(GOLDEN);
    let set = &mut recent[(hash >> (u64::BITS - SET_BITS)) as usize];
    for counted in *set {
        if counted & ((1 << COUNT_AT) - 1) == key {
            return (counted >> COUNT_AT) as usize;
        }
    }
    // A piece has no more tokens than bytes, so the count fits.
    let count = merge::count(&rest[..length]);
    *set = [key | (count as Counted) << COUNT_AT, set[0]];
    count
}

/// The first `length` bytes of `rest` as a [`Counted`], less the count.
fn key(rest: &[u8], length: usize) -> Counted {
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    let bytes = Counted::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    bytes & ((1 << (8 * length)) - 1) | (length as Counted) << LENGTH_AT
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_exact(text: &str) {
        let expected = tiktoken_rs::o200k_base_singleton().count_ordinary(text);
        assert_eq!(count_tokens(text), expected, "{text:?}");
    }

    #[test]
    fn every_kind_of_character_is_cut_as_tiktoken_cuts_it() {
        let alphabet = "aBsSlreſ''\"/.{_  \t\u{b}\u{1c}\n\r1٣½Ⅳéǅʰ説😀\u{301}\u{93e}\u{a0}\u{85}\0";
        let alphabet: Vec<char> = alphabet.chars().collect();
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..20_000 {
            let length = random.usize(..20);
            assert_exact(&String::from_iter(
                (0..length).filter_map(|_| random.choice(&alphabet)),
            ));
        }
    }

    #[test]
    fn long_pieces_and_real_text_are_merged_as_tiktoken_merges_them() {
        let mut random = fastrand::Rng::with_seed(17);
        for alphabet in ['a'..='b', 'a'..='z', '!'..='/', 'ก'..='ฮ', '一'..='龥'] {
            for length in [3, 40, 3000] {
                assert_exact(&String::from_iter(
                    (0..length).map(|_| random.char(alphabet.clone())),
                ));
            }
        }
        assert_exact(&" ".repeat(5000));
        assert_exact(include_str!("pieces.rs"));
    }

    #[test]
    fn every_token_has_its_rank() {
        let source = tiktoken_rs::o200k_base_singleton();
        let mut rank = 0;
        while let Ok(text) = source.decode_bytes(&[rank]) {
            assert_eq!(vocabulary::rank(&text), Some(rank));
            rank += 1;
        }
        assert!(rank > 199_000);
    }
}
