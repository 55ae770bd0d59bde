//! State that a provider keeps or signs, and tools that are not plain functions.
//!
//! A hidden round is a follow-up request, so it carries what a client's own would.
//!
//! | State | In the next round |
//! |---|---|
//! | Reasoning under any name, signatures, and members that the gateway does not know | Replayed as they came |
//! | Members that only a reply may have, such as `channel` and `annotations` | Left out |
//! | A Messages `container` | Named, beside any skills. The client is told its id. |
//! | A compaction block | Replayed whole, so the provider does not compact again |
//! | A hosted tool's call and output | Replayed, and shown to the client once. Only a call that the provider leaves open ends the reply. |
//!
//! A `tool_removal` or `tool_addition` that refers to a hidden tool becomes a sentence, since the
//! provider refuses the reference. With `thinking: {type: between_tools}` the provider takes no
//! `block_binding`, so thinking whose prompt was lost is left out instead.

use serde_json::{Value, json};

use super::*;
use crate::scenes::*;
use crate::support::{Api, Upstream, assert_extends, tools};

#[tokio::test]
async fn thinking_between_tools_that_lost_its_prompt_is_left_out() {
    let (upstream, mut gateway) = start(HIGH).await;
    let mode = json!({"type": "between_tools"});
    let mut chat = forecast_chat(Api::Messages, false).with("thinking", mode.clone());
    let call = Reply::reasoning("Now.").and_call("call_tool", wrapped(REFUND, refund_arguments()));
    upstream.script([find(REFUND), call]);
    gateway.turn(&mut chat).await;
    gateway.restart_afresh().await;
    chat.answer_calls("ok");
    gateway.turn(&mut chat).await;
    let [refused, accepted] = latest(&upstream);
    assert!(refused.refused.is_some() && !accepted.text().contains("Now."));
    assert_eq!(
        (&accepted.json["thinking"], accepted.calls().len()),
        (&mode, 1)
    );
}

#[tokio::test]
async fn hidden_rounds_stay_in_the_container_and_the_client_learns_it() {
    let (upstream, gateway) = start(HIGH).await;
    let container = json!({"id": "box", "expires_at": "2027-01-01T00:00:00Z"});
    let input = json!({"names": [REFUND]});
    let search = json!({"type": "tool_use", "id": "s", "name": "find_tools", "input": input});
    let ending = json!({"stop_reason": "tool_use", "container": container});
    let whole =
        json!({"id": "m", "content": [search], "stop_reason": "tool_use", "container": container});
    let skills = json!([{"skill_id": "xlsx"}]);
    for (streamed, first) in [
        (false, Reply::json(200, &whole)),
        (true, message_stream(&[(search, Vec::new())], ending)),
    ] {
        for (own, followed) in [
            (Value::Null, json!("box")),
            (
                json!({"skills": skills}),
                json!({"skills": skills, "id": "box"}),
            ),
        ] {
            upstream.script([first.clone(), call_refund()]);
            let chat = forecast_chat(Api::Messages, streamed).with("container", own);
            assert_eq!(gateway.send(&chat).await.ok().json["container"], container);
            assert_eq!(upstream.last().json["container"], followed);
        }
    }
}

#[tokio::test]
async fn what_a_hidden_round_showed_is_in_the_next_request_once() {
    let upstream = Upstream::start().await.lenient();
    let gateway = Gateway::start(&upstream, HIGH).await;
    let item = |kind: &str| json!({"type": kind, "id": kind, "call_id": "hosted"});
    let search = json!({"names": [REFUND]});
    let items = |kinds: [&str; 2]| {
        let output = [
            item(kinds[0]),
            item(kinds[1]),
            call_item("find_tools", search.clone()),
        ];
        Reply::json(
            200,
            &json!({"id": "r", "status": "completed", "output": output}),
        )
    };
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let chunks = json!([thinking, {"type": "text", "text": "Looking."}]);
    let calls = [chat_call("find_tools", search.clone())];
    for (api, first, once) in [
        (
            Api::Responses,
            items(["shell_call", "shell_call_output"]),
            r#""id":"shell_call_output""#,
        ),
        (
            Api::Responses,
            items(["program", "program_output"]),
            r#""id":"program""#,
        ),
        (
            Api::Chat,
            completion(json!({"content": chunks, "tool_calls": calls})),
            "Looking.",
        ),
    ] {
        let mut chat = forecast_chat(api, false).header("x-toolgate-conversation", once);
        upstream.script([first, call_refund()]);
        gateway.turn(&mut chat).await;
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        let [second, next] = latest(&upstream);
        assert_extends(&second, &next);
        assert_eq!(next.text().matches(once).count(), 1, "{}", next.text());
    }
}

