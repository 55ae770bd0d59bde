use serde_json::json;

use super::{answer, ok, sum};
use crate::support::{Api, Conversation, Gateway, Upstream, tools};

#[tokio::test]
async fn a_test_shows_what_the_upstream_would_get_and_leaves_no_trace() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, "tool_compression: {level: high}").await;
    let chat = Conversation::new(Api::Chat, tools::catalog()).asking("Weather forecast for Oslo");
    let state = async || {
        let mut overview = ok(gateway.admin_get("/api/overview")).await;
        let lists = [
            ok(gateway.admin_get("/api/requests")).await,
            ok(gateway.admin_get("/api/tools")).await,
        ];
        let metrics = gateway.metrics().await;
        let metrics: Vec<String> = metrics
            .lines()
            .filter(|it| it.contains("_total{"))
            .map(str::to_owned)
            .collect();
        (
            overview["totals"].take(),
            overview["conversations"].take(),
            lists,
            metrics,
        )
    };
    let before = state().await;
    let input = json!({"tools": chat.body()["tools"], "message": "Weather forecast for Oslo"});
    let trial = ok(gateway.admin_post("/api/preview").json(&input)).await;
    assert_eq!(state().await, before);
    assert!(upstream.requests().is_empty());

    let reply = gateway.send(&chat).await;
    let tokens = format!("{}/{}", trial["tokens_sent"], trial["tokens_received"]);
    assert_eq!(reply.header("x-toolgate-tokens"), Some(tokens.as_str()));
    let after: serde_json::Value = serde_json::from_str(trial["after"].as_str().unwrap()).unwrap();
    assert_eq!(after, upstream.last().json["tools"]);
    let saved = trial["tokens_received"].as_i64().unwrap() - trial["tokens_sent"].as_i64().unwrap();
    assert!(saved > 0 && sum(&trial["stages"], "saved") == saved);
    let mut tools = trial["tools"].as_array().unwrap().iter();
    let hidden = tools.find(|tool| tool["place"] == "hidden").unwrap();
    assert!(hidden["score"].is_number() && hidden["excluded_by"]["limit"].is_number());
}

#[tokio::test]
async fn the_model_and_the_level_pick_the_settings() {
    let gateway = Gateway::builder()
        .start("tool_compression: {auto_tuning: {model_tiers: {\"tiny*\": 1}}}")
        .await;
    let tools = format!("\u{feff}{}\r\n", json!([tools::weather()]));
    for (model, level, expected) in [
        ("", "", "medium"),
        ("tiny-1", "", "low"),
        ("tiny-1", "OFF", "off"),
    ] {
        let input = json!({"tools": tools, "model": model, "level": level});
        assert_eq!(
            ok(gateway.admin_post("/api/preview").json(&input)).await["level"],
            expected
        );
    }
}

#[tokio::test]
async fn a_test_asks_no_model_to_write_descriptions() {
    let upstream = Upstream::start().await;
    let yaml = "tool_compression: {precomputed_descriptions: {enabled: true, method: model, model: writer}}";
    let gateway = Gateway::start(&upstream, yaml).await;
    let [pasted, live] = ["pasted", "live"]
        .map(|name| tools::described(name, &"Does a thing well. ".repeat(9), "a"));
    let trial = ok(gateway
        .admin_post("/api/preview")
        .json(&json!({"tools": [pasted]})))
    .await;
    assert_eq!(trial["skips_written_descriptions"], true);
    // Catalogues are written in turn, so by the end of this one the pasted one would have been.
    gateway
        .send(&Conversation::new(Api::Chat, [live]).asking("Hi"))
        .await;
    gateway.wait_for_log("descriptions written").await;
    assert!(
        upstream
            .requests()
            .iter()
            .all(|request| !request.json.to_string().contains("pasted"))
    );
}

