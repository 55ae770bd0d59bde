//! Chooses tools from their relevance: usage, the threshold and the limit.

use std::cmp::Reverse;

use crate::{Habit, Index, Query, Vectors};

/// A search is an explicit request, so it takes weak matches too, down to this share of the best
/// one's relevance.
const SEARCH_THRESHOLD: f32 = 0.3;

/// How many tools that a text names are taken past its limit. More is a pasted list, not a request.
const MOST_NAMED: usize = 32;

/// How many of the best tools get their room in a budget whatever their size.
const SURE_PICKS: usize = 3;
/// Among the others, a tool of more tokens than this needs a higher score, by this power of its
/// size: one doubtful giant would otherwise take the room of ten likelier tools.
const PLAIN_COST: u32 = 80;
const COST_POWER: f32 = 0.15;

/// Everything that decides one turn's tools. The slices of flags and costs have an entry for each
/// tool.
#[derive(Debug, Clone, Copy)]
pub struct Selection<'a> {
    /// What the user asks for.
    pub query: &'a Query,
    /// Embeddings, or `None` to rank by words alone.
    pub vectors: Option<Vectors<'a>>,
    /// Whether routing kept the tool.
    pub eligible: &'a [bool],
    /// Whether the tool is already in the conversation.
    pub offered: &'a [bool],
    /// The tools called earlier in this conversation.
    pub called: &'a [usize],
    /// How often this caller has called each of these tools.
    pub usage: &'a [(usize, u32)],
    /// The tokens that it takes to offer the tool this turn.
    pub costs: &'a [u32],
    /// How much to select.
    pub limit: Limit,
    /// The least relevance (or score, if that is higher) that a tool needs, from 0 to 1.
    pub similarity_threshold: f32,
    /// The share of usage in a tool's score, from 0 to 1.
    pub frequency_weight: f32,
}

/// What a turn's best tools may add up to. Those already offered count, so a conversation that
/// stays on one subject stops growing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// A number of tools.
    Count(usize),
    /// A sum of [`Selection::costs`].
    Tokens(u32),
}

/// A chosen tool.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pick {
    /// Its position in the catalogue.
    pub tool: usize,
    /// From 0 to 1.
    pub score: f32,
}

/// How a tool fared in a ranking, whether or not it was chosen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scored {
    /// Its position in the catalogue.
    pub tool: usize,
    /// From 0 to 1.
    pub score: f32,
    /// Whether it reached the threshold, so that only the limit could keep it out.
    pub passes: bool,
}

/// The token budget of a turn, for a catalogue of `catalog_tokens` original tokens.
///
/// A base buys the tools of a typical task; a larger catalogue has more look-alikes to cover. Later
/// turns get a third: their tools come as signature lines, and each one is paid for again in every
/// request that follows.
pub fn default_budget(catalog_tokens: u32, first_turn: bool) -> u32 {
    let budget = (950 + catalog_tokens / 21)
        .min(catalog_tokens / 4)
        .clamp(600, 8000);
    if first_turn {
        budget
    } else {
        (budget / 3).max(300)
    }
}

impl Index {
    /// The tools to add to the conversation at this turn, best first. Those that the turn names
    /// are among them whatever the limit. Also gives how every tool of the index fared.
    pub fn select(&self, request: &Selection, habits: &[Habit]) -> (Vec<Pick>, Vec<Scored>) {
        let relevance = self.relevance(request.query, request.vectors, request.called, habits);
        let weight = if request.frequency_weight > 0.0 {
            request.frequency_weight.min(1.0)
        } else {
            0.0
        };
        let mut scores: Vec<_> = relevance
            .iter()
            .map(|relevance| (1.0 - weight) * relevance)
            .collect();
        // On a log scale, so that one much-used tool does not make all the others count as unused.
        let usage = request
            .usage
            .iter()
            .filter_map(|&(tool, calls)| Some((*self.slots.get(tool)?, calls as f32)));
        let most = usage
            .clone()
            .map(|(_, calls)| calls)
            .fold(1.0, f32::max)
            .ln_1p();
        for (slot, calls) in usage {
            scores[slot] = (1.0 - weight) * relevance[slot] + weight * calls.ln_1p() / most;
        }

        // Relevance alone can pass the threshold: otherwise the weight of usage would push out
        // every unused tool.
        let passes =
            |slot: usize| relevance[slot].max(scores[slot]) >= request.similarity_threshold;
        let mut ranked = self.ranked(&scores, |slot| {
            request.eligible.get(self.positions[slot]) != Some(&false) && passes(slot)
        });
        let named = self.named_among(&ranked, request.query);
        match request.limit {
            Limit::Count(count) => ranked.truncate(count),
            Limit::Tokens(budget) => {
                let is_asked_for =
                    |pick: &Pick| relevance[self.slots[pick.tool]] >= request.similarity_threshold;
                ranked = fit(ranked, request.costs, budget, is_asked_for);
            }
        }
        add_missing(&mut ranked, named);
        ranked.retain(|pick| request.offered.get(pick.tool) != Some(&true));
        let scored = (0..scores.len()).map(|slot| Scored {
            tool: self.positions[slot],
            score: scores[slot],
            passes: passes(slot),
        });
        (ranked, scored.collect())
    }

