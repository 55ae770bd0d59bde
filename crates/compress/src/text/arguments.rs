//! Moves what a docstring says of each parameter, under `Args:` or as `:param name:`, to that
//! parameter's description, where it is judged with the rest of that.
//!
//! An entry stays where its place may say something: in one of several such sections, or under a
//! heading that covers only some parameters.

use std::collections::HashSet;
use std::ops::Range;

use super::draft::Draft;
use super::known::{Known, Owner};
use super::sentences::{self, Kind, Sentence};
use super::words;
use crate::cuts::Reason;
use crate::json::{Json, Object};
use crate::schema;

/// Bounds the work of finding each entry's parameter.
const MAX_PARAMETERS: usize = 256;

/// The text on one parameter.
struct Entry<'t> {
    name: &'t str,
    /// What stands in brackets after the name, such as a type.
    aside: Option<&'t str>,
    text: String,
    /// The positions of its sentences.
    sentences: Range<usize>,
}

/// Moves the entries that do not hold the sentence at `summary`.
pub fn move_to_parameters(draft: &mut Draft, summary: usize, root: &mut Object) {
    let required: HashSet<String> = schema::required(root).map(str::to_owned).collect();
    let Some(Json::Object(properties)) = root.get_mut("properties") else {
        return;
    };
    let label = only_label(draft);
    let entries = entries(draft, label);
    // A parameter that is described twice has a text for each of two cases.
    let names: HashSet<&str> = entries.iter().map(|entry| entry.name).collect();
    if names.len() < entries.len() || entries.len().max(properties.0.len()) > MAX_PARAMETERS {
        return;
    }
    // Under a heading, some of the parameters may be those of one mode, which moving would hide.
    let is_under_heading = label.is_some_and(|at| draft.parents[at].is_some());
    if is_under_heading && !properties.keys().all(|name| names.contains(name)) {
        return;
    }
    for entry in entries.iter().filter(|it| !it.sentences.contains(&summary)) {
        match properties.get_mut(entry.name) {
            // Strict modes refuse keywords beside `$ref`, and old drafts ignore them.
            Some(Json::Object(property)) if !property.has("$ref") => {
                add_to(property, entry, required.contains(entry.name));
            }
            // A server's framework fills these in, and no caller can.
            None if matches!(entry.name, "ctx" | "self") => {}
            _ => continue,
        }
        entry
            .sentences
            .clone()
            .for_each(|at| draft.cut(at, Reason::Moved));
    }
    let is_emptied = |label: &usize| {
        draft
            .kept()
            .iter()
            .all(|at| draft.parents[*at] != Some(*label))
    };
    if let Some(label) = label
        .filter(|it| !entries.is_empty() && *it != summary)
        .filter(is_emptied)
    {
        draft.cut(label, Reason::Moved);
    }
}

/// The position of `Args:`, if there is just one. Of several, each is for a mode or an object, which
/// an entry's place tells.
fn only_label(draft: &Draft) -> Option<usize> {
    let is_label = |at: &usize| {
        let sentence = &draft.sentences[*at];
        let name = sentence.text.trim_matches(|c: char| !c.is_alphanumeric());
        sentence.introduces() && words::is_any(name, &["args", "arguments", "params", "parameters"])
    };
    match Vec::from_iter((0..draft.sentences.len()).filter(is_label))[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn entries<'t>(draft: &Draft<'t>, label: Option<usize>) -> Vec<Entry<'t>> {
    let (sentences, mut entries, mut at) = (draft.sentences, Vec::new(), 0);
    while let Some(sentence) = sentences.get(at) {
        let body = sentence.marker_and_body().1;
        let line = match (body.strip_prefix(":param "), draft.parents[at]) {
            (Some(rest), None) => Some(rest),
            (None, parent @ Some(_)) if parent == label => Some(body),
            _ => None,
        };
        let Some(line) = line.filter(|_| sentence.opens_line()) else {
            at += 1;
            continue;
        };
        let Some((name, aside, opening)) = head(line) else {
            // This may be a heading for the entries after it.
            break;
        };
        let end = end_of_entry(sentences, at);
        let rest = sentences[at + 1..end]
            .iter()
            .flat_map(|it| [it.gap, it.text]);
        entries.push(Entry {
            name,
            aside,
            text: std::iter::once(opening).chain(rest).collect(),
            sentences: at..end,
        });
        at = end;
    }
    entries
}

/// Adds to a parameter's description what that and its schema do not have of `entry`.
fn add_to(property: &mut Object, entry: &Entry, is_required: bool) {
    let own = property.text("description").unwrap_or_default().trim();
    let known = Known::new(entry.name, Owner::default(), property, Some(is_required));
    let aside = entry
        .aside
        .filter(|it| known.says(it) != Some(Reason::Schema));
    let (said, says) = (words::wording(own), words::wording(&entry.text));
    let text = match aside {
        Some(aside) => format!("({aside}) {}", entry.text),
        None if says.is_empty() || said == says || opens_with(own, &says) => return,
        None => entry.text.clone(),
    };
    let joined = if own.is_empty() || opens_with(&text, &said) {
        text
    } else {
        let stop = if own.ends_with(char::is_alphanumeric) {
            "."
        } else {
            ""
        };
        format!("{own}{stop}\n\n{text}")
    };
    property.set("description", Json::string(joined));
}

/// Whether the first sentence of `text` has this `wording`.
fn opens_with(text: &str, wording: &[String]) -> bool {
    sentences::split(text)
        .first()
        .is_some_and(|it| words::wording(it.text) == wording)
}

/// The parts of `name (aside): text` or `name - text`.
fn head(line: &str) -> Option<(&str, Option<&str>, &str)> {
    let line = line.trim_start_matches(['`', '*']);
    let (name, rest) = line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_')?);
    let rest = rest.trim_start_matches(['`', '*', ' ']);
    let (aside, rest) = match rest.strip_prefix('(').and_then(|it| it.split_once(')')) {
        Some((aside, after)) => (Some(aside), after.trim_start()),
        None => (None, rest),
    };
    let text = rest.strip_prefix(':').or(rest.strip_prefix("- "))?;
    Some((name, aside, text.trim_start_matches("** ").trim_start()))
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
