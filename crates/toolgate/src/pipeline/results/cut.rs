//! Edits a plan's history as a boundary says.

use toolgate_results::Settings;

use super::{
    boundary,
    edits::{Bounds, Job},
    rounds,
};
use crate::{
    pipeline::{Plan, tools::can_read_results},
    store::Boundary,
};

/// A longer history is read on a thread that may block, since all of it may be new.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// The plan that begins a new boundary. `None` if the stage fails, or the model could not be given
/// a way to read what goes.
pub(super) async fn at(plan: &Plan, next: Boundary) -> Option<Plan> {
    let mut plan = plan.clone();
    if let Some(mut tools) = plan.tools.clone().filter(|it| !it.reads_results) {
        tools.reads_results = can_read_results(&plan, &tools).then_some(true)?;
        plan = plan.with_tools(tools);
    }
    boundary::begin(&mut plan, next);
    edit(&mut plan, Some(next)).await?;
    plan.results.has_new_boundary = true;
    Some(plan)
}

/// `None` if the stage fails.
pub(super) async fn edit(plan: &mut Plan, boundary: Option<Boundary>) -> Option<()> {
    let (profile, memo) = plan.results.editor.clone()?;
    let (client, bounds) = (&plan.client, boundary.unwrap_or_default());
    let job = Job {
        history: client.history.clone(),
        settings: Settings {
            minifies: profile.minifies_results,
            encodes: profile.encodes_results,
            refers: !client.request.lets_provider_drop_results(),
            thins: profile.clears_results,
        },
        profile,
        bounds: Bounds {
            first: client.shared_entries(),
            first_reply: client.outline.replies.first().map_or(0, |it| it.entry),
            cleared: boundary::entries_before(client, bounds.cleared),
            unreasoned: boundary::entries_before(client, bounds.unreasoned),
            seen: boundary::entries_before(client, bounds.replies),
            is_fit: bounds.is_fit,
            most_bytes: bounds.most_bytes,
        },
        reader: rounds::reader(plan),
    };
    let edited = if job.history.size() <= MAX_INLINE_BYTES {
        job.run(&memo)
    } else {
        let editing = tokio::task::spawn_blocking(move || job.run(&memo));
        editing.await.ok()?
    };
    (plan.results.edits, plan.results.saved) = edited;
    plan.results.boundary = boundary;
    rounds::complete(plan);
    Some(())
}
