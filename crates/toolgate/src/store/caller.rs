//! What is known about one caller, across its conversations.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::tool_hashes::ToolHashes;
use crate::clock::time_after;

const MAX_COUNTED_TOOLS: usize = 128;
const MAX_CATALOGUES: usize = 8;

/// Joins two tools' names in a key of [`Caller::usage`]. No provider allows it in a name.
const THEN: char = '\n';

#[derive(Clone, Default)]
pub struct Caller {
    /// How often it has called each tool at this upstream, and each [`sequence`] of two. Its
    /// conversations' [`Pace`] is counted among them, and fades as they do.
    pub usage: Arc<BTreeMap<String, u32>>,
    pub(super) catalogues: Catalogues,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub counts: Arc<BTreeMap<String, u32>>,
    /// How many calls were ever counted. Of two copies, the one with more knows more.
    pub calls: u64,
}

/// The catalogues that a caller sent lately, oldest first, each with the time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Catalogues(pub Arc<Vec<(u64, SeenCatalogue)>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct SeenCatalogue {
    pub tools: Arc<ToolHashes>,
    /// The tools that were seen to change while the names stayed the same.
    pub volatile: Vec<String>,
}

/// What is counted of a caller's conversations, apart for each family of tools: a subagent has
/// others than its parent, and never waits for a person.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    Begun,
    /// For the first time, it has paused for longer than the usual cache lasts but under an hour.
    Paused,
}

impl Pace {
    /// Its key in [`Caller::usage`]. No tool's name has a tab.
    pub fn key(self, family: u64) -> String {
        format!("{self:?}\t{family}")
    }
}

impl Caller {
    /// Whether most of its conversations with these tools have paused, and more than one.
    pub fn tends_to_pause(&self, family: u64) -> bool {
        let count = |pace: Pace| self.usage.get(&pace.key(family)).copied().unwrap_or(0);
        count(Pace::Paused) > (count(Pace::Begun) / 2).max(1)
    }

    /// The catalogue that it last sent with the names of `tools`.
    pub fn last_sent(&self, tools: &ToolHashes) -> Option<&SeenCatalogue> {
        let mut seen = self.catalogues.0.iter().map(|(_, seen)| seen);
        seen.find(|seen| seen.tools.family == tools.family)
    }
}

impl Usage {
    pub fn count(&mut self, calls: &[String]) {
        let counts = Arc::make_mut(&mut self.counts);
        for tool in calls {
            // Halving makes room, and lets old habits fade.
            while counts.len() >= MAX_COUNTED_TOOLS && !counts.contains_key(tool) {
                counts.retain(|_, count| {
                    *count /= 2;
                    *count > 0
                });
            }
            let count = counts.entry(tool.clone()).or_default();
            *count = count.saturating_add(1);
        }
        self.calls = self.calls.saturating_add(calls.len() as u64);
    }

    pub fn weight(&self) -> usize {
        weight_of(self.counts.keys())
    }
}

impl Catalogues {
    /// These and one that has just come.
    pub fn with(&self, seen: SeenCatalogue) -> Catalogues {
        let time = time_after(self.0.last().map_or(0, |(time, _)| *time));
        self.merged(&Catalogues(Arc::new(vec![(time, seen)])))
    }

    /// The latest of each family among these and `other`.
    pub fn merged(&self, other: &Catalogues) -> Catalogues {
        let mut all = Vec::from_iter(self.0.iter().chain(other.0.iter()));
        all.sort_by_key(|(time, _)| *time);
        let mut latest: Vec<(u64, SeenCatalogue)> = Vec::new();
        for seen in all.into_iter().rev() {
            let is_outdated = latest
                .iter()
                .any(|it| it.1.tools.family == seen.1.tools.family);
            if !is_outdated && latest.len() < MAX_CATALOGUES {
                latest.insert(0, seen.clone());
            }
        }
        Catalogues(Arc::new(latest))
    }

    pub fn weight(&self) -> usize {
        let seen = self.0.iter().map(|(_, seen)| seen);
        seen.map(|it| it.tools.weight() + weight_of(&it.volatile))
            .sum()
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

pub(super) fn weight_of<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    names.into_iter().map(|name| name.len() + 64).sum()
}
