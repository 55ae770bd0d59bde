//! Which key reaches a server that is given with `--upstream`, and who may use the gateway.

use std::os::unix::process::CommandExt;

use super::*;

const COMPANY: &str = "https://llm.company.example/v1";

fn gateway_url(wrapped: &Wrapped) -> String {
    let all = format!("{:?} {:?}", wrapped.arguments, wrapped.variables);
    let url = regex::Regex::new(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}").unwrap();
    format!("{}/v1", url.find(&all).unwrap().as_str())
}

/// The credentials that the server sees when `client` sends `secret` in every way that it could.
async fn arriving(home: Launch, client: &str, secret: &str) -> Vec<String> {
    let upstream = local_server(&["coder"], &[Api::Chat]).await;
    let home = home.upstream(&upstream);
    let wrapped = Wrapped::start(&home, &format!("-u {{upstream}} {client}")).await;
    let url = format!("{}/chat/completions?code={secret}", gateway_url(&wrapped));
    let body = json!({"model": "coder", "messages": [{"role": "user", "content": "Hi"}]});
    let request = super::client()
        .post(url)
        .bearer_auth(secret)
        .header("x-team", secret);
    assert_eq!(request.json(&body).send().await.unwrap().status(), 200);
    let mut seen = Vec::new();
    for request in upstream.requests() {
        let sent = [
            request.header("authorization"),
            request.header("x-team"),
            request.path.split('=').nth(1),
        ];
        seen.extend(
            sent.into_iter()
                .flatten()
                .map(|it| it.replace("Bearer ", "")),
        );
    }
    seen.dedup();
    seen
}

/// Set-ups in which `company-key` is for another server than any that a test gives.
fn tied() -> Vec<(Launch, &'static str)> {
    let key = "company-key";
    let exported = |name| home().env(name, key);
    let claude = |settings: Value| home().file(".claude/settings.json", settings.to_string());
    let codex = |setting: &str| {
        let provider = format!("model_provider = 'c'\n[model_providers.c]\nbase_url = '{COMPANY}'");
        exported("OPENAI_API_KEY").file(".codex/config.toml", format!("{provider}\n{setting}"))
    };
    let opencode = json!({"model": "c/coder", "provider": {"c": {"options": {"baseURL": COMPANY, "apiKey": "{env:OPENAI_API_KEY}"}}}});
    let qwen = |settings: Value| home().file(".qwen/settings.json", settings.to_string());
    let entry = json!({"modelProviders": {"openai": [{"id": "coder", "baseUrl": COMPANY}]}});
    vec![
        (
            exported("ANTHROPIC_AUTH_TOKEN").env("ANTHROPIC_BASE_URL", COMPANY),
            "./claude",
        ),
        (
            claude(json!({"env": {"ANTHROPIC_BASE_URL": COMPANY}})).env("ANTHROPIC_API_KEY", key),
            "./claude",
        ),
        (
            claude(json!({"env": {"ANTHROPIC_API_KEY": key}})),
            "./claude",
        ),
        (
            claude(json!({"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-team: company-key"}})),
            "./claude",
        ),
        (claude(json!({"apiKeyHelper": "print-key"})), "./claude"),
        (
            home().env("ANTHROPIC_API_KEY", "sk-ant-api-made-up"),
            "./claude",
        ),
        (codex("env_key = 'OPENAI_API_KEY'"), "./codex"),
        (codex("env_key = 'SAME'").env("SAME", key), "./codex"),
        (
            codex("env_http_headers = {x-team = 'OPENAI_API_KEY'}"),
            "./codex",
        ),
        (codex("requires_openai_auth = true"), "./codex"),
        (
            exported("CODEX_API_KEY"),
            "./codex -c openai_base_url=https://llm.company.example",
        ),
        (
            exported("OPENAI_API_KEY").file("opencode.json", opencode.to_string()),
            "./opencode",
        ),
        (qwen(entry).env("OPENAI_API_KEY", key), "./qwen"),
        (
            qwen(json!({"security": {"auth": {"apiKey": key}}})),
            "./qwen",
        ),
        (
            home().file(".qwen/.env", "OPENAI_API_KEY=company-key"),
            "./qwen",
        ),
        (
            exported("OPENAI_API_KEY").env("OPENAI_API_BASE", COMPANY),
            "./agent",
        ),
        (
            home().file(
                "app/.env",
                format!("OPENAI_BASE_URL={COMPANY}\nOPENAI_API_KEY={key}"),
            ),
            "./agent",
        ),
    ]
}

