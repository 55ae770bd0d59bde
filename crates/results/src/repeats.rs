//! Finds the runs of lines that an earlier result has shown.
//!
//! Lines are compared without their gutters, so a file that is read again after an edit still
//! matches. A run keeps its first and last line, by which a reader finds it in the earlier result.

use std::{collections::HashMap, ops::Range, sync::Arc};

use foldhash::fast::RandomState;

use crate::{Seen, line::Line, seen::LineHash};

/// Earlier results are indexed in windows of this many lines that do not overlap, which finds
/// every run of twice as many, less one.
const WINDOW: usize = 3;

/// A reference costs about 30 tokens, and a reader some effort.
const MIN_LINES: usize = 4;
const MIN_BYTES: usize = 240;

/// A line with fewer letters and digits than this marks no place.
const MIN_LANDMARK: usize = 6;

/// Bounds the work on a result that is one pattern over and over.
const MAX_ATTEMPTS: usize = 512;
/// A run this long that gives no reference is not gone over again by the next attempt.
const LONG_RUN: usize = 16;

/// Lines that a reference stands for.
pub(crate) struct Repeat {
    pub lines: Range<usize>,
    pub reference: String,
}

/// The results so far.
#[derive(Default)]
pub(crate) struct Earlier {
    pub results: Vec<Arc<Seen>>,
    /// The latest place of each window, as a result and a line.
    windows: HashMap<u64, (usize, usize), RandomState>,
    indexed: usize,
}

/// A run of our lines, and where it starts in an earlier result.
struct Run {
    lines: Range<usize>,
    source: usize,
    source_start: usize,
}

fn window_hash(bodies: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    bodies
        .take(WINDOW)
        .try_fold(0_u64, |hash, body| Some(hash.rotate_left(21) ^ body?))
}

impl Earlier {
    /// `hashes` are those of `lines`.
    pub fn repeats(&mut self, lines: &[Line], hashes: &[LineHash]) -> Vec<Repeat> {
        if lines.len() < MIN_LINES + 2 {
            return Vec::new();
        }
        self.index();
        let (mut repeats, mut free, mut at, mut attempts) = (Vec::new(), 0, 0, 0);
        while at + WINDOW <= lines.len() && attempts < MAX_ATTEMPTS + repeats.len() {
            let window = window_hash(hashes[at..].iter().map(|line| Some(line.body)));
            let Some(&place) = window.and_then(|window| self.windows.get(&window)) else {
                at += 1;
                continue;
            };
            attempts += 1;
            let run = self.widest(lines, hashes, free..at, place);
            let (end, is_long) = (run.lines.end, run.lines.len() >= LONG_RUN);
            if let Some(repeat) = self.repeat(lines, hashes, run) {
                free = repeat.lines.end;
                repeats.push(repeat);
            } else if is_long {
                free = end;
            }
            at = end.max(at + 1);
        }
        repeats
    }

    /// Indexes the results that were added since the last time. Most requests never get here.
    fn index(&mut self) {
        for (result, seen) in self.results.iter().enumerate().skip(self.indexed) {
            for (number, window) in seen.lines.chunks_exact(WINDOW).enumerate() {
                let hash = window_hash(window.iter().map(|line| line.map(|it| it.body)));
                self.windows
                    .extend(hash.map(|hash| (hash, (result, number * WINDOW))));
            }
        }
        self.indexed = self.results.len();
    }

    /// Widens the match of the line after `before` with the line at `place`, back into `before`
    /// and onward. The lines of a run either have the earlier gutters or are numbered in order, so
    /// that a reader can tell the gutters that are left out.
    fn widest(
        &self,
        lines: &[Line],
        hashes: &[LineHash],
        before: Range<usize>,
        place: (usize, usize),
    ) -> Run {
        let (at, (source, source_at)) = (before.end, place);
        let earlier = |line: usize| {
            let theirs = self.results[source]
                .lines
                .get((source_at + line).checked_sub(at)?);
            theirs.copied().flatten()
        };
        let is_same = |line: usize| earlier(line).is_some_and(|it| it.whole == hashes[line].whole);
        let is_shifted = |line: usize| {
            earlier(line).is_some_and(|it| it.body == hashes[line].body) && !is_same(line)
        };
        let is_exact = is_same(at);
        let joins = |first: usize, second: usize| {
            if is_exact {
                is_same(first) && is_same(second)
            } else {
                is_shifted(first) && is_shifted(second) && lines[second].follows(&lines[first])
            }
        };
        let (mut start, mut end) = (at, at + 1);
        while start > before.start && joins(start - 1, start) {
            start -= 1;
        }
        while end < lines.len() && joins(end - 1, end) {
            end += 1;
        }
        Run {
            lines: start..end,
            source,
            source_start: source_at + start - at,
        }
    }

    /// The reference for the inside of `run`, if that is long enough and leaves no doubt.
    fn repeat(&self, lines: &[Line], hashes: &[LineHash], run: Run) -> Option<Repeat> {
        let is_landmark = |&line: &usize| {
            let letters = lines[line].body.chars().filter(|c| c.is_alphanumeric());
            letters.take(MIN_LANDMARK).count() == MIN_LANDMARK
        };
        let first = run.lines.clone().find(is_landmark)?;
        let last = run.lines.clone().rfind(is_landmark)?;
        let inside = lines.get(first + 1..last)?;
        let bytes: usize = inside.iter().map(|line| line.whole.len()).sum();
        if inside.len() < MIN_LINES || bytes < MIN_BYTES {
            return None;
        }

        let source = &self.results[run.source];
        let has_body = |line: &Option<LineHash>, ours: usize| {
            line.is_some_and(|it| it.body == hashes[ours].body)
        };
        let spans = source.lines.windows(last - first + 1);
        let places =
            spans.filter(|it| has_body(&it[0], first) && has_body(&it[last - first], last));
        if places.count() != 1 {
            return None;
        }
        let theirs =
            &source.lines[run.source_start + first - run.lines.start + 1..][..inside.len()];
        let numbers = [theirs.first(), theirs.last()].map(|line| line?.as_ref()?.number);
        let which = match numbers {
            [Some(from), Some(to)] if to.checked_sub(from) == Some(inside.len() as u32 - 1) => {
                format!("lines {from}-{to} of")
            }
            _ => "between these two lines in".to_owned(),
        };
        Some(Repeat {
            lines: first + 1..last,
            reference: format!(
                "[{} lines omitted, the same as {which} {}]",
                inside.len(),
                self.name(run.source)
            ),
        })
    }

    fn name(&self, result: usize) -> String {
        let label = &self.results[result].label;
        let count = |results: &[Arc<Seen>]| results.iter().filter(|it| it.label == *label).count();
        match (count(&self.results[..=result]), count(&self.results)) {
            (_, 1) => format!("the earlier result of {label}"),
            (place, _) => format!("result {place} of {label}"),
        }
    }
}
