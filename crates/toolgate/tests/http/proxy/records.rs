//! Logs and traces.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{hello, pair, post};
use crate::support::{Api, Gateway, Reply, Upstream};

/// Stops the gateway, which finishes its traces, and reads them by file name.
pub(super) async fn traces(gateway: &mut Gateway, folder: &str) -> BTreeMap<String, String> {
    gateway.signal("TERM");
    gateway.wait_exit().await;
    let files = std::fs::read_dir(gateway.path(folder))
        .into_iter()
        .flatten()
        .map(Result::unwrap);
    files
        .map(|file| {
            (
                file.file_name().into_string().unwrap(),
                std::fs::read_to_string(file.path()).unwrap(),
            )
        })
        .collect()
}

#[tokio::test]
async fn logs_are_structured_and_hold_no_key_or_message_text_at_any_level() {
    let yaml = "
        log: {level: trace}
        server: {api_keys: [hush-door]}
        providers: {p: {base_url: '{upstream}?key=hush-query', api_key: hush-lent}}";
    let (upstream, mut gateway) = pair(yaml).await;
    for (api, streamed) in Api::modes() {
        let chat = hello(api)
            .streamed(streamed)
            .asking("hush-question")
            .header("authorization", "Bearer hush-door");
        for reply in [
            Reply::text("hush-answer"),
            Reply::error(401, "hush-lent is wrong"),
            Reply::text("hush-cut").and_reset(),
        ] {
            upstream.script([reply]);
            gateway.send(&chat.clone().model("a\nb")).await;
        }
        gateway
            .send(&chat.header("authorization", "Bearer hush-wrong"))
            .await;
    }
    gateway
        .post(Api::Chat.path())
        .bearer_auth("hush-door")
        .body(r#"{"a":"hush-json" hush}"#)
        .send()
        .await
        .unwrap();
    assert!(traces(&mut gateway, "toolgate-traces").await.is_empty());
    let logs = gateway.logs();
    assert!(!logs.contains("hush"), "{logs}");
    let lines = logs
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let requests: Vec<Value> = lines.filter(|line| line["message"] == "request").collect();
    assert_eq!(requests.len(), 25);
    for (key, value) in [
        ("api", "chat"),
        ("group", "default"),
        ("compression", "medium"),
        ("tools", "1/1"),
    ] {
        assert_eq!(requests[0][key], value);
    }
}

#[tokio::test]
async fn the_log_level_is_set_by_module() {
    let upstream = Upstream::start().await;
    let launch = Gateway::builder().upstream(&upstream);
    let mut gateway = launch
        .start("log: {level: 'warn,toolgate::serve=info'}")
        .await;
    gateway.send(&hello(Api::Chat)).await.ok();
    gateway.signal("TERM");
    gateway.wait_exit().await;
    assert!(
        gateway.logs().contains("stopped") && !gateway.logs().contains(r#""message":"request""#)
    );
}

#[tokio::test]
async fn a_trace_has_four_sides_and_no_keys() {
    let yaml = "
        trace: {enabled: true, dir: seen/here}
        providers: {p: {base_url: '{upstream}?key=hush-query', api_key: hush-lent}}";
    for streamed in [false, true] {
        let (upstream, mut gateway) = pair(yaml).await;
        upstream.script([Reply::text("Sunny")
            .header("set-cookie", "hush-cookie")
            .header("x-echo", "hush-lent")]);
        let chat = hello(Api::Chat)
            .streamed(streamed)
            .asking("Is hush-own my key?");
        let answer = gateway
            .send(&chat.header("authorization", "Bearer hush-own"))
            .await;
        let files = traces(&mut gateway, "seen/here").await;
        let tokens = format!(
            "x-toolgate-tokens: {}",
            answer.header("x-toolgate-tokens").unwrap()
        );
        let sides = [
            ("1-client-in.txt", "additionalProperties"),
            ("2-upstream-out.txt", "Is ******** my key?"),
            ("3-upstream-in.txt", answer.body.as_str()),
            ("4-client-out.txt", &tokens),
        ];
        assert_eq!(files.len(), 4);
        for ((name, text), (suffix, held)) in files.iter().zip(sides) {
            assert!(
                name.ends_with(suffix) && text.contains(held) && !text.contains("hush"),
                "{name}: {text}"
            );
        }
        assert!(files.values().last().unwrap().ends_with(&answer.body));
    }
}

#[tokio::test]
async fn traces_stay_within_their_sizes_and_leave_other_files_alone() {
    for (file_size, largest) in [("1KB", 1024), ("1MB", 8192)] {
        let upstream = Upstream::start().await;
        let launch = Gateway::builder()
            .upstream(&upstream)
            .file("t/notes.txt", "")
            .file("t/0.1-client-in.txt", [b'a'; 8000]);
        let yaml = format!(
            "trace: {{enabled: true, dir: t, max_file_size: {file_size}, max_total_size: 8KB}}"
        );
        let mut gateway = launch.start(&yaml).await;
        for _ in 0..8 {
            post(
                &gateway,
                hello(Api::Chat)
                    .asking(&"a".repeat(20_000))
                    .body()
                    .to_string(),
            )
            .await
            .ok();
        }
        let files = traces(&mut gateway, "t").await;
        assert!(
            files.contains_key("notes.txt")
                && !files.contains_key("0.1-client-in.txt")
                && files.len() > 1
        );
        assert!(
            files.values().all(|text| text.len() <= largest)
                && files.values().map(String::len).sum::<usize>() <= 8192
        );
        assert!(
            largest > 1024
                || files
                    .values()
                    .any(|text| text.ends_with("[cut at trace.max_file_size]\n"))
        );
    }
}
