//! Streams stay streams, and end when their client does.

use serde_json::json;

use super::{connect, hello, on_the_wire, pair};
use crate::support::{Api, Conversation, Gate, Reply, tools};

#[tokio::test]
async fn text_is_relayed_as_it_arrives() {
    let (upstream, gateway) = pair("").await;
    for (api, level) in Api::ALL
        .into_iter()
        .flat_map(|api| [(api, "off"), (api, "medium"), (api, "high")])
    {
        let gate = Gate::default();
        upstream.script([Reply::text("One").and_wait(&gate).and_text(" two")]);
        let chat = Conversation::new(api, tools::catalog())
            .streamed(true)
            .header("x-toolgate-level", level);
        let mut live = gateway.open(&chat.asking("Hello")).await;
        live.until_text("One").await;
        gate.open();
        assert_eq!(live.finish().await.ok().text, "One two");
    }
}

#[tokio::test]
async fn events_survive_any_line_ending_and_any_split() {
    let (upstream, gateway) = pair("").await;
    let chunk = |delta, finish| json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let (text, stop) = (
        chunk(json!({"role": "assistant", "content": "é説😀"}), None),
        chunk(json!({}), Some("stop")),
    );
    let events = format!(
        ": hi\n\ndata: {{\"choices\":[]}}\n\ndata:{text}\n\ndata: {stop}\n\ndata: [DONE]\n\n"
    );
    for (ending, size) in ["\n", "\r\n", "\r"]
        .into_iter()
        .flat_map(|ending| [1, 2, 7, 4096].map(|size| (ending, size)))
    {
        let stream = events.replace('\n', ending);
        for level in ["medium", "high"] {
            upstream.script([Reply::sse(stream.as_bytes().chunks(size))]);
            let chat = Conversation::new(Api::Chat, tools::catalog())
                .streamed(true)
                .header("x-toolgate-level", level);
            let body = gateway
                .open(&chat.asking("Hello"))
                .await
                .response
                .text()
                .await
                .unwrap();
            assert!(
                body.contains("é説😀")
                    && body.contains("\"stop\"")
                    && body.trim_end().ends_with("[DONE]"),
                "{body:?}"
            );
            if level == "medium" {
                assert_eq!(body.trim_end(), stream.trim_end());
                assert!(
                    body.ends_with("\n\n")
                        || body.ends_with("\r\n\r\n")
                        || body.ends_with("\r\r")
                        || body.ends_with("\n\r")
                );
            }
        }
    }
}

#[tokio::test]
async fn a_client_that_hangs_up_cancels_the_upstream_request() {
    let (upstream, gateway) = pair("").await;
    for (api, streamed) in Api::modes() {
        for reply in [
            Reply::stall(),
            Reply::default().and_stall(),
            Reply::text("Hi").and_stall(),
        ] {
            let count = upstream.requests().len();
            upstream.script([reply]);
            let socket = connect(
                &gateway.origin,
                &on_the_wire(&hello(api).streamed(streamed)),
            )
            .await;
            upstream.wait_for_requests(count + 1).await;
            drop(socket);
            upstream.wait_for_hang_up().await;
        }
    }
    gateway
        .wait_for_metric("toolgate_requests_in_flight", &[], 0.0)
        .await;
}

#[tokio::test]
async fn a_stream_gets_keep_alives_while_a_hidden_round_runs() {
    let (upstream, gateway) =
        pair("server: {keep_alive_interval: 20ms}\ntool_compression: {level: high}").await;
    for (api, sign) in [
        (Api::Chat, ": keep-alive"),
        (Api::Responses, ": keep-alive"),
        (Api::Messages, "event: ping"),
    ] {
        let gate = Gate::default();
        upstream.script([
            Reply::call("find_tools", json!({"query": "tides"})),
            Reply::text("Hi").after(&gate),
        ]);
        let mut live = gateway
            .open(
                &Conversation::new(api, tools::catalog())
                    .streamed(true)
                    .asking("Hello"),
            )
            .await;
        live.until(|answer| answer.body.matches(sign).count() >= 3)
            .await;
        gate.open();
        assert_eq!(live.finish().await.ok().text, "Hi");
    }
}
