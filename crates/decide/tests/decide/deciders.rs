//! The decider client, seen through routing: protocols, limits, the cache and failures.

use serde_json::{Value, json};
use toolgate_decide::Router;

use crate::setup::{nouls, route, router};
use crate::stand_in::{StandIn, candidates};

const GROUPS: &str = "groups: { shell: { matcher: shell, when: Needs a shell., keywords: [run] }, \
    web: { matcher: web, when: Needs the web. } }";
const DROPPED: &str = "dropped shell (0.04), web (0.04)";

fn router_with(decider: &str, more: &str) -> Router {
    router(&format!("decider: {decider}\n{GROUPS}\n{more}"))
}

async fn doubting() -> StandIn {
    StandIn::start(|request| nouls(request, 0.04)).await
}

#[tokio::test]
async fn open_groups_go_in_one_request_and_verdicts_are_cached() {
    let server = doubting().await;
    let router = router_with(
        &format!(
            "{{ baseUrl: '{}/v1/', model: small, api_key: k1 }}",
            server.url
        ),
        "",
    );
    let (first, second) = tokio::join!(route(&router, "hello"), route(&router, "hello"));
    assert_eq!(
        [
            first.summary(),
            second.summary(),
            route(&router, "hello").await.summary()
        ],
        [DROPPED; 3]
    );
    let [request] = &server.seen()[..] else {
        panic!("one request")
    };
    assert_eq!(
        (&*request.path, request.authorization.as_deref()),
        ("/v1/systemone", Some("Bearer k1"))
    );
    let noul = |text| json!({ "type": "noul", "instructions": text });
    let questions = json!({ "shell": noul("Needs a shell."), "web": noul("Needs the web.") });
    assert_eq!(
        request.body,
        json!({ "model": "small", "state": "Request: hello", "questions": questions })
    );
    assert_eq!(
        router.banner(),
        format!(
            "tool routing: 2 groups, decider small at {}/v1/systemone, drop below 0.2",
            server.url
        )
    );
}

#[tokio::test]
async fn keywords_and_absent_tools_need_no_question() {
    let server = doubting().await;
    let router = router_with(&server.url, "dropBelow: 0.04");
    assert_eq!(
        router
            .route("run it", &[router.membership("shell")])
            .await
            .summary(),
        "all kept"
    );
    assert!(server.seen().is_empty());
    assert_eq!(
        route(&router, "a score at the threshold stays")
            .await
            .summary(),
        "all kept"
    );
    router.warm().await;
    assert_eq!(server.seen().len(), 2);
}

#[tokio::test]
async fn questions_are_split_at_the_servers_limit_which_is_remembered() {
    let count = |request: &Value| request["questions"].as_object().unwrap().len();
    let server = StandIn::start(move |request| {
        if count(request) > 40 {
            (413, json!({}))
        } else {
            nouls(request, 0.0)
        }
    })
    .await;
    let groups: Vec<_> = (0..70)
        .map(|n| format!("g{n}: {{ matcher: '^g{n}$', when: w }}"))
        .collect();
    let router = router(&format!(
        "decider: {}\ngroups: {{ {} }}",
        server.url,
        groups.join(", ")
    ));
    for query in ["one", "two"] {
        assert!(
            route(&router, query)
                .await
                .verdicts()
                .iter()
                .all(|group| !group.kept)
        );
    }
    assert_eq!(
        server
            .seen()
            .iter()
            .map(|seen| count(&seen.body))
            .collect::<Vec<_>>(),
        [64, 32, 32, 6, 32, 32, 6]
    );
}

#[tokio::test]
async fn bad_replies_keep_the_groups_they_leave_open() {
    for (status, reply, summary) in [
        (
            500,
            json!({ "error": "hello" }),
            "skipped: the decider answered HTTP 500",
        ),
        (
            200,
            json!("text"),
            "skipped: the decider's reply is unreadable",
        ),
        (
            200,
            json!({ "answers": {}, "padding": "x".repeat(2 << 20) }),
            "skipped: the decider's reply is unreadable",
        ),
        (
            200,
            json!({ "answers": { "shell": { "noul": 0.1 }, "web": { "noul": -1 } } }),
            "dropped shell (0.10); skipped: the decider left a question unanswered",
        ),
    ] {
        let server = StandIn::start(move |_| (status, reply.clone())).await;
        let router = router_with(&server.url, "");
        let routing = route(&router, "hello").await;
        assert_eq!(routing.summary(), summary);
        assert!(routing.failed() && routing.keeps(&router.membership("web")));
    }
}

