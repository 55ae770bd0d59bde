//! Skips the parse of a run of events that differ only in one string.
//!
//! Nearly all of a stream is such runs: text, reasoning or a call's arguments, a few characters at
//! a time. Their events are recognised by the bytes around the string. The reader sees them
//! afterwards, as one event with the strings joined.

mod pattern;

use bytes::Bytes;

use super::event::{Chunk, Event, Kind, Prose};
use crate::{Frame, Json};
use pattern::{Filling, Pattern};

/// A longer run is taken as several, since its text is copied a few times when it ends.
const MAX_JOINED_BYTES: usize = 256 << 10;

pub(super) struct Run {
    incoming: Pattern,
    handling: Handling,
    /// How many events have followed the first.
    length: u64,
    /// Their texts, undecoded.
    joined: Vec<u8>,
}

/// What becomes of each event.
enum Handling {
    /// The client gets it as it came.
    Unchanged,
    /// The client gets nothing of it now.
    Held,
    /// The client gets it with another id, index or sequence number.
    Reshaped(Pattern),
    /// A stage or a writer has to see its string, in a chunk that is otherwise this one.
    Read(Chunk, Prose),
}

/// What a run made of an event.
pub(super) enum Step {
    /// The client has got what it got of the first.
    Relayed,
    /// The event as the reader would have given it, for the stages and the output.
    Read(Event),
    /// It does not belong to the run.
    Ends,
}

impl Run {
    /// Starts a run with `event`, which adds `text`, and for which the client got `relayed`.
    /// `added_text` finds the string in an event's data.
    pub fn relaying(
        event: &Event,
        text: &Json,
        relayed: &[u8],
        added_text: impl Fn(&Json) -> Option<Json>,
    ) -> Option<Run> {
        let handling = if relayed == event.raw {
            Handling::Unchanged
        } else if relayed.is_empty() {
            Handling::Held
        } else {
            let raw = Bytes::copy_from_slice(relayed);
            let data = Json::unchecked(Frame { raw: raw.clone() }.data()?);
            let same_text = added_text(&data).filter(|relayed| relayed == text)?;
            Handling::Reshaped(Pattern::of(&raw, &data, &same_text)?)
        };
        Run::new(event, text, handling)
    }

    /// Starts a run with `event`, which adds the prose `text` and has not been touched.
    pub fn reading(event: &Event, text: &Json) -> Option<Run> {
        let [delta] = event.deltas() else {
            return None;
        };
        let (prose, _) = delta.prose().find(|(_, string)| *string == text)?;
        // A copy of the string would keep the upstream's buffer alive.
        let mut delta = delta.clone();
        delta.set(prose, Json::NULL);
        let chunk = Chunk {
            deltas: vec![delta],
            ..Chunk::default()
        };
        Run::new(event, text, Handling::Read(chunk, prose))
    }

    fn new(event: &Event, text: &Json, handling: Handling) -> Option<Run> {
        Some(Run {
            incoming: Pattern::of(&event.raw, &event.data, text)?,
            handling,
            length: 0,
            joined: Vec::new(),
        })
    }

    /// Adds an event to the run, if it belongs there.
    pub fn extend(&mut self, frame: &Frame, out: &mut Vec<u8>) -> Step {
        if self.joined.len() > MAX_JOINED_BYTES {
            return Step::Ends;
        }
        let Some(filling) = self.incoming.filling_of(&frame.raw, self.length + 1) else {
            return Step::Ends;
        };
        self.length += 1;
        self.joined.extend_from_slice(filling.inside());
        match &self.handling {
            Handling::Unchanged => out.extend_from_slice(&frame.raw),
            Handling::Held => {}
            Handling::Reshaped(pattern) => pattern.write(filling, self.length, out),
            Handling::Read(chunk, prose) => {
                let mut chunk = chunk.clone();
                for delta in &mut chunk.deltas {
                    delta.set(*prose, Json::unchecked(frame.raw.slice_ref(filling.text)));
                }
                let data = self.incoming.data_of(&frame.raw);
                return Step::Read(Event::new(&frame.raw, data, Kind::Chunk(chunk)));
            }
        }
        Step::Relayed
    }

    /// Whether its events have passed by the stages and the output.
    pub fn has_relayed(&self) -> bool {
        !matches!(self.handling, Handling::Read(..))
    }

    pub fn retained(&self) -> usize {
        self.joined.len()
    }

    /// One event that says what all those after the first did, and its data.
    pub fn joined(&self) -> Option<(Bytes, Json)> {
        if self.joined.is_empty() {
            return None;
        }
        let (text, mut raw) = ([b"\"", &self.joined[..], b"\""].concat(), Vec::new());
        self.incoming.write(Filling::of(&text), 0, &mut raw);
        let raw = Bytes::from(raw);
        Some((raw.clone(), self.incoming.data_of(&raw)))
    }

    /// The sequence number that the client expects next, if the run has given it any.
    pub fn next_sequence(&self) -> Option<u64> {
        match &self.handling {
            Handling::Unchanged => self.incoming.sequence_at(self.length + 1),
            Handling::Reshaped(pattern) => pattern.sequence_at(self.length + 1),
            Handling::Held | Handling::Read(..) => None,
        }
    }
}

#[cfg(test)]
mod tests;
