//! The stages that choose which of a catalogue's tools the model gets, and how.
//!
//! Each edits a [`Draft`], and the result is a request's [`Tools`]. Minify, truncate, dedupe and
//! group depend on the catalogue alone, so they have run when it was compiled.

mod cache_order;
mod chosen;
mod delivery;
mod draft;
mod offer;
mod prune;
pub(super) mod required;
mod retrieve;
mod rewrite;
mod route;
mod side_request;
pub(super) mod withdrawn;

use super::{CacheBreak, Plan, markers::MarkerAction, own_tools::OwnTool};
use crate::store::Layout;

pub use chosen::{HistoryTools, Tools};
pub use delivery::can_read_results;
pub use draft::Draft;
pub use offer::{Offer, Place, Ranking, Reason, ShortLine};
pub use side_request::is_side_request;

pub(super) async fn run(mut draft: Draft<'_>) -> Plan {
    route::run(&mut draft).await;
    retrieve::run(&mut draft).await;
    prune::run(&mut draft);
    draft.tools.delivery = delivery::needed(&draft.plan, &draft.tools);
    draft.tools.reads_results = delivery::reads_results(&draft.plan, &draft.tools);
    cache_order::run(&mut draft);
    rewrite::run(&mut draft);

    let (mut plan, mut tools) = (draft.plan, draft.tools);
    withdrawn::leave_out(&mut tools, &plan.client);
    let is_longer = required::list(&mut tools, &plan.client, &mut plan.conversation);
    required::respect_limit(&mut tools, &plan.client);
    tools.spelled_out = required::refers_to_unseen_notes(&tools, &plan.client, &plan.conversation);
    if (is_longer || tools.spelled_out.is_some()) && plan.client.outline.reply_count > 0 {
        plan.cache_breaks.push(CacheBreak::ToolChoice);
    }
    forget_rounds_of_absent_tools(&mut plan, &tools);
    // Picks in `tools` are this conversation's own, so no other request shares what we send.
    let has_own_opening =
        tools.offer.holds_back() && plan.conversation.opening.layout == Layout::Listed;
    if has_own_opening && matches!(plan.marking.action, MarkerAction::MarkShared(_)) {
        plan.marking.lifetime = None;
    }
    plan.with_tools(tools)
}

/// Rounds that call our own tools must not show a model tools that this request lacks.
fn forget_rounds_of_absent_tools(plan: &mut Plan, tools: &Tools) {
    if plan.hidden.is_empty() {
        return;
    }
    let (catalogue, mut absent) = (tools.catalogue(), Vec::new());
    if !tools.searches() && !tools.has_call_tool() {
        absent.extend([OwnTool::Find, OwnTool::Call].map(|tool| tool.name(catalogue)));
    }
    absent.extend((!tools.reads_results).then(|| OwnTool::Read.name(catalogue)));
    plan.hidden
        .retain(|(_, rounds)| !rounds.hidden.calls_any(catalogue.api, &absent));
}
