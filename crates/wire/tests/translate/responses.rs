use std::{collections::HashMap, sync::Arc};

use serde_json::{Value, json};
use toolgate_wire::{Api::Responses, translate::Stored};

use crate::support::{
    Exchange, answered, call, completion, question, refusal, replayed, tool_names, translate,
    try_translate, value,
};

fn with_tools(tools: Value) -> Value {
    let mut request = question(Responses, false);
    request["tools"] = tools;
    request
}

fn function(name: &str) -> Value {
    json!({"type": "function", "name": name, "parameters": {"type": "object"}, "strict": false})
}

fn namespace(name: &str, tools: &[Value]) -> Value {
    json!({"type": "namespace", "name": name, "description": "", "tools": tools})
}

#[test]
fn every_name_is_valid_and_its_own_and_comes_back() {
    let long = "mcp__a_server_whose_name_goes_on_and_on_and_on_for_far_too_long_one";
    let longer = long.replace("goes_on", "runs_on");
    let declared = [
        ("", "git__log"),
        ("git", "log"),
        ("mcp__maps__", "route"),
        ("functions", "wait"),
        ("web.run", "öffnen"),
        (long, "list_all_of_the_open_pull_requests_again"),
        (&longer, "list_all_of_the_open_pull_requests_again"),
    ];
    let tools = declared.map(|(space, name)| match space {
        "" => function(name),
        _ => namespace(space, &[function(name)]),
    });
    let request = with_tools(json!(tools));
    let (chat, _) = translate(Responses, &request);
    let names = tool_names(&chat);
    assert_eq!(
        [names[0], names[2], names[3]],
        ["git__log", "mcp__maps__route", "wait"]
    );
    assert_eq!(names.len(), declared.len());
    for (flat, (space, name)) in names.iter().zip(declared) {
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_-".contains(it);
        assert!(flat.len() <= 64 && flat.chars().all(is_allowed), "{flat}");
        let message = json!({"tool_calls": [call("c", flat, "{}")]});
        let reply = answered(Responses, &request, &message);
        let item = &reply["output"][0];
        assert_eq!(
            (item["namespace"].as_str().unwrap_or(""), &item["name"]),
            (space, &json!(name))
        );
        assert_eq!(
            replayed(Responses, &request, &reply)[1]["tool_calls"],
            message["tool_calls"]
        );
    }
}

#[test]
fn a_bare_name_finds_its_namespace_unless_two_have_it() {
    let tools = [
        namespace("a", &[function("one"), function("two")]),
        namespace("b", &[function("two")]),
    ];
    let calls = json!({"tool_calls": [call("c", "one", "{}"), call("d", "two", "{}")]});
    let reply = answered(Responses, &with_tools(json!(tools)), &calls);
    assert_eq!(reply["output"][0]["namespace"], "a");
    assert_eq!(reply["output"][1].get("namespace"), None);
}

#[test]
fn a_freeform_tool_is_a_function_of_one_string() {
    let format = json!({"type": "grammar", "syntax": "lark", "definition": "start: patch"});
    let request = with_tools(json!([{"type": "custom", "name": "apply_patch", "format": format}]));
    let parameters = &translate(Responses, &request).0["tools"][0]["function"]["parameters"];
    assert!(
        parameters["properties"]["input"]["description"]
            .as_str()
            .unwrap()
            .contains("start: patch")
    );

    let patch = "*** Begin Patch\n\"é\"";
    let proper = json!({"input": patch}).to_string();
    for written in [
        &proper,
        &json!({"patch": patch}).to_string(),
        &json!(patch).to_string(),
        patch,
    ] {
        let reply = answered(
            Responses,
            &request,
            &json!({"tool_calls": [call("c", "apply_patch", written)]}),
        );
        let item = &reply["output"][0];
        assert_eq!([&item["type"], &item["input"]], ["custom_tool_call", patch]);
        let again = &replayed(Responses, &request, &reply)[1]["tool_calls"][0];
        assert_eq!(*again, call("c", "apply_patch", &proper));
    }
}

