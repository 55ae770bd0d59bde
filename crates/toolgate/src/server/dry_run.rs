//! With no provider, the gateway answers each request itself with a report of what it would have
//! sent.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use toolgate_wire::Hidden;

use super::{OpenRequest, completions::Purpose, json_response};
use crate::{
    pipeline::{Plan, render, report, tokens},
    rounds::Side,
};

const NOTICE: &str = "This is a Toolgate dry run: no provider is configured, \
    so no model saw this request. \
    Start with `toolgate serve --upstream URL` to forward it.";

pub(super) fn answer(mut open: OpenRequest, plan: Plan, purpose: Purpose) -> Response {
    let bare = plan.translation().map(|it| it.bare_request());
    let api = bare.as_ref().unwrap_or(plan.request()).api();
    if purpose == Purpose::Count {
        let count = tokens(&String::from_utf8_lossy(&render::body_to_count(&plan)));
        let response = json_response(StatusCode::OK, format!(r#"{{"input_tokens":{count}}}"#));
        return open.answer(api, Ok(response));
    }
    let plan = open.outcome.follow(plan);
    let id = format!("dry-run-{:016x}", fastrand::u64(..));
    let now = crate::clock::unix_time().as_secs();
    let body = bare.as_ref().unwrap_or(plan.request()).answer(
        &id,
        now,
        &format!("{NOTICE}\n\n{}", report::explain(&plan)),
    );
    open.outcome
        .transcript
        .body(Side::UpstreamOut, &render::body(&plan, &Hidden::default()));
    open.outcome.transcript.body(Side::ClientOut, &body);
    let mut response = json_response(StatusCode::OK, body);
    if plan.request().is_streamed() {
        let kind = HeaderValue::from_static("text/event-stream");
        response.headers_mut().insert(header::CONTENT_TYPE, kind);
    }
    open.answer(api, Ok(response))
}
