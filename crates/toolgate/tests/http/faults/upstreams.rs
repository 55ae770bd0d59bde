//! Upstreams and embedders that break.

use serde_json::json;

use crate::proxy::{assert_error, hello, pair};
use crate::support::{Answer, Api, Conversation, Gateway, Reply, Upstream, tools};

/// No client may take this for a finished reply.
#[track_caller]
fn assert_failed(answer: &Answer, cause: &str) {
    assert!(
        answer
            .error
            .as_ref()
            .is_some_and(|error| error.contains(cause)),
        "no {cause:?} in {}",
        answer.body
    );
    assert!(answer.finish.is_none() && !answer.cut, "{}", answer.body);
    assert!(
        !["[DONE]", "message_stop", "response.completed"]
            .iter()
            .any(|end| answer.body.contains(end)),
        "{}",
        answer.body
    );
}

/// Ways for a reply to break, each with what the error then says.
fn breakages(streamed: bool) -> Vec<(Reply, &'static str)> {
    let mut replies = vec![
        (Reply::reset(), ""),
        (Reply::text("Hi").and_reset(), ""),
        (Reply::error(500, "on fire"), "on fire"),
    ];
    if streamed {
        replies.extend([
            (
                Reply::text("Hi")
                    .and_chunk("data: {\"id\":\"ha")
                    .and_reset(),
                "broke off",
            ),
            (Reply::text("Hi").and_error("on fire"), "on fire"),
            (Reply::sse([": nothing\n\n"]), "ended before"),
            (Reply::sse(["data: {\"id\":\"ha"]), "ended before"),
            (Reply::sse([b"\x00\xff\xfe<html>"]), "ended before"),
        ]);
    }
    replies
}

#[tokio::test]
async fn a_reply_that_breaks_is_an_error_and_never_a_finished_answer() {
    let (upstream, gateway) = pair("").await;
    for (api, streamed) in Api::modes() {
        for level in ["medium", "high"] {
            let chat = Conversation::new(api, tools::catalog())
                .streamed(streamed)
                .header("x-toolgate-level", level);
            let chat = chat.asking("Hello");
            for (reply, cause) in breakages(streamed) {
                upstream.script([reply]);
                assert_failed(&gateway.send(&chat).await, cause);
            }
            gateway.send(&chat).await.ok();
        }
    }
}

#[tokio::test]
async fn a_hidden_round_that_breaks_is_an_error_that_shows_nothing_of_it() {
    let (upstream, gateway) = pair("tool_compression: {level: high}").await;
    for (api, streamed) in Api::modes() {
        let chat = Conversation::new(api, tools::catalog())
            .streamed(streamed)
            .asking("Hello");
        for (reply, cause) in breakages(streamed) {
            upstream.script([Reply::call("find_tools", json!({"query": "tides"})), reply]);
            let answer = gateway.send(&chat).await;
            assert_failed(&answer, cause);
            assert!(!answer.body.contains("find_tools"), "{}", answer.body);
        }
        gateway.send(&chat).await.ok();
    }
}

#[tokio::test]
async fn a_whole_reply_that_is_not_json_is_passed_on_as_it_came() {
    let (upstream, gateway) = pair("tool_compression: {level: high}").await;
    for api in Api::ALL {
        for body in ["<html>Sign in</html>", "", "{\"choices\":[{\"mess"] {
            upstream.script([Reply::raw(200).and_chunk(body)]);
            assert_eq!(
                gateway
                    .send(&Conversation::new(api, tools::catalog()).asking("Hello"))
                    .await
                    .body,
                body
            );
        }
    }
}

#[tokio::test]
async fn a_silent_upstream_is_given_up_on_with_the_key_to_change() {
    let (upstream, gateway) = pair("").await;
    let search = || Reply::call("find_tools", json!({"query": "tides"}));
    let (first, idle) = ("first_token_timeout", "idle_timeout");
    for (key, streamed, replies) in [
        (first, false, vec![Reply::stall()]),
        (first, false, vec![Reply::text("Hi").and_stall()]),
        (first, true, vec![Reply::stall()]),
        (first, true, vec![search(), Reply::stall()]),
        (first, false, vec![search(), Reply::stall()]),
        (idle, true, vec![Reply::text("Hi").and_stall()]),
        (idle, true, vec![search(), Reply::text("Hi").and_stall()]),
    ] {
        let yaml = format!(
            "providers: {{p: {{base_url: '{{upstream}}', {key}: 400ms}}}}\n\
             tool_compression: {{level: high}}"
        );
        assert!(gateway.reload(&yaml).await);
        upstream.script(replies);
        let answer = gateway
            .send(
                &Conversation::new(Api::Chat, tools::catalog())
                    .streamed(streamed)
                    .asking("Hello"),
            )
            .await;
        assert_failed(&answer, key);
        assert!(streamed || answer.status == 504);
        upstream.wait_for_hang_up().await;
    }
}

#[tokio::test]
async fn a_connection_that_never_opens_is_given_up_on() {
    // It takes the connection, and never answers the TLS handshake.
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let yaml = format!(
        "providers: {{p: {{base_url: 'https://{}', connect_timeout: 100ms}}}}",
        silent.local_addr().unwrap()
    );
    let gateway = Gateway::builder().start(&yaml).await;
    assert_error(
        &gateway.send(&hello(Api::Chat)).await,
        Api::Chat,
        502,
        "connect_timeout",
    );
}

async fn assert_ranks_without_embeddings(upstream: &Upstream, gateway: &Gateway) {
    gateway
        .send(&Conversation::new(Api::Chat, tools::catalog()).asking("When is high tide?"))
        .await
        .ok();
    assert!(
        upstream
            .last()
            .tool_names()
            .contains(&"mcp__weather__get_tides")
    );
    assert!(
        gateway
            .metric("toolgate_failed_open_total", &[("component", "embedder")])
            .await
            >= 1.0
    );
}

#[tokio::test]
async fn an_embedder_that_hangs_delays_a_request_only_by_its_wait() {
    let embedder = Upstream::start().await;
    embedder.otherwise(Reply::stall());
    let retrieval = format!(
        "{{embedding_model: e, embedding_url: '{}', embedding_wait: 100ms}}",
        embedder.url()
    );
    let (upstream, gateway) = pair(&format!(
        "tool_compression: {{level: high, semantic_retrieval: {retrieval}}}"
    ))
    .await;
    assert_ranks_without_embeddings(&upstream, &gateway).await;
    // The request to the embedder has not timed out, so that is not what ended the wait.
    assert!(!gateway.logs().contains("timed out"));
}

#[tokio::test]
async fn a_corrupt_model_file_leaves_the_gateway_ready() {
    let upstream = Upstream::start().await;
    let launch = Gateway::builder()
        .upstream(&upstream)
        .file("m/model.onnx", b"\x08\x07\xff\xff garbage");
    let yaml = "tool_compression: {level: high, \
        semantic_retrieval: {embedding_model: builtin-minilm, model_dir: m}}";
    let gateway = launch
        .file("m/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\ntest\n")
        .start(yaml)
        .await;
    assert!(
        gateway
            .wait_for_log("did not load")
            .await
            .to_string()
            .contains("model.onnx")
    );
    assert_ranks_without_embeddings(&upstream, &gateway).await;
    assert_eq!(gateway.get("/readyz").send().await.unwrap().status(), 200);
}
