//! The usage of Chat streams whose client does not ask for it.

use serde_json::json;

use super::bill::bill;
use crate::support::{Api, Conversation, Gateway, Reply, Upstream, tools};

fn unasking() -> Conversation {
    Conversation::new(Api::Chat, tools::catalog())
        .with("stream", true)
        .asking("Any email?")
}

async fn stream(gateway: &Gateway, chat: &Conversation) -> String {
    let response = gateway
        .post("/v1/chat/completions")
        .json(&chat.body())
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 200);
    response.text().await.unwrap()
}

#[tokio::test]
async fn it_is_asked_for_and_billed_and_its_chunk_stays_with_the_gateway() {
    for (level, searches) in [("medium", 0), ("high", 1)] {
        let upstream = Upstream::start().await;
        let yaml =
            format!("tool_compression: {{level: {level}, semantic_retrieval: {{top_k: 3}}}}");
        let gateway = Gateway::start(&upstream, &yaml).await;
        let search = Reply::call("find_tools", json!({"query": "invoice"}));
        upstream.script(vec![search.usage(500, 0, 0); searches]);
        upstream.otherwise(Reply::text("No.").usage(1000, 40, 0));
        let chat = unasking().with("stream_options", json!({"include_obfuscation": false}));
        let text = stream(&gateway, &chat).await;
        assert!(
            text.contains(r#""finish_reason":"stop""#) && text.ends_with("data: [DONE]\n\n"),
            "{text}"
        );
        assert!(
            !text.contains("prompt_tokens") && !text.contains(r#""choices":[]"#),
            "{text}"
        );
        let options = json!({"include_obfuscation": false, "include_usage": true});
        assert_eq!(upstream.last().json["stream_options"], options);
        let bill = bill(&gateway, 1).await;
        assert_eq!(bill["unreported"], 0);
        assert_eq!(bill["whole"]["actual"], 500.0 * searches as f64 + 1200.0);

        assert!(
            stream(&gateway, &unasking().streamed(true))
                .await
                .contains("prompt_tokens")
        );
    }
}

#[tokio::test]
async fn a_server_that_refuses_the_question_is_not_asked_again() {
    for refusal in [
        "Unrecognized request argument supplied: stream_options",
        "Bad request",
    ] {
        let upstream = Upstream::start().await;
        upstream.otherwise(Reply::with(move |seen| {
            match seen.json.get("stream_options") {
                Some(_) => Reply::error(400, refusal),
                None => Reply::text("No."),
            }
        }));
        let gateway = Gateway::start(&upstream, "").await;
        for sent in [2, 3] {
            stream(&gateway, &unasking()).await;
            assert_eq!(upstream.requests().len(), sent, "{refusal}");
        }
    }
}
