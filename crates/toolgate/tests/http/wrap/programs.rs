//! Any program that reads the SDKs' variables, and what holds for every client.

use super::*;
use crate::support::ClosedPort;

#[tokio::test]
async fn each_variable_leads_to_its_own_upstream_at_the_path_that_the_program_would_use() {
    let (openai, anthropic) = (Upstream::start().await, Upstream::start().await);
    let home = home().env("OPENAI_API_BASE", openai.origin()).env(
        "ANTHROPIC_BASE_URL",
        &format!("{}/anthropic", anthropic.origin()),
    );
    let wrapped = Wrapped::start(&home, "-- ./agent").await;
    let url = &wrapped.variables["OPENAI_BASE_URL"];
    assert_eq!(wrapped.variables["OPENAI_API_BASE"], *url);
    assert!(!url.starts_with(openai.origin()));
    assert_eq!(
        ask(url, Api::Chat, "any").await.headers()["x-toolgate-level"],
        "high"
    );
    assert_eq!(openai.last().path, "/chat/completions");
    client().get(format!("{url}/models")).send().await.unwrap();
    assert!(anthropic.requests().is_empty());

    let url = format!("{}/v1", wrapped.variables["ANTHROPIC_BASE_URL"]);
    assert_eq!(
        path_of(&url, Api::Messages, &anthropic).await,
        "/anthropic/v1/messages"
    );
    assert_eq!(wrapped.variable("OPENAI_API_KEY"), None);
    assert!(wrapped.variables["no_proxy"].ends_with(",127.0.0.1"));
}

#[tokio::test]
async fn a_base_url_that_only_a_dotenv_file_has_is_left_to_the_program() {
    let home = home().file(
        ".env",
        "broken line\nexport OPENAI_BASE_URL='http://127.0.0.1:9/v1'\n",
    );
    let wrapped = Wrapped::start(&home, "./agent").await;
    assert_eq!(wrapped.variable("OPENAI_BASE_URL"), None);
    assert!(
        wrapped
            .finish()
            .await
            .contains(".env, so those requests go direct")
    );
}

