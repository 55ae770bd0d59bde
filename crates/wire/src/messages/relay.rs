//! Relays Messages streams as one.

use std::collections::BTreeMap;

use super::writer::{Block, write_call, write_error, write_ping};
use crate::{
    Api, Call, Failure, Json,
    reply::{
        earlier::Earlier,
        event::{Delta, Event, Kind, Piece, Prose},
        heard::Heard,
        output::Output,
        stop::corrected_reason,
    },
    sse,
};

#[derive(Default)]
pub(crate) struct Relay {
    intercepts: bool,
    /// Whether the stages read the text, whose blocks are then written anew.
    reads_text: bool,
    prose: Option<(Prose, Block)>,
    /// The id that the client knows the reply by.
    id: Option<Json>,
    /// How many blocks the client has been given.
    blocks_shown: u64,
    round: Incoming,
}

#[derive(Default)]
struct Incoming {
    /// The index in the client's reply of the block at each position.
    shown_as: BTreeMap<usize, u64>,
    has_held: bool,
    /// The `message_delta`, held until the round is known to be the last.
    ending: Option<Json>,
    is_stop_held: bool,
}

impl Relay {
    pub fn new(intercepts: bool, reads_text: bool) -> Relay {
        Relay {
            intercepts,
            reads_text,
            ..Relay::default()
        }
    }

    fn write_prose(&mut self, event: &Event, out: &mut Vec<u8>) {
        if event.data.has_type("content_block_start") {
            self.close_prose(out);
        }
        for (prose, string) in event.deltas().iter().flat_map(Delta::prose) {
            if self.prose.as_ref().is_some_and(|(open, _)| *open != prose) {
                self.close_prose(out);
            }
            let (_, block) = self.prose.get_or_insert_with(|| {
                self.blocks_shown += 1;
                (prose, Block::open(self.blocks_shown - 1, prose, out))
            });
            block.add(prose, string, out);
        }
    }

    fn close_prose(&mut self, out: &mut Vec<u8>) {
        if let Some((prose, block)) = self.prose.take() {
            block.close(prose, out);
        }
    }

    fn relay_piece(&mut self, event: &Event, piece: &Piece, out: &mut Vec<u8>) {
        if piece.is_held {
            self.round.has_held = true;
            return;
        }
        self.close_prose(out);
        let index = *self
            .round
            .shown_as
            .entry(piece.position)
            .or_insert_with(|| {
                self.blocks_shown += 1;
                self.blocks_shown - 1
            });
        if index == piece.index.unwrap_or(0) {
            out.extend_from_slice(&event.raw);
        } else {
            sse::write_typed(out, &event.data.with("index", Json::of(&index)));
        }
    }
}

impl Output for Relay {
    fn event(&mut self, event: &Event, earlier: &Earlier, out: &mut Vec<u8>) {
        let holds_ending = self.round.has_held || earlier.has_rounds() || self.reads_text;
        match &event.kind {
            Kind::Opening if earlier.has_rounds() => {}
            Kind::Opening => {
                let id = event.data.get("message").and_then(|it| it.get("id"));
                self.id = id.map(|id| id.detached());
                out.extend_from_slice(&event.raw);
            }
            Kind::Chunk(_) => self.write_prose(event, out),
            Kind::Piece(piece) if self.intercepts => self.relay_piece(event, piece, out),
            Kind::Ending if holds_ending => self.round.ending = Some(event.data.detached()),
            Kind::Done if holds_ending => self.round.is_stop_held = true,
            _ => out.extend_from_slice(&event.raw),
        }
    }

    fn end_round(&mut self, heard: &Heard, _: &Earlier, out: &mut Vec<u8>) {
        if heard.failure.is_none() {
            self.close_prose(out);
        }
    }

    fn next_round(&mut self, _: &Heard, _: bool) {
        self.round = Incoming::default();
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        if heard.failure.is_some() {
            return;
        }
        self.close_prose(out);
        for (index, call) in (self.blocks_shown..).zip(calls) {
            write_call(index, &call.raw, &call.arguments(), out);
        }
        if let Some(mut event) = self.round.ending.take() {
            // The client saw only the first round's `message_start`, where a container may be
            // named.
            let delta = earlier.with_container(event.get("delta").unwrap_or(Json::NULL), heard);
            if let Some(reason) = delta.get("stop_reason") {
                let has_calls = heard.relayed_calls().chain(calls).next().is_some();
                let reason = corrected_reason(Api::Messages, &reason, has_calls);
                event = event.with("delta", delta.with("stop_reason", reason));
            }
            // The input counts in the client's `message_start` were the first round's; these
            // replace them.
            if let Some(usage) = heard.usage.clone().filter(|_| earlier.has_rounds()) {
                event = earlier.with_usage(&event.with("usage", usage));
            }
            sse::write_typed(out, &event);
        }
        if self.round.is_stop_held {
            sse::write_members(out, "message_stop", []);
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        write_error(failure, out);
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        write_ping(out);
    }

    fn id(&self) -> Option<&Json> {
        self.id.as_ref()
    }
}
