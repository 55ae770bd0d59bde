//! The routes that each SDK asks for, and those that name no model.

use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::scenes::*;
use crate::support::{Answer, Api, Upstream, list, string};

async fn with_base(path: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await;
    let yaml = format!(
        "providers: {{main: {{base_url: '{}{path}'}}}}",
        upstream.origin()
    );
    let gateway = Gateway::builder().start(&yaml).await;
    (upstream, gateway)
}

async fn two_providers() -> (Upstream, Upstream, Gateway) {
    let (first, second) = (Upstream::start().await, Upstream::start().await);
    let yaml = format!(
        "providers: {{first: {{base_url: '{}'}}, second: {{base_url: '{}'}}}}\n\
         model_groups: {{other: {{models: [other], provider: second}}}}\n{HIGH}",
        first.url(),
        second.url()
    );
    (first, second, Gateway::builder().start(&yaml).await)
}

#[tokio::test]
async fn anthropics_other_routes_get_the_version_too() {
    let (upstream, gateway) = with_base("/anthropic").await;
    let request = gateway
        .get("/v1/models")
        .header("anthropic-version", "2023-06-01");
    Answer::read(Api::Messages, request).await.ok();
    assert_eq!(upstream.last().path, "/anthropic/v1/models");
}

#[tokio::test]
async fn a_websocket_handshake_is_told_to_use_http() {
    let (upstream, gateway) = start("").await;
    let request = gateway.get("/v1/responses").header("connection", "Upgrade");
    let answer = Answer::read(Api::Responses, request.header("upgrade", "WebSocket")).await;
    assert_eq!((answer.status, upstream.requests().len()), (426, 0));
    assert!(answer.error.unwrap().contains("WebSocket"));
}

#[tokio::test]
async fn the_merged_models_hold_every_page_and_can_be_paged() {
    let (first, second, gateway) = two_providers().await;
    let page = |ids: [&str; 2], has_more: bool| {
        let data = ids.map(|id| json!({"id": id}));
        Reply::json(
            200,
            &json!({"data": data, "has_more": has_more, "last_id": ids[1]}),
        )
    };
    first.otherwise(Reply::with(move |seen| {
        match seen.path.contains("after_id=b%2F1") {
            true => page(["c", "d"], false),
            false => page(["a", "b/1"], true),
        }
    }));
    // This one gives its first page whatever is asked.
    second.otherwise(page(["d", "e"], true));
    for (query, expected, has_more) in [
        ("", "a b/1 c d e", false),
        ("limit=2", "a b/1", true),
        ("limit=3&after_id=b%2F1", "c d e", false),
        ("limit=2&before_id=e", "c d", true),
    ] {
        let answer = Answer::read(Api::Chat, gateway.get(&format!("/v1/models?{query}"))).await;
        let ids: Vec<&str> = list(&answer.json["data"])
            .iter()
            .map(|it| string(&it["id"]))
            .collect();
        assert_eq!(
            (&*ids.join(" "), &answer.json["has_more"]),
            (expected, &json!(has_more))
        );
        assert_eq!(answer.json["last_id"], *ids.last().unwrap());
    }
}

#[tokio::test]
async fn each_clients_route_is_compressed_and_reaches_the_providers_own() {
    let dated = "/openai/deployments/prod/chat/completions?api-version=1";
    for (base, api, routes) in [
        (
            "/anthropic",
            Api::Messages,
            &[
                ("/v1/messages?beta=true", "/anthropic/v1/messages?beta=true"),
                (
                    "/v1/v1/messages/count_tokens",
                    "/anthropic/v1/messages/count_tokens",
                ),
            ][..],
        ),
        (
            "/openai/v1",
            Api::Chat,
            &[
                (dated, dated),
                ("/openai/v1/chat/completions", "/openai/v1/chat/completions"),
            ],
        ),
        (
            "/openai",
            Api::Responses,
            &[(
                "/openai/responses?api-version=1",
                "/openai/responses?api-version=1",
            )],
        ),
        ("/v1", Api::Chat, &[(dated, "/v1/chat/completions")]),
    ] {
        let (upstream, gateway) = with_base(base).await;
        for (asked, reached) in routes {
            let body = forecast_chat(api, false).body();
            Answer::read(api, gateway.post(asked).json(&body))
                .await
                .ok();
            assert_eq!(upstream.last().path, *reached);
            assert!(
                upstream.last().body.len() < body.to_string().len(),
                "{asked}"
            );
        }
    }
}