/// No request is made, so none can reach the makers' servers.
#[tokio::test]
async fn the_makers_server_is_assumed_only_for_its_own_key_and_with_no_sign_of_another() {
    let url = "OPENAI_BASE_URL=https://llm.company.example/v1";
    let keyed = || home().env("OPENAI_API_KEY", "sk-made-up");
    let in_code = "base = os.getenv('OPENAI_BASE_URL',\n  default='http://gpu:8000/v1')";
    for (number, (home, line, is_wrapped)) in [
        (keyed(), "./agent", true),
        (
            home().file("app/.env", "OPENAI_API_KEY=sk-made-up"),
            "./agent",
            true,
        ),
        (
            keyed().file(".env.example", url).file("README.md", url),
            "./agent",
            true,
        ),
        (keyed().file(".env", format!("# {url}")), "./agent", true),
        (keyed().file("node_modules/sdk/.env", url), "./agent", true),
        (
            keyed().file(".env", "OPENAI_BASE_URL=https://api.openai.com/v1"),
            "./agent",
            true,
        ),
        (
            home()
                .file(".env", "OPENAI_API_KEY=sk-a")
                .file("a.py", "OPENAI_API_KEY = load()"),
            "./agent a.py",
            true,
        ),
        (keyed().file(".env", "OPENAI_BASE_URL=\n"), "./agent", true),
        (
            keyed().file(".env", "LLM=gpu\r\nOPENAI_BASE_URL = $LLM\r\n"),
            "./agent",
            false,
        ),
        (
            keyed().file(".envrc", "export OPENAI_BASE_URL=$(pass show url)"),
            "./agent",
            false,
        ),
        (home(), "./agent", false),
        (
            home().env("OPENAI_API_KEY", "gsk_made-up"),
            "./agent",
            false,
        ),
        (
            home().env("OPENAI_API_KEY", "sk-or-made-up"),
            "./agent",
            false,
        ),
        (keyed().file("app/src/.env.local", url), "./agent", false),
        (
            keyed().file("config/prod.env", url.to_lowercase()),
            "./agent",
            false,
        ),
        (
            keyed().file(".envrc", "export OPENAI_API_BASE=$HOST/v1"),
            "./agent",
            false,
        ),
        (
            keyed().file("target/vars", url),
            "./agent --env-file=target/vars",
            false,
        ),
        (keyed().file("app/settings.py", in_code), "./agent", false),
        (
            keyed().file("c.json", r#"{"OPENAI_BASE_URL": "http://gpu"}"#),
            "./agent",
            false,
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let wrapped = Wrapped::start(&home, line).await;
        assert_eq!(
            wrapped.variable("OPENAI_BASE_URL").is_some(),
            is_wrapped,
            "{number}"
        );
        assert_eq!(wrapped.variable("ANTHROPIC_BASE_URL"), None);
    }
}

#[tokio::test]
async fn a_program_that_adds_no_version_reaches_the_route_that_it_would_have() {
    let upstream = Upstream::start().await;
    for (base, reached) in [
        ("", "/v1/messages"),
        ("/v1", "/v1/messages"),
        ("/claude", "/claude/messages"),
    ] {
        let home = home().env(
            "ANTHROPIC_BASE_URL",
            &format!("{}{base}", upstream.origin()),
        );
        let wrapped = Wrapped::start(&home, "./agent").await;
        let url = &wrapped.variables["ANTHROPIC_BASE_URL"];
        assert_eq!(path_of(url, Api::Messages, &upstream).await, reached);
    }
}

/// Each is in its client's own documentation or release notes.
#[tokio::test]
async fn only_documented_variables_are_set() {
    let documented = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_MODEL \
        ANTHROPIC_DEFAULT_FABLE_MODEL ANTHROPIC_DEFAULT_OPUS_MODEL ANTHROPIC_DEFAULT_SONNET_MODEL \
        ANTHROPIC_DEFAULT_HAIKU_MODEL ANTHROPIC_SMALL_FAST_MODEL CLAUDE_CODE_SUBAGENT_MODEL \
        CLAUDE_CODE_MAX_CONTEXT_TOKENS CLAUDE_CODE_MAX_OUTPUT_TOKENS \
        ENABLE_TOOL_SEARCH OPENAI_API_KEY OPENAI_BASE_URL \
        OPENAI_MODEL OPENCODE_CONFIG_CONTENT QWEN_CODE_SYSTEM_SETTINGS_PATH \
        QWEN_CODE_SYSTEM_DEFAULTS_PATH DASHSCOPE_PROXY_BASE_URL";
    let upstream = local_server(&["coder"], &[Api::Chat]).await;
    let home = home().upstream(&upstream);
    let untouched = Wrapped::start(&home, "./agent").await;
    let home = home.env("OPENAI_API_KEY", "sk-made-up");
    for client in ["claude", "codex", "opencode", "qwen", "agent"] {
        for options in ["--", "-u {upstream}"] {
            let wrapped = Wrapped::start(&home, &format!("{options} ./{client}")).await;
            for name in wrapped.variables.keys() {
                let is_documented = documented.split_whitespace().any(|it| it == name);
                assert!(
                    is_documented || untouched.variables.contains_key(name),
                    "{client}: {name}"
                );
            }
        }
    }
}

#[tokio::test]
async fn the_level_is_the_flags_then_the_configs_and_client_keys_are_not_asked_for() {
    let upstream = Upstream::start().await;
    let config = "tool_compression: {level: low}\nserver: {api_keys: [team-key]}";
    let home = home()
        .env("OPENAI_BASE_URL", &upstream.url())
        .file("c.yaml", config);
    for (line, level) in [
        ("-c c.yaml ./agent", "low"),
        ("-c c.yaml -l max ./agent", "max"),
    ] {
        let wrapped = Wrapped::start(&home, line).await;
        let response = ask(&wrapped.variables["OPENAI_BASE_URL"], Api::Chat, "any").await;
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["x-toolgate-level"], level);
    }
}

#[tokio::test]
async fn a_configs_provider_is_used_with_its_key() {
    let upstream = Upstream::start().await;
    let config = json!({"providers": {"own": {"base_url": upstream.url(), "api": "chat", "api_key": "lent"}}});
    let home = home().file("c.yaml", config.to_string());
    let wrapped = Wrapped::start(&home, "--config c.yaml ./agent").await;
    ask(&wrapped.variables["OPENAI_BASE_URL"], Api::Responses, "any").await;
    assert_eq!(upstream.last().path, "/v1/chat/completions");
    assert_eq!(upstream.last().header("authorization"), Some("Bearer lent"));
}

#[tokio::test]
async fn only_the_apis_that_a_given_server_lacks_are_translated() {
    let chat = "/v1/chat/completions";
    for (apis, responses, messages) in [
        (&[Api::Chat][..], chat, chat),
        (&[Api::Chat, Api::Responses], "/v1/responses", chat),
        (&[Api::Chat, Api::Messages], chat, "/v1/messages"),
        (&Api::ALL, "/v1/responses", "/v1/messages"),
    ] {
        let upstream = local_server(&["open"], apis).await;
        let home = home().upstream(&upstream);
        let wrapped = Wrapped::start(&home, "--upstream {upstream} -- ./agent").await;
        let url = &wrapped.variables["OPENAI_BASE_URL"];
        assert_eq!(
            *url,
            format!("{}/v1", wrapped.variables["ANTHROPIC_BASE_URL"])
        );
        assert_eq!(path_of(url, Api::Responses, &upstream).await, responses);
        assert_eq!(path_of(url, Api::Messages, &upstream).await, messages);
        assert!(wrapped.variable("OPENAI_API_KEY").is_some());
    }
}

#[tokio::test]
async fn a_model_that_writes_calls_as_text_gets_its_format() {
    let upstream = local_server(&["SmolLM3-3B"], &[Api::Chat]).await;
    let home = home().upstream(&upstream);
    let wrapped = Wrapped::start(&home, "-u {upstream} ./agent").await;
    ask(
        &wrapped.variables["OPENAI_BASE_URL"],
        Api::Chat,
        "SmolLM3-3B",
    )
    .await;
    let options = &upstream.last().json["chat_template_kwargs"];
    assert!(options["xml_tools"].is_array() && options["enable_thinking"] == false);
}

#[tokio::test]
async fn the_bill_shows_a_saving_in_dollars_and_a_loss_as_a_loss() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::text("No.").usage(3000, 10, 0));
    let home = home()
        .env("OPENAI_BASE_URL", &upstream.url())
        .env("TOOLGATE_PRICES", "{priced: {input: 2}}");
    let wrapped = Wrapped::start(&home, "./agent").await;
    ask(&wrapped.variables["OPENAI_BASE_URL"], Api::Chat, "priced").await;
    let stderr = wrapped.finish().await;
    assert!(
        stderr.contains("was $0.0061 with Toolgate") && stderr.contains("a saving of $"),
        "{stderr}"
    );
    assert!(
        stderr.contains("it went on ") && stderr.lines().count() == 3,
        "{stderr}"
    );
    assert!(
        home.run(&["report"], "")
            .await
            .stdout
            .contains("$0.0061 with Toolgate")
    );

    let search = Reply::call("find_tools", json!({"query": "invoices"}));
    upstream.script([search.usage(3000, 100_000, 0)]);
    let wrapped = Wrapped::start(&home, "./agent").await;
    ask(&wrapped.variables["OPENAI_BASE_URL"], Api::Chat, "unpriced").await;
    let stderr = wrapped.finish().await;
    assert!(
        stderr.contains("tokens without: a loss of ") && !stderr.contains("saving"),
        "{stderr}"
    );
}

