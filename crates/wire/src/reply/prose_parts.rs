//! The blocks of a Messages round and the items of a Responses round that hold prose.

use super::{
    event::Prose,
    heard::{Heard, Part},
    stop::Stop,
};
use crate::{
    Api, Json,
    history::text_of,
    json::members::{filled, items},
    messages, responses,
};

/// Whether a block or an item is the text of an answer. A text with citations is left as it is.
pub(crate) fn is_text(part: &Json) -> bool {
    let [kind, citations] = part.pick(["type", "citations"]);
    kind.is_some_and(|kind| kind.is("message") || (kind.is("text") && citations.is_none()))
}

fn is_reasoning(part: &Json) -> bool {
    let mut kinds = ["thinking", "redacted_thinking", "reasoning"].into_iter();
    kinds.any(|kind| part.has_type(kind))
}

/// The words in those of the parts that `is_wanted`.
fn words(heard: &Heard, is_wanted: fn(&Json) -> bool) -> String {
    let mut words = String::new();
    for part in heard.parts.iter().filter(|part| is_wanted(&part.json)) {
        let [text, thinking, content, summary] =
            part.json.pick(["text", "thinking", "content", "summary"]);
        let inner = items(&content).chain(items(&summary));
        let strings = text
            .or(thinking)
            .into_iter()
            .chain(inner.filter_map(|it| it.get("text")));
        strings.for_each(|string| words += &string.as_str().unwrap_or_default());
    }
    words
}

pub(super) fn text(heard: &Heard) -> String {
    words(heard, is_text)
}

pub(super) fn reasoning(heard: &Heard) -> String {
    words(heard, is_reasoning)
}

/// A block or an item of the gateway's own.
pub(super) fn made(api: Api, prose: Prose, string: Json) -> Part {
    let json = match api {
        Api::Messages => messages::writer::prose_block(prose, string),
        _ => responses::prose::whole_item(prose, string),
    };
    Part {
        is_prose: true,
        ..Part::new(0, json, None)
    }
}

/// Puts `said` where the round's text was.
pub(super) fn replace(api: Api, heard: &mut Heard, said: impl Iterator<Item = (Prose, Json)>) {
    let first = heard.parts.iter().position(|part| part.is_prose);
    heard.parts.retain(|part| !part.is_prose);
    let at = first.unwrap_or(heard.parts.len());
    let parts = said.filter_map(|(prose, string)| Some(made(api, prose, filled(Some(string))?)));
    heard.parts.splice(at..at, parts);
    heard.is_rewritten = true;
}

/// Whether a round of any API has nothing for the client but reasoning.
pub(super) fn is_silent(heard: &Heard) -> bool {
    let is_blank = |content: Option<Json>| content.is_none_or(|it| text_of(&it).trim().is_empty());
    let says_nothing = |message: &Json| {
        let [content, refusal, audio, images, call] =
            message.pick(["content", "refusal", "audio", "images", "function_call"]);
        is_blank(content) && is_blank(refusal) && audio.or(images).or(call).is_none()
    };
    let is_empty = |Part { json, .. }: &Part| {
        let [text, content] = json.pick(["text", "content"]);
        let refuses = items(&content).any(|it| it.has_type("refusal"));
        is_reasoning(json) || (is_text(json) && !refuses && is_blank(text.or(content)))
    };
    !matches!(heard.stop, Stop::Sequence(_))
        && heard.parts.iter().all(is_empty)
        && heard.message.as_ref().is_none_or(says_nothing)
}