#[tokio::test]
async fn a_deployment_stands_for_a_missing_model_and_opens_no_other_route() {
    let (upstream, gateway) = with_base("/v1").await;
    let route = |deployment: &str| format!("/openai/deployments/{deployment}/chat/completions");
    let body = json!({"messages": [{"role": "user", "content": "Hi"}]});
    Answer::read(Api::Chat, gateway.post(&route("prod")).json(&body))
        .await
        .ok();
    assert_eq!(upstream.last().json["model"], "prod");
    let answer = Answer::read(Api::Chat, gateway.post(&route("..%2fx")).json(&body)).await;
    assert_eq!((answer.status, upstream.requests().len()), (404, 1));
}

#[tokio::test]
async fn routes_under_a_response_id_reach_the_provider_that_made_it() {
    let (first, second, mut gateway) = two_providers().await;
    let chat = Conversation::new(Api::Responses, [])
        .model("other")
        .asking("Hi");
    let id = gateway.send(&chat).await.id;
    for (method, action) in [
        (Method::GET, ""),
        (Method::GET, "/input_items?limit=5"),
        (Method::POST, "/cancel"),
        (Method::DELETE, ""),
    ] {
        let path = format!("/v1/responses/{id}{action}");
        Answer::read(Api::Responses, gateway.request(method.clone(), &path))
            .await
            .ok();
        assert_eq!((second.last().method, second.last().path), (method, path));
    }
    assert!(first.requests().is_empty());

    gateway.restart_afresh().await;
    first.otherwise(Reply::error(404, "no such response"));
    Answer::read(Api::Responses, gateway.get(&format!("/v1/responses/{id}")))
        .await
        .ok();
    second.otherwise(Reply::error(404, "nor here"));
    let answer = Answer::read(Api::Responses, gateway.get("/v1/responses/x")).await;
    assert_eq!(answer.error.as_deref(), Some("no such response"));
}

#[tokio::test]
async fn a_response_with_hidden_rounds_is_retrieved_as_it_was_given_and_deleted_whole() {
    let upstream = Upstream::start().await.lenient();
    let gateway = Gateway::start(&upstream, HIGH).await;
    let text = json!({"type": "message", "id": "m", "role": "assistant", "content": []});
    let search = call_item("find_tools", json!({"names": [REFUND]}));
    let call = call_item("call_tool", wrapped(REFUND, refund_arguments()));
    let tools = json!([{"name": "find_tools"}, {"name": FORECAST}]);
    let rounds = [
        ("r1", vec![text, search.clone()]),
        ("r2", vec![call.clone()]),
    ];
    let stored = rounds
        .clone()
        .map(|(id, output)| json!({"id": id, "output": output, "tools": tools}));
    upstream.script(rounds.map(|(id, output)| response_stream(id, [], &output)));
    let body = raw_body(&gateway, &forecast_chat(Api::Responses, true)).await;
    let last = body
        .lines()
        .rfind(|line| line.starts_with("data: "))
        .unwrap();
    let given: Value = serde_json::from_str(&last[6..]).unwrap();

    let answered = json!({"type": "function_call_output", "call_id": search["call_id"]});
    let input = json!({"data": [search, answered, call]});
    upstream.otherwise(Reply::with(move |seen| {
        match seen.path.rsplit('/').next() {
            Some("input_items") => Reply::json(200, &input),
            id => Reply::json(
                200,
                stored.iter().find(|it| it["id"] == id.unwrap()).unwrap(),
            ),
        }
    }));
    let got = Answer::read(Api::Responses, gateway.get("/v1/responses/r1")).await;
    assert_eq!(
        (&*got.id, &got.json["output"]),
        ("r1", &given["response"]["output"])
    );
    assert_eq!(
        (got.call().0, &got.json["tools"]),
        (REFUND, &json!([{"name": FORECAST}]))
    );

    let items = Answer::read(Api::Responses, gateway.get("/v1/responses/r1/input_items")).await;
    assert_eq!(
        (
            list(&items.json["data"]).len(),
            &items.json["data"][0]["name"]
        ),
        (1, &json!(REFUND))
    );

    let deleted = gateway.request(Method::DELETE, "/v1/responses/r1");
    assert_eq!(Answer::read(Api::Responses, deleted).await.id, "r1");
    let mut paths = latest::<2>(&upstream).map(|seen| format!("{} {}", seen.method, seen.path));
    paths.sort();
    assert_eq!(
        paths,
        ["DELETE /v1/responses/r1", "DELETE /v1/responses/r2"]
    );
}
