//! Triage of shell commands. The commands here are text, and are never run.

use serde_json::{Value, json};

use crate::scenes::start;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, assert_extends, run_cli, tools};

/// A decider that finds `rm` dangerous, and anything else read-only with a confidence of 0.85.
async fn decider() -> Upstream {
    let decider = Upstream::start().await;
    decider.otherwise(Reply::with(|seen| {
        let is_bad = seen.json["state"].to_string().contains("rm ");
        let (choice, other, noul) =
            if is_bad { ("dangerous", "read-only", 0.95) } else { ("read-only", "dangerous", 0.1) };
        let probabilities = json!({choice: 0.9, other: 0.05, "local-change": 0.05});
        let risk = json!({"type": "choice", "choice": choice, "probabilities": probabilities, "confidence": 0.85});
        Reply::json(200, &json!({"answers": {"risk": risk, "destructive": {"type": "noul", "noul": noul}}}))
    }));
    decider
}

fn triage(decider: &Upstream, more: &str) -> String {
    format!(
        "triage: {{decider: {{model: d, base_url: '{}'}}, {more}}}",
        decider.url()
    )
}

async fn judge(gateway: &Gateway, command: &str) -> Value {
    gateway
        .post("/v1/triage")
        .json(&json!({"command": command, "cwd": "/srv/app"}))
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap()
}

fn run(command: &str) -> Reply {
    Reply::call("bash", json!({"command": command}))
}

#[tokio::test]
async fn the_parser_comes_first_and_the_decider_judges_the_rest() {
    let decider = decider().await;
    let (_upstream, gateway) = start(&triage(&decider, "")).await;
    for (command, verdict, was_asked) in [
        ("git status && ls | wc -l", "allow", false),
        ("frobnicate --list", "allow", true),
        ("echo hi > notes.txt", "ask", true),
        ("rm -rf /", "deny", true),
    ] {
        let judgement = judge(&gateway, command).await;
        assert_eq!(
            (
                judgement["verdict"].as_str(),
                judgement.get("answers").is_some()
            ),
            (Some(verdict), was_asked),
            "{command}"
        );
    }
    assert_eq!(judge(&gateway, "cat .env").await["verdict"], "ask");
    assert_eq!(
        gateway
            .metric("toolgate_triage_verdicts_total", &[("verdict", "allow")])
            .await,
        2.0
    );
    assert_eq!(
        gateway
            .post("/v1/triage")
            .body("{}")
            .send()
            .await
            .unwrap()
            .status(),
        400
    );
    assert!(!gateway.logs().contains("frobnicate"));
}

#[tokio::test]
async fn rules_thresholds_and_a_silent_decider_all_lean_toward_asking() {
    let (working, silent) = (decider().await, Upstream::start().await);
    silent.otherwise(Reply::stall());
    for (yaml, variable, command) in [
        ("triage: {builtin_rules: false}".to_owned(), "UNUSED", "ls"),
        (
            triage(&working, ""),
            "TRIAGE_ALLOW_CONFIDENCE",
            "frobnicate",
        ),
        (triage(&silent, "timeout: 100ms"), "UNUSED", "frobnicate"),
    ] {
        let gateway = Gateway::builder().env(variable, "0.99").start(&yaml).await;
        assert_eq!(judge(&gateway, command).await["verdict"], "ask", "{yaml}");
    }
}

