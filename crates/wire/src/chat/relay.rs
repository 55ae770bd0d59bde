//! Relays Chat streams as one.

use std::collections::BTreeMap;

use super::{
    message::rewritten,
    reader::{MAX_CHOICES, choice_index},
    writer::write_chunk,
};
use crate::{
    Api, Call, Failure, Json,
    json::members::{items, put},
    reply::{
        earlier::Earlier,
        event::{Chunk, Delta, Event, Kind},
        heard::Heard,
        output::Output,
        stop::corrected_reason,
    },
    sse,
};

#[derive(Default)]
pub(crate) struct Relay {
    /// Whether calls may turn up in the text, so that no ending can be trusted.
    reads_text: bool,
    /// Whether the client did not ask for usage, and so may not expect a chunk with no choice.
    hides_usage: bool,
    /// The id that the client knows the reply by.
    id: Option<Json>,
    has_role: bool,
    round: Incoming,
}

#[derive(Default)]
struct Incoming {
    choices: BTreeMap<u64, Choice>,
    /// A chunk to model our own on.
    template: Option<Json>,
    has_id: bool,
    has_held: bool,
    /// The chunks that end the round, held until it is known to be the last.
    ending: Vec<Json>,
    has_failed: bool,
    is_done_held: bool,
}

#[derive(Default)]
struct Choice {
    has_ended: bool,
    /// The first index that no relayed call has. Servers do not all count from 0.
    next_index: u64,
}

impl Incoming {
    fn note(&mut self, chunk: &Chunk, data: &Json) {
        let brings_id = chunk.id.is_some() && !self.has_id;
        if brings_id || (self.template.is_none() && !chunk.deltas.is_empty()) {
            self.template = Some(data.without("usage"));
            self.has_id |= brings_id;
        }
        for delta in &chunk.deltas {
            let choice = self.choices.entry(delta.choice).or_default();
            choice.has_ended |= delta.ends;
            self.has_held |= delta.holds_calls();
            for piece in delta.calls.iter().filter(|piece| !piece.is_held) {
                let index = piece.index.unwrap_or(0).max(piece.position as u64);
                choice.next_index = choice.next_index.max(index.saturating_add(1));
            }
        }
    }

    /// Holds a chunk that ends the round, in place of an earlier one that says the same of the same
    /// choices.
    fn hold_ending(&mut self, mut chunk: Json) {
        let indexes = |chunk: &Json| {
            Vec::from_iter(items(&chunk.get("choices")).map(|choice| choice.get("index")))
        };
        let own = indexes(&chunk);
        if let Some(position) = self.ending.iter().rposition(|it| indexes(it) == own) {
            let earlier_usage = self.ending.remove(position).get("usage");
            if let Some(usage) = earlier_usage.filter(|_| chunk.get("usage").is_none()) {
                chunk = chunk.with("usage", usage);
            }
        }
        if self.ending.len() <= 2 * MAX_CHOICES as usize {
            self.ending.push(chunk);
        }
    }
}

impl Relay {
    pub fn new(reads_text: bool) -> Relay {
        Relay {
            reads_text,
            ..Relay::default()
        }
    }

    /// Whether the round may be followed by another, or its ending may need to be changed.
    fn holds_ending(&self, earlier: &Earlier) -> bool {
        self.round.has_held || earlier.may_change_usage() || self.reads_text
    }

    fn relay_chunk(&mut self, event: &Event, chunk: &Chunk, earlier: &Earlier, out: &mut Vec<u8>) {
        self.round.note(chunk, &event.data);
        if self.id.is_none() {
            self.id = chunk.id.as_ref().map(Json::detached);
        }
        let may_end = chunk.has_usage || self.round.choices.values().any(|it| it.has_ended);
        let may_be_held = may_end && self.holds_ending(earlier);
        let is_in_place = !earlier.has_rounds() && !may_be_held;
        if is_in_place && !chunk.deltas.iter().any(Delta::is_touched) {
            out.extend_from_slice(&event.raw);
        } else if let Some(pieces) = with_new_text(event, chunk).filter(|_| is_in_place) {
            put(out, pieces);
        } else {
            self.split(&event.data, chunk, earlier, out);
        }
        self.has_role |= chunk.deltas.iter().any(|delta| delta.has_role);
    }

    /// Sends what a chunk says now, and keeps what ends the round for later.
    fn split(&mut self, data: &Json, chunk: &Chunk, earlier: &Earlier, out: &mut Vec<u8>) {
        let holds_ending = self.holds_ending(earlier);
        let (mut live, mut ending) = (Vec::new(), Vec::new());
        for (mut choice, delta) in items(&data.get("choices")).zip(&chunk.deltas) {
            // SDKs join repeated strings, the role included.
            let drops_role = delta.has_role && self.has_role && earlier.has_rounds();
            let is_edited = delta.is_touched() || drops_role;
            if is_edited {
                choice = with_shown_delta(&choice, delta, drops_role);
            }
            let is_ending_held = delta.ends && holds_ending;
            if is_ending_held {
                let bare = choice.with("delta", Json::EMPTY_OBJECT);
                ending.push(bare.without("logprobs"));
                choice = choice.with("finish_reason", Json::NULL);
            }
            let is_empty = choice.get("delta").is_none_or(|it| it.bytes() == "{}");
            let was_emptied = is_ending_held || (is_edited && !delta.ends);
            if !(is_empty && was_emptied) {
                live.push(choice);
            }
        }
        let has_ended = holds_ending
            && (chunk.deltas.is_empty() || self.round.choices.values().all(|it| it.has_ended));
        if !live.is_empty() {
            let mut shown = data.with("choices", Json::array(&live));
            if has_ended {
                shown = shown.without("usage");
            }
            sse::write(out, None, &self.with_known_id(&shown, earlier));
        }
        if !ending.is_empty() || (has_ended && chunk.has_usage) {
            let held = data.with("choices", Json::array(&ending));
            self.round.hold_ending(held);
        }
    }

