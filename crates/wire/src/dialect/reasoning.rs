//! Finds the calls in reasoning, and forgets the rest of it.

use std::sync::Arc;

use super::scanner::Scanner;
use super::{MAX_BLOCK_BYTES, Piece, Schemas};

pub(super) struct Reasoning {
    scanner: Scanner,
    pieces: Vec<Piece>,
    pub(super) calls: Vec<Piece>,
    bytes: usize,
    pub(super) saw_call: bool,
}

impl Reasoning {
    pub(super) fn new(schemas: Arc<dyn Schemas>) -> Self {
        Self {
            scanner: Scanner::new(schemas),
            pieces: Vec::new(),
            calls: Vec::new(),
            bytes: 0,
            saw_call: false,
        }
    }

    pub(super) fn push(&mut self, text: &str) {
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

    pub(super) fn finish(&mut self) {
        while self.scanner.settle(&mut self.pieces) {
            self.push("");
        }
    }
}
