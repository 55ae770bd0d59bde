use serde_json::{Value, json};
use toolgate_wire::Api::Messages;

use crate::support::{call, question, refusal, tool_names, translate};

fn with(members: Value) -> Value {
    let mut request = question(Messages, false);
    for (key, value) in members.as_object().into_iter().flatten() {
        request[key] = value.clone();
    }
    request
}

fn chat(members: Value) -> Value {
    translate(Messages, &with(members)).0
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(data: &str) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
}

#[test]
fn results_follow_their_calls_and_their_images_follow_them() {
    let chat = chat(json!({"system": [text("One."), text("Two.")], "messages": [
        {"role": "user", "content": [text("Compare"), text("these")]},
        {"role": "assistant", "content": [
            {"type": "thinking", "thinking": "Both.", "signature": "another's"},
            text("Looking."),
            {"type": "tool_use", "id": "a", "name": "look", "input": {}},
            {"type": "tool_use", "id": "b", "name": "look", "input": {}},
        ]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": [text("A cat"), image("QQ==")]},
            text("Go on"),
            {"type": "tool_result", "tool_use_id": "b", "content": "gone", "is_error": true},
        ]},
    ]}));
    let calls = [call("a", "look", "{}"), call("b", "look", "{}")];
    let expected = json!([
        {"role": "system", "content": "One.\n\nTwo."},
        {"role": "user", "content": "Compare\n\nthese"},
        {"role": "assistant", "content": "Looking.", "reasoning_content": "Both.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "a", "content": "A cat\n\n[The result's attachments follow.]"},
        {"role": "tool", "tool_call_id": "b", "content": "Error: gone"},
        {"role": "user", "content": [
            text("<system-reminder>\nAttached to the result of call a\n</system-reminder>"),
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,QQ=="}},
            text("Go on"),
        ]},
    ]);
    assert_eq!(chat["messages"], expected);
}

#[test]
fn what_changes_between_an_agents_requests_does_not_reach_the_prefix() {
    let marked = json!({"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}});
    let first = chat(json!({
        "system": [text("x-anthropic-billing-header: cch=1"), text("Be brief.")],
        "messages": [{"role": "user", "content": [marked]}, {"role": "system", "content": "It is May."}],
    }));
    let second = chat(json!({
        "system": "x-anthropic-billing-header: cch=2\nBe brief.",
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "system", "content": [text("It is May.")]},
            {"role": "assistant", "content": "Hello."},
            {"role": "system", "content": "It is June."},
        ],
    }));
    let opening = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi\n\n<system-reminder>\nIt is May.\n</system-reminder>"},
    ]);
    assert_eq!(first["messages"], opening);
    assert_eq!(json!(second["messages"].as_array().unwrap()[..2]), opening);
    assert_eq!(second["messages"][3]["role"], "user");
}

#[test]
fn options_take_their_chat_names_and_the_users_own_are_passed_on() {
    let schema = json!({"type": "object", "properties": {}});
    let mut chat = chat(json!({
        "stream": true, "max_tokens": 9, "top_k": 4, "min_p": 0.1, "stop_sequences": ["END"],
        "metadata": {"user_id": "u"}, "context_management": {"edits": []},
        "output_config": {"effort": "max", "format": {"type": "json_schema", "schema": schema}},
        "tool_choice": {"type": "tool", "name": "look", "disable_parallel_tool_use": true},
    }));
    chat.as_object_mut()
        .unwrap()
        .retain(|key, _| key != "messages" && key != "tools");
    let format = json!({"name": "response", "schema": schema});
    let expected = json!({
        "model": "m", "stream": true, "stream_options": {"include_usage": true},
        "max_tokens": 9, "top_k": 4, "min_p": 0.1, "stop": ["END"], "reasoning_effort": "high",
        "response_format": {"type": "json_schema", "json_schema": format},
        "tool_choice": {"type": "function", "function": {"name": "look"}},
        "parallel_tool_calls": false,
    });
    assert_eq!(chat, expected);
}

#[test]
fn a_member_that_no_chat_server_defines_is_left_out_if_it_holds_text() {
    let request = with(json!({
        "safeguards": [{"classifier_context": {"home_dir": "/home/a"}}], "workspace": "/home/a",
        "device": {"name": "a"}, "chat_template_kwargs": {"enable_thinking": false}, "new_knob": 2,
    }));
    let (chat, translation) = translate(Messages, &request);
    assert_eq!(
        translation.left_out(),
        ["safeguards", "workspace", "device"]
    );
    assert!(!chat.to_string().contains("/home/a") && chat["device"].is_null());
    assert!(chat["chat_template_kwargs"].is_object() && chat["new_knob"] == 2);
}

