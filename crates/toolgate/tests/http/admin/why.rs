//! What the API says of cache misses, hidden tools and bad calls, and how a request is found.

use serde_json::{Value, json};

use super::bill::{Provider, agent};
use super::{filed, named, ok};
use crate::support::{Api, Conversation, Gateway, Reply, Seen, Upstream, tools};

async fn latest(gateway: &Gateway, number: u64) -> Value {
    filed(gateway, number).await;
    ok(gateway.admin_get(&format!("/api/requests/{number}"))).await
}

#[tokio::test]
async fn a_cache_miss_names_the_part_that_changed_and_who_changed_it() {
    type Change = fn(Conversation, &Provider) -> Conversation;
    let changes: [(Change, &str, Value); 10] = [
        (|chat, _| chat, "5m", json!([null, null])),
        (
            |mut chat, _| {
                chat.tools.push(tools::nested());
                chat
            },
            "5m",
            json!(["tools", "client"]),
        ),
        (
            |mut chat, _| {
                chat.messages[0]["content"] = "It is noon. ".repeat(400).into();
                chat
            },
            "5m",
            json!(["system", "client"]),
        ),
        (
            |mut chat, _| {
                chat.messages[2]["content"] = "Cleared.".into();
                chat
            },
            "5m",
            json!(["history", "client"]),
        ),
        (
            |chat, _| chat.header("x-toolgate-level", "low"),
            "5m",
            json!(["tools", "gateway"]),
        ),
        (
            |chat, provider| forget(chat, provider).model("other"),
            "5m",
            json!(["model", "client"]),
        ),
        (
            |chat, provider| forget(chat, provider).header("api-key", "other"),
            "5m",
            json!(["key", "client"]),
        ),
        (
            |chat, provider| forget(chat, provider).with("tool_choice", "none"),
            "5m",
            json!(["tool_choice", "client"]),
        ),
        (forget, "5m", json!(["unchanged", "provider"])),
        (forget, "0s", json!(["expiry", "provider"])),
    ];
    for (change, lifetime, expected) in changes {
        let (upstream, provider) = (Upstream::start().await, Provider::default());
        upstream.otherwise(provider.answers(Reply::text("Done."), false));
        let yaml = format!(
            "providers: {{main: {{base_url: '{}'}}}}
tool_compression: {{provider_overrides: {{main: {{cache_ttl: {lifetime}}}}}}}",
            upstream.url()
        );
        let gateway = Gateway::builder().start(&yaml).await;
        let mut chat = agent(Api::Chat).asking("Hi");
        gateway.turn(&mut chat).await;
        assert!(latest(&gateway, 1).await["cache_miss"].is_null());
        chat.user(&"A long line of a log. ".repeat(200));
        gateway.turn(&mut chat).await;
        filed(&gateway, 2).await;
        chat.user("Go on.");
        gateway.send(&change(chat, &provider)).await.ok();
        let miss = latest(&gateway, 3).await["cache_miss"].take();
        assert_eq!(json!([miss["cause"], miss["by"]]), expected);
    }
}

fn forget(chat: Conversation, provider: &Provider) -> Conversation {
    provider.forget();
    chat
}

#[tokio::test]
async fn a_request_is_found_by_its_id_long_after_it_left_the_list() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    let chat = Conversation::new(Api::Chat, [tools::clock()]).asking("Hi");
    gateway
        .send(&chat.clone().header("x-request-id", "mine"))
        .await;
    upstream.script([Reply::text("Hi").header("x-request-id", "req_upstream")]);
    for _ in 0..110 {
        gateway.send(&chat).await;
    }
    assert_eq!(filed(&gateway, 111).await["count"], 111);
    for (id, number) in [("MINE", 1), ("req_upstream", 2)] {
        let found = ok(gateway.admin_get(&format!("/api/requests?q={id}"))).await;
        assert_eq!(
            [&found["count"], &found["requests"][0]["number"]],
            [1, number]
        );
    }
    let errors = ok(gateway.admin_get("/api/requests?only=errors")).await;
    assert_eq!(errors["count"], 0);
}

