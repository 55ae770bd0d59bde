//! Finds where values begin and end, without decoding or validating them. Malformed text ends a
//! scan early.

use std::ops::Range;

/// Where one member of an object lies. `whole` runs from after the preceding `{` or `,` to before
/// the next `,` or `}`.
pub(super) struct Member {
    pub whole: Range<usize>,
    pub key: Range<usize>,
    pub value: Range<usize>,
}

pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The end of the string whose opening quote is at `start`.
pub(super) fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += quote_or_escape(text.get(at..)?)?;
        if text.get(at) == Some(&b'"') {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// Most strings are short keys, for which comparing one word costs less than starting a vector
/// search.
fn quote_or_escape(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xFF;
    let Some((near, far)) = text.split_first_chunk() else {
        return memchr::memchr2(b'"', b'\\', text);
    };
    // Sets the top bit of the first byte that equals `byte`, and of none before it.
    let marks = |byte: u8| {
        let differences = u128::from_le_bytes(*near) ^ (ONES * u128::from(byte));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    match marks(b'"') | marks(b'\\') {
        0 => Some(near.len() + memchr::memchr2(b'"', b'\\', far)?),
        found => Some(found.trailing_zeros() as usize / 8),
    }
}

pub(super) fn value_end(text: &[u8], start: usize) -> Option<usize> {
    match text.get(start)? {
        b'"' => string_end(text, start),
        b'{' | b'[' => {
            let (mut at, mut depth) = (start, 0_usize);
            loop {
                match text.get(at)? {
                    b'"' => at = string_end(text, at)? - 1,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' if depth == 1 => return Some(at + 1),
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
        }
        _ => {
            let is_end =
                |byte: &u8| matches!(byte, b',' | b'}' | b']' | b' ' | b'\n' | b'\r' | b'\t');
            let length = text.get(start..)?.iter().position(is_end)?;
            (length > 0).then_some(start + length)
        }
    }
}

/// The member that begins at `from`. `find_end` is given its quoted key and the start of its value.
pub(super) fn member_at(
    text: &[u8],
    from: usize,
    find_end: impl FnOnce(&[u8], usize) -> Option<usize>,
) -> Option<Member> {
    let key_start = skip_space(text, from);
    (text.get(key_start)? == &b'"').then_some(())?;
    let key = key_start..string_end(text, key_start)?;
    let colon = skip_space(text, key.end);
    (text.get(colon)? == &b':').then_some(())?;
    let value_start = skip_space(text, colon + 1);
    let value = value_start..find_end(text.get(key.clone())?, value_start)?;
    let end = skip_space(text, value.end);
    matches!(text.get(end)?, b',' | b'}').then_some(Member {
        whole: from..end,
        key,
        value,
    })
}

pub(super) fn members(text: &[u8]) -> impl Iterator<Item = Member> + '_ {
    let mut next = (text.first() == Some(&b'{')).then_some(1);
    std::iter::from_fn(move || {
        let member = member_at(text, next.take()?, |_, start| value_end(text, start))?;
        next = (text.get(member.whole.end) == Some(&b',')).then_some(member.whole.end + 1);
        Some(member)
    })
}

pub(super) fn items(text: &[u8]) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut next = (text.first() == Some(&b'[')).then_some(1);
    std::iter::from_fn(move || {
        let start = skip_space(text, next.take()?);
        let end = value_end(text, start)?;
        let after = skip_space(text, end);
        next = (text.get(after) == Some(&b',')).then_some(after + 1);
        Some(start..end)
    })
}
