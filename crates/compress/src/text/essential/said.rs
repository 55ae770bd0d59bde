//! The sentences of a tool that stay, against which a later one may be shown to be a repeat.

use std::ops::Range;

use crate::text::lexicon::{CONDITION, Cues, LITERAL, NEGATION, NUMBER, PROHIBITION, UNABLE};
use crate::text::reading::{Reading, Word};
use crate::text::words::{self, Stem};

/// Bounds the work of comparing a sentence with all before it.
const MAX_WORDS: usize = 2048;
const MAX_PARAMETERS: usize = 256;
const MAX_SENTENCE_WORDS: usize = 64;
/// Two sentences with the same words differ if only one of them has such a cue.
const TURNS: Cues = NEGATION | CONDITION | PROHIBITION | UNABLE;

#[derive(Default)]
pub struct Said {
    words: Vec<Stem>,
    sentences: Vec<(Range<usize>, Cues)>,
    /// The name of the parameter whose text is in hand, which its sentences are about.
    subject: Vec<Stem>,
    /// The first sentence that counts. What is said of one parameter is not said of the next.
    first: usize,
    /// The name of each parameter, and where its words are.
    parameters: Vec<(Vec<Stem>, Range<usize>)>,
}

impl Said {
    pub fn turn_to_parameter(&mut self, name: &[Stem]) {
        self.subject.clear();
        self.subject.extend(name.iter().take(8));
        self.first = self.sentences.len();
        if self.parameters.len() < MAX_PARAMETERS {
            self.parameters
                .push((self.subject.clone(), self.words.len()..self.words.len()));
        }
    }

    pub fn turn_to_tool(&mut self) {
        self.subject.clear();
        self.first = 0;
    }

    pub fn add(&mut self, sentence: &Reading) {
        let start = self.words.len();
        if start < MAX_WORDS && sentence.words.len() <= MAX_SENTENCE_WORDS {
            self.words.extend(&self.subject);
            let words = sentence.words.iter().filter(|word| !word.is_filler());
            self.words.extend(words.map(|word| word.stem));
            self.sentences
                .push((start..self.words.len(), sentence.cues));
            if let Some((_, said)) = self
                .parameters
                .last_mut()
                .filter(|it| it.0 == self.subject && it.1.end == start)
            {
                said.end = self.words.len();
            }
        }
    }

    /// Whether `name` is a parameter, of which `definition` says nothing that its own text does
    /// not.
    pub fn defines(&self, name: &str, definition: &str) -> bool {
        let name: Vec<Stem> = words::stems(name).take(8).collect();
        let definition = Reading::of(definition);
        let is_about_it = |(subject, _): &&(Vec<Stem>, Range<usize>)| *subject == name;
        let Some((_, said)) = self.parameters.iter().find(is_about_it) else {
            return false;
        };
        let is_there = |word: &Word| {
            name.contains(&word.stem) || self.words[said.clone()].contains(&word.stem)
        };
        !definition.has(TURNS | LITERAL | NUMBER)
            && definition.words.len() <= MAX_SENTENCE_WORDS
            && definition.words.iter().filter(matters).all(is_there)
    }

    /// Whether one sentence has all that matters of `sentence`, with values and conditions in
    /// order.
    pub fn has(&self, sentence: &Reading) -> bool {
        if sentence.words.len() > MAX_SENTENCE_WORDS
            || sentence.words.iter().filter(matters).nth(1).is_none()
        {
            return false;
        }
        self.sentences[self.first..].iter().any(|(range, cues)| {
            let said = &self.words[range.clone()];
            let mut rest = said.iter();
            let is_there = |word: &Word| {
                if word.has(LITERAL | NUMBER) || sentence.has(CONDITION) {
                    rest.any(|it| *it == word.stem)
                } else {
                    said.contains(&word.stem)
                }
            };
            cues & TURNS == sentence.cues & TURNS
                && sentence.words.iter().filter(matters).all(is_there)
        })
    }
}

fn matters(word: &&Word) -> bool {
    const SPARE: [Stem; 8] = words::stems_of([
        "tool",
        "parameter",
        "use",
        "set",
        "specified",
        "specific",
        "given",
        "provided",
    ]);
    !word.is_filler() && (word.has(LITERAL) || !SPARE.contains(&word.stem))
}
