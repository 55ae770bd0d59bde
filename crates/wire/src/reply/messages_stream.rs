//! A streamed Messages reply.

use std::collections::BTreeMap;

use super::{Outcome, Reader, Round, State, Usage, corrected_reason, outcome_of, spoken};
use crate::{Api, Call, Json, json::Growing, sse};

#[derive(Default)]
pub(super) struct MessagesStream {
    round: Incoming,
    /// How many blocks the client has been given.
    blocks_shown: u64,
}

#[derive(Default)]
struct Incoming {
    blocks: BTreeMap<u64, Block>,
    /// The usage of `message_start`, updated by `message_delta`.
    usage: Option<Json>,
    id: Option<String>,
    outcome: Option<Outcome>,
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
    text: Growing,
    signature: Growing,
    citations: Vec<Json>,
}

impl Block {
    fn absorb(&mut self, delta: &Json) {
        let [text, thinking, input, signature, citation] =
            delta.pick(["text", "thinking", "partial_json", "signature", "citation"]);
        text.or(thinking)
            .or(input)
            .inspect(|text| self.text.push(text));
        signature.inspect(|signature| self.signature.push(signature));
        self.citations
            .extend(citation.map(|citation| citation.detached()));
    }

    fn to_json(&self) -> Json {
        let mut block = self.start.edit();
        for key in ["text", "thinking"] {
            block
                .get(key)
                .cloned()
                .inspect(|start| block.set(key, start.concat(&self.text.to_json())));
        }
        if !self.signature.is_empty() {
            block.set("signature", self.signature.to_json());
        }
        if block.get("input").is_some() && !self.text.is_empty() {
            // Input that was cut short stays a string, so that it is never mistaken for whole.
            block.set(
                "input",
                Json::parse(self.text.decoded()).unwrap_or_else(|_| self.text.to_json()),
            );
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
            .is_some_and(|call| self.round.has_held || state.holds(&call.name));
        self.round.has_held |= is_held;
        let shown_as = (!is_held).then_some(self.blocks_shown);
        self.blocks_shown += u64::from(!is_held);
        state.retained += start.bytes().len() + size_of::<Block>();
        let (start, is_call, empty) = (start.detached(), call.is_some(), Growing::default());
        let block = Block {
            start,
            shown_as,
            is_call,
            text: empty.clone(),
            signature: empty,
            citations: Vec::new(),
        };
        self.round.blocks.insert(index, block);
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
            .take(64)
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
                let [id, usage] = event
                    .get("message")
                    .unwrap_or(Json::NULL)
                    .pick(["id", "usage"]);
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
                let block = index.and_then(|index| self.round.blocks.get_mut(&index));
                if let Some((block, delta)) = block
                    .filter(|block| block.is_call || state.intercepts())
                    .zip(delta)
                {
                    state.retained += delta.bytes().len();
                    block.absorb(&delta);
                }
            }
            "message_delta" => {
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
                self.round.outcome.get_or_insert(Outcome::Finished);
                if self.holds_ending(state) {
                    return;
                }
            }
            "error" => self.round.outcome = Some(Outcome::Failed),
            _ => {}
        }
        match index
            .and_then(|index| self.round.blocks.get(&index))
            .map(|block| block.shown_as)
        {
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
        let blocks: Vec<Json> = self.round.blocks.values().map(Block::to_json).collect();
        let mut round = Round {
            id: self.round.id.clone(),
            usage: self
                .round
                .usage
                .as_ref()
                .map(|usage| Usage::read(Api::Messages, usage)),
            outcome: self.round.outcome.unwrap_or(Outcome::Cut),
            spoken: spoken(Api::Messages, &blocks, true),
            ..Round::default()
        };
        for (block, json) in self.round.blocks.values().zip(&blocks) {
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
        if !self.holds_ending(state) || self.round.outcome == Some(Outcome::Failed) {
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
            let delta = event.get("delta").unwrap_or(Json::NULL);
            if let Some(reason) = delta.get("stop_reason") {
                let reason = corrected_reason(
                    Api::Messages,
                    &reason,
                    self.round.has_relayed_calls || !calls.is_empty(),
                );
                event = event.with("delta", delta.with("stop_reason", reason));
            }
            // The input counts in the client's `message_start` were the first round's; these replace them.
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
