//! One gateway for OpenAI's and Anthropic's clients, each with a provider of its own.

use serde_json::json;

use crate::support::{Api, Conversation, Gateway, Reply, Upstream, run_cli, tools};

fn asking(api: Api, model: &str) -> Conversation {
    Conversation::new(api, [tools::weather()])
        .model(model)
        .asking("Is it raining?")
}

fn paths(upstream: &Upstream) -> Vec<String> {
    upstream.requests().into_iter().map(|it| it.path).collect()
}

#[tokio::test]
async fn each_client_reaches_its_own_provider_and_the_other_never_sees_its_key() {
    let (openai, anthropic) = (Upstream::start().await, Upstream::start().await);
    let gateway = Gateway::builder()
        .flags(&[
            "--upstream",
            &openai.url(),
            "--anthropic-upstream",
            anthropic.origin(),
        ])
        .start("")
        .await;
    for api in Api::ALL {
        gateway.turn(&mut asking(api, "same-name")).await;
    }
    for path in ["/v1/models", "/v1/files"] {
        gateway.get(path).send().await.unwrap();
        let request = gateway.get(path).header("anthropic-version", "2023-06-01");
        request.send().await.unwrap();
    }
    openai.script([Reply::error(404, "no such response")]);
    gateway.get("/v1/responses/resp_1").send().await.unwrap();

    assert_eq!(
        paths(&openai),
        [
            "/v1/chat/completions",
            "/v1/responses",
            "/v1/models",
            "/v1/files",
            "/v1/responses/resp_1"
        ]
    );
    assert_eq!(
        paths(&anthropic),
        ["/v1/messages", "/v1/models", "/v1/files"]
    );
}

#[tokio::test]
async fn a_group_that_names_a_provider_keeps_it_and_each_provider_has_its_own_overrides() {
    let (openai, anthropic) = (Upstream::start().await, Upstream::start().await);
    let config = json!({
        "providers": {
            "claude": {"base_url": anthropic.origin(), "for_anthropic_clients": true},
            "local": {"base_url": openai.url(), "api": "chat"},
        },
        "model_groups": {"open": {"models": ["open-*"], "provider": "local"}},
        "tool_compression": {"level": "high", "provider_overrides": {"claude": {"max_tools": 5}}},
    });
    let gateway = Gateway::builder().start(&config.to_string()).await;
    gateway.turn(&mut asking(Api::Messages, "open-1")).await;
    assert_eq!(paths(&openai), ["/v1/chat/completions"]);
    for api in [Api::Chat, Api::Messages] {
        let mut conversation = Conversation::new(api, tools::many(8)).asking("Hello");
        gateway.turn(&mut conversation).await;
    }
    assert_eq!(openai.last().tools().len(), 8);
    assert!(anthropic.last().tools().len() <= 5);
}

#[tokio::test]
async fn a_provider_for_anthropics_clients_needs_another_and_has_no_rival() {
    let alone = run_cli(&["serve", "--anthropic-upstream", "http://127.0.0.1:9"], "").await;
    assert!(
        alone.stderr.contains("give --upstream as well"),
        "{}",
        alone.stderr
    );

    let provider = json!({"base_url": "http://127.0.0.1:9", "for_anthropic_clients": true});
    let config = json!({"providers": {"a": provider, "b": provider}});
    let files = Gateway::builder().file("two.yaml", config.to_string());
    let checked = files.run(&["check", "two.yaml"], "").await;
    assert!(
        checked
            .stderr
            .contains("providers.b.for_anthropic_clients: only one")
    );
}

#[tokio::test]
async fn a_base_url_that_ends_in_a_hash_gets_no_version() {
    let upstream = Upstream::start().await;
    let exact = format!("{}#", upstream.origin());
    let gateway = Gateway::builder()
        .flags(&["--upstream", &exact])
        .start("")
        .await;
    for api in [Api::Chat, Api::Messages] {
        gateway.turn(&mut asking(api, "any")).await;
    }
    assert_eq!(paths(&upstream), ["/chat/completions", "/messages"]);
}

#[tokio::test]
async fn the_admin_flag_beats_the_config_and_is_guarded_like_it() {
    let gateway = Gateway::builder()
        .env("TOOLGATE_ADMIN__LISTEN", "0.0.0.0:0")
        .flags(&["--admin", "localhost:0"])
        .start("")
        .await;
    assert!(gateway.admin.starts_with("http://127.0.0.1:"));
    assert!(gateway.metrics().await.contains("toolgate_"));

    let exposed = run_cli(&["serve", "--listen", "0", "--admin", "0.0.0.0:0"], "").await;
    assert!(exposed.stderr.contains("--admin") && exposed.stderr.contains("admin.token"));
}
