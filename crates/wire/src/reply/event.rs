//! What passes from a reader to an output: an event of the upstream's, or a whole body, with what
//! it means.

use bytes::Bytes;

use crate::{Failure, Json, json::members::filled, translate::carried::Field};

#[derive(Clone)]
pub(crate) struct Event {
    /// The bytes as they came. Empty for an event of the gateway's own.
    pub raw: Bytes,
    pub data: Json,
    pub kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// It announces the reply.
    Opening,
    /// A Chat chunk or completion, which may say several things at once, or another API's prose.
    Chunk(Chunk),
    /// It begins, adds to or ends a Messages block or a Responses item.
    Piece(Piece),
    /// It says why the model stopped.
    Ending,
    /// Nothing follows it.
    Done,
    Error(Failure),
    /// A comment, a ping, or something that we do not know.
    Other,
}

#[derive(Clone, Default)]
pub(crate) struct Chunk {
    pub id: Option<Json>,
    pub has_usage: bool,
    /// One for each entry of `choices`.
    pub deltas: Vec<Delta>,
}

/// What a chunk adds to one choice. Its strings are undecoded, and never empty.
#[derive(Clone, Default)]
pub(crate) struct Delta {
    pub choice: u64,
    pub has_role: bool,
    pub reasoning: Option<(Field, Json)>,
    /// Reasoning that a stage took out of the text.
    pub set_apart: Option<Json>,
    pub text: Option<Json>,
    /// The text as it came, if a stage has changed it.
    pub replaced: Option<Json>,
    pub refusal: Option<Json>,
    /// One for each entry of a streamed `tool_calls`.
    pub calls: Vec<Piece>,
    /// Whether it gives a reason for stopping.
    pub ends: bool,
}

/// An event's share in one part of the reply: a call, a block or an item.
#[derive(Clone)]
pub(crate) struct Piece {
    /// The part's place among those of its round and choice.
    pub position: usize,
    /// The number that the upstream gave the part here, which may be missing or used twice.
    pub index: Option<u64>,
    pub is_call: bool,
    /// Whether the part is the text of an answer.
    pub is_prose: bool,
    /// The function, if this begins a call to one.
    pub function: Option<String>,
    /// Set by a stage, if the client is not to get it now.
    pub is_held: bool,
}

/// A kind of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prose {
    Reasoning(Field),
    Text,
    Refusal,
}

impl Kind {
    /// What an event of a text block or item is to the stages, which see all prose as Chat has it.
    pub fn of_prose(said: Option<(Prose, Json)>) -> Kind {
        let mut delta = Delta::of(0);
        if let Some((prose, string)) = said {
            delta.set(prose, string);
        }
        Kind::Chunk(Chunk {
            deltas: vec![delta],
            ..Chunk::default()
        })
    }
}

impl Event {
    pub fn new(raw: &Bytes, data: Json, kind: Kind) -> Event {
        let raw = raw.clone();
        Event { raw, data, kind }
    }

    /// An event of the gateway's own; `None` if `deltas` say nothing.
    pub fn made(mut deltas: Vec<Delta>) -> Option<Event> {
        deltas.retain(|delta| delta.prose().next().is_some());
        let has_deltas = !deltas.is_empty();
        let chunk = Chunk {
            deltas,
            ..Chunk::default()
        };
        has_deltas.then(|| Event::new(&Bytes::new(), Json::NULL, Kind::Chunk(chunk)))
    }

    pub fn deltas_mut(&mut self) -> &mut [Delta] {
        match &mut self.kind {
            Kind::Chunk(chunk) => &mut chunk.deltas,
            _ => &mut [],
        }
    }

    pub fn deltas(&self) -> &[Delta] {
        match &self.kind {
            Kind::Chunk(chunk) => &chunk.deltas,
            _ => &[],
        }
    }

    pub fn has_prose(&self) -> bool {
        self.deltas().iter().any(|it| it.prose().next().is_some())
    }
}

impl Delta {
    /// One that says nothing yet.
    pub fn of(choice: u64) -> Delta {
        Delta {
            choice,
            ..Delta::default()
        }
    }

    /// Its strings, in the order in which a client is to get them.
    pub fn prose(&self) -> impl Iterator<Item = (Prose, &Json)> {
        let field = self.reasoning.as_ref().map_or(Field::default(), |it| it.0);
        [
            (
                Prose::Reasoning(field),
                self.reasoning.as_ref().map(|it| &it.1),
            ),
            (Prose::Reasoning(field), self.set_apart.as_ref()),
            (Prose::Text, self.text.as_ref()),
            (Prose::Refusal, self.refusal.as_ref()),
        ]
        .into_iter()
        .filter_map(|(prose, string)| Some((prose, string?)))
    }

    /// Sets the string of one kind, as a reader would.
    pub fn set(&mut self, prose: Prose, string: Json) {
        let string = filled(Some(string));
        match prose {
            Prose::Reasoning(field) => self.reasoning = string.map(|it| (field, it)),
            Prose::Text => self.text = string,
            Prose::Refusal => self.refusal = string,
        }
    }

    /// Gives the client another text than the one that came.
    pub fn replace_text(&mut self, text: Json) {
        let before = std::mem::replace(&mut self.text, filled(Some(text)));
        self.replaced
            .get_or_insert(before.unwrap_or(Json::EMPTY_STRING));
    }

    /// Whether a stage has changed it, or holds a part of it.
    pub fn is_touched(&self) -> bool {
        self.replaced.is_some() || self.set_apart.is_some() || self.holds_calls()
    }

    pub fn holds_calls(&self) -> bool {
        self.calls.iter().any(|piece| piece.is_held)
    }
}
