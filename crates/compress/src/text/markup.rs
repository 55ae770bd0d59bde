//! Removes decoration: bold marks, backticks around names, and pictographs before labels.

use std::borrow::Cow;

use lazy_regex::regex_is_match;

use super::draft::Draft;
use super::sentences::Kind;

pub fn remove(draft: &mut Draft) {
    for at in draft.kept() {
        let (sentence, mut body) = (draft.sentences[at], Cow::Borrowed(draft.body(at)));
        let is_plain = body.is_ascii() && !body.contains(['`', '*']);
        // A prohibition keeps its emphasis, and a text about markup may be showing some.
        if is_plain
            || sentence.is_verbatim()
            || regex_is_match!(
                r"(?i-u)\b(never|not|don't|bold|markdown|mrkdwn|backticks?)\b",
                &body
            )
        {
            continue;
        }
        halve_backticks(&mut body);
        remove_bold(&mut body);
        unquote_names(&mut body);
        // In a list, a pictograph may be the value that its entry explains.
        if sentence.kind != Kind::Item && sentence.introduces() {
            let label = body.trim_start_matches(is_pictograph);
            if label.starts_with(' ') {
                body = label.trim_start().to_owned().into();
            }
        }
        draft.restyle(at, body.into_owned());
    }
}

/// Ticks, crosses and warning signs are not among these: they say something.
fn is_pictograph(c: char) -> bool {
    matches!(c, '\u{1F300}'..='\u{1F5FF}' | '\u{1F6E0}'..='\u{1FAFF}' | '\u{FE0F}')
}

/// reStructuredText writes code between doubled backticks.
fn halve_backticks(text: &mut Cow<str>) {
    let doubled = text.matches("``").count();
    let are_all_paired = doubled.is_multiple_of(2) && text.matches('`').count() == 2 * doubled;
    if are_all_paired && !text.contains("```") {
        *text = text.replace("``", "`").into();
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

/// Follows quotation marks and backticks through a text.
#[derive(Default)]
struct Quotes {
    closer: Option<char>,
}

impl Quotes {
    fn is_open(&self) -> bool {
        self.closer.is_some()
    }

    /// Passes the character at `at` of `text`. An apostrophe inside a word is no quotation mark.
    fn pass(&mut self, text: &str, at: usize, mark: char) {
        match (self.closer, mark) {
            (Some('\''), '\'') if text[at + 1..].starts_with(char::is_alphanumeric) => {}
            // Doubled backticks count as one.
            (_, '`') if text[..at].ends_with('`') => {}
            (Some(closer), _) if closer == mark => self.closer = None,
            (None, '"' | '`') => self.closer = Some(mark),
            (None, '“') => self.closer = Some('”'),
            (None, '\'') if !text[..at].ends_with(char::is_alphanumeric) => {
                self.closer = Some(mark);
            }
            _ => {}
        }
    }
}
