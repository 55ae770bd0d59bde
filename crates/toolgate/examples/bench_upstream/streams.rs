//! The benchmark's streams. Each is half text, half the arguments of one call that the gateway has
//! to check.

use bytes::Bytes;
use serde_json::{Value, json};

const EVENTS: usize = 1000;
const WORD: &str = " word";
const ARGUMENTS_START: &str = r#"{"owner":"o","repo":"r","title":""#;
const DONE: Bytes = Bytes::from_static(b"data: [DONE]\n\n");

pub const TEXT_CALL_START: &str = r#"<tool_call>{"name":"create_issue","arguments":"#;
pub const SEARCH_ID: &str = "call_bench_search";

pub fn text_chunk(text: &str) -> Bytes {
    chunk(json!({"content": text}), None)
}

fn chunk(delta: Value, reason: Option<&str>) -> Bytes {
    let choice = json!({"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason});
    let chunk = json!({"id": "chatcmpl-bench", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]});
    format!("data: {chunk}\n\n").into()
}

fn call_chunk(id: &str, name: &str, arguments: &str) -> Bytes {
    let function = json!({"name": name, "arguments": arguments});
    let call = json!({"index": 0, "id": id, "type": "function", "function": function});
    chunk(json!({"tool_calls": [call]}), None)
}

fn arguments_chunk(text: &str) -> Bytes {
    let call = json!({"index": 0, "function": {"arguments": text}});
    chunk(json!({"tool_calls": [call]}), None)
}

pub fn chat() -> Vec<Bytes> {
    let mut events = vec![text_chunk(WORD); EVENTS / 2];
    events.push(call_chunk("call_1", "create_issue", ARGUMENTS_START));
    events.resize(EVENTS - 2, arguments_chunk(WORD));
    let ending = chunk(json!({}), Some("tool_calls"));
    events.extend([arguments_chunk("\"}"), ending, DONE]);
    events
}

/// As [`chat`], with a text in which the mender has much to look at: lines, lists, code and links.
pub fn markdown() -> Vec<Bytes> {
    const TOKENS: &str = "The| parser| in| `|src|/|main|.rs|`| reads| each| line| once|,| and| keeps| \
        only| what| it| needs|.|\n\n|-| It| skips| blank| lines| and| comments|.|\n|-| See| [|the| \
        guide|](|docs|/|guide|.md|)| for| more|.|\n\n|```|rust|\n|let| lines| =| text|.lines|();|\n|```|\n\n";
    let mut events = chat();
    for (event, token) in events
        .iter_mut()
        .zip(TOKENS.split('|').cycle().take(EVENTS / 2))
    {
        *event = text_chunk(token);
    }
    events
}

/// The call is written as text.
pub fn text_format() -> Vec<Bytes> {
    let mut events = vec![text_chunk(WORD); EVENTS / 2];
    events.push(text_chunk(&format!("{TEXT_CALL_START}{ARGUMENTS_START}")));
    events.resize(EVENTS - 2, text_chunk(WORD));
    let ending = chunk(json!({}), Some("stop"));
    events.extend([text_chunk("\"}}</tool_call>"), ending, DONE]);
    events
}

/// A short round that the gateway answers itself.
pub fn search() -> Vec<Bytes> {
    let call = call_chunk(SEARCH_ID, "find_tools", r#"{"names":["create_issue"]}"#);
    vec![call, chunk(json!({}), Some("tool_calls")), DONE]
}

pub fn responses() -> Vec<Bytes> {
    let words = WORD.repeat(EVENTS / 2);
    let message = |content: Value| json!({"type": "message", "id": "msg_1", "role": "assistant", "content": content});
    let call = |arguments: &str| json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "create_issue", "arguments": arguments});
    let output = [
        message(json!([{"type": "output_text", "text": words}])),
        call(&format!("{ARGUMENTS_START}{words}\"}}")),
    ];
    let item = |stage: &str, index: usize, item: &Value| json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item});
    let text = json!({"type": "response.output_text.delta", "item_id": "msg_1", "output_index": 0, "content_index": 0, "delta": WORD, "logprobs": []});
    let arguments = |delta: &str| json!({"type": "response.function_call_arguments.delta", "item_id": "fc_1", "output_index": 1, "delta": delta});

    let created = json!({"type": "response.created", "response": {"id": "resp_1", "output": []}});
    let mut events = vec![created, item("added", 0, &message(json!([])))];
    events.extend(vec![text; EVENTS / 2]);
    events.extend([item("done", 0, &output[0]), item("added", 1, &call(""))]);
    events.push(arguments(ARGUMENTS_START));
    events.extend(vec![arguments(WORD); EVENTS / 2]);
    events.extend([arguments("\"}"), item("done", 1, &output[1])]);
    let response = json!({"id": "resp_1", "status": "completed", "output": output});
    events.push(json!({"type": "response.completed", "response": response}));

    let mut written = Vec::new();
    for (number, mut event) in events.into_iter().enumerate() {
        event["sequence_number"] = number.into();
        let kind = event["type"].as_str().unwrap_or_default();
        written.push(format!("event: {kind}\ndata: {event}\n\n").into());
    }
    written
}
