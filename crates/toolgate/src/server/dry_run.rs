//! With no provider, the gateway answers each request itself with a report of what it would have
//! sent.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use toolgate_wire::Hidden;

use super::{OpenRequest, json_response};
use crate::{
    pipeline::{Plan, render, report},
    rounds::Side,
};

const NOTICE: &str = "This is a Toolgate dry run: no provider is configured, \
    so no model saw this request. \
    Start with `toolgate serve --upstream URL` to forward it.";

pub(super) fn answer(mut open: OpenRequest, plan: Plan) -> Response {
    let bare = plan.translation().map(|it| it.bare_request());
    let api = bare.as_ref().unwrap_or(plan.request()).api();
    let plan = open.outcome.follow(plan);
    let id = format!("dry-run-{:016x}", fastrand::u64(..));
    let now = crate::clock::unix_time().as_secs();
    let body = bare.as_ref().unwrap_or(plan.request()).answer(
        &id,
        now,
        &format!("{NOTICE}\n\n{}", report::explain(&plan)),
    );
    open.outcome.transcript.body(
        Side::UpstreamOut,
        &render::outgoing(&plan, &Hidden::default()).body,
    );
    open.outcome.transcript.body(Side::ClientOut, &body);
    let mut response = json_response(StatusCode::OK, body);
    if plan.request().is_streamed() {
        let kind = HeaderValue::from_static("text/event-stream");
        response.headers_mut().insert(header::CONTENT_TYPE, kind);
    }
    open.answer(api, Ok(response))
}
