//! Writes an item of text or reasoning, for the writer and the relay alike.

use super::{events::Events, names::names};
use crate::{Json, json::members::present, reply::event::Prose};

/// An item whose events are being written.
pub(super) struct ProseItem {
    pub prose: Prose,
    pub index: u64,
    id: Json,
    /// The members by which an event points into it.
    place: String,
}

impl ProseItem {
    pub fn open(
        prose: Prose,
        id: Json,
        index: u64,
        events: &mut Events,
        out: &mut Vec<u8>,
    ) -> Self {
        let (id_text, part_place) = (id.text(), names(prose).place);
        let open = ProseItem {
            place: format!(r#","item_id":{id_text},"output_index":{index}{part_place}"#),
            prose,
            index,
            id,
        };
        if !events.is_silent {
            events.item_added(
                index,
                &item(prose, &open.id, Json::literal("[]"), "in_progress"),
                out,
            );
            let part = part(prose, Json::EMPTY_STRING);
            open.write(
                names(prose).part_added,
                [br#","part":"#, part.bytes()],
                events,
                out,
            );
        }
        open
    }

    pub fn add(&self, string: &Json, events: &mut Events, out: &mut Vec<u8>) {
        let key: &[u8] = match self.prose {
            Prose::Text => br#","logprobs":[],"delta":"#,
            _ => br#","delta":"#,
        };
        self.write(names(self.prose).delta, [key, string.bytes()], events, out);
    }

    /// Ends its one part, and returns the item, which is yet to be announced as done.
    pub fn close(&self, whole: Json, status: &str, events: &mut Events, out: &mut Vec<u8>) -> Json {
        let key: &[u8] = match self.prose {
            Prose::Text => br#","logprobs":[],"text":"#,
            Prose::Refusal => br#","refusal":"#,
            Prose::Reasoning(_) => br#","text":"#,
        };
        let names = names(self.prose);
        self.write(names.done, [key, whole.bytes()], events, out);
        let part = part(self.prose, whole);
        self.write(names.part_done, [br#","part":"#, part.bytes()], events, out);
        item(self.prose, &self.id, Json::array([&part]), status)
    }

    fn write(&self, kind: &str, [key, value]: [&[u8]; 2], events: &mut Events, out: &mut Vec<u8>) {
        events.write(kind, [self.place.as_bytes(), key, value], out);
    }
}

/// What the id of an item of this kind starts with.
pub(super) fn prefix(prose: Prose) -> &'static str {
    match prose {
        Prose::Reasoning(_) => "rs",
        _ => "msg",
    }
}

/// An id for an item that no stored response has.
pub(crate) fn fresh_id(prose: Prose) -> Json {
    Json::of(&format!("{}_{}", prefix(prose), crate::call::new_id()))
}

pub(crate) fn whole_item(prose: Prose, whole: Json) -> Json {
    item(
        prose,
        &fresh_id(prose),
        Json::array([&part(prose, whole)]),
        "completed",
    )
}

pub(super) fn reasoning_item(id: &Json, summary: Json, sealed: Json) -> Json {
    Json::object([
        ("id", id.clone()),
        ("type", Json::of("reasoning")),
        ("summary", summary),
        ("encrypted_content", sealed),
    ])
}

fn item(prose: Prose, id: &Json, parts: Json, status: &str) -> Json {
    if let Prose::Reasoning(field) = prose {
        return reasoning_item(id, parts, field.signature());
    }
    Json::object([
        ("id", id.clone()),
        ("type", Json::of("message")),
        ("role", Json::of("assistant")),
        ("status", Json::of(status)),
        ("content", parts),
    ])
}

fn part(prose: Prose, text: Json) -> Json {
    let [kind, key] = names(prose).part;
    let annotations = (prose == Prose::Text).then_some(Json::literal("[]"));
    present([
        ("type", Some(Json::of(kind))),
        (key, Some(text)),
        ("annotations", annotations),
    ])
}
