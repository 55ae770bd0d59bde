//! The retrieve stage: replays a conversation's turns to find the tools that it has been offered,
//! and picks tools for the turns that are new.

mod ranker;
mod worth;

use std::sync::Arc;

use toolgate_decide::Routing;
use toolgate_wire::ToolChoice;

use super::{
    Draft, Offer, Place, Reason,
    draft::{DraftTurn, Progress},
    is_side_request, prune, required,
};
use crate::{
    pipeline::{CacheBreak, ClientRequest, Compiled, Component, conversation::Outline},
    store::{Appended, Delivery, Layout, Pick, Turn},
};
use ranker::Ranker;

/// Tools that join in mid-conversation were usually asked for, so this many need no ranking.
const MAX_JOINED: usize = 16;

pub(super) async fn run(draft: &mut Draft<'_>) {
    let Draft {
        plan, tools, turns, ..
    } = draft;
    let (compiled, client, conversation) = (&*tools.compiled, &plan.client, &plan.conversation);
    let mut ranker = Ranker::new(compiled, tools.embedder.as_ref(), conversation);
    let has_record = conversation.pruning.is_some() || !conversation.turns.is_empty();
    let Some(first) = turns.first().map(|turn| turn.index) else {
        return;
    };
    if ranker.is_none() && draft.router.is_none() && !has_record {
        if compiled.profile.retrieve.is_some() {
            tools.offer = Offer {
                is_whole: true,
                ..Offer::with_all(compiled, Place::Opening, Reason::CheaperThanHiding)
            };
        }
        return;
    }
    if tools.searches() {
        skip_side_requests(turns, client);
    }
    let new_turns: Vec<usize> = turns
        .iter()
        .filter(|it| it.progress == Progress::New)
        .map(|it| it.index)
        .collect();
    if let Some(ranker) = &mut ranker
        && !ranker.prepare(client, &new_turns).await
    {
        plan.failed_open.push(Component::Embedder);
    }

    let found = plan.hidden.iter().flat_map(|(_, rounds)| &rounds.found);
    let hidden_as = if ranker.is_some() {
        Reason::NotRetrieved
    } else {
        Reason::NotRouted
    };
    let mut instructed = Vec::new();
    if new_turns.first() == Some(&first) {
        instructed = required::named_by_system_text(compiled, client);
    }
    let mut replay = Replay {
        instructed,
        compiled,
        outline: &client.outline,
        ranker,
        first,
        joined: if draft.joined.len() <= MAX_JOINED {
            &draft.joined
        } else {
            &[]
        },
        found: found
            .filter_map(|name| compiled.catalogue.position(name))
            .collect(),
        offer: Offer::with_all(compiled, Place::Hidden, hidden_as),
        routing: None,
    };
    let later = if tools.describes_late_tools() {
        Place::Late
    } else {
        Place::Appended
    };
    let is_shared =
        conversation.opening.layout == Layout::Shared && tools.delivery != Delivery::Deferred;
    let opening = if is_shared && later == Place::Late {
        Place::Late
    } else {
        Place::Opening
    };
    let pruning = prune::latest(plan);
    for turn in turns.iter_mut() {
        let place = if turn.index == first { opening } else { later };
        let routing = client
            .picked_groups
            .as_ref()
            .or(turn.record.routing.as_ref())
            .cloned();
        replay.offer_turn(turn, routing, place);
        if let Some((pruned_at, pruning)) = &pruning
            && turn.index == first.max(*pruned_at)
        {
            for tool in prune::unused(compiled, &replay.offer, &pruning.survivors, turn.index) {
                replay.offer.hide(tool, Reason::Pruned);
            }
        }
    }
    let current = client.outline.current_turn();
    let (mut offer, routing) = replay.finish(later);

    plan.routed_now = new_turns.last() == Some(&current);
    let grew = offer
        .offered()
        .any(|(_, slot)| slot.place == Place::Appended && slot.turn == current);
    if plan.routed_now && grew {
        plan.cache_breaks.push(CacheBreak::Append);
    }
    if plan.routed_now && routing.as_ref().is_some_and(Routing::failed) {
        plan.failed_open.push(Component::Decider);
    }
    offer.is_whole = !offer.holds_back() && offer.appended.is_empty();
    (tools.offer, plan.routing) = (offer, routing);
    plan.conversation.turns = turns.drain(..).map(|turn| turn.record).collect();
}

