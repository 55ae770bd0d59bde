//! Relays Responses streams as one.

use std::collections::BTreeMap;

use super::events::Events;
use crate::{
    Call, Failure, Json,
    reply::{
        earlier::Earlier,
        event::{Event, Kind},
        heard::{Heard, Progress},
        output::Output,
    },
    sse,
};

/// More events than announce any response.
const MAX_OPENING: usize = 8;

/// Members of the client's request, to be shown in place of those that we sent.
pub(crate) type Echoed = Vec<(&'static str, Json)>;

#[derive(Default)]
pub(crate) struct Relay {
    /// `None` if the reply is only watched.
    echoed: Option<Echoed>,
    events: Events,
    /// The id that the client knows the reply by.
    id: Option<Json>,
    /// The items of earlier rounds that the client has been given.
    earlier: Vec<Json>,
    items_shown: u64,
    is_open: bool,
    round: Incoming,
}

#[derive(Default)]
struct Incoming {
    /// The events that announce the response. They wait for the first item that the client may see:
    /// if a round shows nothing, the client never learns its id, and the id that it does learn
    /// needs no state to be continued.
    opening: Vec<Json>,
    /// The index in the client's reply of the item at each position.
    shown_as: BTreeMap<usize, u64>,
    ending: Option<Json>,
    has_done: bool,
}

/// `response` with the client's own tools in place of ours.
pub(crate) fn with_echo(response: &Json, echoed: &Echoed) -> Json {
    let mut response = response.edit();
    for (key, value) in echoed {
        if response.get(key).is_some() {
            response.set(key, value.clone());
        }
    }
    response.to_json()
}

impl Relay {
    pub fn new(echoed: Option<Echoed>) -> Relay {
        Relay {
            echoed,
            ..Relay::default()
        }
    }

    /// Passes an event on as it came, and notes what an error event would have to follow.
    fn watch(&mut self, event: &Event, out: &mut Vec<u8>) {
        let [sequence, response] = event.data.pick(["sequence_number", "response"]);
        if let Some(sequence) = sequence.and_then(|sequence| sequence.as_u64()) {
            self.events.sequence = sequence.saturating_add(1);
        }
        if let Some(response) = response.filter(|_| matches!(event.kind, Kind::Ending)) {
            self.id = response.get("id").map(|id| id.detached());
        }
        out.extend_from_slice(&event.raw);
    }

    fn open(&mut self, out: &mut Vec<u8>) {
        self.is_open = true;
        for event in std::mem::take(&mut self.round.opening) {
            self.write(&event, out);
        }
    }

    fn write(&mut self, event: &Json, out: &mut Vec<u8>) {
        self.open(out);
        let mut event = event.edit();
        if let Some((response, echoed)) = event.get("response").zip(self.echoed.as_ref()) {
            let own_id = || response.get("id").unwrap_or(Json::NULL).detached();
            let id = self.id.get_or_insert_with(own_id).clone();
            event.set("response", with_echo(response, echoed).with("id", id));
        }
        self.events.renumbered(event, out);
    }

    fn shown_as(&mut self, position: usize) -> u64 {
        *self.round.shown_as.entry(position).or_insert_with(|| {
            self.items_shown += 1;
            self.items_shown - 1
        })
    }
}

impl Output for Relay {
    fn event(&mut self, event: &Event, _: &Earlier, out: &mut Vec<u8>) {
        match &event.kind {
            _ if self.echoed.is_none() => self.watch(event, out),
            Kind::Done => self.round.has_done = true,
            Kind::Opening if self.is_open || self.round.opening.len() == MAX_OPENING => {}
            Kind::Opening => self.round.opening.push(event.data.detached()),
            Kind::Ending if self.round.ending.is_some() => {}
            Kind::Ending => self.round.ending = Some(event.data.detached()),
            Kind::Piece(piece) if piece.is_held => {}
            Kind::Piece(piece) => {
                let index = Json::of(&self.shown_as(piece.position));
                self.write(&event.data.with("output_index", index), out);
            }
            _ if event.data.get("type").is_none() => self.watch(event, out),
            _ => self.write(&event.data, out),
        }
    }

    fn number_from(&mut self, sequence: u64) {
        self.events.sequence = sequence;
    }

    /// Announces and ends the items for which the server did not, before ours are put after them.
    fn end_round(&mut self, heard: &Heard, earlier: &Earlier, out: &mut Vec<u8>) {
        if self.round.ending.is_none() || !(heard.has_held() || earlier.has_rounds()) {
            return;
        }
        for part in heard.shown().filter(|part| part.progress != Progress::Done) {
            let index = self.shown_as(part.position);
            self.open(out);
            if part.progress == Progress::Unannounced {
                self.events.item_added(index, &part.json, out);
            }
            self.events.item_done(index, &part.json, out);
        }
    }

    fn next_round(&mut self, heard: &Heard, _: bool) {
        self.earlier.extend(heard.shown().map(|it| it.json.clone()));
        self.round = Incoming::default();
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        let Some(event) = self.round.ending.take() else {
            return;
        };
        self.open(out);
        for (index, call) in (self.items_shown..).zip(calls) {
            self.events.call(index, &call.raw, out);
        }
        let mut response = earlier.with_usage(&event.get("response").unwrap_or(Json::NULL));
        if heard.has_held() || earlier.has_rounds() {
            let shown = heard.shown().map(|part| &part.json);
            let delivered = calls.iter().map(|call| &call.raw);
            let output = self.earlier.iter().chain(shown).chain(delivered);
            response = response.with("output", Json::array(output));
        }
        self.write(&event.with("response", response), out);
        if self.round.has_done {
            out.extend_from_slice(sse::DONE_EVENT);
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        self.open(out);
        self.events.error(failure, out);
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(sse::COMMENT);
    }

    fn id(&self) -> Option<&Json> {
        self.id.as_ref()
    }
}
