//! How relevant each tool is to a query, from 0 to 1: words, meaning, hints and related tools,
//! combined.
//!
//! A turn is matched whole and clause by clause, so that each step of a request finds its tools. The
//! two turns before count more as the current one says less, and a turn of a few words is also ranked
//! on the end of the reply before it. A relevant tool raises those that its description names, its
//! family, and what must come before it. Only the tools' original text is read.

use std::sync::Arc;

use crate::lexicon::dot;
use crate::naming::Naming;
use crate::query::Role;
use crate::words::Term;
use crate::{Habit, Index, Query};

/// Scores are relative to the best tool's, or to these if the best is weaker, so that small talk
/// makes nothing relevant. The first is about one rare word of a tool's name; the second is a share
/// of the way from the mean cosine to 1.
const CONVINCING_BM25: f32 = 1.0;
const CONVINCING_COSINE: f32 = 0.4;

/// What a synonym or translation counts for, against the user's own word.
const SUGGESTED: f32 = 0.5;

/// The part of the remaining doubt that each kind of indirect evidence can remove.
const HINT: f32 = 0.5;
const REFERENCE: f32 = 0.3;
const SIBLING: f32 = 0.3;
const SIBLING_OF_CALLED: f32 = 0.05;

/// How many of the best tools bring those that must come before them, and what such a one gets of
/// a full score. It is less than all, so that under a tight limit the tool asked for stays ahead.
const LEADERS: usize = 3;
const PREREQUISITE: f32 = 0.7;

/// Spreads out the low scores, where the cut falls, so that a threshold of 0.3 drops little more
/// than noise.
const SCALE: f32 = 0.45;

/// Unit vectors for [`Index::embedding_texts`] and [`Query::embedding_texts`]. They are ignored if
/// they do not match those in number, or each other in length.
#[derive(Debug, Clone, Copy)]
pub struct Vectors<'a> {
    /// One for each tool, in the catalogue's order.
    pub tools: &'a [Arc<[f32]>],
    /// One for each of the query's texts.
    pub query: &'a [Arc<[f32]>],
}

impl Index {
    /// The relevance of the tool in each slot. `called` and `habits` hold positions in the
    /// catalogue.
    pub(crate) fn relevance(
        &self,
        query: &Query,
        vectors: Option<Vectors>,
        called: &[usize],
        habits: &[Habit],
    ) -> Vec<f32> {
        let mut scores =
            self.direct_scores(query, vectors.filter(|vectors| self.fits(query, vectors)));
        for hint in &query.hints {
            raise(&mut scores, HINT, self.hinted(hint));
        }
        let named = (0..scores.len()).map(|it| self.naming(query, it) == Some(Naming::Certain));
        raise(&mut scores, 1.0, named.map(f32::from));
        self.raise_related(&mut scores, called);
        self.raise_prerequisites(&mut scores, habits);
        for score in &mut scores {
            if *score > 0.0 {
                *score = score.powf(SCALE);
            }
        }
        scores
    }

    /// Whether the current turn says the tool's name, in full or without its namespace.
    pub(crate) fn naming(&self, query: &Query, slot: usize) -> Option<Naming> {
        self.spellings[slot].naming(&self.tools[slot].name, &query.text, &query.words)
    }

    /// How well the turn's own words match any tool.
    pub(crate) fn best_match(&self, query: &Query) -> f32 {
        let scores = self.best_in(Role::Current, query, None);
        scores.into_iter().fold(0.0, f32::max)
    }

    fn fits(&self, query: &Query, vectors: &Vectors) -> bool {
        let width = vectors.query.first().map(|vector| vector.len());
        vectors.tools.len() == self.tools.len()
            && vectors.query.len() == query.passages.len()
            && vectors
                .tools
                .iter()
                .chain(vectors.query)
                .all(|vector| Some(vector.len()) == width)
    }

    /// The mean of the whole turn's score and the best clause's, raised by earlier turns.
    fn direct_scores(&self, query: &Query, vectors: Option<Vectors>) -> Vec<f32> {
        let mut scores = self.best_in(Role::Current, query, vectors);
        scores.resize(self.tools.len(), 0.0);
        let clauses = self.best_in(Role::Clause, query, vectors);
        for (score, clause) in scores.iter_mut().zip(clauses) {
            *score = (*score + clause) / 2.0;
        }
        for (nth, passage) in query.passages.iter().enumerate() {
            if let Role::Earlier(weight) = passage.role {
                raise(&mut scores, weight, self.matched(query, nth, vectors));
            }
        }
        scores
    }

    /// Each tool's best score among the passages of this role. Empty if there is no such passage.
    fn best_in(&self, role: Role, query: &Query, vectors: Option<Vectors>) -> Vec<f32> {
        let mut best = Vec::new();
        for (nth, passage) in query.passages.iter().enumerate() {
            if passage.role != role {
                continue;
            }
            let mut scores = self.matched(query, nth, vectors);
            for (score, before) in scores.iter_mut().zip(best) {
                *score = score.max(before);
            }
            best = scores;
        }
        best
    }

