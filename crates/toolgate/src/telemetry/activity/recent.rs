//! The latest requests, with where each tool went and why.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::Serialize;
use serde_json::{Value, json};
use toolgate_config::{Group, Level};
use toolgate_decide::{Routing, Verdict, Why};
use toolgate_wire::{Api, Usage};

use super::costs::{ToolSizes, short_name};
use crate::{
    pipeline::{CacheBreak, Component, Offer, Place, Reason, StageSavings},
    rounds::{CallCheck, Outcome, Retry},
};

const MAX_REQUESTS: usize = 100;
const MAX_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 64;

#[derive(Default)]
pub(super) struct Recent {
    requests: VecDeque<Arc<PastRequest>>,
    weight: usize,
    count: u64,
}

/// A request that has ended.
pub struct PastRequest {
    /// Its place among this process's requests. Clients choose ids, which may repeat.
    pub number: u64,
    id: String,
    ended: SystemTime,
    duration: Duration,
    api: Api,
    model: String,
    group: Option<Arc<Group>>,
    level: Level,
    status: u16,
    /// Only the code, since the message may quote the request.
    error: Option<&'static str>,
    tools: Option<PastTools>,
    routing: Option<Routing>,
    calls: Vec<(String, CallCheck)>,
    verdicts: Vec<Verdict>,
    hidden_rounds: u32,
    hidden_tokens: u64,
    usage: Usage,
    retries: Vec<Retry>,
    failed_open: Vec<Component>,
    cache_breaks: Vec<CacheBreak>,
}

struct PastTools {
    sizes: Arc<ToolSizes>,
    offer: Offer,
    tokens_received: u32,
    tokens_sent: u32,
    stages: StageSavings,
}

/// What routing made of one group, in words.
#[derive(Serialize)]
pub struct RoutingVerdict<'a> {
    group: &'a str,
    kept: bool,
    why: String,
}

impl RoutingVerdict<'_> {
    /// The groups that have a tool in the request.
    pub fn list(routing: Option<&Routing>) -> Vec<RoutingVerdict<'_>> {
        let verdicts = routing
            .into_iter()
            .flat_map(Routing::verdicts)
            .filter(|it| it.why != Why::NoTools);
        verdicts
            .map(|it| RoutingVerdict {
                group: &it.name,
                kept: it.kept,
                why: it.why.to_string(),
            })
            .collect()
    }
}

impl PastTools {
    fn of(outcome: &Outcome, sizes: Arc<ToolSizes>) -> Option<PastTools> {
        let (plan, tally) = (outcome.plan.as_ref()?, outcome.tally()?);
        let mut offer = plan.tools.as_ref()?.offer.clone();
        for &tool in outcome.replied.iter().flat_map(|replied| &replied.found) {
            offer.add(
                tool,
                Place::Found,
                plan.current_turn(),
                Reason::Searched,
                None,
            );
        }
        Some(PastTools {
            sizes,
            offer,
            tokens_received: tally.tokens_received,
            tokens_sent: tally.tokens_sent,
            stages: tally.stages,
        })
    }
}

impl Recent {
    pub fn push(&mut self, api: Api, outcome: &Outcome, sizes: Option<Arc<ToolSizes>>) {
        self.count += 1;
        let tools = sizes.and_then(|sizes| PastTools::of(outcome, sizes));
        let request = PastRequest {
            number: self.count,
            id: outcome.id.clone(),
            ended: SystemTime::now(),
            duration: outcome.started.elapsed(),
            api,
            model: outcome.model.clone(),
            group: outcome.group.clone(),
            level: outcome.level(),
            status: outcome.status,
            error: outcome.error.as_ref().map(|(code, _)| *code),
            tools,
            routing: outcome.routing().cloned(),
            calls: outcome
                .calls
                .iter()
                .take(MAX_CALLS)
                .map(|(name, it)| (short_name(name).to_owned(), *it))
                .collect(),
            verdicts: outcome.verdicts.iter().take(MAX_CALLS).copied().collect(),
            hidden_rounds: outcome.hidden_rounds,
            hidden_tokens: outcome.hidden_tokens,
            usage: outcome.usage,
            retries: outcome.retries.clone(),
            failed_open: outcome.failed_open.clone(),
            cache_breaks: outcome
                .plan
                .iter()
                .flat_map(|plan| plan.cache_breaks.clone())
                .collect(),
        };
        self.weight += request.weight();
        while (self.requests.len() >= MAX_REQUESTS || self.weight > MAX_BYTES)
            && let Some(oldest) = self.requests.pop_front()
        {
            self.weight -= oldest.weight();
        }
        self.requests.push_back(Arc::new(request));
    }