    fn with_known_id(&self, chunk: &Json, earlier: &Earlier) -> Json {
        match &self.id {
            Some(id) if earlier.has_rounds() => chunk.with("id", id.clone()),
            _ => chunk.clone(),
        }
    }

    fn write_delta(&self, index: u64, delta: Json, earlier: &Earlier, out: &mut Vec<u8>) {
        let template = self.round.template.clone().unwrap_or(Json::NULL);
        let template = self.with_known_id(&template, earlier);
        write_chunk(&template, index, (delta, Json::NULL), out);
    }
}

impl Output for Relay {
    fn event(&mut self, event: &Event, earlier: &Earlier, out: &mut Vec<u8>) {
        match &event.kind {
            Kind::Chunk(chunk) if event.raw.is_empty() => {
                for delta in &chunk.deltas {
                    let said = rewritten(&Json::EMPTY_OBJECT, &delta.text, &delta.set_apart);
                    self.write_delta(delta.choice, said, earlier, out);
                }
            }
            Kind::Chunk(chunk)
                if self.hides_usage && chunk.has_usage && chunk.deltas.is_empty() => {}
            Kind::Chunk(chunk) => self.relay_chunk(event, chunk, earlier, out),
            Kind::Done if self.holds_ending(earlier) && !self.round.has_failed => {
                self.round.is_done_held = true;
            }
            kind => {
                self.round.has_failed |= matches!(kind, Kind::Error(_));
                out.extend_from_slice(&event.raw);
            }
        }
    }

    /// Of a later round's roles, only the reply's first is relayed.
    fn would_repeat(&self, event: &Event, earlier: &Earlier) -> bool {
        !earlier.has_rounds() || event.deltas().iter().all(|delta| !delta.has_role)
    }

    fn hide_usage(&mut self) {
        self.hides_usage = true;
    }

    fn next_round(&mut self, _: &Heard, _: bool) {
        self.round = Incoming::default();
    }

    fn finish(&mut self, heard: &Heard, calls: &[Call], earlier: &Earlier, out: &mut Vec<u8>) {
        // After an error, a held `stop` would make the reply look finished.
        if heard.failure.is_some() {
            return;
        }
        for call in calls {
            let choice = self.round.choices.entry(call.choice).or_default();
            let numbered = call.raw.with("index", Json::of(&choice.next_index));
            choice.next_index = choice.next_index.saturating_add(1);
            let delta = Json::object([("tool_calls", Json::array([&numbered]))]);
            self.write_delta(call.choice, delta, earlier, out);
        }
        let corrected = |choice: Json| {
            let [index, reason] = choice.pick(["index", "finish_reason"]);
            let known = self.round.choices.get(&choice_index(index));
            let has_calls = known.is_some_and(|it| it.next_index > 0);
            let reason = corrected_reason(Api::Chat, &reason.unwrap_or(Json::NULL), has_calls);
            choice.with("finish_reason", reason)
        };
        for chunk in &self.round.ending {
            let choices = Vec::from_iter(items(&chunk.get("choices")).map(corrected));
            let chunk = earlier.with_usage(&chunk.with("choices", Json::array(&choices)));
            sse::write(out, None, &self.with_known_id(&chunk, earlier));
        }
        if self.round.is_done_held {
            out.extend_from_slice(sse::DONE_EVENT);
        }
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        sse::write(out, None, &failure.body(Api::Chat));
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        out.extend_from_slice(sse::COMMENT);
    }

    fn id(&self) -> Option<&Json> {
        self.id.as_ref()
    }
}

/// The bytes of an event in which a stage has changed only the text, which needs no parse.
fn with_new_text<'e>(event: &'e Event, chunk: &'e Chunk) -> Option<[&'e [u8]; 3]> {
    let [delta] = &chunk.deltas[..] else {
        return None;
    };
    if delta.set_apart.is_some() || delta.holds_calls() {
        return None;
    }
    let place = delta.replaced.as_ref()?.place_in(&event.raw)?;
    let (before, after) = (event.raw.get(..place.start)?, event.raw.get(place.end..)?);
    Some([before, delta.text.as_ref()?.bytes(), after])
}

/// `choice` with its delta as the stages have left it.
fn with_shown_delta(choice: &Json, delta: &Delta, drops_role: bool) -> Json {
    let [own, message] = choice.pick(["delta", "message"]);
    let mut said = own.or(message).unwrap_or(Json::EMPTY_OBJECT);
    if delta.replaced.is_some() || delta.set_apart.is_some() {
        said = rewritten(&said, &delta.text, &delta.set_apart);
    }
    let mut said = said.edit();
    if delta.replaced.is_some() && said.get("content").is_some_and(|it| it.is("")) {
        said.remove("content");
    }
    if delta.holds_calls() {
        let fragments = said.remove("tool_calls");
        let marked = items(&fragments).zip(&delta.calls);
        let relayed = Vec::from_iter(marked.filter(|it| !it.1.is_held).map(|it| it.0));
        if !relayed.is_empty() {
            said.set("tool_calls", Json::array(&relayed));
        }
    }
    if drops_role {
        said.remove("role");
    }
    choice.with("delta", said.to_json()).without("message")
}
