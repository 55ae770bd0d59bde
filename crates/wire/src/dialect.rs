//! Tool calls that a model writes as text, in the dialects of the open model families.
//!
//! [`CallParser`] reads one character at a time, so the way a reply is cut into chunks cannot
//! change the result, and its time is linear. It holds back up to 512 bytes that may start a block,
//! up to 1 KiB of white space that may turn out to surround one, and an open block of up to 4 MiB;
//! a longer block is released as text.

mod block;
mod head;
mod json_call;
mod known;
mod loose_json;
mod markdown;
mod python;
mod reasoning;
mod scanner;
mod tagged;
#[cfg(test)]
mod tests;
mod typing;

use std::sync::Arc;

use known::Thought;
use reasoning::Reasoning;
use scanner::{Boundary, Scanner};

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";
const THINK_CLOSE: &str = "</think>";
/// The most text held for one block, and the most kept of the calls seen in reasoning.
const MAX_BLOCK_BYTES: usize = 4 << 20;
/// The most that is read ahead to tell what starts a block, or what follows a complete call.
const MAX_LOOKAHEAD_BYTES: usize = 512;
const MAX_NAME_BYTES: usize = 128;
const CUT: &str = "the call was cut off before its end";
const REPEATED: &str = "an argument is given twice";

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

/// Splits one reply into text and calls. Blocks in code fences, inline code and reasoning are no
/// calls.
pub struct CallParser {
    answer: Scanner,
    reasoning: Reasoning,
    calls_in_reasoning: bool,
    /// The reasoning that is open in the text, and how many bytes of its closer have just come.
    thinking: Option<(Thought, usize)>,
    /// Whether the reply may have started inside reasoning that the chat template opened.
    may_be_thinking: bool,
    drafts: usize,
    /// Reasoning that was taken out of the text, and has not been asked for yet.
    set_apart: String,
}

impl CallParser {
    /// With `calls_in_reasoning`, [`finish`](Self::finish) recovers the calls in the reasoning when
    /// no call or answer follows them.
    pub fn new(schemas: Arc<dyn Schemas>, calls_in_reasoning: bool) -> Self {
        Self {
            answer: Scanner::new(Arc::clone(&schemas)),
            reasoning: Reasoning::new(schemas),
            calls_in_reasoning,
            thinking: None,
            may_be_thinking: true,
            drafts: 0,
            set_apart: String::new(),
        }
    }

    /// Reads the next chunk of the reply's text. Text joins a [`Piece::Text`] that already ends
    /// `out`.
    pub fn push(&mut self, text: &str, out: &mut Vec<Piece>) {
        for c in text.chars() {
            self.answer.input.push_back(c);
            self.read_input(out);
        }
        self.answer.release_overflow(out);
    }

    /// Watches reasoning that the server gave in a field of its own.
    pub fn push_reasoning(&mut self, text: &str) {
        self.may_be_thinking &= text.is_empty();
        self.reasoning.push(text);
    }

    /// Ends the reply and releases everything that was held back.
    pub fn finish(&mut self, out: &mut Vec<Piece>) {
        while self.answer.settle(out) {
            self.read_input(out);
        }
        self.reasoning.finish();
        if self.calls_in_reasoning && self.answer.calls == 0 && !self.answer.saw_text {
            out.append(&mut self.reasoning.calls);
            self.drafts = 0;
        }
    }

    /// Whether the reasoning held a complete call, recovered or not. Final after
    /// [`finish`](Self::finish).
    pub fn saw_call_in_reasoning(&self) -> bool {
        self.reasoning.saw_call
    }

    /// How many of the first calls given out were only drafts: a `</think>` with no `<think>`
    /// followed them. Final after [`finish`](Self::finish).
    #[doc(hidden)]
    pub fn drafts(&self) -> usize {
        self.drafts
    }

    /// The reasoning that was taken out of the text since the last call, as gpt-oss's is.
    #[doc(hidden)]
    pub fn take_reasoning(&mut self) -> String {
        std::mem::take(&mut self.set_apart)
    }

    fn read_input(&mut self, out: &mut Vec<Piece>) {
        while !self.answer.input.is_empty() {
            if let Some((thought, matched)) = self.thinking {
                self.think(thought, matched, out);
                continue;
            }
            match self.answer.scan(out) {
                Some(Boundary::Start(thought)) => self.begin_thinking(thought),
                Some(Boundary::End) if self.may_be_thinking => self.end_opening_thought(),
                _ => {}
            }
        }
    }

    fn begin_thinking(&mut self, thought: Thought) {
        (self.thinking, self.may_be_thinking) = (Some((thought, 0)), false);
        // An answer has followed the earlier reasoning, but none has followed this one yet.
        if std::mem::take(&mut self.answer.saw_text) {
            self.reasoning.calls.clear();
        }
    }

    /// All that came so far was reasoning.
    fn end_opening_thought(&mut self) {
        self.drafts = std::mem::take(&mut self.answer.calls);
        self.reasoning.saw_call |= self.drafts > 0;
        (self.answer.saw_text, self.may_be_thinking) = (false, false);
    }

    /// Reads one character of reasoning.
    fn think(&mut self, thought: Thought, matched: usize, out: &mut Vec<Piece>) {
        let Some(c) = self.answer.input.pop_front() else {
            return;
        };
        let mut text = format!("{}{c}", thought.closer.get(..matched).unwrap_or_default());
        let closer_at = if thought.closer.starts_with(&text) {
            0
        } else if thought.closer.starts_with(c) {
            matched
        } else {
            text.len()
        };
        let matched = text.split_off(closer_at).len();
        self.reasoning.push(&text);
        if thought.stays_in_text {
            push_text(out, c.encode_utf8(&mut [0; 4]));
        } else if self.set_apart.len() < MAX_BLOCK_BYTES {
            self.set_apart.push_str(&text);
        }
        self.thinking = (matched < thought.closer.len()).then_some((thought, matched));
        if self.thinking.is_none() {
            self.reasoning.finish();
        }
    }
}

/// Whether what stands as the arguments of a call to `name` is the block of a broken call.
pub(crate) fn is_block(name: &str, arguments: &str) -> bool {
    let text = arguments.trim_start();
    if text.starts_with('{') {
        return !loose_json::is_strict(text) && json_call::name(text).is_some_and(|it| it == name);
    }
    text.starts_with(OPEN) || (text.contains(name) && !loose_json::is_strict(text))
}

/// A call from the history, laid out as Hermes models write their own. Arguments that are not a
/// JSON object are shown as a string, so that the block stays well formed and nothing is completed.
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
