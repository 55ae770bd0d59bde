//! Shadow mode and holdouts.

use serde_json::{Value, json};

use super::bill::{Provider, agent, day, near};
use super::{filed, ok};
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, run_cli, tools};

const HIDING: &str = "level: high, semantic_retrieval: {top_k: 3}";

#[tokio::test]
async fn shadow_mode_changes_nothing_and_counts_calls_to_tools_that_it_would_hide() {
    for (api, streamed) in Api::modes() {
        let upstream = Upstream::start().await;
        let yaml = format!(
            "tool_compression: {{shadow: true, {HIDING}}}
tool_routing: {{groups: {{mail: {{matcher: mail, keywords: [inbox]}}}}}}"
        );
        let gateway = Gateway::start(&upstream, &yaml).await;
        let mut chat = agent(api)
            .streamed(streamed)
            .asking("Weather forecast for Oslo");
        for name in ["mcp__weather__get_forecast", "mcp__mail__send_email"] {
            upstream.script([Reply::call(name, json!({}))]);
            let body = chat.body();
            let reply = gateway.turn(&mut chat).await;
            assert_eq!(reply.call_names(), [name]);
            assert_eq!(upstream.last().text(), body.to_string());
            chat.answer_calls("Done.");
        }
        filed(&gateway, 2).await;
        let overview = ok(gateway.admin_get("/api/overview")).await;
        let shadow = &overview["shadow"][0];
        assert_eq!(shadow["level"], "high");
        assert_eq!([&shadow["calls"], &shadow["hidden_calls"]], [2, 1]);
        assert_eq!(overview["bill"]["ratio"], 1.0);
        assert_eq!(overview["totals"]["tokens_saved"], 0);
    }
}

#[tokio::test]
async fn shadow_mode_projects_the_bill_that_the_level_then_gives() {
    let (upstream, workload) = (Upstream::start().await, (Api::Chat, false, 0));
    let yaml = |shadow: bool| format!("tool_compression: {{shadow: {shadow}, {HIDING}}}");
    let shadowing = Gateway::start(&upstream, &yaml(true)).await;
    let untouched = day(&upstream, Some(&shadowing), workload).await;
    let compressing = Gateway::start(&upstream, &yaml(false)).await;
    let ratio = day(&upstream, Some(&compressing), workload).await / untouched;
    filed(&shadowing, 9).await;
    let bill = ok(shadowing.admin_get("/api/bill")).await;
    let (shadow, advice) = (&bill["shadow"][0], &bill["advice"][0]);
    let error = shadow["ratio"].as_f64().unwrap() - ratio;
    assert!(ratio < 0.9 && error.abs() < 0.05, "{ratio}: {shadow}");

    let [with, without] = ["actual", "baseline"].map(|it| shadow[it].as_f64().unwrap());
    assert_eq!(advice["name"], "end_shadow");
    assert!(near(&advice["amount"], without - with, 1.0), "{bill}");
}

async fn is_held_out(gateway: &Gateway, upstream: &Upstream, chat: &mut Conversation) -> bool {
    let tools = chat.body()["tools"].take();
    let reply = gateway.turn(chat).await;
    let is_untouched = upstream.last().json["tools"] == tools;
    assert_eq!(
        reply.header("x-toolgate-level") == Some("off"),
        is_untouched
    );
    is_untouched
}

#[tokio::test]
async fn a_holdout_is_stable_and_is_compared_once_there_is_enough_data() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::with(|seen| {
        Reply::text("Done.").usage(seen.body.len() as u64 / 4, 5, 0)
    }));
    let yaml = "tool_compression: {holdout: 0.4}";
    let (gateway, other) = tokio::join!(
        Gateway::start(&upstream, yaml),
        Gateway::start(&upstream, yaml)
    );
    let report = async |requests| -> Value {
        filed(&gateway, requests).await;
        ok(gateway.admin_get("/api/bill")).await["holdout"][0].take()
    };
    let mut held_out = 0;
    for number in 1..=120 {
        let tools = [tools::weather(), tools::nested()];
        let mut chat = Conversation::new(Api::Chat, tools).asking(&format!("Task {number}"));
        let side = is_held_out(&gateway, &upstream, &mut chat).await;
        chat.user("Go on.");
        assert_eq!(is_held_out(&other, &upstream, &mut chat).await, side);
        chat.user("And again.");
        assert_eq!(is_held_out(&gateway, &upstream, &mut chat).await, side);
        held_out += u64::from(side);
        if number == 10 {
            let early = report(20).await;
            assert!(early["has_enough_data"] == false && early["cost"]["difference"].is_null());
        }
    }
    let report = report(240).await;
    assert!((33..=63).contains(&held_out), "{held_out}");
    assert_eq!(report["held_out_conversations"], held_out);
    assert_eq!(report["requests"]["compressed"], 2.0);
    assert_eq!(report["bad_calls"]["difference"], json!([0.0, 0.0]));
    assert!(
        report["cost"]["difference"][1].as_f64().unwrap() < 0.0,
        "{report}"
    );
}

