//! The words of names and sentences, reduced so that `pageSize`, `page_sizes` and "page size"
//! compare equal.

/// A word in lower case and less its ending: its first 16 bytes, the first in the lowest place.
pub type Stem = u128;

/// Splits at anything but letters and digits, and inside `camelCase`.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let mut after_lowercase = false;
        let ends_word = |c: char| {
            let hump = after_lowercase && c.is_uppercase();
            after_lowercase = c.is_lowercase();
            hump || !c.is_alphanumeric()
        };
        let (word, tail) = rest.split_at(rest.find(ends_word).unwrap_or(rest.len()));
        rest = tail;
        (!word.is_empty()).then_some(word)
    })
}

pub fn stems(text: &str) -> impl Iterator<Item = Stem> {
    split(text).map(stem)
}

pub const fn stem(word: &str) -> Stem {
    let (word, mut letters, mut length) = (word.as_bytes(), [0; size_of::<Stem>()], 0);
    while length < word.len() && length < letters.len() {
        letters[length] = word[length].to_ascii_lowercase();
        length += 1;
    }
    let ending = match letters.split_at(length).0 {
        [_, _, _, _, .., b'i', b'n', b'g', b's'] => 4,
        [_, _, _, .., b'i', b'n', b'g'] | [_, _, _, _, .., b'i', b'e', b's' | b'd'] => 3,
        [_, _, _, _, .., b'e', b's' | b'd'] => 2,
        [.., b's' | b'u', b's'] => 0,
        // A short word keeps its last vowel, or "note" would be "not".
        [_, _, _, .., b's'] | [b'i', b'd', b's'] | [_, _, _, _, .., b'e' | b'y'] => 1,
        [_, _, _, b'e', b'd'] => 1,
        _ => 0,
    };
    let whole = Stem::from_le_bytes(letters);
    if ending == 0 {
        whole
    } else {
        whole & ((1 << (8 * (length - ending))) - 1)
    }
}

/// Whether two stems are the same word, or one abbreviates the other (`repo`, `repositor`).
pub fn are_alike(left: Stem, right: Stem) -> bool {
    let (short, long) = (left.min(right), left.max(right));
    if short == long || short < 1 << 16 {
        return short == long;
    }
    let spare_bits = short.leading_zeros() / 8 * 8;
    (long << spare_bits) >> spare_bits == short
}
