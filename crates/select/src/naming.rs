//! The tools that a turn or a search names exactly.

use std::{collections::HashMap, ops::Range};

use crate::terms::own_name;
use crate::words::{hash, head, is_unspaced, tail};

/// How much of each end of a turn is searched for names.
const READ_BYTES: usize = 128 << 10;

/// These may join the parts of a name (`vault.seal`), or only stand beside one (`tools.seal`).
const JOINTS: [&str; 4] = [".", "/", ":", "::"];
const MOST_PARTS: usize = 4;

/// How surely a word is meant as a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Naming {
    /// It is also a plain word, in running text.
    Possible,
    /// It is spelt as code is, or stands in quotes, in a list or alone.
    Certain,
}

/// What a turn's words are compared with to find a tool's name.
#[derive(Debug)]
pub(crate) struct Spelling {
    full: u64,
    /// Without its namespace, if people know it so.
    short: Option<u64>,
    /// Whether it has characters that part words, and so is also looked for as it is.
    is_odd: bool,
}

impl Spelling {
    /// `short` is the end of `name`.
    pub(crate) fn of(name: &str, short: &str) -> Spelling {
        let prefix = name.strip_suffix(short).unwrap_or_default();
        // Nobody knows `browser_click` as "click", as they know `mcp__web__fetch` as "fetch".
        let is_known_so = !prefix.ends_with(['_', '-']) || prefix.ends_with("__");
        let is_plain = short.bytes().all(|it| it.is_ascii_lowercase());
        Spelling {
            full: key(name),
            short: (is_known_so || !is_plain).then(|| key(short)),
            is_odd: !name.chars().all(is_in_word) || name.contains("--"),
        }
    }

    /// How surely `text`, which has these `words`, says the `name`.
    pub(crate) fn naming(
        &self,
        name: &str,
        text: &str,
        words: &HashMap<u64, Naming>,
    ) -> Option<Naming> {
        if self.is_odd && text.contains(name) {
            return Some(Naming::Certain);
        }
        let naming = |key: u64| words.get(&key).copied();
        naming(self.full).max(self.short.and_then(naming))
    }
}

/// Makes `words` say `listed` as surely as they say `name`, which people know that tool by.
pub(crate) fn alias(words: &mut HashMap<u64, Naming>, text: &str, name: &str, listed: &str) {
    let naming = Spelling::of(name, own_name(name)).naming(name, text, words);
    words.extend(naming.map(|naming| (key(listed), naming)));
}

/// The words of `text` that could be names, by the hash of their lower case.
pub(crate) fn words(text: &str) -> HashMap<u64, Naming> {
    let start = head(text, READ_BYTES);
    let mut words = HashMap::new();
    for text in [start, tail(&text[start.len()..], READ_BYTES)] {
        // Where the last few parts of the compound at hand start.
        let (mut starts, mut end) = (Vec::new(), 0);
        while let Some(part) = next_part(text, end) {
            if !JOINTS.contains(&&text[end..part.start]) {
                starts.clear();
            } else if starts.len() == MOST_PARTS {
                starts.remove(0);
            }
            starts.push(part.start);
            end = part.end;
            for &start in &starts {
                let word = &text[start..end];
                let is_code = word.chars().skip(1).any(|it| !it.is_lowercase());
                let naming = if is_code || is_set_apart(&text[..start], &text[end..]) {
                    Naming::Certain
                } else {
                    Naming::Possible
                };
                let known = words.entry(key(word)).or_insert(naming);
                *known = naming.max(*known);
            }
        }
    }
    words
}

/// The first word from `from` on, less the dashes and underscores around it.
fn next_part(text: &str, from: usize) -> Option<Range<usize>> {
    let mut start = from + text[from..].find(is_letter)?;
    // Pasted JSON has its line breaks as `\n`.
    if text[..start].ends_with('\\') && text[start..].starts_with('n') {
        start += 1;
    }
    let rest = &text[start..];
    let ends_word = |&(at, c): &(usize, char)| !is_in_word(c) || rest[at..].starts_with("--");
    let length = rest
        .char_indices()
        .find(ends_word)
        .map_or(rest.len(), |(at, _)| at);
    let word = rest[..length].trim_end_matches(['_', '-']);
    Some(start..start + word.len())
}

/// A script without spaces runs straight into a name.
fn is_letter(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c)
}

fn is_in_word(c: char) -> bool {
    is_letter(c) || c == '_' || c == '-'
}

fn key(name: &str) -> u64 {
    hash(&name.trim_matches(['_', '-']).to_ascii_lowercase())
}

/// Whether only punctuation or the text's ends stand on both sides.
fn is_set_apart(before: &str, after: &str) -> bool {
    let sides = [
        before.trim_end_matches(' ').chars().next_back(),
        after.trim_start_matches(' ').chars().next(),
    ];
    !sides.into_iter().flatten().any(char::is_alphanumeric)
}
