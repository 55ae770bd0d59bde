//! A streamed Responses reply.

use std::collections::BTreeMap;

use super::{Outcome, Reader, Round, State, Usage, awaits_client, is_stored, outcome_of, spoken};
use crate::{Api, Call, Json, sse};

#[derive(Default)]
pub(super) struct ResponsesStream {
    round: Incoming,
    /// The items of earlier rounds that the client has been given.
    earlier: Vec<Json>,
    items_shown: u64,
    next_sequence: u64,
    /// The events that announce the response. They wait for the first item that the client may see: if a round shows
    /// nothing, the client never learns its id, and the id that it does learn needs no state to be continued.
    opening: Vec<Json>,
    is_open: bool,
}

#[derive(Default)]
struct Incoming {
    items: BTreeMap<u64, Item>,
    has_held: bool,
    /// The event that ends the round.
    ending: Option<Json>,
    has_failed: bool,
    /// Whether the server added Chat's closing line, as some do.
    has_done: bool,
}

struct Item {
    json: Json,
    /// Its index in the client's reply; `None` while it is held.
    shown_as: Option<u64>,
}

impl ResponsesStream {
    fn write(&mut self, state: &mut State, event: &Json, out: &mut Vec<u8>) {
        self.is_open = true;
        for event in std::mem::take(&mut self.opening).iter().chain([event]) {
            let mut event = event.edit();
            if let Some(response) = event
                .get("response")
                .map(|response| state.with_echo(response))
            {
                let id = state
                    .id
                    .get_or_insert_with(|| response.get("id").unwrap_or(Json::NULL).detached());
                event.set("response", response.with("id", id.clone()));
            }
            event.set("sequence_number", Json::of(&self.next_sequence));
            self.next_sequence = self.next_sequence.saturating_add(1);
            sse::write(
                out,
                event.get("type").and_then(Json::as_str).as_deref(),
                &event.to_json(),
            );
        }
    }

    fn note_item(&mut self, state: &mut State, index: u64, item: &Json) {
        state.retained += item.bytes().len() + size_of::<Item>();
        if let Some(known) = self.round.items.get_mut(&index) {
            known.json = item.detached();
            return;
        }
        let call = Call::read(Api::Responses, item);
        let is_held = call.is_some_and(|call| self.round.has_held || state.holds(&call.name));
        self.round.has_held |= is_held;
        self.round.items.insert(
            index,
            Item {
                json: item.detached(),
                shown_as: (!is_held).then_some(self.items_shown),
            },
        );
        self.items_shown += u64::from(!is_held);
    }

    fn shown(&self) -> impl Iterator<Item = &Json> {
        self.round
            .items
            .values()
            .filter(|item| item.shown_as.is_some())
            .map(|item| &item.json)
    }

    fn write_call(&mut self, state: &mut State, index: u64, call: &Call, out: &mut Vec<u8>) {
        let event = |kind: &str| {
            Json::object([("type", Json::of(kind)), ("output_index", Json::of(&index))])
        };
        let [id, name, arguments] = call
            .raw
            .pick(["id", "name", "arguments"])
            .map(|it| it.unwrap_or(Json::of("")));
        let begun = call
            .raw
            .with("arguments", Json::of(""))
            .with("status", Json::of("in_progress"));
        let of_arguments = |kind: &str| event(kind).with("item_id", id.clone());
        for event in [
            event("response.output_item.added").with("item", begun),
            of_arguments("response.function_call_arguments.delta").with("delta", arguments.clone()),
            of_arguments("response.function_call_arguments.done")
                .with("name", name)
                .with("arguments", arguments),
            event("response.output_item.done").with("item", call.raw.clone()),
        ] {
            self.write(state, &event, out);
        }
    }
}

