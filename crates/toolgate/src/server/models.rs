//! `/v1/models`, merged over the providers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use axum::{
    extract::{Query, Request, State},
    http::{StatusCode, header},
    response::Response,
};
use bytes::Bytes;
use futures_util::future::join_all;
use serde::Deserialize;
use toolgate_config::{Provider, ToolFormat, UpstreamApi};
use toolgate_wire::{Api, Json, translate::model_entry};

use super::{
    Access, Arrival, Error, OpenRequest, admit, dialect, json_response, paced,
    relay::{self, Answer},
};
use crate::{
    runtime::Gateway,
    upstream::{self, Target},
};

/// One slow provider must not hold up the list of the others.
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

/// At Anthropic's 20 models to a page, far more than any provider has.
const MAX_PAGES: usize = 100;

/// The page that a client asks for, in Anthropic's terms. With none, it gets all the models.
#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
    after_id: Option<String>,
    before_id: Option<String>,
}

impl Page {
    const KEYS: [&str; 3] = ["limit", "after_id", "before_id"];

    fn of(&self, models: &[Json]) -> Result<Json, Error> {
        let place = |id: &String| {
            let place = models
                .iter()
                .position(|it| it.string("id").as_ref() == Some(id));
            place.ok_or(Error::BadRequest(
                "after_id or before_id names no listed model".into(),
            ))
        };
        let start = self
            .after_id
            .as_ref()
            .map(place)
            .transpose()?
            .map_or(0, |it| it + 1);
        let end = self.before_id.as_ref().map(place).transpose()?;
        let all = models
            .get(start..end.unwrap_or(models.len()))
            .unwrap_or_default();
        let size = self.limit.unwrap_or(usize::MAX).max(1).min(all.len());
        let page = match end {
            Some(_) => &all[all.len() - size..],
            None => &all[..size],
        };
        let id = |model: Option<&Json>| Json::of(&model.and_then(|it| it.string("id")));
        Ok(Json::object([
            ("object", Json::of("list")),
            ("data", Json::array(page)),
            ("has_more", Json::of(&(size < all.len()))),
            ("first_id", id(page.first())),
            ("last_id", id(page.last())),
        ]))
    }
}

const DRY_RUN_LIST: &str = r#"{"object":"list","data":[{"id":"dry-run","object":"model","created":0,"owned_by":"toolgate"}]}"#;

pub(super) async fn handle(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let (api, mut open) = (dialect(&request), OpenRequest::new(gateway, &request, None));
    let result = merged(&mut open, request, api).await;
    relay::respond(open, api, result)
}

async fn merged(open: &mut OpenRequest, request: Request, api: Api) -> Result<Answer, Error> {
    let arrival = admit(open, request).await?;
    let providers = &arrival.destinations(api).providers;
    let Some(first) = providers.first().cloned() else {
        return Ok(Answer::Ready(json_response(StatusCode::OK, DRY_RUN_LIST)));
    };
    if providers.len() > 1 || is_translated(&arrival, &first, api) {
        let Query(page) = Query::<Page>::try_from_uri(&arrival.parts.uri)
            .map_err(|error| Error::BadRequest(error.body_text()))?;
        let lists: Vec<Vec<Json>> = join_all(providers.iter().map(|it| list(&arrival, it, api)))
            .await
            .into_iter()
            .flatten()
            .collect();
        if !lists.is_empty() {
            let mut seen = HashSet::new();
            let models: Vec<Json> = lists
                .into_iter()
                .flatten()
                .filter(|model| seen.insert(model.string("id")))
                .collect();
            let body = page.of(&models)?;
            return Ok(Answer::Ready(json_response(
                StatusCode::OK,
                paced::whole(body.bytes().clone(), arrival.admission),
            )));
        }
    }
    // With one provider, or when all fail, the first one's own answer says the most.
    let target = target(&arrival, &first, api);
    relay::forward(&first, &target, Bytes::new(), arrival).await
}

