//! Reads a Chat reply, whole or chunk by chunk. Text is handed on at once; the rest is gathered.

use super::{Failure, carried::Field};
use crate::{
    Json, Object,
    json::{
        Growing,
        members::{filled, inside, items, text},
    },
};

/// Far more calls, or blocks of reasoning, than any model makes in one reply.
const MAX_PARTS: usize = 4096;

/// A kind of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prose {
    Reasoning(Field),
    Text,
    Refusal,
}

/// What a string in a chunk continues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Prose(Prose),
    /// The arguments of the call at this position.
    Arguments(usize),
}

/// What one chunk says.
#[derive(Default)]
pub(crate) struct Said {
    pub strings: Vec<(Target, Json)>,
    /// Whether reading it twice would do more than add its strings twice.
    pub has_effects: bool,
    /// How many bytes beside those strings were kept of it.
    pub kept: usize,
}

/// All of a reply but its text.
#[derive(Default)]
pub(crate) struct Gathered {
    pub calls: Vec<PartialCall>,
    details: Vec<Detail>,
    pub finish_reason: Option<String>,
    /// The stop sequence that ended it, from servers that say.
    pub stop_sequence: Option<Json>,
    pub usage: Option<Json>,
}

#[derive(Default)]
pub(crate) struct PartialCall {
    index: Option<u64>,
    pub id: Option<Json>,
    pub name: String,
    pub arguments: Growing,
    pub extra: Option<Json>,
    pub note: Option<Json>,
}

/// An entry of `reasoning_details`, whose text comes in pieces.
struct Detail {
    members: Object,
    text: Option<(&'static str, Growing)>,
}

impl Gathered {
    /// Reads a chunk or a whole completion.
    pub(crate) fn read(&mut self, data: &Json) -> Result<Said, Failure> {
        let [choices, usage, error, object] = data.pick(["choices", "usage", "error", "object"]);
        let choice = items(&choices).next().unwrap_or(Json::NULL);
        let [delta, message, reason, vllm_stop, sglang_stop, choice_error] = choice.pick([
            "delta",
            "message",
            "finish_reason",
            "stop_reason",
            "matched_stop",
            "error",
        ]);
        if error.is_some() || text(&object) == "error" {
            return Err(Failure::read(200, data.bytes()));
        }
        if choice_error.is_some() {
            return Err(Failure::read(200, choice.bytes()));
        }
        self.usage = usage.map(|it| it.detached()).or(self.usage.take());
        if let Some(stop) = filled(vllm_stop.or(sglang_stop)) {
            self.stop_sequence = Some(stop.detached());
        }
        match &*text(&reason) {
            "" => {}
            "error" => {
                return Err(Failure::bad_reply(
                    "the model failed before it had finished",
                ));
            }
            // Some servers say `stop` in every chunk, the one with the usage included.
            "stop" if self.finish_reason.is_some() => {}
            reason => self.finish_reason = Some(reason.to_owned()),
        }
        let is_whole = delta.is_none() && message.is_some();
        if is_whole {
            self.finish_reason.get_or_insert_default();
        }
        self.read_message(&delta.or(message).unwrap_or(Json::NULL), is_whole)
    }

    fn read_message(&mut self, message: &Json, is_whole: bool) -> Result<Said, Failure> {
        let [
            content,
            reasoning_content,
            reasoning,
            refusal,
            details,
            calls,
        ] = message.pick([
            "content",
            "reasoning_content",
            "reasoning",
            "refusal",
            "reasoning_details",
            "tool_calls",
        ]);
        // Servers that have both names put the same text under each.
        let has_effects = reasoning_content.is_some() && reasoning.is_some();
        let mut said = Said {
            has_effects,
            ..Said::default()
        };
        match filled(reasoning_content) {
            Some(own) => said.add(Prose::Reasoning(Field::ReasoningContent), Some(own)),
            None => said.add(Prose::Reasoning(Field::Reasoning), reasoning),
        }
        for chunk in items(&content) {
            let [own, thinking] = chunk.pick(["text", "thinking"]);
            for thought in items(&thinking) {
                said.add(Prose::Reasoning(Field::Chunks), thought.get("text"));
            }
            said.add(Prose::Reasoning(Field::Chunks), thinking);
            said.add(Prose::Text, own);
        }
        said.add(Prose::Text, content);
        said.add(Prose::Refusal, refusal);
        for detail in items(&details) {
            said.has_effects = true;
            said.kept += detail.bytes().len();
            self.add_detail(&detail.detached(), is_whole);
        }
        for fragment in items(&calls) {
            self.add_fragment(&fragment, is_whole, &mut said);
            if self.calls.len() > MAX_PARTS {
                let why = format!("the upstream's reply has more than {MAX_PARTS} calls");
                return Err(Failure::bad_reply(&why));
            }
        }
        Ok(said)
    }

