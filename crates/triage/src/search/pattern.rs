//! Which lines a search prints. A pattern is read widely: it may match here and not in the program,
//! but never the other way round.

use lazy_regex::regex_is_match;
use regex::{Regex, RegexBuilder};

use crate::arg::{among, class_length};

const MAX_REGEX_BYTES: usize = 1 << 20;

/// What programmers mark their code with.
const MARKERS: &str = "TODO FIXME XXX HACK BUG";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Fixed,
    /// POSIX's basic one, in which `\(` opens a group.
    Basic,
    /// POSIX's extended one, and what Perl's and ripgrep's have in common with it.
    Extended,
}

#[derive(Clone, Default)]
pub(crate) enum Lines {
    #[default]
    All,
    Matching {
        regex: Regex,
        is_code: bool,
    },
}

impl Lines {
    pub(crate) fn matching<'a>(
        patterns: impl IntoIterator<Item = &'a str>,
        syntax: Syntax,
        ignores_case: bool,
    ) -> Lines {
        let patterns = patterns.into_iter().flat_map(|it| it.split('\n'));
        let widened: Option<Vec<String>> = patterns.map(|it| widen(it, syntax)).collect();
        let compile = |widened: Vec<String>| {
            let text = widened.join("|");
            let regex = RegexBuilder::new(&text)
                .case_insensitive(ignores_case)
                .size_limit(MAX_REGEX_BYTES)
                .build();
            Some(Lines::Matching {
                regex: regex.ok()?,
                is_code: text.split('|').all(is_code),
            })
        };
        widened.and_then(compile).unwrap_or(Lines::All)
    }

    pub(crate) fn has_any_of(&self, text: &str) -> bool {
        match self {
            Lines::All => true,
            Lines::Matching { regex, .. } => regex.is_match(text),
        }
    }

    /// Whether they could be lines of a `.env` file that cannot be looked at.
    pub(crate) fn could_be_settings(&self) -> bool {
        !matches!(self, Lines::Matching { is_code: true, .. })
    }
}

/// Whether an alternative is text that `NAME=value` hardly has: a marker, words with a space or a
/// bracket between them, or a name from a program.
fn is_code(alternative: &str) -> bool {
    let text = alternative
        .replace(ANCHOR, "")
        .replace(r"\(", "<")
        .replace(r"\)", ">")
        .replace(r"\.", "_");
    let is_optional = text.contains(['?', '*', '{', '(', ')']);
    let is_secret = regex_is_match!(
        r"(?i)key|token|secret|pass|auth|url|export|bearer|sk[-_]",
        &text
    );
    !is_optional
        && (among(MARKERS, &text)
            || regex_is_match!(r"[\w<>]{2} [\w<>-]|\w{2}<", &text) && !text.starts_with("export")
            || !is_secret && regex_is_match!(r"[a-z]{2}(_[a-z]|[A-Z])[a-z]", &text))
}

/// Where `^` and `$` anchor and where they stand for themselves differs by program.
const ANCHOR: &str = r"(?:[\^$]?)";

/// A regex for all that `pattern` matches, unless it uses something rare.
fn widen(pattern: &str, syntax: Syntax) -> Option<String> {
    if syntax == Syntax::Fixed {
        return Some(regex::escape(pattern));
    }
    let (mut wide, mut rest) = (String::new(), pattern);
    while !rest.is_empty() {
        let is_escaped = rest.starts_with('\\');
        let text = if is_escaped { &rest[1..] } else { rest };
        let c = text.chars().next()?;
        rest = &text[c.len_utf8()..];
        let is_operator = is_escaped == (syntax == Syntax::Basic);
        match c {
            '[' if !is_escaped => {
                let class = &text[..class_length(text)?];
                // Programs disagree on where such a class ends.
                if class.contains("\\]") || class[1..].replace("[:", "").contains('[') {
                    return None;
                }
                rest = &text[class.len()..];
                wide.push_str("(?s:.)");
            }
            '^' | '$' if !is_escaped => wide.push_str(ANCHOR),
            '.' | '*' if !is_escaped => wide.push(c),
            '(' if is_operator && rest.starts_with(['?', '*']) => return None,
            '{' if is_operator && rest.starts_with(|c: char| c.is_ascii_digit() || c == ',') => {
                let (counts, after) = rest.split_once('}')?;
                wide.push_str(&format!("{{{}}}", counts.trim_end_matches('\\')));
                rest = after;
            }
            '(' | ')' | '|' | '+' | '?' if is_operator => wide.push(c),
            'b' | 'B' if is_escaped => wide.push_str(ANCHOR),
            '<' | '>' | '`' | '\'' if is_escaped => wide.push_str("(?:.?)"),
            'w' | 'W' | 's' | 'S' | 'd' | 'D' if is_escaped => wide.push_str("(?s:.)"),
            _ if is_escaped && c.is_alphanumeric() => return None,
            _ => wide.push_str(&regex::escape(&c.to_string())),
        }
    }
    Some(wide)
}
