//! What is particular to Responses and Messages.

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{Answer, Api, Conversation, Reply, assert_extends, list, tools};

fn thinking_chat(streamed: bool) -> Conversation {
    forecast_chat(Api::Messages, streamed).with(
        "thinking",
        json!({"type": "enabled", "budget_tokens": 1024}),
    )
}

/// A Responses request whose catalogue is one namespace for each of the fixture's, and three tools of other kinds.
fn namespaced(question: &str) -> Value {
    let namespace = |tools: &[Value]| {
        let members = tools.iter().map(|tool| {
            let mut member = Api::Responses.tool(tool);
            member["name"] = member["name"].as_str().unwrap().rsplit("__").next().into();
            member["parameters"]["$comment"] = "generated".into();
            member
        });
        let name = tools[0]["function"]["name"]
            .as_str()
            .unwrap()
            .rsplit_once("__")
            .unwrap()
            .0;
        json!({"type": "namespace", "name": format!("{name}__"), "description": "Tools.", "tools": members.collect::<Vec<_>>()})
    };
    let others = [
        json!({"type": "web_search"}),
        json!({"type": "custom", "name": "patch"}),
        json!({"type": "mcp", "server_label": "s"}),
    ];
    json!({"model": "m", "input": question, "tools": tools::catalog().chunks(10).map(namespace).chain(others).collect::<Vec<_>>()})
}

