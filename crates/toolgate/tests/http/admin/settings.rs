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

#[tokio::test]
async fn every_spelling_of_a_variable_locks_its_key() {
    for (variable, value) in [
        ("TOOLGATE_TOOL_COMPRESSION_PRUNING_MIN_REQUESTS", "7"),
        ("TOOLGATE_TOOL_COMPRESSION__PRUNING", "{minRequests: 7}"),
        ("TOOLGATE_TOOL_COMPRESSION", "{pruning: {min_requests: 7}}"),
    ] {
        let gateway = Gateway::builder().env(variable, value).start("").await;
        let change = json!({"overrides": {"pruning": {"min_requests": 9}}});
        let settings = ok(put(&gateway, &change)).await;
        let key = "pruning.min_requests";
        assert_eq!(settings["locked"], json!({key: variable}));
        assert_eq!(
            settings["without_effect"],
            json!({key: format!("`{variable}` sets it")})
        );
    }
}

#[tokio::test]
async fn an_override_that_changes_nothing_says_why() {
    let own = "tool_compression: {model_group_overrides: {default: {debug_validation: false}}}";
    let gateway = Gateway::builder().start(own).await;
    let mut overrides = json!({
        "debug_validation": true,
        "semantic_retrieval": {"top_k": 3},
        "feedback_loop": {"enabled": false, "min_samples": 3},
        "model_group_overrides": {"absent": {"level": "low"}},
        "minification": {"remove_titles": false},
    });
    let settings = ok(put(&gateway, &json!({"overrides": overrides}))).await;
    assert_eq!(
        settings["without_effect"],
        json!({
            "debug_validation": "every model group sets its own in `model_group_overrides`",
            "semantic_retrieval.top_k":
                "its stage starts at level `high`, and the level is `medium`",
            "feedback_loop.min_samples": "`feedback_loop.enabled` is false",
            "model_group_overrides.absent.level": "no model group is named `absent`",
        })
    );
    overrides["level"] = "high".into();
    let settings = ok(put(&gateway, &json!({"overrides": overrides}))).await;
    assert!(settings["without_effect"]["semantic_retrieval.top_k"].is_null());
}

#[tokio::test]
async fn a_typo_in_the_config_does_not_make_overrides_look_like_its_own() {
    let gateway = Gateway::builder()
        .start("tool_compression: {level: low}")
        .await;
    let overrides = json!({"level": "high", "auto_tuning": {"model_tiers": {"*nano*": 1}}});
    let before = ok(put(&gateway, &json!({"overrides": overrides}))).await;
    let path = gateway.path("toolgate.yaml");
    let broken = read_to_string(&path).unwrap().replace("level", "levle");
    std::fs::write(&path, broken).unwrap();
    let after = ok(gateway.admin_get("/api/settings")).await;
    assert!(after["problems"][0].as_str().unwrap().contains("levle"));
    assert_eq!(after["base"], before["base"]);
    assert_eq!(after["overrides"], overrides);
}

#[tokio::test]
async fn a_typo_in_the_overrides_stops_a_save_and_a_reset_keeps_a_copy() {
    let gateway = Gateway::builder().start("").await;
    ok(put(&gateway, &json!({"overrides": {"level": "high"}}))).await;
    let edited = read_to_string(gateway.path(OVERRIDES)).unwrap() + "  dedupliction: false\n";
    std::fs::write(gateway.path(OVERRIDES), &edited).unwrap();
    let shown = ok(gateway.admin_get("/api/settings")).await;
    assert_eq!(shown["overrides"], json!({"level": "high"}));

    let change = json!({"overrides": {"level": "low"}, "revision": shown["revision"]});
    let (status, body) = answer(put(&gateway, &change)).await;
    assert_eq!(
        (status, &body["error"]["code"]),
        (409, &json!("unreadable_overrides"))
    );
    assert_eq!(read_to_string(gateway.path(OVERRIDES)).unwrap(), edited);

    let reset = ok(gateway.admin_request(Method::DELETE, "/api/settings")).await;
    let backup = reset["backup"].as_str().unwrap();
    assert_eq!(read_to_string(backup).unwrap(), edited);
}
