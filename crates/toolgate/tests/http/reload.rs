//! Changing the config of a running gateway.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::future::join_all;

use crate::proxy::{hello, pair};
use crate::support::{Api, Gate, Gateway, Reply, Upstream, string, within};

async fn level(gateway: &Gateway) -> String {
    gateway
        .send(&hello(Api::Chat))
        .await
        .ok()
        .header("x-toolgate-level")
        .unwrap()
        .to_owned()
}

#[tokio::test]
async fn a_changed_file_is_noticed_however_it_is_saved() {
    let (upstream, gateway) = pair("").await;
    let provider = format!("providers: {{p: {{base_url: '{}'}}}}", upstream.url());
    let text =
        |level: &str| format!("\u{feff}{provider}\r\ntool_compression:\r\n  level: {level}\r\n");
    let (config, next) = (gateway.path("toolgate.yaml"), gateway.path("next"));
    let becomes = async |expected: &str| {
        within(expected, async {
            while level(&gateway).await != expected {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        })
        .await;
    };
    std::fs::write(&config, text("Low")).unwrap();
    becomes("low").await;
    std::fs::write(&next, text("high")).unwrap();
    std::fs::rename(&next, &config).unwrap();
    becomes("high").await;
    for level in ["max", "off"] {
        std::fs::write(gateway.path(level), text(level)).unwrap();
        std::os::unix::fs::symlink(level, &next).unwrap();
        std::fs::rename(&next, &config).unwrap();
        becomes(level).await;
    }
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_key_line_and_a_guess() {
    let (_upstream, gateway) = pair("tool_compression: {level: low}").await;
    assert!(!gateway.reload("tool_compression:\n  levle: high").await);
    let refusal = gateway.wait_for_log("config refused").await;
    for part in ["tool_compression.levle", "line 2", "did you mean `level`"] {
        assert!(string(&refusal["problems"]).contains(part), "{refusal}");
    }
    assert!(!gateway.reload("tool_compression: {level: [").await);
    assert_eq!(level(&gateway).await, "low");
    assert!(gateway.reload("tool_compression: {level: high}").await);
    assert_eq!(level(&gateway).await, "high");
}

#[tokio::test]
async fn a_file_caught_in_mid_save_is_refused() {
    let (upstream, gateway) = pair("server: {api_keys: [door]}").await;
    let provider = format!("providers: {{p: {{base_url: '{}'}}}}", upstream.url());
    let config = gateway.path("toolgate.yaml");
    for (text, cause) in [
        ("", "is empty"),
        ("server: {api_keys: [door]}", "every provider"),
        (&provider, "every client key"),
    ] {
        std::fs::write(&config, text).unwrap();
        gateway.signal("HUP");
        gateway.wait_for_log(cause).await;
    }
    std::fs::remove_file(&config).unwrap();
    gateway.signal("HUP");
    assert_eq!(gateway.send(&hello(Api::Chat)).await.status, 401);
    assert_eq!(
        gateway
            .send(&hello(Api::Chat).header("x-api-key", "door"))
            .await
            .text,
        Upstream::DEFAULT_TEXT
    );
}

#[tokio::test]
async fn keys_change_at_once_and_those_that_need_a_restart_are_named() {
    let (_upstream, gateway) = pair("server: {api_keys: [old]}").await;
    assert!(
        gateway
            .reload("server: {api_keys: [new]}\nmetrics: {prefix: other}\nlog: {level: debug}")
            .await
    );
    assert!(
        string(&gateway.wait_for_log("after a restart").await["message"])
            .ends_with("metrics.prefix, log.level")
    );
    for (key, status) in [("old", 401), ("new", 200)] {
        assert_eq!(
            gateway
                .send(&hello(Api::Chat).header("x-api-key", key))
                .await
                .status,
            status
        );
    }
}

#[tokio::test]
async fn a_hundred_reloads_under_load_lose_no_reply() {
    let ((upstream, gateway), other, gate) =
        (pair("").await, Upstream::start().await, Gate::default());
    upstream.script([Reply::text("One").and_wait(&gate).and_text(" two")]);
    let mut open = gateway.open(&hello(Api::Chat).streamed(true)).await;
    open.until_text("One").await;
    for upstream in [&upstream, &other] {
        upstream.otherwise(Reply::with(|seen| Reply::text(&seen.texts("user")[1])));
    }
    let is_done = &AtomicBool::new(false);
    let reloads = async {
        for round in 0..100 {
            let (level, url) = (
                ["low", "medium", "high"][round % 3],
                [upstream.url(), other.url()][round % 2].clone(),
            );
            assert!(
                gateway
                    .reload(&format!("providers: {{p: {{base_url: '{url}'}}}}\ntool_compression: {{level: {level}}}"))
                    .await
            );
        }
        is_done.store(true, Relaxed);
    };
    let client = async |(api, streamed): (Api, bool)| {
        for count in (0..).take_while(|_| !is_done.load(Relaxed)) {
            let question = format!("{api:?} {streamed} {count}");
            assert_eq!(
                gateway
                    .send(&hello(api).streamed(streamed).asking(&question))
                    .await
                    .ok()
                    .text,
                question
            );
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::join!(reloads, join_all(Api::modes().map(client)));
    gate.open();
    assert_eq!(open.finish().await.ok().text, "One two");
    assert!(!other.requests().is_empty());
}