    /// The best `limit` tools for the model's own search, and any more that it names.
    /// `vectors.query` is for `Query::new(&[query])`.
    pub fn search(&self, query: &str, vectors: Option<Vectors>, limit: usize) -> Vec<Pick> {
        let read = Query::new(&[query]);
        let scores = self.relevance(&read, vectors, &[], &[]);
        // A name may be a word that is otherwise ignored, such as `help`.
        let exact = self
            .tools
            .iter()
            .position(|tool| tool.name.eq_ignore_ascii_case(query.trim()));
        let least = SEARCH_THRESHOLD * scores.iter().copied().fold(0.0, f32::max);
        let mut ranked = self.ranked(&scores, |slot| scores[slot] > least && Some(slot) != exact);
        if let Some(slot) = exact {
            ranked.insert(
                0,
                Pick {
                    tool: self.positions[slot],
                    score: 1.0,
                },
            );
        }
        let named = self.named_among(&ranked, &read);
        ranked.truncate(limit);
        add_missing(&mut ranked, named);
        ranked
    }

    fn named_among(&self, picks: &[Pick], query: &Query) -> Vec<Pick> {
        let named = picks
            .iter()
            .filter(|pick| self.is_named(query, self.slots[pick.tool]));
        named.take(MOST_NAMED).copied().collect()
    }

    /// The wanted slots' tools, best first. The sort is stable, so ties stay in the order of their
    /// names.
    fn ranked(&self, scores: &[f32], wanted: impl Fn(usize) -> bool) -> Vec<Pick> {
        let slots = (0..scores.len()).filter(|&slot| wanted(slot));
        let mut ranked: Vec<_> = slots
            .map(|slot| Pick {
                tool: self.positions[slot],
                score: scores[slot],
            })
            .collect();
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        ranked
    }
}

/// The picks that are the best use of `budget`, best first.
///
/// Being small and much used is no reason to pass a better tool. A pick that would, and that the
/// turn does not ask for, leaves its room to the others.
fn fit(
    mut picks: Vec<Pick>,
    costs: &[u32],
    budget: u32,
    is_asked_for: impl Fn(&Pick) -> bool,
) -> Vec<Pick> {
    let (mut taken, best_left_out) = fill(picks.clone(), costs, budget);
    let deserves_room = |pick: &Pick| pick.score >= best_left_out || is_asked_for(pick);
    if !taken.iter().all(deserves_room) {
        picks.retain(deserves_room);
        (taken, _) = fill(picks, costs, budget);
    }
    taken
}

/// The picks that `budget` has room for, best first, and the best score of the others.
fn fill(mut picks: Vec<Pick>, costs: &[u32], mut budget: u32) -> (Vec<Pick>, f32) {
    let cost = |pick: &Pick| costs.get(pick.tool).copied().unwrap_or(0);
    let worth = |pick: &Pick| pick.score / (cost(pick).max(PLAIN_COST) as f32).powf(COST_POWER);
    if let Some(others) = picks.get_mut(SURE_PICKS..) {
        // The bits of positive numbers sort as the numbers do.
        others.sort_by_cached_key(|pick| Reverse(worth(pick).to_bits()));
    }
    let mut best_left_out = 0.0;
    picks.retain(|pick| {
        let rest = budget.checked_sub(cost(pick));
        match rest {
            Some(rest) => budget = rest,
            None => best_left_out = pick.score.max(best_left_out),
        }
        rest.is_some()
    });
    picks.sort_by(|a, b| b.score.total_cmp(&a.score));
    (picks, best_left_out)
}

fn add_missing(picks: &mut Vec<Pick>, more: Vec<Pick>) {
    for pick in more {
        if !picks.contains(&pick) {
            picks.push(pick);
        }
    }
}
