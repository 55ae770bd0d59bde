//! Removes examples, for `remove_examples`. What a text says by example it may say nowhere else,
//! so this never runs by default.
//!
//! An example stays if it states a rule or a default, and so does a text's first block of code, which
//! may be the only statement of a grammar. Under `essential` and `explicit`, parameters keep their
//! sections, and a sentence loses only samples of a name, a phrase or a number.

use super::cues;
use super::draft::Draft;
use super::sentences::{Kind, Sentence};
use super::words;
use crate::cuts::Reason;

const MARKERS: [&str; 7] = [
    "e.g.",
    "e.g",
    "eg.",
    "for example",
    "for instance",
    "examples:",
    "example:",
];

/// Bounds the work on a sentence that is full of markers.
const MAX_RUNS: usize = 8;

/// Which examples in a sentence stay. One that states a rule or a default always does.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// Those that may be keywords or show a format.
    Telling,
    Nothing,
}

/// Cuts each section of examples, but that of the first block of code, which may be the only
/// statement of a grammar.
pub fn cut_sections(draft: &mut Draft) {
    let mut sections: Vec<Option<usize>> = Vec::with_capacity(draft.sentences.len());
    for (at, sentence) in draft.sentences.iter().enumerate() {
        let outer = draft.parents[at].and_then(|parent| sections[parent]);
        sections.push(outer.or((at > 0 && opens_section(sentence)).then_some(at)));
    }
    let first_code = draft.sentences.iter().position(Sentence::is_verbatim);
    let spared = first_code.and_then(|at| sections[at]);
    for (at, section) in sections.into_iter().enumerate() {
        let sentence = &draft.sentences[at];
        // Under a heading, a writer may go back from examples to rules.
        let is_rule = sentence.kind == Kind::Prose && cues::states_rule(sentence.text);
        if section.is_some() && section != spared && !is_rule {
            draft.cut(at, Reason::Example);
        }
    }
}

fn opens_section(sentence: &Sentence) -> bool {
    let mut opening = words::split(sentence.text).take(2);
    (sentence.introduces() || sentence.text.starts_with('<'))
        && opening.any(|word| words::is_any(word, &["example", "examples"]))
}

/// Cuts from each sentence the examples that are not to `keep`.
pub fn cut_from_sentences(draft: &mut Draft, keep: Keep) {
    for at in draft.kept() {
        if !matches!(draft.sentences[at].kind, Kind::Prose | Kind::Item) {
            continue;
        }
        for _ in 0..MAX_RUNS {
            let Some((example, rest)) = take_first(draft.body(at), keep) else {
                break;
            };
            draft.cut_example(at, example, rest);
        }
    }
}

/// Where the first example marker starts and ends.
fn marker(sentence: &str) -> Option<(usize, usize)> {
    let bytes = sentence.as_bytes();
    let mut opens_word = true;
    for (at, &byte) in bytes.iter().enumerate() {
        if opens_word && matches!(byte | 0x20, b'e' | b'f') {
            let opens = |marker: &&str| {
                let found = bytes.get(at..at + marker.len());
                found.is_some_and(|found| found.eq_ignore_ascii_case(marker.as_bytes()))
            };
            if let Some(marker) = MARKERS.into_iter().find(opens) {
                return Some((at, at + marker.len()));
            }
        }
        opens_word = matches!(byte, b' ' | b'(' | b'\n');
    }
    None
}

/// The first run of examples in `sentence`, and the sentence without it, unless it stays.
fn take_first(sentence: &str, keep: Keep) -> Option<(String, String)> {
    let (start, list_start) = marker(sentence)?;
    let head = sentence[..start].trim_end();
    let bracketed = head.ends_with('(');
    let list = sentence[list_start..].trim_start_matches([',', ':', ' ']);
    let before_list = &sentence[..sentence.len() - list.len()];
    let runs_to_end = bracketed || !head.contains(char::is_alphabetic);
    let (items, length) = items(if runs_to_end {
        list
    } else {
        before_next_clause(list)
    });
    let (run, after) = list.split_at(length);
    // Without brackets, "Use a unit, e.g. metres, to scale it" goes on after its examples.
    let is_mid_sentence =
        !bracketed && !head.is_empty() && !head.ends_with([',', ';', ':', '-', '—']);
    if (bracketed && !after.starts_with(')'))
        || run.trim().is_empty()
        || run.ends_with(':')
        || (is_mid_sentence && !items.iter().all(|item| is_bare_value(item)))
        || cues::states_rule(run)
        || (keep == Keep::Telling && !are_free_text(&items))
    {
        return None;
    }
    let example = sentence[start..before_list.len() + length].to_owned();
    let head = head.trim_end_matches(['(', ',', ';', ':', ' ', '-', '—']);
    let after = if bracketed { &after[1..] } else { after };
    let lost_its_stop = after.is_empty()
        && !bracketed
        && run.ends_with('.')
        && !head.is_empty()
        && !head.ends_with('.');
    let after = if lost_its_stop { "." } else { after };
    Some((example, [head, after].concat()))
}

