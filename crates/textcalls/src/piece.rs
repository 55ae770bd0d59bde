//! What a reply is read into, and what reading it needs to know.

/// The tools of a request, for the dialects whose values carry no type of their own.
pub trait Schemas: Send + Sync {
    /// The client's original parameter schema as JSON text, or `None` for an unknown tool.
    fn parameters(&self, tool: &str) -> Option<&str>;

    /// Whether a tool's name starts with `start`. With it, a call that lacks its opener is found
    /// also where the name comes first.
    fn has_name_starting(&self, _start: &str) -> bool {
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
