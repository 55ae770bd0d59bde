//! The group stage: keeps our own tools, and their directory, where there is something to find.

use toolgate_decide::Routing;

use super::Draft;
use crate::store::Delivery;

pub(super) fn run(draft: &mut Draft) {
    let tools = &draft.tools;
    let is_chat_only = draft.plan.routing.as_ref().is_some_and(Routing::no_tools);
    let hides = tools.offer.holds_back() || tools.compiled.is_over_tool_limit();
    let cannot_search = tools.searches() && !draft.plan.can_continue();
    if is_chat_only || !hides || cannot_search {
        draft.tools.delivery = Delivery::Listed;
    }
}