#[tokio::test]
async fn bad_input_is_explained() {
    let gateway = Gateway::builder().start("").await;
    for (input, cause) in [
        (
            json!({"tools": "[\n  {\"é語\": oops}\n]"}),
            "line 2, column 10: expected value",
        ),
        (json!({"tools": ""}), "line 1, column 1"),
        (json!({"tools": "[1]"}), "item 1"),
        (json!({"tools": {"a": 1}}), "no tools"),
        (json!({"tools": []}), "no tools"),
        (json!({"tools": [], "level": "huge"}), "level: "),
        (json!({"tool": []}), "unknown field `tool`"),
    ] {
        let (status, body) = answer(gateway.admin_post("/api/preview").json(&input)).await;
        assert!(
            status == 400 && body["error"]["message"].as_str().unwrap().contains(cause),
            "{input}: {body}"
        );
    }
    let (_, body) = answer(gateway.admin_post("/api/preview").body("{\n\"tools\": [}")).await;
    assert_eq!(
        (&body["error"]["line"], &body["error"]["column"]),
        (&json!(2), &json!(11))
    );
}

#[tokio::test]
async fn each_tool_is_shown_and_sized_as_it_is_sent() {
    let yaml = "
        model_groups: {text: {models: [text], tool_format: xml_tools}}
        tool_compression:
          canonical_rewriting: {allowed_models: ['*']}
          semantic_retrieval: {enabled: false}
          progressive_disclosure: false";
    let gateway = Gateway::builder().start(yaml).await;
    let schema = tools::nested()["function"]["parameters"].take();
    let twins = ["a", "b", "c"].map(|name| tools::tool(name, "Files a report.", schema.clone()));
    for (model, level) in [("native", "max"), ("text", "medium"), ("text", "max")] {
        let body = json!({"tools": twins, "model": model, "level": level});
        let preview = ok(gateway.admin_post("/api/preview").json(&body)).await;
        for tool in preview["tools"].as_array().unwrap() {
            let (quoted, sent) = (
                tool["after"].to_string(),
                preview["after"].as_str().unwrap(),
            );
            assert!(
                sent.contains(&quoted[1..quoted.len() - 1]),
                "{quoted}\n{sent}"
            );
        }
        let sizes = sum(&preview["tools"], "compressed_tokens");
        assert!(
            sizes * 100 <= preview["tokens_sent"].as_i64().unwrap() * 105,
            "{preview}"
        );
    }
}

#[tokio::test]
async fn a_signature_of_several_lines_is_shown_whole() {
    let yaml = "tool_compression: {level: max, shadow: true, canonical_rewriting: {allowed_models: ['*']}, semantic_retrieval: {enabled: false}}";
    let gateway = Gateway::builder().start(yaml).await;
    let mode = json!({"type": "string", "description": "A glob such as src/**/*.java"});
    let schema =
        json!({"type": "object", "properties": {"mode": mode, "last_of_all": {"type": "integer"}}});
    let text = "Replaces text in files, and writes backups.";
    let catalogue = [
        vec![tools::tool("replace_everywhere", text, schema)],
        tools::catalog(),
    ]
    .concat();
    let preview = ok(gateway
        .admin_post("/api/preview")
        .json(&json!({"tools": catalogue, "message": "Use replace_everywhere"})))
    .await;
    let shown = preview["tools"][0]["after"].as_str().unwrap();
    assert!(
        shown.starts_with("replace_everywhere(") && shown.contains('\n'),
        "{shown}"
    );
    assert!(
        shown.contains("last_of_all") && shown.contains("backups"),
        "{shown}"
    );
    assert_eq!(preview["shadow"], true);
}

#[tokio::test]
async fn a_message_leaves_a_pasted_request_its_system_text() {
    let gateway = Gateway::builder()
        .start("tool_compression: {level: high, semantic_retrieval: {top_k: 2}}")
        .await;
    for api in Api::ALL {
        let chat = Conversation::new(api, tools::catalog())
            .system("Always finish with mcp__mail__send_email.");
        let input =
            json!({"tools": chat.asking("Hi").body(), "message": "Weather forecast for Oslo"});
        let preview = ok(gateway.admin_post("/api/preview").json(&input)).await;
        let tool = super::named(&preview["tools"], "mcp__mail__send_email").unwrap();
        assert_eq!(tool["reason"], "needed", "{api:?}");
    }
}
