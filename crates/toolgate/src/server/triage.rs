//! `POST /v1/triage`: judges a shell command, which is never run.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::StatusCode,
    response::Response,
};
use serde::Deserialize;
use toolgate_wire::{Api, Json};

use super::{admit, body, conclude, start};
use crate::{
    error::{Error, json_response},
    gateway::Gateway,
    telemetry::{Component, Recording},
};

#[derive(Deserialize)]
struct Question {
    command: String,
    cwd: Option<String>,
}

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let mut record = start(gateway, &request, None);
    let result = judge(&mut record, request).await;
    conclude(record, Api::Chat, result)
}

async fn judge(record: &mut Recording, request: Request) -> Result<Response, Error> {
    let mut arrival = admit(record, request).await?;
    let body = body::decode(
        arrival.body,
        &arrival.parts.headers,
        &arrival.engine.config.server,
        &mut arrival.admission,
    )
    .await?;
    // serde's own message may quote the command, and errors are logged.
    let question: Question = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body))
        .map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            Error::BadRequest(format!(
                "the body must be a JSON object with a string `command` and, optionally, `cwd` ({place})"
            ))
        })?;
    let judgement = arrival
        .engine
        .triage
        .judge(&question.command, question.cwd.as_deref())
        .await;
    record.verdicts.push(judgement.verdict);
    record
        .failed_open
        .extend(judgement.failed().then_some(Component::Decider));
    Ok(json_response(
        StatusCode::OK,
        Json::of(&judgement).bytes().clone(),
    ))
}
