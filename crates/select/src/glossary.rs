//! Other words for what tools commonly do and act on. Most tools are described in English, and many
//! users write in another language, which neither BM25 nor MiniLM can bridge.
//!
//! Each line of `glossary.txt` is `English synonyms = translations`. Any word of a line suggests
//! its English ones.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::words::{Term, distinct_terms};

struct Entry {
    /// A word of an unspaced script is several terms. All must be present.
    word: Vec<Term>,
    english: Vec<Term>,
}

/// By the first term of the word.
static ENTRIES: LazyLock<HashMap<Term, Vec<Entry>>> = LazyLock::new(|| {
    let mut entries = HashMap::<Term, Vec<Entry>>::new();
    for (english, translations) in include_str!("glossary.txt")
        .lines()
        .filter_map(|line| line.split_once(" = "))
    {
        for word in english
            .split(' ')
            .chain(translations.split(' '))
            .map(distinct_terms)
        {
            if let Some(&first) = word.first() {
                entries.entry(first).or_default().push(Entry {
                    word,
                    english: distinct_terms(english),
                });
            }
        }
    }
    entries
});

/// The English terms that the sorted `terms` suggest and do not already hold.
pub(crate) fn suggested(terms: &[Term]) -> Vec<Term> {
    let present = |term: &Term| terms.binary_search(term).is_ok();
    let entries = terms.iter().filter_map(|term| ENTRIES.get(term)).flatten();
    let mut suggested: Vec<_> = (entries.filter(|entry| entry.word.iter().all(present)))
        .flat_map(|entry| entry.english.iter().copied().filter(|term| !present(term)))
        .collect();
    suggested.sort_unstable();
    suggested.dedup();
    suggested
}
