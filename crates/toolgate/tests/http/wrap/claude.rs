use super::*;
use crate::support::{Conversation, client};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";

fn settings(upstream: &Upstream, path: &str) -> String {
    json!({"env": {BASE_URL: format!("{}/{path}", upstream.origin())}, "model": path}).to_string()
}

/// A project in a folder of its own, so that its settings are not the user's.
fn project() -> Launch {
    let home = home();
    let user = home.path("user");
    home.env("CLAUDE_CONFIG_DIR", user.to_str().unwrap())
}

async fn path(wrapped: &Wrapped, upstream: &Upstream) -> String {
    path_of(
        &format!("{}/v1", wrapped.variables[BASE_URL]),
        Api::Messages,
        upstream,
    )
    .await
}

#[tokio::test]
async fn each_layer_of_settings_beats_the_last_and_the_gateway_beats_them_all() {
    let upstream = Upstream::start().await;
    let mut home = project().env(BASE_URL, upstream.origin());
    let wrapped = Wrapped::start(&home, "./claude -p hi").await;
    assert_eq!(path(&wrapped, &upstream).await, "/v1/messages");
    assert_eq!(wrapped.arguments, ["-p", "hi"]);
    let stderr = wrapped.finish().await;
    assert!(
        stderr.ends_with("resume through wrap: `toolgate wrap -- claude --continue`\n"),
        "{stderr}"
    );

    for (file, layer, line) in [
        ("user/.claude.json", "state", "./claude -p"),
        ("user/settings.json", "user", "./claude -p"),
        (".claude/settings.json", "project", "./claude -p"),
        (".claude/settings.local.json", "local", "./claude -p"),
        (
            "user/settings.json",
            "only",
            "./claude -p --setting-sources user",
        ),
        ("own.json", "flag", "./claude --settings own.json -p"),
    ] {
        home = home.file(file, settings(&upstream, layer));
        let wrapped = Wrapped::start(&home, line).await;
        assert_eq!(
            path(&wrapped, &upstream).await,
            format!("/{layer}/v1/messages")
        );
        assert_eq!(wrapped.arguments[0], "--settings");
        let given = read_json(&wrapped.arguments[1]);
        assert_eq!(given["env"][BASE_URL], wrapped.variables[BASE_URL]);
        assert_eq!(given["model"] == "flag", layer == "flag");
        wrapped.finish().await;
        assert_eq!(
            std::fs::read_to_string(home.path(file)).unwrap(),
            settings(&upstream, layer)
        );
        assert_eq!(temporary_files(&home), 0);
    }
}

