//! Replays a conversation's user turns to find the tools that it has been offered, deciding the turns that are new.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::join_all;
use toolgate_config::LateTools;
use toolgate_decide::{Router, Routing};

use super::{
    offer::{Offer, Place, Reason},
    outline::Outline,
    prune,
    retrieve::Ranker,
};
use crate::{
    catalog::Compiled,
    state::{Appended, Conversation, Pick, Turn},
};

/// How many turns one request decides. More are undecided only when a long conversation is seen for the first time;
/// then the older ones offer just the tools that they called.
const MAX_NEW_TURNS: usize = 32;

/// Tools that join in mid-conversation were usually asked for, so this many are offered without ranking.
const MAX_JOINED: usize = 16;

pub(super) struct Selector<'a> {
    pub compiled: &'a Compiled,
    pub outline: &'a Outline,
    pub router: Option<&'a Router>,
    /// The groups that the request's header picked.
    pub picked_groups: Option<&'a Routing>,
    /// Set if tools that routing keeps are still hidden until they are picked.
    pub ranker: Option<Ranker<'a>>,
    pub late_tools: LateTools,
    /// Tools that joined the catalogue with this request.
    pub joined: &'a [usize],
    /// Tools whose definitions are in hidden exchanges of this history.
    pub found: &'a [usize],
}

pub(super) struct Selected {
    pub offer: Offer,
    pub routing: Option<Routing>,
    /// Whether this request decided the current turn.
    pub is_new_turn: bool,
    pub embedder_failed: bool,
}