/// A turn that asks for no work adds no tools, and so leaves the conversation's prefix as it is.
fn skip_side_requests(turns: &mut [DraftTurn], client: &ClientRequest) {
    let forbids_calls = client.request.tool_choice() == ToolChoice::None && !client.is_signed();
    for turn in turns
        .iter_mut()
        .skip(1)
        .filter(|turn| turn.progress == Progress::New)
    {
        let is_current = turn.index == client.outline.current_turn();
        if (is_current && forbids_calls) || is_side_request(&client.outline.turns[turn.index].query)
        {
            turn.progress = Progress::Unranked;
            Arc::make_mut(&mut turn.record).routing = None;
        }
    }
}

/// The offer as it grows, turn by turn.
struct Replay<'a> {
    compiled: &'a Compiled,
    outline: &'a Outline,
    /// Set if tools that routing keeps are still hidden until they are picked.
    ranker: Option<Ranker<'a>>,
    /// The turn that opens the offer.
    first: usize,
    /// Tools that the system text tells the model to use.
    instructed: Vec<usize>,
    /// Tools that joined the catalogue with this request.
    joined: &'a [usize],
    /// Tools whose definitions are in hidden rounds of this history.
    found: Vec<usize>,
    offer: Offer,
    /// The groups that any turn so far has kept.
    routing: Option<Routing>,
}

