//! Models under other names, and compaction for a server that has none.

use super::*;
use crate::support::Answer;

#[tokio::test]
async fn an_alias_gets_the_settings_of_the_model_that_it_stands_for() {
    let groups = "model_groups:
          small: {models: ['qwen*'], sampling: {top_k: 20}}
          tuned: {models: [fast], upstream_model: qwen-4b, sampling: {top_k: 1}}
          others: {models: ['*', '!llama*'], upstream_model: qwen-30b}";
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, &format!("{TRANSLATED}{groups}")).await;
    for (api, (asked, sent, top_k)) in Api::modes().map(|(api, _)| api).flat_map(|api| {
        [
            ("claude-haiku-4-5", "qwen-30b", json!(20)),
            ("fast", "qwen-4b", json!(1)),
            ("llama-8b", "llama-8b", json!(null)),
        ]
        .map(|names| (api, names))
    }) {
        gateway.turn(&mut agent(api).model(asked)).await;
        let body = upstream.last().json;
        assert_eq!((&body["model"], &body["top_k"]), (&json!(sent), &top_k));
    }
}

#[tokio::test]
async fn a_compaction_is_a_summary_that_the_model_gets_back() {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, TRANSLATED).await;
    for way in ["whole", "streamed", "route"] {
        let mut chat = agent(Api::Responses).streamed(way == "streamed");
        read_one(&upstream, &gateway, &mut chat).await;
        upstream.script([Reply::reasoning("Hm.").and_text("The leak is in \"tides\".")]);
        let answer = if way == "route" {
            let request = gateway.post("/v1/responses/compact").json(&chat.body());
            Answer::read(Api::Responses, request).await
        } else {
            chat.messages.push(json!({"type": "compaction_trigger"}));
            gateway.send(&chat).await
        };
        assert_eq!(upstream.last().json["tool_choice"], "none");
        let output = answer.ok().json["output"].as_array().unwrap().clone();
        let kinds = Vec::from_iter(output.iter().map(|item| item["type"].as_str().unwrap()));
        assert_eq!(
            kinds,
            ["message", "compaction"][usize::from(way != "route")..]
        );

        chat.messages = output;
        gateway.turn(&mut chat.asking("Mend it.")).await;
        assert!(upstream.last().texts("user")[0].contains("The leak is in \"tides\"."));
    }
}

#[tokio::test]
async fn a_compaction_without_a_summary_fails_and_a_provider_that_has_the_route_keeps_it() {
    let upstream = Upstream::start().await.lenient();
    let gateway = Gateway::start(&upstream, TRANSLATED).await;
    let mut chat = agent(Api::Responses);
    upstream.otherwise(Reply::text(" "));
    let body = chat.body();
    chat.messages.push(json!({"type": "compaction_trigger"}));
    assert_eq!(
        gateway.send(&chat).await.error.unwrap(),
        "the model wrote no summary"
    );

    let native = Gateway::start(&upstream, HIGH).await;
    native
        .post("/v1/responses/compact")
        .json(&body)
        .send()
        .await
        .unwrap();
    assert_eq!(
        (&*upstream.last().path, upstream.last().json),
        ("/v1/responses/compact", body)
    );
}

async fn read_one(upstream: &Upstream, gateway: &Gateway, chat: &mut Conversation) {
    upstream.script([read("tides")]);
    gateway.turn(chat).await;
    chat.answer_calls(&text("tides", 100));
}
