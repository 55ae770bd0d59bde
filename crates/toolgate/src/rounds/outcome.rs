//! What happened to one request. The store's commit and all of telemetry are read from it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use strum::{IntoStaticStr, VariantNames};
use toolgate_config::{Group, Level};
use toolgate_decide::{GroupVerdict, Routing, Why};
use toolgate_mend::Repair;
use toolgate_triage::Verdict;
use toolgate_wire::{Api, Remedy, Usage, translate::Stored};

use super::{Billing, Transcript};
use crate::{
    pipeline::{Component, Plan, Replied, Tally, Tools},
    store::{KnownWindow, Sample},
};

/// The status that nginx made customary for a client that hung up.
const CLIENT_CLOSED: u16 = 499;

/// The kind of remedy with which a refused request was sent again, as telemetry names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum RemedyKind {
    OriginalTools,
    UnboundReasoning,
    OwnTools,
    RefusedMember,
    FlatNames,
    OriginalCacheControl,
    DeeperCut,
    GeneralRemedy,
}

impl From<&Remedy> for RemedyKind {
    fn from(remedy: &Remedy) -> RemedyKind {
        match remedy {
            Remedy::OriginalTools => RemedyKind::OriginalTools,
            Remedy::DropUnboundReasoning => RemedyKind::UnboundReasoning,
            Remedy::FlatNames => RemedyKind::FlatNames,
            Remedy::OriginalMarkers => RemedyKind::OriginalCacheControl,
            Remedy::General(_) => RemedyKind::GeneralRemedy,
            _ if remedy.is_of_own_tools() => RemedyKind::OwnTools,
            _ => RemedyKind::RefusedMember,
        }
    }
}

/// How a call compares with the client's own definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum CallCheck {
    Valid,
    UnknownTool,
    Unparsable,
    Invalid,
}

pub struct Outcome {
    pub id: String,
    /// `None` for a request that is only relayed.
    pub api: Option<Api>,
    pub group: Option<Arc<Group>>,
    pub model: String,
    pub status: u16,
    /// The code and message of an error of the gateway's own.
    pub error: Option<(&'static str, String)>,
    /// The plan of the last round, and the counts of the first.
    pub plan: Option<Arc<Plan>>,
    tally: Option<Tally>,
    /// The tools of a plan that the upstream refused, after which they went as they came.
    refused_tools: Option<Tools>,
    /// Set once the reply has reached its end.
    pub replied: Option<Replied>,
    /// A translated response that the client may continue, under its id.
    pub to_store: Option<(String, Stored)>,
    /// What the feedback loop learns.
    pub sample: Option<Sample>,
    /// The calls that the model made to the client's tools, or to a name that it invented.
    pub calls: Vec<(String, CallCheck)>,
    /// What was wrong with each bad one, by its place among them. It quotes no argument's value.
    pub faults: Vec<(usize, String)>,
    pub calls_in_reasoning: u32,
    /// What the mender did, each with the client's tool if it was about one.
    pub repairs: Vec<(Repair, String)>,
    pub verdicts: Vec<Verdict>,
    pub hidden_rounds: u32,
    /// How many cleared results the model asked for.
    pub results_read: u32,
    /// The input tokens of the hidden rounds.
    pub hidden_tokens: u64,
    /// The sum over all rounds, as the upstream reported it.
    pub usage: Usage,
    pub billing: Billing,
    pub retries: Vec<RemedyKind>,
    /// The remedies with which the upstream took the request, if one of them is new.
    pub proven_remedies: Option<Vec<toolgate_wire::Remedy>>,
    /// What the request has shown of the model's window.
    pub window: Option<KnownWindow>,
    /// The upstream's id of each round.
    pub round_ids: Vec<String>,
    /// What the client sent and the upstream could not take.
    left_out: Vec<String>,
    pub failed_open: Vec<Component>,
    /// When the client's request began to arrive, and when it had in full.
    pub started: Instant,
    pub received: Instant,
    /// From then until ours was ready.
    pub overhead: Option<Duration>,
    /// From our request until the upstream's first byte of body, and until its last.
    pub first_token: Option<Duration>,
    pub upstream_time: Option<Duration>,
    pub transcript: Transcript,
}

impl Outcome {
    /// Until it is told otherwise, that of a client that hung up.
    pub fn new(id: String, api: Option<Api>) -> Outcome {
        let now = Instant::now();
        Outcome {
            id,
            api,
            group: None,
            model: String::new(),
            status: CLIENT_CLOSED,
            error: None,
            plan: None,
            tally: None,
            refused_tools: None,
            faults: Vec::new(),
            billing: Billing::default(),
            replied: None,
            to_store: None,
            sample: None,
            calls: Vec::new(),
            calls_in_reasoning: 0,
            repairs: Vec::new(),
            verdicts: Vec::new(),
            hidden_rounds: 0,
            results_read: 0,
            hidden_tokens: 0,
            usage: Usage::default(),
            retries: Vec::new(),
            proven_remedies: None,
            window: None,
            round_ids: Vec::new(),
            left_out: Vec::new(),
            failed_open: Vec::new(),
            started: now,
            received: now,
            overhead: None,
            first_token: None,
            upstream_time: None,
            transcript: Transcript::default(),
        }
    }