impl Replay<'_> {
    fn offer_turn(&mut self, turn: &mut DraftTurn, routing: Option<Routing>, place: Place) {
        if turn.index == self.first || routing.is_some() {
            self.offer_unranked(routing.as_ref(), turn.index, place);
        }
        if let Some(mut routing) = routing {
            if let Some(earlier) = &self.routing {
                routing.keep_also(earlier);
            }
            self.routing = Some(routing);
        }
        if turn.progress != Progress::Decided {
            let picks = self.pick(turn, place);
            let record = Arc::make_mut(&mut turn.record);
            if place == Place::Late && self.outline.turns[turn.index].entry.is_none() {
                // The provider has stored this turn's message, so no tool can be described in it.
                let appended = picks.into_iter().map(|it| Appended {
                    tool: it.tool,
                    stays_wrapped: false,
                });
                record.appended.extend(appended);
            } else {
                record.picks.extend(picks);
            }
        }
        self.offer_recorded(&turn.record, turn.index, place);
    }

    fn is_routed(&self, routing: Option<&Routing>, tool: usize) -> bool {
        match (routing, self.compiled.memberships.get(tool)) {
            (Some(routing), Some(groups)) => routing.keeps(groups),
            _ => true,
        }
    }

    /// Offers the tools that need no ranking: those that cannot be hidden, and of those that
    /// routing keeps, the protected ones or, without ranking, all.
    fn offer_unranked(&mut self, routing: Option<&Routing>, turn: usize, place: Place) {
        if routing.is_some_and(Routing::no_tools) {
            return;
        }
        for &tool in &self.compiled.order {
            match self.unranked_reason(routing, tool, turn) {
                None => {}
                // These are the same in every conversation, and so go in `tools`.
                Some(reason) if turn == self.first && reason != Reason::Routed => {
                    self.offer.add(tool, Place::Opening, turn, reason, None)
                }
                Some(reason) => self.offer.add(tool, place, turn, reason, None),
            }
        }
    }

    fn unranked_reason(
        &self,
        routing: Option<&Routing>,
        tool: usize,
        turn: usize,
    ) -> Option<Reason> {
        let entry = &self.compiled.tools[tool];
        let is_grouped = self
            .compiled
            .memberships
            .get(tool)
            .is_some_and(|it| !it.is_empty());
        if entry.is_fixed {
            return Some(Reason::Kept);
        }
        // After the opening, a tool in no group is hidden only because it was pruned.
        if !self.is_routed(routing, tool) || (turn != self.first && !is_grouped) {
            None
        } else if entry.is_core {
            Some(Reason::Core)
        } else if entry.is_always_offered {
            Some(Reason::AlwaysIncluded)
        } else if self.ranker.is_some() {
            None
        } else if is_grouped {
            Some(Reason::Routed)
        } else {
            Some(Reason::Kept)
        }
    }

    fn is_known(&self, tool: usize, place: Place) -> bool {
        self.offer.place(tool) != Place::Hidden
            || (place == Place::Late && self.found.contains(&tool))
    }

    fn called(&self, turns: std::ops::Range<usize>) -> Vec<usize> {
        let names = self.outline.called_in(turns);
        names
            .filter_map(|name| self.compiled.catalogue.position(name))
            .collect()
    }

    /// The tools that a turn adds to the offer.
    fn pick(&mut self, turn: &DraftTurn, place: Place) -> Vec<Pick> {
        let is_new = turn.progress == Progress::New;
        let mut picks = if is_new {
            self.ranked(turn.index, place)
        } else {
            Vec::new()
        };
        let mut needed = self.called(if is_new { 0 } else { turn.index }..turn.index + 1);
        if turn.index == self.first {
            needed.extend(&self.instructed);
        }
        if is_new && turn.index == self.outline.current_turn() {
            let routing = self.routing.as_ref();
            needed.extend(
                self.joined
                    .iter()
                    .filter(|&&tool| self.is_routed(routing, tool)),
            );
        }
        for tool in needed {
            if !self.is_known(tool, place) && picks.iter().all(|(picked, _)| *picked != tool) {
                picks.push((tool, None));
            }
        }
        let named = |(tool, score)| Pick {
            tool: self.compiled.name(tool).to_owned(),
            score,
        };
        picks.into_iter().map(named).collect()
    }

    fn ranked(&mut self, turn: usize, place: Place) -> Vec<(usize, Option<f32>)> {
        let Some(ranker) = &self.ranker else {
            return Vec::new();
        };
        let (mut eligible, mut offered) = (Vec::new(), Vec::new());
        for (tool, entry) in self.compiled.tools.iter().enumerate() {
            let is_duplicate = self.offer.slots[tool].reason == Reason::Duplicate;
            let is_unranked = entry.is_fixed || entry.is_always_offered || is_duplicate;
            eligible.push(!is_unranked && self.is_routed(self.routing.as_ref(), tool));
            offered.push(self.is_known(tool, place));
        }
        let ranked = ranker.rank(
            turn,
            turn == self.first,
            &eligible,
            &offered,
            &self.called(0..turn),
        );
        let Some((picks, ranking)) = ranked else {
            return Vec::new();
        };
        self.offer.ranking = Some(Arc::new(ranking));
        picks
            .into_iter()
            .map(|pick| (pick.tool, Some(pick.score)))
            .collect()
    }

    fn offer_recorded(&mut self, record: &Turn, turn: usize, place: Place) {
        let catalogue = &self.compiled.catalogue;
        for pick in &record.picks {
            let reason = if pick.score.is_some() {
                Reason::Retrieved
            } else {
                Reason::Needed
            };
            if let Some(tool) = catalogue.position(&pick.tool) {
                self.offer.add(tool, place, turn, reason, pick.score);
            }
        }
        for appended in &record.appended {
            if let Some(tool) = catalogue.position(&appended.tool) {
                self.offer
                    .append(tool, Reason::Needed, appended.stays_wrapped);
            }
        }
    }

    /// Adds what searches found, and tells what routing dropped from what ranking passed over.
    fn finish(mut self, later: Place) -> (Offer, Option<Routing>) {
        for tool in 0..self.offer.slots.len() {
            let was_passed_over = self.offer.slots[tool].reason == Reason::NotRetrieved;
            if was_passed_over && !self.is_routed(self.routing.as_ref(), tool) {
                self.offer.slots[tool].reason = Reason::NotRouted;
            }
        }
        if later == Place::Late {
            let current = self.outline.current_turn();
            for tool in self.found {
                self.offer
                    .add(tool, Place::Found, current, Reason::Searched, None);
            }
        }
        (self.offer, self.routing)
    }
}
