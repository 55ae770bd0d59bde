use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_wire::Api::{Messages, Responses};

use crate::support::{
    CLIENTS, Exchange, accumulated, answered, call, chunk, completion, events, push, question,
    replayed, reply_to, streamed, translate, value,
};

#[test]
fn an_upstream_gets_its_own_turn_back_as_it_wrote_it() {
    let mut signed = call("functions.look:0", "look", "{}");
    signed["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
    let calls = [call("a", "look", "{}")];
    let details = json!([{"type": "reasoning.encrypted", "data": "eA==", "index": 0}]);
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    for mut message in [
        json!({"content": "So.", "reasoning_content": "Hm.", "tool_calls": calls}),
        json!({"content": null, "reasoning": "Hm.", "reasoning_details": details, "tool_calls": calls}),
        json!({"content": null, "tool_calls": [calls[0], signed]}),
        json!({"content": [thinking, {"type": "text", "text": "So."}], "tool_calls": calls}),
    ] {
        message["role"] = json!("assistant");
        for (api, thinking) in [
            (Responses, ""),
            (Messages, "adaptive"),
            (Messages, "disabled"),
        ] {
            let mut request = question(api, false);
            request["thinking"] = json!({"type": thinking});
            let reply = answered(api, &request, &message);
            assert_eq!(
                replayed(api, &request, &reply)[1],
                message,
                "{api:?} {thinking}"
            );
            assert!(thinking != "disabled" || reply["content"][0]["type"] != "thinking");
        }
    }
}

#[test]
fn missing_and_repeated_ids_become_unique_for_the_client_alone() {
    let mut request = question(Messages, false);
    let message = json!({"tool_calls": [call("call_0", "look", "{}"), call("", "look", "{}")]});
    let mut ids = std::collections::HashSet::new();
    for turn in ["r1", "r2"] {
        let mut reply = Exchange::new(translate(Messages, &request).1, turn);
        let content = value(&reply.whole(200, &completion(&message, "stop")).1)["content"].clone();
        ids.extend(
            content
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].to_string()),
        );
        let result = json!({"type": "tool_result", "tool_use_id": content[0]["id"]});
        request["messages"].as_array_mut().unwrap().extend([
            json!({"role": "assistant", "content": content}),
            json!({"role": "user", "content": [result]}),
        ]);
    }
    assert_eq!(ids.len(), 4);
    let sent = &translate(Messages, &request).0["messages"];
    assert_eq!(
        [&sent[3]["tool_calls"][0]["id"], &sent[4]["tool_call_id"]],
        ["call_0"; 2]
    );
}

