//! Writes the Chat chunks and completions that are the gateway's own.

use serde_json::json;

use crate::{Json, sse};

/// Writes a chunk with one choice, and otherwise the members of `template`.
pub(crate) fn write_chunk(
    template: &Json,
    index: u64,
    (delta, reason): (Json, Json),
    out: &mut Vec<u8>,
) {
    let choice = Json::object([
        ("index", Json::of(&index)),
        ("delta", delta),
        ("finish_reason", reason),
    ]);
    sse::write(out, None, &template.with("choices", Json::array([&choice])));
}

/// A finished reply of one text that cost no tokens, as a stream or as a body.
pub(crate) fn reply(id: &str, created: u64, model: &str, text: &str, is_streamed: bool) -> Vec<u8> {
    let id = format!("chatcmpl-{id}");
    let head = |object| json!({"id": id, "object": object, "created": created, "model": model});
    let message = json!({"role": "assistant", "content": text});
    if !is_streamed {
        let choices = json!([{"index": 0, "message": message, "finish_reason": "stop"}]);
        let usage = json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0});
        let body = Json::of(&head("chat.completion"))
            .with("choices", Json::of(&choices))
            .with("usage", Json::of(&usage));
        return body.bytes().to_vec();
    }
    let (template, mut out) = (Json::of(&head("chat.completion.chunk")), Vec::new());
    write_chunk(&template, 0, (Json::of(&message), Json::NULL), &mut out);
    write_chunk(
        &template,
        0,
        (Json::EMPTY_OBJECT, Json::of("stop")),
        &mut out,
    );
    out.extend_from_slice(sse::DONE_EVENT);
    out
}
