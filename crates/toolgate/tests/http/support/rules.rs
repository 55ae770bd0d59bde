//! The documented rules for which providers refuse a request.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::seen::definitions;
use super::{Api, Seen, Verdict, list, of_type, string};

/// For each stored response, the ids of its calls.
pub(super) type Stored = HashMap<String, Vec<String>>;

pub(super) fn check(api: Api, request: &Seen, stored: &Stored) -> Verdict {
    require!(request.json.is_object(), "the body is not a JSON object");
    tools(api, request)?;
    tool_choice(request)?;
    cache_markers(request)?;
    match api {
        Api::Chat => adjacent_results(api, request),
        Api::Responses => responses_results(request, stored),
        Api::Messages => adjacent_results(api, request).and_then(|()| thinking(request)),
    }
}

/// Binds a thinking block's text to the tools, the system text and the first `messages` messages.
pub(super) fn signature(request: &Seen, messages: usize, thinking: &str) -> String {
    let prefix: Vec<String> = request
        .prompt()
        .into_iter()
        .take(messages.saturating_add(2))
        .collect();
    blake3::hash(format!("{}\n{thinking}", prefix.join("\n")).as_bytes()).to_string()
}

fn tools(api: Api, request: &Seen) -> Verdict {
    let tools = request.tools();
    require!(
        request.json["tools"].is_null() || !tools.is_empty(),
        "tools: empty array"
    );
    require!(
        tools.is_empty() || tools.iter().any(|tool| tool["defer_loading"] != true),
        "tools: all are deferred"
    );
    let mut names = HashSet::new();
    for tool in tools {
        let namespace = if tool["type"] == "namespace" {
            string(&tool["name"])
        } else {
            ""
        };
        let shaped = match api {
            Api::Chat => tool[string(&tool["type"])]["name"].is_string(),
            Api::Responses => {
                tool["type"].is_string() && (tool["type"] != "function" || tool["name"].is_string())
            }
            Api::Messages => {
                tool["input_schema"].is_object()
                    || !matches!(string(&tool["type"]), "" | "custom" | "function")
            }
        };
        require!(shaped, "tools: not in this API's shape: {tool}");
        for definition in definitions(tool) {
            let name = string(&definition["name"]);
            let allowed = name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-');
            require!(
                allowed && (1..=64).contains(&name.len()),
                "tools: invalid name {name:?}"
            );
            require!(
                names.insert((namespace, name)),
                "tools: names must be unique, but {name} is repeated"
            );
            parameters(api, definition)
                .map_err(|fault| format!("invalid schema for {name}: {fault}"))?;
        }
    }
    Ok(())
}

fn parameters(api: Api, definition: &Value) -> Verdict {
    let root = &definition[api.schema_key()];
    require!(
        root.is_null() || root["type"] == "object",
        "the root must have type object"
    );
    require!(
        ["anyOf", "oneOf", "allOf"]
            .iter()
            .all(|key| root.get(key).is_none()),
        "the root must not be a union"
    );
    let mut schemas = vec![root];
    while let Some(schema) = schemas.pop() {
        if let Some(target) = schema["$ref"].as_str() {
            require!(
                target
                    .strip_prefix('#')
                    .and_then(|to| root.pointer(to))
                    .is_some(),
                "dangling $ref {target}"
            );
        }
        let members = |key| schema[key].as_object().into_iter().flatten();
        let is_object =
            schema["type"] == "object" || list(&schema["type"]).contains(&"object".into());
        if definition["strict"] == true && is_object {
            require!(
                schema["additionalProperties"] == false,
                "strict needs additionalProperties: false"
            );
            let optional = members("properties")
                .find(|(key, _)| !list(&schema["required"]).iter().any(|r| r == *key));
            require!(
                api == Api::Messages || optional.is_none(),
                "strict needs every property in required"
            );
        }
        let named = ["properties", "patternProperties", "$defs", "definitions"]
            .into_iter()
            .flat_map(members);
        schemas.extend(named.map(|(_, schema)| schema));
        schemas.extend(
            ["anyOf", "oneOf", "allOf", "prefixItems", "items"]
                .iter()
                .flat_map(|key| list(&schema[key])),
        );
        schemas.extend(
            ["items", "additionalProperties", "not", "if", "then", "else"]
                .iter()
                .filter_map(|key| schema.get(key)),
        );
    }
    Ok(())
}

