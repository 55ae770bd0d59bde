use std::fs::read_to_string;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{answer, ok};
use crate::support::{Api, Conversation, Gateway, tools};

const OVERRIDES: &str = "toolgate.overrides.yaml";

fn put(gateway: &Gateway, change: &Value) -> RequestBuilder {
    gateway
        .admin_request(Method::PUT, "/api/settings")
        .json(change)
}

async fn level(gateway: &Gateway) -> String {
    let reply = gateway
        .send(&Conversation::new(Api::Chat, [tools::weather()]).asking("Hi"))
        .await;
    reply.header("x-toolgate-level").unwrap().to_owned()
}

#[tokio::test]
async fn a_change_applies_at_once_survives_a_restart_and_can_be_reset() {
    let mut gateway = Gateway::builder()
        .start("# Mine.\ntool_compression: {level: low}  # Also mine.")
        .await;
    let own = read_to_string(gateway.path("toolgate.yaml")).unwrap();
    let saved = ok(put(&gateway, &json!({"overrides": {"level": "max"}}))).await;
    assert_eq!(
        [&saved["base"]["level"], &saved["effective"]["level"]],
        ["low", "max"]
    );
    assert_eq!(saved["overrides"], json!({"level": "max"}));
    assert_eq!(level(&gateway).await, "max");
    gateway.restart().await;
    assert_eq!(level(&gateway).await, "max");

    assert_eq!(
        ok(gateway.admin_request(Method::DELETE, "/api/settings")).await["overrides"],
        json!({})
    );
    assert_eq!(level(&gateway).await, "low");
    assert!(!gateway.path(OVERRIDES).exists());
    assert_eq!(read_to_string(gateway.path("toolgate.yaml")).unwrap(), own);
}

#[tokio::test]
async fn a_bad_or_stale_change_is_refused_and_loses_nothing() {
    let gateway = Gateway::builder().start("").await;
    let first = ok(gateway.admin_get("/api/settings")).await["revision"].take();
    ok(put(
        &gateway,
        &json!({"overrides": {"level": "low"}, "revision": first}),
    ))
    .await;
    let file = read_to_string(gateway.path(OVERRIDES)).unwrap();
    for (overrides, path) in [
        (json!({"level": "huge"}), "level"),
        (
            json!({"pruning": {"min_request": 1}}),
            "pruning.min_request",
        ),
        (
            json!({"feedback_loop": {"error_threshold": 2}}),
            "feedback_loop.error_threshold",
        ),
        (
            json!({"semantic_retrieval": {"embedding_api_key_env": "HOME"}}),
            "semantic_retrieval.embedding_api_key_env",
        ),
    ] {
        let (status, body) = answer(put(&gateway, &json!({"overrides": overrides}))).await;
        assert_eq!(
            (status, &body["error"]["problems"][0]["path"]),
            (422, &json!(format!("tool_compression.{path}")))
        );
    }
    assert_eq!(
        answer(put(&gateway, &json!({"overrides": {}, "revision": first})))
            .await
            .0,
        409
    );
    assert_eq!(answer(put(&gateway, &json!({"level": "max"}))).await.0, 400);
    assert_eq!(read_to_string(gateway.path(OVERRIDES)).unwrap(), file);
    assert_eq!(level(&gateway).await, "low");
}

#[tokio::test]
async fn a_broken_overrides_file_is_reported_and_can_be_reset() {
    let gateway = Gateway::builder().start("").await;
    std::fs::write(gateway.path(OVERRIDES), "tool_compression: [").unwrap();
    assert!(
        ok(gateway.admin_get("/api/settings")).await["problems"][0]
            .as_str()
            .unwrap()
            .contains(OVERRIDES)
    );
    assert_eq!(
        ok(gateway.admin_request(Method::DELETE, "/api/settings")).await["problems"],
        json!([])
    );
}

#[tokio::test]
async fn keys_that_a_flag_or_variable_sets_are_named() {
    let variable = "TOOLGATE_TOOL_COMPRESSION__PRUNING__MIN_REQUESTS";
    let gateway = Gateway::builder()
        .flags(&["--level", "high"])
        .env(variable, "9")
        .start("")
        .await;
    let settings = ok(gateway.admin_get("/api/settings")).await;
    assert_eq!(
        settings["locked"],
        json!({"level": "--level", "pruning.min_requests": variable})
    );
}
