//! Makes a request of tools that a user gives, to show what the gateway would do with them.

use anyhow::{Context, bail};
use serde_json::json;
use toolgate_wire::{Api, Json, Request};

pub const EXAMPLE_TOOLS: &str = include_str!("example_tools.json");

/// Makes a request of a tools array, a single tool, a whole request or an MCP `tools/list` result.
pub fn read_request(
    text: &str,
    query: Option<&str>,
    model: Option<&str>,
) -> anyhow::Result<Request> {
    if text.trim_start().starts_with("```") {
        bail!("it is not valid JSON: remove the Markdown fence around it");
    }
    let pasted = Json::parse(text.to_owned()).context("it is not valid JSON")?;
    let holder = pasted.get("result").unwrap_or(pasted);
    let is_request = holder
        .get("messages")
        .or_else(|| holder.get("input"))
        .is_some();
    let is_one_tool = holder.get("function").is_some()
        || (holder.get("name").is_some() && !holder.has_type("namespace"));
    let tools = match holder
        .get("tools")
        .filter(|_| !holder.has_type("namespace"))
    {
        Some(tools) if tools.is_array() => tools,
        None if is_request => Json::literal("[]"),
        None if holder.is_array() => holder.clone(),
        None if is_one_tool || holder.has_type("namespace") => Json::array([&holder]),
        _ => bail!(
            "it has no tools: give a tools array, a request with `tools`, \
             or an MCP tools/list result"
        ),
    };
    if let Some(position) = tools.items().position(|tool| !tool.is_object()) {
        bail!("item {} of its tools is not an object", position + 1);
    }
    let api = api_of(&holder, &tools);
    let mut body = if is_request {
        holder.edit()
    } else {
        Default::default()
    };
    body.set(
        "tools",
        Json::array(
            &tools
                .items()
                .map(|tool| from_mcp(api, tool))
                .collect::<Vec<_>>(),
        ),
    );
    if query.is_some() || !is_request {
        let key = if api == Api::Responses {
            "input"
        } else {
            "messages"
        };
        // The message takes the conversation's place, after the system text that it opens with.
        let is_system = |entry: &Json| {
            matches!(
                entry.string("role").as_deref(),
                Some("system" | "developer")
            )
        };
        let entries = body.get(key).into_iter().flat_map(Json::items);
        let mut entries = Vec::from_iter(entries.take_while(is_system));
        entries.push(Json::of(
            &json!({"role": "user", "content": query.unwrap_or_default()}),
        ));
        body.set(key, Json::array(&entries));
    }
    model.inspect(|model| body.set("model", Json::of(model)));
    Ok(Request::parse(api, body.to_json().bytes().clone(), |_| {
        None
    })?)
}

fn api_of(holder: &Json, tools: &Json) -> Api {
    let is_flat = |tool: &Json| {
        tool.has_type("namespace") || (tool.has_type("function") && tool.get("function").is_none())
    };
    let has_result_blocks = || holder.text().contains(r#""tool_use_id""#);
    if tools.items().any(|tool| tool.get("input_schema").is_some()) || has_result_blocks() {
        Api::Messages
    } else if holder.get("input").is_some() || tools.items().any(|tool| is_flat(&tool)) {
        Api::Responses
    } else {
        Api::Chat
    }
}

/// An MCP tool or a bare function as the Chat tool that a client would make of it.
fn from_mcp(api: Api, tool: Json) -> Json {
    let [kind, name, description, input_schema, parameters] =
        tool.pick(["type", "name", "description", "inputSchema", "parameters"]);
    if api != Api::Chat || kind.is_some() || name.is_none() {
        return tool;
    }
    let members = [
        ("name", name),
        ("description", description),
        ("parameters", input_schema.or(parameters)),
    ];
    let function = Json::object(
        members
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?))),
    );
    Json::object([("type", Json::of("function")), ("function", function)])
}
