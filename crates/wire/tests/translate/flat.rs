use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_wire::{
    Frame, Refusal, Sent,
    translate::{Flat, has_namespaces},
};

use crate::support::value;

fn request() -> Value {
    let log = json!({"type": "function", "name": "log", "parameters": {"type": "object"}});
    json!({
        "model": "m", "seed": 1,
        "tools": [
            {"type": "namespace", "name": "git", "description": "Local.", "tools": [log]},
            {"type": "custom", "name": "apply_patch"},
            {"type": "web_search"},
        ],
        "tool_choice": {"type": "function", "namespace": "git", "name": "log"},
        "input": [
            {"role": "user", "content": "Hi"},
            {"type": "function_call", "call_id": "a", "namespace": "git", "name": "log", "arguments": "{}"},
            {"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": "P"},
            {"type": "custom_tool_call_output", "call_id": "b", "output": "ok"},
        ],
    })
}

#[test]
fn a_flat_request_has_only_functions() {
    let (body, flat) = Flat::request(&request().to_string().into());
    let body = value(&body);
    let tools: Vec<_> = body["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| [&it["type"], &it["name"]])
        .collect();
    assert_eq!(
        tools,
        [["function", "git__log"], ["function", "apply_patch"]]
    );
    assert_eq!(
        body["tool_choice"],
        json!({"type": "function", "name": "git__log"})
    );
    let input = json!([
        {"role": "user", "content": "Hi"},
        {"type": "function_call", "call_id": "a", "name": "git__log", "arguments": "{}"},
        {"type": "function_call", "call_id": "b", "name": "apply_patch", "arguments": "{\"input\":\"P\"}"},
        {"type": "function_call_output", "call_id": "b", "output": "ok"},
    ]);
    assert_eq!((&body["input"], &body["seed"]), (&input, &json!(1)));
    assert_eq!(body["instructions"], "Tools named git__*: Local.");
    assert_eq!(flat.left_out(), ["web_search"]);
}

#[test]
fn calls_come_back_under_the_clients_names() {
    let (_, mut flat) = Flat::request(&request().to_string().into());
    let item = |id, name, arguments| json!({"type": "function_call", "id": id, "name": name, "arguments": arguments});
    let response = json!({"tools": [], "output": [item("1", "git__log", "{}"), item("2", "apply_patch", r#"{"input":"P"}"#)]});
    let expected = json!({"tools": request()["tools"], "output": [
        {"type": "function_call", "id": "1", "namespace": "git", "name": "log", "arguments": "{}"},
        {"type": "custom_tool_call", "id": "2", "name": "apply_patch", "input": "P"},
    ]});
    assert_eq!(value(&flat.body(response.to_string().into())), expected);

    let mut pass = |data: Value| {
        let event = flat.event(Frame {
            raw: format!("data: {data}\n\n").into(),
        });
        Some(value(&event.data()?))
    };
    let added =
        pass(json!({"type": "response.output_item.added", "item": item("2", "apply_patch", "")}));
    assert_eq!(added.unwrap()["item"]["type"], "custom_tool_call");
    let delta =
        |id| json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": "{"});
    assert_eq!(
        (pass(delta("1")), pass(delta("2"))),
        (Some(delta("1")), Some(json!({"type": "keepalive"})))
    );
    assert_eq!(
        pass(json!({"type": "response.completed", "response": response})).unwrap()["response"],
        expected
    );
}

#[test]
fn only_a_refusal_of_namespaces_counts_as_one() {
    let body = Bytes::from(request().to_string());
    for (status, message, expected) in [
        (400, "'type' of tool must be 'function'", true),
        (
            500,
            "Failed to parse tools: Unsupported tool type: {\"type\":\"namespace\"}",
            true,
        ),
        (400, "tool type namespace not supported", true),
        (400, "Missing namespace for function_call", false),
        (400, "Unsupported parameter: seed", false),
    ] {
        let error = json!({"error": {"message": message}}).to_string();
        assert_eq!(
            refuses_namespaces(status, error.as_bytes(), &body),
            expected,
            "{message}"
        );
        assert!(!refuses_namespaces(status, error.as_bytes(), &"{}".into()));
    }
}

fn refuses_namespaces(status: u16, error: &[u8], request: &Bytes) -> bool {
    let sent = Sent {
        has_namespaces: has_namespaces(request),
        ..Sent::default()
    };
    Refusal::read(status, error, &sent) == Refusal::Namespaces
}
