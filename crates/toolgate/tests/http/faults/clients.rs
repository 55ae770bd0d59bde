//! Clients that are slow to send or to read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::proxy::{connect, hello, on_the_wire, pair, read_to_close};
use crate::support::{Api, Gateway, within};

/// Each is 16 KB, so together they are far more than the sockets on the way can hold.
const EVENTS: usize = 2500;

/// A gateway before an upstream that streams as fast as it is read, and the count of the events
/// that it has sent.
async fn before_a_firehose(server: &str) -> (Gateway, Arc<AtomicUsize>) {
    let sent = Arc::new(AtomicUsize::new(0));
    let counter = sent.clone();
    let reply = async move |_: Bytes| {
        let chunk = |text: &str, finish| json!({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]});
        let event = Bytes::from(format!("data: {}\n\n", chunk(&"a".repeat(16 << 10), None)));
        let end = format!("data: {}\n\ndata: [DONE]\n\n", chunk("", Some("stop")));
        let events = stream::repeat(event)
            .take(EVENTS)
            .inspect(move |_| _ = counter.fetch_add(1, Relaxed));
        let body = Body::from_stream(
            events
                .chain(stream::iter([end.into()]))
                .map(Ok::<_, String>),
        );
        ([("content-type", "text/event-stream")], body)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let yaml = format!(
        "server: {{{server}}}\nproviders: {{p: {{base_url: '{}'}}}}",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(reply)).into_future());
    (Gateway::builder().start(&yaml).await, sent)
}

#[tokio::test]
async fn a_slow_reader_slows_the_upstream_and_loses_nothing() {
    let (gateway, sent) = before_a_firehose("").await;
    let response = gateway
        .open(&hello(Api::Chat).streamed(true))
        .await
        .response;
    // Standing still is not an event that can be waited on.
    let mut before = 0;
    within("the upstream to stand still", async {
        while before == 0 || before != sent.load(Relaxed) {
            before = sent.load(Relaxed);
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    })
    .await;
    assert!(before < EVENTS, "the gateway took the whole reply");
    let body = response.text().await.unwrap();
    assert!(body.matches('\n').count() == 2 * (EVENTS + 2) && body.ends_with("[DONE]\n\n"));
}

#[tokio::test]
async fn a_client_that_stops_reading_is_disconnected() {
    for path in ["/v1/chat/completions", "/v1/completions"] {
        let (gateway, sent) = before_a_firehose("read_timeout: 500ms").await;
        let request = on_the_wire(&hello(Api::Chat).streamed(true)).replace(Api::Chat.path(), path);
        let socket = connect(&gateway.origin, &request).await;
        gateway.wait_for_log("was disconnected").await;
        assert_eq!(
            gateway.wait_for_log(r#""message":"request""#).await["status"],
            499
        );
        gateway
            .wait_for_metric("toolgate_requests_in_flight", &[], 0.0)
            .await;
        assert!(sent.load(Relaxed) < EVENTS && !read_to_close(socket).await.contains("[DONE]"));
    }
}

#[tokio::test]
async fn a_client_that_stops_sending_is_not_waited_for() {
    let (upstream, gateway) = pair("").await;
    assert!(gateway.reload("server: {read_timeout: 300ms}").await);
    let request = on_the_wire(&hello(Api::Chat));
    assert!(
        !read_to_close(connect(&gateway.origin, &request[..20]).await)
            .await
            .contains("200")
    );
    let reply = read_to_close(connect(&gateway.origin, &request[..request.len() - 5]).await).await;
    assert!(
        reply.starts_with("HTTP/1.1 408") && reply.contains("server.read_timeout"),
        "{reply}"
    );
    assert!(upstream.requests().is_empty());
}
