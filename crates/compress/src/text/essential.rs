//! Chooses the sentences that stay, keeping a list together with the line that introduces it.

use std::borrow::Cow;

use super::sentences::{self, Kind, Sentence};
use super::{cues, examples, words};
use crate::json::{Json, Object};

/// A parameter's opening sentence stays when it has this many words that its names and schema do not give.
const INFORMATIVE_WORDS: usize = 6;
/// Bounds the comparison of a sentence with a long enum.
const MAX_KNOWN_WORDS: usize = 256;

/// What a section is about, from the line that introduces it.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Examples,
    /// What comes back, which does not help to make the call.
    Results,
    Other,
}

fn topic(sentence: &Sentence) -> Topic {
    let opening = words::split(sentence.text).take(3).map(str::to_ascii_lowercase);
    for (position, word) in opening.enumerate() {
        match word.as_str() {
            "example" | "examples" if sentence.introduces() || position == 0 => return Topic::Examples,
            "returns" | "raises" | "response" | "responses" | "errors" if sentence.is_label() => return Topic::Results,
            _ => {}
        }
    }
    Topic::Other
}

/// For each sentence, the position of the line that introduces its list or section.
fn introductions(sentences: &[Sentence]) -> Vec<Option<usize>> {
    let mut open: Option<usize> = None;
    let mut found = Vec::with_capacity(sentences.len());
    for (position, sentence) in sentences.iter().enumerate() {
        if let Some(intro) = open.filter(|intro| intro + 1 < position) {
            let leaves_list =
                sentence.opens_line() && sentences[intro + 1].kind == Kind::Item && sentence.gap.ends_with('\n');
            let is_new_section = sentence.introduces() && sentence.kind != Kind::Item && sentence.gap.ends_with('\n');
            if is_new_section || (sentence.kind == Kind::Prose && (sentence.opens_paragraph() || leaves_list)) {
                open = None;
            }
        }
        found.push(open);
        if sentence.introduces() && (open.is_none() || sentence.kind == Kind::Heading) {
            open = Some(position);
        }
    }
    found
}

/// Joins the sentences that `needed` picks, with the fenced blocks and the context that they need.
fn select(sentences: &[Sentence], texts: &[Cow<str>], drop_examples: bool, needed: impl Fn(usize) -> bool) -> String {
    let introductions = introductions(sentences);
    let wanted: Vec<bool> = (0..sentences.len()).map(needed).collect();
    let mut keep = vec![false; sentences.len()];
    let (mut has_fence, mut line_start) = (false, 0);
    for (position, sentence) in sentences.iter().enumerate() {
        let intro = introductions[position];
        let is_fence = sentence.kind == Kind::Fence;
        line_start = if sentence.opens_line() { position } else { line_start };
        keep[position] = match intro.map(|intro| topic(&sentences[intro])) {
            // The first fenced example may be the only statement of a grammar.
            Some(Topic::Examples) if drop_examples => is_fence && !has_fence,
            Some(Topic::Examples) => true,
            Some(Topic::Results) => position == 1 && wanted[1],
            _ => is_fence || wanted[position] || (position == line_start && intro.is_some_and(|intro| wanted[intro])),
        };
        if keep[position] {
            has_fence |= is_fence;
            keep[line_start] |= sentences[line_start].kind == Kind::Item;
            if let Some(intro) = intro {
                keep[intro] = true;
            }
        }
    }
    // A label whose section is gone introduces nothing.
    let mut has_content = vec![false; sentences.len()];
    (0..keep.len()).filter(|&at| keep[at]).filter_map(|at| introductions[at]).for_each(|at| has_content[at] = true);
    let is_dangling =
        |at: usize| sentences[at].is_label() && introductions.get(at + 1) == Some(&Some(at)) && !has_content[at];
    join(sentences, texts, |at| keep[at] && !is_dangling(at))
}

pub fn join(sentences: &[Sentence], texts: &[Cow<str>], keep: impl Fn(usize) -> bool) -> String {
    let (mut out, mut new_line) = (String::new(), false);
    for (position, (sentence, text)) in sentences.iter().zip(texts).enumerate() {
        new_line |= sentence.opens_line();
        if keep(position) && !text.is_empty() {
            sentences::push(&mut out, sentence, text, std::mem::take(&mut new_line));
        }
    }
    out
}

/// The text of each sentence, less its spare examples when `drop_examples` is set.
pub fn texts<'t>(sentences: &[Sentence<'t>], drop_examples: bool, values_are_listed: bool) -> Vec<Cow<'t, str>> {
    let text = |sentence: &Sentence<'t>| match sentence.kind {
        Kind::Prose | Kind::Item if drop_examples => examples::trim(sentence.text, values_are_listed),
        _ => sentence.text.into(),
    };
    sentences.iter().map(text).collect()
}

/// A whole text less its examples, if it has any to spare.
pub fn without_examples(text: &str, values_are_listed: bool) -> Option<String> {
    let sentences = sentences::split(text);
    let texts = texts(&sentences, true, values_are_listed);
    let introductions = introductions(&sentences);
    let first_fence = sentences.iter().position(|sentence| sentence.kind == Kind::Fence);
    let spared = first_fence.and_then(|at| introductions[at]);
    let in_examples = |at: usize| {
        let intro = introductions[at].unwrap_or(at);
        intro > 0
            && Some(intro) != spared
            && sentences[intro].introduces()
            && topic(&sentences[intro]) == Topic::Examples
    };
    let changes = (0..sentences.len()).any(|at| in_examples(at) || texts[at] != sentences[at].text);
    changes.then(|| join(&sentences, &texts, |at| !in_examples(at)))
}

