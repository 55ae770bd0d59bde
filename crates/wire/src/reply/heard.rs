//! What each API's reader does, and what it has gathered when a round ends.

use super::{
    event::{Kind, Prose},
    stop::Stop,
};
use crate::{Call, Failure, Json};

/// Reads one round in one API, whatever a server makes of that API.
pub(crate) trait Reader: Send {
    /// Reads the data of a stream's next event.
    fn event(&mut self, data: &Json) -> Kind;

    /// Reads a round that is not streamed.
    fn body(&mut self, body: &Json) -> Kind;

    /// The one string that an event adds to the reply. Given only if more events with other strings
    /// there would do the same as one event with their strings joined.
    fn added_text(&self, data: &Json) -> Option<Json>;

    /// What an event of a text block or item adds to it.
    fn prose(&self, _data: &Json) -> Option<(Prose, Json)> {
        None
    }

    /// Whether the upstream has said that nothing more follows.
    fn is_over(&self) -> bool;

    /// Whether a `[DONE]` may yet follow the event that ended the round.
    fn may_get_done(&self) -> bool {
        false
    }

    /// Notes that the connection broke.
    fn note_break(&mut self) {}

    /// Roughly the bytes that it keeps of a stream.
    fn retained(&self) -> usize;

    fn end(&mut self) -> Heard;
}

/// One round, put together.
#[derive(Default)]
pub(crate) struct Heard {
    pub id: Option<String>,
    /// As the upstream wrote it.
    pub usage: Option<Json>,
    pub stop: Stop,
    pub failure: Option<Failure>,
    /// Chat's calls, or all blocks or items.
    pub parts: Vec<Part>,
    /// The message of Chat's first choice, less its calls.
    pub message: Option<Json>,
    /// The Messages container that its code ran in.
    pub container: Option<Json>,
    /// Whether the provider keeps a Responses round, so that its items can be named by id.
    pub is_stored: bool,
    pub awaits_client: bool,
    /// Whether a stage has changed the text of its blocks or items.
    pub is_rewritten: bool,
}

pub(crate) struct Part {
    /// Its place among the parts of its choice.
    pub position: usize,
    pub json: Json,
    pub call: Option<Call>,
    pub progress: Progress,
    pub is_held: bool,
    /// Whether a stream gave it to the stages as prose, which a relay then writes anew.
    pub is_prose: bool,
}

/// The last that a stream said of a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// Nothing: it is only in the event that ends the round.
    Unannounced,
    Added,
    Done,
}

impl Part {
    pub fn new(position: usize, json: Json, call: Option<Call>) -> Part {
        Part {
            position,
            json,
            call,
            progress: Progress::Done,
            is_held: false,
            is_prose: false,
        }
    }
}

impl Heard {
    /// The parts that the client gets as they are.
    pub fn shown(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.is_held)
    }

    pub fn relayed_calls(&self) -> impl Iterator<Item = &Call> {
        self.shown().filter_map(|part| part.call.as_ref())
    }

    pub fn has_held(&self) -> bool {
        self.parts.iter().any(|part| part.is_held)
    }
}
