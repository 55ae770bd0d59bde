//! Judges a model's calls, by the rules of the Berkeley Function Calling Leaderboard.

use serde_json::Value;
use toolgate_compress::Validator;
use toolgate_wire::{Api, Definition};

use super::answers::MadeCall;
use crate::eval::rows::{Expected, Tools};

/// What a reply must hold to be right.
pub(super) enum Goal<'a> {
    /// These calls and no others, in any order.
    Calls(&'a [Expected]),
    /// A call to one of the needed tools, with any arguments; no call if none is needed.
    Tools(&'a [Vec<String>]),
    /// A call to one of the needed tools that has its required arguments, and fits its schema.
    ValidCall(&'a [Vec<String>], &'a Tools),
}

impl Goal<'_> {
    /// What is wrong with `calls`, if anything.
    pub(super) fn fault(&self, calls: &[MadeCall]) -> Option<String> {
        match *self {
            Goal::Tools([]) if calls.is_empty() => None,
            Goal::Tools([]) => Some("no call was needed".to_owned()),
            Goal::Calls(expected) => calls_fault(expected, calls),
            _ if !self.has_needed_tool(calls) => Some("no needed tool was called".to_owned()),
            Goal::Tools(_) => None,
            Goal::ValidCall(_, tools) => {
                let needed = calls.iter().filter(|call| self.needs(&call.name));
                // A call with no fault sorts first.
                needed.map(|call| schema_fault(tools, call)).min()?
            }
        }
    }

    pub(super) fn has_needed_tool(&self, calls: &[MadeCall]) -> bool {
        calls.iter().any(|call| self.needs(&call.name))
    }

    fn needs(&self, tool: &str) -> bool {
        match *self {
            Goal::Calls(expected) => expected.iter().any(|(name, _)| name == tool),
            Goal::Tools(needed) | Goal::ValidCall(needed, _) => {
                needed.iter().flatten().any(|name| name == tool)
            }
        }
    }
}

fn schema_fault(tools: &Tools, call: &MadeCall) -> Option<String> {
    let mut all = Definition::read_all(Api::Chat, &tools.json).into_iter();
    let schema = all
        .find(|tool| tool.name == call.name)?
        .function?
        .parameters;
    let validator = Validator::new(schema.as_ref().map(|it| it.text()).as_deref());
    let checked = validator.check(&call.arguments.to_string());
    checked.err().map(|fault| fault.to_string())
}

fn calls_fault(expected: &[Expected], calls: &[MadeCall]) -> Option<String> {
    if expected.len() != calls.len() {
        return Some(format!(
            "{} calls instead of {}",
            calls.len(),
            expected.len()
        ));
    }
    let mut left: Vec<&MadeCall> = calls.iter().collect();
    for expected in expected {
        let is_right = |call: &&MadeCall| call_fault(expected, call).is_none();
        let Some(matching) = left.iter().position(is_right) else {
            return call_fault(expected, left.first()?);
        };
        left.remove(matching);
    }
    None
}

fn call_fault((tool, parameters): &Expected, call: &MadeCall) -> Option<String> {
    if call.name != *tool {
        return Some(format!("{} was called instead of {tool}", call.name));
    }
    members_fault(
        parameters
            .iter()
            .map(|(name, accepted)| (name, accepted.as_slice()))
            .collect(),
        &call.arguments,
    )
}

/// Compares an object with the accepted values of each member, among which `""` lets it be left
/// out.
fn members_fault(expected: Vec<(&String, &[Value])>, given: &Value) -> Option<String> {
    let Some(given) = given.as_object() else {
        return Some("the arguments are not a JSON object".to_owned());
    };
    if let Some(name) = given
        .keys()
        .find(|name| expected.iter().all(|(known, _)| known != name))
    {
        return Some(format!("`{name}` is not expected"));
    }
    for (name, accepted) in expected {
        match given.get(name) {
            None if !accepted.contains(&"".into()) => return Some(format!("`{name}` is missing")),
            Some(value) if !accepted.iter().any(|it| is_same(it, value)) => {
                return Some(format!("`{name}` has a wrong value"));
            }
            _ => {}
        }
    }
    None
}

fn is_same(accepted: &Value, given: &Value) -> bool {
    match (accepted, given) {
        (Value::String(accepted), Value::String(given)) => plain(accepted) == plain(given),
        (Value::Number(accepted), Value::Number(given)) => accepted.as_f64() == given.as_f64(),
        (Value::Array(accepted), Value::Array(given)) => {
            accepted.len() == given.len()
                && accepted
                    .iter()
                    .zip(given)
                    .all(|(accepted, given)| is_same(accepted, given))
        }
        (Value::Object(members), _) => {
            members_fault(members.iter().map(choices).collect(), given).is_none()
        }
        _ => accepted == given,
    }
}

fn choices<'a>((name, accepted): (&'a String, &'a Value)) -> (&'a String, &'a [Value]) {
    (
        name,
        accepted
            .as_array()
            .map_or(std::slice::from_ref(accepted), Vec::as_slice),
    )
}

/// Text without the letter case, spacing and punctuation in which right answers differ.
fn plain(text: &str) -> String {
    text.to_lowercase()
        .replace([' ', ',', '.', '/', '-', '_', '*', '^'], "")
        .replace('\'', "\"")
}
