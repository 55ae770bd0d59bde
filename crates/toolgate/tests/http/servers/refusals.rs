//! Servers that refuse what our own tools look like, or what they lead the model to do.

use serde_json::json;

use super::*;
use crate::scenes::*;
use crate::support::{Api, Seen, assert_extends, string};

const TOO_LONG: &str = "Invalid 'tools[0].function.description': string too long. \
    Expected a string with maximum length 1024, but got a string with length 2000 instead.";
const OPEN_OBJECT: &str = "* GenerateContentRequest.tools[0].function_declarations[1].parameters\
    .properties[arguments].properties: should be non-empty for OBJECT type";
const UNLISTED: &str = "attempted to call tool 'x' which was not in request.tools";

#[tokio::test]
async fn a_limit_on_descriptions_moves_our_long_texts_into_a_parameter() {
    let rewrites =
        "tool_compression: {canonical_rewriting: {enabled: true, allowed_models: ['*']}}";
    for yaml in [HIGH, rewrites] {
        let (upstream, gateway) = start(yaml).await;
        upstream.otherwise(Reply::with(|seen| {
            let is_long = |tool: &&Value| string(&tool["description"]).chars().count() > 1024;
            match seen.definitions().iter().any(is_long) {
                true => Reply::error(400, TOO_LONG),
                false => call_balance(),
            }
        }));
        let mut chat = forecast_chat(Api::Chat, true);
        assert_eq!(gateway.turn(&mut chat).await.call().0, BALANCE);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        let [_, accepted, next] = upstream.requests().try_into().ok().unwrap();
        assert!(accepted.tools().len() < 30 && accepted.text().contains("refund_payment"));
        assert_extends(&accepted, &next);
    }
}

#[tokio::test]
async fn gemini_gets_the_arguments_of_call_tool_as_a_string() {
    let (upstream, gateway) = start(HIGH).await;
    let kind = |seen: &Seen| seen.schema("call_tool")["properties"]["arguments"]["type"].clone();
    let quoted = wrapped(BALANCE, balance_arguments().to_string().into());
    let call = Reply::call("call_tool", &quoted);
    for (model, replies) in [
        ("google/Gemini-3-pro", vec![call.clone()]),
        ("an-alias", vec![Reply::error(400, OPEN_OBJECT), call]),
    ] {
        let mut chat = forecast_chat(Api::Chat, false)
            .model(model)
            .header("authorization", model);
        upstream.script(replies);
        assert_eq!(
            gateway.turn(&mut chat).await.call(),
            (BALANCE, balance_arguments())
        );
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        let [first, next] = latest(&upstream);
        assert_eq!(
            (kind(&first), next.calls()[0].json()),
            (json!("string"), quoted.clone())
        );
        assert_extends(&first, &next);
    }
}

#[tokio::test]
async fn responses_is_told_that_our_tools_are_not_strict() {
    let (upstream, gateway) = start(HIGH).await;
    gateway
        .send(&forecast_chat(Api::Responses, false))
        .await
        .ok();
    let seen = upstream.last();
    assert_eq!(
        seen.schema("call_tool")["properties"]["arguments"]["additionalProperties"],
        true
    );
    assert!(
        ["find_tools", "call_tool"]
            .iter()
            .all(|own| seen.tool(own)["strict"] == false)
    );
}

#[tokio::test]
async fn a_refused_call_to_an_unlisted_tool_is_allowed_and_asked_for_again() {
    let (upstream, gateway) = start(HIGH).await;
    let in_stream = Reply::default().and_error(UNLISTED);
    for (streamed, searches, refusal) in [
        (false, 0, Reply::error(400, UNLISTED)),
        (false, 1, Reply::error(400, UNLISTED)),
        (true, 1, Reply::error(400, UNLISTED)),
        (true, 0, in_stream.clone()),
        (true, 1, in_stream.clone()),
    ] {
        let caller = format!("Bearer {}", upstream.requests().len());
        let mut chat = forecast_chat(Api::Chat, streamed).header("authorization", &caller);
        upstream.script(vec![find(BALANCE); searches]);
        upstream.script([refusal, Reply::call(BALANCE, balance_arguments())]);
        assert_eq!(gateway.turn(&mut chat).await.call().0, BALANCE);
        chat.answer_calls("ok");
        gateway.turn(&mut chat).await;
        let sent = latest::<3>(&upstream);
        assert_eq!(sent[0].messages(), sent[1].messages());
        assert_eq!(
            sent.map(|seen| seen.json["disable_tool_validation"] == true),
            [false, true, true]
        );
    }
    upstream.otherwise(in_stream);
    let answer = gateway.send(&forecast_chat(Api::Chat, true)).await;
    assert_eq!(answer.error.as_deref(), Some(UNLISTED));
}
