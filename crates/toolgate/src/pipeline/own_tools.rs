//! The gateway's own tools, with which a model finds and calls the tools that it was not given.

use toolgate_compress::{NOTATION, signature};
use toolgate_wire::Json;

use super::catalogue::{Catalogue, tokens_in_list};
use crate::store::Layout;

pub const FIND_PARAMETERS: &str = r#"{"type":"object","properties":{"query":{"type":"string"},"names":{"type":"array","items":{"type":"string"}},"namespace":{"type":"string"}}}"#;

// Servers that build a grammar from the schema allow no members in an object unless it says so.
pub const CALL_PARAMETERS: &str = r#"{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":true}},"required":["name","arguments"]}"#;

/// Follows definitions in a text format. Without it, a small model often writes its call as prose.
const TEXT_CALL_USAGE: &str = r#"If one of them does what I ask below, reply with only <tool_call>{"name": …, "arguments": …}</tool_call>."#;

/// Ends what a text format adds to a turn. A small model acts on the user's words more often
/// when they are set apart.
const REQUEST_LABEL: &str = "My request:";

/// `find_tools` and `call_tool`, for one catalogue.
pub struct OwnTools {
    pub find: OwnTool,
    pub call: OwnTool,
}

/// A tool that the client did not send.
pub struct OwnTool {
    pub json: Json,
    pub tokens: u32,
    parts: Option<toolgate_compress::Tool>,
}

/// `name`, or the first variant of it that the client has not taken.
fn free_name(catalogue: &Catalogue, name: &str) -> String {
    let variants = (1..).map(|number| {
        if number == 1 {
            format!("toolgate_{name}")
        } else {
            format!("toolgate{number}_{name}")
        }
    });
    [name.to_owned()]
        .into_iter()
        .chain(variants)
        .find(|name| catalogue.position(name).is_none())
        .unwrap_or_default()
}

pub fn find_tools_name(catalogue: &Catalogue) -> String {
    free_name(catalogue, "find_tools")
}

pub fn call_tool_name(catalogue: &Catalogue) -> String {
    free_name(catalogue, "call_tool")
}

/// The lines above and below a turn's late tools.
pub fn late_frame(
    catalogue: &Catalogue,
    is_text: bool,
    layout: Layout,
) -> (String, Option<String>) {
    let call_tool = call_tool_name(catalogue);
    let heading = if is_text {
        "More tools that you can call:".to_owned()
    } else {
        format!("More tools, for {call_tool}:")
    };
    let usage = match (layout, is_text) {
        (Layout::Released, _) => None,
        (_, true) => Some(format!("{TEXT_CALL_USAGE}\n\n{REQUEST_LABEL}")),
        (_, false) => Some(format!(
            r#"To use one, call {call_tool} with {{"name": …, "arguments": …}}."#
        )),
    };
    (heading, usage)
}

/// For a model in a text format that has no tool but `find_tools`, and would say that it lacks one.
/// Beside other tools, this makes a small model search for what it already has.
pub fn search_advice(catalogue: &Catalogue) -> String {
    let find_tools = find_tools_name(catalogue);
    let call = format!(r#"{{"name": "{find_tools}", "arguments": {{"query": …}}}}"#);
    format!(
        "{find_tools} gives you the tools for any task. If I ask below for an action or for data, \
         reply with only <tool_call>{call}</tool_call>.\n\n{REQUEST_LABEL}"
    )
}

/// `call_tool`, with the signatures of the tools that it stands for.
pub fn bundle(catalogue: &Catalogue, signatures: &str) -> OwnTool {
    let description = format!("Calls one of these tools. {NOTATION}\n{signatures}");
    OwnTool::new(
        catalogue,
        call_tool_name(catalogue),
        description,
        CALL_PARAMETERS,
    )
}

impl OwnTools {
    pub fn new(catalogue: &Catalogue, directory: &str) -> OwnTools {
        let find = format!(
            "Gets the definitions of more tools, by names, by namespace or by a query that says what you need. \
             Use it before you give up on a task. The tools:\n{directory}"
        );
        let call = format!(
            "Calls a tool that {} or a message described. {NOTATION}",
            find_tools_name(catalogue)
        );
        OwnTools {
            find: OwnTool::new(catalogue, find_tools_name(catalogue), find, FIND_PARAMETERS),
            call: OwnTool::new(catalogue, call_tool_name(catalogue), call, CALL_PARAMETERS),
        }
    }

    pub fn tokens(&self) -> u32 {
        self.find.tokens + self.call.tokens
    }
}

impl OwnTool {
    fn new(
        catalogue: &Catalogue,
        name: String,
        description: String,
        parameters: &'static str,
    ) -> OwnTool {
        let json = catalogue
            .api
            .function_tool(&name, &description, Json::literal(parameters));
        let (description, parameters) = (Some(description), Some(parameters.to_owned()));
        let parts = toolgate_compress::Tool {
            name,
            description,
            parameters,
            strict: false,
            preserve: true,
        };
        OwnTool {
            parts: Some(parts),
            ..OwnTool::of_provider(json)
        }
    }

    pub fn of_provider(json: Json) -> OwnTool {
        OwnTool {
            tokens: tokens_in_list(&json.text()),
            json,
            parts: None,
        }
    }

    /// The tool as a text format lists it.
    pub fn as_line(&self, as_signature: bool) -> String {
        match self.parts.as_ref().filter(|_| as_signature) {
            Some(parts) => signature(parts),
            None => self
                .json
                .get("function")
                .unwrap_or_else(|| self.json.clone())
                .text()
                .into_owned(),
        }
    }
}