#[test]
fn arguments_reach_a_messages_client_as_an_object_and_none_are_lost() {
    for (written, input) in [
        ("", json!({})),
        (r#""{\"a\":1}""#, json!({"a": 1})),
        (
            r#"{"a":"rm -r /tm"#,
            json!({"INVALID_JSON": r#"{"a":"rm -r /tm"#}),
        ),
        ("[1]", json!({"INVALID_JSON": "[1]"})),
    ] {
        let message = json!({"tool_calls": [call("c", "look", written)]});
        let reply = answered(Messages, &question(Messages, false), &message);
        assert_eq!(
            (&reply["content"][0]["input"], &reply["stop_reason"]),
            (&input, &json!("tool_use"))
        );
    }
}

#[test]
fn calls_are_told_apart_however_a_server_numbers_them() {
    let fragment = |index: Value, id: &str, name: &str, arguments: &str| {
        let mut call = call(id, name, arguments);
        call["index"] = index;
        chunk(&json!({"tool_calls": [call]}), None)
    };
    let (head, tail, other) = (r#"{"a":"#, "{}}", r#"{"b":2}"#);
    let none = Value::Null;
    for fragments in [
        [
            (json!(0), "x", "look", head),
            (json!(1), "y", "look", other),
            (json!(0), "", "", tail),
        ],
        [
            (json!(0), "x", "look", head),
            (json!(0), "x", "look", tail),
            (json!(0), "y", "look", other),
        ],
        [
            (json!(0), "x", "look", head),
            (json!(0), "z", "", tail),
            (json!(1), "y", "look", other),
        ],
        [
            (none.clone(), "", "look", head),
            (none.clone(), "", "look", tail),
            (none, "", "look", other),
        ],
    ] {
        let stream =
            fragments.map(|(index, id, name, arguments)| fragment(index, id, name, arguments));
        let stream = stream.concat() + "data: [DONE]\n\n";
        let blocks = &accumulated(Messages, &streamed(Messages, [stream.as_bytes()]))["content"];
        assert_eq!(
            [&blocks[0]["input"], &blocks[1]["input"]],
            [&json!({"a": {}}), &json!({"b": 2})]
        );
        assert_eq!([&blocks[0]["name"], &blocks[1]["name"]], ["look"; 2]);
    }
}

#[test]
fn endings_and_usage_are_in_each_apis_terms() {
    let usage = json!({
        "prompt_tokens": 100, "completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 80},
        "completion_tokens_details": {"reasoning_tokens": 4},
    });
    for (reason, matched, stop, incomplete) in [
        ("stop", Value::Null, "end_turn", Value::Null),
        ("stop", json!("END"), "stop_sequence", Value::Null),
        (
            "length",
            Value::Null,
            "max_tokens",
            json!("max_output_tokens"),
        ),
        (
            "content_filter",
            Value::Null,
            "refusal",
            json!("content_filter"),
        ),
    ] {
        let choice =
            json!({"message": {"content": "A"}, "finish_reason": reason, "stop_reason": matched});
        let body = Bytes::from(json!({"choices": [choice], "usage": usage}).to_string());
        let [message, response] =
            CLIENTS.map(|api| value(&reply_to(api, &question(api, false)).whole(200, &body).1));
        assert_eq!(
            (&message["stop_reason"], &message["stop_sequence"]),
            (&json!(stop), &matched)
        );
        let counts = ["input_tokens", "cache_read_input_tokens", "output_tokens"];
        assert_eq!(counts.map(|key| &message["usage"][key]), [20, 80, 9]);
        assert_eq!(response["incomplete_details"]["reason"], incomplete);
        assert_eq!(response["status"] == "completed", incomplete.is_null());
        let counts = [
            "/total_tokens",
            "/input_tokens_details/cached_tokens",
            "/output_tokens_details/reasoning_tokens",
        ];
        assert_eq!(
            counts.map(|it| response["usage"].pointer(it).unwrap()),
            [109, 80, 4]
        );
    }
}

#[test]
fn text_is_passed_on_before_the_stream_ends() {
    for api in CLIENTS {
        let mut reply = reply_to(api, &question(api, true)).reply(true);
        for word in ["one", "two"] {
            let chunk = chunk(&json!({"content": word}), Some("stop"));
            let out = push(&mut reply, [chunk.as_bytes()]);
            assert!(events(&out).last().unwrap().to_string().contains(word));
        }
    }
}

#[test]
fn a_stream_that_fails_ends_in_an_error_and_delivers_no_call() {
    let opening = chunk(
        &json!({"content": "A", "tool_calls": [call("c", "look", "{}")]}),
        None,
    );
    for (rest, words) in [
        ("", "ended early"),
        (
            "data: {\"error\":{\"code\":500,\"message\":\"fell over\"}}\n\ndata: [DONE]\n\n",
            "fell over",
        ),
        ("data: {\"choices\":\n\n", "bad JSON"),
        (&chunk(&json!({}), Some("aborted")), "aborted"),
        (
            &chunk(
                &json!({"content": "B"}),
                Some("model_context_window_exceeded"),
            ),
            "context window",
        ),
    ] {
        for api in CLIENTS {
            let events = events(&streamed(api, [opening.as_bytes(), rest.as_bytes()]));
            let error = events
                .iter()
                .find(|event| event["type"] == "error")
                .unwrap();
            assert!(
                error["error"]["message"].as_str().unwrap().contains(words),
                "{error}"
            );
            let last = if api == Messages {
                "error"
            } else {
                "response.failed"
            };
            assert_eq!(events.last().unwrap()["type"], last);
            assert!(
                !events
                    .iter()
                    .any(|event| event.to_string().contains("\"c\""))
            );
        }
    }
}

#[test]
fn a_done_line_alone_does_not_finish_a_reply() {
    let text = chunk(&json!({"content": "Delete all but"}), None);
    let usage = "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":1}}\n\n";
    let half_call = chunk(&json!({"tool_calls": [call("c", "look", "{")]}), None);
    for (middle, fails) in [("", true), (usage, false), (&(half_call + usage), true)] {
        for api in CLIENTS {
            let stream = format!("{text}{middle}data: [DONE]\n\n");
            let events = events(&streamed(api, [stream.as_bytes()]));
            assert_eq!(
                events.iter().any(|it| it["type"] == "error"),
                fails,
                "{middle}"
            );
        }
    }
}

#[test]
fn a_messages_client_is_told_of_cache_writes_and_their_lifetimes() {
    let lifetimes = json!({"ephemeral_5m_input_tokens": 5, "ephemeral_1h_input_tokens": 25});
    let mut expected = json!({
        "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation": lifetimes,
    });
    let mut usage = expected.clone();
    (usage["prompt_tokens"], usage["completion_tokens"]) = (json!(100), json!(9));
    (expected["input_tokens"], expected["output_tokens"]) = (json!(10), json!(9));
    let body = json!({"choices": [{"message": {"content": "A"}}], "usage": usage}).to_string();
    let (_, reply) = reply_to(Messages, &question(Messages, false)).whole(200, &body.into());
    assert_eq!(value(&reply)["usage"], expected);
}