#[tokio::test]
async fn what_a_client_has_for_another_server_does_not_reach_the_given_one() {
    for (number, (home, client)) in tied().into_iter().enumerate() {
        let seen = arriving(home, client, "company-key").await;
        assert_eq!(seen, [""; 0], "{number}: {client}");
    }
}

#[tokio::test]
async fn a_key_that_was_given_for_the_server_takes_its_place() {
    for (home, client) in tied().into_iter().step_by(4) {
        let line = format!("--api-key-env MINE {client}");
        assert_eq!(
            arriving(home.env("MINE", "mine"), &line, "company-key").await,
            ["mine"]
        );
    }
    let config = format!(
        "model_provider = 'c'\nmodel_providers.c = {{base_url = '{COMPANY}', env_key = 'C'}}"
    );
    let home = home()
        .file(".codex/config.toml", config)
        .env("C", "company-key");
    let seen = arriving(
        home.env("OPENAI_API_KEY", "loose"),
        "./codex",
        "company-key",
    )
    .await;
    assert_eq!(seen, ["loose"]);
}

#[tokio::test]
async fn a_client_that_is_already_on_the_server_keeps_all_that_it_has_for_it() {
    let upstream = local_server(&["coder"], &Api::ALL).await;
    let config = format!(
        "model_provider = 'c'\nmodel_providers.c = {{base_url = '{}', env_key = 'C'}}\n\
         model_providers.d = {{base_url = '{COMPANY}', env_key = 'D'}}",
        upstream.url()
    );
    let home = home()
        .upstream(&upstream)
        .file(".codex/config.toml", config);
    let home = home.env("C", "own-key").env("D", "company-key");
    let wrapped = Wrapped::start(&home, "-u {upstream} ./codex").await;
    assert!(
        wrapped
            .arguments
            .iter()
            .any(|it| it.starts_with("model_providers.c.base_url="))
    );
    assert_eq!(
        upstream.last().header("authorization"),
        Some("Bearer own-key")
    );
    assert_eq!(
        path_of(&gateway_url(&wrapped), Api::Responses, &upstream).await,
        "/v1/responses"
    );
}

#[tokio::test]
async fn a_lent_key_is_spent_only_with_the_secret_which_no_provider_sees() {
    let upstream = Upstream::start().await;
    let config = json!({"providers": {"own": {"base_url": upstream.url(), "api_key": "lent"}}});
    let home = home().file("c.yaml", config.to_string());
    let wrapped = Wrapped::start(&home, "--config c.yaml ./agent").await;
    let url = &wrapped.variables["ANTHROPIC_BASE_URL"];
    let (origin, secret) = url.rsplit_once('/').unwrap();
    let before = upstream.requests().len();
    for guess in [
        "",
        "/toolgate",
        &format!("/{}", "0".repeat(32)),
        &format!("/{secret}0"),
    ] {
        let response = ask(&format!("{origin}{guess}/v1"), Api::Chat, "any").await;
        assert_eq!(response.status(), 403);
    }
    assert_eq!(upstream.requests().len(), before);

    assert_eq!(
        ask(&format!("{url}/v1"), Api::Chat, "any").await.status(),
        200
    );
    client()
        .get(format!("{origin}/v1/files"))
        .bearer_auth(secret)
        .send()
        .await
        .unwrap();
    let requests = upstream.requests();
    assert_eq!(requests.len(), before + 2);
    assert!(
        requests
            .iter()
            .all(|it| !format!("{} {:?}", it.path, it.headers).contains(secret))
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs curl, and root to run it as another account"]
async fn another_account_is_refused_even_with_the_secret() {
    let upstream = Upstream::start().await;
    let wrapped = Wrapped::start(&home().env("OPENAI_BASE_URL", &upstream.url()), "./agent").await;
    let own = rustix::process::getuid().as_raw();
    for (account, is_served) in [(65534, false), (own, true)]
        .into_iter()
        .skip(usize::from(own != 0))
    {
        let mut curl = std::process::Command::new("curl");
        curl.args(["-qs", &format!("{}/files", gateway_url(&wrapped))]);
        curl.env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/")
            .uid(account);
        tokio::process::Command::from(curl).output().await.unwrap();
        assert_eq!(!upstream.requests().is_empty(), is_served);
    }
}
