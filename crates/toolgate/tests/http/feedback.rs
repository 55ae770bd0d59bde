//! The feedback loop: what counts as an error, and how the level follows.

use serde_json::json;

use crate::support::{Answer, Api, Conversation, Finish, Gateway, Reply, Upstream, tools};

const LEVEL: &str = "toolgate_tool_compression_feedback_level";
const RATE: &str = "toolgate_tool_compression_feedback_error_rate";
const ADJUSTMENTS: &str = "toolgate_tool_compression_feedback_adjustments_total";
const CALLS: &str = "toolgate_tool_calls_total";

/// Two bad requests of a new window lower the level, and three good ones raise it.
pub const QUICK: &str =
    "feedback_loop: {error_threshold: 0.5, min_samples: 2, rolling_window: 4, recovery_window: 3}";

pub fn bad() -> Reply {
    Reply::call("get_weather", json!({"city": 7}))
}

pub fn good() -> Reply {
    Reply::call("get_weather", json!({"city": "Oslo"}))
}

pub fn chat(api: Api) -> Conversation {
    Conversation::new(api, [tools::weather(), tools::clock()])
        .asking("What is the weather in Oslo?")
}

pub fn level_of(answer: &Answer) -> String {
    answer.ok().header("x-toolgate-level").unwrap().to_owned()
}

struct Rig {
    upstream: Upstream,
    gateway: Gateway,
}

impl Rig {
    async fn at(level: &str) -> Rig {
        Rig::with(&format!("tool_compression: {{level: {level}, {QUICK}}}")).await
    }

    async fn with(yaml: &str) -> Rig {
        let upstream = Upstream::start().await;
        Rig {
            gateway: Gateway::start(&upstream, yaml).await,
            upstream,
        }
    }

    /// Sends `chat` once for each letter, `x` for a bad call and `o` for a good one. Gives the
    /// levels' first letters, with `M` for max.
    async fn play_as(&self, chat: &Conversation, outcomes: &str) -> String {
        let mut levels = String::new();
        for outcome in outcomes.chars() {
            self.upstream
                .script([if outcome == 'x' { bad() } else { good() }]);
            levels.push_str(&level_of(&self.gateway.send(chat).await).replace("max", "M")[..1]);
        }
        levels
    }

    async fn play(&self, outcomes: &str) -> String {
        self.play_as(&chat(Api::Chat), outcomes).await
    }

    async fn metric(&self, name: &str) -> f64 {
        self.gateway
            .metric(name, &[("model_group", "default")])
            .await
    }

    async fn adjustments(&self, direction: &str) -> f64 {
        self.gateway
            .metric(ADJUSTMENTS, &[("direction", direction)])
            .await
    }
}

