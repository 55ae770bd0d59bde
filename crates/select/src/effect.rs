//! Whether a tool only reads, as far as its definition shows.
//!
//! Most reading verbs are also nouns (`view_create`), so no word decides alone. The name and the
//! description must agree, and neither they nor the schema may add a second action.

use std::sync::LazyLock;

use serde_json::Value;

use crate::glossary::suggested;
use crate::namespaces::is_action;
use crate::words::{Term, distinct_terms, head, is_stop_word, spaced};

const READ_BYTES: usize = 2000;

type Words = LazyLock<Vec<Term>>;

pub(crate) static READING: Words = Words::new(|| {
    distinct_terms(
        "get read list search find fetch describe show view retrieve lookup look count inspect \
         display calculate compute estimate return",
    )
});
pub(crate) static DESTROYING: Words = Words::new(|| {
    distinct_terms("delete remove drop uninstall stop destroy purge erase wipe terminate revoke")
});
/// A tool with one of these in its name does whatever it is told.
pub(crate) static RUNNING: Words =
    Words::new(|| distinct_terms("execute exec run sql evaluate query"));

/// These read too, but say little of how a tool ranks.
static INSPECTING: Words = Words::new(|| {
    distinct_terms(
        "check query peek compare browse explain provide summarize locate determine indicate recommend parse analyze",
    )
});
static CHANGING: Words = Words::new(|| {
    distinct_terms(
        "add append apply assign book cancel change clear close copy create disable edit enable \
         execute import insert install merge modify move patch post push put register rename \
         replace reset run save send set start submit sync update upload write",
    )
});
/// What a description says of a read that leaves something changed.
static SIDE_EFFECTS: Words = Words::new(|| {
    distinct_terms(
        "delete remove erase purge destroy consume overwrite irreversible permanently undone \
         charge mark acknowledge invalidate",
    )
});

const JOINING: [&str; 4] = ["and", "or", "then", ","];
/// These start an object, so the word before them is a verb or a preposition.
const DETERMINERS: [&str; 9] = [
    "the", "a", "an", "it", "them", "its", "their", "every", "each",
];
const PREPOSITIONS: [&str; 8] = ["of", "for", "in", "on", "about", "from", "by", "with"];
/// With one of these a verb means something else, as in "check out".
const PARTICLES: [&str; 3] = ["out", "off", "back"];
/// What descriptions put before their verb, as in "Use this tool to list".
const LEAD_IN: [&str; 7] = ["use", "this", "tool", "tools", "function", "to", "for"];

/// Parameters that hold a program, or say what is to be done.
const PROGRAMS: [&str; 5] = ["sql", "command", "cmd", "script", "statement"];
const SWITCHES: [&str; 5] = ["action", "actions", "operation", "op", "method"];

/// Whether a call to the tool changes nothing. In doubt it may.
///
/// `name` is without its namespace, `summary` is the sentence that says what the tool does, and
/// `parameters` is its schema.
pub fn only_reads(name: &str, summary: &str, description: &str, parameters: &str) -> bool {
    // A label may stand before the verb, as in "Wiki | Get a page".
    let summary = summary.split_once(" | ").map_or(summary, |(_, it)| it);
    let [name, summary, description] = [name, summary, description].map(words_of);
    let lead_in = summary
        .iter()
        .take_while(|it| LEAD_IN.contains(&it.as_str()));
    let summary = &summary[lead_in.count()..];

    let verb_of_name = name.iter().find(|it| is_action(it) || reads(it));
    // A tool's text returns a result, but its name returns goods.
    let name_reads = verb_of_name.map(|verb| reads(verb) && verb != "return");
    let is_agreed = match summary {
        _ if has_other_sense(summary) => false,
        [verb, ..] if reads(verb) => name_reads != Some(false),
        _ if name.iter().any(|it| changes(it)) => false,
        [first, ..] if !first.is_ascii() => {
            name_reads == Some(true) && !changes_in_translation(summary)
        }
        _ => name_reads == Some(true) && !opens_with_verb(summary),
    };
    is_agreed
        && !joins_action(&name)
        && !joins_action(summary)
        && !has_side_effect(&name)
        && !has_side_effect(&description)
        && !takes_orders(parameters)
}

