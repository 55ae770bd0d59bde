//! The latest requests, with where each tool went and why.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use serde::Serialize;
use serde_json::{Value, json};
use toolgate_bill::{CacheMiss, statement::Summary};
use toolgate_config::{Group, Level};
use toolgate_decide::{Routing, Why};
use toolgate_mend::Repair;
use toolgate_triage::Verdict;
use toolgate_wire::{Api, Usage};

use super::{
    costs::{ToolSizes, short_name},
    explain_hidden,
};
use crate::{
    clock::unix_time,
    pipeline::{
        CacheBreak, Component, Offer, Place, Ranking, Reason, ResultSavings, StageSavings, Tools,
    },
    rounds::{CallCheck, Outcome, RemedyKind},
    store::{BadCall, Digest, Evidence},
};

const MAX_REQUESTS: usize = 2000;
const MAX_BYTES: usize = 16 << 20;
/// A request that could not be read is kept only while it is among this many.
const MAX_AGE_OF_UNREAD: u64 = 100;
const MAX_CALLS: usize = 64;

#[derive(Default)]
pub(super) struct Recent {
    requests: VecDeque<Arc<PastRequest>>,
    /// The ranking of each turn, for as long as one of its requests is kept.
    rankings: HashMap<TurnKey, Weak<Ranking>>,
    weight: usize,
    count: u64,
}

/// A conversation, its catalogue and one of its user turns.
type TurnKey = (u64, Digest, usize);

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
    results: PastResults,
    routing: Option<Routing>,
    calls: Vec<PastCall>,
    repairs: Vec<(Repair, String)>,
    verdicts: Vec<Verdict>,
    hidden_rounds: u32,
    hidden_tokens: u64,
    usage: Usage,
    retries: Vec<RemedyKind>,
    failed_open: Vec<Component>,
    cache_breaks: Vec<CacheBreak>,
    caller: Option<String>,
    trial: Option<&'static str>,
    bill: Option<Summary>,
    cache_miss: Option<CacheMiss>,
    /// The memory that it takes, as far as that varies.
    weight: usize,
}

/// What was done to its history.
#[derive(Default)]
struct PastResults {
    saved: ResultSavings,
    cleared_now: bool,
    cut_to_fit: bool,
    read: u32,
    markers: Option<&'static str>,
}

impl PastResults {
    fn of(outcome: &Outcome) -> Option<PastResults> {
        let plan = outcome.plan.as_ref()?;
        Some(PastResults {
            saved: plan.results.saved,
            cleared_now: plan.results.has_new_boundary,
            cut_to_fit: plan.results.is_cut_to_fit,
            read: outcome.results_read,
            markers: plan.marking.label(),
        })
    }
}

struct PastCall {
    name: String,
    check: CallCheck,
    /// The parameter and the rule that it broke, with no value.
    fault: Option<String>,
}

struct PastTools {
    turn: TurnKey,
    sizes: Arc<ToolSizes>,
    offer: Offer,
    tokens_received: u32,
    tokens_sent: u32,
    /// Whether the difference was saved, as that of a failed request is not.
    is_saving: bool,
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
        let (plan, tools) = (outcome.plan.as_ref()?, outcome.known_tools()?);
        let Some(tally) = outcome.tally() else {
            return Some(PastTools::as_they_came(tools, sizes));
        };
        let (mut offer, turn) = (tools.offer.clone(), plan.current_turn());
        for &tool in outcome.replied.iter().flat_map(|replied| &replied.found) {
            offer.add(tool, Place::Found, turn, Reason::Searched, None);
        }
        Some(PastTools {
            turn: (plan.conversation_id(), tools.catalogue().id, turn),
            sizes,
            offer,
            tokens_received: tally.tokens_received,
            tokens_sent: tally.tokens_sent,
            is_saving: outcome.billed_tally().is_some(),
            stages: tally.stages,
        })
    }

    fn as_they_came(tools: &Tools, sizes: Arc<ToolSizes>) -> PastTools {
        let mut offer = Offer::whole(&tools.compiled);
        for slot in &mut offer.slots {
            (slot.place, slot.reason) = (Place::Opening, Reason::Kept);
        }
        PastTools {
            turn: TurnKey::default(),
            sizes,
            offer,
            tokens_received: tools.catalogue().tokens,
            tokens_sent: tools.catalogue().tokens,
            is_saving: false,
            stages: StageSavings::default(),
        }
    }
}

