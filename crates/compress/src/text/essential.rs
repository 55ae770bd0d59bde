//! Chooses the sentences that stay, keeping a list together with the line that introduces it.

use std::borrow::Cow;

use super::examples::Keep;
use super::sentences::{self, Kind, Sentence};
use super::{clauses, cues, examples, shapes, words};

/// What a section is about, from the line that introduces it.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Examples,
    /// What comes back, which does not help to make the call.
    Results,
    Other,
}

fn topic(sentence: &Sentence) -> Topic {
    if !sentence.introduces() {
        return Topic::Other;
    }
    let opening = words::split(sentence.text)
        .take(3)
        .map(str::to_ascii_lowercase);
    for word in opening {
        match word.as_str() {
            "example" | "examples" => return Topic::Examples,
            "returns" | "raises" | "response" | "responses" | "errors" if sentence.is_label() => {
                return Topic::Results;
            }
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
            let leaves_list = sentence.opens_line()
                && sentences[intro + 1].kind == Kind::Item
                && sentence.gap.ends_with('\n');
            let is_new_section = sentence.introduces()
                && sentence.kind != Kind::Item
                && sentence.gap.ends_with('\n');
            if is_new_section
                || (sentence.kind == Kind::Prose && (sentence.opens_paragraph() || leaves_list))
            {
                open = None;
            }
        }
        found.push(open);
        // "Never use this to start" runs on into its list without a colon.
        let runs_on = sentence.kind == Kind::Prose
            && position > 0
            && sentence.text.ends_with(char::is_alphabetic)
            && sentences
                .get(position + 1)
                .is_some_and(|next| next.kind == Kind::Item);
        if (sentence.introduces() || runs_on) && (open.is_none() || sentence.kind == Kind::Heading)
        {
            open = Some(position);
        }
    }
    found
}

/// Joins the sentences that are `wanted`, with the fenced blocks and the context that they need.
pub fn select(
    sentences: &[Sentence],
    texts: &[Cow<str>],
    drop_examples: bool,
    wanted: &[bool],
) -> String {
    let introductions = introductions(sentences);
    let topics: Vec<Topic> = sentences.iter().map(topic).collect();
    let mut keep = vec![false; sentences.len()];
    let (mut has_fence, mut line_start, mut in_wanted_list) = (false, 0, false);
    for (position, sentence) in sentences.iter().enumerate() {
        let intro = introductions[position];
        let is_fence = sentence.kind == Kind::Fence;
        line_start = if sentence.opens_line() {
            position
        } else {
            line_start
        };
        keep[position] = match intro.map(|intro| topics[intro]) {
            // The first fenced example may be the only statement of a grammar.
            Some(Topic::Examples) if drop_examples => is_fence && !has_fence,
            Some(Topic::Examples) => true,
            Some(Topic::Results) => position == 1 && wanted[1],
            _ if in_wanted_list && sentence.kind == Kind::Item => true,
            _ => {
                is_fence
                    || wanted[position]
                    || (position == line_start && intro.is_some_and(|intro| wanted[intro]))
            }
        };
        // A list inside a section, such as one argument's options under "Args:", stays with its own opening line.
        if sentence.kind != Kind::Item && (sentence.opens_line() || sentence.introduces()) {
            in_wanted_list = keep[position] && wanted[position] && sentence.introduces();
        }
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
    (0..keep.len())
        .filter(|&at| keep[at])
        .filter_map(|at| introductions[at])
        .for_each(|at| has_content[at] = true);
    let is_dangling = |at: usize| {
        sentences[at].is_label() && introductions.get(at + 1) == Some(&Some(at)) && !has_content[at]
    };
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

/// The text of each sentence, with only the examples to `keep`.
pub fn texts<'t>(sentences: &[Sentence<'t>], keep: Keep) -> Vec<Cow<'t, str>> {
    let text = |sentence: &Sentence<'t>| match sentence.kind {
        Kind::Prose | Kind::Item => examples::trim(sentence.text, keep),
        _ => sentence.text.into(),
    };
    sentences.iter().map(text).collect()
}

/// A whole text less its examples, if it has any to spare.
pub fn without_examples(text: &str) -> Option<String> {
    let sentences = sentences::split(text);
    let texts = texts(&sentences, Keep::Nothing);
    let introductions = introductions(&sentences);
    let topics: Vec<Topic> = sentences.iter().map(topic).collect();
    let first_fence = sentences
        .iter()
        .position(|sentence| sentence.kind == Kind::Fence);
    let spared = first_fence.and_then(|at| introductions[at]);
    let in_examples = |at: usize| {
        let intro = introductions[at].unwrap_or(at);
        intro > 0 && Some(intro) != spared && topics[intro] == Topic::Examples
    };
    let changes = (0..sentences.len()).any(|at| in_examples(at) || texts[at] != sentences[at].text);
    changes.then(|| join(&sentences, &texts, |at| !in_examples(at)))
}

/// The `leading` sentences of a tool's description, and those that say how it has to be called.
pub fn of_tool(text: &str, leading: &[usize], drop_examples: bool) -> String {
    let sentences = sentences::split(text);
    let mut texts = texts(
        &sentences,
        if drop_examples {
            Keep::Telling
        } else {
            Keep::All
        },
    );
    for (position, text) in texts.iter_mut().enumerate() {
        if !leading.contains(&position) && sentences[position].kind != Kind::Fence {
            clauses::drop_reason(text);
        }
    }
    let is_wanted = |position: usize| {
        let text = &*texts[position];
        let cues = cues::find(text);
        let input = shapes::before_result(text);
        let stated = if input.len() == text.len() {
            cues
        } else {
            cues::find(input)
        };
        let offers_values = stated.literal
            && cues::offers_values(input)
            && examples::marker(text).is_none()
            && !text.contains('{');
        let is_about_input = stated.form
            || stated.default
            || offers_values
            || (stated.bound && cues.literal)
            || shapes::states_unit_or_choice(input)
            || shapes::states_pattern(input);
        leading.contains(&position)
            || ((cues.rule || is_about_input) && !cues::is_advice(text))
            || (!drop_examples && examples::marker(text).is_some())
    };
    select(
        &sentences,
        &texts,
        drop_examples,
        &(0..sentences.len()).map(is_wanted).collect::<Vec<_>>(),
    )
}
