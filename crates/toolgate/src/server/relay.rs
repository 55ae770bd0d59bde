//! Passes any other `/v1/*` request to a provider, and its reply back, untouched.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use lazy_regex::bytes_regex;
use toolgate_config::Provider;
use toolgate_wire::{Api, Json};

use super::{
    Access, Arrival, Error, OpenRequest, admit, browsers, dialect, identity, json_response, models,
    paced, stored, upstream_response,
};
use crate::{
    rounds::Side,
    runtime::{Admission, Gateway},
    store::Commit,
    upstream::{self, Received, Target},
};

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

/// What a client is answered with.
pub(super) enum Answer {
    Ready(Response),
    /// A provider's reply, whose body is still to come.
    Relayed(Box<Received>, Admission),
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
        let (store, key) = (
            &open.gateway.store,
            identity(&arrival.parts.headers).stored(&id),
        );
        store.commit(Commit::of_new_conversation(key));
        store.settle().await;
    }
    let response = upstream_response(received.status, &received.headers);
    Ok(Answer::Ready(
        response.map(|_| paced::whole(body, arrival.admission)),
    ))
}

pub(super) async fn forward(
    provider: &Provider,
    target: &Target,
    body: Bytes,
    arrival: Arrival,
) -> Result<Answer, Error> {
    let received = upstream::send(&arrival.engine.clients, provider, target, body).await?;
    Ok(Answer::Relayed(Box::new(received), arrival.admission))
}

/// The client's response. A relayed request is in flight, and is not reported, until its reply has
/// ended.
pub(super) fn respond(mut open: OpenRequest, api: Api, answer: Result<Answer, Error>) -> Response {
    let (received, admission) = match answer {
        Ok(Answer::Relayed(received, admission)) => (received, admission),
        Ok(Answer::Ready(response)) => return open.answer(api, Ok(response)),
        Err(error) => return open.answer(api, Err(error)),
    };
    let mut response = upstream_response(received.status, &received.headers);
    if let Some(length) = received.headers.get(header::CONTENT_LENGTH) {
        response
            .headers_mut()
            .insert(header::CONTENT_LENGTH, length.clone());
    }
    open.outcome
        .transcript
        .head(Side::UpstreamIn, received.status, &received.headers);
    if received.bytes_left() == Some(0) {
        return open.answer(api, Ok(response));
    }
    open.add_headers(&mut response);
    let relayed = RelayedReply {
        received,
        open,
        _admission: admission,
    };
    response.map(|_| {
        Body::from_stream(futures_util::stream::try_unfold(
            Some(relayed),
            RelayedReply::next,
        ))
    })
}

/// A reply on its way through. Dropped before its end, it is reported as a client that hung up.
struct RelayedReply {
    received: Box<Received>,
    open: OpenRequest,
    _admission: Admission,
}

impl RelayedReply {
    async fn next(
        relayed: Option<RelayedReply>,
    ) -> Result<Option<(Bytes, Option<RelayedReply>)>, Error> {
        let Some(mut relayed) = relayed else {
            return Ok(None);
        };
        let RelayedReply { received, open, .. } = &mut relayed;
        let piece = match received.piece().await {
            Ok(piece) => piece,
            Err(error) => {
                open.outcome.fail(error.classify(), error.to_string());
                // The connection writes what it has only while its body waits, and not after an error.
                tokio::task::yield_now().await;
                return Err(error.into());
            }
        };
        for side in [Side::UpstreamIn, Side::ClientOut] {
            open.outcome
                .transcript
                .body(side, piece.as_deref().unwrap_or_default());
        }
        // The server asks for nothing more once a stated length has been sent.
        let is_over = piece.is_none() || received.bytes_left() == Some(0);
        if is_over {
            open.outcome.status = received.status.as_u16();
        }
        Ok(piece.map(|piece| (piece, (!is_over).then_some(relayed))))
    }
}