/// The `leading` sentences of a tool's description, and those that say how it has to be called.
pub fn of_tool(text: &str, leading: &[usize], drop_examples: bool) -> String {
    let sentences = sentences::split(text);
    let texts = texts(&sentences, drop_examples, false);
    select(&sentences, &texts, drop_examples, |position| {
        let text = &*texts[position];
        let cues = cues::find(text);
        let is_about_results = text.starts_with("Returns ") || text.starts_with("Results ");
        let is_about_input = cues.form || cues.default || (cues.bound && cues.literal);
        leading.contains(&position)
            || cues.rule
            || (is_about_input && !is_about_results)
            || (!drop_examples && examples::marker(text).is_some())
    })
}

/// A parameter, and what can be told of it without its description.
pub struct Parameter<'p> {
    pub tool: &'p str,
    pub name: &'p str,
    pub schema: &'p Object<'p>,
}

impl Parameter<'_> {
    fn values(&self) -> &[Json<'_>] {
        let listed = self.schema.get("enum").or_else(|| self.schema.object("items")?.get("enum"));
        listed.map_or(&[], Json::items)
    }

    pub fn lists_values(&self) -> bool {
        !self.values().is_empty()
    }

    /// The stems of everything that the schema states.
    fn stated_words(&self) -> Vec<String> {
        let mut stated = String::new();
        let mut add = |words: &str, value: &Json| stated.extend([words, " ", &value.to_string(), " "]);
        for (keyword, value) in self.schema.iter() {
            match keyword {
                "default" => add("default", value),
                "minimum" | "minLength" | "minItems" => add("min least", value),
                "maximum" | "maxLength" | "maxItems" => add("max most", value),
                "format" => add("format", value),
                _ => {}
            }
        }
        for (position, value) in self.values().iter().take(MAX_KNOWN_WORDS).enumerate() {
            add(if position == 0 { "one must either valid allowed possible options" } else { "" }, value);
        }
        let mut stems = words::stems(&stated);
        stems.truncate(MAX_KNOWN_WORDS);
        stems
    }

    /// Whether `sentence` gives the same default as the schema.
    fn repeats_default(&self, sentence: &str) -> bool {
        let Some(default) = self.schema.get("default") else { return false };
        let default = default.to_string();
        let word = words::split(&default).next();
        word.is_some_and(|word| words::split(sentence).any(|other| other.eq_ignore_ascii_case(word)))
    }
}

/// What a caller cannot guess from a parameter's name and schema. It may be nothing.
pub fn of_parameter(text: &str, parameter: &Parameter, drop_examples: bool) -> String {
    let sentences = sentences::split(text);
    let mut texts = texts(&sentences, drop_examples, parameter.lists_values());
    let (name, tool, stated) = (words::stems(parameter.name), words::stems(parameter.tool), parameter.stated_words());
    let among =
        |known: &[String], stem: &str| known.iter().take(MAX_KNOWN_WORDS).any(|word| words::are_alike(word, stem));
    for (text, _) in texts.iter_mut().zip(&sentences).filter(|(_, sentence)| sentence.kind != Kind::Fence) {
        drop_restating_asides(text, |aside| words::stems(aside).iter().all(|stem| among(&stated, stem)));
    }
    select(&sentences, &texts, drop_examples, |position| {
        let (sentence, text) = (&sentences[position], &*texts[position]);
        let stems = words::stems(text);
        let news = stems.iter().filter(|stem| ![&name, &tool, &stated].iter().any(|known| among(known, stem))).count();
        if news == 0 {
            // A bare "Options:" says nothing itself, and its list says it all.
            return sentence.introduces();
        }
        let cues = cues::find(text);
        let is_named = name.iter().take(MAX_KNOWN_WORDS).any(|word| among(&stems, word));
        cues.rule
            || cues.form
            || cues.literal
            || (cues.default && !parameter.repeats_default(text))
            || examples::marker(text).is_some()
            || sentence.kind == Kind::Item
            || text.contains(": ")
            || (position == 0 && (!is_named || news >= INFORMATIVE_WORDS))
    })
}

/// Removes bracketed asides such as `(optional)` or `(default: 10)` for which `restates` holds.
fn drop_restating_asides(text: &mut Cow<str>, restates: impl Fn(&str) -> bool) {
    if !text.contains('(') {
        return;
    }
    let mut out = String::with_capacity(text.len());
    for part in text.split_inclusive(')') {
        let aside = part.strip_suffix(')').and_then(|part| part.rsplit_once('('));
        let stands_apart = |before: &str| before.ends_with(' ') || (before.is_empty() && out.is_empty());
        match aside {
            Some((before, aside)) if stands_apart(before) && aside.contains(char::is_alphabetic) && restates(aside) => {
                out.push_str(before.trim_end());
            }
            _ => out.push_str(part),
        }
    }
    *text = out.trim_start().to_owned().into();
}
