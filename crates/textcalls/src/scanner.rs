//! The text around blocks: finds their heads outside code, and decides what is held back and what
//! is dropped.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use crate::{
    block::{Block, Ending},
    head::{self, Place, Reading},
    known::DIALECTS,
    markdown::Markdown,
    opening::{Opening, Thought},
    piece::{Piece, Schemas, push_text},
    syntax::{CUT, MAX_LOOKAHEAD_BYTES},
};

const MAX_SPACE_BYTES: usize = 1024;
const SENTENCE_ENDS: [char; 8] = ['.', ':', '!', '?', '。', '：', '！', '？'];

/// Where reasoning starts or ends within the text.
pub(crate) enum Boundary {
    Start(Thought),
    End,
}

pub(crate) struct Scanner {
    schemas: Arc<dyn Schemas>,
    /// What is still to be scanned. Text that was read ahead in vain goes back to its front.
    pub(crate) input: VecDeque<char>,
    markdown: Markdown,
    /// White space that is dropped unless text follows it.
    space: String,
    /// Whether a call has come since the last text.
    after_call: bool,
    /// The white space between the last text and a call, which keeps words apart if the call has
    /// none after it.
    space_before_call: String,
    /// A possible head, and where it stands.
    ahead: String,
    place: Place,
    block: Option<Block>,
    /// Whether anything but white space was given out as text.
    pub(crate) saw_text: bool,
    /// How many calls, good or broken, were given out.
    pub(crate) calls: usize,
}

impl Scanner {
    pub(crate) fn new(schemas: Arc<dyn Schemas>) -> Self {
        Self {
            schemas,
            input: VecDeque::new(),
            markdown: Markdown::default(),
            space: String::new(),
            after_call: false,
            space_before_call: String::new(),
            ahead: String::new(),
            place: Place {
                starts_line: true,
                ..Place::default()
            },
            block: None,
            saw_text: false,
            calls: 0,
        }
    }

    /// Scans the input up to the next boundary of reasoning, or else all of it.
    pub(crate) fn scan(&mut self, out: &mut Vec<Piece>) -> Option<Boundary> {
        while let Some(c) = self.input.pop_front() {
            if self.block.is_some() {
                self.push_block(c, out);
            } else if !self.ahead.is_empty() || self.push_prose(c, out) {
                self.ahead.push(c);
                if let Some(boundary) = self.read_head(out) {
                    return Some(boundary);
                }
            }
        }
        None
    }

    /// At the end of the text, settles the block or head that is open, and says whether there was
    /// one. That may leave more input to scan.
    pub(crate) fn settle(&mut self, out: &mut Vec<Piece>) -> bool {
        if let Some(mut block) = self.block.take() {
            let ending = block.finish(&*self.schemas);
            self.end_block(ending, out);
            return true;
        }
        if self.ahead.is_empty() {
            if !self.after_call {
                self.release_space(out);
            }
            self.space.clear();
            self.start_afresh();
            return false;
        }
        match head::read(&DIALECTS, &self.ahead, self.place, &*self.schemas) {
            Reading::Undecided(Some(name)) => {
                let (name, why) = (name.to_owned(), CUT);
                let text = take(&mut self.ahead);
                self.call(Piece::Broken { name, text, why }, out);
            }
            _ => self.give_up_head(out),
        }
        true
    }

    /// Gives `c` out or holds it as white space, unless it may start a head.
    fn push_prose(&mut self, c: char, out: &mut Vec<Piece>) -> bool {
        let in_code = self.markdown.push(c);
        if c.is_whitespace() {
            self.place.starts_line |= c == '\n';
            self.place.is_mid_sentence &= c != '\n';
            self.space.push(c);
            if in_code || self.space.len() >= MAX_SPACE_BYTES {
                self.release_space(out);
            }
            return false;
        }
        if !in_code && (self.place.starts_line || matches!(c, '<' | '[' | '{')) {
            self.place.starts_answer = !self.saw_text;
            return true;
        }
        self.text(c.encode_utf8(&mut [0; 4]), out);
        false
    }

