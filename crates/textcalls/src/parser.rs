//! Tells a reply's answer from its reasoning, and finds the calls in each.

use std::sync::Arc;

use crate::{
    opening::Thought,
    piece::{Expected, Piece, Schemas, Settings, push_text},
    reasoning::Reasoning,
    scanner::{Boundary, Scanner},
    syntax::MAX_BLOCK_BYTES,
};

/// Splits one reply into text and calls. Blocks in code fences, inline code and reasoning are no
/// calls.
pub struct CallParser {
    answer: Scanner,
    reasoning: Reasoning,
    settings: Settings,
    /// Whether all of the text is at hand, so that none has reached the client.
    is_whole: bool,
    /// The reasoning that is open in the text, and how many bytes of its closer have just come.
    thinking: Option<(Thought, usize)>,
    /// Whether the reply may have started inside reasoning that the chat template opened.
    may_be_thinking: bool,
    drafts: usize,
    /// Reasoning that was taken out of the text, and has not been asked for yet.
    set_apart: String,
    has_set_apart: bool,
    /// Whether the open reasoning has had more than white space.
    has_thought: bool,
}

impl CallParser {
    /// A parser for one reply to the request that `schemas` stands for.
    pub fn new(schemas: Arc<dyn Schemas>, settings: Settings) -> Self {
        Self {
            answer: Scanner::new(Arc::clone(&schemas), settings),
            reasoning: Reasoning::new(schemas),
            settings,
            is_whole: false,
            has_set_apart: false,
            has_thought: false,
            thinking: None,
            may_be_thinking: true,
            drafts: 0,
            set_apart: String::new(),
        }
    }

    /// Reads the next chunk of the reply's text. Text joins a [`Piece::Text`] that already ends
    /// `out`.
    pub fn push(&mut self, text: &str, out: &mut Vec<Piece>) {
        if let Some((thought, 0)) = self.thinking
            && !thought.stays_in_text
            && !text.contains(|c| thought.closer.starts_with(c))
        {
            self.watch(text);
            return self.keep_apart(text);
        }
        for c in text.chars() {
            self.answer.input.push_back(c);
            self.read_input(out);
        }
        self.answer.release_overflow(out);
    }

    /// Reads all of the reply's text at once. Only then can reasoning that the chat template opened
    /// be set apart, since nothing marks its start.
    pub fn push_whole(&mut self, text: &str, out: &mut Vec<Piece>) {
        self.is_whole = true;
        self.push(text, out);
    }

    /// Takes a chunk if [`push`](Self::push) would give it straight back, and says whether it did.
    /// It takes none with a backslash, so the inside of a JSON string needs no decoding.
    pub fn skim(&mut self, text: &str) -> bool {
        self.thinking.is_none() && self.answer.skim(text)
    }

    /// Whether it holds back any of the text so far.
    pub fn is_holding(&self) -> bool {
        self.answer.is_holding()
    }

    /// Watches reasoning that the server gave in a field of its own.
    pub fn push_reasoning(&mut self, text: &str) {
        self.may_be_thinking &= text.is_empty();
        self.watch(text);
    }

    fn watch(&mut self, reasoning: &str) {
        if self.settings.calls == Expected::InText || self.settings.calls_in_reasoning {
            self.reasoning.push(reasoning);
        }
    }

    /// Ends the reply and releases everything that was held back.
    pub fn finish(&mut self, out: &mut Vec<Piece>) {
        while self.answer.settle(out) {
            self.read_input(out);
        }
        if let Some((thought, matched)) = self.thinking.filter(|(it, _)| !it.stays_in_text) {
            self.keep_apart(thought.closer.get(..matched).unwrap_or_default());
        }
        self.reasoning.finish();
        if self.settings.calls_in_reasoning && self.answer.calls == 0 && !self.answer.saw_text {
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

    /// Whether a call that was written like an example was taken for one.
    pub fn took_shown_call(&self) -> bool {
        self.answer.outlet.has_taken
    }

    /// Whether reasoning, or only its marks, were taken out of the text.
    pub fn has_set_reasoning_apart(&self) -> bool {
        self.has_set_apart
    }

    /// The reasoning that was taken out of the text since this was last asked.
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
                Some(Boundary::End(mark, is_mark)) => self.end_thought(&mark, is_mark, out),
                None => {}
            }
        }
    }

    fn begin_thinking(&mut self, thought: Thought) {
        (self.thinking, self.may_be_thinking) = (Some((thought, 0)), false);
        self.has_set_apart |= !thought.stays_in_text;
        self.has_thought = false;
        // An answer has followed the earlier reasoning, but none has followed this one yet.
        if std::mem::take(&mut self.answer.saw_text) {
            self.reasoning.calls.clear();
            self.answer.has_spoken = true;
        }
    }

    /// Reads the mark that ends reasoning which was not opened in the text.
    fn end_thought(&mut self, mark: &str, is_mark: bool, out: &mut Vec<Piece>) {
        let is_unsaid = !self.answer.saw_text && !self.answer.has_spoken;
        let can_take_back = self.is_whole && self.may_be_thinking && is_mark;
        if self.settings.sets_reasoning_apart && (is_unsaid || can_take_back) {
            self.answer.drop_space();
            self.answer.mark("", out);
            for piece in out.extract_if(.., |it| can_take_back && matches!(it, Piece::Text(_))) {
                if let Piece::Text(text) = piece {
                    self.keep_apart(&text);
                }
            }
            self.has_set_apart = true;
        } else {
            self.answer.mark(mark, out);
            self.answer.has_spoken = true;
        }
        if self.may_be_thinking {
            self.end_opening_thought();
        }
    }

    fn keep_apart(&mut self, text: &str) {
        let text = if self.has_thought {
            text
        } else {
            text.trim_start()
        };
        self.has_thought |= !text.is_empty();
        if self.set_apart.len() < MAX_BLOCK_BYTES {
            self.set_apart.push_str(text);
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
        let mut text = thought.closer.get(..matched).unwrap_or_default().to_owned();
        text.push(c);
        let closer_at = if thought.closer.starts_with(&text) {
            0
        } else if thought.closer.starts_with(c) {
            matched
        } else {
            text.len()
        };
        let matched = text.split_off(closer_at).len();
        self.watch(&text);
        if thought.stays_in_text {
            push_text(out, c.encode_utf8(&mut [0; 4]));
        } else {
            self.keep_apart(&text);
        }
        self.thinking = (matched < thought.closer.len()).then_some((thought, matched));
        if self.thinking.is_none() {
            self.reasoning.finish();
        }
    }
}
