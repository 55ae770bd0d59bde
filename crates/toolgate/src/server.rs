//! The client listener: its routes, and what every request on it goes through first.

mod access;
mod body;
mod browsers;
mod compact;
mod completions;
mod count;
mod dry_run;
mod error;
mod events;
mod listen;
mod models;
mod other_routes;
mod paced;
mod paths;
mod relay;
mod reporting;
mod stored;
mod triage;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use subtle::ConstantTimeEq;
use toolgate_config::{Config, Destinations};
use toolgate_wire::Api;
use tower::ServiceExt;

use crate::{
    rounds::{Side, Transcript},
    runtime::{Admission, Engine, Gateway},
    store::Identity,
    upstream::{self, KEY_HEADERS, presented_keys},
};
use access::Access;
use completions::Purpose;
use error::{Error, json_response};
use reporting::OpenRequest;

pub use access::ClientKeys;
pub use listen::{ConnectionLimits, listen};

pub fn routes(gateway: Arc<Gateway>) -> Router {
    let planned = |api: Api, purpose: Purpose| {
        post(move |gateway, request| completions::handle(gateway, request, api, purpose))
            .fallback(other_routes::handle)
    };
    let routes = Router::new()
        .route("/v1/chat/completions", planned(Api::Chat, Purpose::Reply))
        .route("/v1/responses", planned(Api::Responses, Purpose::Reply))
        .route(
            "/v1/responses/input_tokens",
            planned(Api::Responses, Purpose::Count),
        )
        .route(
            "/v1/responses/compact",
            post(compact::handle).fallback(other_routes::handle),
        )
        .route("/v1/messages", planned(Api::Messages, Purpose::Reply))
        .route(
            "/v1/messages/count_tokens",
            planned(Api::Messages, Purpose::Count),
        )
        .route("/v1/triage", post(triage::handle).fallback(post_only))
        .route(
            "/v1/models",
            get(models::handle).fallback(other_routes::handle),
        )
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .fallback(other_routes::handle)
        .with_state(gateway);
    // A path that is none of these may be another way to write one.
    routes
        .clone()
        .fallback_service(routes.map_request(paths::under_v1))
}

async fn readiness(State(gateway): State<Arc<Gateway>>) -> Response {
    if gateway
        .engine
        .load()
        .planner
        .running_embedders()
        .all(|embedder| embedder.is_settled())
    {
        "ready\n".into_response()
    } else {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "the embedding model is loading\n",
        )
            .into_response()
    }
}

async fn post_only(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    OpenRequest::new(gateway, &request, None).answer(Api::Chat, Err(Error::WrongMethod("POST")))
}

/// A request that has been let in and read.
struct Arrival {
    engine: Arc<Engine>,
    parts: Parts,
    body: Bytes,
    admission: Admission,
}

/// An extension by which a listener names the provider that all its clients are to have.
#[derive(Clone)]
pub struct OwnProvider(pub Arc<str>);

impl Arrival {
    fn destinations(&self, api: Api) -> &Destinations {
        destinations(&self.engine.config, &self.parts, api)
    }
}

fn destinations<'a>(config: &'a Config, request: &Parts, api: Api) -> &'a Destinations {
    let own = request.extensions.get::<OwnProvider>();
    config.destinations(own.map(|own| &*own.0), api == Api::Messages)
}

/// Checks the key and the limits, and reads the body.
async fn admit(open: &mut OpenRequest, request: Request) -> Result<Arrival, Error> {
    let engine = open.gateway.engine.load_full();
    let (parts, mut body) = request.into_parts();
    let reading = async {
        let settings = &engine.config.server;
        authorize(&engine.config, &parts.headers)?;
        let mut admission = open.gateway.limits.admit(settings)?;
        let headers = parts.headers.values().map(|value| value.len());
        admission.add_bytes(headers.sum())?;
        let bytes = body::read(&mut body, settings, &mut admission).await?;
        Ok((admission, bytes))
    };
    // A refused request gives its share back before it is read to its end.
    let (admission, body) = match reading.await {
        Ok(admitted) => admitted,
        Err(error) => return Err(body::discard(body, &parts.headers, error).await),
    };
    let body = paths::with_model(&parts, body);
    if open.outcome.api.is_some() {
        open.outcome.billing.caller = caller_name(&engine.config, &parts.headers);
        let mut transcript = Transcript::start(&engine.config, &parts.headers);
        transcript.head(
            Side::ClientIn,
            format_args!("{} {}", parts.method, parts.uri),
            &parts.headers,
        );
        open.outcome.transcript = transcript;
    }
    Ok(Arrival {
        engine,
        parts,
        body,
        admission,
    })
}

pub fn identity(headers: &HeaderMap) -> Identity {
    Identity::of(headers, &KEY_HEADERS)
}

fn caller_name(config: &Config, headers: &HeaderMap) -> Option<String> {
    let is_presented =
        |key: &str| presented_keys(headers).any(|(_, it)| key.as_bytes().ct_eq(it).into());
    let (name, _) = config.server.callers().find(|(_, key)| is_presented(key))?;
    Some(name.to_owned())
}

fn authorize(config: &Config, headers: &HeaderMap) -> Result<(), Error> {
    let keys = &config.server.api_keys;
    if keys.is_empty() {
        // Only loopback guards a lent key, and any page in the user's browser can reach loopback.
        let lends_key = config
            .providers
            .iter()
            .any(|provider| provider.api_key.is_some());
        return if lends_key && browsers::is_from_the_web(headers) {
            Err(Error::WebPage)
        } else {
            Ok(())
        };
    }
    let is_known = |presented: &[u8]| {
        keys.iter()
            .any(|key| key.as_bytes().ct_eq(presented).into())
    };
    presented_keys(headers)
        .any(|(_, key)| is_known(key))
        .then_some(())
        .ok_or(Error::Unauthorized)
}

/// A response with the upstream's status and headers, and no body yet.
fn upstream_response(status: StatusCode, headers: &HeaderMap) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    *response.headers_mut() = upstream::for_client(headers);
    response
}

/// The API whose errors a request to any other route expects.
fn dialect(request: &Request) -> Api {
    let is_anthropic = request.headers().contains_key("anthropic-version")
        || request.uri().path().starts_with("/v1/messages");
    if is_anthropic {
        Api::Messages
    } else {
        Api::Chat
    }
}
