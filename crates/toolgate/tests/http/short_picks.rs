//! Picks that the model sees only in short, and the calls that must wait for a whole definition.

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{Api, Conversation, Reply, Seen, assert_extends, tools};

const RULE: &str = "The cost is in cents, never in dollars.";

/// The catalogue with three tools that no request below is about. Two have a rule in their text.
fn catalog() -> Vec<Value> {
    let ruled = |name, purpose: &str| tools::described(name, &format!("{purpose} {RULE}"), "cost");
    let plain = json!({"type": "object", "properties": {"cost": {"type": "string"}}});
    let mut all = tools::catalog();
    all.extend([
        ruled("raise_toll", "Raises the toll."),
        ruled("get_toll", "Gets the toll."),
        tools::tool("lower_toll", "Lower the toll.", plain),
    ]);
    all
}

/// An application's request, with a system text that is worth caching.
fn application(api: Api, caller: &str, question: &str) -> Conversation {
    Conversation::new(api, catalog())
        .system(&"Work with care. ".repeat(400))
        .header("authorization", &format!("Bearer {caller}"))
        .asking(question)
}

fn line_of(seen: &Seen, name: &str) -> Option<String> {
    let text = seen.texts("user").join("\n");
    let line = text.lines().find(|it| it.starts_with(&format!("{name}(")));
    line.map(str::to_owned)
}

fn picks(seen: &Seen) -> usize {
    let text = seen.texts("user").join("\n");
    text.lines().filter(|it| it.starts_with("mcp__")).count()
}

#[tokio::test]
async fn the_budget_holds_more_tools_in_short_and_the_likeliest_stays_whole() {
    let mut counts = Vec::new();
    for is_short in [true, false] {
        let settings = format!("semantic_retrieval: {{short_picks: {is_short}}}");
        let (upstream, gateway) =
            start(&format!("tool_compression: {{level: high, {settings}}}")).await;
        let mut chat = application(Api::Chat, "a", "Raise the toll");
        gateway.turn(&mut chat).await;
        let line = line_of(&upstream.last(), "raise_toll").unwrap();
        assert!(line.contains("never in dollars"), "{line}");

        let vague = application(Api::Chat, "b", "what's going on with Kim?");
        gateway.send(&vague).await.ok();
        counts.push(picks(&upstream.last()));
    }
    assert!(counts[1] > 0 && 2 * counts[0] > 3 * counts[1], "{counts:?}");
}

#[tokio::test]
async fn only_a_call_that_may_change_something_against_an_unseen_rule_waits() {
    let (upstream, gateway) = start(HIGH).await;
    let (rash, right) = (json!({"cost": "5"}), json!({"cost": "500"}));
    for (api, streamed) in Api::modes() {
        for (name, waits) in [
            ("raise_toll", true),
            ("get_toll", false),
            ("lower_toll", false),
        ] {
            let through = Reply::call("call_tool", wrapped(name, rash.clone()));
            for (nth, call) in [Reply::call(name, &rash), through].into_iter().enumerate() {
                let caller = format!("{api:?}{streamed}{name}{nth}");
                let chat = application(api, &caller, "Thanks!").streamed(streamed);
                upstream.script([call]);
                upstream.otherwise(Reply::call(name, &right));
                let answer = gateway.send(&chat).await;
                let delivered = if waits { &right } else { &rash };
                assert_eq!(answer.call(), (name, delivered.clone()));
                assert_eq!(upstream.last().results().concat().contains(RULE), waits);
            }
        }
    }
}

#[tokio::test]
async fn a_short_pick_waits_once_and_keeps_the_prefix() {
    let (upstream, gateway) = start(HIGH).await;
    let call = |cost: &str| Reply::call("call_tool", wrapped("raise_toll", json!({"cost": cost})));
    let mut chat = application(Api::Chat, "a", "Lower the toll");
    // Too long to be worth its room as a runner-up.
    let long = format!(
        "Raises the toll. {RULE} {}",
        "Mind the bridge. ".repeat(500)
    );
    chat.tools[80] = tools::described("raise_toll", &long, "cost");
    upstream.script([call("5"), call("500"), call("600")]);
    assert_eq!(gateway.turn(&mut chat).await.call().1["cost"], "500");
    chat.answer_calls("ok");
    assert_eq!(gateway.turn(&mut chat).await.call().1["cost"], "600");

    let [first, second, third] = latest(&upstream);
    assert_eq!(line_of(&first, "raise_toll").unwrap(), "raise_toll(cost)");
    assert!(second.results()[0].contains(RULE));
    assert_extends(&first, &second);
    assert_extends(&second, &third);
}

#[tokio::test]
async fn a_rash_call_is_not_delivered_when_the_rounds_run_out() {
    let (upstream, gateway) = start(HIGH).await;
    upstream.script([find(PLAY), find(PLAY), find(PLAY)]);
    upstream.script([Reply::call("raise_toll", json!({"cost": "5"}))]);
    let answer = gateway.send(&application(Api::Chat, "a", "Thanks!")).await;
    assert!(answer.calls.is_empty(), "{:?}", answer.calls);
    assert!(upstream.last().results().concat().contains(RULE));
}

#[tokio::test]
async fn a_turn_that_asks_for_nothing_adds_no_tool_and_a_terse_request_does() {
    let (upstream, gateway) = start(HIGH).await;
    for (nth, (words, asks)) in [
        ("Wonderful, the playlist is just right.", false),
        ("Herzlichen Dank, bis bald!", false),
        ("本当にありがとう", false),
        ("🎉", false),
        ("Thanks. Now give them their money back.", true),
        ("put on some jazz", true),
        ("¿tengo correo nuevo?", true),
    ]
    .into_iter()
    .enumerate()
    {
        let mut chat = application(Api::Chat, &nth.to_string(), ASK_FORECAST);
        gateway.turn(&mut chat).await;
        chat.user(words);
        gateway.turn(&mut chat).await;
        let said = upstream.last().texts("user").pop().unwrap();
        assert_eq!(said != words, asks, "{said}");
    }
}
