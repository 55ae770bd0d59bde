//! `toolgate doctor`: each diagnosis, with its remedy.

use serde_json::{Value, json};

use crate::replicas::redis::Redis;
use crate::support::{Api, ClosedPort, Gateway, Launch, Output, Reply, Seen, Upstream};

const AS_TEXT: &str =
    r#"<tool_call>{"name": "get_weather", "arguments": {"city": "Paris"}}</tool_call>"#;

fn call() -> Reply {
    Reply::call("get_weather", json!({"city": "Paris"}))
}

/// A server with one model, described by `entry`, and these APIs.
async fn server(
    entry: Value,
    apis: &'static [Api],
    answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static,
) -> Upstream {
    let upstream = Upstream::start().await.lenient();
    upstream.otherwise(Reply::with(move |seen| match seen.path.as_str() {
        "/v1/models" => Reply::json(200, &json!({"data": [{"id": "text-embedding"}, entry]})),
        "/props" if entry["owned_by"] == "llamacpp" => Reply::json(
            200,
            &json!({"default_generation_settings": {"n_ctx": 2048}}),
        ),
        "/api/ps" => Reply::json(
            200,
            &json!({"models": [{"name": "coder", "context_length": 4096}]}),
        ),
        path if !apis.iter().any(|api| path == api.path()) => Reply::raw(404),
        _ if seen.json["model"].is_null() => Reply::error(400, "a model is required"),
        _ => answer(seen),
    }));
    upstream
}

async fn answering(reply: Reply) -> Upstream {
    server(json!({"id": "coder"}), &Api::ALL, move |_| reply.clone()).await
}

/// No test may depend on the default ports being free.
fn set_up(upstream: &Upstream) -> Launch {
    let launch = Gateway::builder().upstream(upstream);
    launch
        .env("TOOLGATE_SERVER__LISTEN", "0")
        .env("TOOLGATE_ADMIN__LISTEN", "0")
}

async fn doctor(launch: &Launch, line: &str) -> Output {
    launch
        .run(
            &Vec::from_iter(["doctor"].into_iter().chain(line.split_whitespace())),
            "",
        )
        .await
}

#[track_caller]
fn assert_healthy(output: &Output, words: &[&str]) {
    assert_eq!(output.code, 0, "{}{}", output.stdout, output.stderr);
    for word in words {
        assert!(
            output.stdout.contains(word),
            "no {word:?} in:\n{}",
            output.stdout
        );
    }
}

/// There is one problem, of this topic, and these words follow it.
#[track_caller]
fn assert_problem(output: &Output, topic: &str, words: &[&str]) {
    let parts = Vec::from_iter(output.stdout.split("PROBLEM"));
    assert_eq!(
        (output.code, parts.len()),
        (1, 2),
        "{}{}",
        output.stdout,
        output.stderr
    );
    assert!(
        parts[1].trim_start().starts_with(topic),
        "{}",
        output.stdout
    );
    for word in words {
        assert!(
            parts[1].contains(word),
            "no {word:?} in:\n{}",
            output.stdout
        );
    }
}

#[tokio::test]
async fn a_good_set_up_costs_one_call_in_any_api() {
    for api in ["chat", "responses", "messages"] {
        let upstream = answering(call()).await;
        let launch = set_up(&upstream)
            .env("TOOLGATE_SERVER__API_KEYS", "team")
            .env("TOOLGATE_TRACE__ENABLED", "true");
        assert_healthy(
            &doctor(&launch, &format!("-u {{upstream}} --api {api}")).await,
            &["coder called get_weather", "No problem"],
        );
        let mut calls = upstream.requests();
        calls.retain(|seen| seen.json["model"] == "coder");
        assert!(calls.len() == 1 && calls[0].path.contains(api));
        assert!(!launch.path("toolgate-traces").exists());
    }
}

#[tokio::test]
async fn both_providers_are_tried_each_with_its_own_key() {
    let (openai, anthropic) = (answering(call()).await, answering(call()).await);
    let launch = set_up(&openai)
        .env("OPENAI_API_KEY", "first-key")
        .env("ANTHROPIC_API_KEY", "second-key");
    let line = format!(
        "-u {{upstream}} --anthropic-upstream {}",
        anthropic.origin()
    );
    assert_healthy(
        &doctor(&launch, &line).await,
        &["through Chat Completions", "through Messages"],
    );
    assert!(
        openai
            .requests()
            .iter()
            .all(|it| it.header("authorization") == Some("Bearer first-key"))
    );
    assert!(
        anthropic
            .requests()
            .iter()
            .all(|it| it.header("x-api-key") == Some("second-key"))
    );
}

