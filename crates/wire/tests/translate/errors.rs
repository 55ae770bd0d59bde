use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_wire::{
    Api::{self, Messages, Responses},
    Json, Refusal, Remedy, Sent,
};

use crate::support::{events, question, reply_to, value};

fn refused(api: Api, stream: bool, status: u16, body: &Value) -> (u16, Vec<u8>) {
    reply_to(api, &question(api, stream)).whole(status, &body.to_string().into())
}

fn error(message: &str) -> Value {
    json!({"error": {"message": message}})
}

#[test]
fn a_full_context_is_told_in_the_words_that_agents_compact_at() {
    let counted = "prompt is too long: 6069 tokens > 4096 maximum";
    for (status, body, expected) in [
        (
            400,
            error("request (6069 tokens) exceeds the available context size (4096 tokens)"),
            counted,
        ),
        (
            400,
            error(
                "This model's maximum context length is 4096 tokens. \
                 However, your messages resulted in 6069 tokens.",
            ),
            counted,
        ),
        (
            400,
            json!([error(
                "The input token count (6069) exceeds the maximum number of tokens allowed (4096)."
            )]),
            counted,
        ),
        (
            400,
            json!({"object": "error", "message": "The input (6069 tokens) is longer than the model's context length (4096 tokens)."}),
            counted,
        ),
        (
            500,
            error("Context size has been exceeded."),
            "prompt is too long: Context size has been exceeded.",
        ),
        (
            400,
            json!({"error": {"message": "Shorten it.", "code": "context_length_exceeded"}}),
            "prompt is too long: Shorten it.",
        ),
    ] {
        let (own, text) = refused(Messages, true, status, &body);
        let inner = json!({"type": "invalid_request_error", "message": expected});
        assert_eq!(
            (own, value(&text)),
            (400, json!({"type": "error", "error": inner}))
        );

        let (own, text) = refused(Responses, false, status, &body);
        assert_eq!(
            (own, &value(&text)["error"]["code"]),
            (400, &json!("context_length_exceeded"))
        );
        let (own, text) = refused(Responses, true, status, &body);
        let code = &events(&text).pop().unwrap()["response"]["error"]["code"];
        assert_eq!((own, code), (200, &json!("context_length_exceeded")));
    }
}

#[test]
fn other_errors_keep_their_status_and_their_words() {
    for (status, body, expected, kind) in [
        (429, error("Slow down"), 429, "rate_limit_error"),
        (
            401,
            json!({"detail": "Slow down"}),
            401,
            "authentication_error",
        ),
        (503, json!("Slow down"), 503, "overloaded_error"),
        (
            200,
            json!({"error": {"code": 429, "message": "Slow down"}}),
            429,
            "rate_limit_error",
        ),
    ] {
        let (own, text) = refused(Messages, true, status, &body);
        assert_eq!(
            (own, &value(&text)["error"]),
            (expected, &json!({"type": kind, "message": "Slow down"}))
        );
        let (own, text) = refused(Responses, true, status, &body);
        assert_eq!(
            (own, &value(&text)["error"]["message"]),
            (expected, &json!("Slow down"))
        );
    }
    assert_eq!(
        refused(Messages, false, 200, &json!({"status": "ok"})).0,
        502
    );
}

#[test]
fn only_a_refusal_of_an_optional_member_gets_a_remedy() {
    let request = json!({
        "model": "m", "messages": [], "tools": [], "max_tokens": 32000, "temperature": 5,
        "reasoning_effort": "high", "stream_options": {},
    });
    let drop = |key: &str| Some(Remedy::DropMember(key.to_owned()));
    for (message, expected) in [
        (
            "\"gemma\" does not support thinking",
            Some(Remedy::DropEffort(Json::of("high"))),
        ),
        (
            "Unrecognized request argument supplied: stream_options",
            drop("stream_options"),
        ),
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            Some(Remedy::RenameMaxTokens),
        ),
        (
            "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
            Some(Remedy::DropMaxTokens),
        ),
        (
            "This model's maximum context length is 32768 tokens and your request has 900 input \
             tokens",
            Some(Remedy::DropMaxTokens),
        ),
        (
            "max_tokens is too large. The maximum context length is 800 tokens and your request \
             has 900 input tokens",
            None,
        ),
        // A limit this high is worth a try after a refusal that we cannot place.
        ("temperature must be at most 2", Some(Remedy::DropMaxTokens)),
        ("\"gemma\" does not support tools", None),
    ] {
        let body = error(message).to_string();
        let request = request.to_string().into();
        let remedy = remedy_for(&body, &request);
        assert_eq!(remedy, expected, "{message}");
        if let Some(remedy) = remedy {
            let (request, _) = Remedy::apply_to_members(&[remedy], &request);
            assert_ne!(remedy_for(&body, &request), expected);
        }
    }
}

fn remedy_for(error: &str, request: &Bytes) -> Option<Remedy> {
    let sent = Sent {
        optional: Remedy::optional_members(request),
        ..Sent::default()
    };
    let remedies = Remedy::candidates(&Refusal::read(400, error.as_bytes(), &sent), &sent);
    remedies.into_iter().find(|it| *it != Remedy::OriginalTools)
}
