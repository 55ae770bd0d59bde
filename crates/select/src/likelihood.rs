//! How likely each tool is to be the one that a turn needs: its relevance, its meaning, the form of
//! the turn and the tool's prior, combined.

use crate::{Index, Query};

/// In log odds, fitted with those of the prior.
const RELEVANCE: f32 = 2.2;
const RELEVANCE_CUBED: f32 = 2.8;
const COSINE: f32 = 8.0;
const INITIALS: f32 = 2.0;
const NUMBER: f32 = 1.2;
/// For a tool that reads, in a turn that inquires and in any other.
const INQUIRY: f32 = 1.8;
const COMMAND: f32 = -0.3;

impl Index {
    /// How close each slot's meaning is to the turn's.
    pub(crate) fn cosines(&self, query: &Query) -> Vec<f32> {
        let meanings = self.meanings.iter();
        meanings.map(|it| it.cosine(&query.meaning)).collect()
    }

    /// The log odds of each slot, but for a constant.
    pub(crate) fn odds(&self, query: &Query, relevance: &[f32], cosines: &[f32]) -> Vec<f32> {
        let reading = if query.is_inquiry { INQUIRY } else { COMMAND };
        let odds = |slot: usize| {
            let traits = &self.tools[slot].traits;
            let is_abbreviated = query.initials.iter().any(|it| traits.initials.contains(it));
            self.priors[slot]
                + RELEVANCE * relevance[slot]
                + RELEVANCE_CUBED * relevance[slot].powi(3)
                + COSINE * cosines[slot]
                + INITIALS * f32::from(is_abbreviated)
                + NUMBER * f32::from(query.has_number && traits.takes_number)
                + reading * f32::from(traits.reads)
        };
        (0..self.tools.len()).map(odds).collect()
    }
}