#[tokio::test]
async fn a_thread_gets_every_tool_and_none_of_ours() {
    let rewrites = "tool_compression: {level: max, canonical_rewriting: {allowed_models: ['*']}}";
    for yaml in [HIGH, rewrites] {
        let (upstream, gateway) = start(yaml).await;
        let chat = forecast_chat(Api::Messages, false).with("thread", json!({"type": "create"}));
        gateway.send(&chat).await.ok();
        let seen = upstream.last();
        assert_eq!((seen.tools().len(), listed(&seen).len()), (80, 80));
        assert!(seen.body.len() < chat.body().to_string().len());
    }
}

#[tokio::test]
async fn a_tool_that_code_may_call_stays_listed() {
    let (upstream, gateway) = start(HIGH).await;
    for api in [Api::Messages, Api::Responses] {
        let mut chat = forecast_chat(api, false);
        for tool in &mut chat.tools {
            match tool["function"]["name"].as_str() {
                Some(REFUND) => tool["allowed_callers"] = json!(["direct", "programmatic"]),
                Some(PLAY) => tool["allowed_callers"] = json!(["direct"]),
                _ => {}
            }
        }
        gateway.send(&chat).await.ok();
        let seen = upstream.last();
        assert_eq!(seen.tool(REFUND)["allowed_callers"][1], "programmatic");
        assert!(!listed(&seen).contains(&PLAY));
    }
}

#[tokio::test]
async fn a_call_to_a_toolsets_member_is_not_ours_to_judge() {
    let (upstream, gateway) = start(HIGH).await;
    let member = json!({
        "type": "tool_use", "id": "t", "name": "play_track", "toolset_name": "browser", "input": {},
    });
    let search = json!({"type": "tool_use", "id": "s", "name": "find_tools", "input": {}});
    let mut chat = forecast_chat(Api::Messages, false);
    chat.tools.push(json!({"type": "browser_toolset_20260801"}));
    for content in [json!([member]), json!([search, member])] {
        upstream.script([Reply::json(
            200,
            &json!({"content": content, "stop_reason": "tool_use"}),
        )]);
        assert_eq!(gateway.send(&chat).await.json["content"], json!([member]));
    }
    assert_eq!(gateway.metric("toolgate_tool_calls_total", &[]).await, 0.0);
}

#[tokio::test]
async fn a_withdrawn_tool_is_neither_referred_to_nor_found_nor_called() {
    let (upstream, gateway) = start(HIGH).await;
    let change = |kind: &str, name: &str| json!({"type": kind, "tool": {"type": "tool_reference", "name": name}});
    let mut chat = forecast_chat(Api::Messages, false);
    chat.tools.push(tools::bash());
    gateway.turn(&mut chat).await;
    chat.user("Thanks.");
    let removals = [
        change("tool_removal", REFUND),
        change("tool_removal", "bash"),
    ];
    chat.messages
        .push(json!({"role": "system", "content": removals}));
    upstream.script([
        find(REFUND),
        call_refund(),
        Reply::call(REFUND, refund_arguments()),
    ]);
    assert_eq!(gateway.turn(&mut chat).await.calls, []);
    let (first, seen) = (upstream.requests().remove(0), upstream.last());
    let changes = &seen.messages()[3]["content"];
    assert_eq!(
        (&changes[0]["type"], &changes[1]),
        (&json!("text"), &removals[1])
    );
    assert!(
        seen.results()
            .iter()
            .all(|it| !it.contains(&format!(r#""name":"{REFUND}""#)))
    );
    assert_eq!(first.tools(), seen.tools());

    chat.user("Go on.");
    chat.messages
        .push(json!({"role": "system", "content": [change("tool_addition", REFUND)]}));
    upstream.script([find(REFUND), call_refund()]);
    assert_eq!(gateway.send(&chat).await.call().0, REFUND);
}