impl Reader for ResponsesStream {
    fn read(&mut self, state: &mut State, event: Json, raw: &[u8], out: &mut Vec<u8>) {
        if event.bytes() == "[DONE]" && state.intercepts() {
            self.round.has_done = true;
            return;
        }
        let [kind, index, item, sequence, error] =
            event.pick(["type", "output_index", "item", "sequence_number", "error"]);
        let (kind, index) = (
            kind.as_ref().and_then(Json::as_str).unwrap_or_default(),
            index.and_then(|it| it.as_u64()),
        );
        let is_ending = matches!(
            &*kind,
            "response.completed" | "response.incomplete" | "response.failed"
        );
        if let Some(item) = item.filter(|_| kind.starts_with("response.output_item.")) {
            self.note_item(state, index.unwrap_or(0), &item);
        }
        self.round.has_failed |= kind == "error" || (kind.is_empty() && error.is_some());
        if is_ending {
            self.round.ending = Some(event.detached());
            // Some servers announce no items, and give them only here.
            let output = event
                .get("response")
                .and_then(|response| response.get("output"));
            let unannounced = output
                .filter(|_| self.round.items.is_empty())
                .unwrap_or(Json::NULL);
            (0..)
                .zip(unannounced.items())
                .for_each(|(index, item)| self.note_item(state, index, &item));
        }
        if !state.intercepts() || kind.is_empty() {
            if let Some(sequence) = sequence.and_then(|sequence| sequence.as_u64()) {
                self.next_sequence = sequence.saturating_add(1);
            }
            if is_ending {
                state.id = event
                    .get("response")
                    .and_then(|response| response.get("id"))
                    .map(|id| id.detached());
            }
            return out.extend_from_slice(raw);
        }
        if matches!(
            &*kind,
            "response.created" | "response.queued" | "response.in_progress"
        ) {
            self.opening
                .extend((!self.is_open && self.opening.len() < 8).then(|| event.detached()));
            return;
        }
        match index
            .and_then(|index| self.round.items.get(&index))
            .map(|item| item.shown_as)
        {
            _ if is_ending => {}
            Some(None) => {}
            Some(Some(shown_as)) => {
                self.write(state, &event.with("output_index", Json::of(&shown_as)), out)
            }
            None => self.write(state, &event, out),
        }
    }

    fn is_over(&self) -> bool {
        self.round.ending.is_some()
    }

    fn end_round(&mut self, _: &State, _: &mut Vec<u8>) -> Round {
        let response = self
            .round
            .ending
            .as_ref()
            .and_then(|event| event.get("response"))
            .unwrap_or(Json::NULL);
        let items: Vec<Json> = self
            .round
            .items
            .values()
            .map(|item| item.json.clone())
            .collect();
        let status = self
            .round
            .ending
            .as_ref()
            .and_then(|event| event.string("type"));
        let mut round = Round {
            id: response.string("id"),
            usage: response
                .get("usage")
                .map(|usage| Usage::read(Api::Responses, &usage)),
            outcome: match status {
                _ if self.round.has_failed => Outcome::Failed,
                Some(status) => outcome_of(status.trim_start_matches("response.")),
                None => Outcome::Cut,
            },
            awaits_client: items.iter().any(awaits_client),
            spoken: spoken(Api::Responses, &items, is_stored(&response)),
            ..Round::default()
        };
        for item in self.round.items.values() {
            let list = if item.shown_as.is_some() {
                &mut round.relayed
            } else {
                &mut round.held
            };
            list.extend(Call::read(Api::Responses, &item.json));
        }
        round
    }

    fn next_round(&mut self) {
        let shown: Vec<Json> = self.shown().cloned().collect();
        self.earlier.extend(shown);
        self.opening.clear();
        self.round = Incoming::default();
    }

    fn finish(&mut self, state: &mut State, calls: &[Call], out: &mut Vec<u8>) {
        let Some(event) = self.round.ending.take().filter(|_| state.intercepts()) else {
            return;
        };
        for (index, call) in (self.items_shown..).zip(calls) {
            self.write_call(state, index, call, out);
        }
        let mut response = state
            .ledger
            .settle(&event.get("response").unwrap_or(Json::NULL));
        if self.round.has_held || state.is_later_round() {
            let output = self
                .earlier
                .iter()
                .chain(self.shown())
                .chain(calls.iter().map(|call| &call.raw));
            response = response.with("output", Json::array(output));
        }
        self.write(state, &event.with("response", response), out);
        if self.round.has_done {
            out.extend_from_slice(b"data: [DONE]\n\n");
        }
    }

    fn fail(&mut self, state: &mut State, error: &Json, out: &mut Vec<u8>) {
        // The API documents a flat event, while its SDKs raise only on one with an `error` member; this is both.
        let error = error.get("error").unwrap_or_else(|| error.clone());
        let [code, message] = error
            .pick(["code", "message"])
            .map(|member| member.unwrap_or(Json::NULL));
        let members = [
            ("type", Json::of("error")),
            ("code", code),
            ("message", message),
            ("param", Json::NULL),
        ];
        self.write(state, &Json::object(members).with("error", error), out);
    }
}
