//! Records how each call compares with the client's own definition.

use toolgate_compress::BadArguments;
use toolgate_wire::{Call, Ending, Round};

use super::{CallCheck, Outcome, Rounds};
use crate::pipeline::Tools;

impl Rounds {
    /// Compares a call with the client's own definition.
    pub(super) fn check(&self, call: &Call, round: &Round, outcome: &mut Outcome) {
        let refused = outcome
            .known_tools()
            .filter(|_| self.plan.tools.is_none())
            .cloned();
        let tools = self.plan.tools.as_ref().or(refused.as_ref());
        let Some(tools) = tools.filter(|_| !call.is_to_toolset()) else {
            return;
        };
        let defined = tools.defined_in_history(&call.name);
        let Some(tool) = defined.or(tools.catalogue().tool(&call.name)) else {
            return outcome
                .calls
                .push((call.name.clone(), CallCheck::UnknownTool));
        };
        let check = match tool.validator().check(&call.arguments()) {
            _ if tool.definition.function.is_none() => CallCheck::Valid,
            Ok(()) => CallCheck::Valid,
            Err(BadArguments::Invalid(fault)) => {
                note_fault(outcome, &fault);
                CallCheck::Invalid
            }
            // A call that a token limit cut short is no fault of the tools.
            Err(_) if round.ending == Ending::Truncated => return,
            Err(BadArguments::Unparsable(fault)) => {
                note_fault(outcome, &fault);
                CallCheck::Unparsable
            }
        };
        outcome.calls.push((tool.name().to_owned(), check));
    }
}

/// Notes a call that went back to the model, with the tool that it named if there is one.
pub(super) fn note_refusal(outcome: &mut Outcome, tools: &Tools, tool: Option<usize>, fault: &str) {
    note_fault(outcome, fault);
    outcome.calls.push(match tool {
        Some(tool) => (tools.compiled.name(tool).to_owned(), CallCheck::Invalid),
        None => (String::new(), CallCheck::UnknownTool),
    });
}

/// Notes what is wrong with the call that is added next.
fn note_fault(outcome: &mut Outcome, fault: &str) {
    outcome.faults.push((outcome.calls.len(), fault.to_owned()));
}
