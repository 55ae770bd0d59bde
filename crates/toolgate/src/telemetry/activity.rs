//! What the dashboard knows of traffic: totals, the latest requests, and what each tool costs.
//!
//! Every request passes through here, so a known catalogue costs one look-up and a few additions. Names are expanded
//! only when the dashboard asks. Nothing here keeps a compiled catalogue alive, or holds message text.

mod costs;
mod recent;
mod totals;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde::Serialize;

use super::Record;
pub use costs::ToolCost;
pub use recent::{PastRequest, RoutingVerdict};
pub use totals::{COUNTS, STAGE_COUNTS, counts};

/// Routing groups come from the config, but reloads could name new ones for ever.
const MAX_ROUTING_GROUPS: usize = 1024;

#[derive(Default)]
pub struct Activity(Mutex<Books>);

#[derive(Default)]
struct Books {
    costs: costs::Costs,
    recent: recent::Recent,
    routing: BTreeMap<String, RoutingCount>,
}

/// How many user turns kept and dropped a routing group.
#[derive(Clone, Copy, Default, Serialize)]
pub struct RoutingCount {
    kept: u64,
    dropped: u64,
}

impl Activity {
    /// Files a request to a model. It takes parts out of the record, so it is the last to see it.
    pub(super) fn observe(&self, record: &mut Record) {
        let Some(api) = record.api else { return };
        let mut books = self.books();
        let sheet = record
            .tools
            .as_ref()
            .map(|(tools, _)| books.costs.count(tools, &record.calls));
        for verdict in record.routing_verdicts() {
            if !books.routing.contains_key(&verdict.name)
                && books.routing.len() < MAX_ROUTING_GROUPS
            {
                books
                    .routing
                    .insert(verdict.name.clone(), RoutingCount::default());
            }
            if let Some(count) = books.routing.get_mut(&verdict.name) {
                *if verdict.kept {
                    &mut count.kept
                } else {
                    &mut count.dropped
                } += 1;
            }
        }
        books.recent.push(api, record, sheet);
    }

    /// The latest requests, newest first.
    pub fn requests(&self) -> Vec<Arc<PastRequest>> {
        self.books().recent.newest_first()
    }

    /// Every tool that is remembered, costliest first.
    pub fn tools(&self) -> Vec<ToolCost> {
        // The copy shares its names, so the lock is not held while they are expanded.
        let costs = self.books().costs.clone();
        costs.by_name()
    }

    pub fn routing(&self, group: &str) -> RoutingCount {
        self.books().routing.get(group).copied().unwrap_or_default()
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
