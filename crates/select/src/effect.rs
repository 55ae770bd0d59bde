//! Whether a tool only reads, as far as its name and description show.

use std::sync::LazyLock;

use serde_json::Value;

use crate::namespaces::is_action;
use crate::words::{Term, distinct_terms, head, spaced};

const READ_BYTES: usize = 2000;

type Words = LazyLock<Vec<Term>>;

pub(crate) static READING: Words = Words::new(|| {
    distinct_terms(
        "get read list search find fetch describe show view retrieve lookup look count inspect \
         display calculate compute estimate return",
    )
});
pub(crate) static DESTROYING: Words = Words::new(|| {
    distinct_terms("delete remove drop uninstall stop destroy purge erase wipe terminate revoke")
});
/// A tool with one of these in its name does whatever it is told.
pub(crate) static RUNNING: Words =
    Words::new(|| distinct_terms("execute exec run sql evaluate query"));

/// After a reading verb, these join a second action to it.
const JOINING: [&str; 3] = ["and", "or", "then"];
/// Parameters that hold a program.
const PROGRAMS: [&str; 5] = ["sql", "command", "cmd", "script", "statement"];
/// What a description says of a read that leaves something changed.
static SIDE_EFFECTS: Words = Words::new(|| {
    distinct_terms(
        "delete remove erase purge destroy consume overwrite irreversible permanently undone \
         charge mark acknowledge invalidate",
    )
});

/// Whether a call to the tool changes nothing. In doubt it may.
///
/// `name` is without its namespace, `summary` is the sentence that says what the tool does, and
/// `parameters` is its schema.
pub fn only_reads(name: &str, summary: &str, description: &str, parameters: &str) -> bool {
    let name = spaced(head(name, READ_BYTES)).to_lowercase();
    let description = head(description, READ_BYTES);
    let is_reading = |word: &str| distinct_terms(word).iter().any(|it| READING.contains(it));
    let mut words = name.split(' ');
    let says_it_reads = summary.split_whitespace().next().is_some_and(is_reading);
    // A reading verb further on may be a noun, as in `archive_list`, so the description must agree.
    let reads = match words.clone().find(|word| is_action(word)) {
        _ if words.clone().next().is_some_and(is_reading) => true,
        Some(verb) => is_reading(verb) && says_it_reads,
        None => says_it_reads,
    };
    let has_side_effect = |text: &str| {
        distinct_terms(text)
            .iter()
            .any(|it| SIDE_EFFECTS.contains(it))
    };
    reads
        && !words.any(|word| JOINING.contains(&word))
        && !has_side_effect(&name)
        && !has_side_effect(description)
        && !takes_program(parameters)
}

fn takes_program(parameters: &str) -> bool {
    let schema: Value = serde_json::from_str(parameters).unwrap_or_default();
    PROGRAMS
        .iter()
        .any(|name| schema["properties"].get(name).is_some())
}
