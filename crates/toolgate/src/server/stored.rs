//! The routes under a stored response's id. They name no model, and the provider may hold the
//! response as several rounds, with our own tools in them.
//!
//! While we remember those rounds they are one response. `GET` joins them into the reply that the
//! client got, with the last round's `usage` and the `tools` that were sent. `input_items` lists the
//! first round's input, and `DELETE` removes every round.

use std::{collections::HashSet, sync::Arc};

use axum::http::{Method, StatusCode, header};
use toolgate_config::Provider;
use toolgate_wire::{Api, Json};

use super::{
    Access, Arrival, Error, identity, paced,
    relay::{self, Answer},
    upstream_response,
};
use crate::{
    store::{Served, Store},
    upstream::{self, Received},
};

/// The id in a path, and what follows it.
pub(super) fn id_in(path: &str) -> Option<(&str, &str)> {
    let rest = path.strip_prefix("/v1/responses/")?;
    let (id, action) = rest.split_once('/').unwrap_or((rest, ""));
    (!matches!(id, "" | "compact" | "input_tokens")).then_some((id, action))
}

/// `default` is the provider of a request that names no model.
pub(super) async fn answer(
    store: &Store,
    arrival: Arrival,
    default: &Arc<Provider>,
    (id, action): (&str, &str),
) -> Result<Answer, Error> {
    let served = store.served(&identity(&arrival.parts.headers), id).await;
    let engine = arrival.engine.clone();
    let named = |it: &Served| {
        engine
            .config
            .providers
            .iter()
            .find(|p| p.name == it.provider)
    };
    let Some((provider, served)) = served.as_ref().and_then(|it| Some((named(it)?, it))) else {
        return ask_each(arrival, default).await;
    };
    let stored = Stored {
        arrival: &arrival,
        provider,
        served,
        id,
    };
    let is_plain = served.own_tools.is_empty() && served.rounds.len() <= 1;
    let query = arrival.parts.uri.query().unwrap_or_default();
    let is_streamed = query.split('&').any(|pair| pair == "stream=true");
    let read = match (&arrival.parts.method, action) {
        _ if is_plain || is_streamed => None,
        (&Method::GET, "") => Some(stored.retrieve().await?),
        (&Method::GET, "input_items") => Some(stored.input_items().await?),
        (&Method::DELETE, "") => Some(stored.delete().await?),
        _ => None,
    };
    let Some(Read { head, body }) = read else {
        let target = Access::named(&arrival, provider).target(Api::Responses);
        return relay::forward(provider, &target, arrival.body.clone(), arrival).await;
    };
    let response = upstream_response(head.status, &head.headers);
    Ok(Answer::Ready(
        response.map(|_| paced::whole(body, arrival.admission)),
    ))
}

/// With no record of the response, the first provider that knows its id has it.
async fn ask_each(arrival: Arrival, default: &Arc<Provider>) -> Result<Answer, Error> {
    let ask = async |provider: &Provider| {
        let target = Access::unnamed(&arrival, provider, Api::Responses).target(Api::Responses);
        upstream::send(
            &arrival.engine.clients,
            provider,
            &target,
            arrival.body.clone(),
        )
        .await
    };
    let mut answer = ask(default).await?;
    for provider in &arrival.destinations(Api::Responses).providers {
        if answer.status == StatusCode::NOT_FOUND
            && provider.name != default.name
            && let Ok(other) = ask(provider).await
            && other.status.is_success()
        {
            answer = other;
        }
    }
    Ok(Answer::Relayed(Box::new(answer), arrival.admission))
}

/// A response that the provider holds in another form than the client got.
struct Stored<'a> {
    arrival: &'a Arrival,
    provider: &'a Provider,
    served: &'a Served,
    /// The id that the client knows it by.
    id: &'a str,
}

/// A provider's answer, read whole.
struct Read {
    head: Received,
    body: bytes::Bytes,
}

impl Read {
    /// The body, unless it is an error.
    fn object(&self) -> Option<Json> {
        let json = Json::parse(self.body.clone()).ok();
        json.filter(|json| self.head.status.is_success() && json.is_object())
    }

    fn with_body(self, body: &Json) -> Read {
        Read {
            body: body.bytes().clone(),
            ..self
        }
    }
}

