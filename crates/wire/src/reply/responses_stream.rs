//! A streamed Responses reply.

use super::{
    Ending, Reader, Round, State, Usage, outcome_of, replay,
    responses_items::{Item, Items, Stage},
};
use crate::{Api, Call, Json, sse};

#[derive(Default)]
pub(super) struct ResponsesStream {
    round: Incoming,
    /// The items of earlier rounds that the client has been given.
    earlier: Vec<Json>,
    items_shown: u64,
    next_sequence: u64,
    /// The events that announce the response. They wait for the first item that the client may see:
    /// if a round shows nothing, the client never learns its id, and the id that it does learn
    /// needs no state to be continued.
    opening: Vec<Json>,
    is_open: bool,
}

#[derive(Default)]
struct Incoming {
    items: Items,
    has_held: bool,
    /// The event that ends the round.
    ending: Option<Json>,
    has_failed: bool,
    /// Whether the server added Chat's closing line, as some do.
    has_done: bool,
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

    /// Files an item that the stream gives whole, and returns its position.
    fn note_item(
        &mut self,
        state: &mut State,
        item: &Json,
        index: Option<u64>,
        stage: Stage,
    ) -> usize {
        state.retained += item.bytes().len() + size_of::<Item>();
        let known = self.round.items.same_as(item, index, stage);
        if let Some(position) = known.filter(|_| stage != Stage::Unannounced) {
            self.round.items.update(position, item, stage);
            return position;
        }
        let call = Call::read(Api::Responses, item);
        let is_held = call.is_some_and(|call| self.round.has_held || state.holds(&call.name));
        self.round.has_held |= is_held;
        let shown_as = (!is_held).then_some(self.items_shown);
        self.items_shown += u64::from(!is_held);
        self.round.items.add(item, index, stage, shown_as)
    }

    /// Files what an event says of an item, and returns the item's position.
    fn note_event(
        &mut self,
        state: &mut State,
        kind: &str,
        members: [Option<Json>; 4],
    ) -> Option<usize> {
        let [index, id, item, delta] = members;
        let index = index.and_then(|index| index.as_u64());
        match (kind, item) {
            ("response.output_item.added", Some(item)) => {
                return Some(self.note_item(state, &item, index, Stage::Added));
            }
            ("response.output_item.done", Some(item)) => {
                return Some(self.note_item(state, &item, index, Stage::Done));
            }
            _ => {}
        }
        let position = self.round.items.about(id.as_ref(), index)?;
        let is_kept = state.intercepts()
            && matches!(
                kind,
                "response.output_text.delta" | "response.function_call_arguments.delta"
            );
        if let Some(delta) = delta.filter(|_| is_kept) {
            state.retained += delta.bytes().len();
            self.round.items.get_mut(position)?.push_delta(&delta);
        }
        Some(position)
    }

    fn note_ending(&mut self, state: &mut State, event: &Json) {
        self.round.ending = Some(event.detached());
        let response = event.get("response").unwrap_or(Json::NULL);
        let output = response.get("output").unwrap_or(Json::NULL);
        for item in self.round.items.complete_from(&output) {
            self.note_item(state, &item, None, Stage::Unannounced);
        }
    }

    fn shown(&self) -> impl Iterator<Item = Json> {
        let items = self.round.items.iter();
        items.filter(|it| it.shown_as.is_some()).map(Item::to_json)
    }

    /// Announces and ends the items for which the server did not, before ours are put after them.
    fn close_items(&mut self, state: &mut State, out: &mut Vec<u8>) {
        let mut events = Vec::new();
        for item in self.round.items.iter() {
            let kinds: &[&str] = match item.stage {
                Stage::Unannounced => &["response.output_item.added", "response.output_item.done"],
                Stage::Added => &["response.output_item.done"],
                Stage::Done => &[],
            };
            for kind in kinds.iter().filter(|_| item.shown_as.is_some()) {
                events.push(Json::object([
                    ("type", Json::of(kind)),
                    ("output_index", Json::of(&item.shown_as)),
                    ("item", item.to_json()),
                ]));
            }
        }
        for event in events {
            self.write(state, &event, out);
        }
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
        if event.bytes() == "[DONE]" {
            self.round.has_done = true;
            return out.extend_from_slice(if state.intercepts() { b"" } else { raw });
        }
        let [kind, sequence, error, about_item @ ..] = event.pick([
            "type",
            "sequence_number",
            "error",
            "output_index",
            "item_id",
            "item",
            "delta",
        ]);
        let kind = kind.as_ref().and_then(Json::as_str).unwrap_or_default();
        let is_ending = matches!(
            &*kind,
            "response.completed" | "response.incomplete" | "response.failed"
        );
        let position = self.note_event(state, &kind, about_item);
        self.round.has_failed |= kind == "error" || (kind.is_empty() && error.is_some());
        if is_ending && self.round.ending.is_none() {
            self.note_ending(state, &event);
            if self.round.has_held || (state.intercepts() && state.is_later_round()) {
                self.close_items(state, out);
            }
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
        let item = position.and_then(|position| self.round.items.get_mut(position));
        match item.map(|item| item.shown_as) {
            _ if is_ending => {}
            Some(None) => {}
            Some(Some(shown_as)) => {
                self.write(state, &event.with("output_index", Json::of(&shown_as)), out)
            }
            None => self.write(state, &event, out),
        }
    }

    fn added_text(&self, _: &State, event: &Json) -> Option<Json> {
        let [Some(kind), Some(delta), logprobs] = event.pick(["type", "delta", "logprobs"]) else {
            return None;
        };
        let has_logprobs = logprobs.is_some_and(|it| it.bytes() != "[]");
        (kind.bytes().ends_with(b".delta\"") && !has_logprobs).then_some(delta)
    }

    fn number_from(&mut self, sequence: u64) {
        self.next_sequence = sequence;
    }

    fn is_over(&self) -> bool {
        self.round.ending.is_some()
    }

    fn may_get_done(&self) -> bool {
        !self.round.has_done
    }

    fn end_round(&mut self, _: &State, _: &mut Vec<u8>) -> Round {
        let response = self
            .round
            .ending
            .as_ref()
            .and_then(|event| event.get("response"))
            .unwrap_or(Json::NULL);
        let items: Vec<Json> = self.round.items.iter().map(Item::to_json).collect();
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
            written_usage: response.get("usage"),
            ending: match status {
                _ if self.round.has_failed => Ending::Failed,
                Some(status) => outcome_of(status.trim_start_matches("response.")),
                None => Ending::Cut,
            },
            awaits_client: replay::awaits_client(&items),
            spoken: replay::parts(Api::Responses, &items, replay::is_stored(&response)),
            ..Round::default()
        };
        for (item, json) in self.round.items.iter().zip(&items) {
            let list = if item.shown_as.is_some() {
                &mut round.relayed
            } else {
                &mut round.held
            };
            list.extend(Call::read(Api::Responses, json));
        }
        round
    }

    fn next_round(&mut self) {
        let shown: Vec<Json> = self.shown().collect();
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
            let shown: Vec<Json> = self.shown().collect();
            let delivered = calls.iter().map(|call| &call.raw);
            let output = self.earlier.iter().chain(&shown).chain(delivered);
            response = response.with("output", Json::array(output));
        }
        self.write(state, &event.with("response", response), out);
        if self.round.has_done {
            out.extend_from_slice(b"data: [DONE]\n\n");
        }
    }

    fn fail(&mut self, state: &mut State, error: &Json, out: &mut Vec<u8>) {
        // The API documents a flat event, while its SDKs raise only on one with an `error` member;
        // this is both.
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
