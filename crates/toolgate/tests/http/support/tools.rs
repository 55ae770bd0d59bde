//! Invented tools in Chat's shape. [`Api::tool`](super::Api::tool) puts them into the other APIs'.

use serde_json::{Value, json};

/// A namespace's line is `# name: what the service is`. A tool's is
/// `name | what it does | parameters`.
const CATALOG: &str = include_str!("catalog.txt");

pub fn tool(name: &str, description: &str, parameters: Value) -> Value {
    json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
}

/// `get_weather(city, unit?)`, with a `$comment` that every level but `off` removes.
pub fn weather() -> Value {
    let mut tool = described(
        "get_weather",
        "Get the current weather in a city.",
        "city, unit?=celsius/fahrenheit",
    );
    tool["function"]["parameters"]["$comment"] = "generated".into();
    tool
}

/// `bash(command, timeout_seconds?)`, a coding agent's core tool.
pub fn bash() -> Value {
    described(
        "bash",
        "Run a shell command and return its output.",
        "command, timeout_seconds?:integer",
    )
}

/// `get_time()`
pub fn clock() -> Value {
    tool(
        "get_time",
        "Get the current time.",
        json!({"type": "object", "properties": {}}),
    )
}

/// `transfer_money(account, cents, memo | null)`, which is strict.
pub fn strict() -> Value {
    let mut tool = described(
        "transfer_money",
        "Send money to a bank account.",
        "account, cents:integer, memo",
    );
    tool["function"]["parameters"]["properties"]["memo"]["type"] = json!(["string", "null"]);
    tool["function"]["strict"] = true.into();
    tool
}

/// `ship_order(to: address, from?: address, items: [{sku, quantity?}])`, with `$defs`, bounds and a
/// default.
pub fn nested() -> Value {
    let text = json!({"type": "string"});
    let address = json!({"$ref": "#/$defs/address"});
    let item = json!({
        "type": "object",
        "properties": {"sku": text, "quantity": {"type": "integer", "minimum": 1, "maximum": 99, "default": 1}},
        "required": ["sku"],
    });
    let parameters = json!({
        "type": "object",
        "properties": {"to": address, "from": address, "items": {"type": "array", "items": item, "minItems": 1}},
        "required": ["to", "items"],
        "$defs": {"address": {"type": "object", "properties": {"street": text, "city": text}, "required": ["city"]}},
    });
    tool(
        "ship_order",
        "Ship the items of an order to an address.",
        parameters,
    )
}

/// 80 wordy tools called `mcp__NAMESPACE__NAME`, ten in each of eight namespaces.
pub fn catalog() -> Vec<Value> {
    many(80)
}

/// The catalogue, cut short or repeated under further namespaces (`weather2`, `calendar2`…).
pub fn many(count: usize) -> Vec<Value> {
    let (mut namespace, mut service) = ("", "");
    let mut tools = Vec::new();
    for (round, line) in (1..).flat_map(|round| CATALOG.lines().map(move |line| (round, line))) {
        if tools.len() == count {
            break;
        }
        if let Some(heading) = line.strip_prefix("# ") {
            (namespace, service) = heading.split_once(": ").unwrap();
        } else if let [name, purpose, parameters] = line.split(" | ").collect::<Vec<_>>()[..] {
            let suffix = if round > 1 {
                round.to_string()
            } else {
                String::new()
            };
            let description = format!(
                "{purpose}. This tool is part of {service}. \
                 The result is returned as a JSON document. \
                 If the operation fails, an error message explains what went wrong and how to \
                 correct it."
            );
            tools.push(described(
                &format!("mcp__{namespace}{suffix}__{name}"),
                &description,
                parameters,
            ));
        }
    }
    tools
}

/// `parameters` is a list of `name`, `name:type` or `name=one/other`, with `?` after the name of an
/// optional one.
pub fn described(name: &str, description: &str, parameters: &str) -> Value {
    let (mut properties, mut required) = (json!({}), Vec::new());
    for parameter in parameters
        .split(", ")
        .filter(|parameter| !parameter.is_empty())
    {
        let (key, kind) = parameter.split_at(parameter.find([':', '=']).unwrap_or(parameter.len()));
        let mut schema = match kind.split_at_checked(1) {
            Some((":", "array")) => json!({"type": "array", "items": {"type": "string"}}),
            Some((":", kind)) => json!({"type": kind}),
            Some((_, values)) => {
                json!({"type": "string", "enum": values.split('/').collect::<Vec<_>>()})
            }
            None => json!({"type": "string"}),
        };
        required.extend((!key.ends_with('?')).then_some(key));
        let key = key.trim_end_matches('?');
        schema["description"] =
            format!("The {} to use for this operation.", key.replace('_', " ")).into();
        properties[key] = schema;
    }
    let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    tool(name, description, schema)
}
