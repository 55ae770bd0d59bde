//! The commands `serve`, `compress` and `check`.

use serde_json::{Value, json};

use crate::proxy::hello;
use crate::support::{Answer, Api, Conversation, Gateway, Upstream, list, run_cli, tools};

#[tokio::test]
async fn with_no_provider_serve_answers_with_a_report() {
    let gateway = Gateway::builder().start("").await;
    assert!(gateway.logs().contains("dry run"));
    for (api, streamed) in Api::modes() {
        let answer = gateway
            .send(
                &Conversation::new(api, tools::catalog())
                    .streamed(streamed)
                    .asking("Hello"),
            )
            .await;
        assert!(
            ["dry run", "80 of 80 tools", "dedupe"]
                .iter()
                .all(|part| answer.ok().text.contains(part)),
            "{}",
            answer.text
        );
    }
    assert_eq!(
        Answer::read(Api::Chat, gateway.get("/v1/models"))
            .await
            .json["data"][0]["id"],
        "dry-run"
    );
    assert_eq!(
        gateway
            .post("/v1/embeddings")
            .send()
            .await
            .unwrap()
            .status(),
        404
    );
}

#[tokio::test]
async fn flags_beat_variables_which_beat_the_file() {
    let upstream = Upstream::start().await;
    for (flags, level) in [
        (&[][..], "high"),
        (&["--level", "low", "--listen", ":0"], "low"),
    ] {
        let launch = Gateway::builder()
            .env("TOOLGATE_TOOL_COMPRESSION__LEVEL", "high")
            .flags(flags);
        let gateway = launch
            .flags(&["--upstream", upstream.origin()])
            .start("tool_compression: {level: max}")
            .await;
        let answer = gateway.send(&hello(Api::Chat)).await;
        assert_eq!(
            (answer.text.as_str(), answer.header("x-toolgate-level")),
            (Upstream::DEFAULT_TEXT, Some(level))
        );
    }
}

#[tokio::test]
async fn a_command_that_cannot_run_says_why() {
    let taken = Upstream::start().await;
    for (arguments, stdin, cause) in [
        (
            &[
                "serve",
                "--listen",
                taken.origin().trim_start_matches("http://"),
            ][..],
            "",
            "server.listen",
        ),
        (&["serve", "--listen", "nowhere"], "", "127.0.0.1:8700"),
        (&["serve", "--upstream", "ftp://x"], "", "http://"),
        (&["serve", "--config", "gone.yaml"], "", "gone.yaml"),
        (&["check", "gone.yaml"], "", "gone.yaml"),
        (&["compress", "gone.json"], "", "gone.json"),
        (&["compress", "."], "", "cannot read"),
        (&["compress", "--level", "hihg"], "", "high"),
        (&["compress", "-"], "", "is empty"),
        (&["compress", "-"], "[{\n]", "line 2"),
        (&["compress", "-"], r#"{"model":"m"}"#, "no tools"),
    ] {
        let output = run_cli(arguments, stdin).await;
        assert!(
            output.code != 0 && output.stdout.is_empty() && output.stderr.contains(cause),
            "{arguments:?}: {}",
            output.stderr
        );
    }
}

#[tokio::test]
async fn compress_prints_tools_and_a_table_for_its_own_example() {
    let output = run_cli(&["compress"], "").await;
    assert!(!list(&serde_json::from_str(&output.stdout).unwrap()).is_empty());
    assert!(
        ["built-in example", "minify", "truncate", "sent"]
            .iter()
            .all(|part| output.stderr.contains(part)),
        "{}",
        output.stderr
    );
}

#[tokio::test]
async fn compress_prints_what_serve_sends_for_every_form_of_input() {
    let (upstream, gateway) = crate::proxy::pair("").await;
    let chat = Conversation::new(Api::Chat, tools::many(3)).asking("Hello");
    gateway.send(&chat).await.ok();
    let as_mcp = |tool: &Value| {
        let tool = &tool["function"];
        json!({"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]})
    };
    let listed = json!({"tools": chat.tools.iter().map(as_mcp).collect::<Value>()});
    let (array, reply) = (
        format!("{:#}", json!(chat.tools)),
        json!({"jsonrpc": "2.0", "id": 1, "result": listed}),
    );
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    for input in [
        chat.body().to_string().into_bytes(),
        listed.to_string().into(),
        reply.to_string().into(),
        format!("event: message\r\ndata: {reply}\r\n\r\n").into(),
        format!("\u{feff}{}\r\n", array.replace('\n', "\r\n")).into(),
        utf16(&format!("\u{feff}{array}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{array}"), u16::to_be_bytes),
    ] {
        let output = Gateway::builder()
            .file("in.json", input)
            .run(&["compress", "in.json"], "")
            .await;
        assert_eq!(
            serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr),
            upstream.last().json["tools"]
        );
    }
}

#[tokio::test]
async fn compress_obeys_its_level_query_model_and_config() {
    let launch = Gateway::builder().file(
        "c.yaml",
        "tool_compression: {auto_tuning: {model_tiers: {tiny: 1}}}",
    );
    let input = json!(tools::catalog()).to_string();
    let run = async |flags: &[&str]| {
        launch
            .run(&[&["compress", "-"], flags].concat(), &input)
            .await
    };
    assert_eq!(run(&["--level", "off"]).await.stdout.trim_end(), input);
    assert!(
        run(&["--config", "c.yaml", "--model", "tiny"])
            .await
            .stderr
            .contains("Level low")
    );
    let picked = run(&["--level", "high", "--query", "When is high tide?"]).await;
    assert!(
        picked
            .stdout
            .contains(r#""name":"mcp__weather__get_tides""#)
            && picked.stdout.len() < input.len() / 2
    );
}

#[tokio::test]
async fn check_explains_a_good_config_and_locates_each_mistake_in_a_bad_one() {
    let good = "providers: {p: {base_url: 'http://127.0.0.1:1', api_key: hush-key}}\n\
        model_groups: {small: {models: [tiny]}}\n\
        tool_compression: {model_group_overrides: {small: {level: low}}}";
    let launch = Gateway::builder()
        .file("good.yaml", good)
        .file("bad.yaml", "server:\n  listn: 1\ntrace:\n  enabled: maybe");
    let output = launch.run(&["check", "good.yaml"], "").await;
    for part in [
        "is valid",
        "Group small",
        "level low (the group's override)",
        "Group default",
        "truncate",
    ] {
        assert!(
            output.code == 0 && output.stdout.contains(part) && !output.stdout.contains("hush"),
            "{}",
            output.stdout
        );
    }
    let output = launch.run(&["check", "bad.yaml"], "").await;
    for part in [
        "line 2: server.listn",
        "did you mean `listen`",
        "line 4: trace.enabled",
    ] {
        assert!(
            output.code == 1 && output.stderr.contains(part),
            "{}",
            output.stderr
        );
    }
}
