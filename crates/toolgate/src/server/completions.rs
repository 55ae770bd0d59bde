//! A request with tools, in any of the three APIs. [`answer`] shows its path from end to end.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, header},
    response::Response,
};
use toolgate_config::Provider;
use toolgate_wire::{Api, Json, translate::Named};

use super::{
    Access, Arrival, Error, OpenRequest, admit, body, count, destinations, dry_run, events,
    identity, paced, relay, upstream_response,
};
use crate::{
    pipeline::{ClientRequest, Plan, memory_to_read, render},
    rounds::{self, Answer, Route, Side},
    runtime::Gateway,
    upstream::Target,
};

const LEVEL_HEADER: &str = "x-toolgate-level";
const GROUPS_HEADER: &str = "x-toolgate-groups";

/// What the client wants for its request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Reply,
    /// The token count of what would be sent. It leaves no trace in the conversation.
    Count,
}

pub(super) async fn handle(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    api: Api,
    purpose: Purpose,
) -> Response {
    let mut open = OpenRequest::new(gateway, &request, Some(api));
    let arriving = async {
        let arrival = admit(&mut open, request).await?;
        open.outcome.received = Instant::now();
        body::decoded(arrival).await
    };
    match arriving.await {
        Ok(arrival) => answer(open, arrival, api, purpose).await,
        Err(error) => open.answer(api, Err(error)),
    }
}

pub(super) async fn answer(
    mut open: OpenRequest,
    arrival: Arrival,
    api: Api,
    purpose: Purpose,
) -> Response {
    // 1. Read the request, recall its conversation, and plan it.
    let (arrival, plan) = match plan(&mut open, arrival, api).await {
        Ok(planned) => planned,
        Err(error) => return open.answer(api, Err(error)),
    };
    if let Some(translation) = plan.translation() {
        open.outcome.note_left_out(translation.left_out());
    }
    if purpose == Purpose::Count
        && (plan.translation().is_some() || plan.group().provider.is_none())
    {
        let count = count::answer(&open.outcome.follow(plan), api, arrival.admission).await;
        return open.answer(api, count);
    }
    let Some(provider) = plan.group().provider.clone() else {
        return dry_run::answer(open, plan);
    };
    let route = route(&arrival, provider, &plan);
    if purpose == Purpose::Count {
        let Route {
            provider, target, ..
        } = route;
        let body = render::to_count(&open.outcome.follow(plan)).to_bytes();
        open.outcome.transcript.request(&target, &body);
        return relay::respond(
            open,
            api,
            relay::forward(&provider, &target, body, arrival).await,
        );
    }

    // 2. Run the rounds. The headers go first, since they keep the connection's read buffer alive.
    let Arrival {
        mut admission,
        parts,
        body,
        ..
    } = arrival;
    drop((parts, body));
    // Of the catalogue's three copies, only the one that is sent is still held.
    admission.remove_memory(2 * plan.detachable_bytes());
    let answer = rounds::run(plan, route, &mut open.outcome).await;

    // 3. Reply. The outcome is committed and reported before the client hears the end.
    match answer {
        Ok(Answer::Whole(whole)) => {
            let mut response = upstream_response(whole.status, &whole.headers);
            open.add_headers(&mut response);
            open.outcome.transcript.body(Side::ClientOut, &whole.body);
            open.close().await;
            response.map(|_| paced::whole(whole.body, admission))
        }
        Ok(Answer::Stream(stream)) => {
            let mut response = upstream_response(stream.status, &stream.headers);
            open.add_headers(&mut response);
            response.map(|_| events::body(stream, open, admission))
        }
        Err(error) => open.answer(api, Err(error.into())),
    }
}

