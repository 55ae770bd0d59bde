//! Relays a run of events that differ only in one string, without parsing each.
//!
//! Nearly all of a stream is such runs: text, reasoning or a call's arguments, a few characters at
//! a time. Their events are recognised by the bytes around the string. The reader sees them
//! afterwards, as one event with the strings joined.

use std::ops::Range;

use bytes::Bytes;

use crate::{Event, Json};

/// OpenAI pads each event with a random string under this key.
const PADDING: &str = "obfuscation";

pub(super) struct Run {
    /// The event that the others are compared with.
    first: Box<[u8]>,
    /// Where in it the text lies, and any padding after that. Quotes are not included.
    text: Range<usize>,
    padding: Option<Range<usize>>,
    /// The texts of the events after the first, undecoded.
    joined: Vec<u8>,
}

impl Run {
    /// Starts a run with `event`. `text` is a string within its `data`.
    pub(super) fn start(event: &Event, data: &Json, text: &Json) -> Option<Run> {
        let text = place(text, &event.raw)?;
        let padding = data
            .get(PADDING)
            .and_then(|it| place(&it, &event.raw))
            .filter(|it| it.start > text.end);
        Some(Run {
            first: event.raw[..].into(),
            text,
            padding,
            joined: Vec::new(),
        })
    }

    /// Adds `event` to the run, if it belongs there.
    pub(super) fn extend(&mut self, event: &Event) -> bool {
        self.text_of(&event.raw)
            .map(|text| self.joined.extend_from_slice(text))
            .is_some()
    }

    pub(super) fn retained(&self) -> usize {
        self.joined.len()
    }

    /// One event that says what all those after the first did.
    pub(super) fn end(self) -> Option<Event> {
        let (before, after) = (
            self.first.get(..self.text.start)?,
            self.first.get(self.text.end..)?,
        );
        (!self.joined.is_empty()).then(|| Event {
            raw: [before, &self.joined, after].concat().into(),
        })
    }

    fn text_of<'e>(&self, event: &'e [u8]) -> Option<&'e [u8]> {
        let (text, mut rest) =
            split_string(event.strip_prefix(self.first.get(..self.text.start)?)?)?;
        let mut compared = self.text.end;
        if let Some(padding) = &self.padding {
            (_, rest) = split_string(rest.strip_prefix(self.first.get(compared..padding.start)?)?)?;
            compared = padding.end;
        }
        (rest == self.first.get(compared..)?).then_some(text)
    }
}

/// Where the inside of `string` lies in `whole`. `None` if it is a copy, as the data of several
/// lines is.
fn place(string: &Json, whole: &Bytes) -> Option<Range<usize>> {
    let inside = string.bytes().strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    let start = inside.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (start + inside.len() < whole.len()).then_some(start..start + inside.len())
}

/// Splits before the quote that closes an open string. A line break would end the event's data
/// first.
fn split_string(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut is_escaped = false;
    let end = text.iter().position(|&byte| {
        let ends = matches!(byte, b'\n' | b'\r') || (byte == b'"' && !is_escaped);
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    })?;
    text.split_at_checked(end)
        .filter(|(_, rest)| rest.starts_with(b"\""))
}

#[cfg(test)]
mod tests;
