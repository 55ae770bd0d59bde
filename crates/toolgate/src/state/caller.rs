//! What is known about one caller, across its conversations.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Revised, revision_after};
use crate::catalog::{Catalog, Roster};

pub(super) const MAX_COUNTED_TOOLS: usize = 128;
const MAX_CATALOGS: usize = 8;

pub(super) type Usage = Arc<BTreeMap<String, u32>>;

#[derive(Clone, Default)]
pub struct Caller {
    /// How often it has called each tool.
    pub usage: Usage,
    /// How many calls were ever counted, which serves as the revision of `usage`.
    calls: u64,
    /// The calls that the current update has counted.
    pub(super) new_calls: Vec<String>,
    /// The catalogues that it sent lately, oldest first.
    pub(super) catalogs: Revised<Vec<Seen>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Seen {
    roster: Arc<Roster>,
    /// The tools that were seen to change while the names stayed the same.
    volatile: Vec<String>,
}

impl Caller {
    pub(super) fn from_parts(usage: Revised<Usage>, catalogs: Revised<Vec<Seen>>) -> Caller {
        Caller {
            usage: usage.value,
            calls: usage.revision,
            new_calls: Vec::new(),
            catalogs,
        }
    }

    pub(super) fn counted(&self) -> Revised<Usage> {
        Revised {
            revision: self.calls,
            value: self.usage.clone(),
        }
    }

    pub(super) fn is_ahead_of(&self, other: &Caller) -> bool {
        self.calls > other.calls || self.catalogs.revision > other.catalogs.revision
    }

    /// Takes over the parts of another copy that are newer.
    pub(super) fn catch_up(&mut self, other: Caller) {
        if other.calls > self.calls {
            (self.usage, self.calls) = (other.usage, other.calls);
        }
        if other.catalogs.revision > self.catalogs.revision {
            self.catalogs = other.catalogs;
        }
    }

    /// `shared/count.lua` counts in the same way.
    pub fn count_call(&mut self, tool: &str) {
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
        self.new_calls.push(tool.to_owned());
    }

    fn seen(&self, catalog: &Catalog) -> Option<&Seen> {
        self.catalogs
            .value
            .iter()
            .find(|seen| seen.roster.family == catalog.roster.family)
    }

    /// Whether this is the version of the catalogue that it sent last.
    pub fn knows(&self, catalog: &Catalog) -> bool {
        self.seen(catalog)
            .is_some_and(|seen| seen.roster.version == catalog.roster.version)
    }

    /// The tools of `catalog` that change from request to request, in the order of their names.
    pub fn volatile_tools(&self, catalog: &Catalog) -> Vec<String> {
        let Some(seen) = self.seen(catalog) else {
            return Vec::new();
        };
        let changed = catalog
            .changes_since(&seen.roster)
            .1
            .into_iter()
            .filter_map(|tool| catalog.tools.get(tool));
        let mut names: Vec<String> = changed
            .map(|tool| tool.name().to_owned())
            .chain(seen.volatile.clone())
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn note_catalog(&mut self, catalog: &Catalog) {
        let seen = Seen {
            roster: catalog.roster.clone(),
            volatile: self.volatile_tools(catalog),
        };
        let Revised {
            revision,
            value: catalogs,
        } = &mut self.catalogs;
        catalogs.retain(|known| known.roster.family != seen.roster.family);
        catalogs.drain(..(catalogs.len() + 1).saturating_sub(MAX_CATALOGS));
        catalogs.push(seen);
        *revision = revision_after(*revision);
    }

    pub(super) fn weight(&self) -> usize {
        512 + weight_of(self.usage.keys())
            + self.catalogs.value.iter().map(Seen::weight).sum::<usize>()
    }
}

impl Seen {
    pub(super) fn weight(&self) -> usize {
        self.roster.weight() + weight_of(&self.volatile)
    }
}

pub(super) fn weight_of<'a>(names: impl IntoIterator<Item = &'a String>) -> usize {
    names.into_iter().map(|name| name.len() + 64).sum()
}
