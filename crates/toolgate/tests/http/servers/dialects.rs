//! The model families' own ways of writing calls, and what their templates demand.

use serde_json::{Value, json};

use crate::scenes::*;
use crate::support::{Api, Conversation, Finish, Reply, list, string, tools};

const PROMPT: &str = "model_groups: {small: {models: ['*'], tool_format: prompt}}";
const JSON: &str = r#"{"command": "ls", "timeout_seconds": 5}"#;

fn chat(streamed: bool) -> Conversation {
    let chat = Conversation::new(Api::Chat, [tools::bash(), tools::clock()]);
    chat.streamed(streamed).asking("List the files.")
}

fn hermes(command: &str) -> String {
    let call = wrapped("bash", json!({"command": command}));
    format!("<tool_call>{call}</tool_call>")
}

#[tokio::test]
async fn each_familys_calls_arrive_as_calls_with_no_marks_left() {
    let (upstream, gateway) = start(PROMPT).await;
    let parameters = r#"<parameter name="command">ls</parameter><parameter name="timeout_seconds">5</parameter>"#;
    for reply in [
        format!("[TOOL_CALLS]bash[ARGS]{JSON}"),
        format!(r#"<minimax:tool_call><invoke name="bash">{parameters}</invoke></minimax:tool_call>"#),
        format!("<|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>{JSON}<|tool_call_end|>"),
        "<|tool_call_start|>[bash(command='ls', timeout_seconds=5)]<|tool_call_end|>".to_owned(),
        format!("<|channel|>commentary to=functions.bash json<|message|>{JSON}"),
        format!("<｜tool▁call▁begin｜>bash<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜>"),
        "<|tool_call>call:bash{command:<|\"|>ls<|\"|>,timeout_seconds:5}<tool_call|>".to_owned(),
        format!(r#"{{"name": "bash", "parameters": {JSON}}}"#),
        "<function=bash><parameter=command>ls</parameter><parameter=timeout_seconds>5</parameter></function>".to_owned(),
    ] {
        for streamed in [false, true] {
            upstream.script([Reply::text(&reply)]);
            let answer = gateway.send(&chat(streamed)).await;
            assert_eq!(
                (answer.call(), &*answer.text, answer.finish),
                (("bash", serde_json::from_str(JSON).unwrap()), "", Some(Finish::Calls)),
                "{reply}"
            );
        }
    }
}

#[tokio::test]
async fn gpt_oss_reasoning_goes_to_its_own_field() {
    let (upstream, gateway) = start(PROMPT).await;
    upstream.otherwise(Reply::text(
        "<|channel|>analysis<|message|>Easy.<|end|><|start|>assistant<|channel|>final<|message|>None.",
    ));
    for streamed in [false, true] {
        let answer = gateway.send(&chat(streamed)).await;
        assert_eq!((&*answer.reasoning, &*answer.text), ("Easy.", "None."));
    }
}

#[tokio::test]
async fn a_draft_in_reasoning_that_the_template_opened_is_not_delivered() {
    let (upstream, gateway) = start(PROMPT).await;
    let draft = format!("Perhaps {} No.\n</think>\n", hermes("rm -r ."));
    for streamed in [false, true] {
        upstream.script([Reply::text(&(draft.clone() + &hermes("ls")))]);
        let answer = gateway.send(&chat(streamed)).await;
        assert_eq!(answer.call().1, json!({"command": "ls"}));

        upstream.script([Reply::text(&(draft.clone() + "Which folder?"))]);
        let answer = gateway.send(&chat(streamed)).await;
        assert_eq!((answer.calls.len(), answer.finish), (0, Some(Finish::Stop)));
        // A stream has shown the reasoning before its end says what it was.
        assert!(answer.text.ends_with("Which folder?"));
        assert_eq!(answer.text.contains("</think>"), streamed);
    }
}

#[tokio::test]
async fn an_empty_optional_parameter_is_left_out() {
    let (upstream, gateway) = start(PROMPT).await;
    upstream.script([Reply::text(
        "<tool_call>bash<arg_key>command</arg_key><arg_value>None</arg_value>\
         <arg_key>timeout_seconds</arg_key><arg_value>None</arg_value></tool_call>",
    )]);
    let answer = gateway.send(&chat(false)).await;
    assert_eq!(answer.call().1, json!({"command": "None"}));
}

#[tokio::test]
async fn a_broken_call_goes_back_in_the_models_own_dialect() {
    let (upstream, gateway) = start(PROMPT).await;
    let cut = r#"[TOOL_CALLS]bash[ARGS]{"command": "rm /srv/a"#;
    upstream.script([Reply::text(cut), Reply::text(&hermes("ls"))]);
    assert_eq!(
        gateway.send(&chat(true)).await.call().1,
        json!({"command": "ls"})
    );
    assert_eq!(upstream.last().texts("assistant"), [cut]);
}

#[tokio::test]
async fn roles_alternate_whatever_the_history_and_nothing_is_lost() {
    let (upstream, gateway) = start(PROMPT).await;
    let say = |role: &str, content: Value| json!({"role": role, "content": content});
    let image = json!({"type": "image_url", "image_url": {"url": "data:,"}});
    let function = json!({"name": "get_time", "arguments": "{}"});
    let mut chat = chat(false);
    chat.messages = vec![
        say("assistant", json!("one")),
        say("user", json!("two")),
        say("developer", json!("three")),
        say("user", json!("four")),
        say("assistant", json!("five")),
        json!({"role": "assistant", "tool_calls": [{"id": "a", "function": function}]}),
        json!({"role": "tool", "tool_call_id": "a", "content": "six"}),
        say("user", json!([image])),
    ];
    gateway.send(&chat).await.ok();
    let seen = upstream.last();
    let messages = list(&seen.json["messages"]);
    let roles: Vec<&str> = messages.iter().map(|it| string(&it["role"])).collect();
    assert_eq!(
        roles,
        ["system", "user", "assistant", "user", "assistant", "user"]
    );
    assert_eq!(messages[3]["content"], "two\n\nthree\n\nfour");
    assert!(string(&messages[4]["content"]).starts_with("five\n\n<tool_call>"));
    assert!(string(&messages[5]["content"][0]["text"]).contains("six"));
    assert_eq!(messages[5]["content"][1], image);
}

#[tokio::test]
async fn a_call_that_lacks_its_opener_is_found_by_the_tools_name() {
    let (upstream, gateway) = start(PROMPT).await;
    upstream.script([Reply::text(
        "Listing.\nbash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    )]);
    let answer = gateway.send(&chat(true)).await;
    assert_eq!((&*answer.text, answer.call().0), ("Listing.", "bash"));
}

#[tokio::test]
async fn a_whole_reply_leaves_out_the_text_of_failed_attempts() {
    let (upstream, gateway) = start(PROMPT).await;
    let said = |call: &str| Reply::text(&format!("Listing.\n{call}"));
    for (choice, attempt) in [
        (
            "auto",
            r#"<tool_call>{"name": "bash", "arguments": }</tool_call>"#,
        ),
        ("required", ""),
        ("bash", r#"<tool_call>{"name": "get_time"}</tool_call>"#),
    ] {
        let mut chat = chat(false).system(choice).tool_choice(choice);
        upstream.script([said(attempt), said(attempt), said(&hermes("ls"))]);
        assert_eq!(gateway.turn(&mut chat).await.text, "Listing.");
        chat.answer_calls("a.txt");
        gateway.send(&chat.tool_choice("auto")).await.ok();
        // The model is shown each of its attempts as it wrote it.
        assert_eq!(upstream.last().text().matches("Listing.").count(), 3);
    }
}
