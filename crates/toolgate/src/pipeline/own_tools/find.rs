//! `find_tools`, which gives the model the definitions of hidden tools.

use std::{sync::Arc, time::Duration};

use toolgate_select::{Query, Vectors};
use toolgate_wire::Json;

use super::{
    OwnTool,
    lookup::{MAX_NAMES, definition, resolve, shortened},
};
use crate::pipeline::{Compiled, Tools};

pub(super) const PARAMETERS: &str = r#"{"type":"object","properties":{"query":{"type":"string"},"names":{"type":"array","items":{"type":"string"}},"namespace":{"type":"string"}}}"#;

const QUERY_RESULTS: usize = 5;

/// Past these, further tools are only named, and the model can ask for them.
const MAX_DEFINITIONS: usize = 40;
const MAX_ANSWER_BYTES: usize = 48 << 10;

/// A search holds up a reply, so it waits less for embeddings than a first request does.
const EMBEDDING_WAIT: Duration = Duration::from_secs(2);

const NOTHING_FOUND: &str =
    "No tool was found. Give `names` from the list, a `namespace`, or a `query` in other words.";

pub(super) fn description(compiled: &Compiled) -> String {
    let directory = compiled.finder.as_ref().map_or("", |it| &it.directory);
    format!(
        "Gets the definitions of more tools, by names, by namespace or by a query that says what you need. \
         Use it before you give up on a task. The tools:\n{directory}"
    )
}

/// The answer to a call, and the tools that it defines. The history has `withdrawn` some tools.
pub async fn find(tools: &Tools, arguments: &str, withdrawn: &[usize]) -> (String, Vec<usize>) {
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
    // Small models also give a list here.
    let list = arguments.get("query").filter(Json::is_array);
    if let Some(query) = text("query").or(list.map(|list| list.text().into_owned())) {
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

pub fn unavailable(tools: &Tools, tool: usize) -> String {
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

pub(super) fn describe(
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
        format!(
            "Call these through {}:",
            OwnTool::Call.name(tools.catalogue())
        )
    } else {
        "You can now call these:".to_owned()
    });
    notes.append(&mut lines);
    (notes.join("\n"), defined)
}