    pub fn newest_first(&self) -> Vec<Arc<PastRequest>> {
        self.requests.iter().rev().cloned().collect()
    }
}

impl PastRequest {
    /// The memory that grows with the catalogue. The sizes counts in full, since this may be its last holder.
    fn weight(&self) -> usize {
        self.tools.as_ref().map_or(0, |tools| {
            tools.sizes.weight + size_of_val(tools.offer.slots.as_slice())
        })
    }

    /// A line of the list.
    pub fn summary(&self) -> Value {
        let count = |places: &[Place]| {
            self.tools
                .iter()
                .flat_map(|tools| &tools.offer.slots)
                .filter(|slot| places.contains(&slot.place))
                .count()
        };
        let (received, sent) = self
            .tools
            .as_ref()
            .map_or((0, 0), |tools| (tools.tokens_received, tools.tokens_sent));
        json!({
            "number": self.number,
            "id": self.id,
            "time": self.ended.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs(),
            "duration_ms": self.duration.as_millis() as u64,
            "api": self.api.as_str(),
            "model": self.model,
            "group": self.group.as_ref().map(|group| &group.name),
            "level": self.level,
            "status": self.status,
            "error": self.error,
            "tools_sent": count(&[Place::Opening]),
            "tools_loaded": count(&[Place::Appended, Place::Late, Place::Found]),
            "tools_hidden": count(&[Place::Hidden]),
            "tokens_received": received,
            "tokens_sent": sent,
            "hidden_rounds": self.hidden_rounds,
            "hidden_tokens": self.hidden_tokens,
            "tokens_saved": (i64::from(received) - i64::from(sent)).saturating_sub_unsigned(self.hidden_tokens),
            "prompt_tokens": self.usage.input,
            "cached_tokens": self.usage.cached,
        })
    }

    /// The summary, with every tool and verdict.
    pub fn detail(&self) -> Value {
        let tools = self
            .tools
            .iter()
            .flat_map(|tools| tools.sizes.rows.iter().zip(&tools.offer.slots));
        let tools = tools.map(|(row, slot)| {
            json!({
                "name": row.name,
                "place": slot.place,
                "reason": slot.reason,
                "turn": slot.turn,
                "score": slot.score,
                "tokens": row.tokens,
                "compressed_tokens": row.compressed_tokens,
            })
        });
        let mut detail = self.summary();
        detail["tools"] = tools.collect();
        detail["stages"] = self
            .tools
            .as_ref()
            .map_or(json!([]), |tools| tools.stages.to_json());
        detail["routing"] = json!(RoutingVerdict::list(self.routing.as_ref()));
        detail["calls"] = self
            .calls
            .iter()
            .map(|(name, it)| json!({"name": name, "check": it.as_str()}))
            .collect();
        detail["triage"] = json!(self.verdicts);
        detail["retries"] = self.retries.iter().map(|it| it.as_str()).collect();
        detail["failed_open"] = self.failed_open.iter().map(|it| it.as_str()).collect();
        detail["cache_breaks"] = self.cache_breaks.iter().map(|it| it.as_str()).collect();
        detail
    }
}
