//! The dialects, and the interface that each fills in. To add one, write a file and list it here.

mod bare_json;
mod deepseek;
mod gemma;
mod glm;
mod harmony;
mod hermes;
mod kimi;
mod llama;
mod minimax;
mod mistral;
mod pythonic;
mod qwen;
mod think;

use super::head::{Head, Miss};
use super::{Piece, Schemas};

/// Of two that read the same head, the earlier counts.
pub(super) static DIALECTS: [&Dialect; 14] = [
    &think::DIALECT,
    &hermes::DIALECT,
    &qwen::DIALECT,
    &glm::DIALECT,
    &minimax::DIALECT,
    &mistral::DIALECT,
    &kimi::DIALECT,
    &deepseek::JSON,
    &deepseek::DSML,
    &harmony::DIALECT,
    &llama::DIALECT,
    &pythonic::DIALECT,
    &gemma::DIALECT,
    &bare_json::DIALECT,
];

/// One family's way of writing calls. A block is: openers, head, body, separators, closer.
pub(super) struct Dialect {
    /// The marks that announce a call, outermost first. Any of them may be missing.
    pub openers: &'static [&'static str],
    /// The marks that end one call, where another may follow in the same block.
    pub separators: &'static [&'static str],
    /// The marks that end the block. Servers strip those that are stop tokens.
    pub closers: &'static [&'static str],
    /// Reads on from the openers to where the body starts.
    pub head: fn(&mut Head) -> Result<Opening, Miss>,
}

/// What a head turned out to start.
pub(super) enum Opening {
    Call(Box<dyn Body>),
    /// Text that could as well be an answer. It is a call if a closer follows it, or if it ends the
    /// reply and is no part of a sentence.
    PossibleCall(Box<dyn Body>),
    Thought(Thought),
    /// The end of reasoning that the chat template opened.
    EndOfThought,
    /// Marks that mean nothing to the client.
    Markup,
}

/// Reasoning within the text. Calls in it are drafts.
#[derive(Clone, Copy)]
pub(super) struct Thought {
    pub closer: &'static str,
    /// Whether clients know its marks. If not, it is taken out of the text.
    pub stays_in_text: bool,
}

/// The part of a block that holds the arguments.
pub(super) trait Body: Send + Sync {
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
pub(super) type Calls = Result<Vec<Piece>, &'static str>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// Inside a value, where marks are only text.
    InValue,
    Open,
    Complete,
}
