//! The layout of the vocabulary's hash table, which the build script shares.
//!
//! A slot is 0 if it is empty. Otherwise it has a token's rank in its low bits, under a tag that
//! spares most comparisons with other texts. A token is in the first free slot from its home on.

pub const COUNT: usize = 1 << 19;
pub const RANK_MASK: u32 = (1 << 18) - 1;

pub fn home_and_tag(text: &[u8]) -> (usize, u32) {
    let hash = xxhash_rust::xxh3::xxh3_64(text);
    let never_empty = 1 << 31;
    let tag = ((hash >> 32) as u32 | never_empty) & !RANK_MASK;
    (hash as usize % COUNT, tag)
}
