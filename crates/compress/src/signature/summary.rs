//! Tells when the first sentence of a description says no more than the signature before it.

use std::collections::BTreeMap;

use crate::Tool;
use crate::text::known::{self, IDLE_WORDS};
use crate::text::lexicon::{EFFECT, IDLE, KIND, LISTED, TERM};
use crate::text::reading::{Reading, Word};
use crate::text::sentences::{self, Kind};
use crate::text::words::{self, Stem, stem};

const MAX_SUMMARY_BYTES: usize = 100;
/// In a longer signature, a summary's words are there by chance.
const MAX_SIGNATURE_BYTES: usize = 400;
const MIN_TOOLS: usize = 4;

/// The names that most of `tools` mention, such as their product's, which tell none from another.
pub fn products(tools: &[&Tool]) -> Vec<Stem> {
    let mut uses: BTreeMap<Stem, usize> = BTreeMap::new();
    for text in tools.iter().filter_map(|tool| tool.description.as_deref()) {
        let opening = words::spaced(&text[..text.floor_char_boundary(MAX_SUMMARY_BYTES)]);
        let names = opening
            .skip(1)
            .filter(|word| word.starts_with(char::is_uppercase));
        let mut names: Vec<Stem> = names.map(|word| stem(word.trim_end_matches('.'))).collect();
        names.sort_unstable();
        names.dedup();
        for name in names {
            *uses.entry(name).or_default() += 1;
        }
    }
    uses.retain(|_, uses| *uses >= MIN_TOOLS && 3 * *uses > tools.len());
    uses.into_keys().collect()
}

/// `description` without its first sentence, if `signature` has all the words of that.
pub fn without_restatement<'d>(
    description: &'d str,
    signature: &str,
    products: &[Stem],
) -> &'d str {
    let opening = &description[..description.floor_char_boundary(2 * MAX_SUMMARY_BYTES)];
    let sentences = sentences::split(opening);
    let Some(first) = sentences
        .first()
        .filter(|it| it.kind == Kind::Prose && !it.introduces())
    else {
        return description;
    };
    let rest = description[first.gap.len() + first.text.len()..].trim_start();
    if first.text.len() > MAX_SUMMARY_BYTES || !restates(first.text, signature, products) {
        return description;
    }
    rest
}

fn restates(summary: &str, signature: &str, products: &[Stem]) -> bool {
    let signature = &signature[..signature.floor_char_boundary(MAX_SIGNATURE_BYTES)];
    let mut shown: Vec<Stem> = words::stems(signature).collect();
    shown.extend([stem("new"), stem("existing")]);
    shown.extend(products);
    let reading = Reading::of(summary);
    // The words of a reading verb are idle only beside a name that has one too.
    let reads = known::names_a_read(signature.split('(').next().unwrap_or_default());
    let is_idle = |word: &Word| {
        reads
            && (IDLE_WORDS.contains(&word.stem)
                || word.stem == stem("all")
                || word.stem == stem("available"))
    };
    let is_shown = |word: &Word| {
        let is_plain = !word.has(!(IDLE | LISTED | TERM | KIND | EFFECT));
        is_idle(word) || (is_plain && (word.is_filler() || shown.contains(&word.stem)))
    };
    !reading.words.is_empty() && reading.words.iter().all(is_shown)
}
