//! `/v1/responses/compact`. A provider that has only Chat is asked for a summary, and any other
//! gets the request as it came.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    response::Response,
};
use toolgate_wire::{Api, Json, translate::compaction_request};

use super::{
    Access, Arrival, Error, OpenRequest, admit, body,
    completions::{self, Purpose},
    relay,
};
use crate::{
    pipeline::{memory_to_read, takes_only_chat},
    runtime::Gateway,
};

const API: Api = Api::Responses;

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let mut open = OpenRequest::new(gateway, &request, Some(API));
    let (mut arrival, body) = match read(&mut open, request).await {
        Ok(read) => read,
        Err(error) => return open.answer(API, Err(error)),
    };
    let model = body.string("model").unwrap_or_default();
    let (group, upstream_model) = arrival.destinations(API).route(&model);
    let Some(provider) = group.provider.clone().filter(|_| !takes_only_chat(group)) else {
        arrival.body = compaction_request(&body);
        return completions::answer(open, arrival, API, Purpose::Reply).await;
    };
    open.outcome.group = Some(group.clone());
    let body = upstream_model.map_or(body.clone(), |name| body.with("model", Json::of(name)));
    let mut target = Access::named(&arrival, &provider).target(API);
    target.headers.remove("content-encoding");
    let answer = relay::forward(&provider, &target, body.bytes().clone(), arrival).await;
    relay::respond(open, API, answer)
}

async fn read(open: &mut OpenRequest, request: Request) -> Result<(Arrival, Json), Error> {
    let mut arrival = body::decoded(admit(open, request).await?).await?;
    arrival
        .admission
        .add_memory(memory_to_read(&arrival.body)?)?;
    let body = Json::parse(arrival.body.clone())
        .ok()
        .filter(Json::is_object);
    let not_an_object = || Error::BadRequest("the request body must be a JSON object".into());
    Ok((arrival, body.ok_or_else(not_an_object)?))
}
