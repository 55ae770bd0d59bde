//! Tells when the first sentence of a description says no more than the tool's name.

use crate::text::sentences::{self, Kind};
use crate::text::words;

/// `description` without its first sentence, if `name` has all the words of that.
pub fn without_restatement<'d>(description: &'d str, name: &str) -> &'d str {
    let sentences = sentences::split(description);
    let is_prose = |it: &&sentences::Sentence| it.kind == Kind::Prose && !it.introduces();
    match sentences.first().filter(is_prose) {
        Some(first) if restates(first.text, name) => {
            description[first.gap.len() + first.text.len()..].trim_start()
        }
        _ => description,
    }
}

fn restates(summary: &str, name: &str) -> bool {
    let named: Vec<String> = words::stems(crate::schema::clipped(name)).collect();
    let creates = named.iter().any(|word| word == "create");
    let is_said = |word: &str| {
        words::is_article(word) || (creates && word == "new") || named.contains(&words::stem(word))
    };
    words::split(summary).next().is_some() && words::split(summary).all(is_said)
}