#[tokio::test]
async fn every_call_is_checked_against_the_clients_own_schema() {
    let rig = Rig::with(
        "tool_compression: {feedback_loop: {error_threshold: 1}, \
         minification: {remove_additional_properties: true}}",
    )
    .await;
    let (mut requests, mut errors) = (0.0, 0.0);
    for (api, streamed) in Api::modes() {
        for (result, reply) in [
            ("valid", good()),
            ("invalid", bad()),
            // The upstream was never told that further members are forbidden.
            (
                "invalid",
                Reply::call("get_weather", json!({"city": "Oslo", "mood": "grey"})),
            ),
            ("unknown_tool", good().and_call("get_whether", "{}")),
            ("unparsable", Reply::call("get_weather", r#"{"city": "#)),
        ] {
            // A whole Messages reply holds arguments as JSON.
            if (api, streamed, result) == (Api::Messages, false, "unparsable") {
                continue;
            }
            let before = rig.gateway.metric(CALLS, &[("result", result)]).await;
            rig.upstream.script([reply]);
            let request = rig
                .gateway
                .post(api.path())
                .json(&chat(api).streamed(streamed).body());
            request
                .header("anthropic-version", "2023-06-01")
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap();
            requests += 1.0;
            errors += f64::from(result != "valid");
            let case = format!("{api:?} streamed={streamed} {result}");
            assert_eq!(
                rig.gateway.metric(CALLS, &[("result", result)]).await,
                before + 1.0,
                "{case}"
            );
            assert_eq!(rig.metric(RATE).await, errors / requests, "{case}");
        }
    }
    assert!(!rig.upstream.last().text().contains("additionalProperties"));
}

#[tokio::test]
async fn a_streamed_call_reaches_the_client_before_it_is_checked() {
    let rig = Rig::at("medium").await;
    for api in Api::ALL {
        let (gate, before) = (crate::support::Gate::default(), rig.metric(CALLS).await);
        rig.upstream.script([bad().and_wait(&gate)]);
        let mut live = rig.gateway.open(&chat(api).streamed(true)).await;
        live.until(|answer| answer.body.contains("get_weather"))
            .await;
        assert_eq!(rig.metric(CALLS).await, before);
        gate.open();
        assert_eq!(
            live.finish().await.call(),
            ("get_weather", json!({"city": 7}))
        );
        assert_eq!(rig.metric(CALLS).await, before + 1.0);
    }
}

#[tokio::test]
async fn outages_and_limits_are_neither_errors_nor_successes() {
    let rig = Rig::with("tool_compression: {feedback_loop: {error_threshold: 1}}").await;
    rig.play("xo").await;
    for (api, streamed) in Api::modes() {
        for reply in [
            Reply::error(429, "Rate limit reached for tool use"),
            Reply::error(500, "the function runner crashed"),
            Reply::error(503, "overloaded"),
            Reply::error(401, "bad key"),
            Reply::error(400, "temperature must be at most 2"),
            Reply::error(
                400,
                "maximum context length exceeded, with 900 tokens in the functions",
            ),
            Reply::reset(),
            bad().and_error("overloaded"),
        ] {
            let before = rig.upstream.requests().len();
            rig.upstream.script([reply]);
            let answer = rig.gateway.send(&chat(api).streamed(streamed)).await;
            assert!(answer.error.is_some(), "{answer:?}");
            assert_eq!(
                (rig.metric(RATE).await, rig.upstream.requests().len()),
                (0.5, before + 1),
                "{answer:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_call_cut_short_by_the_token_limit_is_no_error() {
    let rig = Rig::at("medium").await;
    rig.upstream
        .otherwise(Reply::call("get_weather", r#"{"city": "#).finish(Finish::Length));
    for streamed in [false, true] {
        rig.gateway
            .send(&chat(Api::Chat).streamed(streamed))
            .await
            .ok();
    }
    assert_eq!(
        (rig.metric(RATE).await, rig.metric(LEVEL).await),
        (0.0, 1.0)
    );
}

#[tokio::test]
async fn refused_tools_are_sent_once_more_as_they_came_and_count_only_if_that_helps() {
    let rig = Rig::with("tool_compression: {feedback_loop: {error_threshold: 1}}").await;
    rig.play("o").await;
    let (refusal, mut errors) = (
        Reply::error(400, "Invalid schema for function 'get_weather'"),
        0.0,
    );
    for (api, streamed) in Api::modes() {
        for (second, status) in [(good(), 200), (refusal.clone(), 400)] {
            let (chat, before) = (chat(api).streamed(streamed), rig.upstream.requests().len());
            rig.upstream.script([refusal.clone(), second]);
            assert_eq!(rig.gateway.send(&chat).await.status, status);
            let [first, retry] = &rig.upstream.requests()[before..] else {
                panic!("not two requests")
            };
            assert_ne!(first.json["tools"], chat.body()["tools"]);
            assert_eq!(retry.text(), chat.body().to_string());
            errors += f64::from(status == 200);
            assert_eq!(rig.metric(RATE).await, errors / (errors + 1.0));
        }
    }
    assert_eq!(
        rig.gateway
            .metric("toolgate_retries_total", &[("reason", "original_tools")])
            .await,
        2.0 * errors
    );
}

#[tokio::test]
async fn the_level_drops_a_step_a_window_and_never_below_low() {
    let rig = Rig::at("max").await;
    assert_eq!(
        (
            rig.play("x").await.as_str(),
            rig.metric(LEVEL).await,
            rig.metric(RATE).await
        ),
        ("M", 3.0, 1.0)
    );
    assert_eq!(
        (
            rig.play("x").await.as_str(),
            rig.metric(LEVEL).await,
            rig.metric(RATE).await
        ),
        ("M", 2.0, 0.0)
    );
    assert_eq!(rig.play("xxxxxxxxx").await, "hhmmlllll");
    assert_eq!(
        (
            rig.metric(LEVEL).await,
            rig.metric(RATE).await,
            rig.adjustments("down").await
        ),
        (0.0, 1.0, 3.0)
    );
    let line = rig.gateway.wait_for_log("feedback lowered").await;
    assert_eq!(
        [&line["group"], &line["from"], &line["to"]],
        ["default", "max", "high"]
    );
    assert_eq!(
        line["cause"],
        "2 of the last 2 requests had a bad tool call"
    );
}

#[tokio::test]
async fn the_window_rolls_and_a_rate_at_the_threshold_has_not_passed_it() {
    let rig = Rig::at("medium").await;
    assert_eq!(rig.play("oxoxoxoooooooxx").await, "m".repeat(15));
    assert_eq!(rig.play("xo").await, "ml");
}

#[tokio::test]
async fn the_level_recovers_a_step_at_a_time_and_never_above_the_configured() {
    let rig = Rig::at("high").await;
    assert_eq!(rig.play("xxxx").await, "hhmm");
    assert_eq!(rig.play("oooooooooooooo").await, "lllmmmhhhhhhhh");
    assert_eq!(
        (rig.metric(LEVEL).await, rig.adjustments("up").await),
        (2.0, 2.0)
    );
    let line = rig.gateway.wait_for_log("feedback raised").await;
    assert_eq!([&line["from"], &line["to"]], ["low", "medium"]);
    assert_eq!(line["cause"], "3 requests in a row with few bad tool calls");
}

#[tokio::test]
async fn a_high_rate_starts_the_recovery_over() {
    let rig = Rig::at("medium").await;
    assert_eq!(rig.play("xxoxxoooo").await, "mmllllllm");
}

#[tokio::test]
async fn flapping_doubles_the_wait_until_a_raise_holds() {
    let rig = Rig::at("medium").await;
    for wait in [3, 6, 12] {
        assert_eq!(
            rig.play(&format!("xx{}", "o".repeat(wait))).await,
            format!("mm{}", "l".repeat(wait))
        );
    }
    assert_eq!(rig.play(&"o".repeat(13)).await, "m".repeat(13));
    assert_eq!(rig.play("xxxoooo").await, "mmmlllm");
}

#[tokio::test]
async fn a_further_drop_does_not_forget_the_flapping() {
    let rig = Rig::at("high").await;
    assert_eq!(rig.play("xxoooxxxxooooooo").await, "hhmmmhhmmllllllm");
}

#[tokio::test]
async fn the_header_beats_the_loop_and_does_not_feed_it() {
    let (rig, asking_high) = (
        Rig::at("medium").await,
        chat(Api::Chat).header("x-toolgate-level", "high"),
    );
    assert_eq!(rig.play_as(&asking_high, "xxx").await, "hhh");
    assert_eq!(rig.play("xxx").await, "mml");
    assert_eq!(rig.play_as(&asking_high, "oooo").await, "hhhh");
    assert_eq!(rig.metric(LEVEL).await, 0.0);
}

#[tokio::test]
async fn a_conversation_keeps_its_level_until_it_makes_a_bad_call_itself() {
    let (rig, mut pinned) = (
        Rig::at("medium").await,
        chat(Api::Chat).header("x-toolgate-conversation", "a"),
    );
    let mut step = async |reply: Reply| {
        rig.upstream.script([reply]);
        let level = level_of(&rig.gateway.turn(&mut pinned).await);
        pinned.answer_calls("Rain.");
        level
    };
    assert_eq!(step(good()).await, "medium");
    assert_eq!(rig.play("xxo").await, "mml");
    for _ in 0..4 {
        assert_eq!(step(good()).await, "medium");
    }
    assert_eq!(
        rig.adjustments("up").await,
        0.0,
        "calls at another level say nothing about this one"
    );
    assert_eq!([step(bad()).await, step(good()).await], ["medium", "low"]);
    assert_eq!(
        rig.gateway
            .metric("toolgate_cache_breaks_total", &[("reason", "level")])
            .await,
        1.0
    );
}

#[tokio::test]
async fn each_group_has_its_own_loop_and_may_turn_it_off() {
    let rig = Rig::with(&format!(
        "model_groups: {{small: {{models: [small]}}, fixed: {{models: [fixed]}}}}\n\
         tool_compression: {{{QUICK}, model_group_overrides: {{fixed: {{feedback_loop: {{enabled: \
         false}}}}}}}}"
    ))
    .await;
    assert_eq!(
        rig.play_as(&chat(Api::Chat).model("small"), "xxx").await,
        "mml"
    );
    assert_eq!(
        rig.play_as(&chat(Api::Chat).model("fixed"), "xxx").await,
        "mmm"
    );
    assert_eq!(rig.play("o").await, "m");
    for (group, level) in [("small", 0.0), ("fixed", 1.0), ("default", 1.0)] {
        assert_eq!(
            rig.gateway.metric(LEVEL, &[("model_group", group)]).await,
            level,
            "{group}"
        );
    }
}

#[tokio::test]
async fn a_tier_is_the_configured_level() {
    let rig = Rig::with(&format!(
        "tool_compression: {{{QUICK}, auto_tuning: {{model_tiers: {{'test-*': 3}}}}}}"
    ))
    .await;
    assert_eq!(
        (rig.play("x").await.as_str(), rig.metric(LEVEL).await),
        ("M", 3.0)
    );
    assert_eq!(
        (rig.play("xoo").await.as_str(), rig.metric(LEVEL).await),
        ("Mhh", 2.0)
    );
    assert_eq!(
        (rig.play("oo").await.as_str(), rig.metric(LEVEL).await),
        ("hM", 3.0)
    );
}

#[tokio::test]
async fn a_reload_keeps_the_lowered_level_but_never_above_the_new_one() {
    let rig = Rig::at("max").await;
    assert_eq!(rig.play("xx").await, "MM");
    assert!(
        rig.gateway
            .reload(&format!(
                "tool_compression: {{level: max, {QUICK}}}\ntrace: {{dir: other}}"
            ))
            .await
    );
    assert_eq!(rig.play("o").await, "h");
    assert!(
        rig.gateway
            .reload(&format!("tool_compression: {{level: medium, {QUICK}}}"))
            .await
    );
    assert_eq!(rig.metric(LEVEL).await, 1.0);
    assert_eq!(
        (rig.play("oooo").await.as_str(), rig.adjustments("up").await),
        ("mmmm", 0.0)
    );
}

#[tokio::test]
async fn a_refusal_that_the_original_tools_get_too_is_the_clients_own() {
    let rig = Rig::at("high").await;
    for message in [
        "Invalid sampling parameters",
        "Invalid schema for function 'get_weather'",
    ] {
        rig.upstream.otherwise(Reply::error(400, message));
        for (api, streamed) in Api::modes() {
            assert_eq!(
                rig.gateway.send(&chat(api).streamed(streamed)).await.status,
                400
            );
        }
    }
    assert_eq!(
        (rig.metric(RATE).await, rig.metric(LEVEL).await),
        (0.0, 2.0)
    );
}
