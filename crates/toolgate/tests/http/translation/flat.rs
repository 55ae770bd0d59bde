//! Responses upstreams that take only plain functions.

use serde_json::json;

use crate::scenes::*;
use crate::support::{Api, Conversation, Reply, Seen, tools};

fn namespaced(streamed: bool) -> Conversation {
    let members = [Api::Responses.tool(&tools::weather())];
    let namespace =
        json!({"type": "namespace", "name": "sky", "description": "", "tools": members});
    let tools = [namespace, json!({"type": "web_search"})];
    Conversation::new(Api::Responses, tools)
        .streamed(streamed)
        .asking(ASK_FORECAST)
}

fn is_flat(seen: &Seen) -> bool {
    seen.tools().iter().all(|tool| tool["type"] == "function")
        && !seen.text().contains("namespace\":")
}

#[tokio::test]
async fn names_are_flat_after_one_refusal_or_by_config() {
    for (config, refusals) in [
        ("", 1),
        ("providers: {main: {base_url: '{upstream}', api: flat}}", 0),
    ] {
        let (upstream, gateway) = start(config).await;
        upstream.otherwise(Reply::with(|seen| {
            if is_flat(seen) {
                Reply::call("sky__get_weather", json!({"city": "Oslo"}))
            } else {
                Reply::error(400, "'type' of tool must be 'function'")
            }
        }));
        for streamed in [true, false] {
            let mut chat = namespaced(streamed);
            for _ in 0..2 {
                let answer = gateway.turn(&mut chat).await;
                let item = &answer.json["output"][0];
                assert_eq!([&item["namespace"], &item["name"]], ["sky", "get_weather"]);
                assert_eq!(answer.header("x-toolgate-left-out"), Some("web_search"));
                chat.answer_calls("Rain");
            }
            assert_eq!(upstream.last().calls()[0].name, "sky__get_weather");
        }
        assert_eq!(upstream.requests().len(), 4 + refusals);
        assert!(
            upstream
                .requests()
                .iter()
                .all(|seen| seen.api() == Api::Responses)
        );
    }
}

#[tokio::test]
async fn a_hidden_member_of_a_namespace_is_found_and_called() {
    let config = format!("providers: {{main: {{base_url: '{{upstream}}', api: flat}}}}\n{HIGH}");
    let (upstream, gateway) = start(&config).await;
    let members: Vec<_> = tools::catalog()
        .iter()
        .map(|it| Api::Responses.tool(it))
        .collect();
    let namespace =
        json!({"type": "namespace", "name": "all", "description": "", "tools": members});
    for streamed in [false, true] {
        let name = format!("all__{REFUND}");
        upstream.script([
            find(&name),
            Reply::call("call_tool", wrapped(&name, refund_arguments())),
        ]);
        let chat = Conversation::new(Api::Responses, [namespace.clone()]).streamed(streamed);
        let answer = gateway.send(&chat.asking(ASK_FORECAST)).await;
        let item = &answer.ok().json["output"][0];
        assert_eq!([&item["namespace"], &item["name"]], ["all", REFUND]);
        assert!(
            upstream
                .last()
                .tools()
                .iter()
                .all(|tool| tool["type"] == "function")
        );
    }
}

#[tokio::test]
async fn an_upstream_that_takes_namespaces_gets_them() {
    let (upstream, gateway) = start("").await;
    upstream.script([Reply::error(400, "Missing namespace for function_call")]);
    gateway.send(&namespaced(false)).await;
    gateway.send(&namespaced(false)).await.ok();
    assert!(!upstream.requests().iter().any(is_flat));
}

#[tokio::test]
async fn llama_cpp_is_known_by_its_name_since_it_skips_namespaces_in_silence() {
    for streamed in [false, true] {
        let (upstream, gateway) = start("").await;
        upstream.otherwise(Reply::with(|seen| {
            Reply::text(if is_flat(seen) { "Seen." } else { "Skipped." })
                .header("server", "llama.cpp")
        }));
        for requests in [2, 3] {
            assert_eq!(gateway.send(&namespaced(streamed)).await.ok().text, "Seen.");
            assert_eq!(upstream.requests().len(), requests);
        }
    }
}
