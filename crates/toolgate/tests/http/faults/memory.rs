//! Whatever a request or its reply holds counts against the limits, in any shape.

use serde_json::json;

use crate::proxy::{assert_error, connect, encode, hello, pair, read_to_close};
use crate::support::{Answer, Api, Conversation, Gate, Gateway, Reply, tools};

const BYTES: &str = "server.max_bytes_in_flight";

/// The config's `providers`, for an upstream of each kind.
fn providers() -> [String; 2] {
    ["native", "chat"]
        .map(|api| format!("providers: {{p: {{base_url: '{{upstream}}', api: {api}}}}}"))
}

/// A body with `members`, in which `HISTORY` is the API's key and `@` is `count` of `item`.
fn repeated(api: Api, members: &str, item: &str, count: usize) -> String {
    let members = members.replace("HISTORY", api.history_key());
    let members = members.replace('@', &vec![item; count].join(","));
    format!(r#"{{"model":"m","max_tokens":9,{members}}}"#)
}

async fn post(gateway: &Gateway, api: Api, body: String) -> Answer {
    Answer::read(api, gateway.post(api.path()).body(body)).await
}

const MESSAGES: &str = r#""HISTORY":[@]"#;
const PARTS: &str = r#""HISTORY":[{"role":"user","content":[@]}]"#;
const CALLS: &str = r#""HISTORY":[{"role":"assistant","content":"","tool_calls":[@]}]"#;
const KEYS: &str = r#""HISTORY":[{"role":"user","content":"Hi",@}]"#;
const TOOLS: &str = r#""HISTORY":[],"tools":[@]"#;
const MEMBERS: &str = r#""HISTORY":[],@"#;

#[tokio::test]
async fn a_body_of_too_many_parts_is_refused_unread() {
    for yaml in providers() {
        let (upstream, gateway) = pair(&yaml).await;
        for api in Api::ALL {
            for (members, item, count, cause) in [
                (MESSAGES, "{}", 250_001, "250000 messages"),
                (TOOLS, "{}", 250_001, "250000 messages, tools"),
                (PARTS, "0", 1_000_001, "1000000 JSON values"),
                (MEMBERS, r#""a":0"#, 1000, "1000 top-level members"),
            ] {
                let answer = post(&gateway, api, repeated(api, members, item, count)).await;
                assert_error(&answer, api, 413, cause);
            }
        }
        assert!(upstream.requests().is_empty());
    }
}

#[tokio::test]
async fn many_small_parts_count_for_more_than_text_of_their_size() {
    for yaml in providers() {
        let (upstream, gateway) =
            pair(&format!("{yaml}\nserver: {{max_bytes_in_flight: 1MB}}")).await;
        let _upstream = upstream.lenient();
        for api in Api::ALL {
            let turn = r#"{"role":"user","content":"a"},{"role":"assistant","content":"b"}"#;
            for (members, item, count) in [
                (MESSAGES, turn, 3500),
                (PARTS, "{}", 100_000),
                (CALLS, r#"{"function":0}"#, 30_000),
                (KEYS, r#""":0"#, 60_000),
                (TOOLS, "{}", 100_000),
            ] {
                let answer = post(&gateway, api, repeated(api, members, item, count)).await;
                assert_error(&answer, api, 413, BYTES);
            }
            let table = "1,2,".repeat(125_000);
            gateway.send(&hello(api).asking(&table)).await.ok();
        }
    }
}

#[tokio::test]
async fn a_compressed_body_counts_as_it_inflates() {
    let ((upstream, gateway), gate) = (
        pair("server: {max_bytes_in_flight: 1MB}").await,
        Gate::default(),
    );
    let send = async |encoding: &str, size: usize| {
        let body = hello(Api::Chat)
            .asking(&"a".repeat(size))
            .body()
            .to_string();
        let request = gateway.post(Api::Chat.path());
        let request = request.header("content-encoding", encoding);
        Answer::read(Api::Chat, request.body(encode(encoding, body.as_bytes()))).await
    };
    upstream.script([Reply::text("Hi").and_wait(&gate)]);
    let large = hello(Api::Chat).streamed(true).asking(&"a".repeat(600_000));
    let open = gateway.open(&large).await;
    for encoding in ["gzip", "deflate", "zstd"] {
        assert_error(&send(encoding, 600_000).await, Api::Chat, 503, BYTES);
        send(encoding, 300_000).await.ok();
    }
    gate.open();
    open.finish().await.ok();
    send("gzip", 900_000).await.ok();
    assert_error(&send("zstd", 2_000_000).await, Api::Chat, 413, BYTES);
}

#[tokio::test]
async fn an_upload_counts_for_what_it_has_sent_and_not_for_what_it_announces() {
    let (_upstream, gateway) = pair("server: {max_bytes_in_flight: 1MB}").await;
    let head = |length: usize| {
        format!("POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n")
    };
    let mut stalled = Vec::new();
    for _ in 0..50 {
        stalled.push(connect(&gateway.origin, &(head(900_000) + "\r\n{")).await);
    }
    gateway
        .wait_for_metric("toolgate_requests_in_flight", &[], 50.0)
        .await;
    let large = hello(Api::Chat).asking(&"a".repeat(900_000));
    gateway.send(&large).await.ok();

    let hopeless = head(2_000_000) + "expect: 100-continue\r\nconnection: close\r\n\r\n";
    let answer = read_to_close(connect(&gateway.origin, &hopeless).await).await;
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(BYTES));
}

/// More than the sockets between the gateway and a client can take.
fn large_text() -> String {
    "a".repeat(12 << 20)
}

#[tokio::test]
async fn a_reply_counts_until_the_client_has_taken_it() {
    let [native, translated] = providers();
    for (yaml, api, streamed, limit) in [
        (&native, Api::Chat, false, "max_requests_in_flight: 1"),
        (&native, Api::Responses, false, "max_bytes_in_flight: 1MB"),
        (
            &translated,
            Api::Messages,
            false,
            "max_bytes_in_flight: 1MB",
        ),
        (&native, Api::Chat, true, "max_bytes_in_flight: 1MB"),
    ] {
        let (upstream, gateway) = pair(&format!("{yaml}\nserver: {{{limit}}}")).await;
        let choice = json!({"delta": {"content": large_text()}, "finish_reason": "stop"});
        let chunk = json!({"choices": [choice]});
        upstream.script([match streamed {
            true => Reply::sse([format!("data: {chunk}\n\ndata: [DONE]\n\n")]),
            false => Reply::text(&large_text()),
        }]);
        let mut unread = gateway.open(&hello(api).streamed(streamed)).await.response;
        let first = unread.chunk().await.unwrap().unwrap();
        let key = limit.split_once(':').unwrap().0;
        assert_error(&gateway.send(&hello(api)).await, api, 503, key);
        assert!(first.len() + unread.bytes().await.unwrap().len() > large_text().len());
        gateway.send(&hello(api)).await.ok();
    }
}

#[tokio::test]
async fn replies_may_pass_the_limit_by_one_body_and_no_more() {
    let ((upstream, gateway), gate) = (
        pair("server: {max_bytes_in_flight: 1MB, max_body_size: 16MB}").await,
        Gate::default(),
    );
    let (chat, large) = (hello(Api::Chat), Reply::text(&large_text()));
    upstream.script([large.clone().after(&gate), large]);
    let (late, _unread) = tokio::join!(gateway.send(&chat), async {
        upstream.wait_for_requests(1).await;
        let unread = gateway.open(&chat).await;
        assert_eq!(unread.response.status(), 200);
        gate.open();
        unread
    });
    assert_error(&late, Api::Chat, 503, BYTES);
    assert_eq!(late.header("retry-after"), Some("1"));
}

#[tokio::test]
async fn a_catalogue_counts_once_for_all_the_open_requests_that_share_it() {
    for (yaml, api) in providers().iter().zip([Api::Responses, Api::Messages]) {
        let ((upstream, gateway), gate) = (
            pair(&format!("{yaml}\nserver: {{max_bytes_in_flight: 1MB}}")).await,
            Gate::default(),
        );
        upstream.otherwise(Reply::text("Hi").and_wait(&gate));
        let with = |count| {
            let chat = Conversation::new(api, tools::many(count));
            chat.streamed(true).asking("Hello")
        };
        let mut open = Vec::new();
        for count in [80; 10].into_iter().chain(81..86) {
            open.push(gateway.open(&with(count)).await);
        }
        let statuses = Vec::from_iter(open.iter().map(|it| it.response.status().as_u16()));
        assert_eq!((&statuses[..11], statuses[14]), (&[200; 11][..], 503));
        gate.open();
        for request in open {
            request.finish().await;
        }
        gateway.send(&with(85)).await.ok();
    }
}
