//! The gateway as a proxy: where requests go, what crosses it unchanged, and what it refuses.

mod bodies;
mod connections;
mod key_scope;
mod keys;
mod records;
mod routes;
mod secrets;
mod streams;
mod tls;
mod two_apis;

pub use bodies::encode;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Answer, Api, Conversation, Gateway, Upstream, tools, within};

pub async fn pair(yaml: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, yaml).await;
    (upstream, gateway)
}

/// A first request with one tool.
pub fn hello(api: Api) -> Conversation {
    Conversation::new(api, [tools::weather()]).asking("Hello")
}

/// Posts exactly these bytes as a Chat request.
pub async fn post(gateway: &Gateway, body: impl Into<reqwest::Body>) -> Answer {
    Answer::read(Api::Chat, gateway.post(Api::Chat.path()).body(body)).await
}

/// A connection on which `text` has been sent, for what an HTTP client would not send.
pub async fn connect(origin: &str, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(origin.trim_start_matches("http://"))
        .await
        .unwrap();
    socket.write_all(text.as_bytes()).await.unwrap();
    socket
}

/// A conversation's request as it goes over the wire.
pub fn on_the_wire(chat: &Conversation) -> String {
    let body = chat.body().to_string();
    format!(
        "POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
        chat.api.path(),
        body.len()
    )
}

/// What arrives until the gateway closes the connection.
pub async fn read_to_close(mut socket: TcpStream) -> String {
    let mut bytes = Vec::new();
    drop(within("the connection to close", socket.read_to_end(&mut bytes)).await);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Asserts an error of the gateway's own, in the shape of `api`, whose message holds `cause`.
#[track_caller]
pub fn assert_error(answer: &Answer, api: Api, status: u16, cause: &str) {
    assert_eq!(answer.status, status, "{}", answer.body);
    assert!(
        answer
            .error
            .as_ref()
            .is_some_and(|message| message.contains(cause)),
        "no {cause:?} in {}",
        answer.body
    );
    assert!(answer.json["error"]["type"].is_string() && answer.header("x-request-id").is_some());
    assert_eq!(
        answer.json["type"] == json!("error"),
        api == Api::Messages,
        "{}",
        answer.body
    );
}
