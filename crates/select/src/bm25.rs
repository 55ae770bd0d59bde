//! Lexical scores: BM25F over a tool's fields, with each posting's share worked out in advance.

use std::sync::Arc;

use crate::terms::{FIELDS, Terms};
use crate::words::{Term, root};

/// The name, the description, and the parameters' names, descriptions and allowed values.
const FIELD_WEIGHTS: [f32; FIELDS] = [2.5, 1.0, 1.0, 0.75, 1.0];
/// BM25's k1.
const SATURATION: f32 = 1.2;
/// BM25's b.
const LENGTH_PENALTY: f32 = 0.6;
/// What another word of the same root counts for.
const SAME_ROOT: f32 = 0.4;

#[derive(Debug)]
struct Posting {
    term: Term,
    slot: u32,
    /// Up to 1, which a word that only this tool uses, and uses often, approaches.
    score: f32,
}

#[derive(Debug)]
pub(crate) struct Bm25 {
    /// Sorted by term.
    postings: Vec<Posting>,
    tools: usize,
}

impl Bm25 {
    pub(crate) fn new(tools: &[Arc<Terms>]) -> Bm25 {
        let size = tools.len() as f32;
        let total = |field: usize| {
            tools
                .iter()
                .map(|tool| u64::from(tool.lengths[field]))
                .sum::<u64>()
        };
        let usual: [f32; FIELDS] = std::array::from_fn(|field| total(field) as f32 / size + 1.0);

        let mut postings = Vec::with_capacity(tools.iter().map(|tool| tool.counts.len()).sum());
        for (tool, slot) in tools.iter().zip(0..) {
            let weights: [f32; FIELDS] = std::array::from_fn(|field| {
                let length = tool.lengths[field] as f32 / usual[field];
                FIELD_WEIGHTS[field] / (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length)
            });
            for &(term, counts) in &tool.counts {
                let mut frequency = 0.0;
                for (count, weight) in counts.into_iter().zip(weights) {
                    frequency += f32::from(count) * weight;
                }
                let score = frequency / (frequency + SATURATION);
                postings.push(Posting { term, slot, score });
            }
        }
        postings.sort_unstable_by_key(|posting| posting.term);

        // Dividing by the greatest rarity gives scores one scale in catalogues of any size.
        let rarity = |users: f32| ((size - users + 0.5) / (users + 0.5)).ln_1p();
        let greatest = rarity(1.0);
        for same in postings.chunk_by_mut(|a, b| a.term == b.term) {
            let rarity = rarity(same.len() as f32) / greatest;
            for posting in same {
                posting.score *= rarity;
            }
        }
        Bm25 {
            postings,
            tools: tools.len(),
        }
    }

    /// Each tool's score for `terms`.
    pub(crate) fn scores(&self, terms: &[Term]) -> Vec<f32> {
        let mut scores = vec![0.0; self.tools];
        for &term in terms {
            for posting in self.with_root(term) {
                scores[posting.slot as usize] +=
                    posting.score * if posting.term == term { 1.0 } else { SAME_ROOT };
            }
        }
        scores
    }

    pub(crate) fn weight(&self) -> usize {
        size_of_val(&*self.postings)
    }

    fn with_root(&self, term: Term) -> impl Iterator<Item = &Posting> {
        let start = self
            .postings
            .partition_point(|posting| root(posting.term) < root(term));
        self.postings[start..]
            .iter()
            .take_while(move |posting| root(posting.term) == root(term))
    }
}
