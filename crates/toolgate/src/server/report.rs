//! Tells the client, in headers, what was done to its request.

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use crate::{
    plan::{Plan, Tally},
    telemetry::Record,
};

pub fn note_plan(record: &mut Record, plan: &Plan, tally: Option<Tally>) {
    record.level = plan.level;
    record.tools = plan.tools.clone().zip(tally);
    (record.routing, record.routed_now) = (plan.routing.clone(), plan.routed_now);
    record.failed_open.clone_from(&plan.failed_open);
    record.cache_breaks.clone_from(&plan.cache_breaks);
}

/// The request's id is the client's own if it gave one, else the upstream's, which its support will ask for.
pub fn add_headers(record: &mut Record, headers: &mut HeaderMap, has_own_id: bool) {
    if let Some(id) = headers
        .get("x-request-id")
        .and_then(|id| id.to_str().ok())
        .filter(|id| !has_own_id && id.len() <= 128)
    {
        id.clone_into(&mut record.id);
    }
    let mut set = |name: &'static str, value: &str| {
        if let Ok(value) = HeaderValue::from_str(value) {
            headers.insert(HeaderName::from_static(name), value);
        }
    };
    set("x-request-id", &record.id);
    if record.group.is_some() && record.api.is_some() {
        set("x-toolgate-level", record.level.as_str());
    }
    if let Some((_, tally)) = &record.tools {
        set(
            "x-toolgate-tools",
            &format!("{}/{}", tally.tools_sent, tally.tools_received),
        );
        set(
            "x-toolgate-tokens",
            &format!("{}/{}", tally.tokens_sent, tally.tokens_received),
        );
    }
    if let Some(routing) = &record.routing {
        set("x-toolgate-routing", &routing.summary());
    }
}
