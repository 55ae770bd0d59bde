//! What is known about one caller, across its conversations.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Revised, ToolHashes, revision_after};

pub(super) const MAX_COUNTED_TOOLS: usize = 128;
const MAX_CATALOGUES: usize = 8;

/// Joins two tools' names in a key of [`Caller::usage`]. No provider allows it in a name.
const THEN: char = '\n';

pub(super) type Usage = Arc<BTreeMap<String, u32>>;

#[derive(Clone, Default)]
pub struct Caller {
    /// How often it has called each tool, and each [`sequence`] of two.
    pub usage: Usage,
    /// How many calls were ever counted, which serves as the revision of `usage`.
    calls: u64,
    /// The catalogues that it sent lately, oldest first.
    pub(super) catalogues: Revised<Vec<SeenCatalogue>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SeenCatalogue {
    #[serde(rename = "roster")]
    pub tools: Arc<ToolHashes>,
    /// The tools that were seen to change while the names stayed the same.
    pub volatile: Vec<String>,
}

impl Caller {
    pub(super) fn from_parts(
        usage: Revised<Usage>,
        catalogues: Revised<Vec<SeenCatalogue>>,
    ) -> Caller {
        Caller {
            usage: usage.value,
            calls: usage.revision,

            catalogues,
        }
    }

    pub(super) fn counted(&self) -> Revised<Usage> {
        Revised {
            revision: self.calls,
            value: self.usage.clone(),
        }
    }

    pub(super) fn is_ahead_of(&self, other: &Caller) -> bool {
        self.calls > other.calls || self.catalogues.revision > other.catalogues.revision
    }

    /// Takes over the parts of another copy that are newer.
    pub(super) fn catch_up(&mut self, other: Caller) {
        if other.calls > self.calls {
            (self.usage, self.calls) = (other.usage, other.calls);
        }
        if other.catalogues.revision > self.catalogues.revision {
            self.catalogues = other.catalogues;
        }
    }

    /// `shared/count.lua` counts in the same way.
    pub(super) fn count_call(&mut self, tool: &str) {
        let usage = Arc::make_mut(&mut self.usage);
        // Halving makes room, and lets old habits fade.
        while usage.len() >= MAX_COUNTED_TOOLS && !usage.contains_key(tool) {
            usage.retain(|_, calls| {
                *calls /= 2;
                *calls > 0
            });
        }
        let calls = usage.entry(tool.to_owned()).or_default();
        *calls = calls.saturating_add(1);
        self.calls = self.calls.saturating_add(1);
    }

    /// The catalogue that it last sent with the names of `tools`.
    pub fn last_sent(&self, tools: &ToolHashes) -> Option<&SeenCatalogue> {
        let mut seen = self.catalogues.value.iter();
        seen.find(|seen| seen.tools.family == tools.family)
    }

    pub(super) fn note_catalogue(&mut self, seen: SeenCatalogue) {
        let catalogues = &mut self.catalogues.value;
        catalogues.retain(|known| known.tools.family != seen.tools.family);
        catalogues.drain(..(catalogues.len() + 1).saturating_sub(MAX_CATALOGUES));
        catalogues.push(seen);
        self.catalogues.revision = revision_after(self.catalogues.revision);
    }

    pub(super) fn weight(&self) -> usize {
        512 + weight_of(self.usage.keys())
            + self
                .catalogues
                .value
                .iter()
                .map(SeenCatalogue::weight)
                .sum::<usize>()
    }
}

/// What is counted when a conversation first calls `then`, and the last new tool was `first`. Kept
/// among the calls, sequences are shared, bounded and faded as those are.
pub fn sequence(first: &str, then: &str) -> String {
    format!("{first}{THEN}{then}")
}

/// The sequences that were seen more than once, and in half the calls of their rarer tool.
pub fn habits(usage: &BTreeMap<String, u32>) -> impl Iterator<Item = (&str, &str)> {
    let repeated = usage.iter().filter(|(_, times)| **times > 1);
    repeated.filter_map(|(key, &times)| {
        let (first, then) = key.split_once(THEN)?;
        let calls = *usage.get(first)?.min(usage.get(then)?);
        (times >= calls.div_ceil(2)).then_some((first, then))
    })
}

impl SeenCatalogue {
    pub(super) fn weight(&self) -> usize {
        self.tools.weight() + weight_of(&self.volatile)
    }
}

pub(super) fn weight_of<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    names.into_iter().map(|name| name.len() + 64).sum()
}
