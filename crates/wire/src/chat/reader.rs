//! Reads a Chat round.

use std::collections::BTreeMap;

use super::{
    content,
    fragments::{Fragments, added_arguments},
    message::{Merged, is_repeatable},
};
use crate::{
    Api, Call, Failure, Json,
    json::members::{filled, items, only, text},
    reply::{
        event::{Chunk, Delta, Kind},
        heard::{Heard, Part, Reader},
        stop::Stop,
    },
    sse,
    translate::carried::Field,
};

/// The API's own limit on `n`.
pub(super) const MAX_CHOICES: u64 = 128;

#[derive(Default)]
pub(crate) struct ChatReader {
    keeps_prose: bool,
    /// Boxed, since a map sets room for eleven aside for every open stream.
    choices: BTreeMap<u64, Box<Choice>>,
    id: Option<String>,
    usage: Option<Json>,
    /// What stands for the reason of a choice that gives none.
    default_stop: Stop,
    is_broken: bool,
    retained: usize,
}

#[derive(Default)]
struct Choice {
    message: Merged,
    has_deltas: bool,
    fragments: Fragments,
    /// The calls of a whole message.
    calls: Vec<Call>,
    stop: Option<Stop>,
    /// Whether it went on after giving a reason, which then does not show that it has ended.
    went_on: bool,
}

impl ChatReader {
    pub fn new(keeps_prose: bool) -> ChatReader {
        ChatReader {
            keeps_prose,
            ..ChatReader::default()
        }
    }

    fn read(&mut self, data: &Json, is_whole: bool) -> Kind {
        let [id, choices, usage, error, object] =
            data.pick(["id", "choices", "usage", "error", "object"]);
        let id = filled(id);
        if self.id.is_none() {
            self.id = id.as_ref().and_then(Json::as_str).map(String::from);
        }
        if let Some(usage) = &usage {
            self.usage = Some(usage.detached());
        }
        let is_error = says_something(&error) || text(&object) == "error";
        let mut failure = is_error.then(|| Failure::read(200, data.bytes()));
        let mut deltas = Vec::new();
        for (place, choice) in (0..).zip(items(&choices)) {
            let (delta, has_error) = self.read_choice(&choice, is_whole.then_some(place));
            if has_error && failure.is_none() {
                failure = Some(Failure::read(200, choice.bytes()));
            }
            deltas.push(delta);
        }
        match failure {
            Some(failure) => Kind::Error(failure),
            // What cannot be read is for the client to make sense of, in every round.
            None if choices.is_none() && usage.is_none() => Kind::Other,
            None => Kind::Chunk(Chunk {
                id,
                has_usage: usage.is_some(),
                deltas,
            }),
        }
    }

    /// `place` is that of a whole choice. Also says whether the choice holds an error.
    fn read_choice(&mut self, choice: &Json, place: Option<u64>) -> (Delta, bool) {
        let [index, delta, message, reason, vllm_stop, sglang_stop, error] = choice.pick([
            "index",
            "delta",
            "message",
            "finish_reason",
            "stop_reason",
            "matched_stop",
            "error",
        ]);
        let index = place.unwrap_or_else(|| choice_index(index));
        let known = self.choices.entry(index).or_default();
        // A stream may be one whole message, or say all of it again at its end.
        let said = match place {
            Some(_) => message.or(delta),
            None => delta.or(message.filter(|_| !known.has_deltas)),
        };
        let said = said.unwrap_or(Json::NULL);
        let (mut delta, calls) = read_message(index, &said);
        for call in items(&calls) {
            if place.is_some() {
                known.calls.extend(Call::read(Api::Chat, &call));
            } else {
                delta.calls.push(known.fragments.absorb(&call));
            }
        }
        if self.keeps_prose {
            known.message.absorb(&said, place.is_none());
            let of_calls = calls.map_or(0, |calls| calls.bytes().len());
            self.retained += said.bytes().len().saturating_sub(of_calls);
        }
        known.has_deltas = true;
        let says_more = delta.prose().next().is_some() || !delta.calls.is_empty();
        known.went_on |= known.stop.is_some() && says_more;
        if let Some(reason) = filled(reason).filter(|reason| !reason.is("null")) {
            delta.ends = true;
            known.note_stop(&reason, filled(vllm_stop.or(sglang_stop)));
        }
        (delta, says_something(&error))
    }
}