#[tokio::test]
async fn a_key_is_tried_only_on_the_provider_that_it_was_given_for() {
    for (url_is, key, line, expected) in [
        (None, "hush-key", "", [true, false]),
        (None, "hush-key", "--model coder", [false, false]),
        (
            None,
            "hush-key",
            "--api-key-env OPENAI_API_KEY",
            [true, false],
        ),
        (
            None,
            "hush-key",
            "--api-key-env OPENAI_API_KEY --model coder",
            [false, true],
        ),
        (None, "sk-proj-hush-key", "", [false, false]),
        (Some(1), "hush-key", "", [false, true]),
        (Some(2), "hush-key", "", [false, false]),
    ] {
        let servers = [
            answering(call()).await,
            answering(call()).await,
            answering(call()).await,
        ];
        let config = json!({
            "providers": {"a": {"base_url": servers[0].url()}, "b": {"base_url": servers[1].url()}},
            "model_groups": {"b": {"models": ["coder"], "provider": "b"}},
        });
        let url = url_is
            .map(|it: usize| servers[it].url())
            .unwrap_or_default();
        let launch = set_up(&servers[0]).file("c.yaml", config.to_string());
        let launch = launch
            .env("OPENAI_API_KEY", key)
            .env("OPENAI_BASE_URL", &url);
        doctor(&launch, &format!("-c c.yaml {line}")).await;
        let has_key = |seen: &Seen| format!("{:?}", seen.headers).contains("hush-key");
        let got = [0, 1].map(|it| servers[it].requests().iter().any(has_key));
        assert_eq!(got, expected, "{url_is:?} {key} {line}");
    }
}

#[tokio::test]
async fn a_bad_config_or_none_is_a_problem() {
    let launch = set_up(&answering(call()).await).file("c.yaml", "servr: {}");
    assert_problem(
        &doctor(&launch, "-c c.yaml").await,
        "Config",
        &["did you mean `server`"],
    );
    assert_problem(&doctor(&launch, "").await, "URL", &["--upstream"]);
}

#[tokio::test]
async fn a_wrong_url_is_told_by_what_is_wrong_with_it() {
    let (upstream, closed) = (answering(call()).await, ClosedPort::reserve());
    let (launch, origin) = (set_up(&upstream), upstream.origin());
    for (url, words) in [
        (closed.origin(), "Start the server".to_owned()),
        (
            origin.replace("http:", "https:"),
            "Write http://".to_owned(),
        ),
        (
            format!("{origin}/v2"),
            format!("under {origin}/v1. Use that URL"),
        ),
    ] {
        assert_problem(
            &doctor(&launch, &format!("-u {url}")).await,
            "URL",
            &[&words],
        );
    }
    for (reply, words) in [
        (
            Reply::raw(200).and_chunk("<html>Choose a model</html>"),
            "no model API",
        ),
        (
            Reply::raw(308).header("location", "/elsewhere"),
            "redirects",
        ),
    ] {
        upstream.otherwise(reply);
        assert_problem(&doctor(&launch, "-u {upstream}").await, "URL", &[words]);
    }
}

#[tokio::test]
async fn a_missing_key_and_a_wrong_one_are_told_apart_and_never_shown() {
    let upstream = Upstream::start().await;
    upstream.otherwise(Reply::with(|seen| {
        Reply::error(401, &format!("Bad key: {:?}", seen.header("authorization")))
    }));
    let launch = set_up(&upstream);
    assert_problem(
        &doctor(&launch, "-u {upstream}").await,
        "Key",
        &["none was sent", "OPENAI_API_KEY"],
    );

    let launch = launch
        .env("MINE", "sk-wrong-one")
        .env("TOOLGATE_TEST_KEY", "sk-wrong-two");
    let config = json!({"providers": {"p": {"base_url": upstream.url(), "api_key_env": "TOOLGATE_TEST_KEY"}}});
    let launch = launch.file("c.yaml", config.to_string());
    for (line, source) in [
        (
            "-u {upstream} --api-key-env MINE",
            "refused the key in MINE",
        ),
        ("-c c.yaml", "the key of provider `p`"),
    ] {
        let output = doctor(&launch, line).await;
        assert_problem(&output, "Key", &[source]);
        assert!(!(output.stdout + &output.stderr).contains("sk-wrong"));
    }
}

#[tokio::test]
async fn a_server_with_only_chat_needs_translation_for_other_clients() {
    let upstream = server(json!({"id": "coder"}), &[Api::Chat], |_| call()).await;
    let launch = set_up(&upstream);
    assert_healthy(
        &doctor(&launch, "-u {upstream}").await,
        &["which Claude Code speaks", "which Codex speaks"],
    );
    for api in ["messages", "responses"] {
        let line = format!("-u {{upstream}} --api {api}");
        assert_problem(
            &doctor(&launch, &line).await,
            "API",
            &["--upstream-api chat"],
        );
        assert_healthy(
            &doctor(&launch, &format!("{line} --upstream-api chat")).await,
            &["translated"],
        );
    }
}

#[tokio::test]
async fn a_server_with_no_chat_is_tried_in_its_own_api() {
    let upstream = server(json!({"id": "coder"}), &[Api::Messages], |_| call()).await;
    let launch = set_up(&upstream);
    assert_healthy(
        &doctor(&launch, "-u {upstream}").await,
        &["through Messages"],
    );
    assert_problem(
        &doctor(&launch, "-u {upstream} --api chat").await,
        "API",
        &["serves Messages, but not Chat"],
    );
    assert_problem(
        &doctor(&launch, "-u {upstream} --upstream-api chat").await,
        "API",
        &["Leave out"],
    );
}