    /// The `nth` passage's scores: lexical, or the mean of lexical and semantic.
    fn matched(&self, query: &Query, nth: usize, vectors: Option<Vectors>) -> Vec<f32> {
        let passage = &query.passages[nth];
        let mut scores = self.bm25.scores(&passage.terms);
        for (score, suggested) in scores.iter_mut().zip(self.bm25.scores(&passage.suggested)) {
            *score += SUGGESTED * suggested;
        }
        // When even the best match is weak, a common word has matched many tools about equally.
        let confidence = (scores.iter().copied().fold(0.0, f32::max) / CONVINCING_BM25)
            .min(1.0)
            .sqrt();
        let mut scores = relative(scores, CONVINCING_BM25);
        for score in &mut scores {
            *score *= confidence;
        }
        if let Some(Vectors { tools, query }) = vectors {
            // Half of all tools lie above the mean. Squaring sinks those that are there by chance.
            for (score, semantic) in scores.iter_mut().zip(self.semantic(tools, &query[nth])) {
                *score = (*score + semantic * semantic) / 2.0;
            }
        }
        scores
    }

    /// How far above the catalogue's mean each tool's cosine with a passage is. Models differ in
    /// the cosine that they give unrelated texts; the mean stands in for it.
    fn semantic(&self, tools: &[Arc<[f32]>], passage: &[f32]) -> Vec<f32> {
        let mut cosines: Vec<_> = self
            .positions
            .iter()
            .map(|&tool| dot(&tools[tool], passage))
            .collect();
        let mean = cosines.iter().sum::<f32>() / cosines.len() as f32;
        for cosine in &mut cosines {
            *cosine = ((*cosine - mean) / (1.0 - mean).max(0.01)).max(0.0);
        }
        relative(cosines, CONVINCING_COSINE)
    }

    /// Squared, so that a hint raises the few tools that match it well, not all that share one of
    /// its words.
    fn hinted(&self, hint: &[Term]) -> impl Iterator<Item = f32> {
        relative(self.bm25.scores(hint), CONVINCING_BM25 / 2.0)
            .into_iter()
            .map(|score| score * score)
    }

    fn raise_prerequisites(&self, scores: &mut [f32], habits: &[Habit]) {
        for (leader, score) in leaders(scores) {
            let mut before = self.prerequisites(leader, scores);
            let habits = habits.iter().filter(|it| it.then == self.positions[leader]);
            before.extend(habits.filter_map(|habit| self.slots.get(habit.first)));
            for slot in before {
                // Squared, so that a weak match brings nothing.
                scores[slot] = scores[slot].max(PREREQUISITE * score * score);
            }
        }
    }

    /// Users rarely name the steps on the way (log in, look up an id), but those tools stand near
    /// the ones they name.
    fn raise_related(&self, scores: &mut [f32], called: &[usize]) {
        let mut family_best = vec![0.0_f32; scores.len()];
        for (&family, &score) in self.families.iter().zip(&*scores) {
            family_best[family] = family_best[family].max(score);
        }
        let mut referrer_best = vec![0.0_f32; scores.len()];
        for &(from, to) in &self.references {
            referrer_best[to] = referrer_best[to].max(scores[from]);
        }
        let mut family_called = vec![0.0; scores.len()];
        for &slot in called.iter().filter_map(|&tool| self.slots.get(tool)) {
            family_called[self.families[slot]] = 1.0;
        }
        raise(scores, REFERENCE, referrer_best);
        raise(
            scores,
            SIBLING,
            self.families
                .iter()
                .map(|&family| family_best[family].powi(2)),
        );
        raise(
            scores,
            SIBLING_OF_CALLED,
            self.families.iter().map(|&family| family_called[family]),
        );
    }
}

/// The best few slots that score at all, with their scores.
fn leaders(scores: &[f32]) -> Vec<(usize, f32)> {
    let mut best: Vec<(usize, f32)> = Vec::with_capacity(LEADERS + 1);
    for (slot, &score) in scores.iter().enumerate() {
        if score > best.get(LEADERS - 1).map_or(0.0, |(_, least)| *least) {
            let place = best.partition_point(|(_, other)| *other >= score);
            best.insert(place, (slot, score));
            best.truncate(LEADERS);
        }
    }
    best
}

/// Adds independent evidence, as probabilities add: scores only rise, and stay within 1.
fn raise(scores: &mut [f32], weight: f32, evidence: impl IntoIterator<Item = f32>) {
    for (score, evidence) in scores.iter_mut().zip(evidence) {
        *score += (1.0 - *score) * weight * evidence;
    }
}

fn relative(mut scores: Vec<f32>, convincing: f32) -> Vec<f32> {
    let best = scores.iter().copied().fold(convincing, f32::max);
    for score in &mut scores {
        *score /= best;
    }
    scores
}
