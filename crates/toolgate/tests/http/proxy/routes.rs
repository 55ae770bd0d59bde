//! Providers, model groups, relayed routes and headers.

use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_error, connect, hello, pair, read_to_close};
use crate::support::{
    Answer, Api, ClosedPort, Conversation, Gate, Gateway, Reply, Upstream, list, tools,
};

#[tokio::test]
async fn a_tool_calling_conversation_goes_through_with_fewer_tokens() {
    let (upstream, gateway) = pair("").await;
    for (api, streamed) in Api::modes() {
        let (name, arguments) = ("mcp__weather__get_forecast", json!({"city": "Oslo"}));
        upstream.script([Reply::call(name, &arguments), Reply::text("Rain.")]);
        let mut chat = Conversation::new(api, tools::catalog())
            .streamed(streamed)
            .asking("Oslo?");
        let answer = gateway.turn(&mut chat).await;
        assert_eq!(answer.call(), (name, arguments));
        assert_eq!(answer.header("x-toolgate-level"), Some("medium"));
        assert_eq!(answer.header("x-toolgate-tools"), Some("80/80"));
        let (sent, received) = answer
            .header("x-toolgate-tokens")
            .unwrap()
            .split_once('/')
            .unwrap();
        assert!(sent.parse::<u32>().unwrap() < received.parse().unwrap());
        chat.answer_calls("wet");
        assert_eq!(gateway.turn(&mut chat).await.text, "Rain.");
    }
}

