//! A streamed Chat reply.

use std::collections::BTreeMap;

use super::{
    Ending, Reader, Round, State, Usage, chat_content,
    chat_envelope::Envelope,
    chat_fragments::{Fragments, added_arguments},
    chat_message::{Merged, TextReader, ends_mid_line, is_repeatable, separator, split_broken},
    corrected_reason, outcome_of, refuses_unlisted_call, replay,
};
use crate::{Api, Call, Json, Object, sse};

/// The API's own limit on `n`.
const MAX_CHOICES: u64 = 128;

#[derive(Default)]
pub(super) struct ChatStream {
    round: Incoming,
    /// Whether an earlier round's text needs a separator before more is added.
    needs_separator: bool,
    has_role: bool,
}

#[derive(Default)]
struct Incoming {
    /// Boxed, since a map sets room for eleven aside for every open stream.
    choices: BTreeMap<u64, Box<Choice>>,
    /// A chunk to model our own on.
    template: Option<Json>,
    /// Set while chunks are searched for calls, and have come in one envelope.
    enveloped: Option<Enveloped>,
    /// The chunks that end the round, held until it is known to be the last.
    ending: Vec<Json>,
    usage: Option<Json>,
    id: Option<String>,
    has_failed: bool,
    /// An error event that another request may avoid, held until it is known that none follows.
    refusal: Option<Vec<u8>>,
    is_done: bool,
    is_done_held: bool,
}

/// The chunks of one choice, as they come and as the client gets them.
struct Enveloped {
    index: u64,
    incoming: Envelope,
    relayed: Envelope,
}

#[derive(Default)]
struct Choice {
    message: Merged,
    fragments: Fragments,
    text: Option<TextReader>,
    outcome: Option<Ending>,
    ends_mid_line: bool,
}

impl Choice {
    /// A delta less the calls that are held, whether native or written in its text.
    fn filter(&mut self, state: &mut State, index: u64, delta: &Json) -> Object {
        let mut shown = delta.edit();
        let fragments = delta.get("tool_calls").unwrap_or(Json::NULL);
        let relayed: Vec<Json> = fragments
            .items()
            .filter(|it| !self.fragments.absorb(state, it))
            .collect();
        if relayed.len() < fragments.items().count() {
            shown.remove("tool_calls");
            if !relayed.is_empty() {
                shown.set("tool_calls", Json::array(&relayed));
            }
        }
        // A finish reason does not end the text: some servers put one on every chunk.
        if let Some(settings) = state.text_calls() {
            let reader = self
                .text
                .get_or_insert_with(|| TextReader::new(settings, index));
            reader.filter(&mut shown, false);
            if shown.get("content").is_some_and(|it| it.is(""))
                && delta.get("content") != Some(Json::of(""))
            {
                shown.remove("content");
            }
        }
        state.retained += delta.bytes().len().saturating_sub(fragments.bytes().len());
        self.message.absorb_members(&shown, true);
        shown
    }

    /// Does what [`filter`](Self::filter) and [`join_text`](Self::join_text) do for a delta that is
    /// only `content`, as most are, at a fraction of their cost. `None` if it is unchanged.
    fn filter_text(&mut self, content: &Json, needs_separator: &mut bool) -> Option<Json> {
        let text = content.as_str()?;
        let (visible, reasoning) = self.text.as_mut()?.filter_text(&text);
        let is_unchanged = visible == text;
        if is_unchanged && reasoning.is_empty() && !*needs_separator {
            self.message.absorb_content(content);
            self.ends_mid_line = ends_mid_line(&text);
            return None;
        }
        let mut shown = Object::default();
        if is_unchanged {
            shown.set("content", content.clone());
        } else if !visible.is_empty() {
            shown.set("content", Json::of(&visible));
        }
        if !reasoning.is_empty() {
            shown.set("reasoning_content", Json::of(&reasoning));
        }
        self.message.absorb_members(&shown, true);
        self.join_text(&mut shown, needs_separator);
        Some(shown.to_json())
    }

    /// Notes how the text in `shown` ends, and keeps it apart from an earlier round's.
    fn join_text(&mut self, shown: &mut Object, needs_separator: &mut bool) {
        let Some(content) = shown.get("content") else {
            return;
        };
        let text = chat_content::text(content);
        if text.is_empty() {
            return;
        }
        self.ends_mid_line = ends_mid_line(&text);
        let gap = separator(std::mem::take(needs_separator), &text);
        if !gap.is_empty() {
            shown.set("content", chat_content::with_gap(content, gap));
        }
    }
}

