//! Where real servers and clients differ from OpenAI's own.

mod dialects;
mod every_api;
mod paths;
mod refusals;
mod replies;
mod state;

use serde_json::{Value, json};

use crate::support::{Conversation, Gateway, Reply};

/// A stream of these events, each named by its `type`.
fn stream(events: impl IntoIterator<Item = Value>) -> Reply {
    Reply::sse(events.into_iter().map(frame))
}

fn frame(event: Value) -> String {
    match (&event, event["type"].as_str()) {
        (Value::String(word), _) => format!("data: {word}\n\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    }
}

fn chunk(delta: Value, finish: Option<&str>) -> Value {
    json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
}

/// A Chat stream of these deltas.
fn deltas(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let chunks = deltas.into_iter().map(|delta| chunk(delta, None));
    stream(chunks.chain([chunk(json!({}), Some("stop")), json!("[DONE]")]))
}

fn completion(message: Value) -> Reply {
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    Reply::json(200, &json!({"id": "c", "choices": [choice]}))
}

/// A whole Chat call, which is also the one fragment of a streamed call.
fn chat_call(name: &str, arguments: Value) -> Value {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    json!({"index": 0, "id": format!("call_{name}"), "type": "function", "function": function})
}

fn call_item(name: &str, arguments: Value) -> Value {
    json!({
        "type": "function_call", "id": format!("fc_{name}"), "call_id": format!("call_{name}"),
        "name": name, "arguments": arguments.to_string(),
    })
}

/// A Responses stream with these events between its first and its last.
fn response_stream(id: &str, middle: impl IntoIterator<Item = Value>, output: &[Value]) -> Reply {
    let created = json!({"type": "response.created", "response": {"id": id, "output": []}});
    let response = json!({"id": id, "status": "completed", "output": output});
    let completed = json!({"type": "response.completed", "response": response});
    stream([created].into_iter().chain(middle).chain([completed]))
}

/// A Messages stream of blocks, each given as its start and its deltas.
fn message_stream(blocks: &[(Value, Vec<Value>)], ending: Value) -> Reply {
    let message = json!({"id": "msg", "role": "assistant", "content": [], "usage": {}});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (start, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": ending, "usage": {}}));
    events.push(json!({"type": "message_stop"}));
    stream(events)
}

/// The body of a reply that the strict client of these tests would refuse, as its server sent it
/// so.
async fn raw_body(gateway: &Gateway, chat: &Conversation) -> String {
    let request = gateway.post(chat.api.path()).json(&chat.body());
    request.send().await.unwrap().text().await.unwrap()
}
