//! What a round's reply must look like to go back to the provider as history.

use super::heard::{Heard, Part};
use crate::{Api, Call, Json};

/// Members that servers put on a Chat reply's message, and that they or others refuse in a request.
/// Any other member may be state that the provider wants back.
const REPLY_ONLY: [&str; 12] = [
    "annotations",
    "channel",
    "citations",
    "executed_tools",
    "finish_reason",
    "index",
    "logprobs",
    "matched_stop",
    "stop_reason",
    "token_id",
    "token_ids",
    "usage",
];

/// What the model said in a round, as history entries. `held` are its held calls.
pub(super) fn spoken(api: Api, heard: &Heard, held: &[Call]) -> Vec<Json> {
    match api {
        Api::Chat => Vec::from_iter(heard.message.as_ref().map(|it| chat_message(it, held))),
        Api::Messages | Api::Responses => parts(api, &heard.parts, heard.is_stored),
    }
}

/// The history entry for a Chat round's message and its calls.
fn chat_message(said: &Json, calls: &[Call]) -> Json {
    let mut message = Json::literal(r#"{"role":"assistant","content":null}"#).edit();
    for (key, value) in said.edit().members() {
        match (key.as_str(), value.get("id")) {
            ("content", _) if value.is("") => {}
            // Sound is referred to, and not sent again.
            ("audio", Some(id)) => message.set("audio", Json::object([("id", id)])),
            (key, _) if REPLY_ONLY.contains(&key) => {}
            (key, _) => message.set(key, value.clone()),
        }
    }
    if !calls.is_empty() {
        let calls: Vec<Json> = calls.iter().map(Call::replayable).collect();
        message.set("tool_calls", Json::array(&calls));
    }
    message.to_json()
}

/// The history entries for a round's Responses items or Messages blocks.
fn parts(api: Api, parts: &[Part], is_stored: bool) -> Vec<Json> {
    let mut kept = Vec::new();
    for Part {
        json: part, call, ..
    } in parts
    {
        // Messages refuses an empty text block, although it sometimes produces one.
        let is_blank = part.string("text").is_some_and(|it| it.trim().is_empty());
        // Reasoning that is neither stored nor spelled out is an id that the provider will not
        // find.
        let is_lost = !is_stored
            && part.has_type("reasoning")
            && part.pick(["encrypted_content", "content"]) == [None, None];
        if is_blank || is_lost {
            continue;
        }
        let part = call.as_ref().map_or_else(|| part.clone(), Call::replayable);
        kept.push(match part.get("created_by") {
            Some(_) => part.without("created_by"),
            None => part,
        });
    }
    if api == Api::Messages {
        return vec![crate::history::message("assistant", Json::array(&kept))];
    }
    kept
}

/// Whether one of a round's Responses items, other than a function call, needs an answer from the
/// client. A hosted tool's call has a `call_id` too, but the provider answers it.
pub(crate) fn awaits_client(items: &[Part]) -> bool {
    let mut open = std::collections::HashSet::new();
    for Part { json: item, .. } in items {
        let kind = item.string("type").unwrap_or_default();
        if kind == "mcp_approval_request" {
            return true;
        }
        let Some(id) = item.string("call_id") else {
            continue;
        };
        let is_hosted = item.get("execution").is_some_and(|side| side.is("server"))
            || matches!(kind.as_str(), "program" | "clock_call");
        if kind.ends_with("_output") {
            open.remove(&id);
        } else if kind != "function_call" && !is_hosted {
            open.insert(id);
        }
    }
    !open.is_empty()
}
