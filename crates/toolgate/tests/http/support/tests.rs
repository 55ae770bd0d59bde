//! Checks that the upstream and the client agree with each other, and that their rules can fail.

use serde_json::{Value, json};

use super::*;

fn asking(api: Api) -> Conversation {
    Conversation::new(api, [tools::weather(), tools::strict(), tools::nested()])
        .system("Be brief.")
        .asking("Rain?")
}

async fn assert_refused(upstream: &Upstream, chat: &Conversation, fault: &str) {
    let answer = upstream.send(chat).await;
    assert!(
        answer.status == 400 && answer.error.unwrap().contains(fault),
        "{fault}: {}",
        answer.body
    );
}

/// A conversation whose last message is a thought and a call.
async fn after_call(upstream: &Upstream, mut chat: Conversation) -> Conversation {
    upstream.script([Reply::reasoning("Hm.").and_call("get_weather", json!({}))]);
    chat.record(&upstream.send(&chat).await);
    chat
}

#[tokio::test]
async fn a_conversation_reads_the_same_in_every_api() {
    for (api, streamed) in Api::modes() {
        let upstream = Upstream::start().await;
        let city = json!({"city": "Zürich"});
        let reply = Reply::reasoning("Let me think.")
            .and_text("One ")
            .and_text("moment.")
            .usage(50, 7, 20);
        upstream.script([
            reply
                .and_call("get_weather", &city)
                .and_call("get_time", "{}"),
            Reply::with(|seen| Reply::text(&seen.results().join("+")).finish(Finish::Length)),
        ]);
        let mut chat = asking(api).streamed(streamed).tool_choice("get_weather");
        let first = upstream.send(&chat).await;
        assert_eq!(
            (&*first.ok().reasoning, &*first.text),
            ("Let me think.", "One moment.")
        );
        assert_eq!(
            (first.call_names(), first.calls[0].json()),
            (vec!["get_weather", "get_time"], city)
        );
        assert_eq!(
            (first.finish, first.usage),
            (
                Some(Finish::Calls),
                Some(Usage {
                    input: 50,
                    output: 7,
                    cached: 20
                })
            )
        );
        assert_eq!(first.events.is_empty(), !streamed);

        chat.record(&first);
        chat.answer_calls("ok");
        let second = upstream.send(&chat).await;
        assert_eq!(
            (&*second.ok().text, second.finish),
            ("ok+ok", Some(Finish::Length))
        );
        assert_ne!(first.id, second.id);
        let seen = upstream.requests();
        assert_extends(&seen[0], &seen[1]);
        assert_eq!(
            (seen[1].calls(), seen[1].system()),
            (first.calls, "Be brief.".to_owned())
        );
        assert_eq!(seen[1].schema("get_weather")["required"], json!(["city"]));
    }
}

#[tokio::test]
async fn faulty_tools_are_refused_unless_the_rules_are_off() {
    let (upstream, lenient) = (Upstream::start().await, Upstream::start().await.lenient());
    let edited = |mut tool: Value, pointer, value| {
        *tool.pointer_mut(pointer).unwrap() = value;
        tool
    };
    let marked = |tool| merged(tool, json!({"cache_control": {"type": "ephemeral"}}));
    let deferred = |tool| merged(tool, json!({"defer_loading": true}));
    for api in Api::ALL {
        let offering = |tools: Vec<Value>| Conversation::new(api, tools).asking("Hi");
        for (chat, fault) in [
            (offering(vec![]).with("tools", json!([])), "empty"),
            (
                offering(vec![]).tool_choice("auto"),
                "only allowed with tools",
            ),
            (asking(api).tool_choice("absent"), "not in tools"),
            (offering(vec![tools::bash(), tools::bash()]), "unique"),
            (
                offering(vec![tools::described("a.b", "", "")]),
                "invalid name",
            ),
            (
                offering(vec![edited(
                    tools::nested(),
                    "/function/parameters/$defs",
                    json!({}),
                )]),
                "dangling",
            ),
            (
                offering(vec![edited(
                    tools::strict(),
                    "/function/parameters/additionalProperties",
                    json!(true),
                )]),
                "strict",
            ),
            (
                offering(tools::many(5).into_iter().map(marked).collect()),
                "at most 4",
            ),
            (
                offering(vec![tools::bash(), deferred(marked(tools::clock()))]),
                "on a deferred",
            ),
            (offering(vec![deferred(tools::bash())]), "all are deferred"),
        ] {
            assert_refused(&upstream, &chat, fault).await;
            lenient.send(&chat).await.ok();
        }
        upstream.send(&offering(tools::many(200))).await.ok();
        assert_eq!(upstream.last().tool_names().len(), 200);
    }
}

#[tokio::test]
async fn calls_and_results_must_pair() {
    let upstream = Upstream::start().await;
    for api in Api::ALL {
        let mut chat = after_call(&upstream, asking(api)).await;
        assert_refused(&upstream, &chat.clone().asking("Well?"), "no result").await;
        chat.answer_calls("ok");
        chat.messages.push(chat.messages.last().unwrap().clone());
        assert_refused(&upstream, &chat, "answers no call").await;
    }
    let mut chat = after_call(&upstream, asking(Api::Messages)).await;
    chat.answer_calls("ok");
    chat.messages[2]["content"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"type": "text", "text": "Here:"}));
    assert_refused(&upstream, &chat, "must come first").await;
}

