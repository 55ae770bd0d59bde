//! One block, from the end of its head on: where it ends, and what it comes to.

use std::mem::take;

use crate::{
    head::{Dialect, Head},
    json_call,
    opening::{Body, Calls, Progress},
    piece::{Piece, Schemas},
    syntax::{CUT, MAX_BLOCK_BYTES, MAX_LOOKAHEAD_BYTES, THINK_CLOSE},
};

/// Enough of an overlong block's end to see any mark in.
const WINDOW_BYTES: usize = 64;

/// Within one chunk, the rest of an overlong block is given out this much at a time.
const RELEASED_BYTES: usize = 4096;

pub(crate) struct Block {
    dialect: &'static Dialect,
    body: Box<dyn Body>,
    name: Option<String>,
    standing: Standing,
    /// The block as written, less `ahead`.
    text: String,
    /// Text that may yet turn out to be no part of the block.
    ahead: String,
    /// Where the body starts in `text`, and where it ends once it is complete.
    start: usize,
    end: Option<usize>,
    is_fenced: bool,
    /// Once the block is too long to hold: how much of `text` was given out already.
    released: Option<usize>,
}

/// What it takes for the block to count as a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Certain,
    NeedsCloser,
    NeedsCloserOrEndOfReply,
    /// It has a dialect's marks, but stands in a sentence.
    InSentence,
    InCode,
    /// Nothing would: it is an example, whose values may quote other calls.
    Example,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Closer,
    EndOfReply,
    OtherText,
}

pub(crate) enum Verdict {
    /// Good or broken ones.
    Calls(Vec<Piece>),
    /// It is these calls, if it turns out to be meant.
    Shown(Vec<Piece>),
    Text,
}

/// What a block came to.
pub(crate) struct Ending {
    pub(crate) verdict: Verdict,
    /// The block as written, less what was given out already.
    pub(crate) text: String,
    pub(crate) standing: Standing,
    /// Text that was read ahead and must be read again.
    pub(crate) unread: String,
    /// Whether `unread` may start another call of the same block.
    pub(crate) stays_open: bool,
}

impl Block {
    /// `text` is what `head` has stepped over.
    pub(crate) fn new(head: &Head, text: &str, body: Box<dyn Body>, standing: Standing) -> Self {
        Self {
            dialect: head.dialect,
            body,
            name: head.name.map(str::to_owned),
            standing,
            text: text.to_owned(),
            ahead: String::new(),
            start: text.len(),
            end: None,
            is_fenced: text.contains('`'),
            released: None,
        }
    }

