//! Passes any other `/v1/*` request to a provider, and its reply back, untouched.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    http::{Method, header},
    response::Response,
};
use bytes::Bytes;
use toolgate_config::Provider;
use toolgate_wire::{Api, Json};

use super::{Admission, Arrival, admit, browsers, conclude, dialect, report, start};
use crate::{
    error::Error,
    gateway::Gateway,
    state::{Conversation, Identity},
    telemetry::{Recording, Side},
    upstream::{self, Received, Target},
};

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let (api, mut record) = (dialect(&request), start(gateway, &request, None));
    // A preflight carries no key. The request that follows it has to.
    let has_keys = !record
        .gateway
        .engine
        .load()
        .config
        .server
        .api_keys
        .is_empty();
    if let Some(allowed) = browsers::allow_preflight(&request).filter(|_| has_keys) {
        return conclude(record, api, Ok(allowed));
    }
    let result = relay(&mut record, request, api).await;
    respond(record, api, result)
}

/// What a client is answered with.
pub(super) enum Answer {
    Ready(Response),
    /// A provider's reply, whose body is still to come.
    Relayed(Box<Received>, Admission),
}

/// Whether a path stays under `/v1/` once a server has resolved it. A lent key must not open a provider's other routes.
fn is_api_path(path: &str) -> bool {
    let plain = path
        .to_ascii_lowercase()
        .replace("%2e", ".")
        .replace("%2f", "/")
        .replace("%5c", "/");
    path.starts_with("/v1/") && !plain.split(['/', '\\']).any(|segment| segment == "..")
}

async fn relay(record: &mut Recording, request: Request, api: Api) -> Result<Answer, Error> {
    let arrival = admit(record, request).await?;
    let path = arrival.parts.uri.path();
    if !is_api_path(path) {
        let advice =
            "a client's base URL should end in /v1, and the dashboard is on the admin listener";
        return Err(Error::NotFound(format!("there is no such route: {advice}")));
    }
    let named = Json::parse(arrival.body.clone())
        .ok()
        .and_then(|body| body.string("model"));
    let model = named.or_else(|| {
        path.strip_prefix("/v1/models/")
            .map(|name| name.replace("%2F", "/"))
    });
    let group = record.group.insert(
        arrival
            .engine
            .config
            .group(&model.unwrap_or_default())
            .clone(),
    );
    let no_provider =
        || Error::NotFound("this is a dry run, with no provider to relay the request to".into());
    let provider = group.provider.clone().ok_or_else(no_provider)?;
    let mut target = target(&arrival, &provider, api);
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
        record
            .gateway
            .store
            .keep(
                Identity::of(&arrival.parts.headers).stored(&id),
                Conversation::default(),
            )
            .await;
    }
    let mut response = Response::new(Body::from(body));
    (*response.status_mut(), *response.headers_mut()) =
        (received.status, upstream::for_client(&received.headers));
    Ok(Answer::Ready(response))
}

/// The same request, to `provider`.
pub(super) fn target(arrival: &Arrival, provider: &Provider, api: Api) -> Target {
    let (parts, server) = (&arrival.parts, &arrival.engine.config.server);
    Target {
        method: parts.method.clone(),
        url: provider.url(
            parts.uri.path().strip_prefix("/v1").unwrap_or_default(),
            parts.uri.query(),
        ),
        headers: upstream::for_provider(&parts.headers, provider, server, api == Api::Messages),
    }
}

pub(super) async fn forward(
    provider: &Provider,
    target: &Target,
    body: Bytes,
    arrival: Arrival,
) -> Result<Answer, Error> {
    let mut received = upstream::send(&arrival.engine.clients, provider, target, body).await?;
    if target.headers.contains_key("x-request-id") {
        // The client's own id stands.
        received.headers.remove("x-request-id");
    }
    Ok(Answer::Relayed(Box::new(received), arrival.admission))
}

/// The client's response. A relayed request is in flight, and is not reported, until its reply has ended.
pub(super) fn respond(mut record: Recording, api: Api, answer: Result<Answer, Error>) -> Response {
    let (received, admission) = match answer {
        Ok(Answer::Relayed(received, admission)) => (received, admission),
        Ok(Answer::Ready(response)) => return conclude(record, api, Ok(response)),
        Err(error) => return conclude(record, api, Err(error)),
    };
    let mut response = Response::new(Body::empty());
    (*response.status_mut(), *response.headers_mut()) =
        (received.status, upstream::for_client(&received.headers));
    if let Some(length) = received.headers.get(header::CONTENT_LENGTH) {
        response
            .headers_mut()
            .insert(header::CONTENT_LENGTH, length.clone());
    }
    record.trace_head(
        Side::UpstreamIn,
        || received.status.to_string(),
        &received.headers,
    );
    if received.bytes_left() == Some(0) {
        return conclude(record, api, Ok(response));
    }
    report::add_headers(&mut record, response.headers_mut(), false);
    record.trace_head(
        Side::ClientOut,
        || received.status.to_string(),
        response.headers(),
    );
    let passage = Passage {
        received,
        record,
        _admission: admission,
    };
    response.map(|_| {
        Body::from_stream(futures_util::stream::try_unfold(
            Some(passage),
            Passage::next,
        ))
    })
}

/// A reply on its way through. Dropped before its end, it is reported as a client that hung up.
struct Passage {
    received: Box<Received>,
    record: Recording,
    _admission: Admission,
}

impl Passage {
    async fn next(passage: Option<Passage>) -> Result<Option<(Bytes, Option<Passage>)>, Error> {
        let Some(mut passage) = passage else {
            return Ok(None);
        };
        let Passage {
            received, record, ..
        } = &mut passage;
        let piece = received
            .piece()
            .await
            .inspect_err(|error| record.fail(error))?;
        for side in [Side::UpstreamIn, Side::ClientOut] {
            record.trace_body(side, piece.as_deref().unwrap_or_default());
        }
        // The server asks for nothing more once a stated length has been sent.
        let is_over = piece.is_none() || received.bytes_left() == Some(0);
        if is_over {
            record.status = received.status.as_u16();
        }
        Ok(piece.map(|piece| (piece, (!is_over).then_some(passage))))
    }
}
