//! What the history of an open model needs beyond any other's.

use toolgate_bill::Rule;
use toolgate_wire::{Alignment, History, Request, Role};

use crate::pipeline::Plan;

/// Tells the model wherever it has been repeating itself.
pub(super) fn note_loops(plan: &Plan, history: &mut History) {
    if plan.group().mends() {
        for found in plan.client.history.loops() {
            history.note_loop(&found);
        }
    }
}

/// The tool of a loop that the model hears of for the first time.
pub fn latest_loop(plan: &Plan) -> Option<String> {
    let history = plan.group().mends().then_some(&plan.client.history)?;
    let latest = history.loops().pop()?;
    let mut later = history.entries().iter().skip(latest.entry);
    later
        .all(|entry| entry.role != Role::Assistant)
        .then_some(latest.tool)
}

pub(super) fn align(plan: &Plan, request: &mut Request) {
    if plan.translation().is_none() && !plan.group().mends() {
        return;
    }
    // Such a cache goes by the borders between texts, and its model takes any order.
    request.align_history(match plan.cache.rule {
        Rule::Marked => Alignment::Pairs,
        _ => Alignment::Notes,
    });
}
