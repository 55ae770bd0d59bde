//! A plan that is not yet finished, as the stages on definitions pass it on.

use std::{collections::HashMap, sync::Arc};

use toolgate_config::Disclosure;
use toolgate_decide::Router;

use super::{Tools, delivery};
use crate::{
    pipeline::Plan,
    store::{Caller, Turn},
};

/// How many turns one request decides. More are undecided only when a long conversation is seen
/// for the first time; then the older ones offer just the tools that they called.
const MAX_NEW_TURNS: usize = 32;

pub struct Draft<'a> {
    pub(super) plan: Plan,
    pub(super) tools: Tools,
    pub(super) router: Option<&'a Router>,
    /// What the caller's other conversations have shown; none under signed reasoning.
    pub(super) caller: Option<&'a Caller>,
    /// The tools that joined the catalogue since that request, and those that changed.
    pub(super) joined: Vec<usize>,
    pub(super) changed: Vec<usize>,
    /// The user turns that select tools, oldest first; none if no tool may be hidden.
    pub(super) turns: Vec<DraftTurn>,
}

pub(super) struct DraftTurn {
    /// Its place among the outline's turns.
    pub(super) index: usize,
    pub(super) record: Arc<Turn>,
    pub(super) progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Decided,
    /// This request routes and ranks it.
    New,
    /// It offers only what it called: it is too far back to be ranked, or asks for no work.
    Unranked,
}

impl<'a> Draft<'a> {
    pub fn new(
        mut plan: Plan,
        mut tools: Tools,
        router: Option<&'a Router>,
        caller: Option<&'a Caller>,
    ) -> Draft<'a> {
        let compiled = &tools.compiled;
        let mut delivery = delivery::for_new_conversation(&compiled.profile, &plan);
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
            joined,
            changed,
            turns: Vec::new(),
        };
        if draft.may_hide() {
            draft.turns = draft.recorded_turns();
        }
        draft
    }

    /// A reply with several choices, or one that is fetched later, has no second round in which
    /// the model could find a tool. A thread keeps the tools of its first request.
    pub(super) fn may_hide(&self) -> bool {
        let could_lose_calls = self.tools.searches() && !self.plan.request().can_continue();
        !self.plan.conversation.hides_nothing
            && !could_lose_calls
            && !self.plan.request().is_in_thread()
    }

    fn recorded_turns(&self) -> Vec<DraftTurn> {
        let (outline, recorded) = (&self.plan.client.outline, &self.plan.conversation.turns);
        let records: HashMap<u64, &Arc<Turn>> =
            recorded.iter().map(|it| (it.turn_hash, it)).collect();
        let current = outline.current_turn();
        let first = if self.tools.compiled.profile.sticky {
            0
        } else {
            current
        };
        let mut turns = Vec::new();
        for (index, turn) in outline.turns.iter().enumerate().skip(first) {
            let record = records.get(&turn.turn_hash).copied().cloned();
            let progress = match record {
                Some(_) if index < current || self.joined.is_empty() => Progress::Decided,
                _ if index == first || index + MAX_NEW_TURNS > current => Progress::New,
                _ => Progress::Unranked,
            };
            let blank = || {
                Arc::new(Turn {
                    turn_hash: turn.turn_hash,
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