    pub(crate) fn push(&mut self, c: char, schemas: &dyn Schemas) -> Option<Ending> {
        match self.end {
            None => self.push_body(c, schemas),
            Some(_) => self.push_tail(c, schemas),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.text.len() > self.released.map_or(MAX_BLOCK_BYTES, |_| RELEASED_BYTES)
    }

    /// The text of a block that is too long to hold. Its end is still looked for, since its values
    /// may quote calls.
    pub(crate) fn take_overflow(&mut self) -> Option<String> {
        if self.released.is_none() && !self.is_full() {
            return None;
        }
        let text = self.text.get(self.released.unwrap_or(0)..)?.to_owned();
        let window = self.text.len().saturating_sub(WINDOW_BYTES);
        self.text = self.text.split_off(self.text.floor_char_boundary(window));
        self.released = Some(self.text.len());
        Some(text)
    }

    /// Ends the block at the end of the reply.
    pub(crate) fn finish(&mut self, schemas: &dyn Schemas) -> Ending {
        if !self.tail_may_be_mark() {
            return self.stop(Stop::OtherText, schemas);
        }
        self.accept_ahead();
        self.stop(Stop::EndOfReply, schemas)
    }

    fn accept_ahead(&mut self) {
        self.text.push_str(&take(&mut self.ahead));
    }

    /// The text before the one of `marks` that it ends with.
    fn before(&self, marks: &[&str]) -> Option<&str> {
        marks.iter().find_map(|mark| self.text.strip_suffix(mark))
    }

    fn push_body(&mut self, c: char, schemas: &dyn Schemas) -> Option<Ending> {
        self.text.push(c);
        match self.body.push(&self.text, c) {
            Progress::Complete => {
                self.end = Some(self.text.len());
                return None;
            }
            Progress::Open if c == '`' && self.standing == Standing::InCode => {
                return Some(self.stop(Stop::OtherText, schemas));
            }
            Progress::Open if matches!(c, '>' | ']') => {}
            _ => return None,
        }
        if let Some(end) = self.before(self.dialect.closers).map(str::len) {
            self.end = Some(end);
            return Some(self.stop(Stop::Closer, schemas));
        }
        self.end = self.before(self.dialect.separators).map(str::len);
        // A call that was abandoned does not take what follows with it.
        let abandoned = self
            .before(self.dialect.openers)
            .or(self.before(&[THINK_CLOSE]))
            .filter(|_| self.released.is_none())?;
        self.ahead = self.text.split_off(abandoned.trim_end().len());
        Some(self.stop(Stop::OtherText, schemas))
    }

    /// What follows a complete body, less the end of a fence that was opened in the head, and
    /// braces that close nothing.
    fn tail(&self) -> &str {
        let is_idle = |c: char| c.is_whitespace() || c == '}' || (self.is_fenced && c == '`');
        self.ahead.trim_start_matches(is_idle)
    }

    fn tail_may_be_mark(&self) -> bool {
        let tail = self.tail();
        let mut marks = self.dialect.closers.iter().chain(self.dialect.separators);
        tail.is_empty() || marks.any(|mark| mark.starts_with(tail))
    }

    fn push_tail(&mut self, c: char, schemas: &dyn Schemas) -> Option<Ending> {
        self.ahead.push(c);
        let tail = self.tail();
        if self.dialect.closers.contains(&tail) {
            self.accept_ahead();
            return Some(self.stop(Stop::Closer, schemas));
        }
        if self.dialect.separators.contains(&tail) {
            self.accept_ahead();
            return None;
        }
        let is_undecided = self.tail_may_be_mark() && self.ahead.len() <= MAX_LOOKAHEAD_BYTES;
        // Only the block's end shows that a surplus brace was no more than that.
        let follows_brace = !is_undecided && self.ahead.trim_start().starts_with('}');
        if self.body.resumes(if follows_brace { "}" } else { tail }) {
            self.end = None;
            self.accept_ahead();
            self.body.push(&self.text, c);
            return None;
        }
        (!is_undecided).then(|| self.stop(Stop::OtherText, schemas))
    }

    fn stop(&mut self, stop: Stop, schemas: &dyn Schemas) -> Ending {
        let is_whole = self.standing != Standing::InCode || self.close_code(stop);
        let may_be_meant = is_whole && self.standing != Standing::Example;
        let shown = || may_be_meant.then(|| self.body_calls(schemas)?.ok())?;
        let verdict = match self.read(stop, schemas) {
            Some(calls) => Verdict::Calls(calls),
            None => shown().map_or(Verdict::Text, Verdict::Shown),
        };
        let stays_open = stop == Stop::OtherText && self.standing == Standing::Certain;
        Ending {
            verdict,
            stays_open: stays_open && !self.is_definition(),
            text: self
                .text
                .split_off(self.released.unwrap_or(0).min(self.text.len())),
            standing: self.standing,
            unread: take(&mut self.ahead),
        }
    }

    /// Takes in the marks that end the code, and says whether it ends here.
    fn close_code(&mut self, stop: Stop) -> bool {
        let marks = self.ahead.trim_start();
        let rest = marks.trim_start_matches('`').len();
        if rest == marks.len() {
            return stop == Stop::EndOfReply;
        }
        let rest = self.ahead.split_off(self.ahead.len() - rest);
        self.accept_ahead();
        self.ahead = rest;
        true
    }

    fn body_text(&self) -> &str {
        let body = self.start..self.end.unwrap_or(self.text.len());
        self.text.get(body).unwrap_or_default()
    }

    /// `None` if the body is cut, or was too long to hold.
    fn body_calls(&self, schemas: &dyn Schemas) -> Option<Calls> {
        let name = self.name.as_deref().unwrap_or("");
        let is_whole = self.end.is_some() && self.released.is_none();
        is_whole.then(|| self.body.read(name, self.body_text(), schemas))
    }

    fn is_definition(&self) -> bool {
        json_call::is_definition(self.body_text())
    }

    /// The block's calls, or `None` if it is only text.
    fn read(&self, stop: Stop, schemas: &dyn Schemas) -> Option<Vec<Piece>> {
        let (is_certain, ends_reply) = match self.standing {
            Standing::Certain => (true, false),
            Standing::NeedsCloser => (stop == Stop::Closer, false),
            Standing::NeedsCloserOrEndOfReply => (stop == Stop::Closer, stop == Stop::EndOfReply),
            Standing::InSentence | Standing::InCode | Standing::Example => (false, false),
        };
        if self.released.is_some() || !(is_certain || ends_reply) {
            return None;
        }
        let why = match self.body_calls(schemas) {
            Some(Ok(calls)) => return Some(calls),
            // A model that recites its tools has begun no call.
            _ if stop != Stop::Closer && self.is_definition() => return None,
            Some(Err(why)) if is_certain => why,
            Some(Err(_)) => return None,
            None => CUT,
        };
        let name = (self.name.clone()).or_else(|| json_call::name(self.body_text()))?;
        (is_certain || schemas.parameters(&name).is_some()).then(|| {
            let text = self.text.clone();
            vec![Piece::Broken { name, text, why }]
        })
    }
}
