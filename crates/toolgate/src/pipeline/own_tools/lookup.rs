//! From a name that a model wrote to the client's tool, and that tool's definition for the model.

use toolgate_compress::compact;
use toolgate_wire::Json;

use crate::pipeline::{Tool, Tools};

/// How many tools an answer names.
pub(super) const MAX_NAMES: usize = 200;

/// A tool's whole definition, as the client wrote it.
pub(super) fn definition(tool: &Tool) -> String {
    let mut members = vec![
        ("name", Json::of(tool.name())),
        ("description", Json::of(tool.description())),
    ];
    if let Some(function) = &tool.definition.function {
        members.extend(
            function
                .parameters
                .clone()
                .map(|schema| ("parameters", schema)),
        );
    }
    compact(&Json::object(members).text()).into_owned()
}

pub(super) fn shortened(text: &str) -> String {
    text.chars().take(128).collect()
}

/// The tools that a name may mean. Models copy names from the directory, which leaves out a shared
/// prefix.
pub(super) fn resolve(tools: &Tools, name: &str) -> Vec<usize> {
    let (catalogue, plain) = (
        tools.catalogue(),
        name.trim().trim_start_matches("functions."),
    );
    match (
        catalogue.position(name).or(catalogue.position(plain)),
        &tools.compiled.finder,
    ) {
        (Some(tool), _) => vec![tool],
        (None, Some(finder)) => finder.namespaces.resolve(plain),
        (None, None) => Vec::new(),
    }
}
