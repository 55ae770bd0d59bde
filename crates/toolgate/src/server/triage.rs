//! `POST /v1/triage`: judges a shell command, which is never run.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::StatusCode,
    response::Response,
};
use serde::Deserialize;
use toolgate_wire::{Api, Json};

use super::{Error, OpenRequest, admit, body, json_response};
use crate::{input, pipeline::Component, runtime::Gateway};

#[derive(Deserialize)]
struct Question {
    command: String,
    cwd: Option<String>,
}

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let mut open = OpenRequest::new(gateway, &request, None);
    let result = judge(&mut open, request).await;
    open.answer(Api::Chat, result)
}

async fn judge(open: &mut OpenRequest, request: Request) -> Result<Response, Error> {
    let arrival = body::decoded(admit(open, request).await?).await?;
    let body = input::decode(&arrival.body).unwrap_or_default();
    // serde's own message may quote the command, and errors are logged.
    let question: Question = serde_json::from_str(&body).map_err(|error| {
        let place = format!("line {}, column {}", error.line(), error.column());
        Error::BadRequest(format!(
            "the body must be a JSON object with a string `command` \
             and, optionally, `cwd` ({place})"
        ))
    })?;
    let judgement = arrival
        .engine
        .triage
        .judge(&question.command, question.cwd.as_deref())
        .await
        .for_call(&body);
    open.outcome.verdicts.push(judgement.verdict);
    open.outcome
        .failed_open
        .extend(judgement.failed().then_some(Component::Decider));
    Ok(json_response(
        StatusCode::OK,
        Json::of(&judgement).bytes().clone(),
    ))
}
