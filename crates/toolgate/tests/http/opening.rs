//! One opening for all of an agent's conversations, and hiding only where it pays.

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{Api, Conversation, Reply, Seen, assert_extends, list, tools};

/// An agent's request: a shell beside the catalogue, and a long system text that is cached.
pub fn agent(api: Api, question: &str) -> Conversation {
    let system = "Work with care. ".repeat(400);
    let tools = tools::catalog().into_iter().chain([tools::bash()]);
    let chat = Conversation::new(api, tools)
        .system(&system)
        .asking(question);
    let chat = chat.header("authorization", &format!("Bearer {api:?}"));
    match api {
        Api::Messages => chat.with("cache_control", json!({"type": "ephemeral"})),
        _ => chat,
    }
}

fn high(keys: &str) -> String {
    format!("tool_compression: {{level: high, {keys}}}")
}

fn last_user_text(seen: &Seen) -> String {
    seen.texts("user").pop().unwrap()
}

#[tokio::test]
async fn conversations_share_their_tools_and_picks_stand_before_the_users_words() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        gateway.send(&agent(api, ASK_FORECAST)).await.ok();
        let mut chat = agent(api, ASK_REFUND).streamed(streamed);
        upstream.script([call_refund()]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;

        let [other, first, second, third] = latest(&upstream);
        assert_eq!(first.tool_names(), ["bash", "find_tools", "call_tool"]);
        assert_eq!(
            (other.tools(), other.system()),
            (first.tools(), first.system())
        );
        assert!(is_late(&first, REFUND) && is_late(&third, PLAY));
        for (seen, words) in [(&first, ASK_REFUND), (&third, ASK_PLAY)] {
            let text = last_user_text(seen);
            assert!(
                text.ends_with(&format!("\n\n{words}")) && text.contains("To use one"),
                "{text}"
            );
        }
        assert_extends(&first, &second);
        assert_extends(&second, &third);
    }
}

#[tokio::test]
async fn picks_are_listed_where_that_loses_nothing_or_is_asked_for() {
    let uncached = "provider_overrides: {main: {supports_prompt_caching: false}}";
    let unmarked = agent(Api::Messages, ASK_FORECAST).with("cache_control", Value::Null);
    let for_group = "model_group_overrides: {default: {first_picks: tools}}";
    for (keys, chat, is_listed) in [
        ("", forecast_chat(Api::Chat, false), true),
        ("prompt_cache: keep", unmarked.clone(), true),
        ("", unmarked, false),
        (uncached, agent(Api::Chat, ASK_FORECAST), true),
        (for_group, agent(Api::Chat, ASK_FORECAST), true),
        (
            "first_picks: message",
            forecast_chat(Api::Chat, false),
            false,
        ),
    ] {
        let (upstream, gateway) = start(&high(keys)).await;
        gateway.send(&chat).await.ok();
        let seen = upstream.last();
        assert_eq!(
            (listed(&seen).contains(&FORECAST), is_late(&seen, FORECAST)),
            (is_listed, !is_listed),
            "{keys}"
        );
    }
}

#[tokio::test]
async fn what_stands_before_the_users_words_keeps_its_bytes_and_its_marker() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = agent(Api::Messages, "");
    let marker = json!({"type": "ephemeral"});
    let text = "<system-reminder>The project's notes.</system-reminder>";
    let shared = json!({"type": "text", "text": text, "cache_control": marker});
    chat.messages[0]["content"] =
        json!([shared, {"type": "text", "text": ASK_REFUND, "cache_control": marker}]);
    gateway.send(&chat).await.ok();
    let sent = &upstream.last().json["messages"][0]["content"];
    assert!(sent[0] == shared && sent[1]["cache_control"] == marker);
    assert!(sent[1]["text"].as_str().unwrap().contains(REFUND));
}

#[tokio::test]
async fn a_marker_on_a_hidden_tool_moves_to_the_end_of_the_shared_list() {
    let (upstream, gateway) = start(HIGH).await;
    let mut body = forecast_chat(Api::Messages, false).body();
    body["tools"][79]["cache_control"] = json!({"type": "ephemeral"});
    gateway
        .post("/v1/messages")
        .json(&body)
        .send()
        .await
        .unwrap();
    let seen = upstream.last();
    assert_eq!(seen.tool_names(), ["find_tools", "call_tool"]);
    assert_eq!(
        seen.tools()[1]["cache_control"],
        body["tools"][79]["cache_control"]
    );
}

#[tokio::test]
async fn an_agents_turn_with_no_convincing_match_gets_fewer_picks() {
    let (upstream, gateway) = start(HIGH).await;
    let mut sizes = Vec::new();
    for has_shell in [true, false] {
        let mut chat = agent(
            Api::Chat,
            "Tidy the parser, list what you get, and update or add tests.",
        );
        chat.tools.truncate(80 + usize::from(has_shell));
        gateway.send(&chat).await.ok();
        sizes.push(last_user_text(&upstream.last()).lines().count());
    }
    assert!(sizes[0] < sizes[1], "{sizes:?}");
}

#[tokio::test]
async fn a_side_request_shares_the_prefix_and_gets_no_definitions() {
    let (upstream, gateway) = start(HIGH).await;
    for api in Api::ALL {
        let mut chat = agent(api, ASK_FORECAST);
        upstream.script([find(PLAY)]);
        gateway.turn(&mut chat).await;
        let before = upstream.last();
        let compaction = "Write a summary of this conversation. Mention each refund of a charge.";
        let sides = [
            (
                compaction,
                chat.clone().header("x-openai-subagent", "compact"),
            ),
            (ASK_REFUND, chat.clone().tool_choice("none")),
        ];
        for (text, side) in sides {
            gateway.send(&side.asking(text)).await.ok();
            assert_extends(&before, &upstream.last());
            assert_eq!(last_user_text(&upstream.last()), text);
        }
        gateway
            .send(&chat.asking("Now refund the charge."))
            .await
            .ok();
        assert_extends(&before, &upstream.last());
        assert!(is_late(&upstream.last(), REFUND));
    }
}