async fn plan(
    open: &mut OpenRequest,
    mut arrival: Arrival,
    api: Api,
) -> Result<(Arrival, Plan), Error> {
    let transcript = &mut open.outcome.transcript;
    transcript.body(Side::ClientIn, &arrival.body);
    // A trace keeps the request twice: as it came, and as it is sent.
    arrival.admission.add_memory(2 * transcript.size())?;

    let mut client = read(&open.gateway, &mut arrival, api).await?;
    let planner = &arrival.engine.planner;
    open.outcome.model = client.request.model().chars().take(128).collect();
    open.outcome.group = Some(client.group.clone());
    if let Some(level) = text_of(&arrival.parts.headers, LEVEL_HEADER) {
        client.level = Some(
            level
                .parse()
                .map_err(|error| bad_header(LEVEL_HEADER, error))?,
        );
    }
    if let Some(groups) = text_of(&arrival.parts.headers, GROUPS_HEADER) {
        let picked = planner.pick_groups(&groups);
        client.picked_groups = picked.map_err(|error| bad_header(GROUPS_HEADER, error))?;
    }

    let (gateway, outcome) = (&open.gateway, &mut open.outcome);
    let mut plan = gateway
        .plan(&arrival.engine, client, &mut outcome.billing)
        .await;
    // A server is asked for its model's window when that first matters.
    if let Some(provider) = plan.group().provider.clone()
        && plan.fits()
        && plan.lacks_window()
        && let Some(known) = Box::pin(route(&arrival, provider, &plan).ask_window(&plan)).await
    {
        outcome.window = Some(known);
        let client = plan.knowing(known).client().clone();
        plan = Box::pin(gateway.plan(&arrival.engine, client, &mut outcome.billing)).await;
    }
    Ok((arrival, plan))
}

fn route(arrival: &Arrival, provider: Arc<Provider>, plan: &Plan) -> Route {
    let engine = &arrival.engine;
    Route {
        config: engine.config.clone(),
        clients: engine.clients.clone(),
        triage: engine.triage.clone(),
        target: target(arrival, &provider, plan),
        provider,
    }
}

/// Takes the body and reads it. What that holds, and what planning will, is counted as it is known.
async fn read(gateway: &Gateway, arrival: &mut Arrival, api: Api) -> Result<ClientRequest, Error> {
    let engine = &arrival.engine;
    let destinations = destinations(&engine.config, &arrival.parts, api);
    let admission = &mut arrival.admission;
    let (body, settings) = (std::mem::take(&mut arrival.body), &engine.config.server);
    let (size, for_values) = (body.len(), memory_to_read(&body)?);
    admission.add_memory(for_values)?;

    let identity = identity(&arrival.parts.headers);
    let reader = engine.planner.reader();
    let (mut stored_bytes, mut needs_stored) = (0, false);
    let mut client = reader.read(
        api,
        body.clone(),
        identity.clone(),
        destinations,
        &mut |_| {
            needs_stored = true;
            None
        },
    );
    // Only reading shows whether it continues responses that we store, which may have to be fetched.
    if needs_stored {
        let named = Json::parse(body.clone()).map(|it| Named::in_body(&it));
        let mut counted = Ok(());
        let has_room = |bytes| {
            stored_bytes += bytes;
            if stored_bytes <= settings.max_body_size {
                counted = admission.add_bytes(bytes);
            }
            stored_bytes <= settings.max_body_size && counted.is_ok()
        };
        let responses = &gateway.store.responses;
        let stored =
            Box::pin(responses.gather(identity.caller, named.unwrap_or_default(), has_room)).await;
        counted?;
        client = reader.read(api, body, identity, destinations, &mut |id| {
            stored.get(id).cloned()
        });
    }
    let client = client?;
    let kept = client.memory(size + stored_bytes);
    admission.add_memory(kept.saturating_sub(for_values))?;
    admission.add_catalogues(&client.catalogues(settings.max_tools))?;
    Ok(client)
}

/// The plan's route at `provider`, for a body that has been decoded and a reply that is to be read.
fn target(arrival: &Arrival, provider: &Provider, plan: &Plan) -> Target {
    let access = Access::named(arrival, provider);
    let mut target = match plan.translation() {
        Some(_) => access.translated_target("/chat/completions"),
        None => access.target(plan.request().api()),
    };
    let headers = &mut target.headers;
    headers.remove(header::CONTENT_ENCODING);
    headers.insert(
        header::ACCEPT_ENCODING,
        HeaderValue::from_static("identity"),
    );
    // `curl -d` labels JSON as a form, and we have just read it as JSON.
    let kind = headers.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes);
    if !kind.unwrap_or_default().starts_with(b"application/json") {
        headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
    }
    target
}

fn text_of(headers: &HeaderMap, name: &str) -> Option<String> {
    let text = String::from_utf8_lossy(headers.get(name)?.as_bytes().trim_ascii());
    (!text.is_empty()).then(|| text.into_owned())
}

fn bad_header(name: &str, error: impl std::fmt::Display) -> Error {
    Error::BadRequest(format!("{name}: {error}"))
}
