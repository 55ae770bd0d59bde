//! The one small tool call: its request in each API, and what came back.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{body::Body, extract::Request, http::StatusCode};
use bytes::Bytes;
use serde_json::{Value, json};
use toolgate_config::{KeyScope, Provider};
use toolgate_wire::Api;
use tower::ServiceExt;

use crate::{probe, runtime::Gateway, server};

pub const TOOL: &str = "get_weather";
const PARAMETER: &str = "city";
const QUESTION: &str = "What is the weather in Paris? Use the tool.";

/// Enough for a local server to load a model.
pub const PATIENCE: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: usize = 4 << 20;

pub enum CallResult {
    Called,
    /// A call to another tool, or without its argument.
    Miscalled(String),
    /// What it said in place of a call.
    Said(String),
    /// It ran out of tokens before any call.
    Cut,
    Refused(StatusCode, Bytes),
    Silent,
}

/// Sends the call through the gateway's own routes, with no port.
pub async fn send(
    gateway: &Arc<Gateway>,
    provider: &Provider,
    api: Api,
    model: &str,
    key: Option<&str>,
) -> anyhow::Result<CallResult> {
    let mut request = Request::post(format!("/v1{}", probe::route(api)))
        .body(Body::from(body(api, model).to_string()))?;
    *request.headers_mut() = probe::headers(api, key)?;
    // In another API than the first, the config may send this model to another provider.
    request.extensions_mut().insert(server::ClientKeys {
        given_for: KeyScope::of([provider.base_url()]),
        spare: None,
    });
    let answered = server::routes(gateway.clone()).oneshot(request);
    let Ok(Ok(response)) = tokio::time::timeout(PATIENCE, answered).await else {
        return Ok(CallResult::Silent);
    };
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), MAX_REPLY_BYTES).await;
    let body = body.context("cannot read the reply")?;
    let reply = serde_json::from_slice(&body)
        .ok()
        .filter(|_| status.is_success());
    Ok(reply
        .and_then(|reply| read(api, &reply))
        .unwrap_or(CallResult::Refused(status, body)))
}

fn body(api: Api, model: &str) -> Value {
    let description = "Gives the current weather in a city.";
    let schema = json!({"type": "object", "properties": {PARAMETER: {"type": "string"}}, "required": [PARAMETER]});
    let messages = json!([{"role": "user", "content": QUESTION}]);
    let mut function = json!({"name": TOOL, "description": description, "parameters": schema});
    match api {
        Api::Chat => {
            json!({"model": model, "messages": messages, "tools": [{"type": "function", "function": function}]})
        }
        Api::Responses => {
            function["type"] = "function".into();
            json!({"model": model, "input": messages, "store": false, "tools": [function]})
        }
        Api::Messages => {
            let tool = json!({"name": TOOL, "description": description, "input_schema": schema});
            json!({"model": model, "max_tokens": 1024, "messages": messages, "tools": [tool]})
        }
    }
}

/// `None` if it is no reply of that API.
fn read(api: Api, reply: &Value) -> Option<CallResult> {
    let (call, text, ending) = match api {
        Api::Chat => {
            let choice = reply["choices"].get(0)?;
            let call = choice["message"]["tool_calls"]
                .get(0)
                .map(|it| &it["function"]);
            (
                call,
                text_in(&choice["message"]["content"]),
                &choice["finish_reason"],
            )
        }
        Api::Responses => {
            let items = reply["output"].as_array()?;
            let call = items.iter().find(|it| it["type"] == "function_call");
            let text = items.iter().map(|it| text_in(&it["content"])).collect();
            (call, text, &reply["status"])
        }
        Api::Messages => {
            let call = reply["content"]
                .as_array()?
                .iter()
                .find(|it| it["type"] == "tool_use");
            (call, text_in(&reply["content"]), &reply["stop_reason"])
        }
    };
    let Some(call) = call else {
        let is_cut = matches!(
            ending.as_str(),
            Some("length" | "incomplete" | "max_tokens")
        );
        return Some(if is_cut && !is_a_call(&text) {
            CallResult::Cut
        } else {
            CallResult::Said(text)
        });
    };
    let arguments = call["arguments"]
        .as_str()
        .and_then(|it| serde_json::from_str(it).ok());
    let arguments: Value = arguments.unwrap_or_else(|| call["input"].clone());
    if call["name"] == TOOL && arguments[PARAMETER].is_string() {
        return Some(CallResult::Called);
    }
    Some(CallResult::Miscalled(call.to_string()))
}

fn text_in(content: &Value) -> String {
    let parts = content
        .as_array()
        .into_iter()
        .flatten()
        .map(|part| &part["text"]);
    parts.chain([content]).filter_map(Value::as_str).collect()
}

/// Whether text is a call in any dialect, rather than talk of the tool.
pub fn is_a_call(text: &str) -> bool {
    let answer = text.rsplit("</think>").next().unwrap_or(text);
    let is_thinking = answer.contains("<think>");
    !is_thinking
        && answer.contains(TOOL)
        && answer.contains(['{', '<', '(', '='])
        && answer.contains("Paris")
}