#[test]
fn built_in_tools_of_the_client_come_back_as_their_own_items() {
    let request = with_tools(json!([
        {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}},
        {"type": "shell"}, {"type": "local_shell"}, {"type": "apply_patch"},
        {"type": "web_search"}, {"type": "shell", "environment": {"type": "container_auto"}},
    ]));
    let (chat, translation) = translate(Responses, &request);
    assert_eq!(translation.left_out(), ["web_search", "shell"]);
    let keys = ["arguments", "action", "action", "operation"];
    assert_eq!(tool_names(&chat).len(), keys.len());
    for (name, key) in tool_names(&chat).into_iter().zip(keys) {
        let reply = answered(
            Responses,
            &request,
            &json!({"tool_calls": [call("c", name, r#"{"a":1}"#)]}),
        );
        assert_eq!(reply["output"][0]["type"], format!("{name}_call"));
        assert_eq!(reply["output"][0][key]["a"], 1);
        assert_eq!(
            replayed(Responses, &request, &reply)[1]["tool_calls"][0]["function"]["name"],
            name
        );
    }
}

#[test]
fn tools_that_the_history_defines_are_offered_with_what_their_namespace_says() {
    let mut maps = namespace("maps", &[function("route")]);
    maps["description"] = json!("Distances are in miles.");
    let mut clock = namespace("clock", &[function("sleep")]);
    clock["description"] = json!("Time.");
    let (chat, _) = translate(
        Responses,
        &json!({"input": [
            {"type": "additional_tools", "role": "developer", "tools": [clock]},
            {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]},
            {"role": "user", "content": "How far?"},
            {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {}},
            {"type": "tool_search_output", "call_id": "s", "execution": "client", "tools": [maps]},
        ]}),
    );
    assert_eq!(tool_names(&chat), ["clock__sleep", "maps__route"]);
    assert_eq!(
        chat["messages"][0]["content"],
        "Be brief.\n\nTools named clock__*: Time."
    );
    let result = "You can now call maps__route.\n\nTools named maps__*: Distances are in miles.";
    assert_eq!(
        chat["messages"][3],
        json!({"role": "tool", "tool_call_id": "s", "content": result})
    );
}

#[test]
fn a_turns_items_make_one_message_and_results_pass_what_stands_between() {
    let (chat, translation) = translate(
        Responses,
        &json!({"instructions": "S", "input": [
            {"role": "user", "content": [{"type": "input_image", "image_url": "data:,", "detail": "auto"}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "web_search_call", "id": "w"},
            {"type": "function_call", "call_id": "a", "name": "look", "arguments": ""},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "So."}]},
            {"type": "function_call", "call_id": "b", "name": "look", "arguments": "{\"a\":"},
            {"type": "function_call_output", "call_id": "a", "output": "1"},
            {"role": "developer", "content": "Approved."},
            {"type": "function_call_output", "call_id": "b", "output": [{"type": "input_text", "text": "2"}]},
        ]}),
    );
    let calls = [
        call("a", "look", "{}"),
        call("b", "look", r#"{"INVALID_JSON":"{\"a\":"}"#),
    ];
    let expected = json!([
        {"role": "system", "content": "S"},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
        {"role": "assistant", "content": "So.", "reasoning_content": "Hm.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "a", "content": "1"},
        {"role": "tool", "tool_call_id": "b", "content": "2"},
        {"role": "user", "content": "<system-reminder>\nApproved.\n</system-reminder>"},
    ]);
    assert_eq!(chat["messages"], expected);
    assert_eq!(translation.left_out(), ["web_search_call"]);
}

#[test]
fn options_and_choices_take_their_chat_forms() {
    let mut request =
        with_tools(json!([namespace("git", &[function("log")]), {"type": "web_search"}]));
    let format = json!({"name": "plan", "schema": {"type": "object"}, "strict": true});
    request["text"] = json!({"format": format});
    request["text"]["format"]["type"] = json!("json_schema");
    request["max_output_tokens"] = json!(9);
    request["reasoning"] = json!({"effort": "low", "summary": "auto"});
    request["include"] = json!(["reasoning.encrypted_content"]);
    let named = json!({"type": "function", "namespace": "git", "name": "log"});
    let flat = json!({"type": "function", "function": {"name": "git__log"}});
    let allowed = json!({"mode": "auto", "tools": [flat]});
    for (choice, expected) in [
        (json!("required"), json!("required")),
        (named.clone(), flat.clone()),
        (
            json!({"type": "allowed_tools", "mode": "auto", "tools": [named, {"type": "web_search"}]}),
            json!({"type": "allowed_tools", "allowed_tools": allowed}),
        ),
    ] {
        request["tool_choice"] = choice;
        let (chat, _) = translate(Responses, &request);
        assert_eq!(chat["tool_choice"], expected);
        assert_eq!(
            chat["response_format"],
            json!({"type": "json_schema", "json_schema": format})
        );
        assert_eq!(
            (&chat["max_tokens"], &chat["reasoning_effort"]),
            (&json!(9), &json!("low"))
        );
        assert_eq!(chat.as_object().unwrap().len(), 7);
    }
}

#[test]
fn a_stored_response_is_continued_by_its_id_or_by_those_of_its_items() {
    let mut kept: HashMap<String, Arc<Stored>> = HashMap::new();
    let mut turn = |id: &str, request: Value| {
        let recall = &mut |id: &str| kept.get(id).cloned();
        let (chat, translation) = try_translate(Responses, &request, recall).ok()?;
        let mut reply = Exchange::new(translation, id);
        let (_, body) = reply.whole(200, &completion(&json!({"content": id}), "stop"));
        kept.extend(reply.stored.map(|(id, stored)| (id, Arc::new(stored))));
        let said = chat["messages"]
            .as_array()?
            .iter()
            .map(|it| it["content"].clone());
        Some((json!(said.collect::<Vec<_>>()), value(&body)))
    };
    let (_, first) = turn("a", json!({"instructions": "Old", "input": "1"})).unwrap();
    let (_, second) = turn(
        "b",
        json!({"input": "2", "previous_response_id": first["id"]}),
    )
    .unwrap();
    let third = json!({"input": "3", "previous_response_id": second["id"], "store": false});
    let (said, third) = turn("c", third).unwrap();
    assert_eq!(said, json!(["1", "a", "2", "b", "3"]));
    assert!(
        turn(
            "d",
            json!({"input": "4", "previous_response_id": third["id"]})
        )
        .is_none()
    );

    let reference = json!({"type": "item_reference", "id": second["output"][0]["id"]});
    let (said, _) = turn(
        "e",
        json!({"input": [{"role": "user", "content": "2"}, reference]}),
    )
    .unwrap();
    assert_eq!(said, json!(["2", "b"]));
}

#[test]
fn what_needs_the_providers_state_gets_a_clear_error() {
    for (request, code, words) in [
        (
            json!({"previous_response_id": "resp_x"}),
            "previous_response_not_found",
            "resp_x",
        ),
        (
            json!({"conversation": "conv_1"}),
            "unsupported_parameter",
            "`conversation`",
        ),
        (
            json!({"background": true}),
            "unsupported_parameter",
            "`background`",
        ),
        (
            json!({"input": [{"type": "compaction"}]}),
            "unsupported_parameter",
            "`compaction`",
        ),
        (
            json!({"input": [{"type": "function_call"}]}),
            "invalid_request",
            "input[0]",
        ),
        (json!({"input": 4}), "invalid_request", "`input`"),
    ] {
        let error = refusal(Responses, &request);
        assert_eq!(error["code"], code);
        assert!(
            error["message"].as_str().unwrap().contains(words),
            "{error}"
        );
    }
}

#[test]
fn too_many_tools_are_refused() {
    let tools = (0..=20_000).map(|it| json!({"type": "function", "name": format!("t{it}")}));
    let error = refusal(Responses, &with_tools(tools.collect()));
    assert!(error["message"].as_str().unwrap().contains("20000 tools"));
}
