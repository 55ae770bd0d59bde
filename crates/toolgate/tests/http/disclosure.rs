//! Finding and calling hidden tools.

use serde_json::json;

use crate::scenes::*;
use crate::support::{
    Api, Conversation, Finish, Gate, Reply, Usage, assert_extends, string, tools,
};

#[tokio::test]
async fn a_hidden_tool_is_found_and_called_within_one_client_request() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let search = Reply::reasoning("I lack a tool.")
            .and_text("Let me look.")
            .and_call("find_tools", json!({"query": "refund a payment"}));
        let call = Reply::reasoning("Got it.")
            .and_text("Refunding.")
            .and_call("call_tool", wrapped(REFUND, refund_arguments()));
        upstream.script([search.usage(100, 10, 0), call.usage(150, 20, 90)]);
        let mut chat = forecast_chat(api, streamed);
        let answer = gateway.turn(&mut chat).await;

        assert_eq!(
            answer.call(),
            (REFUND, refund_arguments()),
            "{api:?} {streamed}"
        );
        assert_eq!(answer.finish, Some(Finish::Calls));
        assert!(
            answer.text.starts_with("Let me look.") && answer.text.ends_with("Refunding."),
            "{}",
            answer.text
        );
        assert!(
            !answer.body.contains("find_tools") && !answer.body.contains("call_tool"),
            "{}",
            answer.body
        );
        assert_eq!(
            answer.usage,
            Some(Usage {
                input: 150,
                output: 30,
                cached: 90
            }),
            "{api:?} {streamed}"
        );
        assert!(
            answer.body.contains(r#""billed_input_tokens":250"#),
            "{}",
            answer.body
        );

        chat.answer_calls("refunded");
        gateway.turn(&mut chat).await;
        let [first, second, third] = latest(&upstream);
        assert!(listed(&first).contains(&FORECAST) && !listed(&first).contains(&REFUND));
        assert!(
            second.results()[0].contains("If the operation fails"),
            "the whole definition is given"
        );
        assert!(
            second.text().contains("I lack a tool."),
            "reasoning is replayed"
        );
        assert_extends(&first, &second);
        assert_extends(&second, &third);
        assert_eq!(
            third
                .calls()
                .iter()
                .map(|call| &*call.name)
                .collect::<Vec<_>>(),
            ["find_tools", "call_tool"]
        );
        for said in ["Let me look.", "I lack a tool.", "Refunding.", "Got it."] {
            assert_eq!(
                third.text().matches(said).count(),
                1,
                "{api:?} {streamed}: {said}"
            );
        }
    }
    assert_eq!(
        gateway.metric("toolgate_hidden_rounds_total", &[]).await,
        6.0
    );
    assert_eq!(gateway.metric("toolgate_retries_total", &[]).await, 0.0);
}

#[tokio::test]
async fn a_search_beside_real_calls_is_answered_in_the_next_request() {
    let (upstream, gateway) = start(HIGH).await;
    let (search, city) = (json!({"names": [REFUND]}), json!({"city": "Oslo"}));
    for (api, streamed) in Api::modes() {
        for reply in [
            find(REFUND).and_call(FORECAST, &city),
            call_forecast().and_call("find_tools", &search),
        ] {
            upstream.script([reply]);
            let mut chat = forecast_chat(api, streamed);
            assert_eq!(
                gateway.turn(&mut chat).await.call(),
                (FORECAST, city.clone())
            );
            chat.answer_calls("sunny");
            gateway.turn(&mut chat).await;
            let next = upstream.last();
            assert_eq!(next.calls().len(), 2, "{api:?} {streamed}");
            assert!(
                next.results()
                    .iter()
                    .any(|result| result.contains("payment_id"))
            );
        }
    }
}

#[tokio::test]
async fn calls_keep_their_order_when_only_some_are_wrapped() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        let balance = wrapped(BALANCE, balance_arguments());
        upstream.script([call_forecast()
            .and_call("call_tool", balance)
            .and_call(FORECAST, json!({"city": "Rome"}))]);
        assert_eq!(
            gateway
                .send(&forecast_chat(api, streamed))
                .await
                .call_names(),
            [FORECAST, BALANCE, FORECAST]
        );
    }
}