#[tokio::test]
async fn a_stored_conversation_stays_on_its_side_of_a_holdout() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "tool_compression: {holdout: 0.5}").await;
    for number in 0..10 {
        let chat = Conversation::new(Api::Responses, [tools::weather()]).chained();
        let mut chat = chat.asking(&format!("Task {number}"));
        let side = is_held_out(&gateway, &upstream, &mut chat).await;
        chat.user(&format!("Step {number}"));
        assert_eq!(is_held_out(&gateway, &upstream, &mut chat).await, side);
    }
    filed(&gateway, 20).await;
    let report = ok(gateway.admin_get("/api/bill")).await["holdout"][0].take();
    let requests = &report["requests"];
    assert_eq!([&requests["compressed"], &requests["held_out"]], [2.0, 2.0]);
}

#[tokio::test]
async fn a_replay_of_traces_finds_the_bill_of_each_level_and_recommends_one() {
    let (upstream, workload) = (Upstream::start().await, (Api::Chat, false, 0));
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    let yaml =
        format!("tool_compression: {{level: off}}\ntrace: {{enabled: true, dir: '{folder}'}}");
    let mut recording = Gateway::start(&upstream, &yaml).await;
    let untouched = day(&upstream, Some(&recording), workload).await;
    upstream.script([
        Reply::error(500, "Try again."),
        Reply::text("Hi").usage(9, 1, 0),
    ]);
    let small = Conversation::new(Api::Messages, [])
        .streamed(true)
        .asking("Hi");
    for _ in 0..2 {
        recording.send(&small).await;
    }
    recording.signal("TERM");
    recording.wait_exit().await;
    let compressing = Gateway::start(&upstream, "tool_compression: {level: high}").await;
    let ratio = day(&upstream, Some(&compressing), workload).await / untouched;

    let output = run_cli(&["eval", "--traces", folder, "--json"], "").await;
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let (high, advice) = (&report["traces"][2], &report["recommendation"][0]);
    assert!(
        (high["ratio"].as_f64().unwrap() - ratio).abs() < 0.05,
        "{ratio}: {report}"
    );
    assert!(
        ["high", "max"].contains(&advice["level"].as_str().unwrap()),
        "{report}"
    );
    assert_eq!(
        [&advice["traces_replayed"], &advice["traces_left_out"]],
        [10, 1]
    );

    let output = run_cli(&["eval", "--traces", "."], "").await;
    assert!(output.code != 0 && output.stderr.contains("holds no traces"));
}

#[tokio::test]
async fn shadow_mode_projects_a_search_that_appends_its_tool() {
    let upstream = Upstream::start().await;
    let session = async |shadow: bool| {
        let yaml = format!("tool_compression: {{shadow: {shadow}, late_tools: append, {HIDING}}}");
        let (gateway, provider) = (Gateway::start(&upstream, &yaml).await, Provider::default());
        let (mut chat, name) = (
            agent(Api::Chat).asking("Weather forecast for Oslo"),
            "mcp__mail__send_email",
        );
        let search = Reply::call("find_tools", json!({"names": [name]}));
        upstream.script((!shadow).then(|| provider.answers(search, true)));
        upstream.otherwise(provider.answers(Reply::call(name, json!({})), false));
        for step in 0..8 {
            gateway.turn(&mut chat).await;
            chat.answer_calls(&format!("Message {step} was sent. ").repeat(30));
        }
        filed(&gateway, 8).await;
        (
            provider.bill(),
            ok(gateway.admin_get("/api/bill")).await["shadow"][0].clone(),
        )
    };
    let ((untouched, shadow), (real, _)) = (session(true).await, session(false).await);
    assert_eq!(shadow["hidden_calls"], 1);
    let error = shadow["ratio"].as_f64().unwrap() - real / untouched;
    assert!(error.abs() < 0.05, "{}: {shadow}", real / untouched);
}

