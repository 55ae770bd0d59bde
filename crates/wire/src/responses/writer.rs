//! Writes a reply as Responses items and events.

use std::sync::Arc;

use serde_json::json;

use super::{
    events::Events,
    prose::{self, ProseItem},
};
use crate::{
    Api, Failure, Json,
    call::NOTE,
    json::members::{present, put},
    reply::{
        event::Prose,
        output::{Conclusion, Writer},
        stop::Stop,
    },
    translate::{calls::ChatCall, compaction, items::restored, stored, translation::Translation},
};

pub(crate) struct ResponsesWriter {
    translation: Arc<Translation>,
    id: String,
    created: u64,
    items: Vec<Json>,
    open: Option<ProseItem>,
    events: Events,
}

impl ResponsesWriter {
    pub(crate) fn new(translation: Arc<Translation>, id: &str, created: u64) -> Self {
        ResponsesWriter {
            events: Events {
                sequence: 0,
                is_silent: !translation.is_streamed,
            },
            translation,
            id: id.to_owned(),
            created,
            items: Vec::new(),
            open: None,
        }
    }

    /// Writes the response object. Its tools can be most of a request, so they are copied once.
    fn response(&self, state: &Json, out: &mut Vec<u8>) {
        let (id, created) = (stored::response_id(&self.id), self.created);
        let object = self
            .compacted_messages()
            .map_or("response", |_| "response.compaction");
        let head = format!(r#"{{"id":"{id}","object":"{object}","created_at":{created},"model":"#);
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

    /// Set in the answer to `/responses/compact`.
    fn compacted_messages(&self) -> Option<&Vec<Json>> {
        self.translation.compaction.as_ref()?.user_messages.as_ref()
    }

    fn response_event(&mut self, kind: &str, state: &Json, out: &mut Vec<u8>) {
        let mut response = Vec::new();
        self.response(state, &mut response);
        self.events
            .write(kind, [b"", br#","response":"#, &response], out);
    }

    fn next_id(&self, prefix: &str) -> Json {
        Json::of(&stored::item_id(prefix, &self.id, self.items.len()))
    }

    fn finish_item(&mut self, item: Json, out: &mut Vec<u8>) {
        self.events.item_done(self.items.len() as u64, &item, out);
        self.items.push(item);
    }
}

impl Writer for ResponsesWriter {
    fn start(&mut self, out: &mut Vec<u8>) {
        self.response_event("response.created", &state("in_progress"), out);
    }

    fn open(&mut self, prose: Prose, out: &mut Vec<u8>) {
        let (id, index) = (self.next_id(prose::prefix(prose)), self.items.len() as u64);
        self.open = Some(ProseItem::open(prose, id, index, &mut self.events, out));
    }

    fn add(&mut self, _: Prose, string: &Json, out: &mut Vec<u8>) {
        if let Some(open) = &self.open {
            open.add(string, &mut self.events, out);
        }
    }

    fn close(&mut self, _: Prose, whole: Json, cut: bool, out: &mut Vec<u8>) {
        if let Some(open) = self.open.take() {
            let item = open.close(whole, status(cut), &mut self.events, out);
            self.finish_item(item, out);
        }
    }

    fn carry(&mut self, sealed: Json, out: &mut Vec<u8>) {
        let item = prose::reasoning_item(&self.next_id("rs"), Json::literal("[]"), sealed);
        self.events.item_added(self.items.len() as u64, &item, out);
        self.finish_item(item, out);
    }

    fn compaction(&mut self, summary: &Json, out: &mut Vec<u8>) {
        self.items
            .extend(self.compacted_messages().cloned().unwrap_or_default());
        let item = Json::object([
            ("id", self.next_id("cmp")),
            ("type", Json::of("compaction")),
            ("encrypted_content", compaction::seal(summary)),
        ]);
        self.events.item_added(self.items.len() as u64, &item, out);
        self.finish_item(item, out);
    }

    fn call(&mut self, call: ChatCall, cut: bool, out: &mut Vec<u8>) {
        let flat = present([
            ("id", Some(self.next_id("fc"))),
            ("type", Some(Json::of("function_call"))),
            ("status", Some(Json::of(status(cut)))),
            ("call_id", Some(call.id)),
            ("name", Some(Json::of(&call.name))),
            ("arguments", Some(call.arguments)),
            (NOTE, call.note),
        ]);
        let item = restored(&flat, &self.translation.toolbox);
        self.events.call(self.items.len() as u64, &item, out);
        self.items.push(item);
    }

    fn end(&mut self, conclusion: &Conclusion, out: &mut Vec<u8>) {
        let kind = match conclusion.stop {
            Stop::Length | Stop::Filtered => "response.incomplete",
            _ => "response.completed",
        };
        self.response_event(kind, &final_state(conclusion), out);
    }

    fn whole(&self, conclusion: &Conclusion, out: &mut Vec<u8>) {
        self.response(&final_state(conclusion), out);
    }

    /// The SDKs raise at the first of these events, and Codex reads the second.
    fn fail(&mut self, failure: &Failure, out: &mut Vec<u8>) {
        self.events.error(failure, out);
        let error = failure.error(Api::Responses);
        self.response_event(
            "response.failed",
            &state("failed").with("error", error),
            out,
        );
    }

    /// Codex counts only events against its idle timeout, not comments.
    fn keep_alive(&mut self, out: &mut Vec<u8>) {
        self.events.write("keepalive", [b""; 3], out);
    }

    fn output(&self) -> &[Json] {
        &self.items
    }
}

fn status(cut: bool) -> &'static str {
    if cut { "incomplete" } else { "completed" }
}

/// The members of a response that change as it goes.
fn state(status: &str) -> Json {
    Json::of(&json!({"status": status, "error": null, "incomplete_details": null, "usage": null}))
}

fn final_state(conclusion: &Conclusion) -> Json {
    let reason = match conclusion.stop {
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
        ("usage", usage(conclusion)),
    ])
}

fn usage(conclusion: &Conclusion) -> Json {
    let tokens = conclusion.usage;
    let usage = Json::of(&json!({
        "input_tokens": tokens.input,
        "input_tokens_details": {
            "cached_tokens": tokens.cached,
            "cache_write_tokens": tokens.written,
        },
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
        "total_tokens": tokens.input.saturating_add(tokens.output),
    }));
    conclusion.with_billed(usage)
}
