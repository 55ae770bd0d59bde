//! What a model in a text format is told in the user's voice, after our answers to its calls or in
//! place of a call that it owes.
//!
//! A small model takes a tool's result as something to report on, and only the user as someone to
//! obey.

use toolgate_wire::{Ending, Round, ToolChoice};

use crate::pipeline::{Plan, own_tools::OwnTool};

const CALL_REQUIRED: &str = "You must answer with a <tool_call>. Make the call now.";

const CALL: &str = "<tool_call>\n{\"name\": …, \"arguments\": {…}}\n</tool_call>";

/// What follows the definitions that `round` brought.
pub(super) fn after_definitions(plan: &Plan, round: &Round) -> Option<String> {
    let tools = plan.tools.as_ref().filter(|tools| tools.is_text())?;
    let find_tools = OwnTool::Find.name(tools.catalogue());
    // A search may have found nothing that fits, while a guess was meant as a call.
    let request = if round.held.iter().any(|call| call.name == find_tools) {
        "If one of these fits, write the call now"
    } else {
        "Write the corrected call now"
    };
    Some(format!("{request}, and nothing else: {CALL}"))
}

/// What follows a round with no call, if one is owed: the client requires it, or the model has only
/// shown a search. A shown call to a client's tool may be an example, or wait for the user's consent.
pub(super) fn for_missing_call(plan: &Plan, round: &Round) -> Option<String> {
    if !plan.is_text() || round.ending != Ending::Finished {
        return None;
    }
    match plan.request().tool_choice() {
        choice if choice.requires_call() => Some(CALL_REQUIRED.to_owned()),
        ToolChoice::None => None,
        _ => {
            let tools = plan.tools.as_ref().filter(|tools| tools.searches())?;
            let text = round.text()?;
            let answer = text.rsplit("</think>").next()?;
            shows_call(answer, &OwnTool::Find.name(tools.catalogue()))
                .then(|| format!("Nothing was run. Write the call now, and nothing else: {CALL}"))
        }
    }
}

/// Whether a call object for `tool` stands in the prose or a code block of `text`.
fn shows_call(text: &str, tool: &str) -> bool {
    let unspaced = String::from_iter(text.split_whitespace());
    unspaced.contains(&format!(r#""name":"{tool}","arguments""#))
}
