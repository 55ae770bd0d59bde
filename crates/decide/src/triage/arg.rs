//! What is known of a word once the shell has expanded it.
//!
//! Parts that are not known are marks in the text. The marks are control characters, which no accepted command holds.

/// An unquoted `*`.
pub(super) const STAR: char = '\u{1}';
/// An unquoted `?` or `[...]`.
pub(super) const ONE: char = '\u{2}';
/// Any text at all.
pub(super) const UNKNOWN: char = '\u{3}';
/// The name of some file that a listing found.
pub(super) const LISTED: char = '\u{4}';
/// Text that is not known, but is not the name of a secret.
pub(super) const VETTED: char = '\u{5}';

const MAX_QUOTED_CHARS: usize = 60;

/// One word of a command.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Arg {
    pub(super) text: String,
    /// Whether an unquoted expansion could break it into words that start with anything.
    pub(super) splits: bool,
}

/// What a command prints, as far as it matters when that becomes another command's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Output {
    Unknown,
    /// Names of files, any of which could be a secret.
    Listed,
    /// Names that are not secrets.
    Vetted,
}

impl Output {
    pub(super) fn mark(self) -> char {
        match self {
            Self::Unknown => UNKNOWN,
            Self::Listed => LISTED,
            Self::Vetted => VETTED,
        }
    }
}

impl Arg {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            splits: false,
        }
    }

    /// The word's exact text, if the shell leaves nothing open.
    pub(super) fn literal(&self) -> Option<&str> {
        (!self.splits && !self.text.contains(is_mark)).then_some(&self.text)
    }

    /// Whether expansion could turn it into an option that is not written there.
    pub(super) fn could_become_option(&self) -> bool {
        self.splits || self.text.starts_with(is_mark)
    }

    /// Whether it could become several words.
    pub(super) fn could_multiply(&self) -> bool {
        self.splits || self.text.contains([STAR, ONE])
    }
}

pub(super) fn is_mark(c: char) -> bool {
    (STAR..=VETTED).contains(&c)
}

/// Turns the wildcards of a pattern that a program matches by itself, as in `find -name`, into marks.
pub(super) fn as_glob(pattern: &str) -> String {
    let mut glob = String::new();
    let mut rest = pattern;
    while let Some(c) = rest.chars().next() {
        let class = if c == '[' { class_length(rest) } else { None };
        match c {
            '*' => glob.push(STAR),
            '\\' => {}
            _ if c == '?' || class.is_some() => glob.push(ONE),
            _ => glob.push(c),
        }
        rest = &rest[class.unwrap_or(c.len_utf8())..];
    }
    glob
}

/// The length of the bracket expression that `text` starts with, if it is closed.
pub(super) fn class_length(text: &str) -> Option<usize> {
    let mut rest = text.get(1..)?;
    rest = rest.strip_prefix(['^', '!']).unwrap_or(rest);
    rest = rest.strip_prefix(']').unwrap_or(rest);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        rest = match rest.as_bytes() {
            [b']', ..] => return Some(text.len() - rest.len() + 1),
            [b'[', kind @ (b':' | b'.' | b'='), ..] => {
                rest[2..].split_once(&format!("{}]", *kind as char))?.1
            }
            _ => &rest[1..],
        };
    }
}

/// Expands `{a,b}` and `{a..e}`, written with the given three characters. `None` if that makes too many words.
pub(super) fn expand_braces(text: &str, [open, comma, close]: [char; 3]) -> Option<Vec<String>> {
    const MAX_WORDS: usize = 64;
    let (mut pending, mut done) = (vec![text.to_owned()], Vec::new());
    while let Some(word) = pending.pop() {
        match first_brace_group(&word, [open, comma, close]) {
            None => done.push(word),
            Some((start, end, members)) => {
                let members = members
                    .filter(|members| members.len() + pending.len() + done.len() <= MAX_WORDS)?;
                pending.extend(
                    members
                        .iter()
                        .rev()
                        .map(|member| [&word[..start], member, &word[end..]].concat()),
                );
            }
        }
    }
    Some(done)
}

/// The span of the first group to close, and its members unless it is of a kind that is not understood.
fn first_brace_group(
    word: &str,
    [open, comma, close]: [char; 3],
) -> Option<(usize, usize, Option<Vec<String>>)> {
    let mut starts = Vec::new();
    let mut closed_plain = false;
    for (at, c) in word.char_indices() {
        if c == open {
            starts.push(at);
        } else if c == close {
            let Some(start) = starts.pop() else {
                // Bash reads `{a},b}` as `a}` and `b`.
                if closed_plain && word.contains(comma) {
                    return Some((0, 0, None));
                }
                continue;
            };
            let inside = &word[start + 1..at];
            if inside.contains(comma) {
                let members = (!inside.contains(open))
                    .then(|| inside.split(comma).map(str::to_owned).collect());
                return Some((start, at + 1, members));
            }
            if let Some((first, last)) = inside.split_once("..") {
                return Some((start, at + 1, sequence(first, last)));
            }
            closed_plain = true;
        }
    }
    None
}

/// Numbers are all alike for our purpose, so the two ends stand for the rest.
fn sequence(first: &str, last: &str) -> Option<Vec<String>> {
    match (first.as_bytes(), last.as_bytes()) {
        _ if first.parse::<u32>().is_ok() && last.parse::<u32>().is_ok() => {
            Some(vec![first.into(), last.into()])
        }
        (&[a @ b'a'..=b'z'], &[b @ b'a'..=b'z']) | (&[a @ b'A'..=b'Z'], &[b @ b'A'..=b'Z'])
            if a <= b =>
        {
            Some((a..=b).map(|letter| char::from(letter).into()).collect())
        }
        _ => None,
    }
}

/// A word as a reason shows it: short, on one line, in backticks.
pub(super) fn quoted(text: &str) -> String {
    let shown = text.chars().take(MAX_QUOTED_CHARS).map(|c| match c {
        STAR => '*',
        ONE => '?',
        _ if is_mark(c) => '…',
        _ if c.is_control() => ' ',
        _ => c,
    });
    format!("`{}`", shown.collect::<String>())
}

/// Whether `word` is in a list that is written with spaces between its words.
pub(super) fn among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