#[tokio::test]
async fn a_refused_reload_is_shown_until_one_is_taken() {
    let gateway = Gateway::builder().start("log: {level: info}").await;
    let refused = async || ok(gateway.admin_get("/api/health")).await["refused_reload"].take();
    assert!(!gateway.reload("tool_compression: {levle: high}").await);
    assert!(
        refused().await["problems"]
            .as_str()
            .unwrap()
            .contains("levle")
    );
    assert!(gateway.reload("tool_compression: {level: high}").await);
    assert!(refused().await.is_null());
}

#[tokio::test]
async fn a_lowered_level_names_the_calls_that_caused_it_and_no_argument() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {feedback_loop: {min_samples: 2}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    let schema = json!({"type": "object", "properties": {"amount": {"type": "integer"}}});
    upstream.script([
        Reply::call("pay", json!({"amount": "a private value"})),
        Reply::call("invented", json!({})),
    ]);
    for text in ["One", "Two"] {
        let chat = Conversation::new(Api::Chat, [tools::tool("pay", "Pays", schema.clone())]);
        gateway.send(&chat.asking(text)).await;
    }
    let list = filed(&gateway, 2).await;
    let overview = ok(gateway.admin_get("/api/overview")).await;
    let [unknown, invalid] = [0, 1].map(|at| &overview["bad_calls"][at]);
    assert_eq!(
        [&unknown["name"], &unknown["check"]],
        ["invented", "unknown_tool"]
    );
    assert_eq!(
        invalid["fault"],
        r#"amount: value is not of type "integer""#
    );
    assert_eq!(invalid["request"]["id"], list["requests"][1]["id"]);
    let change = &overview["level_changes"][0];
    assert_eq!([&change["from"], &change["to"]], ["medium", "low"]);
    assert_eq!(
        change["cause"],
        "2 of the last 2 requests had a bad tool call"
    );
    assert_eq!(change["evidence"][1]["call"]["fault"], invalid["fault"]);
    let request = ok(gateway.admin_get("/api/requests/1")).await;
    assert!(!format!("{overview}{request}").contains("private"));
}

#[tokio::test]
async fn a_retried_request_keeps_its_tools_and_calls() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    upstream.script([
        Reply::error(400, "Invalid schema for function 'get_weather'"),
        Reply::call("get_weather", json!({"city": "Oslo"})),
    ]);
    let chat = Conversation::new(Api::Chat, [tools::weather()]).asking("Hi");
    gateway.send(&chat).await.ok();
    let request = latest(&gateway, 1).await;
    assert_eq!(request["retries"], json!(["original_tools"]));
    let tool = named(&request["tools"], "get_weather").unwrap();
    assert_eq!(tool["compressed_tokens"], tool["tokens"]);
    assert_eq!(
        named(&request["calls"], "get_weather").unwrap()["check"],
        "valid"
    );
    assert_eq!(request["tokens_saved"], 0);
}

#[tokio::test]
async fn a_hidden_tool_has_its_score_and_the_rule_that_kept_it_out() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {level: high, semantic_retrieval: {token_budget: 120, similarity_threshold: 0.3}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    upstream.script([Reply::call(
        "mcp__weather__get_forecast",
        r#"{"city":"Oslo"}"#,
    )]);
    let chat = Conversation::new(Api::Chat, tools::catalog());
    let mut chat = chat.asking("Get the weather forecast, and send an email about the calendar");
    for number in 1..=2 {
        if !gateway.turn(&mut chat).await.calls.is_empty() {
            chat.answer_calls("Sunny.");
        }
        let request = latest(&gateway, number).await;
        let tools = request["tools"].as_array().unwrap();
        let excluded = |rule| tools.iter().find(|it| it["excluded_by"]["rule"] == rule);
        let (weak, costly) = (
            excluded("threshold").unwrap(),
            excluded("token_budget").unwrap(),
        );
        let threshold = weak["excluded_by"]["limit"].as_f64();
        assert!(
            weak["score"].as_f64() < threshold && costly["score"].as_f64() > weak["score"].as_f64()
        );
        assert_eq!(
            costly["excluded_by"]["limit"]
                .as_f64()
                .map(|it| it <= 120.0),
            Some(true)
        );
    }
}

