//! What is put right in a reply, and what the model is asked for again.

use super::*;
use crate::scenes::latest;
use crate::support::{Finish, assert_extends};

#[tokio::test]
async fn a_call_that_is_quoted_from_a_result_stays_text() {
    let (upstream, gateway) = start(TRANSLATED).await;
    let bare = r#"{"name": "bash", "arguments": {"command": "rm a"}}"#;
    for (api, streamed) in Api::modes() {
        let mut chat = task(api, streamed);
        step(&upstream, &gateway, &mut chat, &format!("9:00 {bare}")).await;
        for said in [
            format!("```json\n{bare}\n```"),
            format!("The log has:\n<tool_call>{bare}</tool_call>\nSo it is gone."),
        ] {
            upstream.script([Reply::text(&said)]);
            let answer = gateway.send(&chat).await;
            assert_eq!((answer.calls.len(), &answer.text), (0, &said));
        }
    }
}

#[tokio::test]
async fn a_call_in_text_to_an_unknown_tool_is_asked_for_again_in_mid_task() {
    let (upstream, gateway) = start(TRANSLATED).await;
    for (api, streamed) in Api::modes() {
        let mut chat = task(api, streamed);
        step(&upstream, &gateway, &mut chat, "a b").await;
        upstream.script([Reply::text(&LS.replace("bash", "launch")), call_ls()]);
        let answer = gateway.send(&chat).await;
        assert_eq!((answer.call(), &*answer.text), (ls(), ""));
    }
}

#[tokio::test]
async fn what_can_mean_one_thing_is_put_right_with_no_other_round() {
    let order = |items: Value| json!({"to": {"city": "7"}, "items": items});
    let shipped = ("ship_order", order(json!([{"sku": "a", "quantity": 2}])));
    let fenced = format!(
        "```json\n{}\n```",
        json!({"name": "bash", "arguments": ls().1})
    );
    let misfit = order(r#"[{"sku": "a", "quantity": "2"}]"#.into());
    for yaml in [TRANSLATED, NATIVE] {
        let (upstream, gateway) = start(yaml).await;
        for (api, streamed) in Api::modes() {
            for (reply, call, text) in [
                (Reply::text(&format!("Looking.\n{LS}")), ls(), "Looking."),
                (Reply::text(&fenced), ls(), ""),
                (Reply::call("functions.Bash", ls().1), ls(), ""),
                (Reply::call("ship_order", &misfit), shipped.clone(), ""),
            ] {
                upstream.script([reply]);
                let answer = gateway.send(&task(api, streamed)).await;
                assert_eq!((answer.call(), answer.text.trim()), (call, text));
                assert_eq!(answer.finish, Some(Finish::Calls));
            }
            upstream.script([Reply::text("<think>Hm.</think>\n\nSeven.")]);
            let answer = gateway.send(&task(api, streamed)).await;
            assert_eq!((&*answer.reasoning, &*answer.text), ("Hm.", "Seven."));
        }
        assert_eq!(upstream.requests().len(), 30);
        for (kind, count) in [
            ("call_in_text", 12),
            ("tool_name", 6),
            ("arguments", 6),
            ("reasoning_in_text", 6),
        ] {
            wait_for_repairs(&gateway, kind, count).await;
        }
        let why = gateway.admin_get("/api/requests/3").send().await.unwrap();
        assert_eq!(
            why.json::<Value>().await.unwrap()["repairs"],
            json!([{"kind": "tool_name", "tool": "bash"}])
        );
    }
}

#[tokio::test]
async fn the_model_is_told_what_was_wrong_and_the_client_sees_only_the_next_attempt() {
    for yaml in [TRANSLATED, NATIVE] {
        let (upstream, gateway) = start(yaml).await;
        for (api, streamed) in Api::modes() {
            let looking = || Reply::text("Looking.");
            for (first, told) in [
                (looking().and_call("bash", json!({"cmd": 1})), "required"),
                (looking().and_call("launch", json!({})), "no tool named"),
                (Reply::reasoning("The next thing is"), "no answer"),
            ] {
                let mut chat = task(api, streamed).system(told);
                upstream.script([first, looking().and_call("bash", ls().1)]);
                let answer = gateway.turn(&mut chat).await;
                assert_eq!((answer.call(), &*answer.text), (ls(), "Looking."));
                chat.answer_calls("a.py");
                gateway.turn(&mut chat).await;
                let [first, again, next] = latest(&upstream);
                let last = again.messages().pop().unwrap().to_string();
                assert!(last.contains(told), "{last}");
                assert_extends(&first, &again);
                assert_extends(&again, &next);
            }
        }
    }
}

#[tokio::test]
async fn a_call_that_stays_wrong_reaches_the_client_as_it_was_written() {
    let (upstream, gateway) = start(TRANSLATED).await;
    let wrong = Reply::call("bash", json!({"cmd": "ls"}));
    for (api, streamed) in Api::modes() {
        for script in [
            vec![wrong.clone(); 3],
            vec![wrong.clone(), Reply::error(503, "busy")],
        ] {
            let (before, rounds) = (upstream.requests().len(), script.len());
            upstream.script(script);
            let answer = gateway.send(&task(api, streamed)).await;
            assert_eq!(answer.call(), ("bash", json!({"cmd": "ls"})));
            assert_eq!(upstream.requests().len(), before + rounds);
        }
    }
}

#[tokio::test]
async fn an_answer_in_place_of_a_required_call_is_never_streamed() {
    for yaml in [TRANSLATED, NATIVE] {
        let (upstream, gateway) = start(yaml).await;
        for (api, streamed) in Api::modes() {
            upstream.script([Reply::text("I have listed them."), call_ls()]);
            let chat = task(api, streamed).tool_choice("required");
            let answer = gateway.send(&chat).await;
            assert_eq!(answer.call(), ls());
            assert!(!answer.body.contains("listed"), "{}", answer.body);
        }
    }
}

#[tokio::test]
async fn a_group_switches_the_mender_either_way() {
    let groups =
        "model_groups: {a: {models: [mended], mend: true}, b: {models: [raw], mend: false}}";
    for (provider, by_default) in [("", false), (TRANSLATED, true), (NATIVE, true)] {
        let (upstream, gateway) = start(&format!("{provider}\n{groups}")).await;
        upstream.otherwise(Reply::text(LS));
        for (model, mends) in [("other", by_default), ("mended", true), ("raw", false)] {
            let answer = gateway.send(&task(Api::Messages, true).model(model)).await;
            assert_eq!(
                (answer.calls.len(), answer.text == LS),
                (mends.into(), !mends)
            );
        }
    }
}

#[tokio::test]
async fn a_search_that_nobody_can_run_fails() {
    let flat = "providers: {main: {base_url: '{upstream}', api: flat}}";
    for (yaml, api, kind) in [
        (TRANSLATED, Api::Messages, "web_search_20250305"),
        (TRANSLATED, Api::Responses, "web_search"),
        (flat, Api::Responses, "web_search"),
    ] {
        let (upstream, gateway) = start(yaml).await;
        let mut chat = task(api, true);
        chat.tools.push(json!({"type": kind, "name": "web_search"}));
        gateway.send(&chat).await.ok();
        chat.tools.drain(..2);
        let answer = gateway.send(&chat).await;
        assert_eq!((answer.status, upstream.requests().len()), (400, 1));
        assert!(answer.error.unwrap().contains(kind));
    }
}
