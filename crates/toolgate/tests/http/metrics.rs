//! What `/metrics` exports.

mod monitoring;

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use crate::support::{Answer, Api, Conversation, Gateway, Reply, Upstream, tools};

fn chat(api: Api) -> Conversation {
    Conversation::new(api, tools::catalog()).asking("What is the weather forecast for Oslo?")
}

/// Each series' name and labels.
fn series(exposition: &str) -> BTreeSet<&str> {
    exposition
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.rsplit_once(' ').unwrap().0)
        .collect()
}

fn sent_and_received(answer: &Answer, header: &str) -> (f64, f64) {
    let (sent, received) = answer.ok().header(header).unwrap().split_once('/').unwrap();
    (sent.parse().unwrap(), received.parse().unwrap())
}

#[tokio::test]
async fn the_prefix_gives_the_names_that_existing_dashboards_use() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(
        &upstream,
        "metrics: {prefix: obey}\nmodel_groups: {small: {models: [small]}}",
    )
    .await;
    let text = gateway.metrics().await;
    for (name, kind, start) in [
        ("tokens_saved_total", "counter", 0),
        ("requests_total", "counter", 0),
        ("ratio", "gauge", 0),
        ("tools_pruned", "gauge", 0),
        ("feedback_level", "gauge", 1),
        ("feedback_error_rate", "gauge", 0),
    ] {
        assert!(
            text.contains(&format!("# TYPE obey_tool_compression_{name} {kind}\n")),
            "{name}"
        );
        for group in ["default", "small"] {
            assert!(text.contains(&format!(
                "\nobey_tool_compression_{name}{{model_group=\"{group}\"}} {start}\n"
            )));
        }
    }
    assert!(text.contains("# TYPE obey_tool_compression_feedback_adjustments_total counter\n"));
    assert!(series(&text).iter().all(|name| name.starts_with("obey_")));
}

#[tokio::test]
async fn traffic_adds_no_series_and_no_client_text() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {level: high}\n\
        tool_routing: {groups: {mail: {matcher: mail, keywords: [inbox]}}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    let before = gateway.metrics().await;
    for (api, streamed) in Api::modes() {
        let mut chat = chat(api)
            .streamed(streamed)
            .model("marker")
            .header("x-toolgate-conversation", "marker");
        chat.tools
            .push(tools::described("marker", "A marker.", "marker"));
        upstream.script([
            Reply::call("find_tools", json!({"query": "marker"})),
            Reply::call("marker", "{}"),
        ]);
        gateway.send(&chat).await.ok();
        for reply in [
            Reply::error(429, "marker"),
            Reply::error(500, "marker"),
            Reply::reset(),
        ] {
            upstream.script([reply]);
            gateway.send(&chat).await;
        }
        assert_eq!(
            gateway
                .send(&chat.header("x-toolgate-groups", "marker"))
                .await
                .status,
            400
        );
    }
    for path in [
        "/v1/marker",
        "/marker",
        "/v1/chat/completions",
        "/v1/triage",
    ] {
        gateway
            .post(path)
            .body("marker")
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
    }
    let after = gateway.metrics().await;
    assert_eq!(series(&after), series(&before));
    assert!(after != before && !after.contains("marker"));
}

#[tokio::test]
async fn savings_agree_with_the_headers_and_add_up_by_stage() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "model_groups: {small: {models: [small]}}").await;
    let small = async |name: &str| {
        gateway
            .metric(
                &format!("toolgate_tool_compression_{name}"),
                &[("model_group", "small")],
            )
            .await
    };
    let (mut saved, mut total) = (0.0, 0.0);
    for ((api, streamed), level) in
        Api::modes().zip(["low", "medium", "high", "max", "high", "low"])
    {
        let answer = gateway
            .send(
                &chat(api)
                    .streamed(streamed)
                    .model("small")
                    .header("x-toolgate-level", level),
            )
            .await;
        let (sent, received) = sent_and_received(&answer, "x-toolgate-tokens");
        let (tools_sent, tools_received) = sent_and_received(&answer, "x-toolgate-tools");
        (saved, total) = (saved + received - sent, total + received);
        assert_eq!(
            (
                small("tokens_saved_total").await,
                small("tokens_received_total").await
            ),
            (saved, total)
        );
        assert_eq!(small("ratio").await, (received - sent) / received);
        assert_eq!(small("tools_pruned").await, tools_received - tools_sent);
        assert_eq!(
            small("stage_tokens_saved_total").await - small("stage_tokens_added_total").await,
            saved
        );
    }
    gateway
        .send(
            &chat(Api::Chat)
                .model("small")
                .header("x-toolgate-level", "off"),
        )
        .await
        .ok();
    gateway
        .send(
            &Conversation::new(Api::Chat, [])
                .model("small")
                .asking("Hello"),
        )
        .await
        .ok();
    assert_eq!(small("requests_total").await, 6.0);
    assert_eq!(
        gateway
            .metric(
                "toolgate_tool_compression_requests_total",
                &[("model_group", "default")]
            )
            .await,
        0.0
    );
}

