//! Finds examples in a sentence, and keeps of them only what shows a format or a vocabulary.

use std::borrow::Cow;

use super::known;
use super::lexicon::{BINDING, UNABLE};
use super::reading::Reading;
use super::words::{self, Stem};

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

/// Which examples stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    All,
    /// Those that may be keywords or show a format. Of several in the same format, the first.
    Telling,
    /// As `Telling`, but not a mere name or key such as `OPS-12`.
    Spelled,
    Nothing,
}

/// Whether a sentence has a word of any marker, which is quicker to tell than where one is.
pub fn may_have_marker(sentence: &Reading) -> bool {
    const WORDS: [Stem; 4] = words::stems_of(["e", "eg", "example", "instance"]);
    sentence.words.iter().any(|word| WORDS.contains(&word.stem))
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

/// `sentence` with only the examples to `keep`. One that states a rule or a default always stays.
pub fn trim(sentence: &str, keep: Keep) -> Cow<'_, str> {
    let runs = match keep {
        Keep::All => 0,
        Keep::Telling | Keep::Spelled => 1,
        Keep::Nothing => MAX_RUNS,
    };
    let mut text = Cow::Borrowed(sentence);
    for _ in 0..runs {
        let Some(shorter) = trim_first(&text, keep) else {
            break;
        };
        text = shorter.into();
    }
    text
}

fn trim_first(sentence: &str, keep: Keep) -> Option<String> {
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
    let first = items.first().filter(|first| !first.trim().is_empty())?;
    // Without brackets, "Use a unit, e.g. metres, to scale it" goes on after its examples.
    let is_mid_sentence =
        !bracketed && !head.is_empty() && !head.ends_with([',', ';', ':', '-', '—']);
    if (bracketed && !after.starts_with(')'))
        || run.ends_with(':')
        || (is_mid_sentence && !items.iter().all(|item| is_bare_value(item)))
        || Reading::of(run).has(BINDING | UNABLE)
    {
        return None;
    }
    let is_one_format = items
        .iter()
        .all(|item| is_bare_value(item) && !is_keyword(item) && format(item) == format(first));
    let is_key =
        keep == Keep::Spelled && (is_one_format || items.len() == 1) && is_plain_key(first);
    let names_a_choice = || words::stems(head).last().is_some_and(known::is_choice);
    if keep != Keep::Nothing && (names_a_choice() || !(is_key || are_free_text(&items))) {
        let stop = if run.ends_with('.') { "." } else { "" };
        return (is_one_format && items.len() > 1)
            .then(|| format!("{before_list}{first}{stop}{after}"));
    }
    let head = head.trim_end_matches(['(', ',', ';', ':', ' ', '-', '—']);
    let after = if bracketed { &after[1..] } else { after };
    let lost_its_stop = after.is_empty()
        && !bracketed
        && run.ends_with('.')
        && !head.is_empty()
        && !head.ends_with('.');
    Some(format!("{head}{}", if lost_its_stop { "." } else { after }))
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

/// Whether an example may be one word of a vocabulary, which the caller has to spell the same way.
fn is_keyword(item: &str) -> bool {
    !unquoted(item).contains(|c: char| c.is_ascii_digit())
}

fn is_plain_key(item: &str) -> bool {
    let value = unquoted(item);
    value.starts_with(char::is_alphabetic)
        && value
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c))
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
            && (is_number || is_stand_in(value) || (is_words && (is_name || is_phrase)))
    };
    items.iter().all(is_free)
}

/// Whether a value is a made-up address, path or hash, which shows no form but the usual one.
fn is_stand_in(value: &str) -> bool {
    const MARKS: [&str; 5] = ["example.com", "/path/to/", "/home/user/", "/Users/", "my-"];
    let plain = value
        .trim_start_matches("https://")
        .trim_start_matches("http://");
    let is_plain = plain
        .chars()
        .all(|c| c.is_alphanumeric() || "./-_".contains(c));
    let is_address = plain.len() < value.len() || value.starts_with('/');
    let is_hash = value.len() >= 24 && value.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
    is_hash || (is_plain && is_address && MARKS.iter().any(|mark| value.contains(mark)))
}

/// An example with each run of digits or capitals as one mark: `AB-1` and `CDE-23` are alike.
fn format(item: &str) -> Vec<char> {
    let class = |c: char| match c {
        '0'..='9' => '9',
        'A'..='Z' => 'A',
        other => other,
    };
    let value = unquoted(item);
    // The letters of `5M` and `1H` are units.
    if value.starts_with(|c: char| c.is_ascii_digit()) && value.ends_with(char::is_alphabetic) {
        return value.chars().filter(|c| !c.is_ascii_digit()).collect();
    }
    let mut marks: Vec<char> = value.chars().map(class).collect();
    marks.dedup_by(|next, last| next == last || (*last == 'A' && *next == '9'));
    marks
}
