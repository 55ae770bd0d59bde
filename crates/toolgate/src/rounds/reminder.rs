//! What a model is told in the user's voice: in a text format after our answers to its calls, and
//! after a round that lacks what it owes.
//!
//! A small model takes a tool's result as something to report on, and only the user as someone to
//! obey.

use toolgate_mend::Repair;
use toolgate_wire::{Ending, Role, Round};

use crate::pipeline::{Plan, own_tools::OwnTool};

const BLOCK_REQUIRED: &str = "You must answer with a <tool_call>. Make the call now.";
const CALL_REQUIRED: &str = "You must answer with a tool call. Make the call now.";

const EMPTY_TURN: &str = "Your turn had no answer and no tool call, and nothing in your reasoning \
    was run. Go on with the task: make the next call, or give your answer.";

const CALL: &str = "<tool_call>\n{\"name\": …, \"arguments\": {…}}\n</tool_call>";

/// What follows the definitions that `round` brought, or the faults of its calls. Without it a
/// small model explains the correction, and leaves out the tags.
pub(super) fn after_answers(plan: &Plan, round: &Round) -> Option<String> {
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

/// What follows the last hidden round's answers. `tool_choice` says so too, but not every server obeys it.
pub(super) fn after_last_round(plan: &Plan) -> &'static str {
    match plan.request().tool_choice().requires_call() {
        true => "No more searches are possible. Call a tool that you have been given.",
        false => "No more calls are possible before the user's next message. Answer in words.",
    }
}

/// Whether the model can be asked again at all. A conversation that the provider stores would keep
/// our words.
fn can_remind(plan: &Plan) -> bool {
    let has_tools = plan.is_text() || (plan.tools.is_some() && plan.group().mends());
    has_tools
        && plan.can_continue()
        && plan.group().broken_call_retries > 0
        && plan.request().stored_conversation().is_none()
}

/// Whether a round with no call is refused.
pub(super) fn owes_call(plan: &Plan) -> bool {
    can_remind(plan) && plan.request().tool_choice().requires_call()
}

/// What a round with no call lacks, if anything, and what follows it.
pub(super) fn for_missing_call(plan: &Plan, round: &Round) -> Option<(Repair, String)> {
    if round.ending != Ending::Finished || !can_remind(plan) {
        return None;
    }
    let entries = plan.client().history.entries();
    // A reply that the client has begun may need nothing more.
    let is_begun = entries.last().is_some_and(|it| it.role == Role::Assistant);
    let (lack, text) = match owes_call(plan) {
        true if plan.is_text() => (Repair::MissingCall, BLOCK_REQUIRED),
        true => (Repair::MissingCall, CALL_REQUIRED),
        false if round.is_silent && plan.group().mends() && !is_begun => {
            (Repair::EmptyTurn, EMPTY_TURN)
        }
        false => return None,
    };
    // Qwen's templates take any other turn of the user's for a new task, and drop the reasoning
    // of the steps before it.
    let outline = &plan.client().outline;
    let has_steps = !plan.is_text() && outline.last_answered == Some(outline.current_turn());
    Some(match has_steps {
        true => (lack, format!("<tool_response>\n{text}\n</tool_response>")),
        false => (lack, text.to_owned()),
    })
}
