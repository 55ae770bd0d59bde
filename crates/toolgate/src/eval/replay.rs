//! Plays a conversation through the gateway's planner, against a stand-in model that always knows
//! its next call and searches for that tool by name if it has not been offered.

use std::sync::Arc;

use anyhow::ensure;
use serde_json::json;
use toolgate_bill::Prompt;
use toolgate_config::Level;
use toolgate_wire::{Api, Hidden, Interception, Json, Reply, Round};

use super::rows::has_role;
use crate::{
    pipeline::{
        Component, Place, Plan, Replied, conversation,
        own_tools::{self, OwnTool},
        render, tokens,
    },
    runtime::Engine,
    store::{Identity, Recalled},
};

/// The real pipeline, at one level.
#[derive(Clone, Copy)]
pub(super) struct Player<'a> {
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

impl Player<'_> {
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

    /// Plans a request that follows `last`, or opens a conversation.
    pub(super) async fn plan(
        &self,
        api: Api,
        body: Json,
        last: Option<&Recalled>,
    ) -> anyhow::Result<Plan> {
        let planner = &self.engine.planner;
        let mut client = planner.read(api, body.bytes().clone(), Identity::default())?;
        client.level = Some(self.level);
        let plan = planner
            .plan(client, last.unwrap_or(&Recalled::default()))
            .await;
        let is_ranked = !plan.failed_open.contains(&Component::Embedder);
        ensure!(
            is_ranked,
            "the embedding model failed, so the figures would be those of ranking by words"
        );
        Ok(plan)
    }
}

/// Whether the model has the definition of a tool, whole or short.
pub(super) fn is_offered(plan: &Plan, name: &str) -> bool {
    let Some(tools) = &plan.tools else {
        return true;
    };
    tools
        .compiled
        .catalogue
        .position(name)
        .is_none_or(|tool| tools.offer.place(tool) != Place::Hidden)
}

/// Whether a call to a tool takes a hidden round first.
pub(super) fn takes_round(plan: &Plan, name: &str) -> bool {
    plan.tools.as_ref().is_some_and(|tools| {
        let tool = tools.catalogue().position(name);
        tool.is_some_and(|tool| tools.takes_round(tool))
    })
}

/// What `find_tools` answers when it is asked for `names`; `None` if the model was given no such
/// tool.
pub(super) async fn search(plan: &Plan, names: &[&str]) -> Option<(String, Vec<usize>)> {
    let tools = plan.tools.as_ref().filter(|tools| tools.searches())?;
    Some(own_tools::find(tools, &json!({"names": names}).to_string(), &[]).await)
}

/// One conversation of a caller that is new to the gateway.
pub(super) struct Replay<'a> {
    player: Player<'a>,
    tools: &'a Json,
    recalled: Recalled,
    /// Every request that went upstream, hidden rounds included.
    pub sent: Vec<Prompt>,
    pub searches: usize,
    /// The tokens of the search results that the conversation holds.
    pub found_tokens: u32,
}

impl<'a> Replay<'a> {
    pub(super) fn new(player: Player<'a>, tools: &'a Json) -> Replay<'a> {
        Replay {
            player,
            tools,
            recalled: Recalled::default(),
            sent: Vec::new(),
            searches: 0,
            found_tokens: 0,
        }
    }

    /// Plans the request that has these messages.
    pub(super) async fn plan(&self, messages: &[Json]) -> anyhow::Result<Plan> {
        self.player
            .plan(
                Api::Chat,
                self.player.body(Api::Chat, self.tools, messages),
                Some(&self.recalled),
            )
            .await
    }

    /// Makes the request that led to each assistant message.
    pub(super) async fn play(&mut self, messages: &[Json]) -> anyhow::Result<()> {
        for (history, reply) in requests(messages) {
            let mut plan = self.plan(history).await?;
            self.sent
                .push(render::outgoing(&plan, &Hidden::default()).prompt);
            let calls = round_of(reply).held;
            let names = calls.iter().map(|call| call.name.as_str());
            let missing: Vec<&str> = names.filter(|name| takes_round(&plan, name)).collect();
            let mut replied = Replied {
                calls: calls.clone(),
                ..Replied::default()
            };
            if let Some((hidden, found)) = self.hidden_round(&plan, &missing).await {
                plan = plan.with_found(&found).unwrap_or(plan);
                self.sent.push(render::outgoing(&plan, &hidden).prompt);
                (replied.hidden, replied.found) = (hidden, found);
            }
            if let Some((_, record)) = conversation::commit(&plan, Some(&replied)).records.pop() {
                self.recalled.branches = record.branches;
            }
        }
        Ok(())
    }

    /// The round in which the model searches for `missing`, and the tools that it finds.
    async fn hidden_round(
        &mut self,
        plan: &Plan,
        missing: &[&str],
    ) -> Option<(Hidden, Vec<usize>)> {
        let tools = plan.tools.as_ref().filter(|_| !missing.is_empty())?;
        let (answer, found) = search(plan, missing).await?;
        self.searches += 1;
        self.found_tokens = self.found_tokens.saturating_add(tokens(&answer));

        let (id, arguments) = (
            format!("find_{}", self.searches),
            json!({"names": missing}).to_string(),
        );
        let message = calling(
            &id,
            &OwnTool::Find.name(&tools.compiled.catalogue),
            &arguments,
        );
        let (round, mut hidden) = (round_of(&message), Hidden::default());
        hidden.push_round(Api::Chat, &round, &[(round.held.first()?, answer)], None);

        Some((hidden, found))
    }
}

/// The round in which the model says `message`, with all its calls held.
fn round_of(message: &Json) -> Round {
    let choice = Json::object([
        ("message", message.clone()),
        ("finish_reason", Json::of("stop")),
    ]);
    let hold_all = Interception {
        holds: Arc::new(|_| true),
        text_calls: None,
        owes_call: false,
        may_be_verbatim: false,
        echoed: Vec::new(),
        sums_usage: false,
    };
    let mut reply = Reply::new(Api::Chat, false, Some(hold_all));
    reply.body(Json::object([("choices", Json::array([&choice]))]).bytes());
    reply.end_round(&mut Vec::new())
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
