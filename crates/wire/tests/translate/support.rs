#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_wire::{
    Api, Failure, Framer, Reply, Request,
    translate::{Recall, Stored, Toolbox, Translation, Untranslatable, to_chat},
};

pub const CLIENTS: [Api; 2] = [Api::Messages, Api::Responses];

fn parsed(api: Api, body: &Value) -> Request {
    // Clients may indent their JSON, and no line break may reach an event.
    Request::parse(api, format!("{body:#}").into(), |_| None).unwrap()
}

pub fn try_translate(
    api: Api,
    body: &Value,
    recall: Recall,
) -> Result<(Value, Arc<Translation>), Untranslatable> {
    let request = parsed(api, body);
    let toolbox = Arc::new(Toolbox::read(api, request.tools()));
    let (chat, translation) = to_chat(&request, toolbox, recall)?;
    Ok((value(&chat.to_bytes()), translation))
}

pub fn translate(api: Api, body: &Value) -> (Value, Arc<Translation>) {
    try_translate(api, body, &mut |_| None).unwrap()
}

pub fn refusal(api: Api, body: &Value) -> Value {
    let error = try_translate(api, body, &mut |_| None).err().unwrap();
    value(error.body(api).bytes())["error"].clone()
}

pub fn value(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

pub fn history_key(api: Api) -> &'static str {
    if api == Api::Messages {
        "messages"
    } else {
        "input"
    }
}

/// A request with one question and the function `look`.
pub fn question(api: Api, stream: bool) -> Value {
    let tool = match api {
        Api::Messages => json!({"name": "look", "input_schema": {"type": "object"}}),
        _ => json!({"type": "function", "name": "look", "parameters": {"type": "object"}}),
    };
    let history = json!([{"role": "user", "content": "Hi"}]);
    json!({"model": "m", "stream": stream, history_key(api): history, "tools": [tool]})
}

/// The one round of a translated request.
pub struct Exchange {
    translation: Arc<Translation>,
    id: String,
    pub stored: Option<(String, Stored)>,
}

impl Exchange {
    pub fn new(translation: Arc<Translation>, id: &str) -> Exchange {
        Exchange {
            translation,
            id: id.to_owned(),
            stored: None,
        }
    }

    pub fn reply(&self, is_streamed: bool) -> Reply {
        Reply::translated(self.translation.clone(), (&self.id, 7), is_streamed, None)
    }

    /// The client's status and body for an upstream's.
    pub fn whole(&mut self, status: u16, body: &Bytes) -> (u16, Vec<u8>) {
        let (mut reply, mut out) = (self.reply(false), Vec::new());
        let failure = if status == 200 {
            reply.body(body);
            reply.end_round(&mut out);
            reply.finish(&[], &mut out);
            reply.failure().cloned()
        } else {
            let failure = Failure::read(status, body);
            reply.fail(&failure, &mut out);
            Some(failure)
        };
        self.stored = reply.stored();
        let failure = failure.filter(|it| !self.translation.tells_in_stream(it));
        (failure.map_or(200, |it| it.status()), out)
    }
}

pub fn reply_to(api: Api, request: &Value) -> Exchange {
    Exchange::new(translate(api, request).1, "r1")
}

pub fn push<'a>(reply: &mut Reply, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let (mut framer, mut out) = (Framer::new(1 << 20), Vec::new());
    for piece in pieces.into_iter().map(Bytes::copy_from_slice) {
        framer
            .push(&piece, |frame| reply.event(&frame, &mut out))
            .unwrap();
    }
    out
}

pub fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

pub fn completion(message: &Value, reason: &str) -> Bytes {
    let choice = json!({"index": 0, "message": message, "finish_reason": reason});
    json!({"choices": [choice]}).to_string().into()
}

/// The client's reply to a whole Chat message.
pub fn answered(api: Api, request: &Value, message: &Value) -> Value {
    let (status, body) = reply_to(api, request).whole(200, &completion(message, "stop"));
    assert_eq!(status, 200);
    value(&body)
}

pub fn chunk(delta: &Value, reason: Option<&str>) -> String {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": reason});
    format!("data: {}\n\n", json!({"choices": [choice]}))
}

