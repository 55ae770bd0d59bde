//! Our own count of a prompt's tokens, where there is no provider's route to ask.

use axum::{http::StatusCode, response::Response};
use tokio::sync::Semaphore;
use toolgate_bill::Prompt;
use toolgate_wire::Api;

use super::{Error, json_response};
use crate::{
    pipeline::{Plan, render},
    runtime::Admission,
};

/// Each count takes a thread, and goes on even if its client has left.
static COUNTING: Semaphore = Semaphore::const_new(4);

pub(super) async fn answer(plan: &Plan, api: Api, admission: Admission) -> Result<Response, Error> {
    let held = (COUNTING.acquire().await, admission);
    let request = render::to_count(plan);
    let counting = tokio::task::spawn_blocking(move || {
        let _held = held;
        Prompt::read_exactly(&request).tokens()
    });
    let count = counting.await.map_err(|_| Error::Panicked)?;
    let body = match api {
        Api::Responses => format!(r#"{{"object":"response.input_tokens","input_tokens":{count}}}"#),
        Api::Chat | Api::Messages => format!(r#"{{"input_tokens":{count}}}"#),
    };
    Ok(json_response(StatusCode::OK, body))
}
