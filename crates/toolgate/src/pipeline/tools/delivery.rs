//! How the tools that a conversation does not open with reach the model.

use toolgate_config::{Disclosure, LateTools, Profile};
use toolgate_decide::Routing;
use toolgate_wire::{Api, Remedy};

use super::Tools;
use crate::{
    pipeline::{ClientRequest, Plan, own_tools::OwnTool},
    store::Delivery,
};

/// How a new conversation gets the tools that it does not open with.
pub(super) fn for_new_conversation(profile: &Profile, plan: &Plan) -> Delivery {
    let client = &plan.client;
    let can_define =
        client.request.api() != Api::Chat && !plan.has_remedy(&Remedy::NoLateDefinitions);
    let leaves_no_room = profile.provider.max_tools.is_some_and(|limit| limit <= 2);
    if profile.disclosure == Disclosure::Off {
        Delivery::Listed
    } else if defers(profile, client) {
        Delivery::Deferred
    } else if leaves_no_room {
        Delivery::Listed
    } else if profile.late_tools == LateTools::Append && !client.is_signed() {
        // Where reasoning is signed, a longer `tools` is a refusal, not a cache miss.
        Delivery::Appended
    } else if profile.late_tools == LateTools::Native && can_define {
        Delivery::Defined
    } else {
        Delivery::Described
    }
}

/// Whether the provider's own tool search stands in for ours.
pub(super) fn defers(profile: &Profile, client: &ClientRequest) -> bool {
    let has_search = profile.provider.supports_tool_search && client.request.api() != Api::Chat;
    has_search && profile.disclosure != Disclosure::Off
}

/// The conversation's delivery if there is something to find. Otherwise our own tools are left out.
pub(super) fn needed(plan: &Plan, tools: &Tools) -> Delivery {
    let is_chat_only = plan.routing.as_ref().is_some_and(Routing::no_tools);
    let hides = tools.offer.holds_back() || tools.compiled.is_over_tool_limit();
    let cannot_search = tools.searches() && !plan.can_continue();
    if is_chat_only || !hides || cannot_search {
        return Delivery::Listed;
    }
    tools.delivery
}

/// `tools` opens the prompt, so a conversation that may come to need `read_result` has it from its
/// first request. One whose window shows only later gets it with its first cut.
pub(super) fn reads_results(plan: &Plan, tools: &Tools) -> bool {
    let (profile, conversation) = (&tools.compiled.profile, &plan.conversation);
    let is_chat_only = plan.routing.as_ref().is_some_and(Routing::no_tools);
    let may_clear = profile.clears_results || (profile.fits && conversation.opening.has_window);
    can_read_results(plan, tools)
        && ((may_clear && !is_chat_only) || !conversation.boundaries.is_empty())
}

pub fn can_read_results(plan: &Plan, tools: &Tools) -> bool {
    let limit = tools.compiled.profile.provider.max_tools;
    plan.can_continue()
        && !plan.conversation.hides_nothing
        && limit.is_none_or(|limit| limit > OwnTool::ALL.len())
}
