//! Steps from one member or item to the next, and leaves the values between to serde_json.
//!
//! Its own visitors give neither the space around a member, which an edit must keep, nor a way past
//! a catalogue that is known. jiter has both, but refuses lone surrogates and more than 200 levels,
//! which clients send and providers take. Malformed text ends a scan early.

use std::ops::Range;

use serde::de::IgnoredAny;

/// Where one member of an object lies. `whole` runs from after the preceding `{` or `,` to before
/// the next `,` or `}`.
pub(super) struct Member {
    pub whole: Range<usize>,
    pub key: Range<usize>,
    pub value: Range<usize>,
}

pub(crate) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The end of the value that begins at `start`.
pub(super) fn value_end(text: &[u8], start: usize) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(text.get(start..)?).into_iter();
    let _: IgnoredAny = values.next()?.ok()?;
    Some(start + values.byte_offset())
}

/// The valid string that `text` starts with, in its quotes, and what follows it.
pub(crate) fn split_string(text: &[u8]) -> Option<(&[u8], &[u8])> {
    (text.first()? == &b'"').then_some(())?;
    let (string, rest) = text.split_at_checked(value_end(text, 0)?)?;
    (string.is_ascii() || std::str::from_utf8(string).is_ok()).then_some((string, rest))
}

/// The member that begins at `from`. `find_end` is given its quoted key and the start of its value.
pub(super) fn member_at(
    text: &[u8],
    from: usize,
    find_end: impl FnOnce(&[u8], usize) -> Option<usize>,
) -> Option<Member> {
    let key_start = skip_space(text, from);
    (text.get(key_start)? == &b'"').then_some(())?;
    let key = key_start..value_end(text, key_start)?;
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
