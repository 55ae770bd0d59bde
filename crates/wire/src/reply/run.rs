//! Relays a run of events that differ only in one string, without parsing each.
//!
//! Nearly all of a stream is such runs: text, reasoning or a call's arguments, a few characters at
//! a time. Their events are recognised by the bytes around the string, and the client gets each as
//! it got the first. The reader sees them afterwards, as one event with the strings joined.

mod shape;

use bytes::Bytes;

use crate::{Event, Json};
use shape::{Filling, Shape};

pub(super) use shape::place;

pub(super) struct Run {
    incoming: Shape,
    relay: Relay,
    /// How many events have followed the first.
    length: u64,
    /// Their texts, undecoded.
    joined: Vec<u8>,
}

/// What the client gets of each event.
enum Relay {
    Unchanged,
    /// The events are of a call that is held.
    Nothing,
    /// They have another id, index or sequence number.
    Reshaped(Shape),
}

impl Run {
    /// Starts a run with `event`, for which the client got `relayed`. `added_text` finds the string
    /// in an event's data.
    pub(super) fn start(
        event: &Event,
        data: &Json,
        relayed: &[u8],
        added_text: impl Fn(&Json) -> Option<Json>,
    ) -> Option<Run> {
        let text = added_text(data)?;
        let incoming = Shape::of(event, data, &text)?;
        let relay = if relayed == event.raw {
            Relay::Unchanged
        } else if relayed.is_empty() {
            Relay::Nothing
        } else {
            let raw = Bytes::copy_from_slice(relayed);
            let event = Event { raw };
            let data = Json::unchecked(event.data()?);
            let same_text = added_text(&data).filter(|relayed| *relayed == text)?;
            Relay::Reshaped(Shape::of(&event, &data, &same_text)?)
        };
        Some(Run {
            incoming,
            relay,
            length: 0,
            joined: Vec::new(),
        })
    }

    /// Adds `event` to the run and relays it, if it belongs there.
    pub(super) fn extend(&mut self, event: &Event, out: &mut Vec<u8>) -> bool {
        let Some(filling) = self.incoming.filling_of(&event.raw, self.length + 1) else {
            return false;
        };
        self.length += 1;
        self.joined.extend_from_slice(filling.text);
        match &self.relay {
            Relay::Unchanged => out.extend_from_slice(&event.raw),
            Relay::Nothing => {}
            Relay::Reshaped(shape) => shape.write(filling, self.length, out),
        }
        true
    }

    pub(super) fn retained(&self) -> usize {
        self.joined.len()
    }

    /// The data of one event that says what all those after the first did.
    pub(super) fn joined_data(&self) -> Option<Json> {
        if self.joined.is_empty() {
            return None;
        }
        let (text, mut raw) = (&self.joined, Vec::new());
        self.incoming
            .write(Filling { text, padding: b"" }, 0, &mut raw);
        Event { raw: raw.into() }.data().map(Json::unchecked)
    }

    /// The sequence number that the client expects next, if the run has given it any.
    pub(super) fn next_sequence(&self) -> Option<u64> {
        match &self.relay {
            Relay::Unchanged => self.incoming.sequence_at(self.length + 1),
            Relay::Nothing => None,
            Relay::Reshaped(shape) => shape.sequence_at(self.length + 1),
        }
    }
}

#[cfg(test)]
mod tests;
