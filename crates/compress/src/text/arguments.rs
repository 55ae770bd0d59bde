//! Finds what a docstring says of each parameter, under `Args:` or as `:param name:`.

use std::ops::Range;

use super::reading::Reading;
use super::sentences::{Kind, Sentence};
use super::topics::{self, Topic};

/// The text on one parameter.
pub struct Entry<'t> {
    pub name: &'t str,
    /// The positions of its sentences.
    pub sentences: Range<usize>,
    /// What it says, less the name and the type.
    pub text: String,
}

/// The entries whose name `is_wanted`.
pub fn entries<'t>(
    sentences: &[Sentence<'t>],
    parents: &[Option<usize>],
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<Entry<'t>> {
    let is_section: Vec<bool> = sentences.iter().map(is_section).collect();
    let mut entries = Vec::new();
    let mut at = 0;
    while let Some(sentence) = sentences.get(at) {
        let section = parents[at].filter(|parent| is_section[*parent]);
        let body = sentence.marker_and_body().1;
        let head = match body.strip_prefix(":param ") {
            Some(rest) => head(rest),
            None => section.and_then(|_| head(body)),
        };
        let Some((name, opening)) = head.filter(|it| sentence.opens_line() && is_wanted(it.0))
        else {
            at += 1;
            continue;
        };
        let end = end_of_entry(sentences, at);
        let mut text = opening.to_owned();
        for next in &sentences[at + 1..end] {
            text.extend([next.gap, next.text]);
        }
        entries.push(Entry {
            name,
            sentences: at..end,
            text,
        });
        at = end;
    }
    entries
}

fn is_section(sentence: &Sentence) -> bool {
    sentence.introduces() && topics::of_label(&Reading::of(sentence.text)) == Topic::Arguments
}

/// The name and the text of `name (type): text` or `name - text`.
fn head(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(['`', '*']);
    let length = line.find(|c: char| !c.is_alphanumeric() && c != '_')?;
    let (name, rest) = line.split_at(length);
    let mut rest = rest.trim_start_matches(['`', '*', ' ']);
    if let Some((kind, after)) = rest.strip_prefix('(').and_then(|it| it.split_once(')')) {
        // Brackets that hold more than a type, as "(required for updates)" does, stay where they
        // are.
        if !kind.split([',', '|']).all(is_type) {
            return None;
        }
        rest = after.trim_start();
    }
    let text = rest.strip_prefix(':').or(rest.strip_prefix("- "))?;
    Some((name, text.trim_start_matches("** ").trim_start()))
}

fn is_type(word: &str) -> bool {
    const TYPES: &str = "str string int integer float number bool boolean list dict array object \
        any none optional required union bytes";
    let is_known = |word: &str| TYPES.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    super::words::split(word).all(is_known)
}

/// An entry goes on through the rest of its line, lines indented further, and a list after a colon.
fn end_of_entry(sentences: &[Sentence], start: usize) -> usize {
    let first = &sentences[start];
    let goes_on = |next: &&Sentence| {
        let is_own_list =
            next.kind == Kind::Item && first.kind != Kind::Item && !next.opens_paragraph();
        !next.opens_line() || next.indent() > first.indent() || is_own_list
    };
    start + 1 + sentences[start + 1..].iter().take_while(goes_on).count()
}
