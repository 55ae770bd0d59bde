//! What the client and the provider insist on, whatever was selected: named tools, a call, and a
//! limit on tools.

use std::{cmp::Reverse, collections::HashSet};

use lazy_regex::regex;
use toolgate_config::Level;
use toolgate_wire::ToolChoice;

use super::{Place, Reason, Tools};
use crate::{
    pipeline::{Catalogue, ClientRequest, Compiled, render},
    store::{Appended, Conversation, Delivery},
};

/// How many tools are offered when a call is required and nothing matched.
const FALLBACK_TOOLS: usize = 20;

/// A framework has one output tool for each type that a run may end with.
const MAX_OUTPUT_TOOLS: usize = 8;
const MAX_INSTRUCTED_TOOLS: usize = 4;

/// Lists the tools that `tool_choice` names or implies, and those of the history if the model has no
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
    if choice == ToolChoice::Required {
        let is_missing = |&tool: &usize| {
            !tools.offer.is_listed(tool) && tools.offer.slots[tool].reason != Reason::Duplicate
        };
        let outputs = output_tools(tools.catalogue()).filter(is_missing);
        required.extend(outputs.map(|tool| (tool, Reason::Core)));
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

/// Where every reply must be a call, some call ends the run. Frameworks add its tool after the
/// application's, and name several such tools in one style, which is not that of the others.
fn output_tools(catalogue: &Catalogue) -> impl Iterator<Item = usize> {
    let style = |tool: usize| {
        let definition = &catalogue.tools[tool].definition;
        let is_capitalised = definition.name.starts_with(char::is_uppercase);
        (is_capitalised, definition.demands_strict())
    };
    let count = catalogue.tools.len();
    let from_the_end = (0..count).rev().take(MAX_OUTPUT_TOOLS + 1);
    let alike = from_the_end
        .take_while(|&tool| style(tool) == style(count - 1))
        .count();
    let outputs = if alike > MAX_OUTPUT_TOOLS { 1 } else { alike };
    count - outputs..count
}

/// The few tools that the system text names, as it does the one to finish with. A text that names
/// many is a manual, and singles none out. In a small window they are left to be found.
pub(super) fn named_by_system_text(compiled: &Compiled, client: &ClientRequest) -> Vec<usize> {
    let mut named = Vec::new();
    for text in client.history.opening_system_text() {
        // A plain word is a name only between quotes.
        let names = regex!(r#"[\w-]+[_A-Z][\w-]+|[`'"][\w-]+[`'"]"#).find_iter(&text);
        let names = names.map(|name| name.as_str().trim_matches(['`', '\'', '"']));
        named.extend(names.filter_map(|name| compiled.catalogue.position(name)));
    }
    named.retain(|&tool| !compiled.tools[tool].is_always_offered);
    named.sort_unstable();
    named.dedup();
    if named.len() > MAX_INSTRUCTED_TOOLS || compiled.profile.is_lean {
        named.clear();
    }
    named
}

/// The tool that `tool_choice` forces, if it refers to a note. Some servers, such as SGLang, show
/// the model that tool alone.
pub(super) fn refers_to_unseen_notes(
    tools: &Tools,
    client: &ClientRequest,
    conversation: &Conversation,
) -> Option<usize> {
    let choice = client.request.tool_choice();
    let [name] = choice.names() else {
        return None;
    };
    // A text format's list is in the prompt, out of the server's reach. A provider that signed
    // earlier reasoning shows every tool, and refuses a list that has changed.
    if !choice.requires_call() || tools.is_text() || client.history.has_signed_reasoning() {
        return None;
    }
    let tool = tools.catalogue().position(name)?;
    let [definitions, _] = render::notes(tools, &conversation.sent_last);
    (!definitions.cuts(tool).is_empty()).then_some(tool)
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
