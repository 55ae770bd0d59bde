//! What is known of a word once the shell has expanded it.
//!
//! Parts that are not known are marks in the text. The marks are control characters, which no
//! accepted command holds.

pub(super) use toolgate_config::decisions::patterns::{
    ONE, STAR, as_glob, class_length, expand_braces,
};

/// Any text at all.
pub(super) const UNKNOWN: char = '\u{3}';
/// The name of some file that a listing found.
pub(super) const LISTED: char = '\u{4}';
/// Text that is not known, but is not the name of a secret.
pub(super) const VETTED: char = '\u{5}';

/// Writing to these changes no file.
const SINKS: [&str; 5] = [
    "/dev/null",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/fd/1",
    "/dev/fd/2",
];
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

pub(super) fn is_sink(path: &str) -> bool {
    SINKS.contains(&path)
}
