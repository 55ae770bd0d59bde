use super::*;

/// The last value that the command line gives a key.
fn setting<'a>(wrapped: &'a Wrapped, key: &str) -> Option<&'a str> {
    wrapped
        .arguments
        .iter()
        .rev()
        .find_map(|it| it.strip_prefix(key)?.strip_prefix('='))
}

#[tokio::test]
async fn the_provider_in_use_keeps_its_name_and_gets_the_gateways_url() {
    let upstream = Upstream::start().await;
    let origin = upstream.origin();
    let config = format!(
        "openai_base_url = '{origin}/built-in'\n[model_providers.team]\nbase_url = '{origin}/team'\n\
         [profiles.old]\nmodel_provider = 'team'"
    );
    let home = home()
        .file(".codex/config.toml", config)
        .file(".codex/work.config.toml", "model_provider = 'team'");
    let team = "model_providers.team.base_url";
    for (line, key, path) in [
        ("exec hi", "openai_base_url", "/built-in/responses"),
        ("-p work", team, "/team/responses"),
        ("--profile=old", team, "/team/responses"),
        ("exec -c model_provider=team hi", team, "/team/responses"),
        (
            &format!("exec -c openai_base_url=\"{origin}/flag\" hi"),
            "openai_base_url",
            "/flag/responses",
        ),
    ] {
        let wrapped = Wrapped::start(&home, &format!("-- ./codex {line}")).await;
        let url = setting(&wrapped, key).unwrap();
        assert!(!url.contains(origin));
        assert_eq!(path_of(url, Api::Responses, &upstream).await, path);
        assert_eq!(wrapped.arguments.len(), line.split(' ').count() + 2);
    }
}

#[tokio::test]
async fn a_set_up_that_cannot_be_wrapped_is_named() {
    for (config, line, named) in [
        ("model_provider = 'amazon-bedrock'", "./codex", "Bedrock"),
        ("model_provider = 'gcp'", "./codex", "Vertex"),
        (
            "model_provider = 'gcp'\nmodel_providers.gcp.location = 'eu'",
            "./codex",
            "Vertex",
        ),
        (
            "model_provider = 'new'\nmodel_providers.new.name = 'New'",
            "./codex",
            "no base_url",
        ),
        ("model_provider = 'ollama'", "./codex", "--upstream"),
        ("", "./codex --oss", "--upstream"),
        ("", "./codex --remote=unix://", "another machine"),
        ("token = \"sk-secret", "./codex", "config.toml"),
    ] {
        let stderr = refusal(&home().file(".codex/config.toml", config), line).await;
        assert!(
            stderr.contains(named) && !stderr.contains("sk-secret"),
            "{stderr}"
        );
    }
}

#[tokio::test]
async fn on_an_open_model_it_gets_a_provider_that_needs_no_login() {
    let upstream = local_server(&["coder"], &[Api::Chat]).await;
    let home = home()
        .upstream(&upstream)
        .file(".codex/config.toml", "model = 'gpt-5.5'");
    let wrapped = Wrapped::start(&home, "-u {upstream} ./codex").await;
    assert_eq!(setting(&wrapped, "model"), Some("\"coder\""));
    assert_eq!(setting(&wrapped, "model_context_window"), Some("40000"));
    let provider = format!(
        "model_providers.{}",
        setting(&wrapped, "model_provider").unwrap()
    );
    assert_eq!(setting(&wrapped, &format!("{provider}.env_key")), None);
    let url = setting(&wrapped, &format!("{provider}.base_url")).unwrap();
    assert_eq!(
        path_of(url, Api::Responses, &upstream).await,
        "/v1/chat/completions"
    );

    let home = home.env("OPENAI_API_KEY", "own-key");
    let wrapped = Wrapped::start(&home, "-u {upstream} ./codex").await;
    assert_eq!(
        setting(&wrapped, &format!("{provider}.env_key")),
        Some("OPENAI_API_KEY")
    );
}