impl Selector<'_> {
    pub(super) async fn run(mut self, conversation: &mut Conversation) -> Selected {
        let turns = &self.outline.turns;
        let (first, current) = (
            if self.compiled.profile.sticky {
                0
            } else {
                turns.len() - 1
            },
            turns.len() - 1,
        );
        let known: HashMap<u64, Arc<Turn>> = conversation
            .turns
            .iter()
            .map(|turn| (turn.anchor, turn.clone()))
            .collect();
        let record = |index: usize| turns.get(index).and_then(|turn| known.get(&turn.anchor));
        let is_open =
            |index: usize| record(index).is_none() || (index == current && !self.joined.is_empty());
        let is_recent = |index: usize| index == first || index + MAX_NEW_TURNS > current;
        let open: Vec<usize> = (first..=current)
            .filter(|&index| is_open(index) && is_recent(index))
            .collect();

        let mut routings: HashMap<usize, Option<Routing>> = open
            .iter()
            .copied()
            .zip(join_all(open.iter().map(|&index| self.route(index))).await)
            .collect();
        let embedder_failed = match &mut self.ranker {
            Some(ranker) => !ranker.prepare(self.outline, &open).await,
            None => false,
        };

        let hidden_as = if self.ranker.is_some() {
            Reason::NotRetrieved
        } else {
            Reason::NotRouted
        };
        let mut offer = Offer::with_all(self.compiled, Place::Hidden, hidden_as);
        let pruning = prune::standing(conversation, self.outline);
        let mut kept: Option<Routing> = None;
        for (index, turn) in turns.iter().enumerate().skip(first) {
            let place = match self.late_tools {
                _ if index == first => Place::Opening,
                LateTools::Message => Place::Late,
                LateTools::Append => Place::Appended,
            };
            let mut decided = record(index).cloned().unwrap_or_else(|| {
                Arc::new(Turn {
                    anchor: turn.anchor,
                    ..Turn::default()
                })
            });
            let routing = routings.remove(&index);
            let is_ranked = routing.is_some();
            if let Some(routing) = routing {
                Arc::make_mut(&mut decided).routing = routing;
            }
            let own = self.picked_groups.or(decided.routing.as_ref());
            if index == first || own.is_some() {
                self.offer_unranked(&mut offer, own, index, place);
            }
            if let Some(mut own) = own.cloned() {
                kept.inspect(|earlier| own.keep_also(earlier));
                kept = Some(own);
            }
            if is_open(index) {
                let picks = self.pick(&offer, kept.as_ref(), index, place, is_ranked);
                let decided_now = Arc::make_mut(&mut decided);
                if place == Place::Late && turn.entry.is_none() {
                    // The provider has stored this turn's message, so there is none to describe a tool in.
                    decided_now
                        .appended
                        .extend(picks.into_iter().map(|it| Appended {
                            tool: it.tool,
                            stays_wrapped: false,
                        }));
                } else {
                    decided_now.picks.extend(picks);
                }
                conversation.set_turn(decided.clone());
            }
            self.offer_decided(&mut offer, &decided, index, place);
            if let Some((_, pruning)) = pruning
                .as_ref()
                .filter(|(turn, _)| *turn.max(&first) == index)
            {
                prune::apply(self.compiled, &mut offer, &pruning.survivors, index);
            }
        }
        self.explain_routing(&mut offer, kept.as_ref());
        Selected {
            offer,
            routing: kept,
            is_new_turn: open.last() == Some(&current),
            embedder_failed,
        }
    }

    async fn route(&self, turn: usize) -> Option<Routing> {
        let router = self.router.filter(|_| self.picked_groups.is_none())?;
        Some(
            router
                .route(
                    &self.outline.turns.get(turn)?.query,
                    &self.compiled.memberships,
                )
                .await,
        )
    }

    fn is_routed(&self, routing: Option<&Routing>, tool: usize) -> bool {
        routing
            .zip(self.compiled.memberships.get(tool))
            .is_none_or(|(routing, groups)| routing.keeps(groups))
    }

    /// Offers the tools that need no ranking: those that cannot be hidden, and of those that routing keeps, the
    /// protected ones or, without ranking, all.
    fn offer_unranked(
        &self,
        offer: &mut Offer,
        routing: Option<&Routing>,
        turn: usize,
        place: Place,
    ) {
        for &tool in &self.compiled.order {
            let Some(entry) = self
                .compiled
                .tools
                .get(tool)
                .filter(|_| offer.place(tool) == Place::Hidden)
            else {
                continue;
            };
            let is_grouped = self
                .compiled
                .memberships
                .get(tool)
                .is_some_and(|groups| !groups.is_empty());
            let reason = match () {
                () if routing.is_some_and(Routing::no_tools) => continue,
                () if entry.is_fixed => Reason::Kept,
                // After the opening, a tool in no group is hidden only because it was pruned.
                () if !self.is_routed(routing, tool)
                    || (place != Place::Opening && !is_grouped) =>
                {
                    continue;
                }
                () if entry.is_core => Reason::Core,
                () if entry.is_always_offered => Reason::AlwaysIncluded,
                () if self.ranker.is_some() => continue,
                () if is_grouped => Reason::Routed,
                () => Reason::Kept,
            };
            offer.add(tool, place, turn, reason, None);
        }
    }

    /// The tools that a turn adds to `offer`.
    fn pick(
        &self,
        offer: &Offer,
        routing: Option<&Routing>,
        turn: usize,
        place: Place,
        is_ranked: bool,
    ) -> Vec<Pick> {
        let catalog = &self.compiled.catalog;
        let mut offered: Vec<bool> = (0..offer.slots.len())
            .map(|tool| offer.place(tool) != Place::Hidden)
            .collect();
        for &tool in self.found.iter().filter(|_| place == Place::Late) {
            offered
                .get_mut(tool)
                .into_iter()
                .for_each(|offered| *offered = true);
        }
        let called = |before: usize| {
            let calls = self
                .outline
                .called
                .iter()
                .filter(move |(called_at, _)| *called_at < before);
            calls.filter_map(|(_, name)| catalog.position(name))
        };
        let mut picks = Vec::new();
        if let Some(ranker) = self.ranker.as_ref().filter(|_| is_ranked) {
            let is_eligible = |tool: usize| {
                let is_ranked = self
                    .compiled
                    .tools
                    .get(tool)
                    .is_some_and(|it| !it.is_fixed && !it.is_always_offered);
                is_ranked
                    && self.is_routed(routing, tool)
                    && offer
                        .slots
                        .get(tool)
                        .is_some_and(|it| it.reason != Reason::Duplicate)
            };
            let eligible: Vec<bool> = (0..offered.len()).map(is_eligible).collect();
            let ranked = ranker.rank(
                turn,
                place,
                &eligible,
                &offered,
                &called(turn).collect::<Vec<_>>(),
            );
            picks.extend(ranked.into_iter().map(|pick| (pick.tool, Some(pick.score))));
        }
        let is_current = turn + 1 == self.outline.turns.len();
        let joined = self
            .joined
            .iter()
            .copied()
            .filter(|_| is_current && self.joined.len() <= MAX_JOINED);
        for tool in called(turn + 1).chain(joined.filter(|&tool| self.is_routed(routing, tool))) {
            if offered.get(tool) == Some(&false) && picks.iter().all(|(picked, _)| *picked != tool)
            {
                picks.push((tool, None));
            }
        }
        picks
            .into_iter()
            .map(|(tool, score)| Pick {
                tool: self.compiled.name(tool).to_owned(),
                score,
            })
            .collect()
    }

    fn offer_decided(&self, offer: &mut Offer, decided: &Turn, turn: usize, place: Place) {
        let catalog = &self.compiled.catalog;
        for (tool, pick) in decided
            .picks
            .iter()
            .filter_map(|pick| Some((catalog.position(&pick.tool)?, pick)))
        {
            offer.add(
                tool,
                place,
                turn,
                if pick.score.is_some() {
                    Reason::Retrieved
                } else {
                    Reason::Needed
                },
                pick.score,
            );
        }
        for (tool, appended) in decided
            .appended
            .iter()
            .filter_map(|it| Some((catalog.position(&it.tool)?, it)))
        {
            offer.append(tool, Reason::Needed, appended.stays_wrapped);
        }
    }

    /// Tells the tools that routing dropped from those that ranking passed over.
    fn explain_routing(&self, offer: &mut Offer, routing: Option<&Routing>) {
        for (tool, slot) in offer.slots.iter_mut().enumerate() {
            if slot.reason == Reason::NotRetrieved && !self.is_routed(routing, tool) {
                slot.reason = Reason::NotRouted;
            }
        }
    }
}
