//! Removes decoration: bold marks, pictographs, backticks around names, and the addresses of links.

use std::borrow::Cow;

use super::reading::Quotes;

pub fn remove(text: &mut Cow<str>) {
    if text.is_ascii() && memchr::memchr3(b'`', b'*', b']', text.as_bytes()).is_none() {
        return;
    }
    if text.contains("``") && !text.contains("```") && !text.contains("`` `") {
        let is_paired = text.matches('`').count() == 2 * text.matches("``").count();
        if is_paired && text.matches("``").count().is_multiple_of(2) {
            *text = text.replace("``", "`").into();
        }
    }
    if text.contains("**") {
        remove_bold(text);
    }
    if text.contains("](") {
        remove_links(text);
    }
    if text.contains('`') {
        unquote_names(text);
    }
    // Beside the word, a warning sign says nothing more.
    let is_said = ["WARNING", "IMPORTANT", "CRITICAL"]
        .iter()
        .any(|it| !text.is_ascii() && text.contains(it));
    let bare = text.trim_start_matches(|c| is_pictograph(c) || (c == '⚠' && is_said));
    if bare.len() < text.len() && bare.starts_with(' ') {
        *text = bare.trim_start().to_owned().into();
    }
}

/// A name such as `get_user` is plainly a name without backticks.
fn unquote_names(text: &mut Cow<str>) {
    if text.contains("``") || !text.matches('`').count().is_multiple_of(2) {
        return;
    }
    let mut out = String::with_capacity(text.len());
    let mut parts = text.split('`').peekable();
    while let Some(prose) = parts.next() {
        out.push_str(prose);
        let Some(code) = parts.next() else {
            break;
        };
        let name = code.trim_end_matches("()");
        let is_name = name.starts_with(char::is_lowercase)
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && name.contains(|c: char| c == '_' || c.is_uppercase());
        let stands_apart = !prose.ends_with(|c: char| c.is_alphanumeric() || c == '"' || c == '\'')
            && !parts
                .peek()
                .is_some_and(|next| next.starts_with(char::is_alphanumeric));
        let mark = if is_name && stands_apart { "" } else { "`" };
        out.extend([mark, code, mark]);
    }
    *text = out.into();
}

/// Ticks and crosses are not among these: they say which of two ways is right.
fn is_pictograph(c: char) -> bool {
    matches!(c, '\u{1F300}'..='\u{1F5FF}' | '\u{1F680}'..='\u{1F6AA}' | '\u{1F6E0}'..='\u{1FAFF}')
        || c == '\u{FE0F}'
}

/// Removes `**` around words. In a glob, a power or quoted text it means something.
fn remove_bold(text: &mut Cow<str>) {
    let (mut quotes, mut opened, mut marks) = (Quotes::default(), None, Vec::new());
    for (at, mark) in text.char_indices() {
        quotes.pass(text, at, mark);
        let Some(after) = text[at..].strip_prefix("**").filter(|_| !quotes.is_open()) else {
            continue;
        };
        let before = &text[..at];
        match opened {
            None if (before.is_empty() || before.ends_with([' ', '(']))
                && after.starts_with(|c: char| c.is_alphabetic() || c == '`') =>
            {
                opened = Some(at);
            }
            Some(start)
                if !before.ends_with([' ', '*', '/'])
                    && (after.is_empty() || after.starts_with([' ', ':', '.', ',', ')'])) =>
            {
                marks.extend([start, at]);
                opened = None;
            }
            _ => {}
        }
    }
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for at in marks {
        out.push_str(&text[copied..at]);
        copied = at + "**".len();
    }
    *text = (out + &text[copied..]).into();
}

/// Turns `[label](address)` into its label, unless it shows how to write a link.
fn remove_links(text: &mut Cow<str>) {
    let mut out = String::with_capacity(text.len());
    for part in text.split_inclusive(')') {
        let link = part.strip_suffix(')').and_then(|part| {
            let (before, address) = part.rsplit_once("](")?;
            let (before, label) = before.rsplit_once('[')?;
            let is_address = address.starts_with("ref:")
                || (address.starts_with("http") && !address.contains("example."));
            let is_prose = before.is_empty() || before.ends_with(' ');
            (is_address && is_prose && before.matches(['`', '"']).count().is_multiple_of(2))
                .then_some([before, label])
        });
        out.extend(link.unwrap_or([part, ""]));
    }
    *text = out.into();
}
