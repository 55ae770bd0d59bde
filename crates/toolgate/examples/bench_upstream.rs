//! The benchmark's upstream: it reads a request to its end and gives the fixed reply that the
//! request's model names.

use std::{convert::Infallible, time::Duration};

use axum::{Router, body::Body, extract::DefaultBodyLimit, response::Response, serve::ListenerExt};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

const CHUNKS: usize = 1000;

fn chunk(delta: Value, reason: Option<&str>) -> Bytes {
    let choice = json!({"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason});
    let chunk = json!({"id": "chatcmpl-bench", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]});
    format!("data: {chunk}\n\n").into()
}

/// Half text, half the arguments of one call that the gateway has to check.
fn events() -> Vec<Bytes> {
    let arguments = |text: &str| {
        chunk(
            json!({"tool_calls": [{"index": 0, "function": {"arguments": text}}]}),
            None,
        )
    };
    let function =
        json!({"name": "create_issue", "arguments": r#"{"owner":"o","repo":"r","title":""#});
    let mut events = vec![chunk(json!({"content": " word"}), None); CHUNKS / 2];
    events.push(chunk(
        json!({"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}),
        None,
    ));
    events.resize(CHUNKS - 2, arguments(" word"));
    events.extend([
        arguments("\"}"),
        chunk(json!({}), Some("tool_calls")),
        "data: [DONE]\n\n".into(),
    ]);
    events
}

fn reply(request: &[u8], whole: Bytes, events: Vec<Bytes>) -> Response {
    let is_model = |name: &str| request.starts_with(format!(r#"{{"model":"{name}""#).as_bytes());
    let events = stream::iter(events).map(Ok::<_, Infallible>);
    let endless = |first: Bytes, rest: Bytes| {
        Body::from_stream(
            stream::iter([first])
                .chain(stream::repeat(rest))
                .map(Ok::<_, Infallible>),
        )
    };
    let filler = || "a".repeat(1 << 16);
    let (kind, body) = if is_model("burst") {
        ("text/event-stream", Body::from_stream(events))
    } else if is_model("paced") {
        let pause = |event| async { (tokio::time::sleep(Duration::from_millis(1)).await, event).1 };
        ("text/event-stream", Body::from_stream(events.then(pause)))
    } else if is_model("held") {
        (
            "text/event-stream",
            Body::from_stream(events.take(1).chain(stream::pending())),
        )
    } else if is_model("endless-event") {
        (
            "text/event-stream",
            endless("data: ".into(), filler().into()),
        )
    } else if is_model("endless-call") {
        let opening = r#"<tool_call>{"name":"create_issue","arguments":{"title":""#;
        (
            "text/event-stream",
            endless(
                chunk(json!({"content": opening}), None),
                chunk(json!({"content": filler()}), None),
            ),
        )
    } else if is_model("large") {
        let text = filler().repeat(128);
        let large = String::from_utf8_lossy(&whole).replace("Hello.", &text);
        ("application/json", large.into())
    } else {
        ("application/json", whole.into())
    };
    Response::builder()
        .header("content-type", kind)
        .body(body)
        .unwrap_or_default()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let port: u16 = std::env::args().nth(1).unwrap_or_default().parse()?;
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11});
    let whole = json!({"id": "chatcmpl-bench", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage});
    let (whole, events) = (Bytes::from(whole.to_string()), &*events().leak());
    let handler = move |request: Bytes| async move {
        let is_whole = request.starts_with(br#"{"model":"whole""#);
        reply(
            &request,
            whole,
            if is_whole {
                Vec::new()
            } else {
                events.to_vec()
            },
        )
    };
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], port).into())?;
    let listener = socket
        .listen(4096)?
        .tap_io(|socket| drop(socket.set_nodelay(true)));
    Ok(axum::serve(
        listener,
        Router::new()
            .fallback(handler)
            .layer(DefaultBodyLimit::disable()),
    )
    .await?)
}
