//! Tells where "a", "an" and "the" are only articles.

use std::borrow::Cow;

use super::reading::Reading;
use super::{language, padding, sentences};

/// Words that need "the" to be read as nouns, or that it changes.
#[rustfmt::skip]
const NEED_THE: [&str; 12] = [
    "other", "one", "former", "latter", "rest", "only", "following", "more", "less", "lower",
    "higher", "larger",
];

/// In "adds a and b", "a" is a name; "a few" and "few" differ, and so do "a day" and "day".
#[rustfmt::skip]
const NEED_A: [&str; 21] = [
    "and", "from", "with", "into", "for", "plus", "minus", "times", "few", "little", "number",
    "lot", "time", "second", "minute", "hour", "day", "week", "month", "year", "call",
];

/// `text` without the articles of its prose. A sentence that forbids something stays word for word.
pub fn remove_from_text(text: &str) -> Cow<'_, str> {
    if ![" the ", " a ", " an "].iter().any(|it| text.contains(it)) || !language::is_english(text) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for sentence in sentences::split(text) {
        out.push_str(sentence.gap);
        if sentence.is_verbatim() || Reading::of(sentence.text).forbids() {
            out.push_str(sentence.text);
        } else {
            out.push_str(&padding::remove(sentence.text, false));
        }
    }
    out.into()
}

/// Whether `word` is an article that `next` can do without.
pub fn is_spare(word: &str, next: &str) -> bool {
    let is_definite = matches!(word, "the" | "The");
    if !is_definite && !matches!(word, "a" | "an" | "A" | "An") {
        return false;
    }
    let next = next.trim_end_matches(['.', ',', ';', ':', ')']);
    let is_word = next.starts_with(|c: char| c.is_alphabetic() || "`'\"".contains(c));
    let is_name = !is_definite && (next.len() <= 2 || NEED_A.contains(&next));
    is_word && !is_name && !NEED_THE.contains(&next)
}
