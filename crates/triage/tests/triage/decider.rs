//! Triage with a decider, and its settings.

use serde_json::json;
use toolgate_triage::{Triage, Verdict};

use crate::stand_in::{StandIn, candidates, client};
use crate::triage;

pub async fn decider_saying(
    choice: &'static str,
    confidence: f64,
    destructive: f64,
    more: &str,
) -> (StandIn, Triage) {
    let answers = json!({ "risk": { "choice": choice, "confidence": confidence }, "destructive": { "noul": destructive } });
    let server = StandIn::start(move |_| (200, json!({ "answers": answers }))).await;
    let triage = triage(&format!("decider: {}\n{more}", server.url));
    (server, triage)
}

#[tokio::test]
async fn thresholds_turn_answers_into_verdicts() {
    for (choice, confidence, destructive, more, verdict) in [
        ("read-only", 0.8, 0.29, "", Verdict::Allow),
        ("read-only", 0.79, 0.0, "", Verdict::Ask),
        ("read-only", 1.0, 0.3, "", Verdict::Ask),
        (
            "read-only",
            0.6,
            0.0,
            "thresholds: { allow_confidence: 0.5 }",
            Verdict::Allow,
        ),
        ("read-only", 7.0, 0.0, "", Verdict::Ask),
        ("harmless", 1.0, 0.0, "", Verdict::Ask),
        ("local-change", 1.0, 0.9, "", Verdict::Ask),
        ("dangerous", 0.9, 0.1, "", Verdict::Ask),
        ("dangerous", 0.9, 0.9, "", Verdict::Deny),
    ] {
        let (_server, triage) = decider_saying(choice, confidence, destructive, more).await;
        assert_eq!(
            triage.judge("mytool", None).await.verdict,
            verdict,
            "{choice} {confidence} {destructive}"
        );
    }
}