/// Whether a client of `api` needs the provider's models in another shape than it has them.
pub(super) fn is_translated(arrival: &Arrival, provider: &Provider, api: Api) -> bool {
    let has_text_format = arrival.destinations(api).groups().iter().any(|group| {
        let is_served = group
            .provider
            .as_ref()
            .is_some_and(|it| it.name == provider.name);
        is_served && group.tool_format != ToolFormat::Native
    });
    api == Api::Messages && (provider.api == UpstreamApi::Chat || has_text_format)
}

/// One model for a Messages client. It is taken from the list, since many Chat servers have no
/// route for one.
pub(super) async fn translated(
    arrival: &Arrival,
    provider: &Provider,
    id: &str,
) -> Result<Answer, Error> {
    let mut models = list(arrival, provider, Api::Messages)
        .await
        .into_iter()
        .flatten();
    let Some(model) = models.find(|model| model.string("id").as_deref() == Some(id)) else {
        return Err(Error::NotFound("the provider lists no such model".into()));
    };
    Ok(Answer::Ready(json_response(
        StatusCode::OK,
        model.bytes().clone(),
    )))
}

fn target(arrival: &Arrival, provider: &Provider, api: Api) -> Target {
    let access = Access::unnamed(arrival, provider, api);
    match is_translated(arrival, provider, api) {
        true => access.translated_target("/models"),
        false => access.target(api),
    }
}

fn for_messages(model: &Json) -> Json {
    // The formatter fails past the year 9999, which is where milliseconds would lead.
    const LAST_SECOND: u64 = 253_402_300_799;
    let created = model.get("created").and_then(|it| it.as_u64());
    let created = Duration::from_secs(created.filter(|it| *it <= LAST_SECOND).unwrap_or(0));
    let created = humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + created);
    model_entry(model, &created.to_string())
}

/// A provider's models, from as many of its pages as it gives in time.
async fn list(arrival: &Arrival, provider: &Provider, api: Api) -> Option<Vec<Json>> {
    let mut models = None;
    let fetching = fetch_pages(arrival, provider, api, &mut models);
    drop(tokio::time::timeout(LIST_TIMEOUT, fetching).await);
    if models.is_none() {
        tracing::warn!(
            provider = provider.name,
            "a provider gave no list of models"
        );
    }
    if is_translated(arrival, provider, api) {
        return models.map(|models| models.iter().map(for_messages).collect());
    }
    models
}

async fn fetch_pages(
    arrival: &Arrival,
    provider: &Provider,
    api: Api,
    models: &mut Option<Vec<Json>>,
) -> Option<()> {
    let mut target = target(arrival, provider, api);
    target.headers.remove(header::ACCEPT_ENCODING);
    // The client's page is one of the merged list, and means nothing to a provider.
    let asked = reqwest::Url::parse(&target.url).ok()?;
    let mut first = asked.clone();
    first.set_query(None);
    for (key, value) in asked
        .query_pairs()
        .filter(|(key, _)| !Page::KEYS.contains(&&**key))
    {
        first.query_pairs_mut().append_pair(&key, &value);
    }
    let (mut url, mut room) = (first.clone(), arrival.engine.config.server.max_body_size);
    for _ in 0..MAX_PAGES {
        target.url = url.into();
        let sent = upstream::send(&arrival.engine.clients, provider, &target, Bytes::new()).await;
        let mut received = sent.ok().filter(|it| it.status.is_success())?;
        let body = received.whole(room).await.ok()?;
        room -= body.len();
        let body = Json::parse(body).ok()?;
        let [data, has_more] = body.pick(["data", "has_more"]);
        let page = Some(data.unwrap_or(body.clone())).filter(Json::is_array)?;
        models.get_or_insert_default().extend(page.items());

        url = first.clone();
        url.query_pairs_mut()
            .append_pair("after_id", &body.string("last_id")?);
        if !has_more?.is_true() || url.as_str() == target.url {
            break;
        }
    }
    Some(())
}
