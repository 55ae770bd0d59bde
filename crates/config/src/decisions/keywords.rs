//! How a group's `keywords` are read.

use regex::{Regex, RegexBuilder};

use super::{Invalid, MAX_REGEX_BYTES};

/// Nobody means these as words, whereas `c++` and `node.js` are words.
const REGEX_MARKS: [&str; 7] = ["\\", "|", "[", "^", ".*", ".+", "(?"];

/// One of a group's own keywords.
pub enum Keyword {
    /// Whole words, [folded](fold).
    Phrase(String),
    /// A regex, in any letter case.
    Pattern(Regex),
}

impl Keyword {
    /// Reads the keyword at `index` in a group's list.
    pub fn new(group: &str, index: usize, text: &str) -> Result<Self, Invalid> {
        let key = format!("groups.{group}.keywords.{index}");
        let slashed = text
            .strip_prefix('/')
            .and_then(|rest| rest.strip_suffix('/'));
        let body = slashed.unwrap_or(text);
        if body.trim().is_empty() {
            return Err(Invalid::new(key, "is blank"));
        }
        if slashed.is_none() && !REGEX_MARKS.iter().any(|mark| text.contains(mark)) {
            return Ok(Self::Phrase(fold(text)));
        }
        let regex = RegexBuilder::new(body)
            .case_insensitive(true)
            .size_limit(MAX_REGEX_BYTES)
            .build();
        match regex {
            Ok(regex) => Ok(Self::Pattern(regex)),
            Err(error) => Err(Invalid::new(key, error.to_string())),
        }
    }
}

/// The groups that get a built-in list when they have no `keywords`.
#[derive(Clone, Copy)]
pub enum BuiltInGroup {
    /// Looking things up on the web.
    Search,
    /// Calculation.
    Math,
    /// Reading and writing files.
    File,
    /// Dates and times.
    Time,
    /// The conversation itself.
    Conversation,
}

impl BuiltInGroup {
    /// The group of this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "search" => Some(Self::Search),
            "math" => Some(Self::Math),
            "file" => Some(Self::File),
            "time" => Some(Self::Time),
            "conversation" => Some(Self::Conversation),
            _ => None,
        }
    }
}

/// Lower case, with one space between words.
pub fn fold(text: &str) -> String {
    let lower = text.to_lowercase();
    lower.split_whitespace().collect::<Vec<_>>().join(" ")
}
