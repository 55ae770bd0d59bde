//! Finds examples in a sentence, and keeps of them only what shows a format or a vocabulary.

use std::borrow::Cow;

const MARKERS: [&str; 7] = ["e.g.", "e.g", "eg.", "for example", "for instance", "examples:", "example:"];

/// Where the first example marker starts and ends.
pub fn marker(sentence: &str) -> Option<(usize, usize)> {
    let bytes = sentence.as_bytes();
    (0..bytes.len())
        .filter(|&at| {
            matches!(bytes[at] | 0x20, b'e' | b'f') && (at == 0 || matches!(bytes[at - 1], b' ' | b'(' | b'\n'))
        })
        .find_map(|at| {
            let opens = |marker: &&str| {
                bytes.get(at..at + marker.len()).is_some_and(|found| found.eq_ignore_ascii_case(marker.as_bytes()))
            };
            MARKERS.into_iter().find(opens).map(|marker| (at, at + marker.len()))
        })
}

/// Shortens the first run of examples in `sentence`. With `values_are_listed`, the schema already shows them all.
pub fn trim(sentence: &str, values_are_listed: bool) -> Cow<'_, str> {
    let Some((start, list_start)) = marker(sentence) else { return sentence.into() };
    let head = sentence[..start].trim_end();
    let bracketed = head.ends_with('(');
    let list = sentence[list_start..].trim_start_matches([',', ':', ' ']);
    let (items, length) = items(list);
    let (before_list, after) = (&sentence[..sentence.len() - list.len()], &list[length..]);
    let Some(first) = items.first().filter(|first| !first.trim().is_empty()) else { return sentence.into() };
    // Without brackets, only a list of quoted values shows where the examples stop and the sentence goes on.
    let is_delimited =
        if bracketed { after.starts_with(')') } else { after.is_empty() && items.iter().all(|item| is_quoted(item)) };
    if !is_delimited || super::cues::find(&list[..length]).rule {
        return sentence.into();
    }
    if !values_are_listed {
        if items.iter().any(|item| is_keyword(item) && !bare_item(item).starts_with("etc")) {
            return sentence.into();
        }
        if let Some(shown) = items.iter().find(|item| shows_format(item)) {
            let shown = if std::ptr::eq(shown, first) { shown } else { bare_item(shown) };
            return format!("{before_list}{shown}{after}").into();
        }
    }
    let head = head.trim_end_matches(['(', ',', ' ', '-', '—']);
    format!("{head}{}", after.strip_prefix(')').unwrap_or(after)).into()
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
    if !items.iter().all(|item| is_quoted(item) || bare_item(item).starts_with("etc")) {
        items = vec![&list[..end]];
    }
    (items, end)
}

fn bare_item(item: &str) -> &str {
    item.trim().trim_start_matches("or ").trim_start_matches("and ")
}

fn is_quoted(item: &str) -> bool {
    bare_item(item).starts_with(['\'', '"', '`', '[', '{'])
}

fn unquoted(item: &str) -> &str {
    const QUOTES: [char; 3] = ['\'', '"', '`'];
    let item = bare_item(item).trim_end_matches('.');
    item.strip_prefix(QUOTES).and_then(|inside| inside.trim_start_matches('`').split(QUOTES).next()).unwrap_or(item)
}

/// Whether an example is one word of a vocabulary, which the caller has to spell the same way.
fn is_keyword(item: &str) -> bool {
    unquoted(item).bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}

/// Whether an example is more than ordinary words or a plain number.
fn shows_format(item: &str) -> bool {
    let value = unquoted(item);
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_phrase = value.contains(' ')
        && value.starts_with(char::is_alphabetic)
        && value.chars().all(|c| c.is_alphanumeric() || c == ' ');
    !is_number && !is_phrase
}