#[tokio::test]
async fn a_project_chooses_the_upstream_only_once_it_is_trusted() {
    let upstream = Upstream::start().await;
    let home = project().file(".claude/settings.json", settings(&upstream, "project"));
    assert!(
        refusal(&home, "./claude")
            .await
            .contains("trust the folder")
    );

    let folder = home.path("").canonicalize().unwrap();
    let state = json!({"projects": {folder.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    let home = home.file("user/.claude.json", state.to_string());
    let wrapped = Wrapped::start(&home, "./claude").await;
    assert_eq!(path(&wrapped, &upstream).await, "/project/v1/messages");
}

#[tokio::test]
async fn a_set_up_that_cannot_be_wrapped_is_named() {
    for (variable, value, named) in [
        ("CLAUDE_CODE_USE_BEDROCK", "1", "Amazon Bedrock"),
        ("CLAUDE_CODE_USE_VERTEX", "true", "Vertex"),
        ("CLAUDE_CODE_CLIENT_CERT", "me.pem", "client certificate"),
        (
            "HTTPS_PROXY",
            "http://127.0.0.1:9",
            "HTTPS_PROXY is set only in",
        ),
    ] {
        let home = home().file(
            ".claude/settings.json",
            json!({"env": {variable: value}}).to_string(),
        );
        assert!(
            refusal(&home, "./claude").await.contains(named),
            "{variable}"
        );
    }
    let profile = r#"{"base_url": "https://llm.company.example"}"#;
    let signed_in = home()
        .file(".config/anthropic/configs/work.json", profile)
        .file(".config/anthropic/active_config", "work\n");
    assert!(refusal(&signed_in, "./claude").await.contains("profile"));
    let home = home().file(".claude/settings.json", "{\"env\": ");
    assert!(refusal(&home, "./claude").await.contains("settings.json"));
}

#[tokio::test]
async fn on_an_open_model_it_needs_no_login_and_leaves_hiding_to_the_gateway() {
    let upstream = local_server(&["nomic-embed-text", "coder", "other"], &Api::ALL).await;
    let home = home()
        .upstream(&upstream)
        .file(".claude/.credentials.json", "{}")
        .env("CLAUDE_CODE_USE_BEDROCK", "1");
    let wrapped = Wrapped::start(&home, "-u {upstream} ./claude").await;
    for (name, value) in [
        ("ANTHROPIC_MODEL", "coder"),
        ("ANTHROPIC_DEFAULT_HAIKU_MODEL", "coder"),
        ("ANTHROPIC_AUTH_TOKEN", "toolgate"),
        // It then compacts at 35,000 of the server's 40,000 tokens.
        ("CLAUDE_CODE_MAX_CONTEXT_TOKENS", "65500"),
        ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "17500"),
        ("CLAUDE_CODE_USE_BEDROCK", "0"),
        ("ENABLE_TOOL_SEARCH", "false"),
    ] {
        assert_eq!(wrapped.variable(name), Some(value), "{name}");
    }
    assert_eq!(path(&wrapped, &upstream).await, "/v1/chat/completions");
    let no_auto_mode = r#"{"permissions":{"disableAutoMode":"disable"}}"#;
    assert_eq!(wrapped.arguments, ["--settings", no_auto_mode]);
    for (asked, sent) in [("claude-haiku-4-5", "coder"), ("other", "other")] {
        let url = format!("{}/v1/messages", wrapped.variable(BASE_URL).unwrap());
        let body = Conversation::new(Api::Messages, [])
            .model(asked)
            .asking("Hello")
            .body();
        client().post(url).json(&body).send().await.unwrap();
        assert_eq!(upstream.last().json["model"], sent);
    }
    assert!(wrapped.finish().await.contains("using the model coder"));

    let home = home.env("ANTHROPIC_API_KEY", "own-key");
    let wrapped = Wrapped::start(&home, "-u {upstream} ./claude --model other").await;
    assert_eq!(
        wrapped.variable("ANTHROPIC_DEFAULT_HAIKU_MODEL"),
        Some("other")
    );
    assert_eq!(wrapped.variable("ANTHROPIC_AUTH_TOKEN"), None);
}

#[tokio::test]
async fn on_a_server_of_claudes_own_models_it_keeps_its_models_and_a_login_for_that_server() {
    let upstream = local_server(&["gpt-5", "claude-a", "claude-b"], &Api::ALL).await;
    let home = home()
        .upstream(&upstream)
        .file(".claude/.credentials.json", "{}");
    let wrapped = Wrapped::start(&home, "--client claude -u {upstream} ./agent").await;
    assert_eq!(wrapped.variable("ANTHROPIC_AUTH_TOKEN"), Some("toolgate"));

    let home = home.env(BASE_URL, upstream.origin());
    let wrapped = Wrapped::start(&home, "--client claude -u {upstream} ./agent").await;
    for name in [
        "ANTHROPIC_MODEL",
        "ANTHROPIC_AUTH_TOKEN",
        "ENABLE_TOOL_SEARCH",
        "OPENAI_BASE_URL",
    ] {
        assert_eq!(wrapped.variable(name), None, "{name}");
    }
    assert_eq!(path(&wrapped, &upstream).await, "/v1/messages");
}
