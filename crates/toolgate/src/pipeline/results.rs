//! The stages on tool results: encode, repeats, clear and fit.
//!
//! They read the client's history and give edited entries, which `render` puts in. An entry's edit
//! depends only on the history up to it and on the conversation's latest boundary, so it has the
//! same bytes in every request until the next boundary, and is worked out once.

mod boundary;
mod cut;
mod edited;
mod edits;
pub mod fit;
mod rounds;
mod savings;
mod stubs;

use std::sync::Arc;

use toolgate_config::Profile;
use toolgate_wire::Hidden;

use super::{Component, Plan};

pub use edited::Results;
pub use edits::Memo;
pub use savings::{ResultSavings, ResultStage};
pub use stubs::holds_stub;

pub(super) async fn run(mut plan: Plan, profile: &Arc<Profile>, memo: &Memo) -> Plan {
    if !(profile.minifies_results || profile.fits) || plan.client.history.entries().is_empty() {
        return plan;
    }
    plan.results = Results::under(profile.clone(), memo.clone());
    let latest = boundary::latest(&plan);
    if cut::edit(&mut plan, latest).await.is_none() {
        plan.failed_open.push(Component::Stage);
        return plan;
    }
    if let Some(next) = boundary::when_cold(&plan).filter(|_| profile.clears_results)
        && let Some(deeper) = cut::at(&plan, next).await
        && boundary::is_deep(&plan, plan.results.saved, deeper.results.saved)
    {
        plan = deeper;
    }
    if let Some(fitted) = fit::run(&plan, &Hidden::default()).await {
        plan = fitted;
    }
    if profile.shows_kept_usage {
        plan.results.kept_tokens = fit::kept_tokens(&plan).await;
    }
    plan
}
