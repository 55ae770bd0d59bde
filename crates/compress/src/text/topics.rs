//! Recognises, by how they open, the sentences and sections that do not say how to make a call.

use std::sync::LazyLock;

use super::lexicon::{LITERAL, MERIT, PRAISE, PROHIBITION};
use super::reading::{Reading, Word};
use super::words::{self, Stem};
use crate::FastMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Arguments,
    /// Independent remarks, under a label that says no more than that.
    Notes,
    Example,
    Dialogue,
    Output,
    UseCase,
    /// Says what the tool is good for, and not when to call it.
    Benefit,
    Praise,
    /// Says where to read more.
    Link,
    /// Says what the tool is a part of.
    Family,
    Other,
}

/// Phrases, set apart by commas, and the topic that each announces. The first match counts.
struct Phrases(FastMap<Stem, Vec<(Vec<Stem>, Topic)>>);

impl Phrases {
    fn new(lists: &[(Topic, &str)]) -> Self {
        let mut by_first_word: FastMap<Stem, Vec<_>> = FastMap::default();
        for &(topic, list) in lists {
            for phrase in list.split(", ") {
                let phrase: Vec<Stem> = words::stems(phrase).collect();
                by_first_word
                    .entry(phrase[0])
                    .or_default()
                    .push((phrase, topic));
            }
        }
        Self(by_first_word)
    }

    /// The phrase that `words` open with: its length and its topic.
    fn opening(&self, words: &[Word]) -> Option<(usize, Topic)> {
        let opens = |phrase: &[Stem]| {
            words.len() >= phrase.len()
                && words.iter().zip(phrase).all(|(word, it)| word.stem == *it)
        };
        let mut phrases = self.0.get(&words.first()?.stem)?.iter();
        let (phrase, topic) = phrases.find(|(phrase, _)| opens(phrase))?;
        Some((phrase.len(), *topic))
    }
}

/// Labels that count only when they are all that the line says.
static WHOLE_LABELS: LazyLock<Phrases> = LazyLock::new(|| {
    Phrases::new(&[
        (
            Topic::Arguments,
            "args, arguments, parameters explained, parameters, params, input parameters, inputs, \
             keyword args, keyword arguments, required parameters, optional parameters",
        ),
        (
            Topic::Notes,
            "usage notes, usage guidance, usage guidelines, usage tips, usage, notes, hints, tips, \
             purpose, description, overview, summary, considerations, guidelines, instructions, \
             details, best practices, how to use",
        ),
        (
            Topic::Output,
            "output format, output schema, output structure, outputs, result format, results, \
             errors, error handling, yields",
        ),
    ])
});

static LABELS: LazyLock<Phrases> = LazyLock::new(|| {
    Phrases::new(&[
        (
            Topic::Output,
            "example response, example output, example result, sample response, sample output, \
             error responses, responses, raises, throws, expected output",
        ),
        (
            Topic::Example,
            "examples, usage examples, sample usage, sample request, sample queries, \
             prompt examples, good example, bad example, for example",
        ),
        (
            Topic::UseCase,
            "when to use, when to call, use cases, common use cases, common uses, \
             typical use cases, key features, features, benefits, capabilities, key capabilities",
        ),
    ])
});

/// The ways in which a sentence speaks of its own tool.
static SUBJECTS: LazyLock<Phrases> = LazyLock::new(|| {
    Phrases::new(&[(
        Topic::Other,
        "this tool, the tool, this function, this endpoint, this method, this command, this \
         operation, this api, this action, this parameter, this, it",
    )])
});

