//! Passes any other `/v1/*` request to a provider, and its reply back, untouched.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    http::Method,
    response::Response,
};
use bytes::Bytes;
use http_body_util::BodyExt;
use toolgate_config::Provider;
use toolgate_wire::{Api, Json};

use super::{Admission, Arrival, admit, conclude, dialect, start};
use crate::{
    engine::Engine,
    error::Error,
    gateway::Gateway,
    state::{Conversation, Identity},
    telemetry::Recording,
    upstream::{self, Target},
};

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let (api, mut record) = (dialect(&request), start(gateway, &request, None));
    let result = relay(&mut record, request, api).await;
    conclude(record, api, result)
}

/// Whether a path stays under `/v1/` once a server has resolved it. A lent key must not open a provider's other routes.
fn is_api_path(path: &str) -> bool {
    let plain = path.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    path.starts_with("/v1/") && !plain.split(['/', '\\']).any(|segment| segment == "..")
}

async fn relay(record: &mut Recording, request: Request, api: Api) -> Result<Response, Error> {
    let arrival = admit(record, request).await?;
    let path = arrival.parts.uri.path();
    if !is_api_path(path) {
        let advice = "a client's base URL should end in /v1, and the dashboard is on the admin listener";
        return Err(Error::NotFound(format!("there is no such route: {advice}")));
    }
    let named = Json::parse(arrival.body.clone()).ok().and_then(|body| body.string("model"));
    let model = named.or_else(|| path.strip_prefix("/v1/models/").map(str::to_owned));
    let group = record.group.insert(arrival.engine.config.group(&model.unwrap_or_default()).clone());
    let no_provider = || Error::NotFound("this is a dry run, with no provider to relay the request to".into());
    let provider = group.provider.clone().ok_or_else(no_provider)?;
    let mut target = target(&arrival, &provider, api);
    if path != "/v1/conversations" || arrival.parts.method != Method::POST {
        return forward(&arrival.engine, &provider, &target, arrival.body, arrival.admission).await;
    }

    // A conversation that we see created has no history that we missed, so its tools may be hidden.
    target.headers.remove("accept-encoding");
    let mut received = upstream::send(&arrival.engine.clients, &provider, &target, arrival.body).await?;
    let body = received.whole(arrival.engine.config.server.max_body_size).await?;
    if let Some(id) = Json::parse(body.clone()).ok().and_then(|created| created.string("id")) {
        record.gateway.store.keep(Identity::of(&arrival.parts.headers).stored(&id), Conversation::default()).await;
    }
    let mut response = Response::new(Body::from(body));
    (*response.status_mut(), *response.headers_mut()) = (received.status, upstream::for_client(&received.headers));
    Ok(response)
}

/// The same request, to `provider`.
pub(super) fn target(arrival: &Arrival, provider: &Provider, api: Api) -> Target {
    let (parts, server) = (&arrival.parts, &arrival.engine.config.server);
    Target {
        method: parts.method.clone(),
        url: provider.url(parts.uri.path().strip_prefix("/v1").unwrap_or_default(), parts.uri.query()),
        headers: upstream::for_provider(&parts.headers, provider, server, api == Api::Messages),
    }
}

pub(super) async fn forward(
    engine: &Engine,
    provider: &Provider,
    target: &Target,
    body: Bytes,
    admission: Admission,
) -> Result<Response, Error> {
    let received = upstream::send(&engine.clients, provider, target, body).await?;
    let (status, mut headers) = (received.status, upstream::for_client(&received.headers));
    headers.extend(
        received.headers.get("content-length").map(|length| (axum::http::header::CONTENT_LENGTH, length.clone())),
    );
    // The request counts as in flight until its reply has been sent.
    let body = received.into_body().map_frame(move |frame| (frame, &admission).0);
    let mut response = Response::new(Body::new(body));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}