    /// Notes the plan of a first round.
    pub fn follow(&mut self, plan: Plan) -> Arc<Plan> {
        if self.plan.is_none() {
            self.failed_open.extend(&plan.failed_open);
        }
        if plan.tools.is_none() {
            self.refused_tools = self.known_tools().cloned();
        }
        self.tally.clone_from(&plan.tally);
        self.plan.insert(Arc::new(plan)).clone()
    }

    pub fn note_left_out(&mut self, names: &[String]) {
        for name in names {
            if !self.left_out.contains(name) {
                self.left_out.push(name.clone());
            }
        }
    }

    pub fn left_out(&self) -> Option<String> {
        (!self.left_out.is_empty()).then(|| self.left_out.join(", "))
    }

    pub fn fail(&mut self, (status, code): (StatusCode, &'static str), message: String) {
        (self.status, self.error) = (status.as_u16(), Some((code, message)));
    }

    /// Whether the upstream took the request, and so may have cached its prompt.
    pub fn was_served(&self) -> bool {
        self.replied.is_some() || (self.status == CLIENT_CLOSED && self.overhead.is_some())
    }

    /// Whether the client got a reply, or left one that had begun. Only then is one charged for.
    pub fn was_answered(&self) -> bool {
        let has_begun = self.billing.rounds.len() > self.hidden_rounds as usize;
        self.replied.is_some() || (self.status == CLIENT_CLOSED && has_begun)
    }

    /// The counts, unless the request failed and so saved nothing. A dry run's stand.
    pub fn billed_tally(&self) -> Option<&Tally> {
        let is_dry_run = self.group.as_ref()?.provider.is_none();
        self.tally().filter(|_| is_dry_run || self.was_answered())
    }

    /// The request's tools, also if they were sent again as they came.
    pub fn known_tools(&self) -> Option<&Tools> {
        self.tools().or(self.refused_tools.as_ref())
    }

    pub fn level(&self) -> Level {
        self.plan.as_ref().map_or(Level::Off, |plan| plan.level)
    }

    pub fn tools(&self) -> Option<&Tools> {
        self.plan.as_ref()?.tools.as_ref()
    }

    pub fn tally(&self) -> Option<&Tally> {
        self.tally.as_ref()
    }

    pub fn routing(&self) -> Option<&Routing> {
        self.plan.as_ref()?.routing.as_ref()
    }

    /// The verdicts that this request reached on groups that have a tool in it.
    pub fn routing_verdicts(&self) -> impl Iterator<Item = &GroupVerdict> {
        let routed = self.plan.iter().filter(|plan| plan.routed_now);
        let verdicts = routed
            .flat_map(|plan| &plan.routing)
            .flat_map(Routing::verdicts);
        verdicts.filter(|verdict| verdict.why != Why::NoTools)
    }

    pub fn bad_calls(&self) -> usize {
        self.calls
            .iter()
            .filter(|(_, check)| *check != CallCheck::Valid)
            .count()
    }
}