#[tokio::test]
async fn a_stored_history_carries_its_selection_and_hidden_rounds() {
    let (upstream, gateway) = start(HIGH).await;
    for streamed in [false, true] {
        let mut chat = forecast_chat(Api::Responses, streamed).chained();
        let mixed = call_refund().and_call("find_tools", json!({"namespace": "mail"}));
        upstream.script([
            Reply::text("Looking.").and_call("find_tools", json!({"names": [REFUND]})),
            mixed,
        ]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        upstream.script([find("mcp__repo__create_issue")]);
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;

        let [first, _, answered, asked, _, asked_again] = latest(&upstream);
        assert!(
            [&answered, &asked, &asked_again]
                .iter()
                .all(|seen| seen.tools() == first.tools())
        );
        assert!(answered.results()[0].contains("send_email"));
        assert!(is_late(&asked, PLAY) && !is_late(&asked_again, PLAY));
    }
}

#[tokio::test]
async fn with_no_state_for_a_stored_history_nothing_is_hidden_and_the_id_still_works() {
    for streamed in [false, true] {
        let (upstream, mut gateway) = start(HIGH).await;
        let mut chat = forecast_chat(Api::Responses, streamed).chained();
        upstream.script([find(REFUND), call_refund()]);
        gateway.turn(&mut chat).await;
        gateway.restart_afresh().await;
        chat.answer_calls("ok");
        for _ in 0..2 {
            // The stored history still shows the model our own tools.
            upstream.script([call_refund()]);
            assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
            assert_eq!(upstream.last().tools().len(), 80);
            chat.answer_calls("ok");
        }
    }
}

#[tokio::test]
async fn a_providers_conversation_hides_tools_only_if_it_was_seen_from_its_start() {
    let upstream = crate::support::Upstream::start().await.lenient();
    let gateway = crate::support::Gateway::start(&upstream, HIGH).await;
    let within = |id: &str, question: &str| {
        Conversation::new(Api::Responses, tools::catalog())
            .with("conversation", id)
            .asking(question)
    };
    upstream.script([Reply::json(200, &json!({"id": "conv_new"})), find(REFUND)]);
    gateway
        .post("/v1/conversations")
        .body("{}")
        .send()
        .await
        .unwrap();
    for (id, question) in [
        ("conv_new", ASK_FORECAST),
        ("conv_new", ASK_PLAY),
        ("conv_old", ASK_FORECAST),
    ] {
        gateway.send(&within(id, question)).await.ok();
    }
    let [first, hidden, second, unknown] = latest(&upstream);
    assert_eq!(
        (list(&hidden.json["input"]).len(), hidden.results().len()),
        (1, 1),
        "the provider has stored the rest"
    );
    assert!(first.tools().len() < 80 && second.tools() == first.tools() && is_late(&second, PLAY));
    assert_eq!(unknown.tools().len(), 80);
}

#[tokio::test]
async fn namespaces_are_compressed_inside_and_calls_keep_them() {
    let (upstream, gateway) = start(HIGH).await;
    let mut body = namespaced(ASK_FORECAST);
    upstream.script([find(REFUND), call_refund()]);
    let answer = Answer::read(Api::Responses, gateway.post("/v1/responses").json(&body)).await;
    let call = &answer.ok().json["output"][0];
    assert_eq!(
        (&call["name"], &call["namespace"]),
        (&json!("refund_payment"), &json!("mcp__billing__"))
    );
    let sent = upstream.last();
    assert!(
        list(&body["tools"])[8..]
            .iter()
            .all(|other| sent.tools().contains(other))
    );
    let weather = sent
        .tools()
        .iter()
        .find(|tool| tool["name"] == "mcp__weather__")
        .unwrap()
        .to_string();
    assert!(weather.contains("\"get_forecast\"") && !weather.contains("$comment"));

    let result =
        json!({"type": "function_call_output", "call_id": call["call_id"], "output": "ok"});
    body["input"] = json!([{"role": "user", "content": ASK_FORECAST}, call, result]);
    Answer::read(Api::Responses, gateway.post("/v1/responses").json(&body))
        .await
        .ok();
    let replayed = &upstream.last().json["input"][3];
    assert_eq!(
        (&replayed["name"], replayed.get("namespace")),
        (&json!("call_tool"), None)
    );
}

#[tokio::test]
async fn a_responses_tool_stays_closed_unless_it_says_that_it_is_not_strict() {
    let yaml = "tool_compression: {minification: {remove_additional_properties: true}}";
    let (upstream, gateway) = start(yaml).await;
    let schema = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": false});
    let tools = json!([{"type": "function", "name": "a", "parameters": schema}, {"type": "function", "name": "b", "strict": false, "parameters": schema}]);
    gateway
        .post("/v1/responses")
        .json(&json!({"input": "hi", "tools": tools}))
        .send()
        .await
        .unwrap();
    let closed = |name: &str| {
        upstream
            .last()
            .schema(name)
            .get("additionalProperties")
            .is_some()
    };
    assert!(closed("a") && !closed("b"));
}

#[tokio::test]
async fn signed_thinking_meets_the_same_prompt_after_a_reload_and_a_restart() {
    let yaml = "tool_compression: {level: high, late_tools: append, pruning: {min_requests: 1}, semantic_retrieval: {frequency_weight: 0.9}}";
    let (upstream, mut gateway) = start(yaml).await;
    upstream.script([Reply::call(BALANCE, balance_arguments())]);
    gateway.send(&forecast_chat(Api::Messages, true)).await.ok();
    upstream.otherwise(Reply::reasoning("Hmm.").and_text("Done."));
    let mut chat = thinking_chat(true);
    gateway.turn(&mut chat).await;
    for (step, question) in [ASK_REFUND, ASK_PLAY, "Thanks."].into_iter().enumerate() {
        match step {
            1 => gateway.restart_afresh().await,
            2 => assert!(gateway.reload("tool_compression: {level: low}").await),
            _ => {}
        }
        chat.user(question);
        gateway.turn(&mut chat).await;
    }
    upstream.requests()[1..]
        .windows(2)
        .for_each(|pair| assert_extends(&pair[0], &pair[1]));
    assert!(
        upstream
            .requests()
            .iter()
            .all(|seen| seen.refused.is_none())
    );
}

#[tokio::test]
async fn thinking_that_lost_its_prompt_is_dropped_instead_of_failing_the_request() {
    for streamed in [false, true] {
        let (upstream, mut gateway) = start(HIGH).await;
        let call =
            Reply::reasoning("Now.").and_call("call_tool", wrapped(REFUND, refund_arguments()));
        upstream.script([
            Reply::reasoning("Hmm.").and_call("find_tools", json!({"names": [REFUND]})),
            call,
        ]);
        let mut chat = thinking_chat(streamed).header("anthropic-beta", "mine");
        gateway.turn(&mut chat).await;
        gateway.restart_afresh().await;
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user("Thanks.");
        gateway.turn(&mut chat).await;
        assert_eq!(
            upstream
                .requests()
                .iter()
                .filter(|seen| seen.refused.is_some())
                .count(),
            1
        );
        assert_eq!(upstream.last().json["thinking"]["budget_tokens"], 1024);
        assert!(
            upstream
                .last()
                .header("anthropic-beta")
                .unwrap()
                .starts_with("mine,thinking-binding")
        );
    }
}

#[tokio::test]
async fn cache_markers_keep_covering_what_they_covered() {
    let (upstream, gateway) = start("tool_compression: {level: high, first_picks: tools}").await;
    let marker = json!({"type": "ephemeral", "ttl": "1h"});
    let built_in = json!({"type": "bash_20250124", "name": "bash"});
    let mut body = forecast_chat(Api::Messages, false).body();
    body["tools"]
        .as_array_mut()
        .unwrap()
        .insert(0, built_in.clone());
    (
        body["tools"][10]["cache_control"],
        body["tools"][80]["cache_control"],
    ) = (marker.clone(), marker.clone());
    let question = json!({"role": "user", "content": [{"type": "text", "text": ASK_REFUND, "cache_control": marker}]});
    body["messages"]
        .as_array_mut()
        .unwrap()
        .extend([json!({"role": "assistant", "content": "Sunny."}), question]);
    Answer::read(Api::Messages, gateway.post("/v1/messages").json(&body))
        .await
        .ok();

    let seen = upstream.last();
    let marked: Vec<usize> = (0..)
        .zip(seen.tools())
        .filter(|(_, tool)| tool["cache_control"] == marker)
        .map(|it| it.0)
        .collect();
    let weather = seen
        .tool_names()
        .iter()
        .rposition(|name| name.contains("weather"))
        .unwrap();
    assert_eq!(marked, [weather, seen.tools().len() - 1]);
    assert_eq!(seen.tools()[0], built_in);
    let block = &seen.json["messages"][2]["content"][0];
    assert!(block["cache_control"] == marker && block["text"].as_str().unwrap().contains(REFUND));
}

#[tokio::test]
async fn counting_tokens_counts_what_would_be_sent() {
    let (upstream, gateway) = start(HIGH).await;
    let body = Conversation::new(Api::Messages, tools::catalog())
        .asking(ASK_FORECAST)
        .body();
    upstream.script([Reply::json(200, &json!({"input_tokens": 7}))]);
    for path in ["/v1/messages/count_tokens?beta=true", "/v1/messages"] {
        let request = gateway
            .post(path)
            .header("x-api-key", "k")
            .header("anthropic-version", "2023-06-01");
        assert_eq!(request.json(&body).send().await.unwrap().status(), 200);
    }
    let [counted, sent] = latest(&upstream);
    assert!(counted.path.starts_with("/v1/messages/count_tokens") && counted.body == sent.body);
    assert_eq!(
        (sent.header("x-api-key"), sent.header("anthropic-version")),
        (Some("k"), Some("2023-06-01"))
    );
}

#[tokio::test]
async fn tools_that_the_client_defers_stay_deferred_and_whole() {
    let (upstream, gateway) = start(HIGH).await;
    for api in [Api::Responses, Api::Messages] {
        let mut body = forecast_chat(api, false).body();
        body["tools"][79]["defer_loading"] = true.into();
        Answer::read(api, gateway.post(api.path()).json(&body))
            .await
            .ok();
        let deferred = upstream.last().tool("mcp__billing__get_tax_report").clone();
        assert_eq!(
            (&deferred["defer_loading"], &deferred["description"]),
            (&json!(true), &body["tools"][79]["description"])
        );
    }
}

#[tokio::test]
async fn a_providers_tool_search_stands_in_for_ours() {
    let (upstream, gateway) = start(
        "tool_compression: {level: high, provider_overrides: {main: {supports_tool_search: true}}}",
    )
    .await;
    for api in [Api::Responses, Api::Messages] {
        let mut chat = forecast_chat(api, true);
        gateway.turn(&mut chat).await;
        chat.user(ASK_REFUND);
        upstream.script([Reply::call(REFUND, refund_arguments())]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        let [first, second, third] = latest(&upstream);
        assert_extends(&first, &second);
        assert_extends(&second, &third);
        assert_eq!(first.tools().len(), 81);
        assert!(
            first.text().contains("\"tool_search")
                && !third.text().contains("call_tool")
                && !is_late(&third, REFUND)
        );
        assert!(
            first.tool(REFUND)["defer_loading"] == true
                && first.tool(FORECAST).get("defer_loading").is_none()
        );
    }
    gateway.send(&forecast_chat(Api::Chat, false)).await.ok();
    assert!(
        upstream.last().tool_names().contains(&"find_tools"),
        "Chat has no tool search"
    );
}

#[tokio::test]
async fn a_responses_server_that_only_sends_its_ending_and_a_done_line_is_understood() {
    let (upstream, gateway) = start(HIGH).await;
    let ending = |name: &str, arguments: Value| {
        let item = json!({"type": "function_call", "call_id": name, "name": name, "arguments": arguments.to_string()});
        let event =
            json!({"type": "response.completed", "response": {"id": name, "output": [item]}});
        Reply::sse([format!("data: {event}\n\ndata: [DONE]\n\n")])
    };
    upstream.script([
        ending("find_tools", json!({"names": [REFUND]})),
        ending("call_tool", wrapped(REFUND, refund_arguments())),
    ]);
    let request = gateway
        .post("/v1/responses")
        .json(&forecast_chat(Api::Responses, true).body());
    let body = request.send().await.unwrap().text().await.unwrap();
    assert!(
        body.contains(REFUND) && !body.contains("find_tools"),
        "{body}"
    );
    assert_eq!(
        body.find("data: [DONE]"),
        Some(body.len() - "data: [DONE]\n\n".len())
    );
}

#[tokio::test]
async fn a_hidden_round_with_server_tools_is_replayed_once() {
    let upstream = crate::support::Upstream::start().await.lenient();
    let gateway = crate::support::Gateway::start(&upstream, HIGH).await;
    let content = json!([
        {"type": "text", "text": "\n"},
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []},
        {"type": "thinking", "thinking": "Pondering.", "signature": "x"},
        {"type": "tool_use", "id": "t1", "name": "find_tools", "input": {}},
    ]);
    upstream.script([Reply::json(
        200,
        &json!({"id": "m", "content": content, "stop_reason": "tool_use"}),
    )]);
    let mut chat = forecast_chat(Api::Messages, false);
    gateway.turn(&mut chat).await;
    chat.user("Thanks.");
    gateway.turn(&mut chat).await;
    let seen = upstream.last();
    assert_eq!(
        ["web_search_tool_result", "Pondering."].map(|part| seen.text().matches(part).count()),
        [1, 1]
    );
}

#[tokio::test]
async fn a_stored_history_still_has_its_calls_unwrapped_once_compression_is_switched_off() {
    let (upstream, mut gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Responses, false).chained();
    upstream.script([find(REFUND), call_refund()]);
    gateway.turn(&mut chat).await;
    assert!(gateway.reload("tool_compression: {enabled: false}").await);
    for is_state_lost in [false, true] {
        if is_state_lost {
            gateway.restart_afresh().await;
        }
        chat.answer_calls("ok");
        upstream.script([call_refund()]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
    }
}

#[tokio::test]
async fn under_signed_thinking_a_tool_that_joins_is_sent_the_same_way_after_a_restart() {
    // Where the budget is filled, any new tool changes what an earlier turn would pick, so only
    // the stored picks can repeat it.
    for (yaml, is_state_lost) in [("", true), (SPARING, true), (HIGH, false)] {
        let (upstream, mut gateway) = start(yaml).await;
        let mut chat = thinking_chat(false);
        gateway.turn(&mut chat).await;
        chat.tools
            .push(tools::described("archive", "Files a letter.", "id"));
        chat.user("Go on.");
        gateway.turn(&mut chat).await;
        if is_state_lost {
            gateway.restart_afresh().await;
        } else {
            gateway.restart().await;
        }
        chat.user("Thanks.");
        gateway.turn(&mut chat).await;
        let [before, after] = latest(&upstream);
        assert_extends(&before, &after);
    }
}

#[tokio::test]
async fn a_groups_sampling_is_not_sent_to_the_routes_that_count_tokens() {
    let (upstream, gateway) =
        start("model_groups: {all: {models: ['*'], sampling: {top_p: 0.5}}}").await;
    for (api, route) in [
        (Api::Messages, "count_tokens"),
        (Api::Responses, "input_tokens"),
    ] {
        let chat = forecast_chat(api, false);
        upstream.script([Reply::json(200, &json!({"input_tokens": 7}))]);
        let count = gateway
            .post(&format!("{}/{route}", api.path()))
            .json(&chat.body());
        assert_eq!(count.send().await.unwrap().status(), 200);
        gateway.send(&chat).await.ok();
        let [counted, sent] = latest(&upstream);
        assert!(counted.json.get("top_p").is_none() && sent.json["top_p"] == 0.5);
    }
}
