//! Chooses a turn's tools: whether it asks for any, which are candidates, and how many fit.

use crate::asking::first_word;
use crate::budget::{Candidate, Detail, spend};
use crate::naming::Naming;
use crate::terms::NAME;
use crate::words::distinct_terms;
use crate::{Habit, Index, Query, Vectors};

/// A search is an explicit request, so it takes weak matches too, down to this share of the best
/// one's relevance.
const SEARCH_THRESHOLD: f32 = 0.3;

/// How many tools that a text names are taken whole past its limit, and how many at all. More is a
/// pasted list, not a request.
const MOST_NAMED_WHOLE: usize = 32;
const MOST_NAMED: usize = 128;

/// The cosines at which a tool's meaning makes it not at all relevant, and fully.
const UNRELATED: f32 = 0.3;
const SAME: f32 = 0.8;

/// What the caller's most used tool gains in log odds, where usage and relevance weigh the same.
const USAGE: f32 = 6.0;

/// A tool this far behind the best in log odds is not worth even spare room, unless it reaches the
/// threshold, as one that has to be called first does.
const OUT_OF_REACH: f32 = 7.5;
/// A later turn's picks add to all those before, so there this holds whatever the threshold. A turn
/// that is clear about what it wants then leaves room unspent, and a vague one does not.
const LATER_OUT_OF_REACH: f32 = 3.5;

/// What a full match of its words adds to a turn's log odds of being a request.
const MATCH: f32 = 2.0;
/// The same for its opening as a question does. People in a hurry leave out the mark.
const INQUIRY: f32 = 1.5;
/// The log odds from which a first turn is taken as a request, and a later one. Most conversations
/// open with one, and many end with none.
const FIRST_REQUEST: f32 = -0.75;
const LATER_REQUEST: f32 = 0.25;
/// Only below these is a tool's name in running text taken as a plain word.
const SURELY_COURTESY: f32 = -2.5;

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
    /// How much of the tool is already in the conversation.
    pub offered: &'a [Detail],
    /// The tools called earlier in this conversation.
    pub called: &'a [usize],
    /// How often this caller has called each of these tools.
    pub usage: &'a [(usize, u32)],
    /// The tokens that it takes to offer the tool whole this turn.
    pub costs: &'a [u32],
    /// The same in short. Empty if no tool may be offered so.
    pub short_costs: &'a [u32],
    /// Whether the turn opens its conversation.
    pub is_first: bool,
    /// What may be done with room that the relevant tools leave.
    pub spending: Spending,
    /// How much to select.
    pub limit: Limit,
    /// The least relevance (or score, if that is higher) that a tool needs, from 0 to 1.
    pub similarity_threshold: f32,
    /// The share of usage in a tool's score, from 0 to 1.
    pub frequency_weight: f32,
}

/// Which tools are candidates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spending {
    /// Those that reach the threshold, if the turn asks for anything.
    Sparing,
    /// Any that stands a chance, if the turn asks for anything. People's words often match no tool's.
    Free,
    /// Those that reach the threshold, whatever the turn says: the model has no way to others.
    Regardless,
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
    /// Whether it is offered only in short.
    pub is_short: bool,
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

/// How one slot fares in a turn.
struct Rating {
    scored: Scored,
    odds: f32,
    /// Whether it would be a candidate with no usage.
    is_asked_for: bool,
}

