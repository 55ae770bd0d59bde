//! The words of names and sentences, reduced so that `pageSize`, `page_sizes` and "page size"
//! compare equal.

/// A word in lower case and less its ending: its first 16 bytes, the first in the lowest place.
pub type Stem = u128;

/// Splits at anything but letters and digits, and inside `camelCase`.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let (word, tail) = rest.split_at(word_length(rest));
        rest = tail;
        (!word.is_empty()).then_some(word)
    })
}

fn word_length(text: &str) -> usize {
    let start = text.bytes().take_while(u8::is_ascii_lowercase).count();
    let mut after_lowercase = start > 0;
    let ends_word = |c: char| {
        let hump = after_lowercase && c.is_uppercase();
        after_lowercase = c.is_lowercase();
        hump || !c.is_alphanumeric()
    };
    text[start..]
        .find(ends_word)
        .map_or(text.len(), |at| start + at)
}

/// As `text.split(' ')`, which is made for long pieces and takes several times as long on words.
pub fn spaced(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text.bytes().position(|byte| byte == b' ');
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

pub fn stems(text: &str) -> impl Iterator<Item = Stem> {
    split(text).map(stem)
}

/// The stems of a list of words, for a constant.
pub const fn stems_of<const N: usize>(words: [&str; N]) -> [Stem; N] {
    let (mut stems, mut at) = ([0; N], 0);
    while at < N {
        stems[at] = stem(words[at]);
        at += 1;
    }
    stems
}

// Inlined, the stem of a literal is a constant.
#[inline(always)]
pub const fn stem(word: &str) -> Stem {
    let mut letters = [0; size_of::<Stem>()];
    let length = if word.len() < letters.len() {
        word.len()
    } else {
        letters.len()
    };
    let (start, _) = word.as_bytes().split_at(length);
    letters.split_at_mut(length).0.copy_from_slice(start);
    let whole = lowercase(Stem::from_le_bytes(letters));
    let ending = match whole.to_le_bytes().split_at(length).0 {
        [_, _, _, _, .., b'i', b'n', b'g', b's'] => 4,
        [_, _, _, .., b'i', b'n', b'g'] | [_, _, _, _, .., b'i', b'e', b's' | b'd'] => 3,
        [_, _, _, _, .., b'e', b's' | b'd'] => 2,
        [.., b's' | b'u', b's'] => 0,
        // A short word keeps its last vowel, or "note" would be "not".
        [_, _, _, .., b's'] | [b'i', b'd', b's'] | [_, _, _, _, .., b'e' | b'y'] => 1,
        [_, _, _, b'e', b'd'] => 1,
        _ => 0,
    };
    if ending == 0 {
        whole
    } else {
        whole & ((1 << (8 * (length - ending))) - 1)
    }
}

/// Puts all sixteen bytes in lower case at once.
#[inline(always)]
const fn lowercase(bytes: Stem) -> Stem {
    const EACH: Stem = Stem::MAX / 0xFF;
    let low = bytes & (0x7F * EACH);
    // Each sum carries into a byte's top bit if the byte is at least "A", or past "Z".
    let from_a = low + (0x80 - b'A' as Stem) * EACH;
    let past_z = low + (0x7F - b'Z' as Stem) * EACH;
    bytes | (from_a & !past_z & !bytes & (0x80 * EACH)) >> 2
}

/// Whether two stems are the same word, or one abbreviates the other (`repo`, `repositor`).
#[inline]
pub fn are_alike(left: Stem, right: Stem) -> bool {
    // Most words differ in their first two letters.
    if left as u16 != right as u16 {
        return false;
    }
    let (short, long) = (left.min(right), left.max(right));
    if short == long || short < 1 << 16 {
        return short == long;
    }
    let spare_bits = short.leading_zeros() / 8 * 8;
    (long << spare_bits) >> spare_bits == short
}
