//! The rewrite stage: lists tools as signatures behind `call_tool`, where that is shorter.
//!
//! A text format needs no such choice: it writes signatures whenever the stage is on.

use super::{Draft, delivery::defers};
use crate::pipeline::{catalogue::Notation, render};

pub(super) fn run(draft: &mut Draft) {
    let (plan, tools) = (&draft.plan, &mut draft.tools);
    let is_allowed = tools.compiled.profile.rewrite
        && !tools.is_text()
        && !defers(&tools.compiled.profile, &plan.client)
        && plan.can_continue();
    if !is_allowed {
        return;
    }
    tools.notation = Notation::Bundled;
    let listing = render::listing(tools, &plan.conversation.sent_last);
    if listing.tokens - listing.own_tokens >= tools.listed_tokens() {
        tools.notation = Notation::Native;
    }
}