impl PastCall {
    fn all(outcome: &Outcome) -> Vec<PastCall> {
        let mut calls = Vec::new();
        for (position, (name, check)) in outcome.calls.iter().enumerate().take(MAX_CALLS) {
            let fault = outcome.faults.iter().find(|(call, _)| *call == position);
            calls.push(PastCall {
                name: short_name(name).to_owned(),
                check: *check,
                fault: fault.map(|(_, fault)| fault.chars().take(400).collect()),
            });
        }
        calls
    }

    fn to_json(&self) -> Value {
        json!({"name": self.name, "check": self.check.into_str(), "fault": self.fault})
    }
}

/// What counts against the level of a request that the feedback loop takes for an error.
pub fn evidence(outcome: &Outcome) -> Evidence {
    let mut calls = PastCall::all(outcome).into_iter();
    let was_refused = outcome.retries.contains(&RemedyKind::OriginalTools);
    let bad = calls.find(|call| call.check != CallCheck::Valid && !was_refused);
    Evidence {
        time: unix_time().as_secs(),
        id: outcome.id.clone(),
        call: bad.map(|call| BadCall {
            name: call.name,
            check: call.check.into_str(),
            fault: call.fault,
        }),
    }
}

fn trial_of(outcome: &Outcome) -> Option<&'static str> {
    let billing = &outcome.billing;
    if billing.shadow.is_some() {
        return Some("shadow");
    }
    billing.holdout?.is_held_out.then_some("held_out")
}

impl Recent {
    pub fn push(
        &mut self,
        api: Api,
        outcome: &Outcome,
        (bill, cache_miss): (Option<Summary>, Option<CacheMiss>),
        sizes: Option<Arc<ToolSizes>>,
    ) {
        self.count += 1;
        let (mut tools, calls) = (
            sizes.and_then(|it| PastTools::of(outcome, it)),
            PastCall::all(outcome),
        );
        if let Some(tools) = &mut tools {
            self.recall_ranking(tools);
        }
        let plan = outcome.plan.as_ref();
        let repairs = outcome.repairs.iter().take(MAX_CALLS);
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
            weight: self.weight_of(tools.as_ref(), &calls),
            tools,
            routing: outcome.routing().cloned(),
            calls,
            repairs: Vec::from_iter(
                repairs.map(|(kind, tool)| (*kind, short_name(tool).to_owned())),
            ),
            verdicts: outcome.verdicts.iter().take(MAX_CALLS).copied().collect(),
            hidden_rounds: outcome.hidden_rounds,
            results: PastResults::of(outcome).unwrap_or_default(),
            hidden_tokens: outcome.hidden_tokens,
            usage: outcome.usage,
            retries: outcome.retries.clone(),
            failed_open: outcome.failed_open.clone(),
            cache_breaks: plan.map(|it| it.cache_breaks.clone()).unwrap_or_default(),
            caller: outcome.billing.caller.clone(),
            trial: trial_of(outcome),
            bill,
            cache_miss,
        };
        self.weight += request.weight;
        self.make_room();
        self.requests.push_back(Arc::new(request));
    }

    /// Tools are ranked once for each user turn, and the turn's later requests show the same scores.
    fn recall_ranking(&mut self, tools: &mut PastTools) {
        if let Some(ranking) = &tools.offer.ranking {
            if self.rankings.len() >= 2 * MAX_REQUESTS {
                self.rankings.retain(|_, it| it.strong_count() > 0);
            }
            self.rankings.insert(tools.turn, Arc::downgrade(ranking));
        } else if !tools.offer.is_whole {
            tools.offer.ranking = self.rankings.get(&tools.turn).and_then(Weak::upgrade);
        }
    }

    /// A run of requests with one catalogue shares its sizes, which count for the first.
    fn weight_of(&self, tools: Option<&PastTools>, calls: &[PastCall]) -> usize {
        let texts = calls
            .iter()
            .map(|it| it.name.len() + it.fault.as_ref().map_or(0, String::len));
        let own = size_of_val(calls) + texts.sum::<usize>();
        let Some(tools) = tools else { return own };
        let previous = self.requests.back().and_then(|it| it.tools.as_ref());
        let is_shared = previous.is_some_and(|it| Arc::ptr_eq(&it.sizes, &tools.sizes));
        let sizes = if is_shared { 0 } else { tools.sizes.weight };
        // A ranking takes less than the slots do.
        own + sizes + 2 * size_of_val(tools.offer.slots.as_slice())
    }

    fn make_room(&mut self) {
        let aged = self.count.saturating_sub(MAX_AGE_OF_UNREAD);
        if let Ok(at) = self.requests.binary_search_by_key(&aged, |it| it.number)
            && self.requests[at].group.is_none()
        {
            self.requests.remove(at);
        }
        while (self.requests.len() >= MAX_REQUESTS || self.weight > MAX_BYTES)
            && let Some(oldest) = self.requests.pop_front()
        {
            self.weight -= oldest.weight;
        }
    }

    pub fn newest_first(&self) -> Vec<Arc<PastRequest>> {
        self.requests.iter().rev().cloned().collect()
    }
}