impl Choice {
    fn note_stop(&mut self, reason: &Json, sequence: Option<Json>) {
        let stop = match (Stop::of(&reason.as_str().unwrap_or_default()), sequence) {
            (Stop::Finished, Some(sequence)) => Stop::Sequence(sequence.detached()),
            (stop, _) => stop,
        };
        // Some servers say `stop` in every chunk, the one with the usage included.
        if self.stop.is_none() || stop != Stop::Finished {
            self.stop = Some(stop);
        }
    }
}

impl Reader for ChatReader {
    fn event(&mut self, data: &Json) -> Kind {
        if data.bytes() == sse::DONE {
            self.default_stop = Stop::Unsaid;
            return Kind::Done;
        }
        self.read(data, false)
    }

    fn body(&mut self, body: &Json) -> Kind {
        let kind = self.read(body, true);
        self.default_stop = match self.choices.is_empty() {
            true => Stop::no_reply(),
            false => Stop::Finished,
        };
        kind
    }

    fn added_text(&self, chunk: &Json) -> Option<Json> {
        if self.choices.values().any(|choice| choice.stop.is_some()) {
            return None;
        }
        let [Some(choices), None, None] = chunk.pick(["choices", "usage", "error"]) else {
            return None;
        };
        let choice = only(choices.items())?;
        let [Some(delta), None, None] = choice.pick(["delta", "logprobs", "error"]) else {
            return None;
        };
        let delta = delta.edit();
        let added = delta.members().filter(|it| !is_repeatable(&it.0, it.1));
        match only(added)? {
            (key, fragments) if key == "tool_calls" => added_arguments(&only(fragments.items())?),
            (_, text) => Some(text.clone()),
        }
    }

    fn is_over(&self) -> bool {
        self.default_stop != Stop::Cut
    }

    fn note_break(&mut self) {
        self.is_broken = true;
    }

    fn retained(&self) -> usize {
        let of_calls = self.choices.values().map(|it| it.fragments.retained());
        self.retained + of_calls.sum::<usize>()
    }

    fn end(&mut self) -> Heard {
        let mut parts = Vec::new();
        for (&index, choice) in &self.choices {
            let calls = choice.fragments.calls().chain(choice.calls.iter().cloned());
            for (position, call) in calls.enumerate() {
                let json = call.raw.clone();
                parts.push(Part::new(position, json, Some(call.in_choice(index))));
            }
        }
        let is_cut = self.is_broken && !self.is_over();
        let stops = self.choices.values().map(|choice| {
            let own = choice.stop.clone().filter(|_| !(is_cut && choice.went_on));
            let stop = choice.fragments.overflow().map(Stop::Broken).or(own);
            stop.unwrap_or_else(|| self.default_stop.clone())
        });
        let worst = stops.max_by_key(Stop::ending);
        Heard {
            id: self.id.clone(),
            usage: self.usage.clone(),
            stop: worst.unwrap_or_else(|| self.default_stop.clone()),
            parts,
            message: self.choices.values().next().map(|it| it.message.to_json()),
            ..Heard::default()
        }
    }
}

/// The prose of a message or a delta, and its `tool_calls`.
fn read_message(choice: u64, message: &Json) -> (Delta, Option<Json>) {
    let [role, said, reasoning_content, reasoning, refusal, calls] = message.pick([
        "role",
        "content",
        "reasoning_content",
        "reasoning",
        "refusal",
        "tool_calls",
    ]);
    let said = said.unwrap_or(Json::NULL);
    let in_field = |field, string| Some((field, filled(string)?));
    let delta = Delta {
        has_role: role.is_some(),
        // Servers that have both names put the same text under each.
        reasoning: in_field(Field::ReasoningContent, reasoning_content)
            .or_else(|| in_field(Field::Reasoning, reasoning))
            .or_else(|| in_field(Field::Chunks, content::thinking(&said))),
        text: filled(content::string(&said)),
        refusal: filled(refusal),
        ..Delta::of(choice)
    };
    (delta, calls)
}

/// Some servers have an empty `error` in a sound reply.
fn says_something(error: &Option<Json>) -> bool {
    let is_empty = |it: &Json| matches!(&it.bytes()[..], b"\"\"" | b"{}" | b"false" | b"0");
    error.as_ref().is_some_and(|error| !is_empty(error))
}

pub(super) fn choice_index(index: Option<Json>) -> u64 {
    let index = index.and_then(|index| index.as_u64());
    index.unwrap_or(0).min(MAX_CHOICES)
}
