//! A request with tools, in any of the three APIs. [`prepare`] shows its phases in order.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{Request as HttpRequest, State},
    http::{HeaderMap, HeaderValue, header},
    response::Response,
};
use toolgate_config::{Level, ToolFormat};
use toolgate_wire::{Api, Hidden, Request};

use super::{Arrival, admit, body, conclude, dry_run, relay, report, start};
use crate::{
    error::Error,
    exchange::{Exchange, Route},
    gateway::Gateway,
    plan::{Asked, Levels, Plan},
    state::{Identity, Key},
    telemetry::{Recording, Side},
};

/// What the client wants for its request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Reply,
    /// The token count of what would be sent. It leaves no trace in the conversation.
    Count,
}

struct Prepared {
    arrival: Arrival,
    plan: Plan,
    identity: Identity,
    conversation: Key,
    received: Instant,
}

pub(super) async fn handle(
    State(gateway): State<Arc<Gateway>>,
    request: HttpRequest,
    api: Api,
    purpose: Purpose,
) -> Response {
    let mut record = start(gateway, &request, Some(api));
    let Prepared {
        arrival,
        plan,
        identity,
        conversation,
        received,
    } = match prepare(&mut record, request, api).await {
        Ok(prepared) => prepared,
        Err(error) => return conclude(record, api, Err(error)),
    };
    let Some(provider) = plan.group.provider.clone() else {
        let response = dry_run::answer(&mut record, &plan, purpose);
        return conclude(record, api, Ok(response));
    };
    let mut target = relay::target(&arrival, &provider, api);
    target.headers.remove(header::CONTENT_ENCODING);
    target.headers.insert(
        header::ACCEPT_ENCODING,
        HeaderValue::from_static("identity"),
    );
    // `curl -d` labels JSON as a form, and we have just read it as JSON.
    if !target
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
    {
        target.headers.insert(
            header::CONTENT_TYPE,
            HeaderValue::from_static("application/json"),
        );
    }
    if purpose == Purpose::Count {
        let outgoing = plan.outgoing(&Hidden::default());
        report::note_plan(&mut record, &plan, None);
        record.trace_head(
            Side::UpstreamOut,
            || format!("POST {}", target.url),
            &target.headers,
        );
        record.trace_body(Side::UpstreamOut, &outgoing.body);
        return relay::respond(
            record,
            api,
            relay::forward(&provider, &target, outgoing.body, arrival).await,
        );
    }
    let is_level_requested = arrival.parts.headers.contains_key(LEVEL_HEADER);
    let route = Route {
        provider,
        target,
        identity,
        conversation,
        is_level_requested,
        received,
    };
    let Arrival {
        engine,
        admission,
        parts,
        body,
    } = arrival;
    // The headers are slices of the connection's read buffer, which they would keep alive for the whole reply.
    drop((parts, body));
    Exchange::new(engine, plan, route, record, admission)
        .run()
        .await
}

const LEVEL_HEADER: &str = "x-toolgate-level";
const GROUPS_HEADER: &str = "x-toolgate-groups";

async fn prepare(
    record: &mut Recording,
    request: HttpRequest,
    api: Api,
) -> Result<Prepared, Error> {
    // 1. Let it in, and read it.
    let mut arrival = admit(record, request).await?;
    let (engine, headers, received) = (&arrival.engine, &arrival.parts.headers, Instant::now());
    let body = body::decode(
        std::mem::take(&mut arrival.body),
        headers,
        &engine.config.server,
        &mut arrival.admission,
    )
    .await?;
    record.trace_body(Side::ClientIn, &body);

    // 2. Parse it, less any catalogue that is already known.
    let mut catalog = None;
    let request = Request::parse(api, body, |text| {
        catalog = engine.catalogs.recognise(api, text);
        catalog.as_ref().map(|known| known.raw.bytes().len())
    })?;
    let mut asked = Asked::new(engine, request, catalog);
    record.model = asked.request.model().chars().take(128).collect();
    record.group = Some(asked.group.clone());
    if api != Api::Chat && asked.group.tool_format != ToolFormat::Native {
        let (group, format) = (&asked.group.name, asked.group.tool_format.as_str());
        let advice =
            "which works only on /v1/chat/completions; use that API, or tool_format: native";
        return Err(Error::BadRequest(format!(
            "model group {group:?} has tool_format: {format}, {advice}"
        )));
    }

    // 3. Recall its conversation and its caller.
    let (gateway, identity) = (&record.gateway, Identity::of(headers));
    let conversation = identity.conversation(
        &asked.request,
        &asked.history,
        asked.outline.opening_query(),
    );
    let recalled = gateway.store.recall(&conversation, &identity.caller).await;

    // 4. Take in what its headers and the feedback loop say.
    let bad_header = |name: &str, error: String| Error::BadRequest(format!("{name}: {error}"));
    let requested = text_of(headers, LEVEL_HEADER)
        .map(|level| level.parse::<Level>())
        .transpose();
    let requested = requested.map_err(|error| bad_header(LEVEL_HEADER, error.to_string()))?;
    asked.levels = Levels {
        requested,
        ceiling: gateway.feedback.standing(&asked.group).ceiling,
    };
    if let Some(groups) = text_of(headers, GROUPS_HEADER) {
        asked.picked_groups = engine
            .pick_groups(&groups)
            .map_err(|error| bad_header(GROUPS_HEADER, error))?;
    }

    // 5. Run the stages. The exchange then sends the result, and makes the reply.
    let plan = Plan::new(engine, asked, &recalled).await;
    if let Some(catalog) = plan
        .tools
        .as_ref()
        .map(|tools| &tools.compiled.catalog)
        .filter(|it| !recalled.caller.knows(it))
    {
        gateway
            .store
            .update_caller(identity.caller, |caller| caller.note_catalog(catalog));
    }
    Ok(Prepared {
        arrival,
        plan,
        identity,
        conversation,
        received,
    })
}

fn text_of(headers: &HeaderMap, name: &str) -> Option<String> {
    Some(
        String::from_utf8_lossy(headers.get(name)?.as_bytes())
            .trim()
            .to_owned(),
    )
    .filter(|text| !text.is_empty())
}
