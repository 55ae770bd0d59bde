//! The stages on tool results: encode, repeats and clear.
//!
//! They read the client's history and give edited entries, which `render` puts in. An entry's edit
//! depends only on the history up to it and on the conversation's latest boundary, so it has the
//! same bytes in every request until the next boundary, and is worked out once.

mod boundary;
mod edits;
mod rounds;
mod savings;
mod stubs;

use std::sync::Arc;

use toolgate_config::Profile;
use toolgate_results::Settings;

use super::{Component, Plan};
use crate::store::Boundary;
use edits::Job;

pub use edits::{Memo, Results};
pub use savings::{ResultSavings, ResultStage};

/// A longer history is read on a thread that may block, since all of it may be new.
const MAX_INLINE_BYTES: usize = 256 << 10;

pub(super) async fn run(plan: &mut Plan, profile: &Arc<Profile>, memo: &Memo) {
    if !profile.minifies_results || plan.client.history.entries().is_empty() {
        return;
    }
    let mut boundary = boundary::latest(plan);
    let Some(mut results) = edit(plan, profile, boundary, memo).await else {
        return plan.failed_open.push(Component::Stage);
    };
    if let Some(next) = boundary::due(plan)
        && let Some(deeper) = edit(plan, profile, Some(next), memo).await
        && boundary::is_deep(plan, results.saved, deeper.saved)
    {
        boundary::begin(plan, next);
        (boundary, results) = (Some(next), deeper);
        results.has_new_boundary = true;
    }
    plan.results = results;
    rounds::complete(plan, boundary);
}

async fn edit(
    plan: &Plan,
    profile: &Arc<Profile>,
    boundary: Option<Boundary>,
    memo: &Memo,
) -> Option<Results> {
    let (client, boundary) = (&plan.client, boundary.unwrap_or_default());
    let job = Job {
        history: client.history.clone(),
        profile: profile.clone(),
        settings: Settings {
            minifies: true,
            encodes: profile.encodes_results,
            refers: !client.request.lets_provider_drop_results(),
            thins: profile.clears_results,
        },
        first: client.shared_entries(),
        cleared: boundary::entries_before(client, boundary.cleared),
        unreasoned: boundary::entries_before(client, boundary.unreasoned),
        reader: rounds::reader(plan).unwrap_or_default(),
    };
    if job.history.size() <= MAX_INLINE_BYTES {
        return Some(job.run(memo));
    }
    let memo = memo.clone();
    tokio::task::spawn_blocking(move || job.run(&memo))
        .await
        .ok()
}
