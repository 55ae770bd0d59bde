//! Runs the stages, in the order of [`Stage::ALL`], on a plan that is not yet finished.

mod cache_order;
mod group;
mod prune;
mod retrieve;
mod rewrite;
mod route;

use std::{collections::HashMap, sync::Arc, time::Duration};

use toolgate_config::{Disclosure, LateTools, Profile};
use toolgate_decide::Router;

use toolgate_wire::Api;

use super::{ClientRequest, Plan, Stage, Tools, call_tool_name, find_tools_name, required};
use crate::store::{Caller, Delivery, Quirk, Turn};

/// How many turns one request decides. More are undecided only when a long conversation is seen
/// for the first time; then the older ones offer just the tools that they called.
const MAX_NEW_TURNS: usize = 32;

pub(super) struct Draft<'a> {
    plan: Plan,
    tools: Tools,
    router: Option<&'a Router>,
    /// What the caller's other conversations have shown; none under signed reasoning.
    caller: Option<&'a Caller>,
    /// How long ago the conversation's last request was.
    idle: Option<Duration>,
    /// The tools that joined the catalogue since that request, and those that changed.
    joined: Vec<usize>,
    changed: Vec<usize>,
    /// The user turns that select tools, oldest first; none if no tool may be hidden.
    turns: Vec<DraftTurn>,
}

struct DraftTurn {
    /// Its place among the outline's turns.
    index: usize,
    record: Arc<Turn>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Decided,
    /// This request routes and ranks it.
    New,
    /// It offers only what it called: it is too far back to be ranked, or asks for no work.
    Unranked,
}

/// How a new conversation gets the tools that it does not open with.
fn delivery_for(profile: &Profile, plan: &Plan) -> Delivery {
    let client = &plan.client;
    let can_define = client.request.api() != Api::Chat && !plan.has_quirk(Quirk::NoLateDefinitions);
    let leaves_no_room = profile.provider.max_tools.is_some_and(|limit| limit <= 2);
    if profile.disclosure == Disclosure::Off {
        Delivery::Listed
    } else if defers(profile, client) {
        Delivery::Deferred
    } else if leaves_no_room {
        Delivery::Listed
    } else if profile.late_tools == LateTools::Append && !client.is_signed() {
        // Where reasoning is signed, a longer `tools` is a refusal, not a cache miss.
        Delivery::Appended
    } else if profile.native_late_tools && can_define {
        Delivery::Defined
    } else {
        Delivery::Described
    }
}

/// Whether the provider's own tool search stands in for ours.
fn defers(profile: &Profile, client: &ClientRequest) -> bool {
    let has_search = profile.provider.supports_tool_search && client.request.api() != Api::Chat;
    has_search && profile.disclosure != Disclosure::Off
}

impl<'a> Draft<'a> {
    pub fn new(
        mut plan: Plan,
        mut tools: Tools,
        router: Option<&'a Router>,
        caller: Option<&'a Caller>,
        idle: Option<Duration>,
    ) -> Draft<'a> {
        let compiled = &tools.compiled;
        let mut delivery = delivery_for(&compiled.profile, &plan);
        let conversation = &mut plan.conversation;
        if caller.is_some() && compiled.profile.disclosure != Disclosure::Off {
            delivery = *conversation.delivery.get_or_insert(delivery);
        }
        // What changed since the last request cannot be derived again after a restart.
        let earlier = conversation.tools.as_ref().filter(|_| caller.is_some());
        let (joined, changed) = earlier
            .map(|it| compiled.catalogue.changes_since(it))
            .unwrap_or_default();
        tools.delivery = delivery;
        let mut draft = Draft {
            plan,
            tools,
            router,
            caller,
            idle,
            joined,
            changed,
            turns: Vec::new(),
        };
        if draft.may_hide() {
            draft.turns = draft.recorded_turns();
        }
        draft
    }

    pub async fn run(mut self) -> Plan {
        for stage in Stage::ALL {
            match stage {
                // These depend on the catalogue alone, so `Compiled` holds their results.
                Stage::Minify | Stage::Truncate | Stage::Dedupe => {}
                Stage::Route => route::run(&mut self).await,
                Stage::Retrieve => retrieve::run(&mut self).await,
                Stage::Prune => prune::run(&mut self),
                Stage::Group => group::run(&mut self),
                Stage::CacheOrder => cache_order::run(&mut self),
                Stage::Rewrite => rewrite::run(&mut self),
            }
        }
        let Draft {
            mut plan,
            mut tools,
            ..
        } = self;
        plan.leave_out_withdrawn(&mut tools);
        plan.list_required(&mut tools);
        required::respect_limit(&mut tools, &plan.client);
        if tools.own_tool_count() == 0 && !plan.hidden.is_empty() {
            // Rounds that call our own tools must not show a model tools that this request lacks.
            let catalogue = tools.catalogue();
            let own = [find_tools_name(catalogue), call_tool_name(catalogue)];
            plan.hidden
                .retain(|(_, rounds)| !rounds.hidden.calls_any(catalogue.api, &own));
        }
        plan.with_tools(tools)
    }

    /// A reply with several choices, or one that is fetched later, has no second round in which
    /// the model could find a tool. A thread keeps the tools of its first request.
    fn may_hide(&self) -> bool {
        let could_lose_calls = self.tools.searches() && !self.plan.request().can_continue();
        !self.plan.conversation.hides_nothing
            && !could_lose_calls
            && !self.plan.request().is_in_thread()
    }

    fn recorded_turns(&self) -> Vec<DraftTurn> {
        let (outline, recorded) = (&self.plan.client.outline, &self.plan.conversation.turns);
        let records: HashMap<u64, &Arc<Turn>> = recorded.iter().map(|it| (it.anchor, it)).collect();
        let current = outline.current_turn();
        let first = if self.tools.compiled.profile.sticky {
            0
        } else {
            current
        };
        let mut turns = Vec::new();
        for (index, turn) in outline.turns.iter().enumerate().skip(first) {
            let record = records.get(&turn.anchor).copied().cloned();
            let progress = match record {
                Some(_) if index < current || self.joined.is_empty() => Progress::Decided,
                _ if index == first || index + MAX_NEW_TURNS > current => Progress::New,
                _ => Progress::Unranked,
            };
            let blank = || {
                Arc::new(Turn {
                    anchor: turn.anchor,
                    ..Turn::default()
                })
            };
            turns.push(DraftTurn {
                index,
                record: record.unwrap_or_else(blank),
                progress,
            });
        }
        turns
    }
}
