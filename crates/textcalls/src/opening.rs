//! What a dialect finds that a head opens, and how it reads the body that follows.

use crate::piece::{Piece, Schemas};

/// What a head turned out to start.
pub(crate) enum Opening {
    Call(Box<dyn Body>),
    /// Text that could as well be an answer. It is a call if a closer follows it, or if it ends the
    /// reply and is no part of a sentence.
    PossibleCall(Box<dyn Body>),
    /// A call in code. Only all of the reply, and the request, can show that it is no example.
    QuotedCall(Box<dyn Body>),
    Thought(Thought),
    /// The end of reasoning that the chat template opened.
    EndOfThought,
    /// Marks that mean nothing to the client.
    Markup,
}

/// Reasoning within the text. Calls in it are drafts.
#[derive(Clone, Copy)]
pub(crate) struct Thought {
    pub closer: &'static str,
    /// Whether the client gets it as text. If not, it is set apart as reasoning.
    pub stays_in_text: bool,
}

/// The part of a block that holds the arguments.
pub(crate) trait Body: Send + Sync {
    /// Follows the body as it arrives. `text` ends with the new character `c`.
    fn push(&mut self, text: &str, c: char) -> Progress;

    /// Whether `tail`, which follows what looked complete, shows that the body goes on.
    fn resumes(&self, _tail: &str) -> bool {
        false
    }

    /// The calls in the whole body `text`. `name` is the one that the head gave, if any.
    fn read(&self, name: &str, text: &str, schemas: &dyn Schemas) -> Calls;
}

/// Calls, or what is wrong with them.
pub(crate) type Calls = Result<Vec<Piece>, &'static str>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// Inside a value, where marks are only text.
    InValue,
    Open,
    Complete,
}
