//! Goes through a conversation's turns, and offers what each one picked or now picks.

use std::sync::Arc;

use toolgate_config::FirstPicks;
use toolgate_decide::Routing;
use toolgate_select::Detail;

use super::ranker::{Occasion, Ranker};
use crate::{
    pipeline::{
        Compiled, Tools,
        conversation::Outline,
        tools::{
            Offer, Place, Reason, ShortLine,
            draft::{DraftTurn, Progress},
        },
    },
    store::{Appended, Delivery, Pick, Turn},
};

/// Of the tools whose search is no longer in the history, this many of the latest come back whole.
const MAX_WHOLE_AGAIN: usize = 8;

/// The offer as it grows, turn by turn.
pub(super) struct Replay<'a> {
    pub compiled: &'a Compiled,
    pub tools: &'a Tools,
    pub outline: &'a Outline,
    /// Set if tools that routing keeps are still hidden until they are picked.
    pub ranker: Option<Ranker<'a>>,
    /// The turn that opens the offer.
    pub first: usize,
    /// Tools that the system text tells the model to use.
    pub instructed: Vec<usize>,
    /// Tools that joined the catalogue with this request.
    pub joined: &'a [usize],
    /// Tools whose definitions are in hidden rounds of this history.
    pub found: Vec<usize>,
    /// Those that the conversation found, also in turns that the client has since taken out.
    pub ever_found: Vec<usize>,
    pub offer: Offer,
    /// The groups that any turn so far has kept.
    pub routing: Option<Routing>,
}

impl Replay<'_> {
    pub(super) fn offer_turn(
        &mut self,
        turn: &mut DraftTurn,
        routing: Option<Routing>,
        place: Place,
    ) {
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

    /// How much of a tool the model has, for a turn whose picks go to `place`.
    fn detail(&self, tool: usize, place: Place) -> Detail {
        match self.offer.place(tool) {
            _ if place == Place::Late && self.found.contains(&tool) => Detail::Whole,
            Place::Hidden => Detail::Name,
            Place::Short => Detail::Short,
            _ => Detail::Whole,
        }
    }

    /// Where a turn's short picks go, if it can have any.
    fn short_line(&self, turn: usize, place: Place) -> Option<ShortLine> {
        let profile = &self.compiled.profile;
        let wants_listed = profile.first_picks == FirstPicks::Tools || !profile.sticky;
        if self.tools.delivery != Delivery::Described || (place == Place::Opening && wants_listed) {
            None
        } else if place == Place::Opening && self.tools.is_text() {
            // In the message they would draw a small model away from the likelier tools.
            Some(ShortLine::InList)
        } else {
            Some(ShortLine::InTurn(turn))
        }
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
        // A short signature did for these calls.
        needed.retain(|&tool| self.detail(tool, place) == Detail::Name);
        if turn.index == self.first {
            needed.extend(&self.instructed);
        }
        let mut older_finds: &[usize] = &[];
        if is_new && turn.index == self.outline.current_turn() {
            let routing = self.routing.as_ref();
            let joined = self.joined.iter();
            needed.extend(joined.filter(|&&tool| self.is_routed(routing, tool)));
            let older = self.ever_found.len().saturating_sub(MAX_WHOLE_AGAIN);
            needed.extend(&self.ever_found[older..]);
            older_finds = &self.ever_found[..older];
        }
        let may_be_short = self.may_be_short(turn.index, place);
        let older_finds = older_finds.iter().map(|&tool| (tool, may_be_short));
        for (tool, is_short) in needed.into_iter().map(|it| (it, false)).chain(older_finds) {
            let name = self.compiled.name(tool);
            let detail = if is_short {
                Detail::Short
            } else {
                Detail::Whole
            };
            match picks.iter_mut().find(|pick| pick.tool == name) {
                _ if self.detail(tool, place) >= detail => {}
                Some(pick) => pick.is_short &= is_short,
                None => picks.push(Pick {
                    tool: name.to_owned(),
                    score: None,
                    is_short,
                }),
            }
        }
        picks
    }

    fn may_be_short(&self, turn: usize, place: Place) -> bool {
        let retrieve = self.compiled.profile.retrieve.as_ref();
        retrieve.is_some_and(|it| it.short_picks && it.top_k.is_none())
            && self.short_line(turn, place).is_some()
            && self.outline.turns[turn].entry.is_some()
    }

    fn ranked(&mut self, turn: usize, place: Place) -> Vec<Pick> {
        let Some(ranker) = &self.ranker else {
            return Vec::new();
        };
        let (mut eligible, mut offered) = (Vec::new(), Vec::new());
        for (tool, entry) in self.compiled.tools.iter().enumerate() {
            let is_duplicate = self.offer.slots[tool].reason == Reason::Duplicate;
            let is_unranked = entry.is_fixed || entry.is_always_offered || is_duplicate;
            eligible.push(!is_unranked && self.is_routed(self.routing.as_ref(), tool));
            offered.push(self.detail(tool, place));
        }
        let occasion = Occasion {
            turn,
            is_first: turn == self.first,
            may_be_short: self.may_be_short(turn, place),
            eligible: &eligible,
            offered: &offered,
            called: &self.called(0..turn),
        };
        let Some((picks, ranking)) = ranker.rank(&occasion) else {
            return Vec::new();
        };
        self.offer.ranking = Some(Arc::new(ranking));
        let named = |pick: toolgate_select::Pick| Pick {
            tool: self.compiled.name(pick.tool).to_owned(),
            score: Some(pick.score),
            is_short: pick.is_short,
        };
        picks.into_iter().map(named).collect()
    }

    fn offer_recorded(&mut self, record: &Turn, turn: usize, place: Place) {
        let catalogue = &self.compiled.catalogue;
        for pick in &record.picks {
            let reason = if pick.score.is_some() {
                Reason::Retrieved
            } else {
                Reason::Needed
            };
            let line = self.short_line(turn, place).filter(|_| pick.is_short);
            match (catalogue.position(&pick.tool), line) {
                (Some(tool), Some(line)) => self.offer.add_short(tool, line, reason, pick.score),
                (Some(tool), None) => self.offer.add(tool, place, turn, reason, pick.score),
                (None, _) => {}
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
    pub(super) fn finish(mut self, later: Place) -> (Offer, Option<Routing>) {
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
