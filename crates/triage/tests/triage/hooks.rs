//! Each agent is answered in its own form.

use serde_json::{Value, json};
use toolgate_triage::Hook;

use crate::decider::decider_saying;

/// The replies to a read, a read of a secret, and a denied command. An ordinary `ask` must be
/// silence.
async fn replies(event: impl Fn(&str) -> Value) -> Value {
    let (_server, denying) = decider_saying("dangerous", 1.0, 1.0, "").await;
    let plain = crate::triage("{}");
    let mut replies = Vec::new();
    for (triage, command) in [
        (&plain, "ls"),
        (&plain, "cat .env"),
        (&denying, "rm x"),
        (&plain, "make"),
    ] {
        let hook = Hook::read(&format!("\u{feff}{}\r\n", event(command))).unwrap();
        assert_eq!((hook.command(), hook.cwd()), (command, Some("/srv")));
        let mut judgement = triage.judge(hook.command(), hook.cwd()).await;
        judgement.reason = "why".into();
        replies.push(
            hook.answer(&judgement)
                .map_or(Value::Null, |text| serde_json::from_str(&text).unwrap()),
        );
    }
    assert_eq!(replies.pop(), Some(Value::Null));
    replies.into()
}

fn event(name: &str, tool: &str, command: &str) -> Value {
    json!({ "hook_event_name": name, "cwd": "/srv", "tool_name": tool, "tool_input": { "command": command } })
}

fn pre_tool_use(decision: &str) -> Value {
    let output = json!({ "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": "toolgate: why" });
    json!({ "hookSpecificOutput": output })
}

#[tokio::test]
async fn mini_me_gets_an_action() {
    let got =
        replies(|command| json!({ "cwd": "/srv", "tool": { "input": { "command": command } } }))
            .await;
    assert_eq!(
        got,
        json!([{ "action": "allow" }, null, { "action": "deny" }])
    );
}

#[tokio::test]
async fn claude_code_gets_a_permission_decision() {
    let got = replies(|command| event("PreToolUse", "Bash", command)).await;
    assert_eq!(got, json!(["allow", "ask", "deny"].map(pre_tool_use)));
}

#[tokio::test]
async fn codex_gets_a_behavior_and_only_denials_before_tool_use() {
    let reply = |decision| json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } });
    let (allow, deny) = (
        json!({ "behavior": "allow" }),
        json!({ "behavior": "deny", "message": "toolgate: why" }),
    );
    assert_eq!(
        replies(|command| event("PermissionRequest", "Bash", command)).await,
        json!([reply(allow), null, reply(deny)])
    );
    let early = |command: &str| {
        let mut event = event("PreToolUse", "Bash", command);
        event["turn_id"] = "1".into();
        event
    };
    assert_eq!(
        replies(early).await,
        json!([null, null, pre_tool_use("deny")])
    );
}

#[tokio::test]
async fn gemini_cli_gets_a_decision() {
    let mut expected = ["allow", "ask", "deny"]
        .map(|decision| json!({ "decision": decision, "reason": "toolgate: why" }));
    expected[1]["systemMessage"] = "toolgate: why".into();
    assert_eq!(
        replies(|command| event("BeforeTool", "run_shell_command", command)).await,
        json!(expected)
    );
}

#[test]
fn other_input_gets_no_opinion() {
    let mut network = event("PermissionRequest", "Bash", "ls");
    network["tool_input"]["description"] = "network-access example.test".into();
    for other in [
        network,
        event("PostToolUse", "Bash", "ls"),
        event("PreToolUse", "mcp__db__run", "ls"),
        json!([]),
        json!({}),
    ] {
        assert_eq!(Hook::read(&other.to_string()), None, "{other}");
    }
    assert_eq!(Hook::read("ls"), None);
}

async fn is_allowed(event: &Value) -> bool {
    let hook = Hook::read(&event.to_string()).unwrap();
    let triage = crate::triage("{}");
    let judgement = triage.judge(hook.command(), hook.cwd()).await;
    hook.answer(&judgement)
        .is_some_and(|reply| reply.contains("allow"))
}

#[tokio::test]
async fn a_call_that_asks_to_leave_the_sandbox_is_left_to_the_user() {
    for (key, asking, staying) in [
        ("dangerouslyDisableSandbox", json!(true), json!(false)),
        ("dangerouslyDisableSandbox", json!("true"), json!(null)),
        (
            "sandbox_permissions",
            json!("require_escalated"),
            json!("use_default"),
        ),
        ("with_escalated_permissions", json!(true), json!(false)),
        ("justification", json!("It needs the network."), json!("")),
        (
            "additional_permissions",
            json!({"network": true}),
            json!({"network": false}),
        ),
        (
            "additional_permissions",
            json!({"fileSystem": {"read": ["/"]}}),
            json!({}),
        ),
    ] {
        for name in ["PreToolUse", "PermissionRequest", "BeforeTool"] {
            let mut event = event(name, "Bash", "ls");
            event["tool_input"]["description"] = "List the files".into();
            event["tool_input"][key] = asking.clone();
            assert!(!is_allowed(&event).await, "{event}");
            event["tool_input"][key] = staying.clone();
            assert!(is_allowed(&event).await, "{event}");
        }
    }
}

#[tokio::test]
async fn leaving_the_sandbox_keeps_a_denial_and_a_forced_prompt() {
    let got = replies(|command| {
        let mut event = event("PreToolUse", "Bash", command);
        event["tool_input"]["dangerouslyDisableSandbox"] = true.into();
        event
    });
    assert_eq!(
        got.await,
        json!([null, pre_tool_use("ask"), pre_tool_use("deny")])
    );
}

/// The shapes are those of Codex 0.177.3.
#[tokio::test]
async fn codex_shows_an_escalation_by_a_description_or_in_its_transcript() {
    let mut event = event("PermissionRequest", "Bash", "ls");
    event["turn_id"] = "1".into();
    let mut justified = event.clone();
    justified["tool_input"]["description"] = "May I look outside the project?".into();
    assert!(!is_allowed(&justified).await);

    let call = |id: &str, command: &str, permissions: &str| {
        let arguments = json!({"cmd": command, "sandbox_permissions": permissions}).to_string();
        json!({"type": "function_call", "call_id": id, "arguments": arguments})
    };
    let plain = |id| call(id, "ls", "use_default");
    let escalated = |id| call(id, "ls", "require_escalated");
    let done = |id: &str| json!({"type": "function_call_output", "call_id": id});
    let long = json!({"type": "message", "content": "x".repeat(2 << 20)});
    let transcript = tempfile::NamedTempFile::new().unwrap();
    event["transcript_path"] = json!(transcript.path());
    for (case, (items, expected)) in [
        (vec![long, plain("a")], true),
        (vec![escalated("a"), done("a"), plain("b")], true),
        (
            vec![plain("a"), call("b", "make", "require_escalated")],
            true,
        ),
        (vec![escalated("a")], false),
        (vec![escalated("a"), plain("b")], false),
        (vec![plain("a"), done("a")], false),
        (vec![], false),
    ]
    .into_iter()
    .enumerate()
    {
        let records = items
            .iter()
            .map(|item| json!({"type": "response_item", "payload": item}).to_string());
        std::fs::write(&transcript, Vec::from_iter(records).join("\n")).unwrap();
        assert_eq!(is_allowed(&event).await, expected, "case {case}");
    }
    event["transcript_path"] = json!(std::env::temp_dir());
    assert!(!is_allowed(&event).await);
}
