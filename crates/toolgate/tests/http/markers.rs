//! Cache markers that the gateway adds, and the lifetime that it chooses.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    scenes::{latest, start},
    support::{Api, Conversation, Gateway, Reply, Seen, Upstream, tools},
};

/// Stands for the five minutes.
const SHORT_LIFE: &str = "tool_compression: {provider_overrides: {main: {cache_ttl: 3s}}}";
const PAUSE: Duration = Duration::from_millis(3100);

fn rules() -> String {
    "Answer from the handbook, and say where. ".repeat(200)
}

fn unmarked(api: Api, question: &str) -> Conversation {
    Conversation::new(api, [tools::weather()])
        .system(&rules())
        .asking(question)
}

/// Each marker's place and lifetime, as `system:5m`, `2:1h` for the third message, or `end:5m` for the request's own.
fn markers(seen: &Seen) -> Vec<String> {
    let mut places: Vec<(String, Value)> = Vec::new();
    places.extend(["tools", "system"].map(|key| (key.to_owned(), seen.json[key].clone())));
    places.extend(
        seen.messages()
            .iter()
            .enumerate()
            .map(|(at, it)| (at.to_string(), it["content"].clone())),
    );
    let mut markers = Vec::new();
    for (place, blocks) in places {
        let found = blocks
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| it.get("cache_control"));
        markers.extend(found.map(|it| format!("{place}:{}", it["ttl"].as_str().unwrap_or("5m"))));
    }
    let own = seen.json.get("cache_control");
    markers.extend(own.map(|it| format!("end:{}", it["ttl"].as_str().unwrap_or("5m"))));
    markers
}

async fn sent(upstream: &Upstream, gateway: &Gateway, chat: &mut Conversation) -> Vec<String> {
    gateway.turn(chat).await;
    chat.user("And then?");
    markers(&upstream.last())
}

#[tokio::test]
async fn a_conversation_is_marked_once_it_goes_on_and_a_one_off_only_where_another_shares_it() {
    let (upstream, gateway) = start("").await;
    let mut chat = unmarked(Api::Messages, "Hello.");
    assert!(sent(&upstream, &gateway, &mut chat).await.is_empty());
    for _ in 0..2 {
        let asked = chat.body();
        assert_eq!(sent(&upstream, &gateway, &mut chat).await, ["end:5m"]);
        assert_eq!(upstream.last().json["messages"], asked["messages"]);
    }
    let calls = (0..12).map(|it| json!({"type": "tool_use", "id": format!("c{it}"), "name": "get_weather", "input": {}}));
    let results = (0..12).map(
        |it| json!({"type": "tool_result", "tool_use_id": format!("c{it}"), "content": "Dry."}),
    );
    let mut body = chat.body();
    gateway.turn(&mut chat).await;
    body["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "content": Vec::from_iter(calls)}),
        json!({"role": "user", "content": Vec::from_iter(results)}),
    ]);
    chat.set("messages", body["messages"].take());
    gateway.send(&chat).await.ok();
    assert_eq!(markers(&upstream.last()), ["6:5m", "end:5m"]);

    let mut other = unmarked(Api::Messages, "Good day.");
    assert_eq!(sent(&upstream, &gateway, &mut other).await, ["system:5m"]);
    assert_eq!(
        sent(&upstream, &gateway, &mut other).await,
        ["system:5m", "end:5m"]
    );
    let mut stranger = unmarked(Api::Messages, "Hello.").header("x-api-key", "another");
    assert!(sent(&upstream, &gateway, &mut stranger).await.is_empty());
}

#[tokio::test]
async fn an_empty_result_leaves_the_marker_to_what_is_before_it() {
    let (upstream, gateway) = start("").await;
    let mut chat = unmarked(Api::Chat, "Hello.").model("anthropic/claude-sonnet-5");
    upstream.script([Reply::call("get_weather", json!({"city": "Oslo"}))]);
    gateway.turn(&mut chat).await;
    chat.answer_calls("");
    assert_eq!(sent(&upstream, &gateway, &mut chat).await, ["1:5m"]);
}

#[tokio::test]
async fn examples_in_a_one_off_and_a_prompt_that_keeps_changing_are_not_written() {
    let (upstream, gateway) = start("").await;
    for (question, expected) in [
        ("Two?", &[][..]),
        ("Three?", &["1:5m"]),
        ("Four?", &["1:5m"]),
    ] {
        let mut chat = unmarked(Api::Messages, "One?");
        chat.assistant("1");
        chat.user(question);
        assert_eq!(sent(&upstream, &gateway, &mut chat).await, expected);
    }
    let mut chat = unmarked(Api::Messages, "What time is it?");
    for second in 10..14 {
        chat.set("system", format!("It is 12:00:{second}. {}", rules()));
        assert!(sent(&upstream, &gateway, &mut chat).await.is_empty());
        chat.user(&format!("Second {second}."));
    }
}

