//! The `o200k_base` vocabulary, read in place from tables in the binary.
//!
//! The tokenizer crates build theirs on the heap, which takes a fifth of a second and more memory
//! than all the rest of the gateway.

use crate::slot;

/// Every token's bytes in the order of their ranks, and where each starts.
static TEXTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/texts"));
static STARTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/starts"));
static SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/slots"));

/// The rank of the token that is `text`. Tokens of a lower rank are formed first.
pub fn rank(text: &[u8]) -> Option<u32> {
    let (mut place, tag) = slot::home_and_tag(text);
    loop {
        let slot = number_at(SLOTS, place).filter(|slot| *slot != 0)?;
        let rank = slot & slot::RANK_MASK;
        if slot == tag | rank && text_of(rank as usize)? == text {
            return Some(rank);
        }
        place = (place + 1) % slot::COUNT;
    }
}

fn text_of(rank: usize) -> Option<&'static [u8]> {
    let (start, end) = (number_at(STARTS, rank)?, number_at(STARTS, rank + 1)?);
    TEXTS.get(start as usize..end as usize)
}

fn number_at(table: &[u8], index: usize) -> Option<u32> {
    let (numbers, _) = table.as_chunks();
    numbers.get(index).copied().map(u32::from_le_bytes)
}
