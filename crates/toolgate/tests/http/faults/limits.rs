//! Past each limit, the answer is a clear refusal or the tools as they came.

use serde_json::{Value, json};

use crate::proxy::{assert_error, connect, hello, pair, post, read_to_close};
use crate::support::{Api, Conversation, Gate, Reply, tools, tools::tool};

#[tokio::test]
async fn a_full_gateway_says_when_to_try_again_and_recovers() {
    for (key, value) in [
        ("max_requests_in_flight", "1"),
        ("max_bytes_in_flight", "100KB"),
    ] {
        let ((upstream, gateway), gate) = (
            pair(&format!("server: {{{key}: {value}}}")).await,
            Gate::default(),
        );
        let large = |api| hello(api).streamed(true).asking(&"a".repeat(60_000));
        upstream.script([Reply::text("Hi").and_wait(&gate)]);
        let open = gateway.open(&large(Api::Chat)).await;
        for api in Api::ALL {
            let answer = gateway.send(&large(api)).await;
            assert_error(&answer, api, 503, key);
            assert_eq!(answer.header("retry-after"), Some("1"));
        }
        assert_eq!(gateway.get("/healthz").send().await.unwrap().status(), 200);
        gate.open();
        open.finish().await.ok();
        gateway.send(&large(Api::Chat)).await.ok();
    }
}

#[tokio::test]
async fn a_body_that_could_never_be_held_is_not_worth_trying_again() {
    let (_upstream, gateway) = pair("server: {max_bytes_in_flight: 100KB}").await;
    let answer = gateway
        .send(&hello(Api::Chat).asking(&"a".repeat(200_000)))
        .await;
    assert_error(&answer, Api::Chat, 413, "server.max_bytes_in_flight");
}

#[tokio::test]
async fn oversized_headers_get_a_431() {
    let (_upstream, gateway) = pair("").await;
    let request = format!(
        "GET /v1/models HTTP/1.1\r\n{}\r\n",
        "x-many: 1\r\n".repeat(101)
    );
    assert!(
        read_to_close(connect(&gateway.origin, &request).await)
            .await
            .starts_with("HTTP/1.1 431")
    );
}

#[tokio::test]
async fn too_many_tools_are_forwarded_as_they_came() {
    let (upstream, gateway) = pair("server: {max_tools: 10}").await;
    for (count, is_unchanged) in [(10, false), (11, true)] {
        let chat = Conversation::new(Api::Chat, tools::many(count)).asking("Hello");
        gateway.send(&chat).await.ok();
        assert_eq!(upstream.last().json == chat.body(), is_unchanged);
    }
    gateway.wait_for_log("server.max_tools").await;
}

#[tokio::test]
async fn a_schema_that_is_too_deep_or_too_large_is_forwarded_as_it_came() {
    let (upstream, gateway) = pair("").await;
    let upstream = upstream.lenient();
    let deep = |levels: usize| {
        format!(
            "{}{{}}{}",
            r#"{"title":"t","items":"#.repeat(levels),
            "}".repeat(levels)
        )
    };
    let large = json!({"title": "t", "const": "a b ".repeat(270_000)}).to_string();
    for (schema, level) in [
        (deep(101), "medium"),
        (deep(20_000), "medium"),
        (deep(20_000), "max"),
        (large, "medium"),
    ] {
        let odd =
            format!(r#"{{"type":"function","function":{{"name":"bash","parameters":{schema}}}}}"#);
        let body = format!(
            r#"{{"model":"m","messages":[],"tools":[{odd},{}]}}"#,
            tools::weather()
        );
        assert!(
            gateway
                .reload(&format!("tool_compression: {{level: {level}}}"))
                .await
        );
        post(&gateway, body).await.ok();
        assert!(
            upstream.last().text().contains(&odd) && !upstream.last().text().contains("$comment")
        );
    }
}

#[tokio::test]
async fn a_call_is_delivered_when_its_schema_is_too_costly_to_check() {
    let (upstream, gateway) = pair("").await;
    let mut definitions = json!({"d40": {"type": "string"}});
    for index in 0..40 {
        let next = json!({"$ref": format!("#/$defs/d{}", index + 1)});
        definitions[format!("d{index}")] = json!({"allOf": [next, next]});
    }
    let arguments = json!({"a": "a".repeat(60) + "!"});
    let patterns =
        ["((a{1000}){1000}){1000}", r"^(?=a)(a+)+\1$"].map(|pattern| json!({"pattern": pattern}));
    for (rule, streamed) in patterns
        .into_iter()
        .chain([json!({"$ref": "#/$defs/d0"})])
        .zip([true, false, true])
    {
        let used = if rule["$ref"].is_string() {
            definitions.clone()
        } else {
            Value::Object(Default::default())
        };
        let schema = json!({"type": "object", "properties": {"a": rule}, "$defs": used});
        upstream.script([Reply::call("f", &arguments)]);
        let chat = Conversation::new(Api::Chat, [tool("f", "Does it.", schema)])
            .streamed(streamed)
            .asking("Hello");
        assert_eq!(gateway.send(&chat).await.call(), ("f", arguments.clone()));
    }
}

#[tokio::test]
async fn an_oversized_event_or_reply_ends_in_an_error_that_names_the_key() {
    let (upstream, gateway) = pair("server: {max_event_size: 4KB, max_body_size: 64KB}").await;
    let long = "a".repeat(70_000);
    for api in Api::ALL {
        upstream.script([
            Reply::text("Hi")
                .and_chunk(format!("data: {long}"))
                .and_stall(),
            Reply::text(&long),
        ]);
        assert!(
            gateway
                .send(&hello(api).streamed(true))
                .await
                .error
                .unwrap()
                .contains("server.max_event_size")
        );
        upstream.wait_for_hang_up().await;
        assert_error(
            &gateway.send(&hello(api)).await,
            api,
            502,
            "server.max_body_size",
        );
    }
}

#[tokio::test]
async fn a_text_call_that_never_closes_is_not_held_or_delivered() {
    let (upstream, gateway) =
        pair("model_groups: {g: {models: ['*'], tool_format: prompt, broken_call_retries: 0}}")
            .await;
    let endless = format!(
        "Look. <tool_call>{{\"name\":\"get_weather\",\"arguments\":{{\"city\":\"{}",
        "a".repeat(5 << 20)
    );
    upstream.script([Reply::text(&endless)]);
    let answer = gateway.send(&hello(Api::Chat)).await;
    assert!(answer.status == 200 && answer.calls.is_empty() && answer.text.starts_with("Look."));
}

#[tokio::test]
async fn a_model_that_only_searches_is_stopped() {
    let (upstream, gateway) = pair("tool_compression: {level: high}").await;
    upstream.otherwise(Reply::call("find_tools", json!({"query": "tides"})));
    for (api, streamed) in Api::modes() {
        let before = upstream.requests().len();
        let answer = gateway
            .send(
                &Conversation::new(api, tools::catalog())
                    .streamed(streamed)
                    .asking("Hello"),
            )
            .await;
        assert!(
            answer.calls.is_empty() && upstream.requests().len() - before <= 6,
            "{}",
            answer.body
        );
        let results = upstream.last().results();
        let is_told = results.iter().map(|it| it.ends_with("Answer in words."));
        assert_eq!(Vec::from_iter(is_told), [false, false, false, true]);
    }
}