#[tokio::test]
async fn a_server_that_is_down_is_named_and_the_log_of_its_failures_is_kept() {
    let (home, closed) = (home(), ClosedPort::reserve());
    let wrapped = Wrapped::start(&home, &format!("-u {} ./agent", closed.origin())).await;
    assert_eq!(
        ask(&wrapped.variables["OPENAI_BASE_URL"], Api::Chat, "any")
            .await
            .status(),
        502
    );
    let stderr = wrapped.finish().await;
    assert!(
        stderr.contains("could not be reached") && !stderr.contains("status="),
        "{stderr}"
    );
    let (_, log) = stderr.split_once("1 request failed; the log is ").unwrap();
    assert!(
        std::fs::read_to_string(log.trim_end())
            .unwrap()
            .contains("status=502")
    );
}

#[tokio::test]
async fn a_bad_url_is_refused_by_the_name_of_its_setting() {
    let home = home().env("OPENAI_BASE_URL", "example.com/v1");
    assert!(
        refusal(&home, "./agent")
            .await
            .contains("OPENAI_BASE_URL: the URL must start with")
    );
    assert!(
        refusal(&home, "-u ftp://x ./agent")
            .await
            .contains("--upstream")
    );
}

#[tokio::test]
async fn a_provider_that_has_only_a_timeout_takes_the_flags_url() {
    let upstream = local_server(&["small"], &[Api::Chat]).await;
    let home = home().env("TOOLGATE_PROVIDERS__SLOW__IDLE_TIMEOUT", "1h");
    let run = Wrapped::start(&home, &format!("-u {} ./agent", upstream.url())).await;
    let base_url = run.variable("OPENAI_BASE_URL").unwrap();
    assert_eq!(ask(base_url, Api::Chat, "small").await.status(), 200);
    run.finish().await;
}
