//! Tools that the client has taken away in mid-conversation. The provider enforces that only for
//! the tools that it was given, so for the hidden ones we do.

use std::collections::BTreeMap;

use toolgate_wire::{Api, Request};

use super::{Place, Plan, Reason, Tools};
use crate::store::Delivery;

impl Plan {
    /// The withdrawn tools, each with the entry that removed it.
    pub fn withdrawn(&self, tools: &Tools) -> BTreeMap<usize, usize> {
        let mut withdrawn = BTreeMap::new();
        if self.request().api() == Api::Messages && tools.own_tool_count() > 0 {
            for (name, entry) in self.client.history.withdrawn_tools() {
                withdrawn.extend(tools.catalogue().position(&name).map(|tool| (tool, entry)));
            }
        }
        withdrawn
    }

    /// Takes them out of the picks of the turns that followed.
    pub(super) fn leave_out_withdrawn(&self, tools: &mut Tools) {
        for (tool, removal) in self.withdrawn(tools) {
            let slot = tools.offer.slots[tool];
            let turn = self.client.outline.turns.get(slot.turn);
            if slot.place == Place::Late && turn.and_then(|it| it.entry) > Some(removal) {
                tools.offer.hide(tool, Reason::Pruned);
            }
        }
    }
}

impl Tools {
    /// Keeps the history from referring to a tool that `request` does not declare.
    pub(super) fn spell_out_changes(&self, request: &mut Request) {
        let declares_all = self.offer.is_whole && !self.has_call_tool();
        if !declares_all && self.delivery != Delivery::Deferred {
            let is_known = |name: &str| self.catalogue().position(name).is_some();
            request.spell_out_tool_changes(|name| is_known(name) && !self.lists(name));
        }
    }
}
