//! What the dashboard knows of traffic: totals, the latest requests, and what each tool costs.
//!
//! Every request passes through here, so a known catalogue costs one look-up and a few additions. Names are expanded
//! only when the dashboard asks. Nothing here keeps a compiled catalogue alive, or holds message text.

mod costs;
mod recent;
mod scores;
mod totals;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;

use toolgate_bill::{CacheMiss, statement::Summary};

use crate::rounds::Outcome;
pub use costs::ToolCost;
pub use recent::{PastRequest, RoutingVerdict, evidence};
pub use scores::explain_hidden;
pub use totals::{COUNTS, counts, stage_total};

/// Routing groups come from the config, but reloads could name new ones for ever.
const MAX_ROUTING_GROUPS: usize = 1024;

#[derive(Default)]
pub struct Activity(Mutex<Traffic>);

#[derive(Default)]
struct Traffic {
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
    /// Files a request to a model.
    pub(super) fn observe(
        &self,
        outcome: &Outcome,
        bill: Option<Summary>,
        cache_miss: Option<CacheMiss>,
    ) {
        let Some(api) = outcome.api else { return };
        let mut traffic = self.traffic();
        let sizes = traffic.costs.count(outcome);
        for verdict in outcome.routing_verdicts() {
            if !traffic.routing.contains_key(&verdict.name)
                && traffic.routing.len() < MAX_ROUTING_GROUPS
            {
                traffic
                    .routing
                    .insert(verdict.name.clone(), RoutingCount::default());
            }
            if let Some(count) = traffic.routing.get_mut(&verdict.name) {
                *if verdict.kept {
                    &mut count.kept
                } else {
                    &mut count.dropped
                } += 1;
            }
        }
        traffic.recent.push(api, outcome, (bill, cache_miss), sizes);
    }

    /// The latest requests, newest first.
    pub fn requests(&self) -> Vec<Arc<PastRequest>> {
        self.traffic().recent.newest_first()
    }

    /// Every tool that is remembered, costliest first.
    pub fn tools(&self) -> Vec<ToolCost> {
        // The copy shares its names, so the lock is not held while they are expanded.
        let costs = self.traffic().costs.clone();
        costs.by_name()
    }

    pub fn routing(&self, group: &str) -> RoutingCount {
        self.traffic()
            .routing
            .get(group)
            .copied()
            .unwrap_or_default()
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.0.lock()
    }
}
