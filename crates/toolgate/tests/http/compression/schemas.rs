//! Minify and dedupe.

use serde_json::{Value, json};

use super::Rig;
use crate::proxy::post;
use crate::support::{Api, Conversation, tools, tools::tool};

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[tokio::test]
async fn each_minification_key_governs_its_own_change() {
    let mut schema = object(
        json!({"a": {"anyOf": [{"type": "string"}]}, "b": {"type": "string", "description": ""}}),
    );
    (schema["title"], schema["additionalProperties"]) = (json!("Arguments"), json!(false));
    let keys = [
        ("remove_titles", "title"),
        ("collapse_single_unions", "anyOf"),
        ("remove_additional_properties", "additionalProperties"),
        ("remove_empty_descriptions", "description"),
    ];
    let (rig, mut loose) = (Rig::start("").await, tool("f", "Does it.", schema));
    // In Responses, a tool is strict unless it says otherwise.
    loose["function"]["strict"] = false.into();
    for (off, _) in keys {
        let all = keys.map(|(key, _)| format!("{key}: {}", key != off));
        rig.set(&format!("level: low, minification: {{{}}}", all.join(", ")))
            .await;
        for api in Api::ALL {
            let seen = rig.turn(&mut Conversation::new(api, [loose.clone()])).await;
            for (key, word) in keys {
                assert_eq!(
                    seen.schema("f").to_string().contains(word),
                    key == off,
                    "{off}: {}",
                    seen.schema("f")
                );
            }
        }
    }
}

#[tokio::test]
async fn a_schema_stays_closed_below_max() {
    let rig = Rig::start("").await;
    for level in ["low", "medium", "high", "max"] {
        rig.set(&format!("level: {level}")).await;
        let seen = rig.sent(&[tools::weather()]).await;
        let is_closed = seen.schema("get_weather")["additionalProperties"] == false;
        assert_eq!(is_closed, level != "max", "{level}");
    }
}

#[tokio::test]
async fn low_removes_dialects_unused_definitions_and_spare_whitespace() {
    let rig = Rig::start("level: low").await;
    let mut schema = object(json!({}));
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["$defs"] = json!({"unused": {"type": "string"}});
    let seen = rig
        .sent(&[tool(
            "f",
            "  Does   it.\nThen this.\n```\na   b\n```  ",
            schema,
        )])
        .await;
    assert_eq!(seen.schema("f"), &object(json!({})));
    assert_eq!(
        seen.tool("f")["description"],
        "Does it.\nThen this.\n```\na   b\n```"
    );
}

#[tokio::test]
async fn names_data_constraints_and_their_order_survive() {
    let (text, data) = (
        json!({"type": "string"}),
        json!({"title": "", "description": "", "additionalProperties": false}),
    );
    let rig =
        Rig::start("description_truncation: {tool_level: remove, parameter_level: remove}").await;
    for properties in [
        json!({"title": text, "description": text, "$schema": text, "examples": text}),
        json!({"type": text, "title": text, "properties": object(json!({"title": text}))}),
        json!({"a": {"default": data}, "b": {"const": data}, "c": {"enum": [data]}}),
        json!({}),
        json!({"why": {"type": "string", "enum": ["eu", "us"]}, "answer": {"type": "integer", "minimum": 1, "maximum": 9}}),
        json!({"a": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}),
        json!({"from": {"anyOf": [text]}, "to": {"$ref": "#/properties/from/anyOf/0"}}),
    ] {
        let mut titled = object(properties.clone());
        titled["title"] = json!("Arguments");
        assert_eq!(
            rig.sent(&[tool("f", "Does it.", titled)])
                .await
                .schema("f")
                .to_string(),
            object(properties).to_string()
        );
    }
}

#[tokio::test]
async fn a_strict_tool_stays_closed_at_every_depth() {
    let mut strict = tools::strict();
    let inner =
        json!({"type": "object", "properties": {}, "required": [], "additionalProperties": false});
    strict["function"]["parameters"]["properties"]["memo"] = inner.clone();
    let rig = Rig::start("").await;
    for api in Api::ALL {
        let seen = rig
            .turn(&mut Conversation::new(api, [strict.clone()]))
            .await;
        let schema = seen.schema("transfer_money");
        assert_eq!(
            (
                &schema["additionalProperties"],
                &schema["properties"]["memo"]
            ),
            (&json!(false), &inner)
        );
    }
}

fn assert_nothing_dangles(root: &Value, node: &Value) {
    if let Some(pointer) = node["$ref"].as_str() {
        assert!(
            root.pointer(&pointer[1..]).is_some(),
            "{pointer} dangles in {root}"
        );
    }
    let members = node
        .as_object()
        .into_iter()
        .flat_map(|object| object.values());
    members
        .chain(node.as_array().into_iter().flatten())
        .for_each(|child| assert_nothing_dangles(root, child));
}

#[tokio::test]
async fn references_neither_dangle_nor_multiply() {
    let rig = Rig::start("debug_validation: true").await;
    for (home, is_cyclic) in [
        ("$defs", false),
        ("definitions", false),
        ("$defs", true),
        ("x-parts", false),
    ] {
        let to = |index: usize| json!({"$ref": format!("#/{home}/d{index}")});
        let mut schema = object(json!({"root": to(0)}));
        for index in 0..30 {
            schema[home][format!("d{index}")] =
                object(json!({"left": to(index + 1), "right": to(index + 1)}));
        }
        schema[home]["d30"] = if is_cyclic {
            object(json!({"again": to(0)}))
        } else {
            json!({"const": "leaf"})
        };
        let seen = rig.sent(&[tool("f", "Does it.", schema.clone())]).await;
        let sent = seen.schema("f");
        assert_nothing_dangles(sent, sent);
        assert!(
            sent.to_string().len() <= schema.to_string().len()
                && (is_cyclic || sent.to_string().contains("leaf"))
        );
    }
}

