//! Keyword lists, the user's and the built-in ones, and how they are found in a query.

use std::borrow::Cow;

use lazy_regex::{Lazy, lazy_regex};
use regex::Regex;
use toolgate_config::decisions::Invalid;
use toolgate_config::decisions::keywords::{BuiltInGroup, Keyword, fold};

use crate::decider::clip;

/// Keywords are sought in the start and the end of a longer query.
const MAX_QUERY_BYTES: usize = 256 * 1024;

const SEARCH: &str = "scrape, fetch, download, crawl, extract from, get content, webpage, web \
    page, website, url, search, find, look up, research, information about, tell me about, what do \
    you know, explain";
const MATH: &str = "calculate, compute, solve, what is, how much, equation, math, addition, \
    subtract, multiply, divide";
const FILE: &str = "save to, list files, directory";
const TIME: &str = "time, date, today, tomorrow, yesterday, schedule, calendar, when is, what day";
const CONVERSATION: &str = "clear history, clear conversation, conversation history, new \
    conversation, switch conversation, list conversations";

/// A scheme, a well-known domain, or any host with a port or a path. Such a host opens its word,
/// unlike a name in a file path, and a bare port is a usual one, unlike the line in `main.rs:12`.
static URLS: Lazy<Regex> = lazy_regex!(
    r"(?x) (?: [a-z][a-z0-9+]*:// | (?-u:\b) www\. ) [^\x20]+
    | (?: ^ | [\x20(<\[\x22'`] )
        (?: localhost | (?:[a-z0-9-]+\.)+ [a-z]{2,} | [0-9]{1,3} (?:\.[0-9]{1,3}){3} )
        (?: (?::[0-9]{1,5})? / [^\x20]* | : (?:80|443|[0-9]{4,5}) (?-u:\b) [^\x20]* )
    | [a-z0-9-]+ \. (?:com|org|net|edu|gov|io|dev|ai|co|info|uk|de|fr|eu)
        (?-u:\b) (?:[/?:][^\x20]*)?"
);
/// Between numbers any operator counts; between names it needs spaces, or every path would be a
/// division.
const ARITHMETIC: &str = r"[0-9)] ?(?:[-+*/^%×÷−]|\*\*) ?[-(.]?[0-9]|[a-z0-9)] [+*/^×÷] [a-z0-9(]";
/// A verb, then within a few words `file` or a file's name.
const FILE_ACTION: &str = r"(?x) (?-u:\b) (?:read|write|open|create|delete) (?:\x20[^\x20]+){0,3}?
    \x20 (?: files? | [^\x20]*[a-z0-9_]\.[a-z][a-z0-9]{0,4} ) (?-u:\b)";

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
pub(super) struct Keywords(Vec<(String, Trigger)>);

/// What a query may hold.
enum Trigger {
    Keyword(Keyword),
    Url,
    OutsideUrls(Regex),
}

impl Keywords {
    /// The group's own list, or else the built-in one for its name, if there is one.
    pub(super) fn new(group: &str, own: Option<&[String]>) -> Result<Option<Self>, Invalid> {
        let Some(own) = own else {
            return Ok(BuiltInGroup::named(group).and_then(Self::built_in));
        };
        let mut list = Vec::new();
        for (index, text) in own.iter().enumerate() {
            let keyword = Keyword::new(group, index, text)?;
            list.push((text.clone(), Trigger::Keyword(keyword)));
        }
        Ok(Some(Self(list)))
    }

    fn built_in(group: BuiltInGroup) -> Option<Self> {
        let outside_urls = |pattern| Regex::new(pattern).ok().map(Trigger::OutsideUrls);
        let (phrases, pattern) = match group {
            BuiltInGroup::Search => (SEARCH, Some(("a URL", Trigger::Url))),
            BuiltInGroup::Math => (MATH, Some(("arithmetic", outside_urls(ARITHMETIC)?))),
            BuiltInGroup::File => (FILE, Some(("a file action", outside_urls(FILE_ACTION)?))),
            BuiltInGroup::Time => (TIME, None),
            BuiltInGroup::Conversation => (CONVERSATION, None),
        };
        let mut list = Vec::new();
        for phrase in phrases.split(", ") {
            let keyword = Keyword::Phrase(phrase.into());
            list.push((phrase.into(), Trigger::Keyword(keyword)));
        }
        if let Some((name, trigger)) = pattern {
            list.push((name.into(), trigger));
        }
        Some(Self(list))
    }

    /// The first keyword that the query holds.
    pub(super) fn hit(&self, query: &Query) -> Option<&str> {
        let (name, _) = self.0.iter().find(|(_, trigger)| trigger.is_in(query))?;
        Some(name)
    }
}

impl Trigger {
    fn is_in(&self, query: &Query) -> bool {
        match self {
            Self::Keyword(Keyword::Phrase(phrase)) => has_phrase(&query.folded, phrase),
            Self::Keyword(Keyword::Pattern(regex)) => regex.is_match(&query.written),
            Self::Url => URLS.is_match(&query.folded),
            Self::OutsideUrls(regex) => URLS.split(&query.folded).any(|part| regex.is_match(part)),
        }
    }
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