impl Index {
    /// The tools to add to the conversation at this turn, likeliest first. Those that the turn names
    /// are among them whatever the limit. Also gives how every tool of the index fared.
    pub fn select(&self, request: &Selection, habits: &[Habit]) -> (Vec<Pick>, Vec<Scored>) {
        let ratings = self.ratings(request, habits);
        let is_eligible =
            |slot: &usize| request.eligible.get(self.positions[*slot]) != Some(&false);
        let mut ranked = Vec::from_iter((0..ratings.len()).filter(is_eligible));
        // The sort is stable, so ties stay in the order of their names.
        ranked.sort_by(|a, b| ratings[*b].odds.total_cmp(&ratings[*a].odds));

        let mut details = vec![Detail::Name; ratings.len()];
        let asks = request.spending == Spending::Regardless || self.is_request(request);
        if asks {
            for (slot, detail) in self.within_limit(request, &ranked, &ratings) {
                details[slot] = detail;
            }
        }
        let mut named = self.named(request.query, &ranked);
        // "Thanks for the search" does not name the tool `search`.
        let is_courtesy = !asks && request.query.request_odds <= SURELY_COURTESY;
        if is_courtesy && named.iter().all(|(_, naming)| *naming == Naming::Possible) {
            named.clear();
        }
        for (nth, (slot, naming)) in named.into_iter().enumerate() {
            let is_sure = naming == Naming::Certain && nth < MOST_NAMED_WHOLE;
            let is_whole = is_sure || request.short_costs.is_empty();
            details[slot] = details[slot].max(if is_whole {
                Detail::Whole
            } else {
                Detail::Short
            });
        }
        let pick = |slot: usize| {
            let (tool, score) = (self.positions[slot], ratings[slot].scored.score);
            let known = request.offered.get(tool).unwrap_or(&Detail::Name);
            let is_short = details[slot] == Detail::Short;
            (details[slot] > *known).then_some(Pick {
                tool,
                score,
                is_short,
            })
        };
        let picks = ranked.into_iter().filter_map(pick).collect();
        (picks, ratings.iter().map(|it| it.scored).collect())
    }

    fn ratings(&self, request: &Selection, habits: &[Habit]) -> Vec<Rating> {
        let relevance = self.relevance(request.query, request.vectors, request.called, habits);
        let cosines = self.cosines(request.query);
        let odds = self.odds(request.query, &relevance, &cosines);
        let usage = self.usage(request);
        let weight = request.frequency_weight.clamp(0.0, 1.0);
        let with_usage =
            |(odds, usage): (f32, f32)| odds + USAGE * usage * weight / (1.0 - weight).max(0.01);
        let odds = Vec::from_iter(odds.into_iter().zip(usage.iter().copied()).map(with_usage));
        let best = odds.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let rating = |(slot, relevance): (usize, f32)| {
            let score = (1.0 - weight) * relevance + weight * usage[slot];
            let least = request.similarity_threshold;
            let (passes, is_asked_for) = if request.spending == Spending::Free {
                // Usage is in the odds. By itself it would bring a tool to every request.
                let is_relevant = (1.0 - weight) * relevance >= least;
                let stands_a_chance = match request.is_first {
                    true => is_relevant || best - odds[slot] < OUT_OF_REACH,
                    false => best - odds[slot] < LATER_OUT_OF_REACH,
                };
                (stands_a_chance, stands_a_chance)
            } else {
                // Relevance alone can pass: otherwise the weight of usage would push out every
                // unused tool.
                (relevance.max(score) >= least, relevance >= least)
            };
            Rating {
                scored: Scored {
                    tool: self.positions[slot],
                    score,
                    passes,
                },
                odds: odds[slot],
                is_asked_for,
            }
        };
        let relevance = with_meaning(relevance, &cosines).into_iter();
        relevance.enumerate().map(rating).collect()
    }

    /// On a log scale, so that one much-used tool does not make all the others count as unused.
    fn usage(&self, request: &Selection) -> Vec<f32> {
        let mut usage = vec![0.0; self.tools.len()];
        for &(tool, calls) in request.usage {
            if let Some(&slot) = self.slots.get(tool) {
                usage[slot] = (calls as f32).ln_1p();
            }
        }
        let most = usage.iter().copied().fold(2_f32.ln(), f32::max);
        usage.into_iter().map(|usage| usage / most).collect()
    }

    fn is_request(&self, request: &Selection) -> bool {
        let query = request.query;
        let odds = query.request_odds
            + MATCH * self.best_match(query)
            + INQUIRY * f32::from(query.is_inquiry);
        let least = if request.is_first {
            FIRST_REQUEST
        } else {
            LATER_REQUEST
        };
        odds >= least || self.is_commanded(query)
    }

    /// Whether the turn opens with a word of some tool's name, and has another of them. That is a
    /// command, however odd its words.
    fn is_commanded(&self, query: &Query) -> bool {
        let opening = distinct_terms(first_word(&query.text));
        let mut others = distinct_terms(&query.text);
        others.retain(|term| !opening.contains(term));
        let mut tools = self.tools.iter();
        tools.any(|tool| tool.has_any(NAME, &opening) && tool.has_any(NAME, &others))
    }

