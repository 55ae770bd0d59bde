//! Writes a reply as Responses items and events.

use std::{io::Write, sync::Arc};

use serde_json::json;

use super::names::names;
use crate::{
    Api, Json, Request,
    json::members::{present, put},
    translate::{
        Failure, Translation,
        calls::ChatCall,
        items::restored,
        reading::Prose,
        reply::{self, Ending, Stop, Tokens, Writer},
        stored,
    },
};

/// The members of a request that its response repeats, each with the API's default.
const ECHOED: [(&str, &str); 12] = [
    ("instructions", "null"),
    ("max_output_tokens", "null"),
    ("metadata", "{}"),
    ("parallel_tool_calls", "true"),
    ("previous_response_id", "null"),
    ("reasoning", "null"),
    ("store", "true"),
    ("temperature", "null"),
    ("text", r#"{"format":{"type":"text"}}"#),
    ("tool_choice", r#""auto""#),
    ("top_p", "null"),
    ("user", "null"),
];

pub(crate) fn echoed(request: &Request) -> Vec<(&'static str, Json)> {
    if request.api() != Api::Responses {
        return Vec::new();
    }
    let echo = |(key, default)| {
        (
            key,
            request
                .get(key)
                .map_or(Json::literal(default), Json::detached),
        )
    };
    ECHOED.map(echo).into()
}

pub(crate) struct ResponsesWriter {
    translation: Arc<Translation>,
    id: String,
    created: u64,
    items: Vec<Json>,
    item_id: Json,
    /// The members by which an event points into the item that is being written.
    place: String,
    sequence: u64,
}

impl ResponsesWriter {
    pub(crate) fn new(translation: Arc<Translation>, id: &str, created: u64) -> Self {
        ResponsesWriter {
            translation,
            id: id.to_owned(),
            created,
            items: Vec::new(),
            item_id: Json::NULL,
            place: String::new(),
            sequence: 0,
        }
    }

    /// Writes an event with the open item's place, or without, and one more member.
    fn event(&mut self, kind: &str, is_placed: bool, member: [&[u8]; 2], out: &mut Vec<u8>) {
        if !self.translation.is_streamed {
            return;
        }
        let mut digits = std::io::Cursor::new([0; 20]);
        let length = write!(digits, "{}", self.sequence).map_or(0, |()| digits.position());
        let digits = digits.get_ref().get(..length as usize).unwrap_or_default();
        let place = if is_placed {
            self.place.as_bytes()
        } else {
            b""
        };
        let [key, value] = member;
        reply::event(
            out,
            kind,
            [br#","sequence_number":"#, digits, place, key, value],
        );
        self.sequence += 1;
    }

    /// Writes the response object. Its tools can be most of a request, so they are copied once.
    fn response(&self, state: &Json, out: &mut Vec<u8>) {
        let (id, created) = (stored::response_id(&self.id), self.created);
        let head = format!(r#"{{"id":"{id}","object":"response","created_at":{created},"model":"#);
        let tools = self.translation.toolbox.source().bytes();
        out.reserve(tools.len() + state.bytes().len() + 1024);
        put(out, [head.as_bytes(), self.translation.model.bytes()]);
        for (key, value) in &self.translation.echoed {
            put(out, [br#",""#, key.as_bytes(), br#"":"#, value.bytes()]);
        }
        put(
            out,
            [
                br#","tools":"#,
                tools,
                br#","output":"#,
                Json::array(&self.items).bytes(),
            ],
        );
        put(out, [b",", state.bytes().get(1..).unwrap_or_default()]);
    }

    fn response_event(&mut self, kind: &str, state: &Json, out: &mut Vec<u8>) {
        let mut response = Vec::new();
        self.response(state, &mut response);
        self.event(kind, false, [br#","response":"#, &response], out);
    }

    fn begin_item(&mut self, prefix: &str, part_place: &str) {
        let index = self.items.len();
        let id = stored::item_id(prefix, &self.id, index);
        self.place = format!(r#","item_id":"{id}","output_index":{index}{part_place}"#);
        self.item_id = Json::of(&id);
    }

    fn item_event(&mut self, kind: &str, item: &Json, out: &mut Vec<u8>) {
        let key = format!(r#","output_index":{},"item":"#, self.items.len());
        self.event(kind, false, [key.as_bytes(), item.bytes()], out);
    }

    fn finish_item(&mut self, item: Json, out: &mut Vec<u8>) {
        self.item_event("response.output_item.done", &item, out);
        self.items.push(item);
    }

    fn reasoning_item(&self, summary: Json, sealed: Json) -> Json {
        Json::object([
            ("id", self.item_id.clone()),
            ("type", Json::of("reasoning")),
            ("summary", summary),
            ("encrypted_content", sealed),
        ])
    }

    fn prose_item(&self, prose: Prose, parts: Json, status: &str) -> Json {
        if let Prose::Reasoning(field) = prose {
            return self.reasoning_item(parts, field.signature());
        }
        Json::object([
            ("id", self.item_id.clone()),
            ("type", Json::of("message")),
            ("role", Json::of("assistant")),
            ("status", Json::of(status)),
            ("content", parts),
        ])
    }
}

impl Writer for ResponsesWriter {
    fn start(&mut self, out: &mut Vec<u8>) {
        self.response_event("response.created", &state("in_progress"), out);
    }

    fn open(&mut self, prose: Prose, out: &mut Vec<u8>) {
        let is_reasoning = matches!(prose, Prose::Reasoning(_));
        self.begin_item(if is_reasoning { "rs" } else { "msg" }, names(prose).place);
        if !self.translation.is_streamed {
            return;
        }
        let item = self.prose_item(prose, Json::literal("[]"), "in_progress");
        self.item_event("response.output_item.added", &item, out);
        let part = part(prose, Json::of(""));
        self.event(
            names(prose).part_added,
            true,
            [br#","part":"#, part.bytes()],
            out,
        );
    }

    fn add(&mut self, prose: Prose, string: &Json, out: &mut Vec<u8>) {
        let key: &[u8] = match prose {
            Prose::Text => br#","logprobs":[],"delta":"#,
            _ => br#","delta":"#,
        };
        self.event(names(prose).delta, true, [key, string.bytes()], out);
    }

    fn close(&mut self, prose: Prose, whole: Json, cut: bool, out: &mut Vec<u8>) {
        let key: &[u8] = match prose {
            Prose::Text => br#","logprobs":[],"text":"#,
            Prose::Refusal => br#","refusal":"#,
            Prose::Reasoning(_) => br#","text":"#,
        };
        self.event(names(prose).done, true, [key, whole.bytes()], out);
        let part = part(prose, whole);
        self.event(
            names(prose).part_done,
            true,
            [br#","part":"#, part.bytes()],
            out,
        );
        self.finish_item(
            self.prose_item(prose, Json::array([&part]), status(cut)),
            out,
        );
    }

    fn carry(&mut self, sealed: Json, out: &mut Vec<u8>) {
        self.begin_item("rs", "");
        let item = self.reasoning_item(Json::literal("[]"), sealed);
        self.item_event("response.output_item.added", &item, out);
        self.finish_item(item, out);
    }

    fn call(&mut self, call: ChatCall, cut: bool, out: &mut Vec<u8>) {
        self.begin_item("fc", "");
        let flat = present([
            ("id", Some(self.item_id.clone())),
            ("type", Some(Json::of("function_call"))),
            ("status", Some(Json::of(status(cut)))),
            ("call_id", Some(call.id)),
            ("name", Some(Json::of(&call.name))),
            ("arguments", Some(call.arguments)),
            ("toolgate_triage", call.note),
        ]);
        let item = restored(&flat, &self.translation.toolbox);
        let added = item.with("status", Json::of("in_progress"));
        let (events, key) = match item.string("type").as_deref() {
            Some("function_call") => ("response.function_call_arguments", "arguments"),
            Some("custom_tool_call") => ("response.custom_tool_call_input", "input"),
            _ => {
                self.item_event("response.output_item.added", &added, out);
                return self.finish_item(item, out);
            }
        };
        self.item_event(
            "response.output_item.added",
            &added.with(key, Json::of("")),
            out,
        );
        let [whole, name] = item.pick([key, "name"]).map(|it| it.unwrap_or(Json::NULL));
        self.event(
            &format!("{events}.delta"),
            true,
            [br#","delta":"#, whole.bytes()],
            out,
        );
        let keys = format!(r#","name":{},"{key}":"#, name.text());
        self.event(
            &format!("{events}.done"),
            true,
            [keys.as_bytes(), whole.bytes()],
            out,
        );
        self.finish_item(item, out);
    }

    fn end(&mut self, ending: &Ending, out: &mut Vec<u8>) {
        let kind = match ending.stop {
            Stop::Length | Stop::Filtered => "response.incomplete",
            _ => "response.completed",
        };
        self.response_event(kind, &final_state(ending), out);
    }

    fn whole(&self, ending: &Ending, out: &mut Vec<u8>) {
        self.response(&final_state(ending), out);
    }

    /// The SDKs raise at the first of these events, and Codex reads the second.
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        let error = failure
            .body(Api::Responses)
            .get("error")
            .unwrap_or(Json::NULL);
        let [code, message] = error
            .pick(["code", "message"])
            .map(|it| it.unwrap_or(Json::NULL));
        let (code, message) = (code.text(), message.text());
        let keys = format!(r#","code":{code},"message":{message},"param":null,"error":"#);
        self.event("error", false, [keys.as_bytes(), error.bytes()], out);
        self.response_event(
            "response.failed",
            &state("failed").with("error", error),
            out,
        );
    }

    /// Codex counts only events against its idle timeout, not comments.
    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        self.event("keepalive", false, [b"", b""], out);
    }

    fn output(&self) -> &[Json] {
        &self.items
    }
}

fn status(cut: bool) -> &'static str {
    if cut { "incomplete" } else { "completed" }
}

fn part(prose: Prose, text: Json) -> Json {
    let [kind, key] = names(prose).part;
    present([
        ("type", Some(Json::of(kind))),
        (key, Some(text)),
        (
            "annotations",
            (prose == Prose::Text).then_some(Json::literal("[]")),
        ),
    ])
}

/// The members of a response that change as it goes.
fn state(status: &str) -> Json {
    Json::of(&json!({"status": status, "error": null, "incomplete_details": null, "usage": null}))
}

fn final_state(ending: &Ending) -> Json {
    let reason = match ending.stop {
        Stop::Length => Some("max_output_tokens"),
        Stop::Filtered => Some("content_filter"),
        _ => None,
    };
    Json::object([
        ("status", Json::of(status(reason.is_some()))),
        ("error", Json::NULL),
        (
            "incomplete_details",
            Json::of(&reason.map(|it| json!({"reason": it}))),
        ),
        ("usage", usage(&ending.tokens)),
    ])
}

fn usage(tokens: &Tokens) -> Json {
    let usage = Json::of(&json!({
        "input_tokens": tokens.input,
        "input_tokens_details": {
            "cached_tokens": tokens.cached,
            "cache_write_tokens": tokens.cache_written,
        },
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.input.saturating_add(tokens.output),
    }));
    match &tokens.billed {
        Some(billed) => usage.with("toolgate", billed.clone()),
        None => usage,
    }
}