#[tokio::test]
async fn a_model_that_only_searches_is_made_to_answer_after_four_rounds() {
    for (api, streamed) in Api::modes() {
        let (upstream, gateway) = start(HIGH).await;
        upstream.otherwise(find(REFUND));
        let answer = gateway.send(&forecast_chat(api, streamed)).await;
        assert_eq!(
            (answer.ok().calls.len(), answer.finish),
            (0, Some(Finish::Stop))
        );
        let forced: Vec<bool> = upstream
            .requests()
            .iter()
            .map(|seen| seen.json["tool_choice"].to_string().contains("none"))
            .collect();
        assert_eq!(forced, [false, false, false, false, true]);
    }
}

#[tokio::test]
async fn a_direct_call_to_a_hidden_tool_is_honoured_under_its_full_name() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        for name in [BALANCE, "get_balance"] {
            upstream.script([Reply::call(name, balance_arguments())]);
            assert_eq!(
                gateway.send(&forecast_chat(api, streamed)).await.call(),
                (BALANCE, balance_arguments())
            );
        }
    }
}

#[tokio::test]
async fn a_bad_wrapped_call_goes_back_to_the_model() {
    let (upstream, gateway) = start(HIGH).await;
    let faults = [
        (wrapped(REFUND, json!({"payment_id": 7})), "Refund a charge"),
        (wrapped(REFUND, json!({})), "payment_id"),
        (wrapped("no_such_thing", json!({})), "no tool named"),
        (json!({"arguments": {}}), "takes"),
    ];
    for (api, streamed) in Api::modes() {
        for (arguments, note) in &faults {
            upstream.script([Reply::call("call_tool", arguments), call_balance()]);
            assert_eq!(
                gateway
                    .send(&forecast_chat(api, streamed).header("x-toolgate-level", "high"))
                    .await
                    .call()
                    .0,
                BALANCE
            );
            assert!(
                upstream.last().results()[0].contains(note),
                "{:?}",
                upstream.last().results()
            );
        }
    }
}

#[tokio::test]
async fn wrapped_arguments_reach_the_client_as_they_were_written() {
    let (upstream, gateway) = start(HIGH).await;
    let arguments = r#"{"cents":9007199254740993,"payment_id":"\u00e9"}"#;
    for wrapper in [
        format!(r#"{{"name":"{REFUND}","arguments":{arguments}}}"#),
        wrapped(REFUND, json!(arguments)).to_string(),
    ] {
        upstream.script([find(REFUND), Reply::call("call_tool", wrapper)]);
        assert_eq!(
            gateway.send(&forecast_chat(Api::Chat, true)).await.calls[0].arguments,
            arguments
        );
    }
}

#[tokio::test]
async fn a_hidden_strict_tool_has_its_schema_enforced_by_the_gateway() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, false);
    chat.tools.push(tools::strict());
    let good = json!({"account": "a", "cents": 1, "memo": null});
    upstream.script([
        Reply::call("transfer_money", json!({"account": "a"})),
        Reply::call("transfer_money", &good),
    ]);
    assert_eq!(gateway.send(&chat).await.call(), ("transfer_money", good));
    assert_eq!(upstream.requests().len(), 2);
}

#[tokio::test]
async fn every_tool_can_be_found_by_name_and_each_kind_of_search_works() {
    let (upstream, gateway) = start(HIGH).await;
    let names: Vec<String> = tools::catalog()
        .iter()
        .map(|tool| string(&tool["function"]["name"]).to_owned())
        .collect();
    let mut searches: Vec<_> = names
        .chunks(20)
        .map(|names| (json!({"names": names}), names.to_vec()))
        .collect();
    searches.push((json!({"namespace": "billing"}), names[70..].to_vec()));
    searches.push((
        json!({"namespace": "music", "query": "play a song"}),
        vec![PLAY.to_owned()],
    ));
    searches.push((json!({"names": "refund_payment"}), vec![REFUND.to_owned()]));
    searches.push((json!({}), vec!["No tool was found".to_owned()]));
    for (search, expected) in searches {
        upstream.script([Reply::call("find_tools", &search)]);
        gateway.send(&forecast_chat(Api::Chat, false)).await.ok();
        let result = upstream.last().results().remove(0);
        assert!(
            expected.iter().all(|name| result.contains(name)),
            "{search}: {result}"
        );
    }
}

