//! With no provider, the gateway answers each request itself with a report of what it would have sent.

use std::time::SystemTime;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use toolgate_wire::Hidden;

use super::{completions::Purpose, report};
use crate::{
    catalog::tokens,
    error::json_response,
    plan::Plan,
    telemetry::{Record, Side},
};

const NOTICE: &str = "This is a Toolgate dry run: no provider is configured, so no model saw this request. \
    Start with `toolgate serve --upstream URL` to forward it.";

pub(super) fn answer(record: &mut Record, plan: &Plan, purpose: Purpose) -> Response {
    let outgoing = plan.outgoing(&Hidden::default());
    if purpose == Purpose::Count {
        let count = tokens(&String::from_utf8_lossy(&outgoing.body));
        return json_response(StatusCode::OK, format!(r#"{{"input_tokens":{count}}}"#));
    }
    let text = format!("{NOTICE}\n\n{}", plan.explain(outgoing.tally.as_ref()));
    report::note_plan(record, plan, outgoing.tally);
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs();
    let body = plan
        .request
        .answer(&format!("dry-run-{:016x}", fastrand::u64(..)), now, &text);
    record.trace_body(Side::UpstreamOut, &outgoing.body);
    record.trace_body(Side::ClientOut, &body);
    let mut response = json_response(StatusCode::OK, body);
    if plan.request.is_streamed() {
        response.headers_mut().insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("text/event-stream"),
        );
    }
    response
}
