//! Finds the calls in reasoning, and forgets the rest of it.

use std::sync::Arc;

use crate::{
    piece::{Expected, Piece, Schemas, Settings},
    scanner::Scanner,
    syntax::MAX_BLOCK_BYTES,
};

const SETTINGS: Settings = Settings {
    calls: Expected::InText,
    sets_reasoning_apart: false,
    calls_in_reasoning: false,
};

pub(crate) struct Reasoning {
    scanner: Scanner,
    pieces: Vec<Piece>,
    pub(crate) calls: Vec<Piece>,
    bytes: usize,
    pub(crate) saw_call: bool,
}

impl Reasoning {
    pub(crate) fn new(schemas: Arc<dyn Schemas>) -> Self {
        Self {
            scanner: Scanner::new(schemas, SETTINGS),
            pieces: Vec::new(),
            calls: Vec::new(),
            bytes: 0,
            saw_call: false,
        }
    }

    pub(crate) fn push(&mut self, text: &str) {
        if !text.is_empty() && self.scanner.skim(text) {
            return;
        }
        self.scanner.input.extend(text.chars());
        while self.scanner.scan(&mut self.pieces).is_some() {}
        for piece in self.pieces.drain(..) {
            let Piece::Call { name, arguments } = &piece else {
                continue;
            };
            self.saw_call = true;
            let size = size_of::<Piece>() + name.len() + arguments.len();
            self.bytes = self.bytes.saturating_add(size);
            if self.bytes <= MAX_BLOCK_BYTES {
                self.calls.push(piece);
            }
        }
    }

    pub(crate) fn finish(&mut self) {
        while self.scanner.settle(&mut self.pieces) {
            self.push("");
        }
        self.push("");
    }
}
