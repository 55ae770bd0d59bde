//! Gives out a reply's text, and holds it back after a call that may be an example.

use std::{mem::take, ops::Range};

use toolgate_mend::examples::Shown;

use crate::{
    piece::{Piece, Schemas, push_text},
    syntax::MAX_BLOCK_BYTES,
};

/// More prose than this after a call is an explanation of it.
const MAX_AFTER_BYTES: usize = 1024;

/// Enough for the sentence that leads into a call.
const RECENT_BYTES: usize = 256;

/// More calls than this are a manual.
const MAX_CANDIDATES: usize = 32;

#[derive(Default)]
pub(crate) struct Outlet {
    /// The text so far, less most of what is older than [`RECENT_BYTES`].
    recent: String,
    /// The text from the first candidate on.
    held: String,
    candidates: Vec<Candidate>,
    /// Whether one was taken for a call.
    pub has_taken: bool,
}

struct Candidate {
    place: Range<usize>,
    before: String,
    calls: Vec<Piece>,
    /// Whether it has a dialect's marks, and only stands in a sentence.
    is_marked: bool,
}

impl Outlet {
    pub fn recent(&self) -> &str {
        let start = self.recent.len().saturating_sub(RECENT_BYTES);
        let recent = self.recent.get(self.recent.ceil_char_boundary(start)..);
        recent.unwrap_or_default()
    }

    pub fn forget_recent(&mut self) {
        self.recent.clear();
    }

    /// Notes text that the client has got.
    pub fn remember(&mut self, text: &str) {
        if self.recent.len() > 4 * RECENT_BYTES {
            self.recent = self.recent().to_owned();
        }
        self.recent.push_str(text);
    }

    pub fn is_holding(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub fn text(&mut self, text: &str, out: &mut Vec<Piece>) {
        self.remember(text);
        let Some(last) = self.candidates.last() else {
            return push_text(out, text);
        };
        self.held.push_str(text);
        if self.held.len() - last.place.end > MAX_AFTER_BYTES {
            self.release(out, |_, _| false);
        }
    }

    /// Holds the block `text`, which is `calls` if it is meant.
    pub fn hold(&mut self, text: &str, calls: Vec<Piece>, is_marked: bool, out: &mut Vec<Piece>) {
        self.candidates.push(Candidate {
            place: self.held.len()..self.held.len() + text.len(),
            before: self.recent().to_owned(),
            calls,
            is_marked,
        });
        self.held.push_str(text);
        self.forget_recent();
        if self.candidates.len() > MAX_CANDIDATES || self.held.len() > MAX_BLOCK_BYTES {
            self.release(out, |_, _| false);
        }
    }

    /// Settles what is held, since the model has gone on to a real call or to reasoning. Returns how
    /// many calls it gave out.
    pub fn interrupt(&mut self, out: &mut Vec<Piece>) -> usize {
        self.release(out, |it, after| it.is_marked && after.trim().is_empty())
    }

    /// The same at the end of the reply.
    pub fn finish(&mut self, schemas: &dyn Schemas, out: &mut Vec<Piece>) -> usize {
        self.release(out, |candidate, after| {
            let is_meant = |call: &Piece| match call {
                Piece::Call { name, arguments } => schemas.is_meant(&Shown {
                    name,
                    arguments,
                    before: &candidate.before,
                    after,
                }),
                _ => false,
            };
            (candidate.is_marked && after.trim().is_empty()) || candidate.calls.iter().all(is_meant)
        })
    }

    /// Candidates are steps of one thing, so all are meant or none. `is_meant` also gets the prose
    /// that follows one.
    fn release(
        &mut self,
        out: &mut Vec<Piece>,
        is_meant: impl Fn(&Candidate, &str) -> bool,
    ) -> usize {
        let (held, candidates) = (take(&mut self.held), take(&mut self.candidates));
        let starts = candidates.iter().skip(1).map(|next| next.place.start);
        let gaps = candidates.iter().zip(starts.chain([held.len()]));
        let gaps =
            Vec::from_iter(gaps.map(|(it, next)| held.get(it.place.end..next).unwrap_or("")));
        let after = |position: usize| gaps.get(position..).unwrap_or_default().concat();
        if !(0..)
            .zip(&candidates)
            .all(|(at, it)| is_meant(it, &after(at)))
        {
            push_text(out, &held);
            return 0;
        }
        let mut count = 0;
        for (candidate, gap) in candidates.into_iter().zip(gaps) {
            count += candidate.calls.len();
            out.extend(candidate.calls);
            push_text(out, gap.trim_start());
        }
        self.has_taken |= count > 0;
        count
    }
}