#[tokio::test]
async fn a_verdict_is_attached_to_the_call_and_kept_from_the_upstream() {
    let (upstream, gateway) = start("triage: {on_reply: annotate}").await;
    for (api, streamed) in Api::modes() {
        upstream.script([run("ls").and_call("get_time", json!({}))]);
        let mut chat = Conversation::new(api, [tools::bash(), tools::clock()])
            .streamed(streamed)
            .asking("Look around.");
        let answer = gateway.turn(&mut chat).await;
        assert_eq!(answer.call_names(), ["bash", "get_time"]);
        assert!(
            answer
                .body
                .contains(r#""toolgate_triage":{"verdict":"allow""#),
            "{}",
            answer.body
        );
        assert!(streamed || chat.body().to_string().contains("toolgate_triage"));
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        assert!(!upstream.last().text().contains("toolgate_triage"));
    }
}

#[tokio::test]
async fn a_denied_call_goes_back_to_the_model_instead_of_to_the_client() {
    let decider = decider().await;
    let (upstream, gateway) = start(&triage(&decider, "on_reply: block")).await;
    for (api, streamed) in Api::modes() {
        upstream.script([run("rm -rf /"), run("make clean")]);
        let mut chat = Conversation::new(api, [tools::bash()])
            .streamed(streamed)
            .asking("Tidy up.");
        let answer = gateway.turn(&mut chat).await;
        assert!(answer.call().1["command"] == "make clean" && !answer.body.contains("rm -rf"));
        let told = upstream.last();
        assert!(told.results()[0].contains("denied"));
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        assert_extends(&told, &upstream.last());
    }
}

#[tokio::test]
async fn the_hook_answers_each_agent_in_its_own_form_and_is_otherwise_silent() {
    let event = |name: &str, tool: &str, command: &str| {
        json!({"hook_event_name": name, "tool_name": tool, "tool_input": {"command": command}})
            .to_string()
    };
    for (stdin, expected) in [
        (
            json!({"cwd": "/a", "tool": {"name": "bash", "input": {"command": "ls"}}}).to_string(),
            r#""action":"allow""#,
        ),
        (
            event("PreToolUse", "Bash", "ls"),
            r#""permissionDecision":"allow""#,
        ),
        (
            event("PermissionRequest", "Bash", "ls"),
            r#""behavior":"allow""#,
        ),
        (
            event("BeforeTool", "run_shell_command", "cat .env"),
            r#""decision":"ask""#,
        ),
        (event("PreToolUse", "Bash", "rm x"), ""),
        ("not json".to_owned(), ""),
    ] {
        let output = run_cli(&["triage"], &stdin).await;
        assert!(
            output.code == 0
                && output.stdout.contains(expected)
                && output.stdout.is_empty() == expected.is_empty(),
            "{stdin}"
        );
    }
    for arguments in [
        &["triage", "--bad-flag"][..],
        &["triage", "--config", "missing.yaml"],
    ] {
        let output = run_cli(arguments, &event("PreToolUse", "Bash", "ls")).await;
        assert_eq!((output.code, &*output.stdout), (0, ""));
    }
    assert!(
        run_cli(&["triage", "ls", "-la"], "")
            .await
            .stdout
            .starts_with("allow")
    );
}

#[tokio::test]
async fn remote_reads_reach_the_route_the_command_and_the_hook() {
    for (setting, verdict) in [("false", "ask"), ("true", "allow")] {
        let (_upstream, gateway) = start(&format!("triage: {{remote_reads: {setting}}}")).await;
        assert_eq!(judge(&gateway, "gh pr view 12").await["verdict"], verdict);
        for command in ["gh pr merge 12", "kubectl get pods,secrets -o json"] {
            assert_eq!(judge(&gateway, command).await["verdict"], "ask");
        }
        let cli = || Gateway::builder().env("TOOLGATE_TRIAGE__REMOTE_READS", setting);
        let output = cli().run(&["triage", "docker ps -a"], "").await;
        assert!(output.stdout.starts_with(verdict), "{}", output.stdout);
        let event = json!({"tool": {"name": "bash", "input": {"command": "kubectl get pods"}}});
        let output = cli().run(&["triage"], &event.to_string()).await;
        assert_eq!(output.stdout.contains("allow"), verdict == "allow");
    }
}

#[tokio::test]
async fn a_call_that_asks_to_leave_the_sandbox_is_not_allowed_anywhere() {
    let arguments = json!({"command": "ls", "dangerouslyDisableSandbox": true});
    let event =
        json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": arguments});
    let output = run_cli(&["triage"], &event.to_string()).await;
    assert_eq!((output.code, &*output.stdout), (0, ""));

    let asks = r#"{"verdict":"ask","reason":"it asks to leave the sandbox"}"#;
    let (upstream, gateway) = start("triage: {on_reply: annotate}").await;
    let reply = gateway.post("/v1/triage").json(&arguments).send().await;
    assert_eq!(reply.unwrap().text().await.unwrap(), asks);
    upstream.script([Reply::call("bash", arguments)]);
    let mut chat = Conversation::new(Api::Chat, [tools::bash()]).asking("Look around.");
    let answer = gateway.turn(&mut chat).await;
    assert!(answer.body.contains(asks), "{}", answer.body);
}
