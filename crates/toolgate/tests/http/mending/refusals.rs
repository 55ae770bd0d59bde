//! Servers that refuse a part of a request, in words that tell nothing.

use super::*;
use crate::scenes::latest;
use crate::support::{Seen, assert_extends};

const OPAQUE: &str = "Fehler 1210";
const PHOTO: &str = "UGhvdG8=";

fn refuse(
    upstream: &Upstream,
    status: u16,
    is_refused: impl Fn(&Seen) -> bool + Send + Sync + 'static,
) {
    upstream.otherwise(Reply::with(move |seen| match is_refused(seen) {
        true => Reply::error(status, OPAQUE),
        false => Reply::text("Done."),
    }));
}

fn has_image(seen: &Seen) -> bool {
    seen.text().contains("image/png")
}

fn show(chat: &mut Conversation, data: &str) {
    let url = format!("data:image/png;base64,{data}");
    let source = json!({"type": "base64", "media_type": "image/png", "data": data});
    let image = match chat.api {
        Api::Chat => json!({"type": "image_url", "image_url": {"url": url}}),
        Api::Responses => json!({"type": "input_image", "image_url": url}),
        Api::Messages => json!({"type": "image", "source": source}),
    };
    chat.messages
        .push(json!({"role": "user", "content": [image]}));
}

/// How many requests the upstream gets for one that is answered.
async fn cost(upstream: &Upstream, gateway: &Gateway, chat: &Conversation) -> usize {
    let before = upstream.requests().len();
    gateway.send(chat).await.ok();
    upstream.requests().len() - before
}

#[tokio::test]
async fn a_model_that_reads_only_text_gets_a_note_and_that_is_remembered_for_one_caller() {
    for (yaml, status) in [(TRANSLATED, 400), (NATIVE, 500)] {
        let (upstream, gateway) = start(yaml).await;
        refuse(&upstream, status, has_image);
        for (api, streamed) in Api::modes() {
            let mut chat = task(api, streamed);
            show(&mut chat, PHOTO);
            assert!(cost(&upstream, &gateway, &chat).await > 1);
            chat.assistant("Done.");
            show(&mut chat, "T3RoZXI=");
            assert_eq!(cost(&upstream, &gateway, &chat).await, 1);
            let [first, next] = latest(&upstream);
            assert_extends(&first, &next);
            assert_eq!(next.text().matches("An image was left out").count(), 2);
            assert!(next.text().contains("\"maximum\""));
            let answer = gateway.send(&chat).await;
            assert_eq!(answer.header("x-toolgate-left-out"), Some("attachments"));
        }
        wait_for_repairs(&gateway, "attachments", 18).await;
    }
}

#[tokio::test]
async fn neither_a_bad_image_nor_a_passing_fault_blinds_a_model_that_can_see() {
    let (upstream, gateway) = start(TRANSLATED).await;
    refuse(&upstream, 400, |seen| seen.text().contains("QmFk"));
    let mut chat = task(Api::Messages, true);
    show(&mut chat, "QmFk");
    gateway.turn(&mut chat).await;
    show(&mut chat, PHOTO);
    gateway.turn(&mut chat).await;
    assert!(upstream.last().text().contains(PHOTO));

    let mut chat = task(Api::Messages, true);
    show(&mut chat, PHOTO);
    upstream.script([Reply::error(500, OPAQUE)]);
    assert_eq!(cost(&upstream, &gateway, &chat).await, 2);
    assert!(upstream.last().text().contains(PHOTO));
}

#[tokio::test]
async fn a_schema_is_relaxed_and_the_call_is_still_held_to_the_clients_own() {
    let order = |quantity: u32| json!({"to": {"city": "Oslo"}, "items": [{"sku": "a", "quantity": quantity}]});
    for keyword in ["\"maximum\"", "$ref"] {
        for yaml in [TRANSLATED, NATIVE] {
            let (upstream, gateway) = start(yaml).await;
            upstream.otherwise(Reply::with(move |seen| match seen.results().len() {
                _ if seen.json["tools"].to_string().contains(keyword) => Reply::error(400, OPAQUE),
                0 => Reply::call("ship_order", order(500)),
                _ => Reply::call("ship_order", order(5)),
            }));
            for api in Api::ALL {
                let chat = task(api, true);
                assert_eq!(gateway.send(&chat).await.call().1, order(5));
                assert!(
                    upstream
                        .last()
                        .schema("ship_order")
                        .to_string()
                        .contains("city")
                );
                assert_eq!(cost(&upstream, &gateway, &chat).await, 2);
            }
        }
    }
}

