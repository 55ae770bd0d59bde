//! Says whether a shell tool's arguments ask to run outside the agent's sandbox, or to widen it.

use serde_json::Value;

/// Claude Code's argument, then Codex's, of which Gemini CLI shares `additional_permissions`.
const REQUESTS: [&str; 6] = [
    "dangerouslyDisableSandbox",
    "sandbox_permissions",
    "with_escalated_permissions",
    "justification",
    "additional_permissions",
    "required_permissions",
];

pub(crate) fn asks_to_leave(arguments: &Value) -> bool {
    REQUESTS.iter().any(|key| asks(&arguments[key])) || arguments["sandbox"] == false
}

/// Models fill optional arguments with empty values, which ask for nothing.
fn asks(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !matches!(text.as_str(), "" | "false" | "use_default"),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => members.values().any(asks),
        Value::Bool(true) | Value::Number(_) => true,
    }
}
