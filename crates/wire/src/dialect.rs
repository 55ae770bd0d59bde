//! Tool calls that a model writes as text, in `<tool_call>` blocks: Hermes JSON, Qwen's `<function=…>` and GLM's
//! `<arg_key>`.
//!
//! [`CallParser`] reads one character at a time, so the way a reply is cut into chunks cannot change the result, and
//! its time is linear. It holds back a possible tag start, up to 1 KiB of white space that may turn out to surround
//! a block, and an open block of up to 4 MiB; a longer block is released as text.

mod block;
mod hermes;
mod loose_json;
mod markdown;
mod scanner;
mod tagged;
#[cfg(test)]
mod tests;
mod typing;

use std::sync::Arc;

use scanner::Scanner;

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const THINK_OPEN: &str = "<think>";
const THINK_CLOSE: &str = "</think>";
/// The most text held for one block, and the most kept of the calls seen in reasoning.
const MAX_BLOCK_BYTES: usize = 4 << 20;
const MAX_NAME_BYTES: usize = 128;

/// The tools of a request, for the dialects whose values carry no type of their own.
pub trait Schemas: Send + Sync {
    /// The client's original parameter schema as JSON text, or `None` for an unknown tool.
    fn parameters(&self, tool: &str) -> Option<&str>;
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

/// Splits one reply into text and calls. Blocks in code fences, inline code and `<think>` stay text.
pub struct CallParser {
    answer: Scanner,
    reasoning: Reasoning,
    calls_in_reasoning: bool,
    /// Inside `<think>`: how many bytes of the closing tag have just been seen.
    thinking: Option<usize>,
}

impl CallParser {
    /// With `calls_in_reasoning`, [`finish`](Self::finish) recovers the calls in the reasoning when no call or
    /// answer follows them.
    pub fn new(schemas: Arc<dyn Schemas>, calls_in_reasoning: bool) -> Self {
        let reasoning = Reasoning {
            scanner: Scanner::new(Arc::clone(&schemas)),
            pieces: Vec::new(),
            calls: Vec::new(),
            bytes: 0,
            saw_call: false,
        };
        Self {
            answer: Scanner::new(schemas),
            reasoning,
            calls_in_reasoning,
            thinking: None,
        }
    }

    /// Reads the next chunk of the reply's text. Text joins a [`Piece::Text`] that already ends `out`.
    pub fn push(&mut self, text: &str, out: &mut Vec<Piece>) {
        for c in text.chars() {
            match self.thinking {
                Some(matched) => self.think(c, matched, out),
                None => {
                    self.answer.push(c, out);
                    if self.answer.take_think_tag(out) {
                        self.begin_thinking();
                    }
                }
            }
        }
    }

    /// Watches reasoning that the server gave in a field of its own.
    pub fn push_reasoning(&mut self, text: &str) {
        text.chars().for_each(|c| self.reasoning.push(c));
    }

    /// Ends the reply and releases everything that was held back.
    pub fn finish(&mut self, out: &mut Vec<Piece>) {
        self.answer.finish(out);
        self.reasoning.finish();
        if self.calls_in_reasoning && !self.answer.saw_block && !self.answer.saw_text {
            out.append(&mut self.reasoning.calls);
        }
    }

    /// Whether the reasoning held a complete call, recovered or not. Final after [`finish`](Self::finish).
    pub fn saw_call_in_reasoning(&self) -> bool {
        self.reasoning.saw_call
    }

    fn begin_thinking(&mut self) {
        self.thinking = Some(0);
        // An answer has followed the earlier reasoning, but none has followed this one yet.
        if std::mem::take(&mut self.answer.saw_text) {
            self.reasoning.calls.clear();
        }
    }

    fn think(&mut self, c: char, matched: usize, out: &mut Vec<Piece>) {
        push_text(out, c.encode_utf8(&mut [0; 4]));
        self.reasoning.push(c);
        let continues = THINK_CLOSE
            .get(matched..)
            .is_some_and(|rest| rest.starts_with(c));
        let matched = if continues {
            matched + 1
        } else {
            usize::from(c == '<')
        };
        self.thinking = (matched < THINK_CLOSE.len()).then_some(matched);
        if self.thinking.is_none() {
            self.reasoning.finish();
        }
    }
}

/// Finds the calls in reasoning, and forgets the rest of it.
struct Reasoning {
    scanner: Scanner,
    pieces: Vec<Piece>,
    calls: Vec<Piece>,
    bytes: usize,
    saw_call: bool,
}

impl Reasoning {
    fn push(&mut self, c: char) {
        self.scanner.push(c, &mut self.pieces);
        self.keep_calls();
    }

    fn finish(&mut self) {
        self.scanner.finish(&mut self.pieces);
        self.keep_calls();
    }

    fn keep_calls(&mut self) {
        for piece in self.pieces.drain(..) {
            let Piece::Call { name, arguments } = &piece else {
                continue;
            };
            self.saw_call = true;
            self.bytes = self
                .bytes
                .saturating_add(size_of::<Piece>() + name.len() + arguments.len());
            if self.bytes <= MAX_BLOCK_BYTES {
                self.calls.push(piece);
            }
        }
    }
}

/// A call from the history, laid out as Hermes models write their own. Arguments that are not a JSON object are
/// shown as a string, so that the block stays well formed and nothing is completed.
pub fn write_call(name: &str, arguments: &str) -> String {
    let arguments = match arguments.trim() {
        "" => "{}".to_owned(),
        text if text.starts_with('{') && loose_json::is_strict(text) => loose_json::spaced(text),
        _ => quoted(arguments),
    };
    format!(
        "{OPEN}\n{{\"name\": {}, \"arguments\": {arguments}}}\n{CLOSE}",
        quoted(name)
    )
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn push_text(out: &mut Vec<Piece>, text: &str) {
    match out.last_mut() {
        Some(Piece::Text(last)) => last.push_str(text),
        _ if text.is_empty() => {}
        _ => out.push(Piece::Text(text.to_owned())),
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':' | '/')
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.chars().all(is_name_char)
        && text.chars().any(char::is_alphanumeric)
}
