//! What is known about one caller, across its conversations.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Roster};

const MAX_COUNTED_TOOLS: usize = 128;
const MAX_CATALOGS: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// How often it has called each tool.
    pub usage: Arc<BTreeMap<String, u32>>,
    /// The catalogues that it sent lately, oldest first.
    catalogs: Vec<Seen>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Seen {
    roster: Arc<Roster>,
    /// The tools that were seen to change while the names stayed the same.
    volatile: Vec<String>,
}

impl Caller {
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
    }

    fn seen(&self, catalog: &Catalog) -> Option<&Seen> {
        self.catalogs.iter().find(|seen| seen.roster.family == catalog.roster.family)
    }

    /// Whether this is the version of the catalogue that it sent last.
    pub fn knows(&self, catalog: &Catalog) -> bool {
        self.seen(catalog).is_some_and(|seen| seen.roster.version == catalog.roster.version)
    }

    /// The tools of `catalog` that change from request to request, in the order of their names.
    pub fn volatile_tools(&self, catalog: &Catalog) -> Vec<String> {
        let Some(seen) = self.seen(catalog) else { return Vec::new() };
        let changed = catalog.changes_since(&seen.roster).1.into_iter().filter_map(|tool| catalog.tools.get(tool));
        let mut names: Vec<String> = changed.map(|tool| tool.name().to_owned()).chain(seen.volatile.clone()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn note_catalog(&mut self, catalog: &Catalog) {
        let seen = Seen { roster: catalog.roster.clone(), volatile: self.volatile_tools(catalog) };
        self.catalogs.retain(|known| known.roster.family != seen.roster.family);
        self.catalogs.drain(..(self.catalogs.len() + 1).saturating_sub(MAX_CATALOGS));
        self.catalogs.push(seen);
    }

    pub(super) fn weight(&self) -> usize {
        let names = self.usage.keys().chain(self.catalogs.iter().flat_map(|seen| &seen.volatile));
        let rosters = self.catalogs.iter().map(|seen| seen.roster.weight());
        512 + names.map(|name| name.len() + 64).chain(rosters).sum::<usize>()
    }
}