/// The client's stream for a Chat stream that arrives in these pieces.
pub fn streamed<'a>(api: Api, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut reply = reply_to(api, &question(api, true)).reply(true);
    let mut out = push(&mut reply, pieces);
    reply.end_round(&mut out);
    reply.finish(&[], &mut out);
    out
}

pub fn events(stream: &[u8]) -> Vec<Value> {
    let read = |event: &str| {
        let (name, data) = event.split_once("\ndata: ").unwrap();
        assert!(!data.contains('\n'));
        let data = value(data.as_bytes());
        assert_eq!(name.strip_prefix("event: "), data["type"].as_str());
        data
    };
    str::from_utf8(stream)
        .unwrap()
        .split_terminator("\n\n")
        .map(read)
        .collect()
}

fn append(text: &mut Value, more: &Value) {
    *text = json!(format!(
        "{}{}",
        text.as_str().unwrap(),
        more.as_str().unwrap()
    ));
}

/// The reply that a stream adds up to. Its deltas must agree with whatever it says in full.
pub fn accumulated(api: Api, stream: &[u8]) -> Value {
    match api {
        Api::Messages => accumulated_message(&events(stream)),
        _ => accumulated_response(&events(stream)),
    }
}

fn accumulated_message(events: &[Value]) -> Value {
    assert_eq!(events.last().unwrap()["type"], "message_stop");
    let (mut message, mut open) = (events[0]["message"].clone(), Value::Null);
    for event in events {
        let (delta, blocks) = (&event["delta"], message["content"].as_array_mut().unwrap());
        assert!(
            event
                .get("index")
                .is_none_or(|index| *index == blocks.len())
        );
        match delta["type"].as_str().or(event["type"].as_str()).unwrap() {
            "content_block_start" => {
                assert!(open.is_null());
                open = event["content_block"].clone();
            }
            "text_delta" => append(&mut open["text"], &delta["text"]),
            "thinking_delta" => append(&mut open["thinking"], &delta["thinking"]),
            "signature_delta" => open["signature"] = delta["signature"].clone(),
            "input_json_delta" => {
                open["input"] = value(delta["partial_json"].as_str().unwrap().as_bytes());
            }
            "content_block_stop" => blocks.push(open.take()),
            "message_delta" => {
                message["stop_reason"] = delta["stop_reason"].clone();
                message["stop_sequence"] = delta["stop_sequence"].clone();
                message["usage"] = event["usage"].clone();
            }
            _ => {}
        }
    }
    message
}

fn accumulated_response(events: &[Value]) -> Value {
    let (mut items, mut id, mut text) = (Vec::new(), Value::Null, json!(""));
    for (number, event) in events.iter().enumerate() {
        assert_eq!(event["sequence_number"], number);
        assert!(
            event
                .get("output_index")
                .is_none_or(|index| *index == items.len())
        );
        assert!(event.get("item_id").is_none_or(|own| *own == id));
        match event["type"].as_str().unwrap() {
            "response.output_item.added" => (id, text) = (event["item"]["id"].clone(), json!("")),
            "response.output_item.done" => {
                let places = ["/content/0/text", "/summary/0/text", "/arguments", "/input"];
                let whole = places.iter().find_map(|it| event["item"].pointer(it));
                assert_eq!(whole.unwrap_or(&json!("")), &text);
                items.push(event["item"].clone());
            }
            kind if kind.ends_with(".delta") => append(&mut text, &event["delta"]),
            _ => {}
        }
    }
    let response = events.last().unwrap()["response"].clone();
    assert_eq!(events[0]["response"]["id"], response["id"]);
    assert_eq!(response["output"], json!(items));
    response
}

/// The Chat messages of the request that follows `reply`.
pub fn replayed(api: Api, request: &Value, reply: &Value) -> Value {
    let mut request = request.clone();
    let history = request[history_key(api)].as_array_mut().unwrap();
    match api {
        Api::Messages => history.push(json!({"role": "assistant", "content": reply["content"]})),
        _ => history.extend(reply["output"].as_array().unwrap().clone()),
    }
    translate(api, &request).0["messages"].clone()
}

pub fn tool_names(chat: &Value) -> Vec<&str> {
    let tools = chat["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}
