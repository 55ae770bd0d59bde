//! Makes the client's history the one that the model has had.

use toolgate_wire::{Api, Call, Hidden, History, Json, Remedy, Request, Role};

use super::{definitions, late_tools::Addition, listing};
use crate::{
    pipeline::{
        Plan, Tools,
        catalogue::{Form, Notation},
        own_tools::OwnTool,
    },
    store::{Delivery, HiddenRounds},
};

/// Shortens the tools that the client defines in its history.
pub(super) fn compress_tool_lists(plan: &Plan, history: &mut History) {
    for list in plan.tools.iter().flat_map(|tools| &tools.in_history) {
        let whole = Tools::whole(list.compiled.clone(), Notation::Native);
        if let Form::Native(Some(compressed)) = &listing(&whole, &[]).form {
            history.replace_tool_list(list.entry, &list.compiled.catalogue.raw, compressed);
        }
    }
}

/// Keeps the history from referring to a tool that `request` does not declare.
pub(super) fn spell_out_tool_changes(tools: &Tools, request: &mut Request) {
    let declares_all = tools.offer.is_whole && !tools.has_call_tool();
    if !declares_all && tools.delivery != Delivery::Deferred {
        let is_known = |name: &str| tools.catalogue().position(name).is_some();
        request.spell_out_tool_changes(|name| is_known(name) && !tools.lists(name));
    }
}

/// Puts each turn's late tools and each reply's hidden rounds into the client's history.
pub(super) fn restore(plan: &Plan, history: &mut History) {
    let turns = &plan.client.outline.turns;
    let late = plan.late.by_turn.iter();
    let mut late = late
        .filter_map(|(turn, tools)| Some((turns[*turn].entry?, tools)))
        .rev()
        .peekable();
    // From the last to the first, so that earlier entries keep their places.
    for (reply, earlier) in plan.hidden.iter().rev() {
        while let Some((entry, tools)) = late.next_if(|(entry, _)| entry > reply) {
            add_late_tools(history, entry, tools);
        }
        define_found_aside(plan, history, *reply, earlier);
        history.restore(*reply, &deliverable(plan, &earlier.hidden));
    }
    for (entry, tools) in late {
        add_late_tools(history, entry, tools);
    }
}

fn add_late_tools(history: &mut History, entry: usize, tools: &Addition) {
    match tools {
        Addition::Defined(tools) => history.add_tools(entry, tools),
        Addition::Described(text) => history.prepend_text(entry, text),
    }
}

/// A search beside real calls is answered after the client's results, and so its tools are
/// defined there.
fn define_found_aside(plan: &Plan, history: &mut History, reply: usize, rounds: &HiddenRounds) {
    let Some(tools) = plan
        .defining_tools()
        .filter(|_| !rounds.hidden.asides().is_empty())
    else {
        return;
    };
    let found: Vec<usize> = rounds
        .found
        .iter()
        .filter_map(|name| tools.catalogue().position(name))
        .collect();
    let mut entries = history.entries().iter().skip(reply);
    let results = entries.position(|entry| entry.role != Role::Assistant);
    if let Some(results) = results.filter(|_| !found.is_empty()) {
        history.add_tools(reply + results, &definitions(tools, &found));
    }
}

/// Hidden rounds less their definitions, if the provider has since refused those.
pub(super) fn deliverable(plan: &Plan, rounds: &Hidden) -> Hidden {
    let is_native = plan
        .tools
        .as_ref()
        .is_some_and(|it| it.compiled.profile.late_tools == toolgate_config::LateTools::Native);
    match plan.defining_tools() {
        None if is_native => rounds.without_tools(),
        _ => rounds.clone(),
    }
}

/// A call of the history as the upstream should see it, if that differs from how the client has it.
pub(super) fn for_upstream(plan: &Plan, call: &Call) -> Option<Call> {
    let plain = call.without_annotation();
    as_made(plan, plain.as_ref().unwrap_or(call)).or(plain)
}

/// The call as the model made it, if that was not to a listed tool.
fn as_made(plan: &Plan, call: &Call) -> Option<Call> {
    let tools = plan.tools.as_ref()?;
    let tool = tools.catalogue().position(&call.name)?;
    if tools.defined_in_history(&call.name).is_some() {
        return None;
    }
    if tools.is_wrapped(tool) {
        return Some(wrapped(plan, tools, call));
    }
    // OpenAI wants a function that it got late called in a namespace of its own name.
    let came_late = plan.defining_tools().is_some() && !tools.is_native(tool);
    let has_namespace = tools.catalogue().tools[tool].definition.namespace.is_some();
    if !came_late || has_namespace || plan.request().api() != Api::Responses {
        return None;
    }
    let arguments = Json::parse(call.arguments()).ok()?;
    Some(call.redirected(Some(&call.name), &call.name, &arguments))
}

fn wrapped(plan: &Plan, tools: &Tools, call: &Call) -> Call {
    let arguments = call.arguments();
    let arguments = match Json::parse(arguments.clone()) {
        Ok(object) if !plan.has_remedy(&Remedy::NoOpenObjects) => object,
        _ => Json::of(&arguments),
    };
    let wrapper = Json::object([("name", Json::of(&call.name)), ("arguments", arguments)]);
    let name = OwnTool::Call.name(tools.catalogue());
    let namespace = plan.request().catalogue_entry().map(|_| name.as_str());
    call.redirected(namespace, &name, &wrapper)
}

/// Picks up where the provider's stored history really ends, which may be after rounds that the client never saw.
pub(super) fn continue_stored(
    plan: &Plan,
    request: &mut Request,
    history: &mut History,
    rounds: &Hidden,
) {
    if request.stored_conversation().is_some() && !rounds.is_empty() {
        return history.clear();
    }
    let Some(stored_history) = &plan.conversation.stored_history else {
        return;
    };
    history.prepend_answers(&stored_history.open_answers);
    if let Some(id) = stored_history
        .upstream_id
        .as_ref()
        .filter(|_| request.previous_response().is_some())
    {
        request.set_previous_response(id);
    }
}
