//! A streamed Messages reply.

use std::collections::BTreeMap;

use super::{Ending, Reader, Round, State, Usage, corrected_reason, outcome_of, replay};
use crate::{Api, Call, Json, json::Growing, sse};

/// More members than any provider sends.
const MAX_MEMBERS: usize = 64;

#[derive(Default)]
pub(super) struct MessagesStream {
    round: Incoming,
    /// How many blocks the client has been given.
    blocks_shown: u64,
}

#[derive(Default)]
struct Incoming {
    blocks: Vec<Block>,
    /// The latest block at each index. Some servers use an index twice.
    positions: BTreeMap<u64, usize>,
    container: Option<Json>,
    /// The usage of `message_start`, updated by `message_delta`.
    usage: Option<Json>,
    id: Option<String>,
    outcome: Option<Ending>,
    has_held: bool,
    has_relayed_calls: bool,
    held_delta: Option<Json>,
    is_stopped: bool,
}

struct Block {
    start: Json,
    /// Its index in the client's reply; `None` while it is held.
    shown_as: Option<u64>,
    is_call: bool,
    /// The strings that deltas add to, each under the block's key for it.
    texts: Vec<(&'static str, Growing)>,
    citations: Vec<Json>,
    whole_members: usize,
}

impl Incoming {
    fn block(&mut self, index: Option<u64>) -> Option<&mut Block> {
        self.blocks.get_mut(*self.positions.get(&index?)?)
    }

    fn note_container(&mut self, holder: Option<&Json>) {
        if let Some(container) = holder.and_then(|holder| holder.get("container")) {
            self.container = Some(container.detached());
        }
    }
}

impl Block {
    fn absorb(&mut self, delta: &Json) {
        for (key, value) in delta.edit().members() {
            match key.as_str() {
                _ if *value == Json::NULL => {}
                "type" => {}
                "text" => self.append("text", value),
                "thinking" => self.append("thinking", value),
                "signature" => self.append("signature", value),
                "partial_json" => self.append("input", value),
                "content" if value.is_string() => self.append("content", value),
                "citation" => self.citations.push(value.detached()),
                // What else a delta brings, such as a compaction's state, comes whole.
                _ if self.whole_members < MAX_MEMBERS => {
                    self.whole_members += 1;
                    self.start = self.start.with(&key, value.clone());
                }
                _ => {}
            }
        }
    }

    fn append(&mut self, key: &'static str, fragment: &Json) {
        if self.texts.iter().all(|(known, _)| *known != key) {
            self.texts.push((key, Growing::default()));
        }
        if let Some((_, text)) = self.texts.iter_mut().find(|(known, _)| *known == key) {
            text.push(fragment);
        }
    }

    fn to_json(&self) -> Json {
        let mut block = self.start.edit();
        // llama.cpp opens a call with no `input`.
        if self.is_call && block.get("input").is_none() {
            block.set("input", Json::literal("{}"));
        }
        for (key, text) in self.texts.iter().filter(|(_, text)| !text.is_empty()) {
            let value = match (*key, block.get(key)) {
                // Input that was cut short stays a string, so that it is never mistaken for whole.
                ("input", _) => Json::parse(text.decoded()).unwrap_or_else(|_| text.to_json()),
                ("signature", _) | (_, None) => text.to_json(),
                (_, Some(start)) => start.concat(&text.to_json()),
            };
            block.set(key, value);
        }
        if !self.citations.is_empty() {
            block.set("citations", Json::array(&self.citations));
        }
        block.to_json()
    }
}

fn write(out: &mut Vec<u8>, event: &Json) {
    sse::write(out, event.string("type").as_deref(), event);
}

impl MessagesStream {
    fn holds_ending(&self, state: &State) -> bool {
        self.round.has_held || state.is_later_round()
    }

    fn start_block(&mut self, state: &mut State, index: u64, start: &Json) {
        let call = Call::read(Api::Messages, start);
        let is_held = call
            .as_ref()
            .is_some_and(|call| self.round.has_held || state.holds_call(call));
        self.round.has_held |= is_held;
        let shown_as = (!is_held).then_some(self.blocks_shown);
        self.blocks_shown += u64::from(!is_held);
        state.retained += start.bytes().len() + size_of::<Block>();
        self.round.positions.insert(index, self.round.blocks.len());
        self.round.blocks.push(Block {
            start: start.detached(),
            shown_as,
            is_call: call.is_some(),
            texts: Vec::new(),
            citations: Vec::new(),
            whole_members: 0,
        });
    }

