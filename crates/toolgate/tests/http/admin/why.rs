//! What the API says of cache misses, hidden tools and bad calls, and how a request is found.

use serde_json::{Value, json};

use super::bill::{Provider, agent};
use super::{filed, ok};
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, tools};

async fn latest(gateway: &Gateway, number: u64) -> Value {
    filed(gateway, number).await;
    ok(gateway.admin_get(&format!("/api/requests/{number}"))).await
}

#[tokio::test]
async fn a_cache_miss_names_the_part_that_changed_and_who_changed_it() {
    type Change = fn(Conversation, &Provider) -> Conversation;
    let changes: [(Change, &str, Value); 7] = [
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