#[tokio::test]
async fn the_config_that_is_given_for_calls_written_as_text_mends_them() {
    let upstream = answering(Reply::text(AS_TEXT)).await;
    let launch = set_up(&upstream);
    let output = doctor(&launch, "-u {upstream}").await;
    assert_problem(&output, "Tool call", &["as text", "tool_format: prompt"]);

    let advice = output
        .stdout
        .lines()
        .skip_while(|line| line.trim() != "model_groups:");
    let launch = launch.file("c.yaml", Vec::from_iter(advice.take(2)).join("\n"));
    assert_healthy(
        &doctor(&launch, "-u {upstream} -c c.yaml").await,
        &["called get_weather"],
    );
}

#[tokio::test]
async fn each_way_of_not_calling_has_its_own_remedy() {
    let vllm = "\"auto\" tool choice requires --enable-auto-tool-choice to be set";
    for (reply, topic, words) in [
        (
            Reply::text("It is sunny.\u{1b}[2J"),
            "Tool call",
            "made no tool call",
        ),
        (
            Reply::call("get_weather", json!({})),
            "Tool call",
            "wrong call",
        ),
        (Reply::error(400, vllm), "Tool call", "Start vLLM with"),
        (
            Reply::error(500, "tools param requires --jinja flag"),
            "Tool call",
            "Start llama-server",
        ),
        (Reply::error(503, "Loading model"), "Tool call", "wait"),
        (
            Reply::error(404, "model 'coder' not found"),
            "Model",
            "--model, such as coder",
        ),
        (Reply::error(429, "quota exceeded"), "Key", "credit"),
        (
            Reply::error(400, "the request exceeds the available context size"),
            "Context",
            "--ctx-size",
        ),
    ] {
        let output = doctor(&set_up(&answering(reply).await), "-u {upstream}").await;
        assert_problem(&output, topic, &[words]);
        assert!(!output.stdout.contains('\u{1b}'));
    }
}

#[tokio::test]
async fn a_small_context_is_found_wherever_the_server_says_it() {
    for (entry, size) in [
        (json!({"id": "coder", "max_model_len": 8192}), "8192"),
        (json!({"id": "coder", "owned_by": "llamacpp"}), "2048"),
        (json!({"id": "coder", "owned_by": "library"}), "4096"),
    ] {
        let upstream = server(entry, &Api::ALL, |_| call()).await;
        assert_problem(
            &doctor(&set_up(&upstream), "-u {upstream}").await,
            "Context",
            &[size, "too small", "--ctx-size"],
        );
    }
    let upstream = server(
        json!({"id": "coder", "context_length": 131_072}),
        &Api::ALL,
        |_| call(),
    )
    .await;
    assert_healthy(
        &doctor(&set_up(&upstream), "-u {upstream}").await,
        &["131072 tokens", "leaves about: Claude Code 120200, "],
    );
}

#[tokio::test]
async fn a_port_in_use_is_a_problem_unless_a_gateway_has_it() {
    let upstream = answering(call()).await;
    let (launch, taken) = (set_up(&upstream), Upstream::start().await);
    let address = |origin: &str| origin.replace("http://", "");
    for flag in ["--listen", "--admin"] {
        let line = format!("-u {{upstream}} {flag} {}", address(taken.origin()));
        assert_problem(
            &doctor(&launch, &line).await,
            "Port",
            &["in use by another program", flag],
        );
    }
    let gateway = Gateway::start(&upstream, "").await;
    let ports = format!(
        "--listen {} --admin {}",
        address(&gateway.origin),
        address(&gateway.admin)
    );
    assert_healthy(
        &doctor(&launch, &format!("-u {{upstream}} {ports}")).await,
        &["a gateway is running"],
    );
    assert_problem(
        &doctor(&launch, &format!("-u {} {ports}", gateway.origin)).await,
        "URL",
        &["own address"],
    );
}

async fn with_redis(url: &str) -> Output {
    let upstream = answering(call()).await;
    doctor(
        &set_up(&upstream).env("TOOLGATE_STATE__REDIS_URL", url),
        "-u {upstream}",
    )
    .await
}

#[tokio::test]
async fn a_redis_that_is_down_is_a_problem_and_the_call_is_still_tried() {
    let redis = Redis::stopped();
    assert_problem(
        &with_redis(&redis.url()).await,
        "Redis",
        &["cannot be reached", "called get_weather"],
    );
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_is_tried_with_its_password_and_a_write_that_leaves_nothing() {
    let redis = Redis::running().await;
    assert_healthy(&with_redis(&redis.url()).await, &["Redis"]);
    assert_eq!(redis.run::<u64>(&["DBSIZE"]), 0);
    for password in ["", ":not-the-password@"] {
        let output = with_redis(&format!("redis://{password}{}", redis.address())).await;
        assert_problem(&output, "Redis", &["wants another password"]);
    }
    redis.run::<()>(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
    assert_problem(
        &with_redis(&redis.url()).await,
        "Redis",
        &["refuses a write"],
    );
}
