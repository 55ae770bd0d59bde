//! What stays the same from one request of a conversation to the next.

use serde_json::json;

use crate::scenes::*;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, assert_extends, tools};

/// A call that the client answers, and the model's closing words.
async fn act(upstream: &Upstream, gateway: &Gateway, chat: &mut Conversation, call: Reply) {
    upstream.script([call]);
    gateway.turn(chat).await;
    chat.answer_calls("ok");
    gateway.turn(chat).await;
}

/// Calls the forecast tool `count` times in one user turn.
async fn keep_calling(
    upstream: &Upstream,
    gateway: &Gateway,
    chat: &mut Conversation,
    count: usize,
    result: &str,
) {
    for _ in 0..count {
        upstream.script([call_forecast()]);
        gateway.turn(chat).await;
        chat.answer_calls(result);
    }
}

#[tokio::test]
async fn later_tools_ride_in_the_conversation_and_the_prefix_holds_across_a_restart_and_a_reload() {
    for api in Api::ALL {
        let (upstream, mut gateway) = start(HIGH).await;
        let mut chat = forecast_chat(api, true).system("Be brief.");
        act(&upstream, &gateway, &mut chat, call_forecast()).await;
        chat.user(ASK_REFUND);
        act(&upstream, &gateway, &mut chat, call_refund()).await;
        gateway.restart_afresh().await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;
        assert!(gateway.reload("tool_compression: {level: low}").await);
        chat.user("Thanks.");
        assert_eq!(
            gateway.turn(&mut chat).await.header("x-toolgate-level"),
            Some("high")
        );

        let requests = upstream.requests();
        requests
            .windows(2)
            .for_each(|pair| assert_extends(&pair[0], &pair[1]));
        let last = upstream.last();
        assert!(is_late(&last, REFUND) && is_late(&last, PLAY) && !is_late(&last, FORECAST));
        assert_eq!(last.calls()[1].json(), wrapped(REFUND, refund_arguments()));
        assert_eq!(last.system(), "Be brief.");
    }
}

#[tokio::test]
async fn losing_a_hidden_round_leaves_a_history_that_stands_on_its_own() {
    for api in Api::ALL {
        let (upstream, mut gateway) = start(HIGH).await;
        let mut chat = forecast_chat(api, false);
        upstream.script([find(REFUND), call_refund()]);
        gateway.turn(&mut chat).await;
        gateway.restart_afresh().await;
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        assert!(listed(&upstream.last()).contains(&REFUND));
        assert_eq!(upstream.last().calls().len(), 1);
    }
}

#[tokio::test]
async fn branches_and_edits_keep_what_they_share() {
    let (upstream, gateway) = start(HIGH).await;
    let mut trunk = forecast_chat(Api::Chat, false);
    upstream.script([find("mcp__mail__send_email")]);
    gateway.turn(&mut trunk).await;
    let shared = upstream.last();
    let (mut refund, mut play) = (trunk.clone(), trunk);
    for (branch, question) in [(&mut refund, ASK_REFUND), (&mut play, ASK_PLAY)] {
        branch.user(question);
        gateway.turn(branch).await;
        assert_extends(&shared, &upstream.last());
    }
    let [asked_refund, asked_play] = latest(&upstream);
    assert!(!is_late(&asked_play, REFUND));
    refund.user("Thanks.");
    gateway.turn(&mut refund).await;
    assert_extends(&asked_refund, &upstream.last());
}

#[tokio::test]
async fn a_regenerated_reply_does_not_inherit_the_hidden_rounds_of_the_first() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    upstream.script([find(REFUND)]);
    gateway.send(&chat).await.ok();
    gateway.turn(&mut chat).await;
    chat.user("Thanks.");
    gateway.turn(&mut chat).await;
    assert!(upstream.last().calls().is_empty());
}

#[tokio::test]
async fn a_compacted_history_is_offered_the_tools_that_it_still_calls() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    upstream.script([find(REFUND), call_refund()]);
    gateway.turn(&mut chat).await;
    chat.answer_calls("ok");
    chat.messages[0] = json!({"role": "user", "content": "Summary of the work so far: music."});
    gateway.turn(&mut chat).await;
    assert!(listed(&upstream.last()).contains(&REFUND));
    assert_eq!(upstream.last().calls()[0].name, REFUND);
}

