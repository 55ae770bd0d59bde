//! Writes a reply as Messages blocks and events.

use std::sync::Arc;

use serde_json::json;

use crate::{
    Api, Failure, Json, Usage,
    call::NOTE,
    json::members::present,
    reply::{
        event::Prose,
        output::{Conclusion, Writer},
        stop::Stop,
    },
    sse::write_members,
    translate::{
        calls::{self, ChatCall},
        translation::Translation,
    },
};

pub(crate) struct MessagesWriter {
    translation: Arc<Translation>,
    id: Json,
    blocks: Vec<Json>,
    block: Block,
}

impl MessagesWriter {
    pub(crate) fn new(translation: Arc<Translation>, id: &str) -> MessagesWriter {
        MessagesWriter {
            translation,
            id: Json::of(&format!("msg_{id}")),
            blocks: Vec::new(),
            block: Block::default(),
        }
    }

    fn message(&self, [reason, sequence]: [Json; 2], usage: Json) -> Json {
        Json::object([
            ("id", self.id.clone()),
            ("type", Json::literal(r#""message""#)),
            ("role", Json::literal(r#""assistant""#)),
            ("model", self.translation.model.clone()),
            ("content", Json::array(&self.blocks)),
            ("stop_reason", reason),
            ("stop_sequence", sequence),
            ("usage", usage),
        ])
    }
}

impl Writer for MessagesWriter {
    /// Chat reports usage last, so the input is counted in `message_delta`.
    fn start(&mut self, out: &mut Vec<u8>) {
        let message = self.message([Json::NULL, Json::NULL], usage(Usage::default()));
        write_members(out, "message_start", [br#","message":"#, message.bytes()]);
    }

    fn open(&mut self, prose: Prose, out: &mut Vec<u8>) {
        self.block = Block::open(self.blocks.len() as u64, prose, out);
    }

    fn add(&mut self, prose: Prose, string: &Json, out: &mut Vec<u8>) {
        self.block.add(prose, string, out);
    }

    fn close(&mut self, prose: Prose, whole: Json, _cut: bool, out: &mut Vec<u8>) {
        self.block.close(prose, out);
        self.blocks.push(prose_block(prose, whole));
    }

    fn carry(&mut self, sealed: Json, out: &mut Vec<u8>) {
        let block = Json::object([("type", Json::of("redacted_thinking")), ("data", sealed)]);
        Block::start(self.blocks.len() as u64, &block, out).stop(out);
        self.blocks.push(block);
    }

    fn call(&mut self, call: ChatCall, _cut: bool, out: &mut Vec<u8>) {
        let tool = self.translation.toolbox.called(&call.name);
        let empty = present([
            ("type", Some(Json::of("tool_use"))),
            ("id", Some(call.id)),
            (
                "name",
                Some(Json::of(tool.map_or(&call.name, |it| &it.name))),
            ),
            ("input", Some(Json::literal("{}"))),
            (NOTE, call.note),
        ]);
        let input = calls::as_object(&call.arguments);
        write_call(self.blocks.len() as u64, &empty, &input.text(), out);
        self.blocks.push(empty.with("input", input));
    }

    fn end(&mut self, conclusion: &Conclusion, out: &mut Vec<u8>) {
        let [reason, sequence] = stop_of(conclusion);
        let delta = Json::object([("stop_reason", reason), ("stop_sequence", sequence)]);
        let usage = conclusion.with_billed(usage(conclusion.usage));
        let members: [&[u8]; _] = [
            br#","delta":"#,
            delta.bytes(),
            br#","usage":"#,
            usage.bytes(),
        ];
        write_members(out, "message_delta", members);
        write_members(out, "message_stop", []);
    }

    fn whole(&self, conclusion: &Conclusion, out: &mut Vec<u8>) {
        let usage = conclusion.with_billed(usage(conclusion.usage));
        out.extend_from_slice(self.message(stop_of(conclusion), usage).bytes());
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        write_error(failure, out);
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        write_ping(out);
    }

    fn output(&self) -> &[Json] {
        &self.blocks
    }
}

/// The finished block of a text, or of reasoning.
pub(crate) fn prose_block(prose: Prose, whole: Json) -> Json {
    match prose {
        Prose::Reasoning(field) => Json::object([
            ("type", Json::of("thinking")),
            ("thinking", whole),
            ("signature", field.signature()),
        ]),
        _ => Json::object([("type", Json::of("text")), ("text", whole)]),
    }
}

/// A block whose events are being written.
#[derive(Default)]
pub(super) struct Block {
    /// Its `index` member.
    place: String,
}

impl Block {
    pub fn open(index: u64, prose: Prose, out: &mut Vec<u8>) -> Block {
        let empty = match prose {
            Prose::Reasoning(_) => r#"{"type":"thinking","thinking":"","signature":""}"#,
            _ => r#"{"type":"text","text":""}"#,
        };
        Block::start(index, &Json::literal(empty), out)
    }

    pub fn add(&self, prose: Prose, string: &Json, out: &mut Vec<u8>) {
        match prose {
            Prose::Reasoning(_) => self.delta(br#""thinking_delta","thinking":"#, string, out),
            _ => self.delta(br#""text_delta","text":"#, string, out),
        }
    }

    pub fn close(&self, prose: Prose, out: &mut Vec<u8>) {
        if let Prose::Reasoning(field) = prose {
            self.delta(
                br#""signature_delta","signature":"#,
                &field.signature(),
                out,
            );
        }
        self.stop(out);
    }

    fn start(index: u64, empty: &Json, out: &mut Vec<u8>) -> Block {
        let place = format!(r#","index":{index}"#);
        let members = [place.as_bytes(), br#","content_block":"#, empty.bytes()];
        write_members(out, "content_block_start", members);
        Block { place }
    }

    /// `head` is the delta's type and the key of its string.
    fn delta(&self, head: &[u8], string: &Json, out: &mut Vec<u8>) {
        let place = self.place.as_bytes();
        let members = [place, br#","delta":{"type":"#, head, string.bytes(), b"}"];
        write_members(out, "content_block_delta", members);
    }

    fn stop(&self, out: &mut Vec<u8>) {
        write_members(out, "content_block_stop", [self.place.as_bytes()]);
    }
}

/// Writes all the events of a `tool_use` block, with the text `input` in place of its own.
pub(super) fn write_call(index: u64, call: &Json, input: &str, out: &mut Vec<u8>) {
    let block = Block::start(index, &call.with("input", Json::EMPTY_OBJECT), out);
    block.delta(
        br#""input_json_delta","partial_json":"#,
        &Json::of(input),
        out,
    );
    block.stop(out);
}

pub(super) fn write_error(failure: &Failure, out: &mut Vec<u8>) {
    let error = failure.error(Api::Messages);
    write_members(out, "error", [br#","error":"#, error.bytes()]);
}

pub(super) fn write_ping(out: &mut Vec<u8>) {
    write_members(out, "ping", []);
}

/// The `stop_reason` and the `stop_sequence`. Many Chat servers end calls with `stop`.
fn stop_of(conclusion: &Conclusion) -> [Json; 2] {
    let reason = match conclusion.stop {
        Stop::Length => "max_tokens",
        Stop::Filtered => "refusal",
        _ if conclusion.has_calls => "tool_use",
        Stop::Sequence(sequence) => return [Json::of("stop_sequence"), sequence.clone()],
        _ if conclusion.has_refused => "refusal",
        _ => "end_turn",
    };
    [Json::of(reason), Json::NULL]
}

/// Messages leaves cached input out of its input count.
fn usage(usage: Usage) -> Json {
    let in_cache = usage.cached.saturating_add(usage.written);
    let counts = Json::of(&json!({
        "input_tokens": usage.input.saturating_sub(in_cache),
        "cache_creation_input_tokens": usage.written,
        "cache_read_input_tokens": usage.cached,
        "output_tokens": usage.output,
    }));
    if usage.written_5m == 0 && usage.written_1h == 0 {
        return counts;
    }
    let lifetimes = json!({
        "ephemeral_5m_input_tokens": usage.written_5m,
        "ephemeral_1h_input_tokens": usage.written_1h,
    });
    counts.with("cache_creation", Json::of(&lifetimes))
}
