//! Keyword lists, the user's and the built-in ones, and how they are found in a query.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use crate::decider::clip;
use crate::settings::Invalid;

/// Keywords are sought in the start and the end of a longer query.
const MAX_QUERY_BYTES: usize = 256 * 1024;
const MAX_REGEX_BYTES: usize = 1 << 20;

const SEARCH: &str = "scrape, fetch, download, crawl, extract from, get content, webpage, web page, website, url, \
    search, find, look up, research, information about, tell me about, what do you know, explain";
const MATH: &str = "calculate, compute, solve, what is, how much, equation, math, addition, subtract, multiply, divide";
const FILE: &str = "save to, list files, directory";
const TIME: &str = "time, date, today, tomorrow, yesterday, schedule, calendar, when is, what day";
const CONVERSATION: &str = "clear history, clear conversation, conversation history, new conversation, \
    switch conversation, list conversations";

/// A scheme, a well-known domain, or any host with a port or a path. Such a host opens its word, unlike a name in a
/// file path, and a bare port is a usual one, unlike the line in `main.rs:12`.
const URL: &str = r"(?x) (?: [a-z][a-z0-9+]*:// | (?-u:\b) www\. ) [^\x20]+
    | (?: ^ | [\x20(<\[\x22'`] ) (?: localhost | (?:[a-z0-9-]+\.)+ [a-z]{2,} | [0-9]{1,3} (?:\.[0-9]{1,3}){3} )
        (?: (?::[0-9]{1,5})? / [^\x20]* | : (?:80|443|[0-9]{4,5}) (?-u:\b) [^\x20]* )
    | [a-z0-9-]+ \. (?:com|org|net|edu|gov|io|dev|ai|co|info|uk|de|fr|eu) (?-u:\b) (?:[/?:][^\x20]*)?";
/// Between numbers any operator counts; between names it needs spaces, or every path would be a division.
const ARITHMETIC: &str = r"[0-9)] ?(?:[-+*/^%×÷−]|\*\*) ?[-(.]?[0-9]|[a-z0-9)] [+*/^×÷] [a-z0-9(]";
/// A verb, then within a few words `file` or a file's name.
const FILE_ACTION: &str = r"(?x) (?-u:\b) (?:read|write|open|create|delete) (?:\x20[^\x20]+){0,3}?
    \x20 (?: files? | [^\x20]*[a-z0-9_]\.[a-z][a-z0-9]{0,4} ) (?-u:\b)";

static URLS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(URL).ok());

/// A query made ready for every group's keywords.
pub(super) struct Query<'a> {
    written: Cow<'a, str>,
    folded: String,
}

impl<'a> Query<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let written = clip(text, MAX_QUERY_BYTES);
        Self {
            folded: fold(&written),
            written,
        }
    }

    pub(super) fn is_blank(&self) -> bool {
        self.folded.is_empty()
    }
}

/// One group's keywords, each with the name by which a hit is reported.
pub(crate) struct Keywords(Vec<(String, Keyword)>);

enum Keyword {
    Phrase(String),
    Pattern(Regex),
    Url,
    OutsideUrls(Regex),
}

impl Keywords {
    /// The group's own list, or else the built-in one for its name, if there is one.
    pub(crate) fn new(group: &str, own: Option<&[String]>) -> Result<Option<Self>, Invalid> {
        let Some(own) = own else {
            return Ok(Self::built_in(&group.to_lowercase()));
        };
        let compile = |(index, text): (usize, &String)| match Keyword::new(text) {
            Ok(keyword) => Ok((text.clone(), keyword)),
            Err(message) => Err(Invalid::new(
                format!("groups.{group}.keywords.{index}"),
                message,
            )),
        };
        own.iter()
            .enumerate()
            .map(compile)
            .collect::<Result<_, _>>()
            .map(|list| Some(Self(list)))
    }

    fn built_in(group: &str) -> Option<Self> {
        let outside_urls = |pattern| Regex::new(pattern).ok().map(Keyword::OutsideUrls);
        let (phrases, pattern) = match group {
            "search" => (SEARCH, Some(("a URL", Keyword::Url))),
            "math" => (MATH, Some(("arithmetic", outside_urls(ARITHMETIC)?))),
            "file" => (FILE, Some(("a file action", outside_urls(FILE_ACTION)?))),
            "time" => (TIME, None),
            "conversation" => (CONVERSATION, None),
            _ => return None,
        };
        let phrases = phrases
            .split(", ")
            .map(|phrase| (phrase, Keyword::Phrase(phrase.into())));
        Some(Self(
            phrases
                .chain(pattern)
                .map(|(name, keyword)| (name.into(), keyword))
                .collect(),
        ))
    }

    /// The first keyword that the query holds.
    pub(super) fn hit(&self, query: &Query) -> Option<&str> {
        self.0
            .iter()
            .find(|(_, keyword)| keyword.is_in(query))
            .map(|(name, _)| name.as_str())
    }
}

impl Keyword {
    fn new(text: &str) -> Result<Self, String> {
        let slashed = text
            .strip_prefix('/')
            .and_then(|rest| rest.strip_suffix('/'));
        // Nobody means these as words, whereas `c++` and `node.js` are words.
        let plainly_regex = ["\\", "|", "[", "^", ".*", ".+", "(?"]
            .iter()
            .any(|mark| text.contains(mark));
        let body = slashed.unwrap_or(text);
        if body.trim().is_empty() {
            Err("is blank".into())
        } else if slashed.is_some() || plainly_regex {
            let regex = RegexBuilder::new(body)
                .case_insensitive(true)
                .size_limit(MAX_REGEX_BYTES)
                .build();
            regex.map(Self::Pattern).map_err(|error| error.to_string())
        } else {
            Ok(Self::Phrase(fold(text)))
        }
    }

    fn is_in(&self, query: &Query) -> bool {
        match self {
            Self::Phrase(phrase) => has_phrase(&query.folded, phrase),
            Self::Pattern(regex) => regex.is_match(&query.written),
            Self::Url => URLS
                .as_ref()
                .is_some_and(|urls| urls.is_match(&query.folded)),
            Self::OutsideUrls(regex) => URLS
                .as_ref()
                .is_some_and(|urls| urls.split(&query.folded).any(|part| regex.is_match(part))),
        }
    }
}

/// Lower case, with one space between words.
fn fold(text: &str) -> String {
    text.to_lowercase()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn has_phrase(text: &str, phrase: &str) -> bool {
    let joined = |left: &str, right: &str| {
        left.chars().next_back().is_some_and(continues_word)
            && right.chars().next().is_some_and(continues_word)
    };
    text.match_indices(phrase)
        .any(|(at, _)| !joined(&text[..at], phrase) && !joined(phrase, &text[at + phrase.len()..]))
}

/// Thai, Lao, Chinese and Japanese put no spaces between words, and Korean none before particles.
fn continues_word(c: char) -> bool {
    let unspaced =
        matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}');
    (c.is_alphanumeric() || c == '_') && !unspaced
}
