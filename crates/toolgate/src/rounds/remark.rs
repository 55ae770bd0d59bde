//! What a model in a text format is told in the user's voice, after our answers to its calls.
//!
//! A small model takes a tool's result as something to report on, and only the user as someone to
//! obey.

use toolgate_wire::Round;

use crate::pipeline::{Plan, find_tools_name};

pub(super) const CALL_REQUIRED: &str = "You must answer with a <tool_call>. Make the call now.";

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
