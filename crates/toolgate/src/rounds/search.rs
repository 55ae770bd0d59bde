//! Answers `find_tools`, and the guesses that are taken for it.

use std::{sync::Arc, time::Duration};

use toolgate_compress::compact;
use toolgate_select::{Query, Vectors};
use toolgate_wire::Json;

use super::guess::Guess;
use crate::pipeline::{Tool, Tools, call_tool_name};

const QUERY_RESULTS: usize = 5;

/// Past these, further tools are only named, and the model can ask for them.
const MAX_DEFINITIONS: usize = 40;
const MAX_ANSWER_BYTES: usize = 48 << 10;
pub(super) const MAX_NAMES: usize = 200;

/// A search holds up a reply, so it waits less for embeddings than a first request does.
const EMBEDDING_WAIT: Duration = Duration::from_secs(2);

const NOTHING_FOUND: &str =
    "No tool was found. Give `names` from the list, a `namespace`, or a `query` in other words.";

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

/// The answer to a `find_tools` call, and the tools that it defines.
pub async fn find(tools: &Tools, arguments: &str) -> (String, Vec<usize>) {
    find_except(tools, arguments, &[]).await
}

/// The same, for a history that has `withdrawn` some tools.
pub(super) async fn find_except(
    tools: &Tools,
    arguments: &str,
    withdrawn: &[usize],
) -> (String, Vec<usize>) {
    let arguments = Json::parse(arguments.to_owned()).unwrap_or(Json::literal("{}"));
    let text = |key: &str| arguments.string(key).filter(|text| !text.trim().is_empty());
    let namespace = text("namespace");
    let members = match (&namespace, &tools.compiled.finder) {
        (Some(namespace), Some(finder)) => finder.namespaces.members(namespace),
        _ => Vec::new(),
    };
    let (mut found, mut notes) = (Vec::new(), Vec::new());
    for name in names_in(&arguments) {
        let mut meant = resolve(tools, &name);
        if meant.iter().any(|tool| members.contains(tool)) {
            meant.retain(|tool| members.contains(tool));
        }
        if meant.is_empty() {
            notes.push(format!("There is no tool named {:?}.", shortened(&name)));
            meant = ranked(tools, &name, &[], 2).await;
        }
        found.extend(meant);
    }
    if let Some(query) = text("query") {
        found.extend(ranked(tools, &query, &members, QUERY_RESULTS).await);
    }
    if found.is_empty() {
        found = members;
    }
    if let Some(namespace) = namespace.filter(|_| found.is_empty()) {
        notes.push(format!(
            "There is no namespace named {:?}.",
            shortened(&namespace)
        ));
        found = ranked(tools, &namespace, &[], QUERY_RESULTS).await;
    }
    describe(tools, found, withdrawn, notes)
}

/// The answer to a guess, and the tools that it defines.
pub(super) fn correct(tools: &Tools, guess: Guess, withdrawn: &[usize]) -> (String, Vec<usize>) {
    let notes = vec![guess.refusal()];
    describe(tools, guess.closest, withdrawn, notes)
}

pub(super) fn unavailable(tools: &Tools, tool: usize) -> String {
    format!(
        "The tool {} is no longer available.",
        tools.compiled.name(tool)
    )
}

fn names_in(arguments: &Json) -> Vec<String> {
    let mut names: Vec<String> = match arguments.get("names").or(arguments.get("name")) {
        Some(list) if list.is_array() => list
            .items()
            .filter_map(|it| it.as_str().map(String::from))
            .collect(),
        Some(text) => text
            .as_str()
            .unwrap_or_default()
            .split(',')
            .map(str::to_owned)
            .collect(),
        None => Vec::new(),
    };
    names.retain(|name| !name.trim().is_empty());
    names.truncate(MAX_NAMES);
    names
}

async fn ranked(tools: &Tools, query: &str, within: &[usize], limit: usize) -> Vec<usize> {
    let Some(finder) = &tools.compiled.finder else {
        return Vec::new();
    };
    let embedded = embedded(tools, query).await;
    let vectors = embedded
        .as_ref()
        .map(|(tools, query)| Vectors { tools, query });
    let picks = finder.index.search(
        query,
        vectors,
        if within.is_empty() { limit } else { usize::MAX },
    );
    let ranked = picks.into_iter().map(|pick| pick.tool);
    if within.is_empty() {
        return ranked.collect();
    }
    ranked
        .filter(|tool| within.contains(tool))
        .take(limit)
        .collect()
}

/// The vectors of the tools and of the query, if both can be had in time.
async fn embedded<'a>(
    tools: &'a Tools,
    query: &str,
) -> Option<(&'a [Arc<[f32]>], Vec<Arc<[f32]>>)> {
    let (finder, embedder) = (tools.compiled.finder.as_ref()?, tools.embedder.as_ref()?);
    let of_tools = finder.vectors(embedder, Duration::ZERO).await.ok()?;
    let texts = Query::new(&[query]).embedding_texts();
    Some((of_tools, embedder.embed(&texts, EMBEDDING_WAIT).await.ok()?))
}

fn describe(
    tools: &Tools,
    mut found: Vec<usize>,
    withdrawn: &[usize],
    mut notes: Vec<String>,
) -> (String, Vec<usize>) {
    for &tool in withdrawn.iter().filter(|tool| found.contains(tool)) {
        notes.push(unavailable(tools, tool));
    }
    found.retain(|tool| !withdrawn.contains(tool));
    let (mut lines, mut defined, mut named, mut size) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for position in found {
        let tool = &tools.catalogue().tools[position];
        if defined.contains(&position) || tools.compiled.tools[position].is_fixed {
            continue;
        }
        if defined.len() < MAX_DEFINITIONS && size < MAX_ANSWER_BYTES {
            lines.push(definition(tool));
            size += lines.last().map_or(0, String::len);
            defined.push(position);
        } else if named.len() < MAX_NAMES {
            named.push(tool.name());
        }
    }
    if !named.is_empty() {
        lines.push(format!("Ask by name for the others: {}", named.join(", ")));
    }
    notes.push(if defined.is_empty() {
        NOTHING_FOUND.to_owned()
    } else if tools.has_call_tool() {
        format!("Call these through {}:", call_tool_name(tools.catalogue()))
    } else {
        "You can now call these:".to_owned()
    });
    notes.append(&mut lines);
    (notes.join("\n"), defined)
}