fn tool_choice(request: &Seen) -> Verdict {
    let choice = &request.json["tool_choice"];
    require!(
        choice.is_null() || !request.tools().is_empty(),
        "tool_choice is only allowed with tools"
    );
    let allowed = list(&choice.get("allowed_tools").unwrap_or(choice)["tools"]);
    for named in allowed.iter().chain([choice]).flat_map(definitions) {
        let name = string(&named["name"]);
        require!(
            request.tool_names().contains(&name),
            "tool_choice names {name}, which is not in tools"
        );
    }
    Ok(())
}

fn cache_markers(request: &Seen) -> Verdict {
    fn count(value: &Value) -> usize {
        let inner = ["tools", "system", "messages", "content"]
            .into_iter()
            .flat_map(|key| list(&value[key]));
        usize::from(value["cache_control"].is_object()) + inner.map(count).sum::<usize>()
    }
    require!(
        count(&request.json) <= 4,
        "at most 4 blocks may have cache_control"
    );
    let on_deferred = request
        .tools()
        .iter()
        .any(|tool| tool["defer_loading"] == true && count(tool) > 0);
    require!(
        !on_deferred,
        "cache_control is not allowed on a deferred tool"
    );
    Ok(())
}

/// Chat and Messages: the results of an assistant turn come before anything else.
fn adjacent_results(api: Api, request: &Seen) -> Verdict {
    let messages = request.messages();
    require!(!messages.is_empty(), "messages: at least one is required");
    let mut open: Vec<String> = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        let results = api.results(message);
        for (id, content) in &results {
            require!(
                answer(&mut open, id),
                "messages.{at}: the result for {id} answers no call just before it"
            );
            for name in of_type(content, "tool_reference").map(|block| string(&block["tool_name"]))
            {
                require!(
                    request.tool_names().contains(&name),
                    "messages.{at}: tool_reference {name} is not in tools"
                );
            }
        }
        if api == Api::Chat && !results.is_empty() {
            continue;
        }
        require!(
            open.is_empty(),
            "messages.{at}: the calls {open:?} have no result"
        );
        let first = list(&message["content"])
            .iter()
            .take(results.len())
            .all(|block| block["type"] == "tool_result");
        require!(
            first && (results.is_empty() || message["role"] == "user"),
            "messages.{at}: results must come first in a user message"
        );
        open = api.calls(message).into_iter().map(|call| call.id).collect();
    }
    require!(open.is_empty(), "the calls {open:?} have no result");
    Ok(())
}

fn responses_results(request: &Seen, stored: &Stored) -> Verdict {
    let mut open = match request.json["previous_response_id"].as_str() {
        Some(id) => stored
            .get(id)
            .cloned()
            .ok_or(format!("previous response {id} not found"))?,
        None => Vec::new(),
    };
    for item in &request.messages() {
        open.extend(Api::Responses.calls(item).into_iter().map(|call| call.id));
        for (id, _) in Api::Responses.results(item) {
            require!(
                answer(&mut open, id),
                "input: the result for {id} answers no call"
            );
        }
    }
    require!(open.is_empty(), "input: the calls {open:?} have no result");
    Ok(())
}

fn answer(open: &mut Vec<String>, id: &str) -> bool {
    open.iter()
        .position(|call| call == id)
        .map(|at| open.remove(at))
        .is_some()
}

fn thinking(request: &Seen) -> Verdict {
    if request.json["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block" {
        return Ok(());
    }
    for (at, message) in request.messages().iter().enumerate() {
        for block in of_type(&message["content"], "thinking") {
            require!(
                block["signature"] == signature(request, at, string(&block["thinking"])),
                "messages.{at}: invalid `signature` in `thinking` block: \
                 it is bound to a different prefix"
            );
        }
    }
    Ok(())
}
