//! Plays a conversation through the gateway's planner, against a stand-in model that always knows its next call and
//! searches for that tool by name if it has not been offered.

use std::sync::Arc;

use anyhow::ensure;
use bytes::Bytes;
use serde_json::json;
use toolgate_config::Level;
use toolgate_wire::{Api, Hidden, Interception, Json, Reply, Request};

use super::rows::has_role;
use crate::{
    catalog::tokens,
    disclosure::{Desk, find_tools_name},
    engine::Engine,
    plan::{Asked, Place, Plan, Reason},
    state::{Exchange, Mark, Recalled},
    telemetry::Component,
};

/// The real pipeline, at one level.
#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub engine: &'a Engine,
    pub model: &'a str,
    pub level: Level,
}

pub(super) fn said(role: &str, text: &str) -> Json {
    Json::of(&json!({"role": role, "content": text}))
}

/// An assistant message that calls one tool.
pub(super) fn calling(id: &str, tool: &str, arguments: &str) -> Json {
    let call =
        json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}});
    Json::of(&json!({"role": "assistant", "content": null, "tool_calls": [call]}))
}

impl Planner<'_> {
    /// A client's request.
    pub(super) fn body(&self, api: Api, tools: &Json, messages: &[Json]) -> Json {
        let history = (
            if api == Api::Responses {
                "input"
            } else {
                "messages"
            },
            Json::array(messages),
        );
        Json::object([
            ("model", Json::of(self.model)),
            ("tools", tools.clone()),
            history,
        ])
    }

    pub(super) async fn plan(
        &self,
        api: Api,
        body: Json,
        recalled: &Recalled,
    ) -> anyhow::Result<Plan> {
        let mut catalog = None;
        let request = Request::parse(api, body.bytes().clone(), |text| {
            catalog = self.engine.catalogs.recognise(api, text);
            catalog.as_ref().map(|known| known.raw.bytes().len())
        })?;
        let mut asked = Asked::new(self.engine, request, catalog);
        asked.levels.requested = Some(self.level);
        let plan = Plan::new(self.engine, asked, recalled).await;
        let is_ranked = !plan.failed_open.contains(&Component::Embedder);
        ensure!(
            is_ranked,
            "the embedding model failed, so the figures would be those of ranking by words"
        );
        Ok(plan)
    }
}

/// Whether the model has the definition of a tool.
pub(super) fn is_offered(plan: &Plan, name: &str) -> bool {
    let Some(tools) = &plan.tools else {
        return true;
    };
    tools
        .compiled
        .catalog
        .position(name)
        .is_none_or(|tool| tools.offer.place(tool) != Place::Hidden)
}

/// What `find_tools` answers when it is asked for `names`; `None` if the model was given no such tool.
pub(super) async fn search(plan: &Plan, names: &[&str]) -> Option<(String, Vec<usize>)> {
    let tools = plan
        .tools
        .as_ref()
        .filter(|tools| tools.find_tools().is_some())?;
    let desk = Desk {
        compiled: &tools.compiled,
        embedder: None,
        wraps: tools.has_call_tool(),
    };
    Some(desk.find(&json!({"names": names}).to_string()).await)
}

/// One conversation of a caller that is new to the gateway.
pub(super) struct Replay<'a> {
    planner: Planner<'a>,
    tools: &'a Json,
    recalled: Recalled,
    /// Every request that went upstream, hidden rounds included.
    pub sent: Vec<Bytes>,
    pub searches: usize,
    /// The tokens of the search results that the conversation holds.
    pub found_tokens: u32,
}

impl<'a> Replay<'a> {
    pub(super) fn new(planner: Planner<'a>, tools: &'a Json) -> Replay<'a> {
        Replay {
            planner,
            tools,
            recalled: Recalled::default(),
            sent: Vec::new(),
            searches: 0,
            found_tokens: 0,
        }
    }

    /// Plans the request that has these messages.
    pub(super) async fn plan(&self, messages: &[Json]) -> anyhow::Result<Plan> {
        self.planner
            .plan(
                Api::Chat,
                self.planner.body(Api::Chat, self.tools, messages),
                &self.recalled,
            )
            .await
    }

    /// Makes the request that led to each assistant message.
    pub(super) async fn play(&mut self, messages: &[Json]) -> anyhow::Result<()> {
        for (history, reply) in requests(messages) {
            let mut plan = self.plan(history).await?;
            self.sent.push(plan.outgoing(&Hidden::default()).body);
            let calls: Vec<Json> = reply
                .get("tool_calls")
                .unwrap_or(Json::literal("null"))
                .items()
                .collect();
            let names: Vec<String> = calls
                .iter()
                .filter_map(|call| call.get("function")?.string("name"))
                .collect();
            let missing: Vec<&str> = names
                .iter()
                .map(String::as_str)
                .filter(|name| !is_offered(&plan, name))
                .collect();
            if let Some((hidden, found)) = self.hidden_round(&mut plan, &missing).await {
                self.sent.push(plan.outgoing(&hidden).body);
                let first_call = calls.first().and_then(|call| call.string("id"));
                plan.conversation.add_exchange(Exchange {
                    anchor: plan.outline.end,
                    mark: Mark {
                        first_call,
                        ..Mark::default()
                    },
                    hidden,
                    found,
                });
            }
            self.recalled.conversation = Some(Arc::new(plan.conversation));
        }
        Ok(())
    }

    /// The round in which the model searches for `missing`, and the tools that it finds.
    async fn hidden_round(
        &mut self,
        plan: &mut Plan,
        missing: &[&str],
    ) -> Option<(Hidden, Vec<String>)> {
        let tools = plan.tools.clone().filter(|_| !missing.is_empty())?;
        let (answer, found) = search(plan, missing).await?;
        self.searches += 1;
        self.found_tokens = self.found_tokens.saturating_add(tokens(&answer));

        let (id, arguments) = (
            format!("find_{}", self.searches),
            json!({"names": missing}).to_string(),
        );
        let message = calling(&id, &find_tools_name(&tools.compiled.catalog), &arguments);
        let choice = Json::object([
            ("message", message),
            ("finish_reason", Json::of("tool_calls")),
        ]);
        let hold_all = Interception {
            holds: Arc::new(|_| true),
            text_calls: None,
            echoed: Vec::new(),
        };
        let mut reply = Reply::new(Api::Chat, false, Some(hold_all));
        reply.body(Json::object([("choices", Json::array([&choice]))]).bytes());
        let (round, mut hidden) = (reply.end_round(&mut Vec::new()), Hidden::default());
        hidden.push_round(Api::Chat, &round, &[(round.held.first()?, answer)], None);

        if !tools.delivery.describes_late_tools() {
            for &tool in found.iter().filter(|&&tool| !tools.offer.is_listed(tool)) {
                plan.append(tool, Reason::Searched);
            }
            plan.respect_tool_limit();
        }
        Some((
            hidden,
            found
                .iter()
                .map(|&tool| tools.compiled.name(tool).to_owned())
                .collect(),
        ))
    }
}

/// Each assistant message, with the history that the client sent to get it.
pub(super) fn requests(messages: &[Json]) -> impl Iterator<Item = (&[Json], &Json)> {
    let replies = messages
        .iter()
        .enumerate()
        .filter(|(_, message)| has_role(message, "assistant"));
    replies.filter_map(|(at, reply)| {
        Some((
            messages.get(..at).filter(|history| !history.is_empty())?,
            reply,
        ))
    })
}
