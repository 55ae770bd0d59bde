//! JSON as models write it. Spelling with only one reading is put right; nothing is ever added or
//! completed.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::opening::Progress;

/// Follows brackets and strings through streamed JSON.
#[derive(Default)]
pub(crate) struct Nesting {
    depth: usize,
    quote: Option<char>,
    escaped: bool,
    /// A quote opens a string only where one can stand, so a stray quote does not swallow the
    /// closing tag.
    string_may_start: bool,
}

impl Nesting {
    /// Takes the next character. The value is complete when it closes the outermost bracket.
    pub(crate) fn push(&mut self, c: char) -> Progress {
        if let Some(quote) = self.quote {
            if c == quote && !self.escaped {
                self.quote = None;
            }
            self.escaped = c == '\\' && !self.escaped;
            return Progress::InValue;
        }
        let before = self.depth;
        match c {
            '"' | '\'' if self.string_may_start => self.quote = Some(c),
            '{' | '[' => self.depth = before.saturating_add(1),
            '}' | ']' => self.depth = before.saturating_sub(1),
            _ if c.is_whitespace() => return Progress::Open,
            _ => {}
        }
        self.string_may_start = matches!(c, '{' | '[' | ',' | ':');
        if before == 1 && self.depth == 0 {
            Progress::Complete
        } else {
            Progress::Open
        }
    }
}

/// Cuts text into strings, words and single other characters. A string that never ends is the last
/// token.
pub(crate) fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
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

pub(crate) fn is_strict(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// `text` as strict JSON, given that its only faults are raw control characters in strings,
/// Python's quotes and constants, and trailing commas.
pub(crate) fn strict(text: &str) -> Option<Cow<'_, str>> {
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
pub(crate) fn spaced(json: &str) -> String {
    let mut spaced = String::with_capacity(json.len());
    for token in tokens(json).filter(|token| !token.trim().is_empty()) {
        spaced.push_str(token);
        if matches!(token, "," | ":") {
            spaced.push(' ');
        }
    }
    spaced
}
