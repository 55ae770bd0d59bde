//! The gateway's own tools, with which a model gets back whatever was hidden from it.
//!
//! [`OwnTool`] lists them. Each has a file with its definition and its answer, and [`meaning()`] says
//! which of them a call is for. The client never sees one.

mod call;
mod find;
mod guess;
mod list;
mod lookup;
mod meaning;
mod read;

use toolgate_wire::{Call, Json};

use super::catalogue::{AddedTool, Compiled};
use super::tools::Tools;

pub use call::{as_listed, bundle};
pub use find::{find, unavailable};
pub use guess::correct;
pub use list::OwnTool;
pub use meaning::{Guesses, Meaning};
pub use read::read_result;

/// The schema of a tool's arguments.
pub fn parameters(tool: OwnTool) -> &'static str {
    match tool {
        OwnTool::Find => find::PARAMETERS,
        OwnTool::Call => call::PARAMETERS,
        OwnTool::Read => read::PARAMETERS,
    }
}

pub fn description(tool: OwnTool, compiled: &Compiled) -> String {
    match tool {
        OwnTool::Find => find::description(compiled),
        OwnTool::Call => call::description(&compiled.catalogue),
        OwnTool::Read => read::DESCRIPTION.to_owned(),
    }
}

/// A tool's definition beside this catalogue. It is the same in every conversation.
pub fn definition(tool: OwnTool, compiled: &Compiled) -> &AddedTool {
    let define = |tool: OwnTool| {
        let (name, text) = (tool.name(&compiled.catalogue), description(tool, compiled));
        let schema = Json::literal(parameters(tool));
        AddedTool::new(compiled.catalogue.api.function_tool(&name, &text, schema))
    };
    let all = &compiled.listings.own_tools;
    &all.get_or_init(|| OwnTool::ALL.map(define).into())[tool as usize]
}

/// What hiding any tool adds to every request.
pub fn tokens_to_hide(compiled: &Compiled) -> u32 {
    definition(OwnTool::Find, compiled).tokens + definition(OwnTool::Call, compiled).tokens
}

/// What a call means, from a model that knows our own tools.
pub fn meaning(tools: &Tools, call: &Call, guesses: Guesses) -> Meaning {
    if tools.defined_in_history(&call.name).is_some() {
        return Meaning::Call(call.clone());
    }
    let meaning = match OwnTool::named(tools.catalogue(), &call.name) {
        Some(OwnTool::Find) => Meaning::Search(call.arguments()),
        Some(OwnTool::Call) => call::unwrapped(tools, call, guesses),
        Some(OwnTool::Read) if tools.reads_results => Meaning::Read(call.arguments()),
        Some(OwnTool::Read) | None => call::direct(tools, call, guesses),
    };
    guesses.guard(tools, meaning)
}
