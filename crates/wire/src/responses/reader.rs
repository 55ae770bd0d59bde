//! Reads a Responses round.

use super::items::{Item, Items};
use crate::{
    Api, Call, Failure, Json,
    json::members::{items, text},
    reply::{
        event::{Kind, Piece, Prose},
        heard::{Heard, Part, Progress, Reader},
        replay,
        stop::Stop,
    },
    sse,
};

#[derive(Default)]
pub(crate) struct ResponsesReader {
    keeps_prose: bool,
    items: Items,
    /// The response that ends the round.
    response: Option<Json>,
    stop: Stop,
    /// Whether the server added Chat's closing line, as some do.
    has_done: bool,
    retained: usize,
}

impl ResponsesReader {
    pub fn new(keeps_prose: bool) -> ResponsesReader {
        ResponsesReader {
            keeps_prose,
            ..ResponsesReader::default()
        }
    }

    /// Files an item that the stream gives whole.
    fn note_item(&mut self, item: &Json, index: Option<u64>, progress: Progress) -> Piece {
        self.retained += item.bytes().len() + size_of::<Item>();
        let position = match self.items.same_as(item, index, progress) {
            Some(position) if progress != Progress::Unannounced => {
                self.items.update(position, item, progress);
                position
            }
            _ => self.items.add(item, index, progress),
        };
        Piece {
            function: Call::read(Api::Responses, item).map(|call| call.name),
            ..self.piece(position, index)
        }
    }

    fn note_delta(&mut self, position: usize, kind: &str, delta: Option<Json>) {
        let is_kept = self.keeps_prose
            && matches!(
                kind,
                "response.output_text.delta" | "response.function_call_arguments.delta"
            );
        if let Some((delta, item)) = delta.filter(|_| is_kept).zip(self.items.get_mut(position)) {
            self.retained += delta.bytes().len();
            item.push_delta(&delta);
        }
    }

    fn note_ending(&mut self, status: &str, event: &Json) {
        let response = event.get("response").unwrap_or(Json::NULL);
        let output = response.get("output").unwrap_or(Json::NULL);
        for item in self.items.complete_from(&output) {
            self.note_item(&item, None, Progress::Unannounced);
        }
        (self.response, self.stop) = (Some(response.detached()), Stop::of(status));
    }

    fn piece(&self, position: usize, index: Option<u64>) -> Piece {
        Piece {
            position,
            index,
            is_call: self.items.is_call(position),
            is_prose: self.items.is_prose(position),
            function: None,
            is_held: false,
        }
    }
}

impl Reader for ResponsesReader {
    fn event(&mut self, event: &Json) -> Kind {
        if event.bytes() == sse::DONE {
            self.has_done = true;
            return Kind::Done;
        }
        let [kind, error, index, id, item, delta] =
            event.pick(["type", "error", "output_index", "item_id", "item", "delta"]);
        let (kind, index) = (text(&kind), index.and_then(|index| index.as_u64()));
        if kind == "error" || (kind.is_empty() && error.is_some()) {
            return Kind::Error(Failure::read(200, event.bytes()));
        }
        match (kind.strip_prefix("response."), item) {
            (Some(_), _) if self.is_over() => Kind::Ending,
            (Some("created" | "queued" | "in_progress"), _) => Kind::Opening,
            (Some(status @ ("completed" | "incomplete" | "failed")), _) => {
                self.note_ending(status, event);
                Kind::Ending
            }
            (Some("output_item.added"), Some(item)) => {
                Kind::Piece(self.note_item(&item, index, Progress::Added))
            }
            (Some("output_item.done"), Some(item)) => {
                Kind::Piece(self.note_item(&item, index, Progress::Done))
            }
            _ => match self.items.about(id.as_ref(), index) {
                Some(position) => {
                    self.note_delta(position, &kind, delta);
                    Kind::Piece(self.piece(position, index))
                }
                None => Kind::Other,
            },
        }
    }

    fn body(&mut self, body: &Json) -> Kind {
        let [output, status] = body.pick(["output", "status"]);
        for item in items(&output) {
            self.items.add(&item, None, Progress::Done);
        }
        self.stop = output.map_or_else(Stop::no_reply, |_| Stop::of(&text(&status)));
        self.response = Some(body.clone());
        Kind::Ending
    }

    fn added_text(&self, event: &Json) -> Option<Json> {
        let [Some(kind), Some(delta), logprobs] = event.pick(["type", "delta", "logprobs"]) else {
            return None;
        };
        let has_logprobs = logprobs.is_some_and(|it| it.bytes() != "[]");
        (kind.bytes().ends_with(b".delta\"") && !has_logprobs).then_some(delta)
    }

    fn prose(&self, event: &Json) -> Option<(Prose, Json)> {
        let [kind, delta] = event.pick(["type", "delta"]);
        match &*text(&kind) {
            "response.output_text.delta" => Some((Prose::Text, delta?)),
            "response.refusal.delta" => Some((Prose::Refusal, delta?)),
            _ => None,
        }
    }

    fn is_over(&self) -> bool {
        self.response.is_some()
    }

    fn may_get_done(&self) -> bool {
        !self.has_done
    }

    fn retained(&self) -> usize {
        self.retained
    }

    fn end(&mut self) -> Heard {
        let response = self.response.clone().unwrap_or(Json::NULL);
        let [id, usage, store] = response.pick(["id", "usage", "store"]);
        let part = |(position, item): (usize, &Item)| {
            let json = item.to_json();
            let call = Call::read(Api::Responses, &json);
            Part {
                progress: item.progress,
                ..Part::new(position, json, call)
            }
        };
        let parts: Vec<Part> = self.items.iter().enumerate().map(part).collect();
        Heard {
            id: id.and_then(|id| id.as_str().map(String::from)),
            usage,
            stop: self.stop.clone(),
            is_stored: store.is_none_or(|store| store.is_true()),
            awaits_client: replay::awaits_client(&parts),
            parts,
            ..Heard::default()
        }
    }
}
