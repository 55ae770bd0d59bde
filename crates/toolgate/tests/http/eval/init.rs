//! `toolgate init`.

use serde_json::{Value, json};

use crate::opening::agent;
use crate::scenes::{ASK_FORECAST, FORECAST};
use crate::support::{Api, ClosedPort, Gateway, Reply, Upstream, run_cli};

const INIT: [&str; 3] = ["init", "--upstream", "{upstream}"];

async fn serving(models: &[&str], owner: &str, props: Option<Value>) -> Upstream {
    let upstream = Upstream::start().await;
    let list = json!({"data": models.iter().map(|id| json!({"id": id, "owned_by": owner})).collect::<Vec<_>>()});
    upstream.otherwise(Reply::with(move |seen| {
        match (seen.path.as_str(), &props) {
            ("/v1/models", _) => Reply::json(200, &list),
            ("/props", Some(props)) => Reply::json(200, props),
            _ => Reply::raw(404),
        }
    }));
    upstream
}

#[tokio::test]
async fn the_format_follows_the_model_and_its_template() {
    let template = |text: &str, reads: bool| {
        Some(json!({"chat_template": text, "chat_template_caps": {"supports_tools": reads}}))
    };
    for (model, owner, props, format, stops_thinking) in [
        (
            "HuggingFaceTB/SmolLM3-3B",
            "vllm",
            None,
            Some("xml_tools"),
            true,
        ),
        (
            "local",
            "llamacpp",
            template("{% if xml_tools %}", true),
            Some("xml_tools"),
            true,
        ),
        (
            "smollm3",
            "llamacpp",
            template("{{ messages }}", false),
            Some("prompt"),
            true,
        ),
        ("smollm3:3b", "library", None, Some("prompt"), true),
        (
            "gemma",
            "llamacpp",
            template("{{ messages }}", false),
            Some("prompt"),
            false,
        ),
        (
            "qwen3",
            "llamacpp",
            template("{% if tools %}", true),
            None,
            false,
        ),
    ] {
        let upstream = serving(&[model], owner, props).await;
        let files = Gateway::builder().upstream(&upstream);
        assert_eq!(files.run(&INIT, "").await.code, 0);
        let config = std::fs::read_to_string(files.path("toolgate.yaml")).unwrap();
        assert_eq!(
            config
                .lines()
                .find_map(|line| line.strip_prefix("    tool_format: ")),
            format,
            "{config}"
        );
        assert_eq!(
            config.contains("enable_thinking: false"),
            stops_thinking,
            "{config}"
        );
        let checked = files.run(&["check", "toolgate.yaml"], "").await;
        assert_eq!((checked.code, checked.stderr.as_str()), (0, ""), "{config}");
    }
}

#[tokio::test]
async fn a_text_models_first_picks_are_listed_even_after_a_long_system_text() {
    let upstream = serving(&["smollm3"], "vllm", None).await;
    let files = Gateway::builder().upstream(&upstream);
    let written = files
        .run(&[&INIT[..], &["--output", "-"]].concat(), "")
        .await;
    upstream.otherwise(Reply::text("Sunny."));
    let gateway = Gateway::builder().start(&written.stdout).await;
    let chat = agent(Api::Chat, ASK_FORECAST).with("model", json!("smollm3"));
    gateway
        .send(&chat.header("x-toolgate-level", "high"))
        .await
        .ok();
    let seen = upstream.last();
    let listed = seen.json["chat_template_kwargs"]["xml_tools"].to_string();
    assert!(
        listed.contains(&format!(r#"\"name\":\"{FORECAST}"#)),
        "{listed}"
    );
    assert_eq!(seen.texts("user"), [ASK_FORECAST]);
}

#[tokio::test]
async fn any_model_name_gives_a_valid_config_that_matches_it_alone() {
    let names = [
        "C:\\models\\a [Q4].gguf",
        "a\nserver: 1",
        "\"q\" #: {x,y}*?",
        "${HOME}",
        "模型😀\u{2028}\u{85}\0",
        "off",
    ];
    let upstream = serving(
        &names,
        "llamacpp",
        Some(json!({"chat_template": "xml_tools"})),
    )
    .await;
    let files = Gateway::builder().upstream(&upstream);
    let written = files
        .run(&[&INIT[..], &["--output", "-"]].concat(), "")
        .await
        .stdout;
    let files = files.file("c.yaml", &written);
    let checked = files.run(&["check", "c.yaml"], "").await;
    assert_eq!(
        (checked.code, checked.stderr.as_str()),
        (0, ""),
        "{written}"
    );
    for name in names.into_iter().chain(["\"q\" #: xyz"]) {
        let request =
            json!({"model": name, "messages": [], "tools": [{"name": "ping"}]}).to_string();
        let explained = files
            .run(&["compress", "-", "--config", "c.yaml"], &request)
            .await
            .stderr;
        assert_eq!(
            explained.contains("model group smollm3"),
            names.contains(&name),
            "{name:?}: {explained}"
        );
    }
}

#[tokio::test]
async fn a_file_is_replaced_only_when_asked_and_never_holds_the_key() {
    let upstream = serving(&["large"], "vendor", None).await;
    let files = Gateway::builder()
        .upstream(&upstream)
        .file("toolgate.yaml", "mine")
        .env("KEY", "sk-secret");
    let written = || std::fs::read_to_string(files.path("toolgate.yaml")).unwrap();
    assert_fails!(files.run(&INIT, "").await, "--force");
    assert_eq!(written(), "mine");

    assert_eq!(
        files
            .run(
                &[&INIT[..], &["--force", "--api-key-env", "KEY"]].concat(),
                ""
            )
            .await
            .code,
        0
    );
    assert_eq!(
        upstream.requests()[0].header("authorization"),
        Some("Bearer sk-secret")
    );
    assert!(written().contains("api_key_env: \"KEY\"") && !written().contains("sk-secret"));
    assert_eq!(files.run(&["check", "toolgate.yaml"], "").await.code, 0);
}

#[tokio::test]
async fn a_server_that_lists_no_models_is_an_error_and_leaves_no_file() {
    let upstream = Upstream::start().await;
    let files = Gateway::builder().upstream(&upstream);
    for (reply, cause) in [
        (Reply::error(401, "who?"), "--api-key-env"),
        (Reply::error(503, "Loading model"), "Loading model"),
        (
            Reply::raw(200).and_chunk("<html>"),
            "not an OpenAI-style list of models",
        ),
    ] {
        upstream.script([reply]);
        assert_fails!(files.run(&INIT, "").await, cause);
        assert!(!files.path("toolgate.yaml").exists());
    }
    let closed = ClosedPort::reserve();
    assert_fails!(
        run_cli(&["init", "--upstream", &closed.origin()], "").await,
        "could not be reached"
    );
}
