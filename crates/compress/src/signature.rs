//! Writes tools as TypeScript-like signatures, which say what a schema says in far fewer tokens.
//!
//! `reader` turns schemas into a `graph` in which equal types are one node; this module names the
//! nodes that are worth stating once, and prints.

mod graph;
mod reader;
mod short;
mod summary;
mod syntax;

use crate::json::Json;
use crate::{Tool, compact};
use graph::{Graph, Printed, TypeId};
pub use short::{Short, short_signature};

/// Tells a model how to read signatures.
pub const NOTATION: &str =
    "In signatures, ? means optional, = a default, and no type means string.";

/// The signatures of several tools.
#[derive(Clone, Debug, PartialEq)]
pub struct Signatures {
    /// The named types that more than one tool uses, each as `type Name = …`.
    pub shared: Vec<String>,
    /// One signature for each tool, in the order given.
    pub tools: Vec<String>,
}

/// One tool's signature, complete in itself. It is one line unless a text needs its line breaks.
pub fn signature(tool: &Tool) -> String {
    write(&[tool], false).tools.pop().unwrap_or_default()
}

/// The signatures of `tools`, with the types that they share stated once.
///
/// A description that is not preserved loses a first sentence that only spells out its name.
pub fn signatures(tools: &[&Tool]) -> Signatures {
    write(tools, true)
}

fn write(tools: &[&Tool], terse: bool) -> Signatures {
    let mut graph = Graph::default();
    let arguments: Vec<Arguments> = tools
        .iter()
        .map(|tool| arguments(tool, terse, &mut graph))
        .collect();
    let roots: Vec<Option<TypeId>> = arguments
        .iter()
        .map(|found| {
            if let Arguments::Typed(root) = found {
                Some(*root)
            } else {
                None
            }
        })
        .collect();
    let printed = graph.print(&roots);
    let lines = tools.iter().zip(&arguments).zip(&printed.local);
    let tools = lines
        .map(|((tool, arguments), local)| line(tool, arguments, local, &printed, terse))
        .collect();
    Signatures {
        shared: printed.shared,
        tools,
    }
}

enum Arguments<'t> {
    None,
    Typed(TypeId),
    /// A schema that the notation cannot hold, which is shown as it is.
    Verbatim(&'t str),
}

fn arguments<'t>(tool: &'t Tool, terse: bool, graph: &mut Graph) -> Arguments<'t> {
    let Some(text) = &tool.parameters else {
        return Arguments::None;
    };
    match Json::parse(text) {
        Ok(Json::Literal("null" | "true")) => Arguments::None,
        Ok(Json::Object(root)) => reader::read(&root, tool, terse, graph)
            .map_or(Arguments::Verbatim(text), Arguments::Typed),
        _ => Arguments::Verbatim(text),
    }
}

fn line(
    tool: &Tool,
    arguments: &Arguments,
    local_types: &[String],
    printed: &Printed,
    terse: bool,
) -> String {
    let list = match arguments {
        Arguments::None => String::new(),
        Arguments::Verbatim(schema) => format!("...JSON Schema {}", compact(schema)),
        Arguments::Typed(root) => match (printed.text(*root), printed.fields(*root)) {
            (_, Some(fields)) => fields.to_owned(),
            ("object" | "any", _) => String::new(),
            (other, _) => format!("...{other}"),
        },
    };
    let mut line: String = local_types
        .iter()
        .flat_map(|definition| [definition, "; "])
        .collect();
    line.extend([&tool.name, "(", &list, ")"]);
    let description = tool.description.as_deref().unwrap_or_default();
    if tool.preserve || !terse {
        line + &syntax::closing_comment(description, tool.preserve)
    } else {
        let news = summary::without_restatement(description, &tool.name);
        line + &syntax::closing_comment(syntax::without_stop(news), false)
    }
}
