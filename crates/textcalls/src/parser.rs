//! Tells a reply's answer from its reasoning, and finds the calls in each.

use std::sync::Arc;

use crate::{
    opening::Thought,
    piece::{Piece, Schemas, push_text},
    reasoning::Reasoning,
    scanner::{Boundary, Scanner},
    syntax::MAX_BLOCK_BYTES,
};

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
    pub fn drafts(&self) -> usize {
        self.drafts
    }

    /// The reasoning that was taken out of the text since the last call, as gpt-oss's is.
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