/// What follows such a subject, or stands without one.
static OPENINGS: LazyLock<Phrases> = LazyLock::new(|| {
    Phrases::new(&[
        (
            Topic::UseCase,
            "use this, use it, use when, use whenever, use for, use to, use case, used for, \
             used to, call this when, call this to, call this tool when, call this tool to, \
             you can use this, you can use it, when to use, reach for this, best for, best used, \
             can be used to, can be used for, should be used when, is designed, designed, \
             is intended for, is used for, is used to, allows you, allows users, allows for, \
             lets you, enables you",
        ),
        (
            Topic::Benefit,
            "useful, is useful, is particularly useful, is especially useful, particularly useful, \
             especially useful, good for, great for, is great for, ideal, is ideal, perfect for, \
             is perfect for, suitable for, helpful, is helpful, helps, can help, also helps, \
             is essential for, essential for",
        ),
        (
            Topic::Output,
            "returns, also returns, will return, can return, the response, response includes, \
             response contains, the result, results, the output, output includes, each result, \
             each entry includes, the returned, raises, provides, also provides, includes, shows, \
             displays",
        ),
        (
            Topic::Example,
            "for example, for instance, examples, usage example, prompt example",
        ),
        (
            Topic::Link,
            "see, refer to, for more, more information, more details, more info, learn more, \
             read more, documentation, docs, api docs, api reference, reference",
        ),
        (Topic::Family, "belongs to, is part of, is a part of"),
        (Topic::Praise, "handles"),
    ])
});

/// What the section that `label` introduces is about.
pub fn of_label(label: &Reading) -> Topic {
    if let Some((length, topic)) = WHOLE_LABELS.opening(&label.words)
        && length == label.words.len()
    {
        return topic;
    }
    let announced = LABELS.opening(&label.words).map(|(_, topic)| topic);
    match announced.unwrap_or_else(|| of_sentence(label)) {
        Topic::Example => Topic::Example,
        Topic::Praise | Topic::Family => Topic::Other,
        _ if label.has(PROHIBITION) => Topic::Other,
        topic => topic,
    }
}

pub fn of_sentence(sentence: &Reading) -> Topic {
    // A sentence that opens with `include_all` or `output` is about that parameter.
    if sentence.words.first().is_some_and(|word| word.has(LITERAL)) {
        return Topic::Other;
    }
    let subject = SUBJECTS.opening(&sentence.words).map_or(0, |it| it.0);
    let announced = OPENINGS.opening(&sentence.words[subject..]).map(|it| it.1);
    let merits = if subject > 0 { PRAISE | MERIT } else { PRAISE };
    let degrees =
        const { words::stems_of(["really", "very", "more", "most", "extremely", "highly"]) };
    let mut rest = sentence.words[subject..].iter();
    // "Runs a comprehensive cleanup" says what the tool does, whatever it thinks of that.
    let predicate = rest.find(|word| !word.is_filler() && !degrees.contains(&word.stem));
    match announced {
        Some(Topic::Praise) if !sentence.has(PRAISE | MERIT) => Topic::Other,
        Some(topic) => topic,
        None if predicate.is_some_and(|word| word.has(merits)) => Topic::Praise,
        None => Topic::Other,
    }
}

/// Whether a sentence tells the caller to do what, with an "s", the tool would be said to do.
pub fn is_order(sentence: &str) -> bool {
    let verb = words::spaced(sentence).next().unwrap_or_default();
    matches!(
        verb,
        "Provide" | "Include" | "Show" | "Display" | "Return" | "Raise" | "Handle"
    )
}

/// Whether a line is a speaker's turn in a made-up conversation.
pub fn is_turn(line: &str) -> bool {
    const SPEAKERS: [&str; 5] = ["user", "user_input", "human", "assistant", "prompt"];
    let line = line.trim_start_matches("<example>");
    let line = line.trim_start_matches(['-', '*', ' ', '\n']);
    line.split_once(':').is_some_and(|(speaker, _)| {
        let speaker = speaker.trim_end_matches('*');
        SPEAKERS.iter().any(|it| it.eq_ignore_ascii_case(speaker))
    })
}

/// Whether a sentence opens by pointing back at the one before it.
pub fn points_back(sentence: &Reading) -> bool {
    const POINTERS: [&str; 11] = [
        "it",
        "its",
        "they",
        "these",
        "those",
        "that",
        "otherwise",
        "or",
        "but",
        "then",
        "each",
    ];
    let opens = |word: &&str| sentence.opening(word).is_some();
    let is_bare_this = SUBJECTS
        .opening(&sentence.words)
        .is_some_and(|it| it.0 == 1);
    let takes_it = |verb| sentence.opening(verb).is_some();
    POINTERS.iter().any(opens)
        || is_bare_this
        || ["use it", "pass it", "use them"].into_iter().any(takes_it)
}
