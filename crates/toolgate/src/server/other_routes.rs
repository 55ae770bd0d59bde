//! Any other `/v1/*` request, whose body is not ours to change: which provider it goes to.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{Method, StatusCode, header},
    response::Response,
};
use lazy_regex::bytes_regex;
use toolgate_wire::{Api, Json};

use super::{
    Access, Arrival, Error, OpenRequest, admit, browsers, dialect, identity, json_response, models,
    paced,
    relay::{Answer, forward, respond},
    stored, upstream_response,
};
use crate::{runtime::Gateway, store::Commit, upstream};

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let (api, mut open) = (dialect(&request), OpenRequest::new(gateway, &request, None));
    // A preflight carries no key. The request that follows it has to.
    let has_keys = !open.gateway.engine.load().config.server.api_keys.is_empty();
    if let Some(allowed) = browsers::allow_preflight(&request).filter(|_| has_keys) {
        return open.answer(api, Ok(allowed));
    }
    if request
        .headers()
        .get(header::UPGRADE)
        .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        return open.answer(api, Ok(refuse_websocket(api)));
    }
    let result = relay(&mut open, request, api).await;
    respond(open, api, result)
}

/// Codex falls back to HTTP at once on this status, and on any other only after five retries.
fn refuse_websocket(api: Api) -> Response {
    let status = StatusCode::UPGRADE_REQUIRED;
    let message = "this gateway relays no WebSocket; send the request over HTTP";
    let body = api.error_body(status.as_u16(), "websocket_unsupported", message);
    json_response(status, body.bytes().clone())
}

/// Whether a path stays under `/v1/` once a server has resolved it. A lent key must not open a
/// provider's other routes.
fn is_api_path(path: &str) -> bool {
    let plain = path
        .to_ascii_lowercase()
        .replace("%2e", ".")
        .replace("%2f", "/")
        .replace("%5c", "/");
    path.starts_with("/v1/") && !plain.split(['/', '\\']).any(|segment| segment == "..")
}

/// The model that a JSON body or a form names.
fn model_in(arrival: &Arrival) -> Option<String> {
    let kind = arrival.parts.headers.get(header::CONTENT_TYPE);
    if !kind.is_some_and(|it| it.as_bytes().starts_with(b"multipart/form-data")) {
        return Json::parse(arrival.body.clone()).ok()?.string("model");
    }
    let field =
        bytes_regex!(r#"(?i)form-data; ?name="?model"?\r\n(?:.+\r\n)*?\r\n(.{1,256}?)\r\n"#);
    String::from_utf8(field.captures(&arrival.body)?[1].to_vec()).ok()
}

async fn relay(open: &mut OpenRequest, request: Request, api: Api) -> Result<Answer, Error> {
    let arrival = admit(open, request).await?;
    let uri = arrival.parts.uri.clone();
    let path = uri.path();
    if !is_api_path(path) {
        let advice =
            "a client's base URL should end in /v1, and the dashboard is on the admin listener";
        return Err(Error::NotFound(format!("there is no such route: {advice}")));
    }
    let named = model_in(&arrival);
    let is_named = named.is_some();
    let model = named.or_else(|| {
        path.strip_prefix("/v1/models/")
            .map(|name| name.replace("%2F", "/"))
    });
    let group = open.outcome.group.insert(
        arrival
            .destinations(api)
            .group(model.as_deref().unwrap_or_default())
            .clone(),
    );
    let no_provider =
        || Error::NotFound("this is a dry run, with no provider to relay the request to".into());
    let provider = group.provider.clone().ok_or_else(no_provider)?;
    if let Some(id) = model.filter(|_| path.starts_with("/v1/models/"))
        && arrival.parts.method == Method::GET
        && models::is_translated(&arrival, &provider, api)
    {
        return models::translated(&arrival, &provider, &id).await;
    }
    if let Some((id, action)) = stored::id_in(path) {
        return stored::answer(&open.gateway.store, arrival, &provider, (id, action)).await;
    }
    // Clients look up every model that they were shown, so that is no choice of its provider.
    let mut target = match is_named {
        true => Access::named(&arrival, &provider).target(api),
        false => Access::unnamed(&arrival, &provider, api).target(api),
    };
    if path != "/v1/conversations" || arrival.parts.method != Method::POST {
        return forward(&provider, &target, arrival.body.clone(), arrival).await;
    }

    // A conversation that we see created has no history that we missed, so its tools may be hidden.
    target.headers.remove("accept-encoding");
    let mut received =
        upstream::send(&arrival.engine.clients, &provider, &target, arrival.body).await?;
    let body = received
        .whole(arrival.engine.config.server.max_body_size)
        .await?;
    if let Some(id) = Json::parse(body.clone())
        .ok()
        .and_then(|created| created.string("id"))
    {
        let (store, identity) = (&open.gateway.store, identity(&arrival.parts.headers));
        store.commit(Commit::of_new_conversation(&identity, &id));
        store.settle().await;
    }
    let response = upstream_response(received.status, &received.headers);
    Ok(Answer::Ready(
        response.map(|_| paced::whole(body, arrival.admission)),
    ))
}
