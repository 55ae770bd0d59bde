//! The benchmark's upstream: it reads a request to its end and gives the fixed reply that the
//! request's model names.

mod streams;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    response::Response,
    serve::ListenerExt,
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;

use streams::text_chunk;

struct Replies {
    whole: Bytes,
    chat: Vec<Bytes>,
    markdown: Vec<Bytes>,
    text_format: Vec<Bytes>,
    responses: Vec<Bytes>,
}

fn response(kind: &str, body: Body) -> Response {
    let response = Response::builder().header("content-type", kind);
    response.body(body).unwrap_or_default()
}

fn streamed(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let body = Body::from_stream(events.map(Ok::<_, Infallible>));
    response("text/event-stream", body)
}

fn endless(first: Bytes, rest: Bytes) -> Response {
    streamed(stream::iter([first]).chain(stream::repeat(rest)))
}

async fn after_a_pause(event: Bytes) -> Bytes {
    tokio::time::sleep(Duration::from_millis(1)).await;
    event
}

async fn reply(State(replies): State<Arc<Replies>>, request: Bytes) -> Response {
    let model = request.strip_prefix(br#"{"model":""#).unwrap_or_default();
    let model = model.split(|byte| *byte == b'"').next().unwrap_or_default();
    let chat = || stream::iter(replies.chat.clone());
    let has_searched = || memchr::memmem::find(&request, streams::SEARCH_ID.as_bytes()).is_some();
    let filler = || "a".repeat(1 << 16);
    match model {
        b"burst" => streamed(chat()),
        b"burst-responses" => streamed(stream::iter(replies.responses.clone())),
        b"burst-markdown" => streamed(stream::iter(replies.markdown.clone())),
        b"burst-text" => streamed(stream::iter(replies.text_format.clone())),
        b"burst-later" if has_searched() => streamed(chat()),
        b"burst-later" => streamed(stream::iter(streams::search())),
        b"paced" => streamed(chat().then(after_a_pause)),
        b"held" => streamed(stream::iter([text_chunk("Hi")]).chain(stream::pending())),
        b"endless-event" => endless("data: ".into(), filler().into()),
        b"endless-call" => {
            let opening = format!(r#"{}{{"title":""#, streams::TEXT_CALL_START);
            endless(text_chunk(&opening), text_chunk(&filler()))
        }
        b"large" => {
            let whole = String::from_utf8_lossy(&replies.whole);
            let large = whole.replace("Hello.", &filler().repeat(128));
            response("application/json", large.into())
        }
        _ => response("application/json", replies.whole.clone().into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let port: u16 = std::env::args().nth(1).unwrap_or_default().parse()?;
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"});
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11});
    let whole = json!({"id": "chatcmpl-bench", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage});
    let replies = Replies {
        whole: whole.to_string().into(),
        chat: streams::chat(),
        markdown: streams::markdown(),
        text_format: streams::text_format(),
        responses: streams::responses(),
    };
    let routes = Router::new()
        .fallback(reply)
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::new(replies));

    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], port).into())?;
    let listener = socket
        .listen(4096)?
        .tap_io(|socket| drop(socket.set_nodelay(true)));
    Ok(axum::serve(listener, routes).await?)
}
