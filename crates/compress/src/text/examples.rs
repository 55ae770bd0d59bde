//! Finds examples in a sentence, and keeps of them only what shows a format or a vocabulary.

use std::borrow::Cow;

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
    /// Those that name keywords, or else one that shows a format.
    Telling,
    Nothing,
}

/// Where the first example marker starts and ends.
pub fn marker(sentence: &str) -> Option<(usize, usize)> {
    let bytes = sentence.as_bytes();
    (0..bytes.len())
        .filter(|&at| {
            matches!(bytes[at] | 0x20, b'e' | b'f')
                && (at == 0 || matches!(bytes[at - 1], b' ' | b'(' | b'\n'))
        })
        .find_map(|at| {
            let opens = |marker: &&str| {
                bytes
                    .get(at..at + marker.len())
                    .is_some_and(|found| found.eq_ignore_ascii_case(marker.as_bytes()))
            };
            MARKERS
                .into_iter()
                .find(opens)
                .map(|marker| (at, at + marker.len()))
        })
}

/// `sentence` with only the examples to `keep`. One that states a rule or a default always stays.
pub fn trim(sentence: &str, keep: Keep) -> Cow<'_, str> {
    let runs = match keep {
        Keep::All => 0,
        Keep::Telling => 1,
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
    let cues = super::cues::find(run);
    if (bracketed && !after.starts_with(')')) || cues.rule || cues.default || run.ends_with(':') {
        return None;
    }
    if keep == Keep::Telling {
        // Unquoted and unbracketed, words in lower case may be keywords, or the rest of the sentence.
        let is_prose = !bracketed && !is_quoted(first) && first.starts_with(char::is_lowercase);
        if is_prose
            || items
                .iter()
                .any(|item| is_keyword(item) && !bare_item(item).starts_with("etc"))
        {
            return None;
        }
        if let Some(shown) = items.iter().find(|item| shows_format(item)) {
            let shown = if std::ptr::eq(shown, first) {
                shown
            } else {
                bare_item(shown)
            };
            return Some(format!("{before_list}{shown}{after}"));
        }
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

/// Examples without brackets, up to where their sentence goes on: "Markdown" of "Markdown, with the API".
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

/// Whether an example is one word of a vocabulary, which the caller has to spell the same way.
fn is_keyword(item: &str) -> bool {
    let word = unquoted(item);
    word.bytes()
        .all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        && !is_proper_name(word)
}

/// Whether a word is written like "Paris": a sample of free text.
fn is_proper_name(word: &str) -> bool {
    let rest = word.strip_prefix(char::is_uppercase);
    rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(char::is_lowercase))
}

/// Whether an example is more than ordinary words or a plain number.
fn shows_format(item: &str) -> bool {
    let value = unquoted(item);
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_phrase = value.contains(' ')
        && value.starts_with(char::is_alphabetic)
        && value.chars().all(|c| c.is_alphanumeric() || c == ' ');
    !is_number && !is_phrase && !is_proper_name(value)
}