#[tokio::test]
async fn nothing_is_hidden_where_that_would_cost_more_unless_the_user_sets_a_limit() {
    let mut small = agent(Api::Chat, ASK_FORECAST);
    small.tools.truncate(22);
    let mut deferring = agent(Api::Messages, ASK_FORECAST).body();
    for tool in &mut deferring["tools"].as_array_mut().unwrap()[10..80] {
        tool["defer_loading"] = true.into();
    }
    let (upstream, gateway) = start(HIGH).await;
    for (api, body) in [(Api::Chat, small.body()), (Api::Messages, deferring)] {
        let response = gateway.post(api.path()).json(&body).send().await.unwrap();
        assert_eq!(response.headers()["x-toolgate-hiding"], "costs-more");
        assert_eq!(upstream.last().tools().len(), list(&body["tools"]).len());
    }
    for keys in [
        "semantic_retrieval: {top_k: 3}",
        "semantic_retrieval: {token_budget: 300}",
        "provider_overrides: {main: {supports_prompt_caching: false}}",
    ] {
        assert!(gateway.reload(&high(keys)).await);
        assert_eq!(
            gateway.send(&small).await.header("x-toolgate-hiding"),
            None,
            "{keys}"
        );
        assert!(upstream.last().tools().len() < 15, "{keys}");
    }
}

#[tokio::test]
async fn common_names_are_core_only_in_an_agents_set() {
    let (upstream, gateway) = start(HIGH).await;
    for is_agent in [false, true] {
        let mut chat = forecast_chat(Api::Chat, false);
        chat.tools
            .push(tools::described("grep", "Finds lines.", "pattern"));
        chat.tools.extend(is_agent.then(tools::bash));
        gateway.send(&chat).await.ok();
        assert_eq!(listed(&upstream.last()).contains(&"grep"), is_agent);
    }
}

#[tokio::test]
async fn json_results_lose_their_whitespace_but_not_files_or_a_core_tools() {
    let (upstream, gateway) = start("tool_compression: {tool_results: minify}").await;
    let spaced = "{\n  \"a b\": [1.0, 1e3],\n  \"c\": \"\\u00e9\"\n}";
    let minified = r#"{"a b":[1.0,1e3],"c":"\u00e9"}"#;
    for api in Api::ALL {
        for (name, argument, result, sent) in [
            (FORECAST, "city", spaced, minified),
            (FORECAST, "city", "{ not: json }", "{ not: json }"),
            ("bash", "line", spaced, spaced),
            ("mcp__disk__read_text", "name", spaced, spaced),
            ("mcp__disk__get", "filePath", spaced, spaced),
        ] {
            let tools = [tools::described(name, "Does it.", argument)];
            let mut chat = Conversation::new(api, tools).asking("Go.");
            upstream.script([Reply::call(name, json!({argument: "x"}))]);
            gateway.turn(&mut chat).await;
            chat.answer_calls(result);
            gateway.turn(&mut chat).await;
            chat.user("Thanks.");
            gateway.turn(&mut chat).await;
            let [second, third] = latest(&upstream);
            assert_eq!(second.results(), [sent], "{api:?} {name}");
            assert_extends(&second, &third);
        }
    }
}

#[tokio::test]
async fn tools_that_are_named_are_offered_and_found_whatever_the_limit() {
    let (upstream, gateway) = start(&high("semantic_retrieval: {top_k: 1}")).await;
    let names: Vec<Value> = tools::catalog().into_iter().step_by(9).collect();
    let names: Vec<&str> = names
        .iter()
        .map(|it| it["function"]["name"].as_str().unwrap())
        .collect();
    gateway
        .send(&agent(Api::Chat, &format!("Use {}.", names.join(", "))))
        .await
        .ok();
    assert!(names.iter().all(|name| is_late(&upstream.last(), name)));
    upstream.script([Reply::call("find_tools", json!({"query": names.join(" ")}))]);
    gateway.send(&agent(Api::Chat, "Go.")).await.ok();
    assert!(
        names
            .iter()
            .all(|name| upstream.last().results()[0].contains(name))
    );
}

#[tokio::test]
async fn a_later_pick_stands_before_the_users_words_with_how_to_call_it_in_every_format() {
    for (format, usage) in [
        ("native", "call call_tool with"),
        ("xml_tools", "reply with only <tool_call>"),
        ("prompt", "reply with only <tool_call>"),
    ] {
        let group = format!("model_groups: {{all: {{models: ['*'], tool_format: {format}}}}}");
        let (upstream, gateway) = start(&format!("{HIGH}\n{group}")).await;
        for (api, streamed) in Api::modes() {
            let mut chat = forecast_chat(api, streamed);
            gateway.turn(&mut chat).await;
            chat.user(ASK_REFUND);
            gateway.turn(&mut chat).await;
            let text = last_user_text(&upstream.last());
            let (tools, words) = text.rsplit_once("\n\n").unwrap();
            let tools = tools.trim_end_matches("\n\nMy request:");
            let (signatures, last_line) = tools.rsplit_once('\n').unwrap();
            assert_eq!(words, ASK_REFUND, "{format} {api:?}");
            assert!(signatures.contains(REFUND) && last_line.contains(usage));
        }
    }
}