impl Incoming {
    /// Holds a chunk that ends the round, in place of an earlier one that says the same of the same
    /// choices.
    fn hold_ending(&mut self, mut chunk: Json) {
        let indexes = |chunk: &Json| {
            let choices = chunk.get("choices").unwrap_or(Json::NULL);
            choices
                .items()
                .map(|it| it.get("index"))
                .collect::<Vec<_>>()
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

impl ChatStream {
    /// Whether the round may be followed by another, or its ending may need to be changed.
    fn holds_ending(&self, state: &State) -> bool {
        let has_held = self
            .round
            .choices
            .values()
            .any(|choice| choice.fragments.has_held());
        has_held || state.is_later_round() || state.text_calls().is_some()
    }

    fn is_ending(&self) -> bool {
        let mut choices = self.round.choices.values();
        choices.any(|choice| choice.outcome.is_some())
    }

    /// Reads one choice of a chunk. Returns its delta as the client should see it, if that differs.
    fn read_choice(&mut self, state: &mut State, choice: &Json) -> Option<Json> {
        let [index, delta, reason] = choice.pick(["index", "delta", "finish_reason"]);
        let index = choice_index(index);
        let reason = reason.as_ref().and_then(Json::as_str);
        if let Some(reason) = reason.filter(|reason| !reason.is_empty()) {
            self.round.choices.entry(index).or_default().outcome = Some(outcome_of(&reason));
        }
        self.read_delta(state, index, &delta.unwrap_or(Json::literal("{}")))
    }

    fn read_delta(&mut self, state: &mut State, index: u64, delta: &Json) -> Option<Json> {
        let choice = self.round.choices.entry(index).or_default();
        if !state.intercepts() {
            for fragment in delta.get("tool_calls").iter().flat_map(Json::items) {
                choice.fragments.absorb(state, &fragment);
            }
            return None;
        }
        let mut shown = choice.filter(state, index, delta);
        choice.join_text(&mut shown, &mut self.needs_separator);
        // SDKs join repeated strings, the role included.
        if shown.get("role").is_some()
            && std::mem::replace(&mut self.has_role, true)
            && state.is_later_round()
        {
            shown.remove("role");
        }
        Some(shown.to_json()).filter(|shown| shown != delta)
    }

    /// Reads a chunk that is in the envelope of the last one. Returns whether it is.
    fn read_enveloped(
        &mut self,
        state: &mut State,
        chunk: &Json,
        raw: &[u8],
        out: &mut Vec<u8>,
    ) -> bool {
        let Some(known) = self.round.enveloped.take() else {
            return false;
        };
        let Some(delta) = known.incoming.delta_of(chunk) else {
            return false;
        };
        let text = delta.only_member("content");
        let text = text.filter(|it| it.is_string() && !it.is(""));
        let shown = match (text, self.round.choices.get_mut(&known.index)) {
            (Some(text), Some(choice)) if choice.text.is_some() => {
                state.retained += delta.bytes().len();
                choice.filter_text(&text, &mut self.needs_separator)
            }
            _ => self.read_delta(state, known.index, &delta),
        };
        match shown {
            None if !state.is_later_round() => out.extend_from_slice(raw),
            Some(shown) if shown.bytes() == "{}" => {}
            shown => sse::write(out, None, &known.relayed.around(&shown.unwrap_or(delta))),
        }
        self.round.enveloped = Some(known);
        true
    }

    fn enveloped(&self, state: &State, chunk: &Json) -> Option<Enveloped> {
        if state.text_calls().is_none() || self.is_ending() {
            return None;
        }
        let (incoming, index) = Envelope::of(chunk)?;
        Some(Enveloped {
            index: choice_index(index),
            incoming,
            relayed: Envelope::of(&with_known_id(state, chunk))?.0,
        })
    }

    fn write(&self, state: &State, chunk: &Json, out: &mut Vec<u8>) {
        sse::write(out, None, &with_known_id(state, chunk));
    }

    fn write_delta(&self, state: &State, index: u64, member: (&str, Json), out: &mut Vec<u8>) {
        let parts = [
            ("index", Json::of(&index)),
            ("delta", Json::object([member])),
            ("finish_reason", Json::NULL),
        ];
        let chunk = self
            .round
            .template
            .as_ref()
            .unwrap_or(&Json::NULL)
            .without("usage");
        self.write(
            state,
            &chunk.with("choices", Json::array([&Json::object(parts)])),
            out,
        );
    }

    /// Sends what a chunk says now, and keeps what ends the round for later.
    fn split(
        &mut self,
        state: &mut State,
        chunk: &Json,
        choices: &[(Json, Option<Json>)],
        out: &mut Vec<u8>,
    ) {
        let holds_ending = self.holds_ending(state);
        let (mut live, mut ending) = (Vec::new(), Vec::new());
        for (choice, shown) in choices {
            let mut choice = shown
                .clone()
                .map_or_else(|| choice.clone(), |shown| choice.with("delta", shown));
            let is_ending = choice
                .get("finish_reason")
                .is_some_and(|reason| !reason.is(""));
            if is_ending && holds_ending {
                ending.push(
                    choice
                        .with("delta", Json::literal("{}"))
                        .without("logprobs"),
                );
                choice = choice.with("finish_reason", Json::NULL);
            }
            let says_something = choice
                .get("delta")
                .is_some_and(|delta| delta.bytes() != "{}");
            if says_something
                || if is_ending {
                    !holds_ending
                } else {
                    shown.is_none()
                }
            {
                live.push(choice);
            }
        }
        let has_ended = holds_ending
            && (choices.is_empty() || self.round.choices.values().all(|it| it.outcome.is_some()));
        if !live.is_empty() {
            let chunk = if has_ended {
                chunk.without("usage")
            } else {
                chunk.clone()
            };
            self.write(state, &chunk.with("choices", Json::array(&live)), out);
        }
        if !ending.is_empty() || (has_ended && chunk.get("usage").is_some()) {
            self.round
                .hold_ending(chunk.with("choices", Json::array(&ending)));
        }
    }
}

impl Reader for ChatStream {
    fn read(&mut self, state: &mut State, chunk: Json, raw: &[u8], out: &mut Vec<u8>) {
        if self.read_enveloped(state, &chunk, raw, out) {
            return;
        }
        if chunk.bytes() == "[DONE]" {
            self.round.is_done = true;
            self.round.is_done_held = self.round.refusal.is_some()
                || (self.holds_ending(state) && !self.round.has_failed);
            return out.extend_from_slice(if self.round.is_done_held { b"" } else { raw });
        }
        let [id, choices, usage, error] = chunk.pick(["id", "choices", "usage", "error"]);
        self.round.has_failed |= error.is_some();
        if error.is_some() && state.intercepts() && refuses_unlisted_call(chunk.bytes()) {
            self.round.refusal = Some(raw.to_vec());
            return;
        }
        if self.round.template.is_none() && choices.is_some() {
            self.round.template = Some(chunk.detached());
        }
        if let Some(id) = id.filter(|id| self.round.id.is_none() && !id.is("")) {
            self.round.id = id.as_str().map(String::from);
            self.round.template = Some(chunk.detached());
            state.id.get_or_insert_with(|| id.detached());
        }
        if let Some(usage) = &usage {
            self.round.usage = Some(usage.detached());
        }
        let choices = choices.unwrap_or(Json::NULL);
        if !state.intercepts() || error.is_some() {
            choices
                .items()
                .for_each(|choice| drop(self.read_choice(state, &choice)));
            return out.extend_from_slice(raw);
        }
        let choices: Vec<_> = choices
            .items()
            .map(|choice| (choice.clone(), self.read_choice(state, &choice)))
            .collect();
        let is_changed = state.is_later_round() || choices.iter().any(|(_, shown)| shown.is_some());
        let may_end = usage.is_some() || self.is_ending();
        if is_changed || (may_end && self.holds_ending(state)) {
            self.split(state, &chunk, &choices, out);
        } else {
            out.extend_from_slice(raw);
        }
        self.round.enveloped = self.enveloped(state, &chunk);
    }

    fn added_text(&self, state: &State, chunk: &Json) -> Option<Json> {
        if self.is_ending() || state.text_calls().is_some() {
            return None;
        }
        let [Some(choices), None, None] = chunk.pick(["choices", "usage", "error"]) else {
            return None;
        };
        let [Some(delta), None] = only(choices.items())?.pick(["delta", "logprobs"]) else {
            return None;
        };
        let delta = delta.edit();
        // A later round's first role is relayed, and no other.
        if state.is_later_round() && delta.get("role").is_some() {
            return None;
        }
        match only(
            delta
                .members()
                .filter(|(key, value)| !is_repeatable(key, value)),
        )? {
            (key, fragments) if key == "tool_calls" => added_arguments(&only(fragments.items())?),
            (key, _) if key == "content" && self.needs_separator => None,
            (_, text) => Some(text.clone()),
        }
    }

    fn is_over(&self) -> bool {
        self.round.is_done
    }

    fn end_round(&mut self, state: &State, out: &mut Vec<u8>) -> Round {
        let mut round = Round {
            usage: self
                .round
                .usage
                .as_ref()
                .map(|usage| Usage::read(Api::Chat, usage)),
            written_usage: self.round.usage.clone(),
            id: self.round.id.clone(),
            refused_unlisted_call: self.round.refusal.is_some(),
            ..Round::default()
        };
        let mut choices = std::mem::take(&mut self.round.choices);
        let unfinished = if self.round.is_done {
            Ending::Finished
        } else {
            Ending::Cut
        };
        let worst = choices
            .values()
            .map(|choice| choice.outcome.unwrap_or(unfinished))
            .max();
        round.ending = if self.round.has_failed {
            Ending::Failed
        } else {
            worst.unwrap_or(unfinished)
        };
        for (&index, choice) in &mut choices {
            for (call, is_held) in choice.fragments.calls() {
                if is_held {
                    &mut round.held
                } else {
                    &mut round.relayed
                }
                .push(call.in_choice(index));
            }
            if let Some(mut reader) = choice.text.take() {
                let mut rest = Object::default();
                reader.filter(&mut rest, true);
                choice.message.absorb(&rest.to_json());
                choice.join_text(&mut rest, &mut self.needs_separator);
                for (key, value) in rest.members().filter(|_| !self.round.has_failed) {
                    self.write_delta(state, index, (&key, value.clone()), out);
                }
                round.call_in_reasoning |= reader.saw_call_in_reasoning();
                round.held.append(&mut reader.calls);
            }
        }
        round.spoken.extend(
            choices
                .values()
                .next()
                .map(|choice| replay::chat_message(&choice.message.to_json(), &round.held)),
        );
        self.round.choices = choices;
        round
    }

    fn next_round(&mut self) {
        self.needs_separator |= std::mem::take(&mut self.round)
            .choices
            .values()
            .any(|choice| choice.ends_mid_line);
    }

    fn finish(&mut self, state: &mut State, calls: &[Call], out: &mut Vec<u8>) {
        out.extend(self.round.refusal.take().unwrap_or_default());
        let mut with_calls = Vec::new();
        for (&index, choice) in &self.round.choices {
            let (broken, delivered) = split_broken(calls, index);
            if !broken.is_empty() {
                let gap = separator(choice.ends_mid_line || self.needs_separator, &broken);
                self.write_delta(
                    state,
                    index,
                    ("content", Json::of(&format!("{gap}{broken}"))),
                    out,
                );
            }
            let first = choice.fragments.next_index();
            for (position, call) in (0..).zip(&delivered) {
                let call = call
                    .raw
                    .with("index", Json::of(&first.saturating_add(position)));
                self.write_delta(state, index, ("tool_calls", Json::array([&call])), out);
            }
            with_calls.extend((first > 0 || !delivered.is_empty()).then_some(index));
        }
        for chunk in &self.round.ending {
            let corrected = |choice: Json| {
                let has_calls = with_calls
                    .contains(&choice.get("index").and_then(|it| it.as_u64()).unwrap_or(0));
                let reason = choice.get("finish_reason").unwrap_or(Json::NULL);
                choice.with(
                    "finish_reason",
                    corrected_reason(Api::Chat, &reason, has_calls),
                )
            };
            let choices: Vec<Json> = chunk
                .get("choices")
                .unwrap_or(Json::NULL)
                .items()
                .map(corrected)
                .collect();
            self.write(
                state,
                &state
                    .ledger
                    .settle(&chunk.with("choices", Json::array(&choices))),
                out,
            );
        }
        if self.round.is_done_held {
            out.extend_from_slice(b"data: [DONE]\n\n");
        }
    }
}

fn choice_index(index: Option<Json>) -> u64 {
    let index = index.and_then(|index| index.as_u64());
    index.unwrap_or(0).min(MAX_CHOICES)
}

/// A chunk under the id that the client knows the reply by.
fn with_known_id(state: &State, chunk: &Json) -> Json {
    match &state.id {
        Some(id) if state.is_later_round() => chunk.with("id", id.clone()),
        _ => chunk.clone(),
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
