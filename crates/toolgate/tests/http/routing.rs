//! Routing by tool groups.

use serde_json::{Map, json};

use crate::scenes::*;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, assert_extends, tools};

const GROUPS: &str = "groups: {search: {matcher: ^web_}, math: {matcher: ^calc}, \
    shell: {matcher: ^bash$, keywords: [run]}}";

fn keywords(more: &str) -> String {
    format!("tool_routing: {{{GROUPS}}}\n{more}")
}

fn asking(api: Api, question: &str) -> Conversation {
    let grouped =
        ["web_fetch", "calculate"].map(|name| tools::described(name, "Does its job.", "input"));
    Conversation::new(
        api,
        grouped.into_iter().chain([tools::bash(), tools::clock()]),
    )
    .asking(question)
}

/// A decider that believes only the statements that mention `word`.
fn believing(word: &'static str) -> Reply {
    Reply::with(move |seen| {
        let answer = |(id, question): (&String, &serde_json::Value)| {
            (
                id.clone(),
                json!({"type": "noul", "noul": if question.to_string().contains(word) { 0.9 } else { 0.04 }}),
            )
        };
        Reply::json(
            200,
            &json!({"answers": seen.json["questions"].as_object().unwrap().iter().map(answer).collect::<Map<_, _>>()}),
        )
    })
}

async fn with_decider(decider: &Upstream) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await;
    let groups = "groups: {shell: {matcher: ^bash$, when: needs a shell}, \
        web: {matcher: ^web_, when: needs the web}}";
    let launch = Gateway::builder().upstream(&upstream).file(
        "decider.yaml",
        format!("{{model: d, baseUrl: '{}'}}", decider.url()),
    );
    let gateway = launch
        .start(&format!(
            "toolRouting: {{decider: decider.yaml, dropBelow: 0.2, timeout: 1s, {groups}}}"
        ))
        .await;
    (upstream, gateway)
}

#[tokio::test]
async fn keywords_pick_the_groups_at_any_level_and_in_every_api() {
    for level in ["off", "medium"] {
        let (upstream, gateway) =
            start(&keywords(&format!("tool_compression: {{level: {level}}}"))).await;
        for api in Api::ALL {
            for (question, expected) in [
                ("hello", vec!["get_time"]),
                ("what is 2+2", vec!["calculate", "get_time"]),
                (
                    "scrape site.com and calculate the sum",
                    vec!["calculate", "get_time", "web_fetch"],
                ),
            ] {
                let answer = gateway.send(&asking(api, question)).await;
                let seen = upstream.last();
                let mut names = seen.tool_names();
                names.sort_unstable();
                assert_eq!(names, expected, "{level} {api:?} {question}");
                assert!(
                    answer
                        .header("x-toolgate-routing")
                        .unwrap()
                        .contains("shell")
                );
            }
        }
    }
}

#[tokio::test]
async fn an_offered_group_stays_and_a_new_one_is_appended_unless_each_turn_is_routed_afresh() {
    for (settings, expected) in [
        ("{}", vec!["calculate", "get_time", "bash"]),
        ("{cache_placement: false}", vec!["bash", "get_time"]),
    ] {
        let (upstream, gateway) = start(&keywords(&format!("tool_compression: {settings}"))).await;
        let mut chat = asking(Api::Chat, "what is 2+2");
        gateway.turn(&mut chat).await;
        chat.user("run it");
        gateway.turn(&mut chat).await;
        assert_eq!(upstream.last().tool_names(), expected);
    }
}

#[tokio::test]
async fn with_disclosure_a_new_group_arrives_late_and_dropped_tools_stay_findable() {
    let (upstream, gateway) = start(&keywords(
        "tool_compression: {progressive_disclosure: true}",
    ))
    .await;
    let mut chat = asking(Api::Chat, "hello");
    gateway.turn(&mut chat).await;
    chat.user("run it");
    upstream.script([
        find("web_fetch"),
        Reply::call("call_tool", wrapped("web_fetch", json!({"input": "x"}))),
    ]);
    assert_eq!(gateway.turn(&mut chat).await.call().0, "web_fetch");
    let [first, second, _] = latest(&upstream);
    assert_extends(&first, &second);
    assert!(listed(&first) == ["get_time"] && is_late(&second, "bash"));
}

#[tokio::test]
async fn the_choice_and_the_history_keep_their_tools_and_nothing_left_means_no_tools() {
    let (upstream, gateway) = start(&keywords("")).await;
    let mut chat = asking(Api::Chat, "hello");
    chat.tools.pop();
    gateway
        .send(
            &chat
                .clone()
                .tool_choice("auto")
                .with("parallel_tool_calls", true),
        )
        .await
        .ok();
    assert_eq!(
        upstream
            .last()
            .json
            .as_object()
            .unwrap()
            .keys()
            .filter(|key| key.contains("tool"))
            .count(),
        0
    );
    gateway
        .send(&chat.clone().tool_choice("calculate"))
        .await
        .ok();
    assert_eq!(upstream.last().tool_names(), ["calculate"]);
    upstream.script([Reply::call("bash", json!({"command": "ls"}))]);
    gateway.turn(&mut chat).await;
    chat.answer_calls("ok");
    gateway.turn(&mut chat).await;
    assert_eq!(upstream.last().tool_names(), ["bash"]);
}

