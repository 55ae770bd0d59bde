//! Tools that the client runs but does not describe, because the provider's models know them.
//! Other models need a definition.

use crate::Json;

#[derive(Debug)]
pub(crate) struct Definition {
    pub description: &'static str,
    pub parameters: &'static str,
}

/// A Responses tool whose calls are items of their own type.
#[derive(Debug)]
pub(crate) struct Item {
    /// The tool's type, and the function's name.
    pub tool: &'static str,
    /// The type of a call.
    pub call: &'static str,
    /// The member of a call that holds the arguments.
    pub arguments: &'static str,
    pub definition: Definition,
}

static ITEMS: [Item; 4] = [
    Item {
        tool: "tool_search",
        call: "tool_search_call",
        arguments: "arguments",
        definition: Definition {
            description: "Finds more tools, and makes them available.",
            parameters: r#"{"type":"object","properties":{"query":{"type":"string"}}}"#,
        },
    },
    Item {
        tool: "shell",
        call: "shell_call",
        arguments: "action",
        definition: Definition {
            description: "Runs shell commands in order, and returns their output.",
            parameters: concat!(
                r#"{"type":"object","properties":{"#,
                r#""commands":{"type":"array","items":{"type":"string"}},"#,
                r#""timeout_ms":{"type":"integer"}},"required":["commands"]}"#,
            ),
        },
    },
    Item {
        tool: "local_shell",
        call: "local_shell_call",
        arguments: "action",
        definition: Definition {
            description: "Runs a program with its arguments, and returns its output.",
            parameters: concat!(
                r#"{"type":"object","properties":{"#,
                r#""command":{"type":"array","items":{"type":"string"}},"#,
                r#""working_directory":{"type":"string"},"#,
                r#""timeout_ms":{"type":"integer"}},"required":["command"]}"#,
            ),
        },
    },
    Item {
        tool: "apply_patch",
        call: "apply_patch_call",
        arguments: "operation",
        definition: Definition {
            description: "Creates, updates or deletes one file. To create it, `diff` must have \
                every line after a `+`. To update it, `diff` must have hunks that each start with \
                an `@@` line, whose lines start with a space (kept), `-` (removed) or `+` (added).",
            parameters: concat!(
                r#"{"type":"object","properties":{"#,
                r#""type":{"type":"string","enum":["create_file","update_file","delete_file"]},"#,
                r#""path":{"type":"string"},"diff":{"type":"string"}},"required":["type","path"]}"#,
            ),
        },
    },
];

static BASH: Definition = Definition {
    description: "Runs `command` in a bash session that lasts between calls. `restart` starts a \
        new session.",
    parameters: concat!(
        r#"{"type":"object","properties":{"#,
        r#""command":{"type":"string"},"restart":{"type":"boolean"}}}"#,
    ),
};

static TEXT_EDITOR: Definition = Definition {
    description: "Views and edits files. `view` shows a file, or its lines `view_range`, or a \
        folder. `create` writes `file_text`. `str_replace` puts `new_str` for `old_str`, which \
        must occur exactly once. `insert` puts `insert_text` after line `insert_line`.",
    parameters: concat!(
        r#"{"type":"object","properties":{"#,
        r#""command":{"type":"string","enum":["view","create","str_replace","insert"]},"#,
        r#""path":{"type":"string"},"view_range":{"type":"array","items":{"type":"integer"}},"#,
        r#""file_text":{"type":"string"},"old_str":{"type":"string"},"new_str":{"type":"string"},"#,
        r#""insert_line":{"type":"integer"},"insert_text":{"type":"string"}},"#,
        r#""required":["command","path"]}"#,
    ),
};

/// The definition for a versioned Messages type, such as `bash_20250124`.
pub(crate) fn of_messages(kind: &str) -> Option<&'static Definition> {
    match kind.rsplit_once('_')?.0 {
        "bash" => Some(&BASH),
        "text_editor" => Some(&TEXT_EDITOR),
        _ => None,
    }
}

/// `None` also for a search or a shell that the provider was to run.
pub(crate) fn of_responses(kind: &str, tool: &Json) -> Option<&'static Item> {
    let [execution, environment] = tool.pick(["execution", "environment"]);
    let is_clients = match kind {
        "tool_search" => execution.is_some_and(|side| side.is("client")),
        _ => environment.is_none_or(|place| place.has_type("local")),
    };
    ITEMS.iter().find(|item| is_clients && item.tool == kind)
}

/// The tool that an item of this type calls.
pub(crate) fn called_by(kind: &str) -> Option<&'static Item> {
    ITEMS.iter().find(|item| item.call == kind)
}
