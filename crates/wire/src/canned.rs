//! A text reply that the gateway gives itself, in the form that the request asks for.

use serde_json::{Value, json};

use crate::{Api, Json, Request, sse};

impl Request {
    /// A whole body or event stream that answers this request with `text`, at no cost in tokens.
    pub fn answer(&self, id: &str, created: u64, text: &str) -> Vec<u8> {
        let (whole, events) = match self.api() {
            Api::Chat => chat(id, created, &self.model(), text),
            Api::Responses => responses(id, created, &self.model(), text),
            Api::Messages => messages(id, &self.model(), text),
        };
        if !self.is_streamed() {
            return whole.to_string().into_bytes();
        }
        let mut out = Vec::new();
        for (sequence, event) in events.iter().enumerate() {
            let json = Json::of(event);
            let json = if self.api() == Api::Responses {
                json.with("sequence_number", Json::of(&sequence))
            } else {
                json
            };
            sse::write(&mut out, event.get("type").and_then(Value::as_str), &json);
        }
        if self.api() == Api::Chat {
            out.extend_from_slice(b"data: [DONE]\n\n");
        }
        out
    }
}

fn chat(id: &str, created: u64, model: &str, text: &str) -> (Value, Vec<Value>) {
    let (id, message) = (
        format!("chatcmpl-{id}"),
        json!({"role": "assistant", "content": text}),
    );
    let chunk = |delta: &Value, reason: Value| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": reason}]);
        json!({"id": id, "object": "chat.completion.chunk", "created": created, "model": model, "choices": choices})
    };
    let whole = json!({
        "id": id, "object": "chat.completion", "created": created, "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    });
    (
        whole,
        vec![
            chunk(&message, Value::Null),
            chunk(&json!({}), json!("stop")),
        ],
    )
}

fn responses(id: &str, created: u64, model: &str, text: &str) -> (Value, Vec<Value>) {
    let item_id = format!("msg_{id}");
    let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let item = |status: &str, content: Value| json!({"type": "message", "id": item_id, "role": "assistant", "status": status, "content": content});
    let response = |status: &str, output: Value| {
        json!({
            "id": format!("resp_{id}"), "object": "response", "created_at": created, "model": model, "status": status,
            "output": output, "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
            "usage": {
                "input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
                "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0},
            },
        })
    };
    let of_part = |kind: &str, key: &str, value: Value| json!({"type": kind, "item_id": item_id, "output_index": 0, "content_index": 0, "logprobs": [], key: value});
    let done = item("completed", json!([part(text)]));
    let events = vec![
        json!({"type": "response.created", "response": response("in_progress", json!([]))}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item("in_progress", json!([]))}),
        of_part("response.content_part.added", "part", part("")),
        of_part("response.output_text.delta", "delta", json!(text)),
        of_part("response.output_text.done", "text", json!(text)),
        of_part("response.content_part.done", "part", part(text)),
        json!({"type": "response.output_item.done", "output_index": 0, "item": done}),
        json!({"type": "response.completed", "response": response("completed", json!([done]))}),
    ];
    (response("completed", json!([done])), events)
}

fn messages(id: &str, model: &str, text: &str) -> (Value, Vec<Value>) {
    let message = |content: Value, reason: Value| {
        json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": content,
            "stop_reason": reason, "stop_sequence": null, "usage": {"input_tokens": 0, "output_tokens": 0},
        })
    };
    let ending = json!({"stop_reason": "end_turn", "stop_sequence": null});
    let events = vec![
        json!({"type": "message_start", "message": message(json!([]), Value::Null)}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}}),
        json!({"type": "message_stop"}),
    ];
    (
        message(json!([{"type": "text", "text": text}]), json!("end_turn")),
        events,
    )
}
