//! The steps that a result takes, in order.

use std::sync::Arc;

use crate::{
    Call, Seen,
    failure::{confirms_edit, is_failure},
    json,
    line::Line,
    repeats::Earlier,
    seen::{Failure, LineHash},
    terminal,
    write::{Gutters, write},
};

/// How many results back a failure or a reference may be why the model makes a call.
const RECENT: usize = 6;

/// A result with more lines than this is left whole, which bounds what is remembered of it.
const MAX_LINES: usize = 50_000;

/// Which steps run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// JSON that is no file loses its whitespace.
    pub minifies: bool,
    /// Control codes and redrawn lines go, and a search's lines are grouped by file.
    pub encodes: bool,
    /// Lines that an earlier result has become a reference.
    pub refers: bool,
    /// Most line numbers go.
    pub thins: bool,
}

/// What became of a result.
pub struct Encoded {
    /// `None` if it stays as it is.
    pub text: Option<String>,
    /// How many of the bytes that went were repeats.
    pub repeated_bytes: usize,
    /// For [`Encoder::skip`], in a later request.
    pub seen: Arc<Seen>,
}

/// Encodes the results of one history, in order.
pub struct Encoder {
    settings: Settings,
    earlier: Earlier,
}

impl Encoder {
    /// One that has seen no result yet.
    pub fn new(settings: Settings) -> Encoder {
        Encoder {
            settings,
            earlier: Earlier::default(),
        }
    }

    /// Steps over a result that was encoded before, after the same history.
    pub fn skip(&mut self, seen: Arc<Seen>) {
        self.earlier.results.push(seen);
    }

    /// Steps over a result that the model is not shown, so that nothing refers to it.
    pub fn skip_hidden(&mut self, call: &Call) -> Arc<Seen> {
        self.add(Seen::of(call))
    }

    /// `is_error` is the client's own flag, where its API has one.
    pub fn encode(&mut self, call: &Call, text: &str, is_error: bool) -> Encoded {
        let mut seen = Seen::of(call);
        let (mut encoded, mut repeated_bytes) = (None, 0);
        if is_error || is_failure(text) || (call.only_edits() && !confirms_edit(text)) {
            seen.failure = Some(Failure {
                was_edit: call.edits(),
                file_names: call.file_names(),
            });
        } else if let Some(minified) = self.minified(call, text) {
            encoded = Some(minified);
        } else if self.settings.encodes && text.split('\n').nth(MAX_LINES).is_none() {
            let written;
            (written, repeated_bytes) = self.encode_lines(call, text, &mut seen);
            encoded = Some(written).filter(|written| written != text);
        }
        Encoded {
            text: encoded,
            repeated_bytes,
            seen: self.add(seen),
        }
    }

    fn add(&mut self, seen: Seen) -> Arc<Seen> {
        let seen = Arc::new(seen);
        self.skip(seen.clone());
        seen
    }

    fn minified(&self, call: &Call, text: &str) -> Option<String> {
        let minified = self.settings.minifies.then(|| json::minified(text))??;
        (!call.may_show_json_file()).then_some(minified)
    }

    /// Notes in `seen` the lines that are shown. Returns the text, and the bytes that were repeats.
    fn encode_lines(&mut self, call: &Call, text: &str, seen: &mut Seen) -> (String, usize) {
        let is_file = call.shows_file();
        let shown = if is_file || call.quotes_lines() {
            None
        } else {
            terminal::as_shown(text)
        };
        let text = shown.as_deref().unwrap_or(text);
        let lines: Vec<Line> = text.split('\n').map(Line::read).collect();
        let (mut repeats, mut repeated_bytes) = (Vec::new(), 0);
        // A result whose call is unknown could not be named in a reference.
        if self.settings.refers && !call.name.is_empty() {
            let hashes: Vec<LineHash> = lines.iter().map(LineHash::of).collect();
            if !self.is_wanted_whole(call, seen) {
                repeats = self.earlier.repeats(&lines, &hashes);
            }
            seen.lines = hashes.into_iter().map(Some).collect();
        }
        for repeat in &repeats {
            seen.lines[repeat.lines.clone()].fill(None);
            let left_out = lines[repeat.lines.clone()].iter();
            let bytes: usize = left_out.map(|line| line.whole.len() + 1).sum();
            repeated_bytes += bytes.saturating_sub(repeat.reference.len());
        }
        let gutters = Gutters {
            groups: !is_file || call.searches(),
            is_search: call.searches(),
            thins: self.settings.thins,
            are_numbered: self.settings.thins && call.numbers_lines(),
        };
        (write(&lines, &repeats, gutters), repeated_bytes)
    }

    /// Whether the model evidently wants the text itself: it has just failed to edit, or failed
    /// with this file, or it asks again for what it got as a reference.
    fn is_wanted_whole(&self, call: &Call, own: &Seen) -> bool {
        let file_names = call.file_names();
        let is_about_this = |failure: &Failure| {
            failure.was_edit || failure.file_names.iter().any(|it| file_names.contains(it))
        };
        let mut recent = self.earlier.results.iter().rev().take(RECENT);
        recent.any(|seen| {
            seen.failure.as_ref().is_some_and(is_about_this)
                || (seen.call == own.call && seen.has_reference())
        })
    }
}