    /// The best of the `ranked` slots that the limit has room for.
    fn within_limit(
        &self,
        request: &Selection,
        ranked: &[usize],
        ratings: &[Rating],
    ) -> Vec<(usize, Detail)> {
        let passing = ranked.iter().copied();
        let passing = passing.filter(|&slot| ratings[slot].scored.passes);
        let budget = match request.limit {
            Limit::Count(count) => {
                return passing.take(count).map(|it| (it, Detail::Whole)).collect();
            }
            Limit::Tokens(budget) => budget,
        };
        let best = ranked.first().map_or(0.0, |&slot| ratings[slot].odds);
        let all: f32 = ranked
            .iter()
            .map(|&slot| (ratings[slot].odds - best).exp())
            .sum();
        let candidate = |slot: usize| {
            let tool = self.positions[slot];
            Candidate {
                share: (ratings[slot].odds - best).exp() / all,
                whole_cost: request.costs.get(tool).copied().unwrap_or(0),
                only_reads: self.tools[slot].traits.reads,
                short_cost: request.short_costs.get(tool).copied(),
            }
        };
        // The less likely half of a catalogue would only distract.
        let most = match request.spending {
            Spending::Free => ranked.len().div_ceil(2),
            _ => usize::MAX,
        };
        let buy = |slots: Vec<usize>| {
            let candidates = Vec::from_iter(slots.iter().copied().map(candidate));
            Vec::from_iter(slots.into_iter().zip(spend(&candidates, budget, most)))
        };
        // Being small and much used is no reason to take the room of a tool that is asked for.
        let asked_for = passing.clone().filter(|&slot| ratings[slot].is_asked_for);
        let bought = buy(asked_for.collect());
        let is_full = bought.iter().any(|(_, detail)| *detail == Detail::Name);
        if is_full {
            bought
        } else {
            buy(passing.collect())
        }
    }

    /// Those of the `ranked` slots that the query names, the surest first.
    fn named(&self, query: &Query, ranked: &[usize]) -> Vec<(usize, Naming)> {
        let naming = |&slot: &usize| Some((slot, self.naming(query, slot)?));
        let mut named = Vec::from_iter(ranked.iter().filter_map(naming));
        named.sort_by_key(|(_, naming)| std::cmp::Reverse(*naming));
        named.truncate(MOST_NAMED);
        named
    }

    /// The best `limit` tools for the model's own search, and any more that it names.
    /// `vectors.query` is for `Query::new(&[query])`.
    pub fn search(&self, query: &str, vectors: Option<Vectors>, limit: usize) -> Vec<Pick> {
        let read = Query::new(&[query]);
        let (relevance, cosines) = (
            self.relevance(&read, vectors, &[], &[]),
            self.cosines(&read),
        );
        // A model searches in the tools' own words, for one that the prior has already passed over.
        let fit = Vec::from_iter(relevance.iter().zip(&cosines).map(|(a, b)| a + b));
        let scores = with_meaning(relevance, &cosines);
        let is_exact = |slot: usize| self.tools[slot].name.eq_ignore_ascii_case(query.trim());
        let mut ranked = Vec::from_iter(0..scores.len());
        ranked.sort_by(|&a, &b| {
            is_exact(b)
                .cmp(&is_exact(a))
                .then(fit[b].total_cmp(&fit[a]))
        });

        let least = SEARCH_THRESHOLD * scores.iter().copied().fold(SEARCH_THRESHOLD, f32::max);
        let matches = ranked.iter().copied().filter(|&slot| scores[slot] > least);
        let mut found = Vec::from_iter(matches.take(limit));
        for (slot, _) in self.named(&read, &ranked) {
            if !found.contains(&slot) {
                found.push(slot);
            }
        }
        let pick = |slot: usize| Pick {
            tool: self.positions[slot],
            score: scores[slot],
            is_short: false,
        };
        found.into_iter().map(pick).collect()
    }
}

/// A tool whose meaning is close is relevant, though it shares no word with the turn.
fn with_meaning(mut relevance: Vec<f32>, cosines: &[f32]) -> Vec<f32> {
    for (relevance, cosine) in relevance.iter_mut().zip(cosines) {
        *relevance = relevance.max(((cosine - UNRELATED) / (SAME - UNRELATED)).min(1.0));
    }
    relevance
}