    fn read_head(&mut self, out: &mut Vec<Piece>) -> Option<Boundary> {
        let (opening, head) = match head::read(&DIALECTS, &self.ahead, self.place, &*self.schemas) {
            Reading::Opens(opening, head) => (opening, head),
            Reading::Undecided(_) if self.ahead.len() <= MAX_LOOKAHEAD_BYTES => return None,
            _ => {
                self.give_up_head(out);
                return None;
            }
        };
        let marks = self.ahead.strip_suffix(head.rest).unwrap_or_default();
        let mut boundary = None;
        match opening {
            Opening::Call(body) => self.block = Some(Block::new(&head, marks, body, true)),
            Opening::PossibleCall(body) => self.block = Some(Block::new(&head, marks, body, false)),
            Opening::Thought(thought) => boundary = Some(Boundary::Start(thought)),
            Opening::EndOfThought => boundary = Some(Boundary::End),
            Opening::Markup => {}
        }
        let (marks, rest) = (marks.to_owned(), head.rest.to_owned());
        self.place.last_dialect = Some(head.dialect);
        self.ahead.clear();
        self.unread(&rest);
        if self.block.is_none() {
            self.start_afresh();
        }
        match boundary {
            Some(Boundary::Start(thought)) if !thought.stays_in_text => {}
            // These marks are given out, but are no answer.
            Some(_) => {
                self.release_space(out);
                push_text(out, &marks);
            }
            None => {}
        }
        boundary
    }

    /// Gives out the first character of what was no head. Another may start in the rest.
    fn give_up_head(&mut self, out: &mut Vec<Piece>) {
        let mut first = take(&mut self.ahead);
        let rest = first.split_off(first.ceil_char_boundary(1));
        self.text(&first, out);
        self.unread(&rest);
    }

    fn unread(&mut self, text: &str) {
        for c in text.chars().rev() {
            self.input.push_front(c);
        }
    }

    fn start_afresh(&mut self) {
        self.markdown = Markdown::default();
        self.place.starts_line = true;
        self.place.is_mid_sentence = false;
        self.place.follows_open_call = false;
    }

    fn push_block(&mut self, c: char, out: &mut Vec<Piece>) {
        let Some(block) = &mut self.block else { return };
        match block.push(c, &*self.schemas) {
            Some(ending) => self.end_block(ending, out),
            None if block.is_full() => self.release_overflow(out),
            None => {}
        }
    }

    /// Gives out what has come of a block that is too long to hold.
    pub(crate) fn release_overflow(&mut self, out: &mut Vec<Piece>) {
        if let Some(text) = self.block.as_mut().and_then(Block::take_overflow) {
            self.text(&text, out);
        }
    }

    fn end_block(&mut self, ending: Ending, out: &mut Vec<Piece>) {
        self.block = None;
        for piece in ending.pieces {
            match piece {
                Piece::Text(text) => self.text(&text, out),
                call => self.call(call, out),
            }
        }
        self.place.follows_open_call = ending.stays_open;
        self.unread(&ending.unread);
    }

    fn call(&mut self, call: Piece, out: &mut Vec<Piece>) {
        let space = take(&mut self.space);
        if self.saw_text && !self.after_call {
            self.space_before_call = space;
        }
        self.after_call = true;
        self.calls += 1;
        self.start_afresh();
        out.push(call);
    }

    fn text(&mut self, text: &str, out: &mut Vec<Piece>) {
        if !text.is_empty() {
            self.release_space(out);
            self.saw_text = true;
            (self.place.starts_line, self.place.follows_open_call) = (false, false);
            self.place.is_mid_sentence = !text.ends_with(SENTENCE_ENDS);
            push_text(out, text);
        }
    }

    fn release_space(&mut self, out: &mut Vec<Piece>) {
        push_text(
            out,
            if self.space.is_empty() {
                &self.space_before_call
            } else {
                &self.space
            },
        );
        self.space.clear();
        self.space_before_call.clear();
        self.after_call = false;
    }
}
