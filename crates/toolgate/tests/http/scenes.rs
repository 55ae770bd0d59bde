//! The set-up that tests of hidden tools share.

use serde_json::{Value, json};

use crate::support::{Api, Conversation, Gateway, Reply, Seen, Upstream, tools};

pub const HIGH: &str = "tool_compression: {level: high}";
/// Picks only what matches the request, so that a test knows which tools are hidden.
pub const SPARING: &str =
    "tool_compression: {level: high, semantic_retrieval: {similarity_threshold: 0.3}}";

pub const FORECAST: &str = "mcp__weather__get_forecast";
pub const REFUND: &str = "mcp__billing__refund_payment";
/// It only reads, so a call to it need not wait for its definition.
pub const BALANCE: &str = "mcp__billing__get_balance";
pub const PLAY: &str = "mcp__music__play_track";

pub const ASK_FORECAST: &str = "What is the weather forecast for Oslo?";
pub const ASK_REFUND: &str = "Refund the charge to the customer's card.";
pub const ASK_PLAY: &str = "Play a song on the speakers.";

pub async fn start(yaml: &str) -> (Upstream, Gateway) {
    let upstream = Upstream::start().await;
    let gateway = Gateway::start(&upstream, yaml).await;
    (upstream, gateway)
}

/// A question that offers the forecast tool and hides the refund tool. Each mode has a caller of
/// its own, so that one gateway can serve them all.
pub fn forecast_chat(api: Api, streamed: bool) -> Conversation {
    let caller = format!("Bearer {api:?}-{streamed}");
    Conversation::new(api, tools::catalog())
        .streamed(streamed)
        .header("authorization", &caller)
        .asking(ASK_FORECAST)
}

pub fn find(name: &str) -> Reply {
    Reply::call("find_tools", json!({"names": [name]}))
}

pub fn wrapped(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

pub fn refund_arguments() -> Value {
    json!({"payment_id": "p1"})
}

pub fn call_refund() -> Reply {
    Reply::call("call_tool", wrapped(REFUND, refund_arguments()))
}

pub fn balance_arguments() -> Value {
    json!({"currency": "NOK"})
}

pub fn call_balance() -> Reply {
    Reply::call("call_tool", wrapped(BALANCE, balance_arguments()))
}

pub fn call_forecast() -> Reply {
    Reply::call(FORECAST, json!({"city": "Oslo"}))
}

/// The upstream's last `N` requests.
pub fn latest<const N: usize>(upstream: &Upstream) -> [Seen; N] {
    let requests = upstream.requests();
    requests[requests.len() - N..]
        .to_vec()
        .try_into()
        .ok()
        .unwrap()
}

/// The client's tools in a request's `tools`.
pub fn listed(seen: &Seen) -> Vec<&str> {
    seen.tool_names()
        .into_iter()
        .filter(|name| !["find_tools", "call_tool"].contains(name))
        .collect()
}

/// Whether a user message describes the tool.
pub fn is_late(seen: &Seen, name: &str) -> bool {
    seen.texts("user")
        .iter()
        .any(|text| text.contains(&format!("{name}(")))
}