#[tokio::test]
async fn a_late_verdict_serves_the_next_request() {
    let server = doubting().await;
    server.answering.send_replace(false);
    let router = router_with(&server.url, "timeout: 0.05");
    assert_eq!(
        route(&router, "hello").await.summary(),
        "skipped: the decider timed out"
    );
    server.answering.send_replace(true);
    let answered = async { while route(&router, "hello").await.summary() != DROPPED {} };
    tokio::time::timeout(std::time::Duration::from_secs(20), answered)
        .await
        .unwrap();
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn nobody_waits_on_a_decider_that_keeps_failing_or_hanging() {
    for (answering, timeout) in [(true, "timeout: 20s"), (false, "timeout: 50ms")] {
        let server = StandIn::start(|_| (503, json!({}))).await;
        server.answering.send_replace(answering);
        let router = router_with(&server.url, timeout);
        for turn in 0..5 {
            assert!(route(&router, &format!("turn {turn}")).await.failed());
        }
        assert_eq!(
            route(&router, "last").await.summary(),
            "skipped: the decider is down"
        );
        assert!(server.seen().len() <= 4);
    }
}

#[tokio::test]
async fn a_fallback_url_gets_the_model_but_not_the_key() {
    for answering in [true, false] {
        let (first, second) = (StandIn::start(|_| (500, json!({}))).await, doubting().await);
        first.answering.send_replace(answering);
        let decider = format!(
            "{{ base_url: '{}', model: small, api_key: k1, fallback: '{}' }}",
            first.url, second.url
        );
        assert_eq!(
            route(&router_with(&decider, "timeout: 3s"), "hello")
                .await
                .summary(),
            DROPPED
        );
        let [request] = &second.seen()[..] else {
            panic!("one request")
        };
        assert_eq!(
            (&request.body["model"], &request.authorization),
            (&json!("small"), &None)
        );
    }
}

#[tokio::test]
async fn a_chat_model_decides_by_the_odds_of_yes_and_no() {
    let server =
        StandIn::start(
            |request| match request["messages"][1]["content"].as_str().unwrap() {
                text if text.contains("a shell") => {
                    candidates(&[("No", 0.6), (" no", 0.12), ("Yes", 0.08), ("The", 0.2)])
                }
                _ => candidates(&[("<think>", 0.99), ("No", 0.001)]),
            },
        )
        .await;
    let extra =
        "extra_body: { chat_template_kwargs: { enable_thinking: false }, temperature: null }";
    let decider = format!(
        "{{ base_url: '{}', protocol: logprobs, system_suffix: /no_think, {extra} }}",
        server.url
    );
    let summary = route(&router_with(&decider, ""), "hello").await.summary();
    assert_eq!(
        summary,
        "dropped shell (0.10); skipped: the decider left a question unanswered"
    );
    let request = &server.seen()[0];
    assert_eq!(
        (&*request.path, &request.body["max_tokens"]),
        ("/v1/chat/completions", &json!(1))
    );
    assert_eq!(
        request.body["chat_template_kwargs"]["enable_thinking"],
        false
    );
    assert!(request.body.get("temperature").is_none());
    assert!(
        request.body["messages"][0]["content"]
            .as_str()
            .unwrap()
            .ends_with(" /no_think")
    );
}

#[tokio::test]
#[ignore = "needs the real model's captures in the folder that TOOLGATE_TEST_SHARED names"]
async fn a_real_servers_logprobs_are_read() {
    let path = std::env::var("TOOLGATE_TEST_SHARED").unwrap()
        + "/real-model/captures/h_logprobs.response.json";
    let reply: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let server = StandIn::start(move |_| (200, reply.clone())).await;
    let router = router_with(
        &format!("{{ base_url: '{}', protocol: logprobs }}", server.url),
        "",
    );
    assert_eq!(
        route(&router, "hello").await.summary(),
        "dropped shell (0.12), web (0.12)"
    );
}