#[tokio::test]
async fn references_and_type_lists_appear_only_for_a_provider_that_supports_them() {
    let text = json!({"type": "string", "maxLength": 80});
    let address = object(
        json!({"street": text, "city": text, "postcode": text, "country": text, "region": text}),
    );
    let note = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
    let tools = ["a", "b"].map(|name| {
        tool(
            name,
            "Ships.",
            object(json!({"to": address, "from": address, "via": address, "note": note})),
        )
    });
    let rig = Rig::start("").await;
    for (keys, has_ref, has_list) in [
        ("", false, false),
        (
            "provider_overrides: {main: {supports_ref: true}}",
            true,
            false,
        ),
        (
            "provider_overrides: {main: {supports_ref: true}}, debug_validation: true",
            true,
            false,
        ),
        (
            "provider_overrides: {main: {supports_ref: true}}, deduplication: false",
            false,
            false,
        ),
        (
            "provider_overrides: {main: {supports_nullable: true}}",
            false,
            true,
        ),
        (
            "provider_overrides: {other: {supports_ref: true, supports_nullable: true}}",
            false,
            false,
        ),
    ] {
        rig.set(keys).await;
        let seen = rig.sent(&tools).await;
        for schema in [seen.schema("a"), seen.schema("b")] {
            assert_nothing_dangles(schema, schema);
            let found = (
                schema.to_string().contains("$ref"),
                schema["properties"]["note"]["type"].is_array(),
            );
            assert_eq!(found, (has_ref, has_list), "{keys}");
        }
    }
}

#[tokio::test]
async fn only_exact_duplicates_are_dropped() {
    let other = tools::described("get_time", "Get the time in a zone.", "zone");
    let tools = [tools::weather(), tools::clock(), tools::weather(), other];
    let rig = Rig::start("level: low").await;
    assert_eq!(
        rig.sent(&tools).await.tool_names(),
        ["get_weather", "get_time", "get_time"]
    );
    rig.set("level: low, deduplication: false").await;
    assert_eq!(rig.sent(&tools).await.tools().len(), 4);
}

#[tokio::test]
async fn a_tool_that_is_not_understood_goes_as_it_came() {
    let rig = Rig::start("").await;
    for odd in [
        r#"{"type":"web_search", "title":"Kept", "n":1e3}"#,
        r#"{"type":"custom","custom":{"name":"patch","format":{"type":"grammar","grammar":{"definition":"a:  b"}}}}"#,
        r#"{"type":"function"}"#,
        r#"{"type":"function","function":{"name":7,"parameters":{"title":"Kept"}}}"#,
        r#"{"type":"function","function":{"name":"f","parameters":"none"}}"#,
        r#"{"type":"function","function":{"name":"f","parameters":{"title":"a","title":"b"}}}"#,
        r#"{"type":"function","function":{"name":"f","parameters":{"title":"\ud83d"}}}"#,
        "null",
    ] {
        post(
            &rig.gateway,
            format!(
                r#"{{"model":"m","messages":[],"tools":[{odd},{}]}}"#,
                tools::weather()
            ),
        )
        .await
        .ok();
        let seen = rig.upstream.last();
        assert!(
            seen.text().contains(odd) && !seen.text().contains("$comment"),
            "{odd}: {}",
            seen.text()
        );
    }
    for tools in [
        "",
        r#","tools":null"#,
        r#","tools":[]"#,
        r#","tools":{"a":1}"#,
        r#","tools":"all""#,
    ] {
        let body = format!(r#"{{"model":"m","messages":[]{tools}}}"#);
        post(&rig.gateway, body.clone()).await.ok();
        assert_eq!(rig.upstream.last().text(), body);
    }
}

#[tokio::test]
async fn a_request_never_grows() {
    let rig = Rig::start("").await;
    let bare = json!({"type": "function", "function": {"name": "a_very_long_name_for_a_tool"}});
    let terse = tool(
        "another_very_long_name",
        "Go.",
        object(json!({"a": {"const": 1}, "b": {"const": 1}})),
    );
    for keys in [
        "provider_overrides: {main: {supports_ref: true}}",
        "description_truncation: {tool_level: remove, min_preserve_length: 0}",
        "precomputed_descriptions: {enabled: true, \
         descriptions: {another_very_long_name: A much longer text.}}",
        "level: max, tool_results: encode, canonical_rewriting: {allowed_models: '*'}",
    ] {
        rig.set(keys).await;
        for tools in [
            vec![bare.clone()],
            vec![terse.clone()],
            vec![tools::nested(), tools::clock()],
        ] {
            let chat = Conversation::new(Api::Chat, tools).asking("Hello");
            rig.gateway.send(&chat).await.ok();
            assert!(
                rig.upstream.last().body.len() <= chat.body().to_string().len(),
                "{keys}: {}",
                rig.upstream.last().text()
            );
        }
    }
}

#[tokio::test]
async fn the_originals_are_intact_for_a_provider_that_refuses_the_compressed_tools() {
    let rig = Rig::start("").await;
    rig.upstream.script([crate::support::Reply::error(
        400,
        "Invalid schema for function",
    )]);
    let tools = [tools::weather(), tools::nested()];
    let seen = rig.sent(&tools).await;
    assert!(
        tools
            .iter()
            .all(|tool| seen.tools().contains(tool) && rig.upstream.requests().len() == 2),
        "{}",
        seen.text()
    );
}
