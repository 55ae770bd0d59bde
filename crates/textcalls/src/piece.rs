//! What a reply is read into, and what reading it needs to know.

use toolgate_mend::examples::Shown;

/// Where a reply's calls should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// The request allows none.
    Nowhere,
    /// The server reads them, so one in the text was missed, or is only spoken of.
    Apart,
    /// The model was told to write them in its text.
    InText,
}

/// How to read a reply.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Where its calls should be.
    pub calls: Expected,
    /// Whether reasoning between marks at the start of the answer is taken out of it.
    pub sets_reasoning_apart: bool,
    /// Whether the calls in the reasoning are recovered when no call or answer follows them.
    pub calls_in_reasoning: bool,
}

/// The request that a reply answers: its tools, and what it asks for.
pub trait Schemas: Send + Sync {
    /// The client's original parameter schema as JSON text, or `None` for an unknown tool.
    fn parameters(&self, tool: &str) -> Option<&str>;

    /// Whether a tool's name starts with `start`. With it, a call that lacks its opener is found
    /// also where the name comes first.
    fn has_name_starting(&self, _start: &str) -> bool {
        false
    }

    /// Whether the reader of the answer has never heard of `tool`, so that no call to it is an example.
    fn is_private(&self, _tool: &str) -> bool {
        false
    }

    /// Whether a call that is written like an example cannot be one.
    fn is_meant(&self, _call: &Shown) -> bool {
        false
    }

    /// Whether the model has just read these `arguments` in a tool's result, and may be quoting it.
    fn has_read(&self, _arguments: &str) -> bool {
        false
    }

    /// Whether the model is in the middle of a task, where a call is the usual end of a reply.
    fn is_in_task(&self) -> bool {
        false
    }

    /// Whether the prompt speaks of `tag`, which is then a part of the answer.
    fn asks_for(&self, _tag: &str) -> bool {
        false
    }
}

/// A part of a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Text for the client. Never empty.
    Text(String),
    /// A complete call. The name is as the model wrote it, and may be that of no tool.
    Call {
        /// The tool's name.
        name: String,
        /// The text of a JSON object, with numbers as written.
        arguments: String,
    },
    /// A cut or malformed call whose tool name could be read.
    Broken {
        /// The tool's name.
        name: String,
        /// The block as written.
        text: String,
        /// What is wrong, in words fit for a note to the model.
        why: &'static str,
    },
}

pub(crate) fn push_text(out: &mut Vec<Piece>, text: &str) {
    match out.last_mut() {
        Some(Piece::Text(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => out.push(Piece::Text(text.to_owned())),
    }
}
