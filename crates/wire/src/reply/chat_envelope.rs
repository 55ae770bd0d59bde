//! What surrounds the delta of a Chat chunk, which is the same for most of a stream.
//!
//! Text that may hold calls has to be read as it comes, so it makes no [run](super::run). Only the
//! deltas of its chunks are parsed, though.

use super::run::place;
use crate::Json;

pub(super) struct Envelope {
    before: Box<[u8]>,
    after: Box<[u8]>,
}

impl Envelope {
    /// The envelope of a chunk that has one choice and does not end it, with that choice's index.
    pub(super) fn of(chunk: &Json) -> Option<(Envelope, Option<Json>)> {
        let [Some(choices), None, None] = chunk.pick(["choices", "usage", "error"]) else {
            return None;
        };
        let mut choices = choices.items();
        let (Some(choice), None) = (choices.next(), choices.next()) else {
            return None;
        };
        let [index, Some(delta), None, None] =
            choice.pick(["index", "delta", "finish_reason", "logprobs"])
        else {
            return None;
        };
        let text = chunk.bytes();
        let place = place(delta.bytes(), text)?;
        let envelope = Envelope {
            before: text.get(..place.start)?.into(),
            after: text.get(place.end..)?.into(),
        };
        Some((envelope, index))
    }

    /// The delta of `chunk`, if it has this envelope.
    pub(super) fn delta_of(&self, chunk: &Json) -> Option<Json> {
        let text = chunk.bytes();
        let between = text
            .strip_prefix(&*self.before)?
            .strip_suffix(&*self.after)?;
        let delta = Json::leading(&text.slice_ref(between))?;
        (delta.is_object() && delta.bytes().len() == between.len()).then_some(delta)
    }

    /// The chunk with `delta`.
    pub(super) fn around(&self, delta: &Json) -> Json {
        let text = [&*self.before, delta.bytes(), &*self.after].concat();
        Json::unchecked(text.into())
    }
}
