//! One block, from the end of its head on: where it ends, and what it comes to.

use std::mem::take;

use crate::{
    head::{Dialect, Head},
    json_call,
    opening::{Body, Progress},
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
enum Standing {
    Certain,
    NeedsCloser,
    NeedsCloserOrEndOfReply,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Closer,
    EndOfReply,
    OtherText,
}

/// What a block came to.
pub(crate) struct Ending {
    pub(crate) pieces: Vec<Piece>,
    /// Text that was read ahead and must be read again.
    pub(crate) unread: String,
    /// Whether `unread` may start another call of the same block.
    pub(crate) stays_open: bool,
}

impl Block {
    /// `text` is what `head` has stepped over.
    pub(crate) fn new(head: &Head, text: &str, body: Box<dyn Body>, is_certain: bool) -> Self {
        let standing = match (is_certain, head.place.is_mid_sentence) {
            (true, _) => Standing::Certain,
            (false, false) => Standing::NeedsCloserOrEndOfReply,
            // "You could send {…}" only speaks of a call.
            (false, true) => Standing::NeedsCloser,
        };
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

    /// What follows a complete body, less the end of a fence that was opened in the head.
    fn tail(&self) -> &str {
        self.ahead
            .trim_start_matches(|c: char| c.is_whitespace() || (self.is_fenced && c == '`'))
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
        if self.body.resumes(tail) {
            self.end = None;
            self.accept_ahead();
            self.body.push(&self.text, c);
            return None;
        }
        let is_undecided = self.tail_may_be_mark() && self.ahead.len() <= MAX_LOOKAHEAD_BYTES;
        (!is_undecided).then(|| self.stop(Stop::OtherText, schemas))
    }

    fn stop(&mut self, stop: Stop, schemas: &dyn Schemas) -> Ending {
        let pieces = self.read(stop, schemas).unwrap_or_else(|| {
            let unreleased = self.text.get(self.released.unwrap_or(0)..);
            vec![Piece::Text(unreleased.unwrap_or_default().to_owned())]
        });
        Ending {
            pieces,
            unread: take(&mut self.ahead),
            stays_open: stop == Stop::OtherText && self.standing == Standing::Certain,
        }
    }

    /// The block's calls, or `None` if it is only text.
    fn read(&self, stop: Stop, schemas: &dyn Schemas) -> Option<Vec<Piece>> {
        let is_certain = self.standing == Standing::Certain || stop == Stop::Closer;
        let ends_reply =
            self.standing == Standing::NeedsCloserOrEndOfReply && stop == Stop::EndOfReply;
        if self.released.is_some() || !(is_certain || ends_reply) {
            return None;
        }
        let body = self.start..self.end.unwrap_or(self.text.len());
        let text = self.text.get(body).unwrap_or_default();
        let why = match self.end {
            None => CUT,
            Some(_) => match self
                .body
                .read(self.name.as_deref().unwrap_or(""), text, schemas)
            {
                Ok(calls) => return Some(calls),
                Err(why) if is_certain => why,
                Err(_) => return None,
            },
        };
        let name = self.name.clone().or_else(|| json_call::name(text))?;
        (is_certain || schemas.parameters(&name).is_some()).then(|| {
            let text = self.text.clone();
            vec![Piece::Broken { name, text, why }]
        })
    }
}