#[tokio::test]
async fn a_previous_response_must_exist_and_be_answered() {
    let upstream = Upstream::start().await;
    let mut chat = after_call(&upstream, asking(Api::Responses).chained()).await;
    assert_refused(&upstream, &chat.clone().asking("Well?"), "no result").await;
    chat.answer_calls("ok");
    assert_eq!(upstream.send(&chat).await.text, Upstream::DEFAULT_TEXT);
    assert_refused(
        &upstream,
        &chat.with("previous_response_id", "resp_0"),
        "not found",
    )
    .await;
}

#[tokio::test]
async fn thinking_is_bound_to_its_prefix_but_not_to_cache_markers() {
    let upstream = Upstream::start().await;
    let mut chat = after_call(&upstream, asking(Api::Messages)).await;
    chat.answer_calls("ok");
    chat.messages[0]["content"] =
        json!([{"type": "text", "text": "Rain?", "cache_control": {"type": "ephemeral"}}]);
    upstream.send(&chat).await.ok();
    chat.tools.reverse();
    assert_refused(&upstream, &chat, "signature").await;
    let dropping = json!({"block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    upstream.send(&chat.with("thinking", dropping)).await.ok();
}

#[tokio::test]
#[should_panic(expected = "the prefix breaks in message 1")]
async fn reordered_keys_break_the_prefix() {
    let upstream = Upstream::start().await;
    let mut chat = asking(Api::Chat);
    upstream.send(&chat).await;
    chat.messages[1] = json!({"content": "Rain?", "role": "user"});
    upstream.send(&chat).await;
    assert_extends(&upstream.requests()[0], &upstream.last());
}

#[tokio::test]
async fn a_stream_can_pause_fail_break_and_be_left() {
    let upstream = Upstream::start().await;
    for api in Api::ALL {
        let (chat, gate, start) = (
            asking(api).streamed(true),
            Gate::default(),
            Reply::text("Hello"),
        );
        upstream.script([
            start.clone().and_wait(&gate).and_text(" there"),
            start.clone().and_error("overloaded"),
            start.clone().and_reset(),
            start.and_stall(),
        ]);
        let mut live = chat.open(&client(), upstream.origin()).await;
        assert_eq!(live.until_text("Hello").await.text, "Hello");
        gate.open();
        assert_eq!(live.finish().await.ok().text, "Hello there");
        assert_eq!(
            upstream.send(&chat).await.error.as_deref(),
            Some("overloaded")
        );
        let broken = upstream.send(&chat).await;
        assert_eq!((broken.cut, &*broken.text), (true, "Hello"));
        chat.open(&client(), upstream.origin())
            .await
            .until_text("Hello")
            .await;
        upstream.wait_for_hang_up().await;
    }
}

#[tokio::test]
async fn raw_replies_answer_any_path() {
    let upstream = Upstream::start().await;
    upstream.script([
        Reply::raw(429)
            .header("retry-after", "3")
            .and_chunk("slow")
            .and_chunk(" down"),
        Reply::reset(),
        Reply::stall(),
    ]);
    let get = || client().get(format!("{}/models?limit=1", upstream.url()));
    let answer = Answer::read(Api::Chat, get()).await;
    assert_eq!(
        (answer.status, answer.header("retry-after"), &*answer.body),
        (429, Some("3"), "slow down")
    );
    assert_eq!(upstream.last().path, "/v1/models?limit=1");
    assert!(get().send().await.is_err());
    tokio::select! {
        _ = get().send() => panic!("a stalled reply came"),
        _ = upstream.wait_for_requests(3) => {}
    }
    upstream.wait_for_hang_up().await;
    let closed = ClosedPort::reserve();
    assert!(
        client()
            .get(closed.origin())
            .send()
            .await
            .unwrap_err()
            .is_connect()
    );
}

#[tokio::test]
async fn a_stream_with_a_structural_event_lost_or_repeated_is_malformed() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::text("Hi").and_call("a", "{}").and_call("b", "{}"));
    for (api, markers) in [
        (
            Api::Chat,
            &[r#""name":"a""#, r#""finish_reason":"tool_calls""#, "[DONE]"][..],
        ),
        (
            Api::Responses,
            &[
                "response.created",
                "output_text.delta",
                "output_item.done",
                "response.completed",
            ],
        ),
        (
            Api::Messages,
            &[
                "message_start",
                "block_start",
                "block_stop",
                "message_delta",
                "message_stop",
            ],
        ),
    ] {
        let answer = upstream.send(&asking(api).streamed(true)).await;
        let body = &answer.body;
        for marker in markers {
            let frame = body
                .split_inclusive("\n\n")
                .find(|frame| frame.contains(marker))
                .unwrap();
            for times in [0, 2] {
                let changed = body.replacen(frame, &frame.repeat(times), 1);
                assert!(
                    streams::accumulate(api, &changed, true).is_err(),
                    "{marker} {times} times"
                );
            }
        }
        let two_ids = body.replacen(&answer.id, "other", 1);
        assert!(api == Api::Messages || streams::accumulate(api, &two_ids, true).is_err());
    }
}

#[test]
fn a_metric_is_the_sum_of_its_matching_series() {
    let text = "# HELP hits Hits\nhits{api=\"chat\",to=\"a b\"} 2\n\
        hits{api=\"other\",my_to=\"a b\"} 3\nhits_sum 9\nup 1\n";
    let sum = |name, labels| gateway::sum_series(text, name, labels);
    assert_eq!(
        [
            sum("hits", &[]),
            sum("hits", &[("to", "a b")]),
            sum("up", &[]),
            sum("none", &[])
        ],
        [5.0, 2.0, 1.0, 0.0]
    );
}
