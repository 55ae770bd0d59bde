//! JSON as models write it. Spelling with only one reading is put right; nothing is ever added or
//! completed.

use std::borrow::Cow;

use serde::de::IgnoredAny;

/// Cuts text into strings, words and single other characters. A string that never ends is the last
/// token.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let length = match first {
            '"' | '\'' => string_length(text, first),
            _ if is_word(first) => text.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let token;
        (token, text) = text.split_at(length.unwrap_or(text.len()));
        Some(token)
    })
}

fn string_length(text: &str, quote: char) -> Option<usize> {
    let mut escaped = false;
    text.char_indices().skip(1).find_map(|(at, c)| {
        let ends = c == quote && !escaped;
        escaped = c == '\\' && !escaped;
        ends.then_some(at + 1)
    })
}

/// Whether `text` is one JSON value.
pub fn is_strict(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// `text` as strict JSON, given that its only faults are raw control characters in strings,
/// Python's quotes and constants, and trailing commas.
pub fn strict(text: &str) -> Option<Cow<'_, str>> {
    let text = text.trim();
    if is_strict(text) {
        return Some(Cow::Borrowed(text));
    }
    let mut json = String::with_capacity(text.len());
    for token in tokens(text) {
        match token {
            "True" => json.push_str("true"),
            "False" => json.push_str("false"),
            "None" => json.push_str("null"),
            "}" | "]" => {
                if let Some(before) = json.trim_end().strip_suffix(',')
                    && !before.trim_end().ends_with(['{', '['])
                {
                    json.truncate(before.len());
                }
                json.push_str(token);
            }
            _ if token.starts_with(['"', '\'']) => push_string(token, &mut json)?,
            _ => json.push_str(token),
        }
    }
    is_strict(&json).then_some(Cow::Owned(json))
}

fn push_string(token: &str, json: &mut String) -> Option<()> {
    let mut chars = token.chars();
    let quote = chars.next()?;
    json.push('"');
    loop {
        match chars.next()? {
            '\\' => match chars.next()? {
                '\'' if quote == '\'' => json.push('\''),
                escaped => json.extend(['\\', escaped]),
            },
            c if c == quote => break,
            '"' => json.push_str("\\\""),
            '\n' => json.push_str("\\n"),
            '\r' => json.push_str("\\r"),
            '\t' => json.push_str("\\t"),
            c if c < ' ' => json.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => json.push(c),
        }
    }
    json.push('"');
    Some(())
}

/// Strict JSON on one line, with a space after each comma and colon.
pub fn spaced(json: &str) -> String {
    let mut spaced = String::with_capacity(json.len());
    for token in tokens(json).filter(|token| !token.trim().is_empty()) {
        spaced.push_str(token);
        if matches!(token, "," | ":") {
            spaced.push(' ');
        }
    }
    spaced
}

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
