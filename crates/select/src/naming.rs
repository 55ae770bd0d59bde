//! The tools that a turn or a search names exactly.

use std::collections::HashMap;

use crate::words::{hash, head, tail};

/// How much of each end of a turn is searched for names.
const READ_BYTES: usize = 32 << 10;

/// How surely a word is meant as a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Naming {
    /// It is also a plain word, in running text.
    Possible,
    /// It is spelt as code is, or stands in quotes, in a list or alone.
    Certain,
}

/// The words of `text` that could be names, by the hash of their lower case.
pub(crate) fn words(text: &str) -> HashMap<u64, Naming> {
    let start = head(text, READ_BYTES);
    let mut words = HashMap::new();
    for text in [start, tail(&text[start.len()..], READ_BYTES)] {
        let mut rest = text;
        while let Some(from) = rest.find(is_in_name) {
            let before = &text[..text.len() - rest.len() + from];
            let length = rest[from..].find(|c| !is_in_name(c));
            let (word, after) = rest[from..].split_at(length.unwrap_or(rest.len() - from));
            let is_code = word.bytes().skip(1).any(|it| !it.is_ascii_lowercase());
            let naming = if is_code || is_set_apart(before, after) {
                Naming::Certain
            } else {
                Naming::Possible
            };
            let known = words.entry(key(word)).or_insert(naming);
            *known = naming.max(*known);
            rest = after;
        }
    }
    words
}

pub(crate) fn key(name: &str) -> u64 {
    hash(&name.to_ascii_lowercase())
}

pub(crate) fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Whether only punctuation or the text's ends stand on both sides.
fn is_set_apart(before: &str, after: &str) -> bool {
    let sides = [
        before.trim_end_matches(' ').chars().next_back(),
        after.trim_start_matches(' ').chars().next(),
    ];
    !sides.into_iter().flatten().any(char::is_alphanumeric)
}
