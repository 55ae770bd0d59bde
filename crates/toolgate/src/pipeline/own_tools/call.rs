//! `call_tool`, through which the model calls a tool that is not listed as one, and the calls that
//! it makes to such a tool by name.

use toolgate_compress::NOTATION;
use toolgate_wire::{Call, Json};

use super::{
    Guesses, Meaning, OwnTool,
    lookup::{MAX_NAMES, definition, resolve, shortened},
};
use crate::pipeline::{Catalogue, Tool, Tools, catalogue::AddedTool};

// Servers that build a grammar from the schema allow no members in an object unless it says so.
pub(super) const PARAMETERS: &str = r#"{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":true}},"required":["name","arguments"]}"#;

pub(super) fn description(catalogue: &Catalogue) -> String {
    let find_tools = OwnTool::Find.name(catalogue);
    format!("Calls a tool that {find_tools} or a message described. {NOTATION}")
}

/// Its definition where it holds the signatures of the tools that it stands for.
pub fn bundle(catalogue: &Catalogue, signatures: &str) -> AddedTool {
    let description = format!("Calls one of these tools. {NOTATION}\n{signatures}");
    let (name, schema) = (OwnTool::Call.name(catalogue), Json::literal(PARAMETERS));
    AddedTool::new(catalogue.api.function_tool(&name, &description, schema))
}

/// A call to a tool by its own name. One to a hidden tool is honoured unless it is a
/// guess, and a strict tool that the provider never saw has its schema enforced here.
pub(super) fn direct(tools: &Tools, call: &Call, guesses: Guesses) -> Meaning {
    let catalogue = tools.catalogue();
    if let Some(guess) = guesses.detect(tools, &call.name, &call.arguments()) {
        return guess;
    }
    let [tool] = resolve(tools, &call.name)[..] else {
        return Meaning::Call(call.clone());
    };
    let original = &catalogue.tools[tool];
    if original.definition.demands_strict() && !tools.is_native(tool) {
        checked(tools, call, tool, &call.arguments())
    } else if original.name() != call.name || !tools.is_native(tool) {
        renamed(tools, call, tool)
    } else {
        as_listed(tools, call)
    }
}

/// A call that has its tool's full name. Only the provider's own definition gives it a namespace.
pub fn as_listed(tools: &Tools, call: &Call) -> Meaning {
    let catalogue = tools.catalogue();
    match catalogue.position(&call.name) {
        Some(tool)
            if catalogue.tools[tool].definition.namespace.is_some() && !tools.is_native(tool) =>
        {
            renamed(tools, call, tool)
        }
        _ => Meaning::Call(call.clone()),
    }
}

fn renamed(tools: &Tools, call: &Call, tool: usize) -> Meaning {
    match Json::parse(call.arguments()) {
        Ok(arguments) => {
            Meaning::Call(redirected(call, &tools.catalogue().tools[tool], &arguments))
        }
        Err(_) => checked(tools, call, tool, &call.arguments()),
    }
}

/// Opens a `call_tool` call.
pub(super) fn unwrapped(tools: &Tools, call: &Call, guesses: Guesses) -> Meaning {
    let catalogue = tools.catalogue();
    let wrapper = Json::parse(call.arguments()).unwrap_or(Json::literal("{}"));
    let Some(name) = wrapper.string("name") else {
        let usage = r#"{"name": <tool name>, "arguments": <JSON object>}"#;
        return Meaning::Refused(format!("Error: {} takes {usage}.", call.name), None);
    };
    // Models also quote the arguments, call them parameters, or put them beside the name.
    let given = match wrapper.pick(["arguments", "parameters"]) {
        [Some(given), _] | [_, Some(given)] => given,
        _ => wrapper.without("name").without("arguments"),
    };
    let arguments = given.as_str().unwrap_or(given.text()).into_owned();
    if name == OwnTool::Find.name(catalogue) {
        return Meaning::Search(arguments);
    }
    if tools.reads_results && name == OwnTool::Read.name(catalogue) {
        return Meaning::Read(arguments);
    }
    if let Some(guess) = guesses.detect(tools, &name, &arguments) {
        return guess;
    }
    let answer = match resolve(tools, &name).as_slice() {
        [tool] => return checked(tools, call, *tool, &arguments),
        [] if tools.compiled.finder.is_none() => {
            format!("Error: there is no tool named {:?}.", shortened(&name))
        }
        [] => format!(
            "Error: there is no tool named {:?}. Use {} to find one.",
            shortened(&name),
            OwnTool::Find.name(catalogue)
        ),
        several => {
            let names = several
                .iter()
                .take(MAX_NAMES)
                .map(|&tool| tools.compiled.name(tool));
            format!(
                "Error: give the full name, one of: {}",
                Vec::from_iter(names).join(", ")
            )
        }
    };
    Meaning::Refused(answer, None)
}

/// `call` as a call to `tool`, if the client's schema accepts `arguments`.
fn checked(tools: &Tools, call: &Call, tool: usize, arguments: &str) -> Meaning {
    let original = &tools.catalogue().tools[tool];
    if let Err(problem) = original.validator().check(arguments) {
        let advice = "The call was not run. Try again with this definition:";
        let answer = format!("Error: {problem}\n{advice}\n{}", definition(original));
        return Meaning::Refused(answer, Some(tool));
    }
    let arguments = Json::parse(arguments.to_owned()).unwrap_or(Json::literal("{}"));
    Meaning::Call(redirected(call, original, &arguments))
}

/// `call` under the name by which the client knows `tool`.
fn redirected(call: &Call, tool: &Tool, arguments: &Json) -> Call {
    let definition = &tool.definition;
    let name = definition
        .function
        .as_ref()
        .map_or(tool.name(), |it| &it.name);
    let namespace = definition.namespace.as_ref().map(|it| it.name.as_str());
    call.redirected(namespace, name, arguments)
}
