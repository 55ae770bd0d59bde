//! Relays Responses streams as one.

use std::collections::BTreeMap;

use super::{
    events::Events,
    prose::{self, ProseItem},
};
use crate::{
    Call, Failure, Json,
    history::text_of,
    json::Growing,
    reply::{
        earlier::Earlier,
        event::{Delta, Event, Kind, Prose},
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
    /// Whether the stages read the text, whose items are then written anew.
    reads_text: bool,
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
    /// The item that we are writing, with its text so far.
    prose: Option<(ProseItem, Growing)>,
    /// The upstream's message, as it last gave it, until we have written ours.
    message: Option<Json>,
    /// The items that we have written, by their index.
    written: BTreeMap<u64, Json>,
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
    pub fn new(echoed: Option<Echoed>, reads_text: bool) -> Relay {
        Relay {
            echoed,
            reads_text,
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

    fn write_prose(&mut self, event: &Event, out: &mut Vec<u8>) {
        if let Some(item) = (!event.has_prose())
            .then(|| event.data.get("item"))
            .flatten()
        {
            if event.data.has_type("response.output_item.added") {
                self.close_prose(out);
            }
            self.round.message = Some(item.detached());
        }
        for (prose, string) in event.deltas().iter().flat_map(Delta::prose) {
            if self
                .round
                .prose
                .as_ref()
                .is_none_or(|it| it.0.prose != prose)
            {
                self.open_prose(prose, out);
            }
            if let Some((item, whole)) = &mut self.round.prose {
                item.add(string, &mut self.events, out);
                whole.push(string);
            }
        }
    }

    fn open_prose(&mut self, prose: Prose, out: &mut Vec<u8>) {
        self.close_prose(out);
        self.open(out);
        let message = self.round.message.as_ref().filter(|_| prose == Prose::Text);
        let id = message.and_then(|it| it.get("id"));
        let id = id.unwrap_or_else(|| prose::fresh_id(prose));
        let item = ProseItem::open(prose, id, self.items_shown, &mut self.events, out);
        self.round.prose = Some((item, Growing::default()));
        self.items_shown += 1;
    }

    /// A text that is unchanged ends as the upstream's own item, with all that is on it.
    fn close_prose(&mut self, out: &mut Vec<u8>) {
        let Some((open, whole)) = self.round.prose.take() else {
            return;
        };
        let own = open.close(whole.to_json(), "completed", &mut self.events, out);
        let says_it = |it: &Json| {
            it.get("content")
                .is_some_and(|it| text_of(&it) == whole.decoded())
        };
        let message = self.round.message.take_if(|_| open.prose == Prose::Text);
        let item = message.filter(says_it).unwrap_or(own);
        self.events.item_done(open.index, &item, out);
        self.round.written.insert(open.index, item);
    }

    /// The round's items that the client has been given, in their order.
    fn take_items(&mut self, heard: &Heard) -> Vec<Json> {
        let mut items = std::mem::take(&mut self.round.written);
        for part in heard.shown().filter(|part| !part.is_prose) {
            items.insert(self.shown_as(part.position), part.json.clone());
        }
        items.into_values().collect()
    }

    /// Whether the items that end the reply may be others than the upstream's.
    fn rewrites_output(&self, heard: &Heard, earlier: &Earlier) -> bool {
        heard.has_held() || earlier.has_rounds() || self.reads_text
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
            Kind::Chunk(_) => self.write_prose(event, out),
            Kind::Piece(piece) => {
                if !self.round.shown_as.contains_key(&piece.position) {
                    self.close_prose(out);
                }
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
        if self.round.ending.is_none() || !self.rewrites_output(heard, earlier) {
            return;
        }
        self.close_prose(out);
        for part in heard
            .shown()
            .filter(|part| part.progress != Progress::Done && !part.is_prose)
        {
            let index = self.shown_as(part.position);
            self.open(out);
            if part.progress == Progress::Unannounced {
                self.events.item_added(index, &part.json, out);
            }
            self.events.item_done(index, &part.json, out);
        }
    }

    fn next_round(&mut self, heard: &Heard, is_shown: bool) {
        if is_shown {
            let items = self.take_items(heard);
            self.earlier.extend(items);
        }
        self.round = Incoming::default();
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        let Some(event) = self.round.ending.take() else {
            return;
        };
        self.open(out);
        self.close_prose(out);
        for (index, call) in (self.items_shown..).zip(calls) {
            self.events.call(index, &call.raw, out);
        }
        let mut response = earlier.with_usage(&event.get("response").unwrap_or(Json::NULL));
        if self.rewrites_output(heard, earlier) {
            let shown = self.take_items(heard);
            let delivered = calls.iter().map(|call| &call.raw);
            let output = self.earlier.iter().chain(&shown).chain(delivered);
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