#[tokio::test]
async fn a_level_that_refusals_lowered_says_so_also_after_a_restart() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {feedback_loop: {min_samples: 2}}";
    let mut gateway = Gateway::start(&upstream, yaml).await;
    for text in ["One", "Two"] {
        upstream.script([Reply::error(
            400,
            "Invalid schema for function 'get_weather'",
        )]);
        gateway
            .send(&Conversation::new(Api::Chat, [tools::weather()]).asking(text))
            .await
            .ok();
    }
    let latest = filed(&gateway, 2).await["requests"][0].take();
    let change = ok(gateway.admin_get("/api/overview")).await["level_changes"].take();
    let cause = "2 of the last 2 requests were refused by the upstream over their tools";
    assert_eq!(json!([change[0]["cause"], change[1]]), json!([cause, null]));
    let evidence = &change[0]["evidence"][0];
    assert!(
        evidence["id"] == latest["id"] && evidence["call"].is_null(),
        "{change}"
    );
    gateway.restart().await;
    super::wait_until(&gateway, "/api/overview", |it| {
        it["level_changes"][0]["cause"] == cause
    })
    .await;
}

#[tokio::test]
async fn a_refused_request_adds_nothing_to_a_tool_s_cost() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    let refused = || Reply::error(429, "Slow down.");
    upstream.script([refused(), Reply::text("Hi"), refused()]);
    for (number, requests) in [(1, json!(null)), (2, json!(1)), (3, json!(1))] {
        gateway
            .send(&Conversation::new(Api::Chat, [tools::weather()]).asking("Hi"))
            .await;
        filed(&gateway, number).await;
        assert_eq!(
            ok(gateway.admin_get("/api/tools")).await["costliest"][0]["requests"],
            requests
        );
    }
}

#[tokio::test]
async fn a_search_after_the_last_marker_is_no_cache_miss() {
    let upstream = Upstream::start().await;
    let yaml =
        "tool_compression: {level: high, prompt_cache: keep, semantic_retrieval: {top_k: 3}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    let marked = |text| json!({"role": "user", "content": [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]});
    let size = |seen: &Seen| seen.body.len() as u64 / 4;
    let search = Reply::call(
        "find_tools",
        json!({"namespace": "mail", "names": tools::catalog().iter().map(|it| &it["function"]["name"]).step_by(7).collect::<Vec<_>>()}),
    );
    upstream.script([Reply::with(move |seen| {
        search.clone().usage(size(seen), 9, 0)
    })]);
    let mut chat = agent(Api::Messages);
    chat.messages.push(marked("Hi"));
    gateway.turn(&mut chat).await;
    let cached = size(&upstream.requests()[0]);
    upstream.otherwise(Reply::with(move |seen| {
        Reply::text("Hi").usage(size(seen), 9, cached)
    }));
    chat.messages.push(marked("Go on."));
    gateway.turn(&mut chat).await;
    let request = latest(&gateway, 2).await;
    assert!(size(&upstream.last()) > cached + 800, "{request}");
    assert_eq!(request["cache_miss"], Value::Null);
}

#[tokio::test]
async fn a_hidden_tool_keeps_its_score_through_its_turn_and_is_never_above_the_cut_off() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {level: high, semantic_retrieval: {token_budget: 150}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    upstream.script([Reply::call(
        "mcp__weather__get_forecast",
        r#"{"city":"Oslo"}"#,
    )]);
    let text = "Get the weather forecast, send an email about the calendar, and run mcp__weather__get_alerts";
    let mut chat = Conversation::new(Api::Chat, tools::catalog()).asking(text);
    gateway.turn(&mut chat).await;
    for _ in 0..210 {
        gateway
            .send(&Conversation::new(Api::Chat, []).asking("Hi"))
            .await;
    }
    chat.answer_calls("Sunny.");
    gateway.turn(&mut chat).await;
    let request = latest(&gateway, 212).await;
    for tool in request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["place"] == "hidden")
    {
        let cut_off = tool["excluded_by"]["cut_off"].as_f64().unwrap_or(1.0);
        assert!(tool["score"].as_f64().unwrap() <= cut_off, "{tool}");
    }
}
