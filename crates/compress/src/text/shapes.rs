//! Recognises facts by the shape of their sentence, where none of its words is a cue.

use super::words;

const PATTERN_MARKS: [char; 3] = ['/', '#', '@'];

/// The words of `text` as they are spaced, without the punctuation around them.
fn spaced_words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
}

fn is_determiner(word: &str) -> bool {
    matches!(
        word,
        "the"
            | "a"
            | "an"
            | "this"
            | "that"
            | "which"
            | "each"
            | "your"
            | "one"
            | "its"
            | "their"
            | "all"
    )
}

/// Whether a word spells out a pattern or a choice: `owner/repo`, `name@version`, `debug/info`.
fn is_pattern(word: &str) -> bool {
    word.contains(PATTERN_MARKS) && word != "and/or" && !word.contains("://")
}

/// Whether a word mixes letters and digits, as the name of a standard does: `E.164`, `sha256`.
fn is_standard(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
        && word.contains(|c: char| c.is_ascii_digit())
        && !word.contains("://")
}

pub fn has_pattern(text: &str) -> bool {
    text.contains(PATTERN_MARKS) && spaced_words(text).any(is_pattern)
}

pub fn standards(text: &str) -> impl Iterator<Item = &str> {
    spaced_words(text).filter(|word| is_standard(word))
}

/// Whether a pattern or a standard is plainly given as the form of a value: "as owner/repo", "in E.164", "(on/off)".
pub fn states_pattern(text: &str) -> bool {
    let is_form = |phrase: &str| {
        spaced_words(phrase)
            .next()
            .is_some_and(|word| is_pattern(word) || is_standard(word))
    };
    text.contains(|c: char| PATTERN_MARKS.contains(&c) || c.is_ascii_digit())
        && (closing_phrase(text).is_some_and(is_form)
            || asides(text).any(|aside| !aside.contains(' ') && is_form(aside)))
}

/// The few words after a last "in" or "as" that end the sentence.
pub fn closing_phrase(text: &str) -> Option<&str> {
    const MAX_WORDS: usize = 4;
    let at = text.rfind(" in ").max(text.rfind(" as "))?;
    let phrase = &text[at + " in ".len()..];
    let is_idiom =
        text[..at].ends_with("such") || phrase.starts_with("well") || phrase.starts_with("needed");
    (!is_idiom && phrase.split(' ').nth(MAX_WORDS).is_none()).then_some(phrase)
}

/// Whether a phrase is about some particular thing ("the folder") rather than a kind ("pence").
pub fn is_particular(phrase: &str) -> bool {
    spaced_words(phrase).next().is_some_and(is_determiner)
}

/// What stands in round brackets after a space.
pub fn asides(text: &str) -> impl Iterator<Item = &str> {
    text.split(" (")
        .skip(1)
        .filter_map(|rest| Some(rest.split_once(')')?.0))
}

/// Whether a sentence says what something is counted in, or lists what it can be: "is in pence", "are on or off".
pub fn states_unit_or_choice(text: &str) -> bool {
    let words: Vec<&str> = spaced_words(text).collect();
    let is_verb = |word: &str| matches!(word, "is" | "are" | "be");
    let names_unit = words.windows(3).any(|run| {
        (is_verb(run[0]) || matches!(run[0], "given" | "specified" | "counted"))
            && run[1] == "in"
            && !is_determiner(run[2])
            && !matches!(run[2], "use" | "progress" | "place")
    });
    names_unit
        || matches!(words[..], [.., verb, _, "or", _] if is_verb(verb))
        || (is_bare_list(text)
            && (text.contains(':') || words.iter().any(|word| is_verb(word) || *word == "or")))
}

/// Whether `text` ends in a choice of single words, or is nothing but such a choice.
pub fn is_bare_list(text: &str) -> bool {
    let mut parts = text
        .rsplit([',', '('])
        .map(|part| part.split_whitespace().take(4).collect::<Vec<_>>());
    match parts.next().as_deref() {
        Some([_, "or", _]) => true,
        Some([_] | ["or", _]) => parts.next().is_some_and(|part| part.len() == 1),
        _ => false,
    }
}

/// The part of a sentence before it turns to what a call gives back.
pub fn before_result(text: &str) -> &str {
    const RESULTS: [&str; 6] = [
        "return", "returns", "returned", "output", "results", "response",
    ];
    let found = words::split(text).find(|word| {
        RESULTS
            .iter()
            .any(|result| result.eq_ignore_ascii_case(word))
    });
    found.map_or(text, |word| {
        &text[..word.as_ptr().addr() - text.as_ptr().addr()]
    })
}
