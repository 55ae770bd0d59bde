//! The text around blocks: finds opening tags outside code, and decides what is held back and what is dropped.

use std::mem::take;
use std::sync::Arc;

use super::block::{Block, Ending};
use super::markdown::Markdown;
use super::{OPEN, Piece, Schemas, THINK_OPEN, push_text};

const MAX_SPACE_BYTES: usize = 1024;

pub(super) struct Scanner {
    schemas: Arc<dyn Schemas>,
    markdown: Markdown,
    /// White space that is dropped unless text follows it.
    space: String,
    /// Whether a call has come since the last text.
    after_call: bool,
    /// The white space between the last text and a call, which keeps words apart if the call has none after it.
    space_before_call: String,
    /// A possible start of a tag.
    tag: String,
    block: Option<Block>,
    /// Whether anything but white space was given out as text.
    pub(super) saw_text: bool,
    /// Whether a call, good or broken, was given out.
    pub(super) saw_block: bool,
}

impl Scanner {
    pub(super) fn new(schemas: Arc<dyn Schemas>) -> Self {
        Self {
            schemas,
            markdown: Markdown::default(),
            space: String::new(),
            after_call: false,
            space_before_call: String::new(),
            tag: String::new(),
            block: None,
            saw_text: false,
            saw_block: false,
        }
    }

    pub(super) fn push(&mut self, c: char, out: &mut Vec<Piece>) {
        let Some(block) = &mut self.block else {
            return self.push_prose(c, out);
        };
        let ending = block.push(c, &*self.schemas);
        if let Some(text) = block.take_overflow() {
            self.text(&text, out);
        }
        if let Some(ending) = ending {
            self.end_block(ending, out);
        }
    }

    /// If `<think>` has just been read, gives it out as text that is no answer.
    pub(super) fn take_think_tag(&mut self, out: &mut Vec<Piece>) -> bool {
        let found = self.tag == THINK_OPEN;
        if found {
            self.release_space(out);
            push_text(out, &take(&mut self.tag));
            self.markdown = Markdown::default();
        }
        found
    }

    pub(super) fn finish(&mut self, out: &mut Vec<Piece>) {
        while let Some(block) = &mut self.block {
            let ending = block.finish(&*self.schemas);
            self.end_block(ending, out);
        }
        self.release_tag(out);
        if !self.after_call {
            self.release_space(out);
        }
        self.space.clear();
        self.markdown = Markdown::default();
    }

    fn push_prose(&mut self, c: char, out: &mut Vec<Piece>) {
        let in_code = self.markdown.push(c);
        if !self.tag.is_empty() {
            self.tag.push(c);
            if self.tag == OPEN {
                self.block = Some(Block::new(take(&mut self.tag)));
                return;
            }
            if OPEN.starts_with(&self.tag) || THINK_OPEN.starts_with(&self.tag) {
                return;
            }
            self.tag.pop();
            self.release_tag(out);
        }
        if c == '<' && !in_code {
            self.tag.push(c);
        } else if !c.is_whitespace() {
            self.text(c.encode_utf8(&mut [0; 4]), out);
        } else {
            self.space.push(c);
            if in_code || self.space.len() >= MAX_SPACE_BYTES {
                self.release_space(out);
            }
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
        if ending.reopens {
            self.block = Some(Block::new(String::new()));
        }
        // What was read ahead is short and ends no further block, so this recursion is one level deep.
        ending.unread.chars().for_each(|c| self.push(c, out));
    }

    fn call(&mut self, call: Piece, out: &mut Vec<Piece>) {
        let space = take(&mut self.space);
        if self.saw_text && !self.after_call {
            self.space_before_call = space;
        }
        self.after_call = true;
        self.saw_block = true;
        self.markdown = Markdown::default();
        out.push(call);
    }

    fn text(&mut self, text: &str, out: &mut Vec<Piece>) {
        if !text.is_empty() {
            self.release_space(out);
            self.saw_text = true;
            push_text(out, text);
        }
    }

    fn release_tag(&mut self, out: &mut Vec<Piece>) {
        let tag = take(&mut self.tag);
        self.text(&tag, out);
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
