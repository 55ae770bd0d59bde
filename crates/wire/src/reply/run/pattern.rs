//! The bytes of an event, with holes for what differs from one event of a run to the next.

use std::{io::Write, ops::Range};

use bytes::Bytes;

use crate::{Json, json::split_string};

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

/// An event's strings, with their quotes.
#[derive(Clone, Copy)]
pub(super) struct Filling<'e> {
    pub text: &'e [u8],
    padding: &'e [u8],
}

impl<'e> Filling<'e> {
    pub fn of(text: &'e [u8]) -> Filling<'e> {
        let padding = b"\"\"";
        Filling { text, padding }
    }

    /// The text less its quotes.
    pub fn inside(&self) -> &'e [u8] {
        let end = self.text.len().saturating_sub(1);
        self.text.get(1..end).unwrap_or_default()
    }
}

pub(super) struct Pattern {
    first: Box<[u8]>,
    /// In the order in which they lie in `first`.
    holes: Vec<(Hole, Range<usize>)>,
    /// How many bytes stand before an event's data, and how many after it.
    margins: (usize, usize),
}

impl Pattern {
    /// `text` lies within `data`, which is the data of the event `raw`.
    pub fn of(raw: &Bytes, data: &Json, text: &Json) -> Option<Pattern> {
        let text = text.place_in(raw).filter(|_| text.is_string())?;
        let mut holes = vec![(Hole::Text, text)];
        let [padding, sequence] = data.pick([PADDING, SEQUENCE]);
        if let Some(padding) = padding.filter(Json::is_string) {
            holes.push((Hole::Padding, padding.place_in(raw)?));
        }
        if let Some(sequence) = sequence {
            holes.push((Hole::Sequence(sequence.as_u64()?), sequence.place_in(raw)?));
        }
        holes.sort_by_key(|(_, place)| place.start);
        let data = data.place_in(raw)?;
        Some(Pattern {
            first: raw[..].into(),
            holes,
            margins: (data.start, raw.len() - data.end),
        })
    }

    /// What fills the holes of `event`, if it has this pattern and comes `distance` after the first.
    pub fn filling_of<'e>(&self, event: &'e [u8], distance: u64) -> Option<Filling<'e>> {
        let (mut filling, mut rest, mut compared) = (Filling::of(b""), event, 0);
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

    /// The data of an event that has this pattern.
    pub fn data_of(&self, event: &Bytes) -> Json {
        let (before, after) = self.margins;
        let data = event.get(before..event.len().saturating_sub(after));
        Json::unchecked(event.slice_ref(data.unwrap_or_default()))
    }

    /// Appends the event that comes `distance` after the first.
    pub fn write(&self, filling: Filling, distance: u64, out: &mut Vec<u8>) {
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
    pub fn sequence_at(&self, distance: u64) -> Option<u64> {
        self.holes.iter().find_map(|(hole, _)| match hole {
            Hole::Sequence(first) => Some(first.saturating_add(distance)),
            Hole::Text | Hole::Padding => None,
        })
    }
}

/// What follows `number`, if `text` starts with it.
fn after_number(text: &[u8], number: u64) -> Option<&[u8]> {
    let (digits, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit())?);
    (std::str::from_utf8(digits).ok()?.parse() == Ok(number)).then_some(rest)
}
