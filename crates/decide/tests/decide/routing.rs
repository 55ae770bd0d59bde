//! Routing by keywords, mode and header.

use toolgate_config::decisions::RoutingSettings;
use toolgate_decide::{Router, Routing};

use crate::setup::{route, router};

const BUILT_IN: &str = "groups: { search: { matcher: search }, math: { matcher: math }, \
    file: { matcher: file }, \
    time: { matcher: time }, conversation: { matcher: conversation } }";

fn kept(routing: &Routing) -> String {
    routing
        .verdicts()
        .iter()
        .filter(|group| group.kept)
        .map(|group| &*group.name)
        .collect::<Vec<_>>()
        .join(",")
}

#[tokio::test]
async fn built_in_keywords_pick_groups() {
    let router = router(BUILT_IN);
    for (query, groups) in [
        ("hello", ""),
        ("what is 2+2", "math"),
        ("17 * (3 - 1)", "math"),
        ("scrape site.com and calculate the sum", "search,math"),
        ("see https://example.test/2024/10-3?a=1+2", "search"),
        ("try example.app/v2/1-2", "search"),
        ("localhost:8080/1/2", "search"),
        ("see (docs.rs/serde)", "search"),
        ("ping 10.0.0.1:8080", "search"),
        ("src/a.rs, etc/conf.d/a, lib/a.old/b and main.rs:12", ""),
        ("1.5/2", "math"),
        ("LOOK\n up the author", "search"),
        ("update the findings sometimes, a well-known and/or", ""),
        ("delete the old file tomorrow", "file,time"),
        ("read notes.txt", "file"),
        ("clear history", "conversation"),
    ] {
        assert_eq!(kept(&route(&router, query).await), groups, "{query}");
    }
}

#[tokio::test]
async fn own_keywords_replace_the_built_in_ones() {
    let router = router(
        r"groups: { math: { matcher: math, keywords: [c++, Größe, 天气, '/pr-[0-9]+/', '\bsums?\b'] } }",
    );
    for query in [
        "in C++.",
        "die GRÖßE",
        "今天天气好",
        "see PR-12",
        "two Sums",
    ] {
        assert_eq!(route(&router, query).await.summary(), "all kept", "{query}");
    }
    assert_eq!(
        route(&router, "calculate abc++ größer").await.summary(),
        "dropped math (no keyword)"
    );
}

#[tokio::test]
async fn a_tool_stays_if_it_is_in_no_group_or_in_any_kept_one() {
    let router = router(BUILT_IN);
    let routing = route(&router, "what is 2+2").await;
    let keeps = |tool| routing.keeps(&router.membership(tool));
    assert!(keeps("other") && keeps("math_search") && !keeps("file_search"));
}

#[tokio::test]
async fn groups_offered_earlier_stay_even_across_a_reload() {
    let stored = serde_json::to_string(&route(&router(BUILT_IN), "what day is it").await).unwrap();
    let earlier: Routing = serde_json::from_str(&stored).unwrap();
    let router = router(
        "groups: { time: { matcher: time }, math: { matcher: math }, file: { matcher: file } }",
    );
    assert!(earlier.keeps(&router.membership("time")));
    let mut now = route(&router, "solve it").await;
    now.keep_also(&earlier);
    assert_eq!(
        (kept(&now), now.summary()),
        ("time,math".into(), "dropped file (no keyword)".into())
    );
    assert_eq!(
        now.verdicts()[0].why.to_string(),
        "offered earlier in the conversation"
    );
}

#[tokio::test]
async fn modes_and_the_header_override_keywords() {
    assert!(
        Router::new(&RoutingSettings::default(), || unreachable!())
            .unwrap()
            .is_none()
    );
    let chat = router("mode: chat");
    let routing = route(&chat, "search").await;
    assert!(routing.no_tools() && !routing.keeps(&chat.membership("any")));
    let router = router(&format!("mode: all\n{BUILT_IN}"));
    assert_eq!(route(&router, "hello").await.summary(), "all kept");
    assert_eq!(kept(&router.choose("Math, search").unwrap()), "search,math");
    assert_eq!(kept(&router.choose("none").unwrap()), "");
    assert_eq!(router.choose("all").unwrap().summary(), "all kept");
    let error = router.choose("math,maths").unwrap_err().to_string();
    assert_eq!(
        error,
        "unknown tool group \"maths\"; known groups: search, math, file, time, conversation, \
         all, none"
    );
}

#[tokio::test]
async fn what_cannot_be_judged_is_kept() {
    assert_eq!(
        route(&router(BUILT_IN), " ").await.summary(),
        "skipped: the turn has no text"
    );
    let undecided = router("groups: { a: { matcher: a, when: needed } }");
    assert_eq!(
        route(&undecided, "hello").await.summary(),
        "skipped: no decider is configured"
    );
}

#[test]
fn the_summary_is_a_short_ascii_header_value() {
    let groups: Vec<_> = (0..200)
        .map(|n| format!("\"é\\n{n}\": {{ matcher: a, keywords: [a] }}"))
        .collect();
    let summary = router(&format!("groups: {{ {} }}", groups.join(", ")))
        .choose("none")
        .unwrap()
        .summary();
    assert!(
        summary.len() < 1000
            && summary.ends_with(" more")
            && summary.chars().all(|c| matches!(c, ' '..='~'))
    );
}