#[tokio::test]
async fn our_tools_are_renamed_when_the_client_has_their_names() {
    let (upstream, gateway) = start(HIGH).await;
    let mut chat = forecast_chat(Api::Chat, true);
    chat.tools.extend(
        ["find_tools", "call_tool"].map(|name| tools::described(name, "The client's own.", "what")),
    );
    upstream.script([
        Reply::call("toolgate_find_tools", json!({"names": [REFUND]})),
        Reply::call("find_tools", json!({"what": "x"})),
    ]);
    assert_eq!(
        gateway.send(&chat).await.call(),
        ("find_tools", json!({"what": "x"}))
    );
    assert!(upstream.last().tool_names().contains(&"toolgate_call_tool"));
}

#[tokio::test]
async fn text_streams_live_and_keep_alives_cover_a_silent_round() {
    let (upstream, gateway) =
        start(&format!("{HIGH}\nserver: {{keep_alive_interval: 20ms}}")).await;
    for api in Api::ALL {
        let (first, second) = (Gate::default(), Gate::default());
        let search = Reply::text("Looking.")
            .and_wait(&first)
            .and_call("find_tools", json!({"names": [REFUND]}));
        upstream.script([search, Reply::text("Found.").after(&second)]);
        let mut live = gateway.open(&forecast_chat(api, true)).await;
        live.until_text("Looking.").await;
        let count = upstream.requests().len();
        first.open();
        upstream.wait_for_requests(count + 1).await;
        let beats =
            |body: &str| body.matches("keep-alive").count() + body.matches("event: ping").count();
        let before = beats(&live.until(|_| true).await.body);
        live.until(|answer| beats(&answer.body) > before + 2).await;
        second.open();
        assert!(live.finish().await.ok().text.ends_with("Found."));
    }
}

#[tokio::test]
async fn a_failure_in_a_later_round_is_an_error() {
    let (upstream, gateway) = start(HIGH).await;
    for (api, streamed) in Api::modes() {
        upstream.script([find(REFUND), Reply::error(429, "slow down")]);
        let answer = gateway.send(&forecast_chat(api, streamed)).await;
        assert_eq!(answer.status, if streamed { 200 } else { 429 });
        assert_eq!(
            (answer.error.as_deref(), answer.finish),
            (Some("slow down"), None),
            "{api:?} {streamed}"
        );
    }
}

#[tokio::test]
async fn without_disclosure_hidden_tools_are_simply_absent() {
    let (upstream, gateway) =
        start("tool_compression: {level: high, progressive_disclosure: false}").await;
    let mut chat = forecast_chat(Api::Chat, false);
    gateway.turn(&mut chat).await;
    chat.user(ASK_REFUND);
    gateway.turn(&mut chat).await;
    let [first, second] = latest(&upstream);
    assert!(!first.text().contains("find_tools") && !first.text().contains("refund_payment"));
    assert!(second.tools().starts_with(first.tools()) && second.tool_names().contains(&REFUND));
}

#[tokio::test]
async fn disclosure_at_medium_shows_unprotected_tools_by_index_only() {
    let (upstream, gateway) =
        start("tool_compression: {level: medium, progressive_disclosure: true}").await;
    let mut chat = forecast_chat(Api::Chat, false);
    chat.tools.push(tools::bash());
    upstream.script([find(REFUND), call_refund()]);
    assert_eq!(gateway.send(&chat).await.call().0, REFUND);
    assert_eq!(
        upstream.last().tool_names(),
        ["bash", "find_tools", "call_tool"]
    );
    assert!(
        upstream
            .last()
            .tool("find_tools")
            .to_string()
            .contains("get_forecast")
    );
}

#[tokio::test]
async fn in_append_mode_found_tools_join_the_list_and_stay() {
    let (upstream, gateway) = start("tool_compression: {level: high, late_tools: append}").await;
    for (api, streamed) in Api::modes() {
        upstream.script([find(REFUND), Reply::call(REFUND, refund_arguments())]);
        let mut chat = forecast_chat(api, streamed);
        assert_eq!(gateway.turn(&mut chat).await.call().0, REFUND);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        chat.user(ASK_PLAY);
        gateway.turn(&mut chat).await;
        let [first, second, third, fourth] = latest(&upstream);
        assert!(!first.tool_names().contains(&"call_tool"));
        assert_eq!(
            second.tool_names(),
            [first.tool_names(), vec![REFUND]].concat()
        );
        assert_extends(&second, &third);
        assert!(fourth.tools().starts_with(third.tools()) && fourth.tool_names().contains(&PLAY));
    }
}

