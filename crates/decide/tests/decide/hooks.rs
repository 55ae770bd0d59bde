//! Each agent is answered in its own form.

use serde_json::{Value, json};
use toolgate_decide::Hook;

use crate::triage::decider_saying;

/// The replies to a read, a read of a secret, and a denied command. An ordinary `ask` must be
/// silence.
async fn replies(event: impl Fn(&str) -> Value) -> Value {
    let (_server, denying) = decider_saying("dangerous", 1.0, 1.0, "").await;
    let plain = crate::stand_in::triage("{}");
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
    let expected = ["allow", "ask", "deny"]
        .map(|decision| json!({ "decision": decision, "reason": "toolgate: why" }));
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