    fn add_fragment(&mut self, fragment: &Json, is_whole: bool, said: &mut Said) {
        let [index, id, function, extra, note] = fragment.pick([
            "index",
            "id",
            "function",
            "extra_content",
            "toolgate_triage",
        ]);
        let [name, arguments] = function.unwrap_or(Json::NULL).pick(["name", "arguments"]);
        let (index, id, name) = (index.and_then(|it| it.as_u64()), filled(id), text(&name));
        let arguments = arguments.map(|it| {
            if it.is_string() {
                it
            } else {
                Json::of(&it.text())
            }
        });
        said.has_effects |= !name.is_empty();
        let labels = [&id, &extra, &note].into_iter().flatten();
        said.kept += name.len() + labels.map(|it| it.bytes().len()).sum::<usize>();

        let latest = self.calls.iter().rposition(|call| call.index == index);
        let continued = latest.filter(|at| {
            let call = self.calls.get(*at);
            !is_whole && call.is_some_and(|it| it.is_continued_by(&id, &name, &arguments))
        });
        let position = continued.unwrap_or(self.calls.len());
        if continued.is_none() {
            self.calls.push(PartialCall {
                index,
                ..PartialCall::default()
            });
        }
        let Some(call) = self.calls.get_mut(position) else {
            return;
        };
        call.id = call.id.take().or(id.map(|it| it.detached()));
        call.extra = extra.map(|it| it.detached()).or(call.extra.take());
        call.note = note.map(|it| it.detached()).or(call.note.take());
        // Some servers repeat the whole name in every fragment.
        if call.name != name {
            call.name.push_str(&name);
        }
        let added = filled(arguments).map(|it| (Target::Arguments(position), it));
        said.strings.extend(added);
    }

    fn add_detail(&mut self, detail: &Json, is_whole: bool) {
        let [index, kind, data] = detail.pick(["index", "type", "data"]);
        let continues = self.details.last().is_some_and(|last| {
            let is_same = |key, value: &Option<Json>| last.members.get(key) == value.as_ref();
            is_same("index", &index) && is_same("type", &kind) && data.is_none() && !is_whole
        });
        if !continues && self.details.len() < MAX_PARTS {
            let members = Object::default();
            self.details.push(Detail {
                members,
                text: None,
            });
        }
        let Some(last) = self.details.last_mut() else {
            return;
        };
        for key in ["type", "id", "format", "index", "data", "signature"] {
            if let Some(value) = detail.get(key).filter(|value| !value.is("")) {
                last.members.set(key, value);
            }
        }
        for key in ["text", "summary"] {
            if let Some(piece) = detail.get(key) {
                last.text
                    .get_or_insert((key, Growing::default()))
                    .1
                    .push(&piece);
            }
        }
    }

    /// The whole of `reasoning_details`, if there were any.
    pub(crate) fn details(&self) -> Option<Json> {
        let whole = |detail: &Detail| match &detail.text {
            Some((key, text)) => detail.members.to_json().with(key, text.to_json()),
            None => detail.members.to_json(),
        };
        let details: Vec<Json> = self.details.iter().map(whole).collect();
        (!details.is_empty()).then(|| Json::array(&details))
    }
}

impl PartialCall {
    /// Some servers give every call the same index, and others give every fragment a new id. So
    /// it takes a name to start another call, with a new id or, without ids, a new object.
    fn is_continued_by(&self, id: &Option<Json>, name: &str, arguments: &Option<Json>) -> bool {
        if name.is_empty() || self.name.is_empty() {
            return true;
        }
        if id.is_some() && self.id.is_some() && *id != self.id {
            return false;
        }
        let may_open = arguments
            .as_ref()
            .is_none_or(|it| matches!(inside(it), [] | [b'{', ..]));
        let is_repeat = name == self.name && arguments.as_ref().is_none_or(|it| it.is(""));
        !may_open || (is_repeat && id.is_some()) || Json::parse(self.arguments.decoded()).is_err()
    }
}

impl Said {
    fn add(&mut self, prose: Prose, string: Option<Json>) {
        self.strings
            .extend(filled(string).map(|it| (Target::Prose(prose), it)));
    }
}

/// Recognises the events that differ from an earlier one only in its string, which is nearly all
/// of a stream, so that they need not be parsed.
pub(crate) struct Pattern {
    before: Box<[u8]>,
    after: Box<[u8]>,
    pub target: Target,
}

impl Pattern {
    /// `None` unless the event does nothing but add one string, which lies within `event`.
    pub(crate) fn of(event: &[u8], said: &Said) -> Option<Pattern> {
        let ([(target, string)], false) = (said.strings.as_slice(), said.has_effects) else {
            return None;
        };
        let string = string.bytes();
        let start = string.as_ptr().addr().checked_sub(event.as_ptr().addr())?;
        Some(Pattern {
            before: event.get(..start)?.into(),
            after: event.get(start + string.len()..)?.into(),
            target: *target,
        })
    }

    pub(crate) fn string_in(&self, event: &bytes::Bytes) -> Option<Json> {
        let middle = event
            .strip_prefix(&*self.before)?
            .strip_suffix(&*self.after)?;
        let string = Json::parse(event.slice_ref(middle)).ok()?;
        (string.is_string() && string.bytes().len() == middle.len()).then_some(string)
    }
}