/// Examples without brackets, up to where their sentence goes on: "Markdown" of "Markdown, with the
/// API".
fn before_next_clause(list: &str) -> &str {
    let mut quote = None;
    let goes_on = |&(at, mark): &(usize, char)| {
        match (quote, mark) {
            (Some(open), _) => quote = (open != mark).then_some(open),
            (None, '\'' | '"' | '`') => quote = Some(mark),
            (None, ';') => return true,
            (None, ',') => {
                let next = bare_item(list[at + 1..].split(',').next().unwrap_or_default());
                return next.starts_with(char::is_lowercase) && next.split(' ').nth(2).is_some();
            }
            _ => {}
        }
        false
    };
    list.char_indices()
        .find(goes_on)
        .map_or(list, |(at, _)| &list[..at])
}

/// The comma-separated items up to the closing bracket or the end, and the length they cover.
fn items(list: &str) -> (Vec<&str>, usize) {
    let (mut items, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    let mut end = list.len();
    for (at, mark) in list.char_indices() {
        match (quote, mark) {
            (Some(open), _) if open == mark => quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"' | '`') => quote = Some(mark),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')') if depth == 0 => {
                end = at;
                break;
            }
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, ',') if depth == 0 => {
                items.push(&list[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    items.push(&list[start..end]);
    // Unquoted, "San Francisco, CA" is one example and not two.
    if !items
        .iter()
        .all(|item| is_quoted(item) || bare_item(item).starts_with("etc"))
    {
        items = vec![&list[..end]];
    }
    (items, end)
}

fn bare_item(item: &str) -> &str {
    item.trim()
        .trim_start_matches("or ")
        .trim_start_matches("and ")
}

fn is_quoted(item: &str) -> bool {
    bare_item(item).starts_with(['\'', '"', '`', '[', '{'])
}

fn unquoted(item: &str) -> &str {
    const QUOTES: [char; 3] = ['\'', '"', '`'];
    let item = bare_item(item).trim_end_matches('.');
    item.strip_prefix(QUOTES)
        .and_then(|inside| inside.trim_start_matches('`').split(QUOTES).next())
        .unwrap_or(item)
}

/// Whether an example is a value alone, with no words on what it means.
fn is_bare_value(item: &str) -> bool {
    let item = bare_item(item).trim_end_matches('.');
    let is_enclosed = is_quoted(item) && item.ends_with(['\'', '"', '`', ']', '}']);
    !item.contains(' ') || (is_enclosed && unquoted(item).len() + 4 >= item.len())
}

/// Whether examples are only samples of a name, a phrase or a number. Three words in a row are more
/// likely a vocabulary.
fn are_free_text(items: &[&str]) -> bool {
    let is_free = |item: &&str| {
        let value = unquoted(item);
        let is_number = value.len() > 1 && value.bytes().all(|byte| byte.is_ascii_digit());
        let is_capitalised =
            value.starts_with(char::is_uppercase) && value.contains(char::is_lowercase);
        let is_words = value
            .chars()
            .all(|c| c.is_alphabetic() || " ?!".contains(c));
        let is_name =
            is_capitalised && !value.contains(" or ") && (value.contains(' ') || items.len() < 3);
        let is_phrase = is_quoted(item) && value.split(' ').nth(2).is_some();
        (is_bare_value(item) || !is_quoted(item))
            && (is_number || (is_words && (is_name || is_phrase)))
    };
    items.iter().all(is_free)
}
