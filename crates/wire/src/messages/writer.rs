//! Writes a reply as Messages blocks and events.

use std::sync::Arc;

use serde_json::json;

use crate::{
    Api, Json,
    json::members::present,
    translate::{
        Failure, Translation,
        calls::{self, ChatCall},
        reading::Prose,
        reply::{Ending, Stop, Tokens, Writer, event},
    },
};

pub(crate) struct MessagesWriter {
    translation: Arc<Translation>,
    id: Json,
    blocks: Vec<Json>,
    /// The `index` member of the block that is being written.
    place: String,
}

impl MessagesWriter {
    pub(crate) fn new(translation: Arc<Translation>, id: &str) -> MessagesWriter {
        MessagesWriter {
            translation,
            id: Json::of(&format!("msg_{id}")),
            blocks: Vec::new(),
            place: String::new(),
        }
    }

    fn message(&self, [reason, sequence]: [Json; 2], tokens: &Tokens) -> Json {
        Json::object([
            ("id", self.id.clone()),
            ("type", Json::literal(r#""message""#)),
            ("role", Json::literal(r#""assistant""#)),
            ("model", self.translation.model.clone()),
            ("content", Json::array(&self.blocks)),
            ("stop_reason", reason),
            ("stop_sequence", sequence),
            ("usage", usage(tokens)),
        ])
    }

    fn start_block(&mut self, empty: &Json, out: &mut Vec<u8>) {
        self.place = format!(r#","index":{}"#, self.blocks.len());
        let members = [
            self.place.as_bytes(),
            br#","content_block":"#,
            empty.bytes(),
        ];
        event(out, "content_block_start", members);
    }

    /// `head` is the delta's type and the key of its string.
    fn delta(&self, head: &[u8], string: &Json, out: &mut Vec<u8>) {
        let place = self.place.as_bytes();
        let members = [place, br#","delta":{"type":"#, head, string.bytes(), b"}"];
        event(out, "content_block_delta", members);
    }

    fn stop_block(&mut self, block: Json, out: &mut Vec<u8>) {
        event(out, "content_block_stop", [self.place.as_bytes()]);
        self.blocks.push(block);
    }
}

impl Writer for MessagesWriter {
    /// Chat reports usage last, so the input is counted in `message_delta`.
    fn start(&mut self, out: &mut Vec<u8>) {
        let message = self.message([Json::NULL, Json::NULL], &Tokens::default());
        event(out, "message_start", [br#","message":"#, message.bytes()]);
    }

    fn open(&mut self, prose: Prose, out: &mut Vec<u8>) {
        let empty = match prose {
            Prose::Reasoning(_) => r#"{"type":"thinking","thinking":"","signature":""}"#,
            _ => r#"{"type":"text","text":""}"#,
        };
        self.start_block(&Json::literal(empty), out);
    }

    fn add(&mut self, prose: Prose, string: &Json, out: &mut Vec<u8>) {
        match prose {
            Prose::Reasoning(_) => self.delta(br#""thinking_delta","thinking":"#, string, out),
            _ => self.delta(br#""text_delta","text":"#, string, out),
        }
    }

    fn close(&mut self, prose: Prose, whole: Json, _cut: bool, out: &mut Vec<u8>) {
        let block = if let Prose::Reasoning(field) = prose {
            let signature = field.signature();
            self.delta(br#""signature_delta","signature":"#, &signature, out);
            let kind = Json::of("thinking");
            Json::object([
                ("type", kind),
                ("thinking", whole),
                ("signature", signature),
            ])
        } else {
            Json::object([("type", Json::of("text")), ("text", whole)])
        };
        self.stop_block(block, out);
    }

    fn carry(&mut self, sealed: Json, out: &mut Vec<u8>) {
        let block = Json::object([("type", Json::of("redacted_thinking")), ("data", sealed)]);
        self.start_block(&block, out);
        self.stop_block(block, out);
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
            ("toolgate_triage", call.note),
        ]);
        let input = calls::as_object(&call.arguments);
        self.start_block(&empty, out);
        self.delta(
            br#""input_json_delta","partial_json":"#,
            &Json::of(&input.text()),
            out,
        );
        self.stop_block(empty.with("input", input), out);
    }

    fn end(&mut self, ending: &Ending, out: &mut Vec<u8>) {
        let [reason, sequence] = stop_of(ending);
        let delta = Json::object([("stop_reason", reason), ("stop_sequence", sequence)]);
        let usage = usage(&ending.tokens);
        let members: [&[u8]; _] = [
            br#","delta":"#,
            delta.bytes(),
            br#","usage":"#,
            usage.bytes(),
        ];
        event(out, "message_delta", members);
        event(out, "message_stop", []);
    }

    fn whole(&self, ending: &Ending, out: &mut Vec<u8>) {
        out.extend_from_slice(self.message(stop_of(ending), &ending.tokens).bytes());
    }

    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        let error = failure
            .body(Api::Messages)
            .get("error")
            .unwrap_or(Json::NULL);
        event(out, "error", [br#","error":"#, error.bytes()]);
    }

    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        event(out, "ping", []);
    }

    fn output(&self) -> &[Json] {
        &self.blocks
    }
}

/// The `stop_reason` and the `stop_sequence`.
fn stop_of(ending: &Ending) -> [Json; 2] {
    let reason = match &ending.stop {
        Stop::Sequence(sequence) => return [Json::of("stop_sequence"), sequence.clone()],
        Stop::Finished if ending.has_refused => "refusal",
        Stop::Finished => "end_turn",
        Stop::Calls => "tool_use",
        Stop::Length => "max_tokens",
        Stop::Filtered => "refusal",
    };
    [Json::of(reason), Json::NULL]
}

/// Messages leaves cached input out of its input count.
fn usage(tokens: &Tokens) -> Json {
    let cached = tokens.cached.saturating_add(tokens.cache_written);
    let usage = Json::of(&json!({
        "input_tokens": tokens.input.saturating_sub(cached),
        "cache_creation_input_tokens": tokens.cache_written,
        "cache_read_input_tokens": tokens.cached,
        "output_tokens": tokens.output,
    }));
    match &tokens.billed {
        Some(billed) => usage.with("toolgate", billed.clone()),
        None => usage,
    }
}