impl Stored<'_> {
    /// The client's request, about one round.
    async fn ask(&self, round: &str) -> Result<Read, Error> {
        let (arrival, provider) = (self.arrival, self.provider);
        let mut target = Access::named(arrival, provider).target(Api::Responses);
        let route = |id: &str| format!("/responses/{id}");
        target.url = target.url.replacen(&route(self.id), &route(round), 1);
        target.headers.remove(header::ACCEPT_ENCODING);
        let sending = upstream::send(
            &arrival.engine.clients,
            provider,
            &target,
            arrival.body.clone(),
        );
        let mut head = sending.await?;
        let body = head
            .whole_decoded(arrival.engine.config.server.max_body_size)
            .await?;
        Ok(Read { head, body })
    }

    /// The last round, and those before it.
    fn rounds(&self) -> (&str, &[String]) {
        let rounds = self.served.rounds.split_last();
        rounds.map_or((self.id, &[]), |(last, earlier)| (last, earlier))
    }

    async fn retrieve(&self) -> Result<Read, Error> {
        let (last, earlier) = self.rounds();
        let mut output = Vec::new();
        for round in earlier {
            let read = self.ask(round).await?;
            let Some(response) = read.object() else {
                return Ok(read);
            };
            // We answered every call of a round that another followed.
            let items = response.get("output");
            output.extend(
                items
                    .iter()
                    .flat_map(Json::items)
                    .filter(|it| !it.has_type("function_call")),
            );
        }
        let read = self.ask(last).await?;
        let Some(mut response) = read.object() else {
            return Ok(read);
        };
        let [items, tools] = response.pick(["output", "tools"]);
        output.extend(
            items
                .iter()
                .flat_map(Json::items)
                .filter_map(|it| self.as_delivered(it)),
        );
        if let Some(tools) = tools {
            let tools: Vec<Json> = tools.items().filter(|it| !self.is_own(it)).collect();
            response = response.with("tools", Json::array(&tools));
        }
        let response = response.with("output", Json::array(&output));
        Ok(read.with_body(&response.with("id", Json::of(self.id))))
    }

    /// Whether a tool, or the tool of a call, is one of ours.
    fn is_own(&self, named: &Json) -> bool {
        let name = named.string("name");
        name.is_some_and(|name| self.served.own_tools.contains(&name))
    }

    /// An item of the last round as the client got it, if it did.
    fn as_delivered(&self, item: Json) -> Option<Json> {
        let id = item.string("call_id");
        let Some(call) = self
            .served
            .calls
            .iter()
            .find(|it| Some(&it.call_id) == id.as_ref())
        else {
            return (!self.is_own(&item)).then_some(item);
        };
        let item = item
            .with("name", Json::of(&call.name))
            .with("arguments", Json::of(&call.arguments));
        Some(match &call.namespace {
            Some(namespace) => item.with("namespace", Json::of(namespace)),
            None => item.without("namespace"),
        })
    }

    /// The first round's input is the client's, but for our searches and wrappers of earlier turns.
    async fn input_items(&self) -> Result<Read, Error> {
        let read = self
            .ask(self.served.rounds.first().map_or(self.id, String::as_str))
            .await?;
        let Some((list, data)) = read
            .object()
            .and_then(|it| Some((it.clone(), it.get("data")?)))
        else {
            return Ok(read);
        };
        let (mut items, mut searches) = (Vec::new(), HashSet::new());
        for item in data.items() {
            if !self.is_own(&item) {
                items.push(item);
            } else if let Some(call) = unwrapped(&item) {
                items.push(call);
            } else {
                searches.extend(item.string("call_id"));
            }
        }
        items.retain(|item| {
            item.string("call_id")
                .is_none_or(|id| !searches.contains(&id))
        });
        Ok(read.with_body(&list.with("data", Json::array(&items))))
    }

    async fn delete(&self) -> Result<Read, Error> {
        let (last, earlier) = self.rounds();
        for round in earlier {
            let read = self.ask(round).await?;
            // One that is gone may have been deleted by an attempt that then failed.
            if !read.head.status.is_success() && read.head.status != StatusCode::NOT_FOUND {
                return Ok(read);
            }
        }
        let read = self.ask(last).await?;
        Ok(match read.object() {
            Some(deleted) => read.with_body(&deleted.with("id", Json::of(self.id))),
            None => read,
        })
    }
}

/// A `call_tool` item as a call to the tool that it names.
fn unwrapped(item: &Json) -> Option<Json> {
    let wrapper = Json::parse(item.string("arguments")?).ok()?;
    let (name, arguments) = wrapper.get("name").zip(wrapper.get("arguments"))?;
    let arguments = Json::of(&arguments.as_str().unwrap_or(arguments.text()));
    Some(item.with("name", name).with("arguments", arguments))
}