#[tokio::test]
async fn state_is_kept_apart_by_caller_id_and_opening_but_not_by_later_system_messages() {
    let (upstream, gateway) = start(HIGH).await;
    let opening = |key: &str, id: &str, question: &str| {
        let chat = Conversation::new(Api::Chat, tools::catalog()).system("You help.");
        chat.header("authorization", key)
            .header("x-session-id", id)
            .asking(question)
    };
    upstream.script([find(REFUND)]);
    gateway
        .send(&opening("Bearer a", "1", ASK_FORECAST))
        .await
        .ok();
    for (key, id, question, is_same) in [
        ("Bearer b", "1", ASK_FORECAST, false),
        ("Bearer a", "2", ASK_FORECAST, false),
        ("Bearer a", "1", ASK_PLAY, false),
        ("Bearer a", "1", ASK_FORECAST, true),
    ] {
        let mut chat = opening(key, id, question);
        chat.assistant(Upstream::DEFAULT_TEXT);
        chat.messages
            .push(json!({"role": "system", "content": "A reminder."}));
        chat.user("Thanks.");
        gateway.send(&chat).await.ok();
        assert_eq!(
            !upstream.last().calls().is_empty(),
            is_same,
            "{key} {id} {question}"
        );
    }
}

#[tokio::test]
async fn a_catalogue_may_change_midway() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    keep_calling(&upstream, &gateway, &mut chat, 1, "A new toolset is on.").await;
    chat.tools
        .retain(|tool| tool["function"]["name"] != "mcp__weather__get_climate");
    chat.tools.push(tools::nested());
    gateway.turn(&mut chat).await;
    let [before, after] = latest(&upstream);
    assert!(before.text().contains("get_climate") && !after.text().contains("get_climate"));
    assert_eq!(after.tool_names().last(), Some(&"ship_order"));
    chat.user("Thanks.");
    gateway.turn(&mut chat).await;
    assert_extends(&after, &upstream.last());
}

#[tokio::test]
async fn naming_a_late_tool_lists_it_once_and_counts_a_cache_break() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    gateway.turn(&mut chat).await;
    chat.user(ASK_REFUND);
    act(&upstream, &gateway, &mut chat, call_refund()).await;
    chat.user("Once more.");
    let mut chat = chat.tool_choice(REFUND);
    act(
        &upstream,
        &gateway,
        &mut chat,
        Reply::call(REFUND, refund_arguments()),
    )
    .await;
    let [forced, after] = latest(&upstream);
    assert_eq!(forced.tool_names().last(), Some(&REFUND));
    assert_eq!(forced.calls()[0].name, "call_tool");
    assert_extends(&forced, &after);
    assert_eq!(
        gateway
            .metric("toolgate_cache_breaks_total", &[("reason", "tool_choice")])
            .await,
        1.0
    );
}

#[tokio::test]
async fn without_cache_placement_each_turn_selects_afresh() {
    let (upstream, gateway) =
        start("tool_compression: {level: high, cache_placement: false}").await;
    let mut chat = forecast_chat(Api::Chat, false);
    act(&upstream, &gateway, &mut chat, call_forecast()).await;
    chat.user(ASK_REFUND);
    gateway.turn(&mut chat).await;
    let seen = upstream.last();
    assert!(
        listed(&seen).contains(&REFUND)
            && listed(&seen).contains(&FORECAST)
            && !is_late(&seen, REFUND)
    );
}

#[tokio::test]
async fn state_expires() {
    let (upstream, gateway) = start(&format!("{HIGH}\nstate: {{ttl: 1s}}")).await;
    let mut chat = forecast_chat(Api::Chat, false);
    upstream.script([find(REFUND)]);
    gateway.turn(&mut chat).await;
    // The last write may come a quarter of a second late, and its expiry is rounded up to a second.
    tokio::time::sleep(std::time::Duration::from_millis(2800)).await;
    chat.user("Thanks.");
    gateway.turn(&mut chat).await;
    assert!(upstream.last().calls().is_empty());
}

fn pruning(more: &str, provider: &str) -> String {
    let pruning = "pruning: {enabled: true, min_requests: 3, always_include: ['*play_*']}";
    format!("tool_compression: {{{pruning}, provider_overrides: {{main: {{{provider}}}}}, {more}}}")
}

#[tokio::test]
async fn unused_tools_are_pruned_after_enough_requests_and_stay_pruned() {
    let (upstream, gateway) =
        start(&pruning("level: medium", "supports_prompt_caching: false")).await;
    let mut chat = forecast_chat(Api::Chat, false);
    chat.tools.push(tools::bash());
    keep_calling(&upstream, &gateway, &mut chat, 5, "ok").await;
    let counts: Vec<usize> = upstream
        .requests()
        .iter()
        .map(|seen| seen.tools().len())
        .collect();
    assert_eq!(counts, [81, 81, 81, 3, 3]);
    assert_eq!(upstream.last().tool_names(), ["bash", PLAY, FORECAST]);
    assert_eq!(
        gateway
            .metric("toolgate_tool_compression_tools_pruned", &[])
            .await,
        78.0
    );
}

