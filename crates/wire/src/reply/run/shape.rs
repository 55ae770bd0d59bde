//! The bytes of an event, with holes for what differs from one event of a run to the next.

use std::{io::Write, ops::Range};

use bytes::Bytes;

use crate::{Event, Json};

/// OpenAI pads each event with a random string under this key.
const PADDING: &str = "obfuscation";
const SEQUENCE: &str = "sequence_number";

#[derive(Clone, Copy)]
enum Hole {
    Text,
    Padding,
    /// A number that counts up from this one.
    Sequence(u64),
}

/// The insides of an event's strings, undecoded.
#[derive(Clone, Copy, Default)]
pub(super) struct Filling<'e> {
    pub text: &'e [u8],
    pub padding: &'e [u8],
}

pub(super) struct Shape {
    first: Box<[u8]>,
    /// In the order in which they lie in `first`.
    holes: Vec<(Hole, Range<usize>)>,
}

impl Shape {
    /// `text` is a string within `data`, which is the data of `event`.
    pub(super) fn of(event: &Event, data: &Json, text: &Json) -> Option<Shape> {
        let mut holes = vec![(Hole::Text, inside(text, &event.raw)?)];
        let [padding, sequence] = data.pick([PADDING, SEQUENCE]);
        if let Some(padding) = padding.filter(Json::is_string) {
            holes.push((Hole::Padding, inside(&padding, &event.raw)?));
        }
        if let Some(sequence) = sequence {
            let first = Hole::Sequence(sequence.as_u64()?);
            holes.push((first, place(sequence.bytes(), &event.raw)?));
        }
        holes.sort_by_key(|(_, place)| place.start);
        Some(Shape {
            first: event.raw[..].into(),
            holes,
        })
    }

    /// What fills the holes of `event`, if it has this shape and comes `distance` after the first.
    pub(super) fn filling_of<'e>(&self, event: &'e [u8], distance: u64) -> Option<Filling<'e>> {
        let (mut filling, mut rest, mut compared) = (Filling::default(), event, 0);
        for (hole, place) in &self.holes {
            rest = rest.strip_prefix(self.first.get(compared..place.start)?)?;
            match hole {
                Hole::Text => (filling.text, rest) = split_string(rest)?,
                Hole::Padding => (filling.padding, rest) = split_string(rest)?,
                Hole::Sequence(first) => rest = after_number(rest, first.checked_add(distance)?)?,
            }
            compared = place.end;
        }
        (rest == self.first.get(compared..)?).then_some(filling)
    }

    /// Appends the event that comes `distance` after the first.
    pub(super) fn write(&self, filling: Filling, distance: u64, out: &mut Vec<u8>) {
        let mut written = 0;
        for (hole, place) in &self.holes {
            out.extend_from_slice(self.first.get(written..place.start).unwrap_or_default());
            match hole {
                Hole::Text => out.extend_from_slice(filling.text),
                Hole::Padding => out.extend_from_slice(filling.padding),
                Hole::Sequence(first) => drop(write!(out, "{}", first.saturating_add(distance))),
            }
            written = place.end;
        }
        out.extend_from_slice(self.first.get(written..).unwrap_or_default());
    }

    /// The sequence number of the event that comes `distance` after the first.
    pub(super) fn sequence_at(&self, distance: u64) -> Option<u64> {
        self.holes.iter().find_map(|(hole, _)| match hole {
            Hole::Sequence(first) => Some(first.saturating_add(distance)),
            Hole::Text | Hole::Padding => None,
        })
    }
}

/// Where a string lies in `whole`, less its quotes.
fn inside(string: &Json, whole: &Bytes) -> Option<Range<usize>> {
    let quoted = string.bytes();
    place(quoted.strip_prefix(b"\"")?.strip_suffix(b"\"")?, whole)
}

/// Where `part` lies in `whole`. `None` if it is a copy, as the data of several lines is.
pub(in crate::reply) fn place(part: &[u8], whole: &[u8]) -> Option<Range<usize>> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (start + part.len() < whole.len()).then_some(start..start + part.len())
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

/// What follows `number`, if `text` starts with it.
fn after_number(text: &[u8], number: u64) -> Option<&[u8]> {
    let (digits, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
    (std::str::from_utf8(digits).ok()?.parse() == Ok(number)).then_some(rest)
}
