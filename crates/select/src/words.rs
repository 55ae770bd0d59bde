//! Turns text into terms: identifiers split, words lower-cased and stemmed, unspaced scripts cut
//! into pairs.

use std::cell::RefCell;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};

/// A stemmed word: the hash of its first letters, then the hash of all of it, so that words of one
/// root (`multiply`, `multiplication`) sort together. A collision can only add a false match.
pub(crate) type Term = u64;

const ROOT_LETTERS: usize = 5;
/// Longer runs are hashes or encoded data, not words.
const LONGEST_WORD: usize = 64;
const REMEMBERED_STEMS: usize = 4096;

thread_local! {
    /// Stemming costs more than all the rest, and a catalogue repeats its words. Slots hold (hash
    /// of a word, its term).
    static STEMS: RefCell<Vec<(u64, Option<Term>)>> =
        RefCell::new(vec![(0, None); REMEMBERED_STEMS]);
}

/// Calls `found` with each term of `text`, in order.
pub(crate) fn each_term(text: &str, mut found: impl FnMut(Term)) {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let Some(first) = rest.chars().next() else {
            return;
        };
        let unspaced = is_unspaced(first);
        let end = rest
            .find(|c: char| !c.is_alphanumeric() || is_unspaced(c) != unspaced)
            .unwrap_or(rest.len());
        let (run, after) = rest.split_at(end);
        if unspaced {
            each_pair(run, &mut found);
        } else if run.len() <= LONGEST_WORD {
            let mut parts = 0;
            for part in identifier_parts(run) {
                parts += 1;
                term(part).into_iter().for_each(&mut found);
            }
            // `GitHub` must also match `github`.
            if parts > 1 {
                term(run).into_iter().for_each(&mut found);
            }
        }
        rest = after;
    }
}

/// The terms of `text`, sorted, each once.
pub(crate) fn distinct_terms(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    each_term(text, |term| terms.push(term));
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// The part of a term that related words share.
pub(crate) fn root(term: Term) -> u64 {
    term >> 32
}

/// The hashes of what may be tool names in `text`: the words with a joint or an inner capital.
/// Sorted, each once.
pub(crate) fn mentions(text: &str) -> Vec<u64> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-'));
    let joined = |word: &&str| word.bytes().skip(1).any(|byte| !byte.is_ascii_lowercase());
    let mut mentions: Vec<_> = words.filter(joined).map(hash).collect();
    mentions.sort_unstable();
    mentions.dedup();
    mentions
}

/// An identifier as words: `getUser_id` gives `get User id`.
pub(crate) fn spaced(identifier: &str) -> String {
    identifier
        .split(|c: char| !c.is_alphanumeric())
        .flat_map(identifier_parts)
        .collect::<Vec<_>>()
        .join(" ")
}

/// At most the first `bytes` of `text`.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`.
pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// FNV-1a.
pub(crate) fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// English function words and courtesies, in lower case.
pub(crate) fn is_stop_word(word: &str) -> bool {
    const WORDS: &str = "a about also am an and any are as at be been being but by can could d did \
        do does doing for from had has have he hello help her here hers hey hi him his how i if in \
        into is it its just kindly let like ll m me might my need of on or our ours please re s \
        shall she should so some such t than thank thanks that the their them then there these \
        they this those to us ve very want was we were what when where which while who whom why \
        will with would you your";
    static SORTED: LazyLock<Vec<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    SORTED.binary_search(&word).is_ok()
}

/// Thai, kana, Han and Hangul: scripts whose words have no spaces between them, or carry attached
/// particles.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}'
        | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

fn each_pair(run: &str, found: &mut impl FnMut(Term)) {
    if run.chars().nth(1).is_none() {
        return found(term_of(run));
    }
    for ((start, _), (second, c)) in run.char_indices().zip(run.char_indices().skip(1)) {
        found(term_of(&run[start..second + c.len_utf8()]));
    }
}

/// Splits at changes of case and between letters and digits: `HTTPServer2` gives `HTTP`, `Server`,
/// `2`.
pub(crate) fn identifier_parts(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (part, after) = rest.split_at(first_part_length(rest));
        rest = after;
        (!part.is_empty()).then_some(part)
    })
}

fn first_part_length(identifier: &str) -> usize {
    for (before, (at, c)) in identifier.chars().zip(identifier.char_indices().skip(1)) {
        let opens_word =
            c.is_uppercase() && (before.is_lowercase() || follows_acronym(&identifier[at..]));
        if opens_word || before.is_numeric() != c.is_numeric() {
            return at;
        }
    }
    identifier.len()
}

/// Two lower-case letters must follow a capital to part it from an acronym, so `URLs` stays whole.
fn follows_acronym(word: &str) -> bool {
    let next_two = word.chars().skip(1).take(2);
    next_two.filter(|c| c.is_lowercase()).count() == 2
}

fn term(word: &str) -> Option<Term> {
    let key = hash(word);
    STEMS.with_borrow_mut(|stems| {
        let slot = &mut stems[(key >> 20) as usize % REMEMBERED_STEMS];
        if slot.0 != key {
            *slot = (key, stem(word));
        }
        slot.1
    })
}

fn term_of(stem: &str) -> Term {
    let root = stem
        .char_indices()
        .nth(ROOT_LETTERS)
        .map_or(stem, |(end, _)| &stem[..end]);
    hash(root) << 32 | hash(stem) & u64::from(u32::MAX)
}

fn stem(word: &str) -> Option<Term> {
    let word = word.to_lowercase();
    let is_small_number = word.len() < 4 && word.bytes().all(|byte| byte.is_ascii_digit());
    (!is_small_number && !is_stop_word(&word))
        .then(|| term_of(&Stemmer::create(Algorithm::English).stem(&word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_name_share_their_terms() {
        let plain = distinct_terms("listing the pull requests");
        assert_eq!(plain.len(), 3);
        assert_eq!(distinct_terms("list_pull-request"), plain);
        assert!(
            plain
                .iter()
                .all(|term| distinct_terms("listPullRequests").contains(term))
        );
    }

    #[test]
    fn acronyms_stay_whole() {
        assert_eq!(spaced("parseHTTPHeader2_URLs"), "parse HTTP Header 2 URLs");
    }

    #[test]
    fn courtesies_have_no_terms() {
        assert!(
            distinct_terms("Hi there, could you please help me? Thanks a... I'd like that")
                .is_empty()
        );
    }
}