#[tokio::test]
async fn nothing_is_added_to_a_request_without_tools_and_nothing_hidden_from_one_with_several_choices()
 {
    let (upstream, gateway) = start(HIGH).await;
    for api in Api::ALL {
        let chat = Conversation::new(api, []).asking("Write a title.");
        gateway.send(&chat).await.ok();
        assert_eq!(upstream.last().json, chat.body());
    }
    gateway
        .send(&forecast_chat(Api::Chat, false).with("n", 2))
        .await
        .ok();
    assert_eq!(upstream.last().tool_names().len(), 80);
}

#[tokio::test]
async fn reasoning_fields_of_any_name_are_replayed_as_they_came() {
    let (upstream, gateway) = start(HIGH).await;
    let chunk = |delta, reason| {
        format!(
            "data: {}\n\n",
            json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
        )
    };
    let detail =
        |member: &str, text: &str| json!([{"type": "reasoning.text", "index": 0, member: text}]);
    let extra = json!({"google": {"thought_signature": "sig"}});
    let function = json!({"name": "find_tools", "arguments": "{}"});
    upstream.script([Reply::sse([
        chunk(json!({"role": "assistant", "reasoning_content": "", "reasoning_details": detail("text", "a")}), None),
        chunk(json!({"reasoning_details": detail("text", "b")}), None),
        chunk(json!({"reasoning_details": detail("signature", "s")}), None),
        chunk(
            json!({"tool_calls": [{"index": 0, "id": "x", "function": function, "extra_content": extra}]}),
            Some("stop"),
        ),
        "data: [DONE]\n\n".to_owned(),
    ])]);
    gateway.send(&forecast_chat(Api::Chat, true)).await.ok();
    let replayed = &upstream.last().json["messages"][1];
    assert_eq!(replayed["reasoning_content"], "");
    assert_eq!(
        replayed["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}])
    );
    assert_eq!(replayed["tool_calls"][0]["extra_content"], extra);
}

#[tokio::test]
async fn a_wrapped_call_that_is_cut_short_ends_the_reply_as_cut() {
    let (upstream, gateway) = start(HIGH).await;
    upstream.otherwise(
        Reply::call(
            "call_tool",
            r#"{"name":"mcp__billing__refund_payment","argu"#,
        )
        .finish(Finish::Length),
    );
    let answer = gateway.send(&forecast_chat(Api::Chat, true)).await;
    assert_eq!(
        (answer.calls.len(), answer.finish, upstream.requests().len()),
        (0, Some(Finish::Length), 1)
    );
}

#[tokio::test]
async fn odd_numbering_and_ids_of_call_fragments_lose_no_call() {
    let (upstream, gateway) = start(HIGH).await;
    let chunk = |call| {
        format!(
            "data: {}\n\n",
            json!({"id": "c", "choices": [{"index": 0, "delta": {"tool_calls": [call]}}]})
        )
    };
    let wrapper = wrapped(BALANCE, balance_arguments()).to_string();
    upstream.script([Reply::sse([
        chunk(json!({"index": 1, "id": "a", "function": {"name": FORECAST, "arguments": "{}"}})),
        chunk(json!({"index": 2, "id": "b", "function": {"name": "call_tool", "arguments": wrapper[..9]}})),
        chunk(json!({"index": 2, "id": "c", "function": {"arguments": wrapper[9..]}})),
        "data: {\"id\":\"c\",\"choices\":[],\"usage\":{\"prompt_tokens\":5}}\n\ndata: [DONE]\n\n".to_owned(),
    ])]);
    let request = gateway
        .post("/v1/chat/completions")
        .json(&forecast_chat(Api::Chat, true).body());
    let body = request.send().await.unwrap().text().await.unwrap();
    let balance = body.lines().find(|line| line.contains(BALANCE)).unwrap();
    assert!(
        balance.contains(r#""index":2"#)
            && body.contains("prompt_tokens")
            && !body.contains("call_tool"),
        "{body}"
    );
}