#[tokio::test]
async fn usage_is_summed_over_hidden_rounds() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "tool_compression: {level: high}").await;
    for (done, (api, streamed)) in (1..).zip(Api::modes()) {
        let search = Reply::call("find_tools", json!({"query": "email"}));
        upstream.script([
            search.usage(700, 20, 0),
            Reply::text("Hi").usage(900, 5, 640),
        ]);
        gateway.send(&chat(api).streamed(streamed)).await.ok();
        for (name, each) in [
            ("upstream_prompt_tokens", 1600),
            ("upstream_cached_tokens", 640),
            ("upstream_completion_tokens", 25),
            ("hidden_rounds", 1),
            ("hidden_round_tokens", 700),
        ] {
            assert_eq!(
                gateway.metric(&format!("toolgate_{name}_total"), &[]).await,
                f64::from(done * each),
                "{name}"
            );
        }
    }
}

#[tokio::test]
async fn requests_are_counted_by_how_they_ended() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    for (reply, status) in [
        (Reply::text("Hi"), "200"),
        (Reply::error(429, "slow down"), "429"),
        (Reply::error(529, "overloaded"), "529"),
        (Reply::text("Hi").and_reset(), "502"),
    ] {
        upstream.script([reply]);
        gateway.send(&chat(Api::Chat).streamed(true)).await;
        assert_eq!(
            gateway
                .metric(
                    "toolgate_requests_total",
                    &[("api", "chat"), ("status", status)]
                )
                .await,
            1.0
        );
    }
    upstream.script([Reply::text("Hi").and_stall()]);
    let live = gateway.open(&chat(Api::Chat).streamed(true)).await;
    assert_eq!(
        gateway.metric("toolgate_requests_in_flight", &[]).await,
        1.0
    );
    drop(live);
    gateway
        .wait_for_metric("toolgate_requests_total", &[("status", "499")], 1.0)
        .await;
    gateway
        .wait_for_metric("toolgate_requests_in_flight", &[], 0.0)
        .await;
}

#[tokio::test]
async fn the_upstreams_time_is_measured_streamed_and_whole() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "").await;
    upstream.otherwise(Reply::text("Hi").delay(Duration::from_millis(50)));
    for streamed in [false, true] {
        gateway.send(&chat(Api::Chat).streamed(streamed)).await.ok();
    }
    let seconds = async |name: &str| {
        assert_eq!(
            gateway
                .metric(&format!("toolgate_{name}_seconds_count"), &[])
                .await,
            2.0,
            "{name}"
        );
        gateway
            .metric(&format!("toolgate_{name}_seconds_sum"), &[])
            .await
    };
    let first_token = seconds("time_to_first_token").await;
    assert!(first_token >= 0.1 && seconds("upstream_latency").await >= first_token);
    assert!(seconds("overhead").await > 0.0);
}

#[tokio::test]
async fn reloads_are_counted_and_bring_and_take_a_groups_series() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "model_groups: {old: {models: [a]}}").await;
    gateway.metrics().await;
    assert!(gateway.reload("model_groups: {new: {models: [a]}}").await);
    let text = gateway.metrics().await;
    for gauge in ["ratio", "feedback_level"] {
        let has =
            |group: &str| text.contains(&format!("compression_{gauge}{{model_group=\"{group}\"}}"));
        assert!(has("new") && !has("old"), "{gauge}");
    }
    gateway.send(&chat(Api::Chat).model("a")).await.ok();
    assert_eq!(
        gateway
            .metric(
                "toolgate_tool_compression_requests_total",
                &[("model_group", "new")]
            )
            .await,
        1.0
    );
    assert!(!gateway.reload("nonsense: true").await);
    for result in ["applied", "refused"] {
        assert!(
            gateway
                .metric("toolgate_config_reloads_total", &[("result", result)])
                .await
                >= 1.0,
            "{result}"
        );
    }
}