#[tokio::test]
async fn pruned_tools_stay_findable_with_disclosure() {
    let yaml = pruning(
        "level: high, semantic_retrieval: {enabled: false}",
        "supports_prompt_caching: false",
    );
    let (upstream, gateway) = start(&yaml).await;
    let mut chat = forecast_chat(Api::Chat, true);
    keep_calling(&upstream, &gateway, &mut chat, 3, "ok").await;
    upstream.script([find(REFUND), call_refund()]);
    assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
    assert_eq!(listed(&upstream.last()), [PLAY, FORECAST]);
    chat.answer_calls("ok");
    gateway.turn(&mut chat).await;
    let [before, after] = latest(&upstream);
    assert_extends(&before, &after);
}

#[tokio::test]
async fn a_cached_prompt_is_pruned_only_when_the_prices_or_an_expired_cache_say_so() {
    let long_result = "word ".repeat(4000);
    for (provider, result, is_pruned) in [
        ("", long_result.as_str(), false),
        ("", "ok", true),
        (
            "cache_read_price: 0.9, cache_write_price: 1",
            &long_result,
            true,
        ),
        ("cache_ttl: 1ms", &long_result, true),
    ] {
        let (upstream, gateway) = start(&pruning("level: medium", provider)).await;
        let mut chat = forecast_chat(Api::Chat, false);
        keep_calling(&upstream, &gateway, &mut chat, 3, result).await;
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        gateway.turn(&mut chat).await;
        assert_eq!(
            upstream.last().tools().len() < 80,
            is_pruned,
            "{provider} with {} bytes",
            result.len()
        );
    }
}

#[tokio::test]
async fn conversations_that_open_alike_each_keep_their_own_prefix() {
    let (upstream, gateway) = start(HIGH).await;
    let (mut first, mut second) = (
        forecast_chat(Api::Chat, false),
        forecast_chat(Api::Chat, false),
    );
    upstream.script([
        find(REFUND),
        call_refund(),
        find(PLAY),
        Reply::text("Shall I play it?"),
    ]);
    gateway.turn(&mut first).await;
    gateway.turn(&mut second).await;
    let [_, mut first_sent, _, mut second_sent] = latest(&upstream);
    first.answer_calls("ok");
    for _ in 0..2 {
        for (chat, sent) in [
            (&mut first, &mut first_sent),
            (&mut second, &mut second_sent),
        ] {
            chat.user("Go on.");
            gateway.turn(chat).await;
            assert_extends(&std::mem::replace(sent, upstream.last()), &upstream.last());
        }
    }
}

#[tokio::test]
async fn hidden_rounds_return_only_before_their_own_reply_and_beside_our_tools() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    let mut unrelated = chat.clone();
    upstream.script([find(REFUND)]);
    gateway.turn(&mut chat).await;
    unrelated.assistant("Another answer.");
    let mut shrunk = chat.clone();
    shrunk.tools.truncate(2);
    for (mut chat, rounds) in [(unrelated, 0), (chat, 1), (shrunk, 0)] {
        chat.user("Thanks.");
        gateway.send(&chat).await.ok();
        assert_eq!(upstream.last().calls().len(), rounds);
    }
}

#[tokio::test]
async fn branches_that_run_at_once_both_keep_their_hidden_rounds() {
    let ((upstream, gateway), gate) = (start(HIGH).await, crate::support::Gate::default());
    let mut slow = forecast_chat(Api::Chat, true);
    gateway.turn(&mut slow).await;
    let mut quick = slow.clone();
    slow.user("One way.");
    quick.user("Another way.");
    upstream.script([
        find(REFUND),
        Reply::text("Slow").and_wait(&gate),
        find(PLAY),
    ]);
    let mut open = gateway.open(&slow).await;
    open.until_text("Slow").await;
    gateway.turn(&mut quick).await;
    gate.open();
    slow.record(&open.finish().await);
    for mut branch in [slow, quick] {
        branch.user("Thanks.");
        gateway.send(&branch).await.ok();
        assert_eq!(upstream.last().calls().len(), 1);
    }
}

#[tokio::test]
async fn an_opening_with_no_text_still_fixes_the_tools() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    chat.messages[0]["content"] = json!([{"type": "image_url", "image_url": {"url": "data:,"}}]);
    gateway.turn(&mut chat).await;
    chat.user(ASK_REFUND);
    gateway.turn(&mut chat).await;
    let [first, second] = latest(&upstream);
    assert_extends(&first, &second);
    assert!(is_late(&second, REFUND));
}
