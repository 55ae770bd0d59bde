//! The flag, and what `init` finds out.

use serde_json::json;

use super::weather_chat;
use crate::support::{Api, Gateway, Reply, Upstream, run_cli};

#[tokio::test]
async fn the_flag_sets_the_first_providers_api_and_lasts_through_a_reload() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::builder()
        .upstream(&upstream)
        .flags(&["--upstream-api", "chat"])
        .start("")
        .await;
    for _ in 0..2 {
        gateway.send(&weather_chat(Api::Messages, false)).await.ok();
        assert_eq!(upstream.last().api(), Api::Chat);
        assert!(gateway.reload("tool_compression: {level: low}").await);
    }
}

#[tokio::test]
async fn the_flag_needs_a_provider_and_a_known_value() {
    for (value, words) in [("chat", "--upstream"), ("grpc", "flat")] {
        let output = run_cli(&["serve", "--upstream-api", value], "").await;
        assert!(
            output.code != 0 && output.stderr.contains(words),
            "{}",
            output.stderr
        );
    }
}

#[tokio::test]
async fn init_asks_which_apis_the_server_has() {
    for (owner, routes, expected) in [
        ("vllm", &[][..], Some("chat")),
        ("openai", &["/v1/responses"], None),
        ("vllm", &["/v1/responses", "/v1/messages"], None),
        ("llamacpp", &["/v1/messages"], Some("chat")),
        ("llamacpp", &["/v1/responses", "/v1/messages"], Some("flat")),
    ] {
        let upstream = Upstream::start().await.lenient();
        upstream.otherwise(Reply::with(move |seen| match seen.path.as_str() {
            "/v1/models" => Reply::json(200, &json!({"data": [{"id": "m", "owned_by": owner}]})),
            path if routes.contains(&path) => Reply::error(400, "model is required"),
            _ => Reply::raw(404),
        }));
        let files = Gateway::builder().upstream(&upstream);
        assert_eq!(
            files
                .run(&["init", "--upstream", "{upstream}"], "")
                .await
                .code,
            0
        );
        let config = std::fs::read_to_string(files.path("toolgate.yaml")).unwrap();
        assert_eq!(
            config.lines().find_map(|it| it.strip_prefix("    api: ")),
            expected,
            "{config}"
        );
        assert_eq!(files.run(&["check", "toolgate.yaml"], "").await.code, 0);
    }
}
