//! What a model in a text format is told in the user's voice, after our answers to its calls or in
//! place of a call that it owes.
//!
//! A small model takes a tool's result as something to report on, and only the user as someone to
//! obey.

use toolgate_wire::{Outcome as Ending, Round, ToolChoice};

use crate::pipeline::{Plan, find_tools_name};

const CALL_REQUIRED: &str = "You must answer with a <tool_call>. Make the call now.";

const CALL: &str = "<tool_call>\n{\"name\": …, \"arguments\": {…}}\n</tool_call>";

/// What follows the definitions that `round` brought.
pub(super) fn after_definitions(plan: &Plan, round: &Round) -> Option<String> {
    let tools = plan.tools.as_ref().filter(|tools| tools.is_text())?;
    let find_tools = find_tools_name(tools.catalogue());
    // A search may have found nothing that fits, while a guess was meant as a call.
    let request = if round.held.iter().any(|call| call.name == find_tools) {
        "If one of these fits, write the call now"
    } else {
        "Write the corrected call now"
    };
    Some(format!("{request}, and nothing else: {CALL}"))
}

/// What follows a round with no call, if one is owed: the client requires it, or the model has only
/// shown it. `found` are the tools that this reply's earlier rounds defined.
pub(super) fn for_missing_call(plan: &Plan, round: &Round, found: &[usize]) -> Option<String> {
    let choice = plan.request().tool_choice();
    if plan.is_text() && choice.requires_call() && round.outcome == Ending::Finished {
        return Some(CALL_REQUIRED.to_owned());
    }
    let tools = plan
        .tools
        .as_ref()
        .filter(|it| it.is_text() && it.searches())?;
    let text = round.text().filter(|_| choice != ToolChoice::None)?;
    // A call to any other tool may be an example that the user asked for.
    let is_meant = |name: &str| {
        name == find_tools_name(tools.catalogue())
            || found.iter().any(|&tool| tools.compiled.name(tool) == name)
    };
    let shows_call = shown_calls(&text).any(is_meant);
    shows_call.then(|| format!("Nothing was run. Write the call now, and nothing else: {CALL}"))
}

/// The tools of the call objects that stand in prose or in a code block.
fn shown_calls(text: &str) -> impl Iterator<Item = &str> {
    text.split(r#""name":"#).skip(1).filter_map(|rest| {
        let (name, rest) = rest.trim_start().strip_prefix('"')?.split_once("\",")?;
        rest.trim_start()
            .starts_with(r#""arguments""#)
            .then_some(name)
    })
}
