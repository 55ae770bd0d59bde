//! What the client and the provider insist on, whatever was selected: named tools, a call, and a limit on tools.

use std::sync::Arc;

use toolgate_wire::ToolChoice;

use super::{
    Plan, Tools,
    offer::{Place, Reason},
};
use crate::state::{Appended, Turn};

/// How many tools are offered when a call is required and nothing matched.
const FALLBACK_TOOLS: usize = 20;

impl Plan {
    /// Lists the tools that `tool_choice` names, and those of the history if the model has no other way to call them.
    /// Returns whether that changed `tools`.
    pub(super) fn list_required(&mut self, choice: &ToolChoice) -> bool {
        let Some(tools) = &self.tools else {
            return false;
        };
        let (catalog, delivery) = (tools.compiled.catalog.clone(), tools.delivery);
        let mut changed = false;
        for tool in choice
            .names()
            .iter()
            .filter_map(|name| catalog.position(name))
        {
            changed |= self.append(tool, Reason::ToolChoice);
        }
        if !delivery.describes_late_tools() {
            let called: Vec<usize> = self
                .outline
                .called
                .iter()
                .filter_map(|(_, name)| catalog.position(name))
                .collect();
            for tool in called {
                let is_hidden = self
                    .tools
                    .as_ref()
                    .is_some_and(|tools| tools.offer.place(tool) == Place::Hidden);
                changed |= is_hidden && self.append(tool, Reason::Needed);
            }
        }
        if let Some(tools) = self
            .tools
            .as_mut()
            .filter(|_| choice.requires_call() && !delivery.discloses)
        {
            tools.fall_back();
        }
        changed
    }

    /// Adds a tool to the end of `tools` for the rest of the conversation, unless the model can already call it by
    /// its own name. Returns whether it did.
    pub(crate) fn append(&mut self, tool: usize, reason: Reason) -> bool {
        let Some(tools) = self.tools.as_mut() else {
            return false;
        };
        let is_known_in_text = tools.delivery.is_text && tools.offer.place(tool) == Place::Late;
        if tools.is_native(tool) || is_known_in_text {
            return false;
        }
        let stays_wrapped = self.outline.reply_count > 0 && tools.is_wrapped(tool);
        tools.offer.append(tool, reason, stays_wrapped);
        let anchor = self.outline.current_anchor();
        let mut turn = self.conversation.turn(anchor).map_or_else(
            || Turn {
                anchor,
                ..Turn::default()
            },
            |it| Turn::clone(it),
        );
        turn.appended.push(Appended {
            tool: tools.compiled.name(tool).to_owned(),
            stays_wrapped,
        });
        self.conversation.set_turn(Arc::new(turn));
        true
    }

    pub(crate) fn respect_tool_limit(&mut self) {
        if let Some(tools) = self
            .tools
            .as_mut()
            .filter(|tools| tools.compiled.profile.provider.max_tools.is_some())
        {
            tools.respect_limit(&self.request.tool_choice(), &self.outline.called);
        }
    }
}

impl Tools {
    fn fall_back(&mut self) {
        if self.offer.offered().next().is_none() {
            for &tool in self.compiled.order.iter().take(FALLBACK_TOOLS) {
                self.offer
                    .add(tool, Place::Opening, 0, Reason::ToolChoice, None);
            }
        }
    }

    /// Hides the least needed tools until the provider takes the list: first the oldest turn's weakest picks.
    fn respect_limit(&mut self, choice: &ToolChoice, called: &[(usize, String)]) {
        let applies = !self.delivery.is_text
            && !self.delivery.defers
            && self.compiled.profile.level != toolgate_config::Level::Off;
        let Some(limit) = self.compiled.profile.provider.max_tools.filter(|_| applies) else {
            return;
        };
        let mut listed: Vec<usize> = (0..self.offer.slots.len())
            .filter(|&tool| self.is_native(tool))
            .collect();
        if listed.len() + self.own_tool_count() <= limit {
            return;
        }
        // Our own tools get their places first, if they leave room for any other.
        self.delivery.discloses &= limit > 2;
        let room = limit.saturating_sub(if self.delivery.discloses {
            2
        } else {
            usize::from(self.delivery.bundles)
        });
        listed.sort_by_cached_key(|&tool| {
            let (name, entry, slot) = (
                self.compiled.name(tool),
                self.compiled.tools.get(tool),
                self.offer.slots.get(tool),
            );
            std::cmp::Reverse((
                choice.names().iter().any(|named| named == name),
                entry.is_some_and(|entry| entry.is_fixed),
                called.iter().any(|(_, called)| called == name),
                entry.is_some_and(|entry| entry.is_always_offered),
                slot.map(|slot| {
                    (
                        slot.score.is_none(),
                        slot.turn,
                        slot.score.map(f32::to_bits),
                    )
                }),
                std::cmp::Reverse(name),
            ))
        });
        for tool in listed.into_iter().skip(room) {
            self.offer.hide(tool, Reason::OverToolLimit);
        }
    }
}
