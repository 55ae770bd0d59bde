//! The routes that each SDK asks for, and those that name no model.

use serde_json::json;

use super::*;
use crate::scenes::*;
use crate::support::{Answer, Api, Upstream, list, string};

async fn with_base(path: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await;
    let yaml = format!(
        "providers: {{main: {{base_url: '{}{path}'}}}}",
        upstream.origin()
    );
    let gateway = Gateway::builder().start(&yaml).await;
    (upstream, gateway)
}

async fn two_providers() -> (Upstream, Upstream, Gateway) {
    let (first, second) = (Upstream::start().await, Upstream::start().await);
    let yaml = format!(
        "providers: {{first: {{base_url: '{}'}}, second: {{base_url: '{}'}}}}\n\
         model_groups: {{other: {{models: [other], provider: second}}}}\n{HIGH}",
        first.url(),
        second.url()
    );
    (first, second, Gateway::builder().start(&yaml).await)
}

#[tokio::test]
async fn anthropics_other_routes_get_the_version_too() {
    let (upstream, gateway) = with_base("/anthropic").await;
    let request = gateway
        .get("/v1/models")
        .header("anthropic-version", "2023-06-01");
    Answer::read(Api::Messages, request).await.ok();
    assert_eq!(upstream.last().path, "/anthropic/v1/models");
}

#[tokio::test]
async fn a_websocket_handshake_is_told_to_use_http() {
    let (upstream, gateway) = start("").await;
    let request = gateway.get("/v1/responses").header("connection", "Upgrade");
    let answer = Answer::read(Api::Responses, request.header("upgrade", "WebSocket")).await;
    assert_eq!((answer.status, upstream.requests().len()), (426, 0));
    assert!(answer.error.unwrap().contains("WebSocket"));
}

#[tokio::test]
async fn the_merged_models_hold_every_page_and_can_be_paged() {
    let (first, second, gateway) = two_providers().await;
    let page = |ids: [&str; 2], has_more: bool| {
        let data = ids.map(|id| json!({"id": id}));
        Reply::json(
            200,
            &json!({"data": data, "has_more": has_more, "last_id": ids[1]}),
        )
    };
    first.otherwise(Reply::with(move |seen| {
        match seen.path.contains("after_id=b%2F1") {
            true => page(["c", "d"], false),
            false => page(["a", "b/1"], true),
        }
    }));
    // This one gives its first page whatever is asked.
    second.otherwise(page(["d", "e"], true));
    for (query, expected, has_more) in [
        ("", "a b/1 c d e", false),
        ("limit=2", "a b/1", true),
        ("limit=3&after_id=b%2F1", "c d e", false),
        ("limit=2&before_id=e", "c d", true),
    ] {
        let answer = Answer::read(Api::Chat, gateway.get(&format!("/v1/models?{query}"))).await;
        let ids: Vec<&str> = list(&answer.json["data"])
            .iter()
            .map(|it| string(&it["id"]))
            .collect();
        assert_eq!(
            (&*ids.join(" "), &answer.json["has_more"]),
            (expected, &json!(has_more))
        );
        assert_eq!(answer.json["last_id"], *ids.last().unwrap());
    }
}
