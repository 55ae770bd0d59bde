use super::*;
use crate::support::string;

fn config(wrapped: &Wrapped) -> Value {
    serde_json::from_str(&wrapped.variables["OPENCODE_CONFIG_CONTENT"]).unwrap()
}

#[tokio::test]
async fn every_provider_in_use_gets_a_port_and_the_others_are_named() {
    let upstream = Upstream::start().await;
    let at = |path: &str| format!("{}/{path}", upstream.origin());
    let compatible = "@ai-sdk/openai-compatible";
    let catalogue = json!({
        "keyed": {"env": ["KEYED_KEY"], "npm": compatible, "api": at("keyed"), "models": {"a": {}}},
        "unused": {"env": ["UNSET_KEY"], "npm": compatible, "api": at("unused")},
        "mixed": {"npm": compatible, "api": at("mixed"), "models": {
            "chat": {},
            "claude": {"provider": {"npm": "@ai-sdk/anthropic", "api": at("claude")}},
            "gemini": {"provider": {"npm": "@ai-sdk/google"}},
        }},
    });
    let home = home()
        .env("KEYED_KEY", "k")
        .env("TEAM_URL", &at("team"))
        .env("OPENCODE_CONFIG_CONTENT", r#"{"model": "team/m", "theme": "dark"}"#)
        .file(".cache/opencode/models.json", catalogue.to_string())
        .file(".local/share/opencode/auth.json", r#"{"mixed": {"type": "api"}, "openai": {"type": "oauth"}}"#)
        .file(".config/opencode/opencode.json", r#"{"provider": {"team": {"options": {"baseURL": "http://127.0.0.1:9"}}}}"#)
        .file("opencode.jsonc", "// ours\n{\"provider\": {\"team\": {\"options\": {\"baseURL\": \"{env:TEAM_URL}\",}}}}");
    let wrapped = Wrapped::start(&home, "./opencode").await;
    let config = config(&wrapped);
    let providers = &config["provider"];
    for (url, api, path) in [
        (
            &providers["team"]["options"]["baseURL"],
            Api::Chat,
            "/team/chat/completions",
        ),
        (
            &providers["keyed"]["options"]["baseURL"],
            Api::Chat,
            "/keyed/chat/completions",
        ),
        (
            &providers["mixed"]["models"]["chat"]["provider"]["api"],
            Api::Chat,
            "/mixed/chat/completions",
        ),
        (
            &providers["mixed"]["models"]["claude"]["provider"]["api"],
            Api::Messages,
            "/claude/messages",
        ),
    ] {
        assert_eq!(path_of(string(url), api, &upstream).await, path);
    }
    assert_eq!(providers.as_object().unwrap().len(), 3);
    assert!(providers["mixed"]["models"]["gemini"].is_null());
    assert_eq!(config["theme"], "dark");
    assert!(
        wrapped
            .finish()
            .await
            .contains("provider \"openai\" signs in its own way")
    );
    assert!(
        refusal(&home, "./opencode -m openai/gpt-5")
            .await
            .contains("cannot wrap")
    );
}

#[tokio::test]
async fn on_a_given_server_it_has_that_servers_models_alone() {
    let upstream = local_server(&["first", "maker/second"], &[Api::Chat]).await;
    let home = home()
        .upstream(&upstream)
        .file("opencode.json", r#"{"model": "anthropic/claude"}"#);
    let wrapped = Wrapped::start(&home, "-u {upstream} ./opencode").await;
    let config = config(&wrapped);
    let id = string(&config["enabled_providers"][0]);
    assert_eq!(config["model"], format!("{id}/first"));
    let provider = &config["provider"][id];
    assert_eq!(
        provider["models"]["maker/second"]["limit"],
        json!({"context": 35_000 + 17_500, "output": 17_500})
    );
    let url = string(&provider["options"]["baseURL"]);
    assert_eq!(
        path_of(url, Api::Chat, &upstream).await,
        "/v1/chat/completions"
    );

    let wrapped = Wrapped::start(&home, "-u {upstream} ./opencode run -m maker/second").await;
    assert_eq!(
        wrapped.arguments,
        ["run", "--model", &format!("{id}/maker/second")]
    );
}