#[tokio::test]
async fn base_urls_work_however_they_are_written() {
    let (upstream, gateway) = pair("").await;
    for (written, path) in [
        ("", "/v1/chat/completions"),
        ("/", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions"),
        (
            "/openai/deployments/x?api-version=1",
            "/openai/deployments/x/chat/completions?api-version=1",
        ),
    ] {
        assert!(
            gateway
                .reload(&format!(
                    "providers: {{p: {{baseUrl: '{}{written}'}}}}",
                    upstream.origin()
                ))
                .await
        );
        gateway.send(&hello(Api::Chat)).await.ok();
        assert_eq!(upstream.last().path, path);
    }
}

#[tokio::test]
async fn an_embeddings_url_keeps_its_query_at_the_end() {
    let embeddings = Upstream::start().await;
    let url = format!("{}/openai/deployments/e?api-version=1", embeddings.origin());
    let retrieval =
        format!("{{embedding_model: e, embedding_url: '{url}', embedding_wait: 100ms}}");
    let (_upstream, gateway) = pair(&format!(
        "tool_compression: {{level: high, semantic_retrieval: {retrieval}}}"
    ))
    .await;
    gateway
        .send(&Conversation::new(Api::Chat, tools::catalog()).asking("Rain?"))
        .await
        .ok();
    assert_eq!(
        embeddings.wait_for_requests(1).await[0].path,
        "/openai/deployments/e/embeddings?api-version=1"
    );
}

async fn two_providers(rest: &str) -> (Upstream, Upstream, Gateway) {
    let (first, second) = (Upstream::start().await, Upstream::start().await);
    let providers = format!(
        "providers: {{z: {{base_url: '{}'}}, a: {{base_url: '{}'}}}}",
        first.url(),
        second.url()
    );
    let gateway = Gateway::start(&first, &format!("{providers}\n{rest}")).await;
    (first, second, gateway)
}

#[tokio::test]
async fn the_first_matching_group_picks_the_provider() {
    let groups = "model_groups: {mini: {models: ['*mini*']}, gpt: {models: ['gpt-*', 'org/*'], \
        provider: a}}";
    let (first, second, gateway) = two_providers(groups).await;
    for (model, upstream) in [
        ("gpt-5", &second),
        ("GPT-4", &second),
        ("gpt-5-mini", &first),
        ("other", &first),
    ] {
        gateway.send(&hello(Api::Chat).model(model)).await.ok();
        assert_eq!(upstream.last().json["model"], model);
    }
    gateway
        .post("/v1/embeddings")
        .json(&json!({"model": "gpt-e"}))
        .send()
        .await
        .unwrap();
    assert_eq!(second.last().path, "/v1/embeddings");
    gateway.get("/v1/models/org%2Fx").send().await.unwrap();
    assert_eq!(second.last().path, "/v1/models/org%2Fx");
}

#[tokio::test]
async fn models_are_merged_over_the_providers_that_answer() {
    let (first, second, gateway) = two_providers("").await;
    let models = |ids: &[&str]| {
        Reply::json(
            200,
            &json!({"data": ids.iter().map(|id| json!({"id": id})).collect::<Value>()}),
        )
    };
    first.script([
        models(&["a", "b"]),
        Reply::reset(),
        Reply::error(401, "no"),
        Reply::error(401, "bad key"),
    ]);
    second.script([
        models(&["b", "c"]),
        models(&["c"]),
        Reply::raw(200).and_chunk("<html>"),
    ]);
    for expected in [&["a", "b", "c"][..], &["c"]] {
        let answer = Answer::read(Api::Chat, gateway.get("/v1/models")).await;
        assert_eq!(
            list(&answer.json["data"])
                .iter()
                .map(|model| &model["id"])
                .collect::<Vec<_>>(),
            expected
        );
    }
    let answer = Answer::read(Api::Chat, gateway.get("/v1/models")).await;
    assert_eq!(
        (answer.status, answer.error.as_deref()),
        (401, Some("bad key"))
    );
}

#[tokio::test]
async fn sampling_fills_in_what_the_client_left_out() {
    let sampling =
        "{temperature: 0.2, top_k: 20, chat_template_kwargs: {enable_thinking: false, mode: ours}}";
    let (upstream, gateway) = pair(&format!(
        "model_groups: {{g: {{models: [smol], sampling: {sampling}}}}}"
    ))
    .await;
    for level in ["medium", "off"] {
        let chat = hello(Api::Chat)
            .model("smol")
            .header("x-toolgate-level", level)
            .with("temperature", 1);
        gateway
            .send(&chat.with("chat_template_kwargs", json!({"mode": "theirs", "own": 1})))
            .await
            .ok();
        let sent = upstream.last().json;
        assert_eq!(
            (&sent["temperature"], &sent["top_k"]),
            (&json!(1), &json!(20))
        );
        assert_eq!(
            sent["chat_template_kwargs"],
            json!({"mode": "theirs", "own": 1, "enable_thinking": false})
        );
    }
    gateway.send(&hello(Api::Chat)).await.ok();
    assert!(upstream.last().json.get("top_k").is_none());
}

#[tokio::test]
async fn other_routes_are_relayed_untouched() {
    let (upstream, gateway) = pair("").await;
    let bytes: Vec<u8> = (0..=255).collect();
    for (method, path) in [
        (Method::POST, "/v1/audio/transcriptions"),
        (Method::DELETE, "/v1/files/f-1?purge=a%20b&x"),
        (Method::PUT, "/v1/chat/completions"),
        (Method::POST, "/v1/responses/resp_1/cancel"),
    ] {
        upstream.script([Reply::raw(201)
            .header("content-encoding", "gzip")
            .header("x-odd", "1")
            .and_chunk(&bytes)]);
        let request = gateway
            .request(method.clone(), path)
            .header("content-encoding", "br")
            .body(bytes.clone());
        let reply = request.send().await.unwrap();
        let seen = upstream.last();
        assert_eq!(
            (&seen.method, seen.path.as_str(), &seen.body[..]),
            (&method, path, &bytes[..])
        );
        assert_eq!(seen.header("content-encoding"), Some("br"));
        assert_eq!(
            (reply.status().as_u16(), reply.content_length()),
            (201, Some(256))
        );
        assert!(reply.headers()["content-encoding"] == "gzip" && reply.headers()["x-odd"] == "1");
        assert_eq!(reply.bytes().await.unwrap(), bytes);
    }
    upstream.script([Reply::raw(307).header("location", "/v1/elsewhere")]);
    assert_eq!(
        gateway.get("/v1/files").send().await.unwrap().headers()["location"],
        "/v1/elsewhere"
    );
}

#[tokio::test]
async fn a_relayed_request_is_logged_once_its_reply_has_ended() {
    let (upstream, gateway) = pair("").await;
    let gate = Gate::default();
    let begun = || Reply::raw(200).and_chunk("a");
    let open = async |id: &str, method: Method, reply: Reply| {
        upstream.script([reply]);
        gateway
            .request(method, "/v1/files")
            .header("x-request-id", id)
            .send()
            .await
            .unwrap()
    };
    let slow = open(
        "id-slow",
        Method::GET,
        begun().and_wait(&gate).and_chunk("b"),
    )
    .await;
    for (id, method, reply, status) in [
        ("id-sized", Method::GET, begun(), 200),
        ("id-head", Method::HEAD, begun(), 200),
        ("id-empty", Method::GET, Reply::raw(204), 204),
    ] {
        open(id, method, reply).await.bytes().await.unwrap();
        assert_eq!(gateway.wait_for_log(id).await["status"], status, "{id}");
    }
    drop(open("id-left", Method::GET, begun().and_stall()).await);
    assert_eq!(gateway.wait_for_log("id-left").await["status"], 499);
    let cut = open("id-cut", Method::GET, begun().and_wait(&gate).and_reset()).await;

    assert!(!gateway.logs().contains("id-slow"));
    gate.open();
    assert_eq!(slow.text().await.unwrap(), "ab");
    assert_eq!(gateway.wait_for_log("id-slow").await["status"], 200);
    assert!(cut.text().await.is_err());
    assert_eq!(gateway.wait_for_log("id-cut").await["status"], 502);
}

#[tokio::test]
async fn nothing_outside_the_api_is_relayed() {
    let (upstream, gateway) = pair("").await;
    for path in [
        "/",
        "/chat/completions",
        "/metrics",
        "/v1/../admin",
        "/v1/%2E%2e/admin",
        "/v1/a%2f..%2f..%2fadmin",
    ] {
        let request =
            format!("GET {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n");
        let reply = read_to_close(connect(&gateway.origin, &request).await).await;
        assert!(
            reply.starts_with("HTTP/1.1 404") && reply.contains("should end in /v1"),
            "{path}: {reply}"
        );
    }
    assert_error(
        &Answer::read(Api::Chat, gateway.get("/v1/triage")).await,
        Api::Chat,
        405,
        "POST",
    );
    assert!(upstream.requests().is_empty());
}

#[tokio::test]
async fn our_headers_and_the_connections_stay_behind_and_the_rest_go_on() {
    let (upstream, gateway) = pair("").await;
    let behind = [
        ("x-toolgate-level", "LOW"),
        ("x-toolgate-conversation", "c"),
        ("x-toolgate-groups", "all"),
        ("proxy-authorization", "Basic eA=="),
        ("connection", "x-hop"),
        ("x-hop", "1"),
    ];
    let onward = [
        ("openai-organization", "org"),
        ("user-agent", "agent/1"),
        ("x-request-id", "mine"),
    ];
    let chat = behind
        .iter()
        .chain(&onward)
        .fold(hello(Api::Chat), |chat, (name, value)| {
            chat.header(name, value)
        });
    upstream.otherwise(Reply::text("Hi").header("x-request-id", "theirs"));
    let (answer, seen) = (gateway.send(&chat).await, upstream.last());
    assert!(
        behind.iter().all(|(name, _)| seen.header(name).is_none()),
        "{:?}",
        seen.headers
    );
    assert!(
        onward
            .iter()
            .all(|(name, value)| seen.header(name) == Some(value)),
        "{:?}",
        seen.headers
    );
    assert_eq!(
        seen.header("host"),
        upstream.origin().strip_prefix("http://")
    );
    assert_eq!(
        (
            answer.header("x-request-id"),
            answer.header("x-toolgate-level")
        ),
        (Some("mine"), Some("low"))
    );
    assert_eq!(
        gateway.send(&hello(Api::Chat)).await.header("x-request-id"),
        Some("theirs")
    );
    let relayed = gateway
        .get("/v1/files")
        .header("x-request-id", "mine")
        .send()
        .await
        .unwrap();
    assert_eq!(relayed.headers()["x-request-id"], "mine");
}

#[tokio::test]
async fn an_upstreams_error_arrives_with_its_status_body_and_limit_headers() {
    let (upstream, gateway) = pair("").await;
    for (api, streamed) in Api::modes() {
        for (status, body) in [
            (429, r#"{ "error":{"message":"slow \u0064own"} }"#),
            (503, "<h1>Down</h1>"),
            (401, ""),
        ] {
            let reply = Reply::raw(status)
                .header("retry-after", "9")
                .header("x-ratelimit-remaining-tokens", "0");
            upstream.script([reply.and_chunk(body)]);
            let answer = gateway.send(&hello(api).streamed(streamed)).await;
            assert_eq!((answer.status, answer.body.as_str()), (status, body));
            assert_eq!(answer.header("retry-after"), Some("9"));
            assert_eq!(answer.header("x-ratelimit-remaining-tokens"), Some("0"));
        }
    }
}

#[tokio::test]
async fn an_unreachable_provider_is_named_with_the_cause() {
    let port = ClosedPort::reserve();
    let (_, gateway) = pair(&format!(
        "providers: {{down: {{base_url: '{}/v1?key=hush'}}}}",
        port.origin()
    ))
    .await;
    for (api, streamed) in Api::modes() {
        let answer = gateway.send(&hello(api).streamed(streamed)).await;
        assert_error(
            &answer,
            api,
            502,
            &format!("\"down\" at {} could not be reached", port.origin()),
        );
        assert!(answer.body.contains("refused") && !answer.body.contains("hush"));
    }
}

#[tokio::test]
async fn a_proxy_from_the_environment_is_used_for_other_machines_only() {
    for variable in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        let (local, proxy) = (Upstream::start().await, Upstream::start().await);
        let yaml = "
            providers: {near: {base_url: '{upstream}'}, far: {base_url: 'http://provider.invalid/v1'}}
            model_groups: {far: {models: [far], provider: far}}";
        let launch = Gateway::builder()
            .upstream(&local)
            .env(variable, proxy.origin())
            .env("NO_PROXY", "");
        let gateway = launch.start(yaml).await;
        gateway.send(&hello(Api::Chat)).await.ok();
        gateway.send(&hello(Api::Chat).model("far")).await.ok();
        assert_eq!((local.requests().len(), proxy.requests().len()), (1, 1));
        assert_eq!(
            proxy.last().path,
            "http://provider.invalid/v1/chat/completions"
        );
    }
}

#[tokio::test]
async fn connections_to_a_provider_are_used_again_even_after_a_reload() {
    use axum::serve::ListenerExt;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let yaml = format!(
        "providers: {{p: {{base_url: '{}'}}}}",
        listener.local_addr().unwrap()
    );
    let (opened, connections) = tokio::sync::watch::channel(0);
    let listener = listener.tap_io(move |_| opened.send_modify(|count| *count += 1));
    tokio::spawn(
        axum::serve(
            listener,
            axum::Router::new().fallback(async |_: String| "{}"),
        )
        .into_future(),
    );
    let gateway = Gateway::builder().on_one_thread().start(&yaml).await;
    for _ in 0..10 {
        gateway.send(&hello(Api::Chat)).await.ok();
        assert!(gateway.reload(&yaml).await);
    }
    assert_eq!(*connections.borrow(), 1);
}