#[tokio::test]
async fn the_header_and_the_mode_pick_groups_outright() {
    let (upstream, gateway) = start(&keywords("")).await;
    for (groups, count) in [("search, MATH", 3), ("none", 1), ("all", 4)] {
        gateway
            .send(&asking(Api::Chat, "run it").header("x-toolgate-groups", groups))
            .await
            .ok();
        assert_eq!(
            (
                upstream.last().tools().len(),
                upstream.last().header("x-toolgate-groups")
            ),
            (count, None)
        );
    }
    let refused = gateway
        .send(&asking(Api::Chat, "hi").header("x-toolgate-groups", "maths"))
        .await;
    assert!(
        refused.status == 400
            && ["search", "math", "shell"]
                .iter()
                .all(|name| refused.body.contains(name))
    );
    for (mode, count, summary) in [("chat", 0, "dropped all"), ("all", 4, "")] {
        assert!(
            gateway
                .reload(&format!("tool_routing: {{mode: {mode}, {GROUPS}}}\n{HIGH}"))
                .await
        );
        let answer = gateway.send(&asking(Api::Chat, "run it")).await;
        assert_eq!(upstream.last().tools().len(), count);
        assert!(
            answer
                .header("x-toolgate-routing")
                .unwrap()
                .starts_with(summary)
        );
    }
}

#[tokio::test]
async fn retrieval_picks_among_what_routing_keeps() {
    let (upstream, gateway) = start(&format!(
        "tool_routing: {{groups: {{money: {{matcher: billing, keywords: [urgent]}}}}}}\n{HIGH}"
    ))
    .await;
    for (prefix, is_offered) in [("", false), ("Urgent: ", true)] {
        gateway
            .send(
                &Conversation::new(Api::Chat, tools::catalog())
                    .asking(&format!("{prefix}{ASK_REFUND}")),
            )
            .await
            .ok();
        assert_eq!(listed(&upstream.last()).contains(&REFUND), is_offered);
        assert!(upstream.last().tools().len() < 30);
    }
}

#[tokio::test]
async fn a_decider_is_asked_once_for_each_user_turn() {
    let decider = Upstream::start().await;
    decider.otherwise(believing("shell"));
    let (upstream, gateway) = with_decider(&decider).await;
    let mut chat = asking(Api::Chat, "build the project");
    for _ in 0..3 {
        upstream.script([Reply::call("bash", json!({"command": "make"}))]);
        assert_eq!(
            gateway.turn(&mut chat).await.header("x-toolgate-routing"),
            Some("dropped web (0.04)")
        );
        chat.answer_calls("ok");
    }
    assert_eq!(
        decider
            .requests()
            .iter()
            .filter(|seen| seen.text().contains("build the project"))
            .count(),
        1
    );
    assert_eq!(
        gateway
            .metric(
                "toolgate_routing_verdicts_total",
                &[("tool_group", "web"), ("verdict", "dropped")]
            )
            .await,
        1.0
    );
    assert_eq!(
        gateway.wait_for_log("dropped web").await["routing"],
        "dropped web (0.04)"
    );
    assert!(
        gateway.logs().contains("2 groups") && gateway.logs().contains("0.2"),
        "{}",
        gateway.logs()
    );
}

#[tokio::test]
async fn a_decider_that_hangs_or_fails_leaves_every_tool_offered() {
    for fault in [
        Reply::stall(),
        Reply::error(500, "down"),
        Reply::json(200, &json!({"answers": {}})),
    ] {
        let decider = Upstream::start().await;
        decider.otherwise(fault);
        let (upstream, gateway) = with_decider(&decider).await;
        let answer = gateway.send(&asking(Api::Chat, "build the project")).await;
        assert!(
            answer
                .header("x-toolgate-routing")
                .unwrap()
                .starts_with("skipped:")
        );
        assert_eq!(upstream.last().tools().len(), 4);
        assert_eq!(
            gateway
                .metric("toolgate_failed_open_total", &[("component", "decider")])
                .await,
            1.0
        );
    }
}

#[tokio::test]
async fn compress_shows_why_each_group_stayed_or_went() {
    let tools = json!(asking(Api::Chat, "").tools).to_string();
    let launch = Gateway::builder().file("c.yaml", keywords(""));
    let output = launch
        .run(
            &[
                "compress",
                "-",
                "--config",
                "c.yaml",
                "--query",
                "what is 2+2",
            ],
            &tools,
        )
        .await;
    assert!(output.stdout.contains("calculate") && !output.stdout.contains("bash"));
    assert!(
        output.stderr.contains("kept     keyword") && output.stderr.contains("dropped  no keyword"),
        "{}",
        output.stderr
    );
}
