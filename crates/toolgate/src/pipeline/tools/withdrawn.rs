//! Tools that the client has taken away in mid-conversation. The provider enforces that only for
//! the tools that it was given, so for the hidden ones we do.

use std::collections::BTreeMap;

use super::{Place, Reason, Tools};
use crate::pipeline::ClientRequest;

/// The withdrawn tools, each with the entry that removed it.
pub fn among(tools: &Tools, client: &ClientRequest) -> BTreeMap<usize, usize> {
    let mut withdrawn = BTreeMap::new();
    if client.request.api() == toolgate_wire::Api::Messages && tools.has_own_tools() {
        for (name, entry) in client.history.withdrawn_tools() {
            withdrawn.extend(tools.catalogue().position(&name).map(|tool| (tool, entry)));
        }
    }
    withdrawn
}

/// Takes them out of the picks of the turns that followed.
pub(super) fn leave_out(tools: &mut Tools, client: &ClientRequest) {
    for (tool, removal) in among(tools, client) {
        let slot = tools.offer.slots[tool];
        let turn = client.outline.turns.get(slot.turn);
        let is_pick = matches!(slot.place, Place::Late | Place::Short);
        if is_pick && turn.and_then(|it| it.entry) > Some(removal) {
            tools.offer.hide(tool, Reason::Pruned);
        }
    }
}