#[tokio::test]
async fn a_history_gets_the_reasoning_and_the_ids_that_its_server_demands() {
    let lacks_reasoning = |seen: &Seen| {
        let mut messages = seen.messages().into_iter();
        messages.any(|it| it["role"] == "assistant" && it["reasoning_content"].is_null())
    };
    let has_reasoning = |seen: &Seen| seen.text().contains("reasoning_content");
    let has_long_id = |seen: &Seen| seen.calls().iter().any(|call| call.id.len() != 9);
    type Rule = fn(&Seen) -> bool;
    let rules: [(Reply, Rule, &str); 3] = [
        (call_ls(), lacks_reasoning, OPAQUE),
        (call_ls().and_reasoning("Hm."), has_reasoning, OPAQUE),
        (call_ls(), has_long_id, "A call id must have 9 characters"),
    ];
    for (reply, is_refused, words) in rules {
        let (upstream, gateway) = start(TRANSLATED).await;
        upstream.otherwise(Reply::with(move |seen| match is_refused(seen) {
            true => Reply::error(422, words),
            false => reply.clone(),
        }));
        for api in Api::ALL {
            let mut chat = task(api, false);
            for result in ["a.py", "b.py"] {
                gateway.turn(&mut chat).await;
                chat.answer_calls(result);
            }
            assert_eq!(cost(&upstream, &gateway, &chat).await, 1);
            let [accepted, next] = latest(&upstream);
            assert_extends(&accepted, &next);
            assert!(next.text().contains("\"maximum\""));
        }
    }
}

#[tokio::test]
async fn two_faults_at_once_are_got_past_and_then_remembered() {
    let (upstream, gateway) = start(TRANSLATED).await;
    refuse(&upstream, 400, |it| {
        has_image(it) || it.text().contains("\"maximum\"")
    });
    let mut chat = task(Api::Responses, true);
    show(&mut chat, PHOTO);
    let mut costs = Vec::new();
    for _ in 0..3 {
        costs.push(cost(&upstream, &gateway, &chat).await);
    }
    assert_eq!(costs, [5, 3, 1]);
}

#[tokio::test]
async fn when_nothing_helps_the_client_gets_the_first_error_and_nothing_is_learnt() {
    let (upstream, gateway) = start(TRANSLATED).await;
    for (api, streamed) in Api::modes() {
        let mut chat = task(api, streamed);
        step(&upstream, &gateway, &mut chat, "a.py").await;
        show(&mut chat, PHOTO);
        let before = upstream.requests().len();
        upstream.script([Reply::error(422, "The first.")]);
        refuse(&upstream, 400, |_| true);
        let answer = gateway.send(&chat).await;
        assert_eq!(
            (answer.status, answer.error.as_deref()),
            (422, Some("The first."))
        );
        assert_eq!(answer.header("x-toolgate-left-out"), None);
        assert!(upstream.requests().len() - before <= 9);

        refuse(&upstream, 400, |_| false);
        assert_eq!(cost(&upstream, &gateway, &chat).await, 1);
        assert_eq!(upstream.last().body, upstream.requests()[before].body);
    }
}

#[tokio::test]
async fn a_limit_or_a_hosted_models_refusal_is_passed_on_at_once() {
    for (yaml, status) in [(TRANSLATED, 429), (TRANSLATED, 503), ("", 400)] {
        let (upstream, gateway) = start(yaml).await;
        refuse(&upstream, status, has_image);
        let mut chat = task(Api::Responses, false);
        show(&mut chat, PHOTO);
        let answer = gateway.send(&chat).await;
        assert_eq!((answer.status, upstream.requests().len()), (status, 1));
    }
}