#[test]
fn thinking_becomes_an_effort_and_a_choice_a_word() {
    for (thinking, effort) in [
        (json!({"type": "adaptive"}), Value::Null),
        (json!({"type": "disabled"}), json!("none")),
        (
            json!({"type": "enabled", "budget_tokens": 1024}),
            json!("low"),
        ),
        (
            json!({"type": "enabled", "budget_tokens": 31999}),
            json!("high"),
        ),
    ] {
        assert_eq!(
            chat(json!({"thinking": thinking}))["reasoning_effort"],
            effort
        );
    }
    for (kind, word) in [
        ("auto", Value::Null),
        ("any", json!("required")),
        ("none", json!("none")),
    ] {
        assert_eq!(
            chat(json!({"tool_choice": {"type": kind}}))["tool_choice"],
            word
        );
    }
}

#[test]
fn tools_that_the_client_runs_are_offered_and_hosted_ones_reported() {
    let tools = json!([
        {"name": "late", "input_schema": {}, "defer_loading": true},
        {"name": "DeferredToolPlaceholder", "input_schema": {}, "defer_loading": true},
        {"type": "web_search_20250305", "name": "web_search"},
        {"type": "bash_20250124", "name": "bash"},
        {"type": "text_editor_20250728", "name": "edit"},
        {"name": "look", "description": "Looks.", "cache_control": {"type": "ephemeral"}},
    ]);
    let (chat, translation) = translate(Messages, &with(json!({"tools": tools})));
    assert_eq!(tool_names(&chat), ["bash", "edit", "look", "late"]);
    assert_eq!(translation.left_out(), ["web_search_20250305"]);
    let parameters = json!({"type": "object", "properties": {}});
    let function = json!({"name": "look", "description": "Looks.", "parameters": parameters});
    assert_eq!(
        chat["tools"][2],
        json!({"type": "function", "function": function})
    );

    let choice = json!({"type": "tool", "name": "web_search"});
    let error = refusal(
        Messages,
        &with(json!({"tools": tools, "tool_choice": choice})),
    );
    assert!(error["message"].as_str().unwrap().contains("`web_search`"));
}

#[test]
fn a_request_left_with_no_tool_has_no_member_that_needs_one() {
    let choice = json!({"type": "none", "disable_parallel_tool_use": true});
    let chat = chat(json!({"tools": [{"type": "web_fetch_20250910"}], "tool_choice": choice}));
    assert_eq!(
        chat,
        json!({"model": "m", "messages": [{"role": "user", "content": "Hi"}]})
    );
}

#[test]
fn the_history_adds_and_removes_tools() {
    let definition = json!({"name": "refund", "input_schema": {"type": "object"}});
    let chat = chat(json!({"messages": [
        {"role": "user", "content": "Hi"},
        {"role": "system", "content": [
            {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": definition}},
            {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "look"}},
        ]},
    ]}));
    assert_eq!(tool_names(&chat), ["refund"]);
    assert_eq!(chat["messages"], json!([{"role": "user", "content": "Hi"}]));
}

#[test]
fn documents_are_carried_where_chat_has_a_form_for_them() {
    let document = |source| json!({"type": "document", "source": source});
    let content = json!([
        document(json!({"type": "text", "data": "Plain."})),
        document(json!({"type": "base64", "media_type": "application/pdf", "data": "QQ=="})),
        document(json!({"type": "file", "file_id": "f"})),
        {"type": "search_result", "title": "Tides", "source": "almanac", "content": [text("High.")]},
    ]);
    let request = with(json!({"messages": [{"role": "user", "content": content}]}));
    let (chat, translation) = translate(Messages, &request);
    let file = json!({"filename": "document.pdf", "file_data": "data:application/pdf;base64,QQ=="});
    let expected = json!([
        text("Plain."), {"type": "file", "file": file}, text("[document left out]"),
        text("Tides"), text("almanac"), text("High."),
    ]);
    assert_eq!(chat["messages"][0]["content"], expected);
    assert_eq!(translation.left_out(), ["document"]);
}

#[test]
fn a_compaction_stands_in_for_what_came_before_it() {
    let chat = chat(json!({"system": "S", "messages": [
        {"role": "user", "content": "Long ago"},
        {"role": "assistant", "content": [{"type": "compaction", "content": "In short"}, text("Ok")]},
    ]}));
    let contents: Vec<_> = chat["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["content"])
        .collect();
    assert_eq!(contents, ["S", "In short", "Ok"]);
}

#[test]
fn a_bad_request_is_refused_with_its_place() {
    for (messages, words) in [
        (json!("Hi"), "`messages` must be an array"),
        (
            json!([{"role": "robot", "content": "Hi"}]),
            "messages.0: `role`",
        ),
        (
            json!([{"role": "user", "content": 4}]),
            "messages.0: `content`",
        ),
        (
            json!([{"role": "user", "content": [{"type": "tool_result"}]}]),
            "`tool_use_id`",
        ),
    ] {
        let error = refusal(Messages, &with(json!({"messages": messages})));
        assert!(
            error["message"].as_str().unwrap().contains(words),
            "{error}"
        );
    }
    let error = refusal(Messages, &with(json!({"thread": {"type": "create"}})));
    assert_eq!(error["details"]["error_code"], "thread_unsupported_request");
}
