//! What the client and the provider insist on, whatever was selected: named tools, a call, and a
//! limit on tools.

use std::{cmp::Reverse, collections::HashSet};

use toolgate_config::Level;

use super::{Place, Reason, Tools};
use crate::{
    pipeline::ClientRequest,
    store::{Appended, Conversation, Delivery},
};

/// How many tools are offered when a call is required and nothing matched.
const FALLBACK_TOOLS: usize = 20;

/// Lists the tools that `tool_choice` names, and those of the history if the model has no
/// other way to call them. Returns whether `tools` grew.
pub(super) fn list(
    tools: &mut Tools,
    client: &ClientRequest,
    conversation: &mut Conversation,
) -> bool {
    let (choice, outline) = (client.request.tool_choice(), &client.outline);
    let mut required = Vec::new();
    for name in choice.names() {
        required.extend(
            tools
                .catalogue()
                .position(name)
                .map(|tool| (tool, Reason::ToolChoice)),
        );
    }
    if !tools.describes_late_tools() {
        let called = outline
            .called
            .iter()
            .filter_map(|(_, name)| tools.catalogue().position(name));
        let hidden = called.filter(|&tool| tools.offer.place(tool) == Place::Hidden);
        required.extend(hidden.map(|tool| (tool, Reason::Needed)));
    }
    let mut is_longer = false;
    for (tool, reason) in required {
        is_longer |= append(tools, tool, reason, client, conversation);
    }
    if choice.requires_call() && !tools.searches() && tools.offer.offered().next().is_none() {
        for &tool in tools.compiled.order.iter().take(FALLBACK_TOOLS) {
            tools
                .offer
                .add(tool, Place::Opening, 0, Reason::ToolChoice, None);
        }
    }
    is_longer
}

/// Adds a tool to the end of `tools` for the rest of the conversation, unless the model can
/// already call it by its own name. Returns whether it did.
pub fn append(
    tools: &mut Tools,
    tool: usize,
    reason: Reason,
    client: &ClientRequest,
    conversation: &mut Conversation,
) -> bool {
    if tools.is_native(tool) || (tools.is_text() && tools.offer.place(tool) == Place::Late) {
        return false;
    }
    let outline = &client.outline;
    let stays_wrapped = outline.reply_count > 0 && tools.is_wrapped(tool);
    tools.offer.append(tool, reason, stays_wrapped);
    if let Some(turn) = conversation.turn_mut(outline.current_turn_hash()) {
        let tool = tools.compiled.name(tool).to_owned();
        turn.appended.push(Appended {
            tool,
            stays_wrapped,
        });
    }
    true
}

/// Hides the least needed tools until the provider takes the list: first the oldest turn's weakest.
pub fn respect_limit(tools: &mut Tools, client: &ClientRequest) {
    let (compiled, offer) = (&tools.compiled, &tools.offer);
    let Some(limit) = compiled.profile.provider.max_tools else {
        return;
    };
    if tools.is_text()
        || tools.delivery == Delivery::Deferred
        || compiled.profile.level == Level::Off
    {
        return;
    }
    let room = limit.saturating_sub(tools.own_tools().count());
    let mut listed: Vec<usize> = (0..offer.slots.len())
        .filter(|&tool| tools.is_native(tool))
        .collect();
    if listed.len() <= room {
        return;
    }
    let choice = client.request.tool_choice();
    let named: HashSet<&str> = choice.names().iter().map(String::as_str).collect();
    let called: HashSet<&str> = client.outline.called_in(0..usize::MAX).collect();
    listed.sort_by_cached_key(|&tool| {
        let (name, entry, slot) = (
            compiled.name(tool),
            &compiled.tools[tool],
            offer.slots[tool],
        );
        Reverse((
            named.contains(name),
            entry.is_fixed,
            called.contains(name),
            entry.is_always_offered,
            (
                slot.score.is_none(),
                slot.turn,
                slot.score.map(f32::to_bits),
            ),
            Reverse(name),
        ))
    });
    for tool in listed.into_iter().skip(room) {
        tools.offer.hide(tool, Reason::OverToolLimit);
    }
}