/// In lower case, with each comma as a word.
fn words_of(text: &str) -> Vec<String> {
    let clauses = Vec::from_iter(head(text, READ_BYTES).split(',').map(spaced));
    let text = clauses.join(" , ").to_lowercase();
    text.split_whitespace().map(str::to_owned).collect()
}

fn is_among(word: &str, lists: &[&Words]) -> bool {
    let is_listed = |term: &Term| lists.iter().any(|list| list.contains(term));
    distinct_terms(word).iter().any(is_listed)
}

fn reads(word: &str) -> bool {
    is_among(word, &[&READING, &INSPECTING])
}

fn changes(word: &str) -> bool {
    is_among(word, &[&CHANGING, &DESTROYING])
}

fn is_determiner(word: &str) -> bool {
    DETERMINERS.contains(&word)
}

/// Whether what follows a reading verb makes it another: "check in", "list a flat for sale".
fn has_other_sense(summary: &[String]) -> bool {
    let [verb, next, rest @ ..] = summary else {
        return false;
    };
    match (verb.trim_end_matches('s'), next.as_str()) {
        ("check", "in") => true,
        // One thing makes no list, unless something of it is listed: "list a user's rooms".
        ("list", "a" | "an") => !rest.iter().any(|word| word.ends_with('s')),
        _ => PARTICLES.contains(&next.as_str()),
    }
}

/// Whether a summary may tell of an action, rather than name a result ("Details of a room").
fn opens_with_verb(summary: &[String]) -> bool {
    let Some(first) = summary.first() else {
        return false;
    };
    let next = summary.get(1).map_or("", String::as_str);
    let is_third_person = first.ends_with('s') && !PREPOSITIONS.contains(&next);
    changes(first) || is_determiner(next) || is_third_person
}

/// Of another language's sentence, only the words in the glossary can be read.
fn changes_in_translation(summary: &[String]) -> bool {
    let english = suggested(&distinct_terms(&summary.join(" ")));
    let has = |list: &Words| english.iter().any(|term| list.contains(term));
    has(&CHANGING) || has(&DESTROYING)
}

/// Whether a verb that does not read follows the first: "find and replace", "gets it, then locks it".
fn joins_action(words: &[String]) -> bool {
    let is_inflected = words.first().is_some_and(|verb| verb.ends_with('s'));
    let is_verb = |at: usize, word: &str| {
        let has_object = words.get(at + 1).is_some_and(|next| is_determiner(next));
        let is_grammar = is_stop_word(word) || word == "including";
        // "List builds and runs" has a plural where "Lists and runs builds" has a verb.
        let agrees = word.ends_with('s') == is_inflected && !word.ends_with("ed");
        (has_object && !is_grammar && !reads(word)) || (agrees && changes(word))
    };
    let mut joints = (1..words.len()).filter(|at| JOINING.contains(&words[at - 1].as_str()));
    joints.any(|at| is_verb(at, &words[at]))
}

fn has_side_effect(words: &[String]) -> bool {
    (0..words.len()).any(|at| {
        let (word, before) = (&words[at], at.checked_sub(1).map_or("", |at| &words[at]));
        // In "list the charges" and "search deleted files" it is what is read.
        let is_object = (is_determiner(before) || reads(before)) && word.ends_with(['s', 'd']);
        !is_object && is_among(word, &[&SIDE_EFFECTS])
    })
}

/// Whether the arguments decide what the tool does.
fn takes_orders(parameters: &str) -> bool {
    let schema: Value = serde_json::from_str(parameters).unwrap_or_default();
    let properties = &schema["properties"];
    let may_change = |name: &str| match properties[name]["enum"].as_array() {
        Some(choices) => choices.iter().filter_map(Value::as_str).any(|choice| {
            let words = words_of(choice);
            words.first().is_some_and(|verb| changes(verb))
        }),
        // Without an address, a method is one of calculation.
        None => name != "method" || properties.get("url").is_some(),
    };
    let has = |name: &&str| properties.get(name).is_some();
    PROGRAMS.iter().any(has) || SWITCHES.into_iter().filter(has).any(may_change)
}