impl PastRequest {
    /// Whether its id, model, caller or a tool that it called holds `text`, which is in lower case.
    pub fn mentions(&self, text: &str) -> bool {
        let called = self.calls.iter().map(|call| &call.name);
        let mut names = [&self.id, &self.model]
            .into_iter()
            .chain(&self.caller)
            .chain(called);
        names.any(|name| name.to_lowercase().contains(text))
    }

    pub fn is_error(&self) -> bool {
        self.status >= 400
    }

    pub fn missed_the_cache(&self) -> bool {
        self.cache_miss.is_some()
    }

    /// Each with its time and its request.
    pub fn bad_calls(&self) -> impl Iterator<Item = Value> {
        let bad = self.calls.iter().filter(|it| it.check != CallCheck::Valid);
        bad.map(|call| {
            let mut call = call.to_json();
            call["time"] = self.time().into();
            call["group"] = json!(self.group.as_ref().map(|group| &group.name));
            call["request"] = json!({"id": self.id, "number": self.number});
            call
        })
    }

    fn time(&self) -> u64 {
        let time = self.ended.duration_since(SystemTime::UNIX_EPOCH);
        time.unwrap_or_default().as_secs()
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
        let is_saving = self.tools.as_ref().is_some_and(|tools| tools.is_saving);
        let saved = if is_saving {
            i64::from(received) - i64::from(sent)
        } else {
            0
        };
        json!({
            "number": self.number,
            "id": self.id,
            "time": self.time(),
            "duration_ms": self.duration.as_millis() as u64,
            "api": self.api.as_str(),
            "model": self.model,
            "group": self.group.as_ref().map(|group| &group.name),
            "level": self.level,
            "status": self.status,
            "error": self.error,
            "tools_sent": count(&[Place::Opening]),
            "tools_loaded": count(&[Place::Appended, Place::Late, Place::Short, Place::Found]),
            "tools_hidden": count(&[Place::Hidden]),
            "tokens_received": received,
            "tokens_sent": sent,
            "hidden_rounds": self.hidden_rounds,
            "hidden_tokens": self.hidden_tokens,
            "tokens_saved": saved.saturating_sub_unsigned(self.hidden_tokens),
            "prompt_tokens": self.usage.input,
            "cached_tokens": self.usage.cached,
            "caller": self.caller,
            "trial": self.trial,
            "bad_calls": self.bad_calls().count(),
            "bill": self.bill,
            "cache_miss": self.cache_miss.map(CacheMiss::to_json),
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
        let mut tools: Vec<Value> = tools.collect();
        if let Some(past) = &self.tools {
            explain_hidden(&mut tools, &past.offer);
        }
        detail["tools"] = tools.into();
        detail["stages"] = self
            .tools
            .as_ref()
            .map_or(json!([]), |tools| tools.stages.to_json());
        let results = &self.results;
        detail["results"] = json!({
            "stages": results.saved.to_json(),
            "cleared_now": results.cleared_now,
            "cut_to_fit": results.cut_to_fit,
            "read": results.read,
        });
        detail["cache_markers"] = results.markers.into();
        detail["routing"] = json!(RoutingVerdict::list(self.routing.as_ref()));
        detail["calls"] = self.calls.iter().map(PastCall::to_json).collect();
        let repair = |(kind, tool): &(Repair, String)| json!({"kind": kind.as_str(), "tool": (!tool.is_empty()).then_some(tool)});
        detail["repairs"] = self.repairs.iter().map(repair).collect();
        detail["triage"] = json!(self.verdicts);
        detail["retries"] = self.retries.iter().map(|it| it.into_str()).collect();
        detail["failed_open"] = self.failed_open.iter().map(|it| it.into_str()).collect();
        detail["cache_breaks"] = self.cache_breaks.iter().map(|it| it.into_str()).collect();
        detail
    }
}