    fn note_usage(&mut self, state: &mut State, update: Option<Json>) {
        let Some(update) = update else { return };
        state.retained += update.bytes().len();
        let mut usage = self
            .round
            .usage
            .as_ref()
            .map(Json::edit)
            .unwrap_or_default();
        for (key, value) in update
            .edit()
            .members()
            .filter(|(_, value)| **value != Json::NULL)
            .take(MAX_MEMBERS)
        {
            usage.set(&key, value.clone());
        }
        self.round.usage = Some(usage.to_json());
    }
}

impl Reader for MessagesStream {
    fn read(&mut self, state: &mut State, event: Json, raw: &[u8], out: &mut Vec<u8>) {
        let [kind, index, delta] = event.pick(["type", "index", "delta"]);
        let index = index.and_then(|index| index.as_u64());
        match kind
            .as_ref()
            .and_then(Json::as_str)
            .as_deref()
            .unwrap_or_default()
        {
            "message_start" => {
                let message = event.get("message").unwrap_or(Json::NULL);
                let [id, usage] = message.pick(["id", "usage"]);
                self.round.note_container(Some(&message));
                self.round.id = id.as_ref().and_then(Json::as_str).map(String::from);
                self.note_usage(state, usage);
                if state.is_later_round() {
                    return;
                }
                state.id = id.map(|id| id.detached());
            }
            "content_block_start" => {
                self.start_block(
                    state,
                    index.unwrap_or(0),
                    &event.get("content_block").unwrap_or(Json::NULL),
                );
            }
            "content_block_delta" => {
                let block = self.round.block(index);
                if let Some((block, delta)) = block
                    .filter(|block| block.is_call || state.intercepts())
                    .zip(delta)
                {
                    state.retained += delta.bytes().len();
                    block.absorb(&delta);
                }
            }
            "message_delta" => {
                self.round.note_container(delta.as_ref());
                let reason = delta.and_then(|delta| delta.string("stop_reason"));
                self.round.outcome = reason
                    .map(|reason| outcome_of(&reason))
                    .or(self.round.outcome);
                self.note_usage(state, event.get("usage"));
                if self.holds_ending(state) {
                    self.round.held_delta = Some(event.detached());
                    return;
                }
            }
            "message_stop" => {
                self.round.is_stopped = true;
                self.round.outcome.get_or_insert(Ending::Finished);
                if self.holds_ending(state) {
                    return;
                }
            }
            "error" => self.round.outcome = Some(Ending::Failed),
            _ => {}
        }
        match self.round.block(index).map(|block| block.shown_as) {
            Some(None) => {}
            Some(shown_as) if shown_as != index && state.intercepts() => {
                write(out, &event.with("index", Json::of(&shown_as)));
            }
            _ => out.extend_from_slice(raw),
        }
    }

    fn added_text(&self, _: &State, event: &Json) -> Option<Json> {
        let delta = event
            .get("delta")
            .filter(|_| event.has_type("content_block_delta"))?;
        match delta.pick(["text", "thinking", "partial_json", "signature", "citation"]) {
            [text, thinking, input, None, None] => text.or(thinking).or(input),
            _ => None,
        }
    }

    fn is_over(&self) -> bool {
        self.round.is_stopped
    }

    fn end_round(&mut self, _: &State, _: &mut Vec<u8>) -> Round {
        let blocks: Vec<Json> = self.round.blocks.iter().map(Block::to_json).collect();
        let mut round = Round {
            id: self.round.id.clone(),
            usage: self
                .round
                .usage
                .as_ref()
                .map(|usage| Usage::read(Api::Messages, usage)),
            written_usage: self.round.usage.clone(),
            ending: self.round.outcome.unwrap_or(Ending::Cut),
            spoken: replay::parts(Api::Messages, &blocks, true),
            container: self.round.container.clone(),
            ..Round::default()
        };
        for (block, json) in self.round.blocks.iter().zip(&blocks) {
            let list = if block.shown_as.is_some() {
                &mut round.relayed
            } else {
                &mut round.held
            };
            list.extend(Call::read(Api::Messages, json));
        }
        self.round.has_relayed_calls = !round.relayed.is_empty();
        round
    }

    fn next_round(&mut self) {
        self.round = Incoming::default();
    }

    fn finish(&mut self, state: &mut State, calls: &[Call], out: &mut Vec<u8>) {
        if !self.holds_ending(state) || self.round.outcome == Some(Ending::Failed) {
            return;
        }
        for (index, call) in (self.blocks_shown..).zip(calls) {
            let event =
                |kind: &str| Json::object([("type", Json::of(kind)), ("index", Json::of(&index))]);
            let delta = [
                ("type", Json::of("input_json_delta")),
                ("partial_json", Json::of(&call.arguments())),
            ];
            write(
                out,
                &event("content_block_start")
                    .with("content_block", call.raw.with("input", Json::literal("{}"))),
            );
            write(
                out,
                &event("content_block_delta").with("delta", Json::object(delta)),
            );
            write(out, &event("content_block_stop"));
        }
        if let Some(mut event) = self.round.held_delta.take() {
            // The client saw only the first round's `message_start`, where a container may be
            // named.
            state.container = self.round.container.take().or(state.container.take());
            let delta = state.with_container(event.get("delta").unwrap_or(Json::NULL));
            if let Some(reason) = delta.get("stop_reason") {
                let reason = corrected_reason(
                    Api::Messages,
                    &reason,
                    self.round.has_relayed_calls || !calls.is_empty(),
                );
                event = event.with("delta", delta.with("stop_reason", reason));
            }
            // The input counts in the client's `message_start` were the first round's; these
            // replace them.
            if let Some(usage) = self.round.usage.clone().filter(|_| state.is_later_round()) {
                event = state.ledger.settle(&event.with("usage", usage));
            }
            write(out, &event);
        }
        if self.round.is_stopped {
            write(out, &Json::literal(r#"{"type":"message_stop"}"#));
        }
    }
}