#[tokio::test]
async fn markers_are_added_only_where_they_count_and_are_wanted() {
    for (config, api, model, is_marked) in [
        ("", Api::Chat, "anthropic/claude-sonnet-5", true),
        ("", Api::Chat, "gpt-5.5", false),
        (
            "tool_compression: {prompt_cache: keep}",
            Api::Messages,
            "m",
            false,
        ),
        ("tool_compression: {level: low}", Api::Messages, "m", false),
        (
            "providers: {main: {base_url: '{upstream}', api: chat}}",
            Api::Messages,
            "anthropic/claude-sonnet-5",
            true,
        ),
        (
            "providers: {main: {base_url: '{upstream}', api: chat}}",
            Api::Messages,
            "claude-sonnet-5",
            false,
        ),
    ] {
        let (upstream, gateway) = start(config).await;
        let mut chat = unmarked(api, "Hello.").model(model);
        sent(&upstream, &gateway, &mut chat).await;
        let markers = sent(&upstream, &gateway, &mut chat).await;
        assert_eq!(markers.len(), usize::from(is_marked), "{config} {model}");
    }
}

#[tokio::test]
async fn a_client_s_markers_are_lengthened_after_a_pause_that_an_hour_would_have_spanned() {
    let (upstream, gateway) = start(SHORT_LIFE).await;
    let marker = json!({"type": "ephemeral"});
    let system = json!([{"type": "text", "text": rules(), "cache_control": marker}]);
    let mut chat = unmarked(Api::Messages, "Hello.")
        .with("system", system)
        .with("cache_control", marker.clone());
    chat.tools[0]["cache_control"] = marker;
    assert_eq!(
        sent(&upstream, &gateway, &mut chat).await,
        ["tools:5m", "system:5m", "end:5m"]
    );
    tokio::time::sleep(PAUSE).await;
    for _ in 0..2 {
        assert_eq!(
            sent(&upstream, &gateway, &mut chat).await,
            ["tools:1h", "system:1h", "end:1h"]
        );
    }
    let labels = [("action", "lengthened")];
    gateway
        .wait_for_metric("toolgate_cache_control_total", &labels, 2.0)
        .await;
}

#[tokio::test]
async fn a_caller_whose_conversations_pause_begins_the_next_with_the_hour() {
    let (upstream, gateway) = start(SHORT_LIFE).await;
    let marked =
        |text| unmarked(Api::Messages, text).with("cache_control", json!({"type": "ephemeral"}));
    for text in ["One.", "Two."] {
        let mut chat = marked(text);
        assert_eq!(sent(&upstream, &gateway, &mut chat).await, ["end:5m"]);
        tokio::time::sleep(PAUSE).await;
        sent(&upstream, &gateway, &mut chat).await;
    }
    let mut subagent = marked("Three.");
    subagent.tools.pop();
    let stranger = marked("Four.").header("x-api-key", "another");
    for (mut chat, expected) in [
        (subagent, "end:5m"),
        (stranger, "end:5m"),
        (marked("Five."), "end:1h"),
    ] {
        assert_eq!(sent(&upstream, &gateway, &mut chat).await, [expected]);
    }
}

#[tokio::test]
async fn an_upstream_that_refuses_our_markers_gets_the_client_s_request_from_then_on() {
    for words in [
        "cache_control: Extra inputs are not permitted",
        "content must be a string",
    ] {
        let (upstream, gateway) = start("").await;
        let mut chat = unmarked(Api::Chat, "Hello.").model("claude-sonnet-5");
        sent(&upstream, &gateway, &mut chat).await;
        upstream.script([Reply::error(400, words)]);
        sent(&upstream, &gateway, &mut chat).await;
        sent(&upstream, &gateway, &mut chat).await;
        let counts = latest::<3>(&upstream).map(|seen| markers(&seen).len());
        assert_eq!(counts, [1, 0, 0]);
    }
}

#[tokio::test]
async fn a_pause_within_the_lifetime_that_a_request_names_does_not_prune() {
    let config = "tool_compression: {level: high, provider_overrides: {main: {cache_ttl: 1ms}}}";
    let hour = json!({"type": "ephemeral", "ttl": "1h"});
    for (api, key, value, is_kept) in [
        (Api::Messages, "cache_control", hour, true),
        (
            Api::Responses,
            "prompt_cache_options",
            json!({"ttl": "30m"}),
            true,
        ),
        (Api::Chat, "prompt_cache_retention", json!("24h"), true),
        (Api::Chat, "seed", json!(1), false),
    ] {
        let (_upstream, gateway) = start(config).await;
        let mut chat = Conversation::new(api, tools::catalog()).with(key, value);
        for _ in 0..7 {
            chat.user(&format!(
                "Check the weather forecast.{}",
                " log".repeat(3000)
            ));
            gateway.turn(&mut chat).await;
            tokio::time::sleep(Duration::from_millis(3)).await;
        }
        let pruned = gateway
            .metric("toolgate_cache_breaks_total", &[("reason", "prune")])
            .await;
        assert_eq!(pruned == 0.0, is_kept, "{key}");
    }
}