#[tokio::test]
async fn other_settings_start_another_run_and_a_reset_ends_them_all() {
    for (trial, kind) in [("shadow: true", "shadow"), ("holdout: 0.5", "holdout")] {
        let upstream = Upstream::start().await;
        let yaml = |top_k| {
            format!(
                "tool_compression: {{{trial}, level: high, semantic_retrieval: {{top_k: {top_k}}}}}"
            )
        };
        let mut gateway = Gateway::start(&upstream, &yaml(3)).await;
        let runs = async |gateway: &Gateway, requests| {
            filed(gateway, requests).await;
            let runs = ok(gateway.admin_get("/api/bill")).await[kind].take();
            Value::from_iter(runs.as_array().unwrap().iter().map(|run| {
                assert!(
                    run["from"].as_str() <= run["to"].as_str()
                        && run["from"].as_str() > Some("2020")
                );
                let mean = |side: &str| run["requests"][side].as_f64();
                json!([
                    run["is_current"],
                    run["requests"]
                        .as_f64()
                        .or(mean("compressed"))
                        .or(mean("held_out"))
                ])
            }))
        };
        let mut first = agent(Api::Chat).asking("One");
        gateway.turn(&mut first).await;
        assert!(gateway.reload(&yaml(9)).await);
        first.user("Go on.");
        gateway.turn(&mut first).await;
        gateway.send(&agent(Api::Chat).asking("Two")).await.ok();
        assert_eq!(
            runs(&gateway, 3).await,
            json!([[true, 1.0], [false, 2.0]]),
            "{kind}"
        );

        ok(gateway.admin_request(reqwest::Method::DELETE, "/api/trials")).await;
        gateway.restart().await;
        assert_eq!(ok(gateway.admin_get("/api/bill")).await[kind], json!([]));
        gateway.send(&agent(Api::Chat).asking("Three")).await.ok();
        assert_eq!(runs(&gateway, 1).await, json!([[true, 1.0]]), "{kind}");
    }
}

#[tokio::test]
async fn a_held_out_conversation_s_cold_start_is_no_loss() {
    let (upstream, provider) = (Upstream::start().await, Provider::default());
    upstream.otherwise(provider.answers(Reply::text("Done."), false));
    let gateway = Gateway::start(&upstream, "").await;
    gateway.send(&agent(Api::Chat).asking("Hi")).await.ok();
    assert!(gateway.reload("tool_compression: {holdout: 0.5}").await);
    let mut number = 2;
    while !is_held_out(
        &gateway,
        &upstream,
        &mut agent(Api::Chat).asking(&format!("Task {number}")),
    )
    .await
    {
        number += 1;
    }
    let request = filed(&gateway, number).await["requests"][0].take();
    assert_eq!(
        json!([request["bill"]["whole"]["ratio"], request["cache_miss"]]),
        json!([1.0, null])
    );
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_conversation_that_passes_midnight_counts_on_the_day_it_began() {
    let library = format!(
        "/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1",
        std::env::consts::ARCH
    );
    let (upstream, launch) = (
        Upstream::start().await,
        Gateway::builder().file("clock", "+0d"),
    );
    let clock = launch.path("clock");
    let launch = launch
        .upstream(&upstream)
        .env("LD_PRELOAD", &library)
        .env("FAKETIME_TIMESTAMP_FILE", clock.to_str().unwrap());
    let launch = launch
        .env("FAKETIME_NO_CACHE", "1")
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let gateway = launch
        .start("tool_compression: {holdout: 0.000001}\nstate: {ttl: 72h}")
        .await;
    let mut chat = Conversation::new(Api::Chat, [tools::weather()]).asking("One");
    gateway.turn(&mut chat).await;
    filed(&gateway, 1).await;
    std::fs::write(&clock, "+1d").unwrap();
    chat.user("Go on.");
    gateway.turn(&mut chat).await;
    gateway
        .turn(&mut Conversation::new(Api::Chat, [tools::weather()]).asking("Two"))
        .await;
    filed(&gateway, 3).await;
    for (days, mean) in [(1, 1.0), (2, 1.5)] {
        let bill = ok(gateway.admin_get(&format!("/api/bill?days={days}"))).await;
        assert_eq!(bill["holdout"][0]["requests"]["compressed"], mean, "{bill}");
    }
}
