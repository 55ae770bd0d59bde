//! `/v1/models`, merged over the providers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use axum::{
    extract::{Request, State},
    http::{StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use futures_util::future::join_all;
use toolgate_config::Provider;
use toolgate_wire::{Api, Json};

use super::{
    Arrival, Error, OpenRequest, admit, dialect, json_response,
    relay::{self, Answer},
};
use crate::{runtime::Gateway, upstream};

/// One slow provider must not hold up the list of the others.
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

const DRY_RUN_LIST: &str = r#"{"object":"list","data":[{"id":"dry-run","object":"model","created":0,"owned_by":"toolgate"}]}"#;

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let (api, mut open) = (dialect(&request), OpenRequest::new(gateway, &request, None));
    let result = merged(&mut open, request, api).await;
    relay::respond(open, api, result)
}

async fn merged(open: &mut OpenRequest, request: Request, api: Api) -> Result<Answer, Error> {
    let arrival = admit(open, request).await?;
    let providers = &arrival.engine.config.providers;
    let Some(first) = providers.first().cloned() else {
        return Ok(Answer::Ready(json_response(StatusCode::OK, DRY_RUN_LIST)));
    };
    if providers.len() > 1 {
        let lists: Vec<Json> = join_all(providers.iter().map(|it| list(&arrival, it, api)))
            .await
            .into_iter()
            .flatten()
            .collect();
        if !lists.is_empty() {
            let mut seen = HashSet::new();
            let models: Vec<Json> = lists
                .iter()
                .flat_map(Json::items)
                .filter(|model| seen.insert(model.string("id")))
                .collect();
            let body = Json::object([("object", Json::of("list")), ("data", Json::array(&models))]);
            return Ok(Answer::Ready(json_response(
                StatusCode::OK,
                body.bytes().clone(),
            )));
        }
    }
    // With one provider, or when all fail, the first one's own answer says the most.
    let target = relay::target(&arrival, &first, api);
    relay::forward(&first, &target, Bytes::new(), arrival).await
}

async fn list(arrival: &Arrival, provider: &Provider, api: Api) -> Option<Json> {
    let mut target = relay::target(arrival, provider, api);
    target.headers.remove(header::ACCEPT_ENCODING);
    let fetching = async {
        let mut received = upstream::send(&arrival.engine.clients, provider, &target, Bytes::new())
            .await
            .ok()?;
        let body = Json::parse(
            received
                .whole(arrival.engine.config.server.max_body_size)
                .await
                .ok()?,
        )
        .ok()?;
        Some(body.get("data").unwrap_or(body))
            .filter(|models| received.status.is_success() && models.is_array())
    };
    let models = tokio::time::timeout(LIST_TIMEOUT, fetching)
        .await
        .ok()
        .flatten();
    if models.is_none() {
        tracing::warn!(
            provider = provider.name,
            "a provider gave no list of models"
        );
    }
    models
}