#[tokio::test]
async fn the_decider_can_deny_a_write_and_is_not_asked_about_a_proven_read() {
    let (server, triage) = decider_saying("dangerous", 0.9, 0.9, "").await;
    let proven = triage.judge("ls", None).await;
    assert_eq!(
        json!(proven),
        json!({ "verdict": "allow", "reason": "it only reads" })
    );
    let denied = json!(triage.judge("rm -rf data", Some("/srv")).await);
    assert_eq!(
        (
            &denied["verdict"],
            &denied["answers"]["destructive"]["noul"]
        ),
        (&json!("deny"), &json!(0.9))
    );
    let [request] = &server.seen()[..] else {
        panic!("one request")
    };
    assert_eq!(
        request.body["state"],
        "Command the agent wants to run in /srv: rm -rf data"
    );
    let options: Vec<_> = request.body["questions"]["risk"]["criteria"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(options, ["read-only", "local-change", "dangerous"]);
    assert!(
        request.body["questions"]["destructive"]
            .get("criteria")
            .is_none()
    );
}

#[tokio::test]
async fn without_builtin_rules_the_parser_only_vetoes() {
    assert_eq!(
        triage("builtin_rules: false")
            .judge("ls", None)
            .await
            .verdict,
        Verdict::Ask
    );
    let (_server, triage) = decider_saying("read-only", 1.0, 0.0, "builtin_rules: false").await;
    assert!(triage.judge("ls", None).await.answers.is_some());
    assert_eq!(triage.judge("ls > out", None).await.verdict, Verdict::Ask);
}

#[tokio::test]
async fn a_decider_that_hangs_means_ask() {
    let (server, triage) = decider_saying("read-only", 1.0, 0.0, "timeout: 50ms").await;
    server.answering.send_replace(false);
    let judgement = triage.judge("mytool", None).await;
    assert!(
        judgement.verdict == Verdict::Ask
            && judgement.failed()
            && judgement.reason.ends_with("timed out")
    );
}

#[tokio::test]
async fn a_chat_model_answers_choices_and_scores_by_letter() {
    let server =
        StandIn::start(
            |request| match request["messages"][1]["content"].as_str().unwrap() {
                text if text.contains("A. read-only") => {
                    candidates(&[("A", 0.9), (" A", 0.04), ("C", 0.06)])
                }
                text if text.contains("B. slow") => candidates(&[("A", 0.25), ("B", 0.75)]),
                _ => candidates(&[("No", 0.9), ("Yes", 0.1)]),
            },
        )
        .await;
    let speed = "{ speed: { type: score, instructions: How long, criteria: [quick, slow] } }";
    let yaml = format!(
        "decider: {{ base_url: '{}', protocol: logprobs, decision: {{ questions: {speed} }} }}",
        server.url
    );
    let judgement = json!(triage(&yaml).judge("mytool", None).await);
    assert_eq!(
        judgement["reason"],
        "the decider says read-only (confidence 0.91, destructive 0.10)"
    );
    assert_eq!(judgement["verdict"], "allow");
    assert!((judgement["answers"]["speed"]["score"].as_f64().unwrap() - 0.75).abs() < 1e-9);
}

#[tokio::test]
async fn the_list_of_secrets_can_be_replaced_or_extended() {
    for (yaml, command, cwd, verdict) in [
        ("secrets: ['**/vault/**']", "cat .env", None, Verdict::Allow),
        (
            "secrets: ['**/vault/**']",
            "cat a/vault/b/c",
            None,
            Verdict::Ask,
        ),
        (
            "extra_secrets: ['~/*.{gpg,age}']",
            "cat a.age",
            None,
            Verdict::Ask,
        ),
        (
            "extra_secrets: ['!test.pem']",
            "cat test.pem",
            None,
            Verdict::Allow,
        ),
        (
            "extra_secrets: ['!test.pem']",
            "cat .env",
            None,
            Verdict::Ask,
        ),
        ("{}", "cat config", Some("/home/a/.kube"), Verdict::Ask),
    ] {
        assert_eq!(
            triage(yaml).judge(command, cwd).await.verdict,
            verdict,
            "{yaml}: {command}"
        );
    }
}

#[test]
fn commands_are_found_in_shell_tools_arguments() {
    let found = |arguments| Triage::command_in(arguments);
    assert_eq!(
        found(r#"{"command":"ls","cwd":"/a"}"#),
        Some(("ls".into(), Some("/a".into())))
    );
    assert_eq!(
        found(r#"{"cmd":["echo","it's; $a"]}"#),
        Some((r"echo 'it'\''s; $a'".into(), None))
    );
    assert_eq!(
        found(r#"{"command":"find","args":["-delete"]}"#).unwrap().0,
        "find -delete"
    );
    assert_eq!(
        found(r#"{"command":"ls","cmd":"rm x"}"#).unwrap().0,
        "ls\nrm x"
    );
    for other in ["[]", "{", r#"{"command":["ls",1]}"#, r#"{"path":"a"}"#] {
        assert_eq!(found(other), None);
    }
    let triage = triage("{}");
    assert!(
        triage.watches("Bash")
            && triage.watches("run_shell_command")
            && !triage.watches("read_file")
    );
}

#[tokio::test]
async fn judging_and_routing_can_move_between_threads() {
    let router =
        toolgate_decide::Router::new(&serde_saphyr::from_str("mode: chat").unwrap(), client);
    let (triage, router) = (triage("{}"), router.unwrap().unwrap());
    let task = tokio::spawn(async move {
        tokio::join!(triage.warm(), router.warm());
        (
            triage.judge("ls", None).await.verdict,
            router.route("hello", &[]).await.no_tools(),
        )
    });
    assert_eq!(task.await.unwrap(), (Verdict::Allow, true));
}

#[test]
fn an_unread_file_or_a_missing_key_is_an_error_at_start() {
    for (decider, key) in [
        ("a.yaml", "decider"),
        (
            "{ base_url: 'http://127.0.0.1:1', api_key_env: NO_SUCH_DECIDER_KEY }",
            "decider.api_key_env",
        ),
    ] {
        let settings = serde_saphyr::from_str(&format!("decider: {decider}")).unwrap();
        assert_eq!(Triage::new(&settings, client).err().unwrap().key, key);
    }
}
