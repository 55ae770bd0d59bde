//! Answers `find_tools`, and opens `call_tool`.

use std::time::Duration;

use toolgate_compress::compact;
use toolgate_embed::Embedder;
use toolgate_select::{Query, Vectors};
use toolgate_wire::{Call, Json};

use super::{call_tool_name, find_tools_name};
use crate::catalog::{Compiled, Tool};

const QUERY_RESULTS: usize = 5;

/// Past these, further tools are only named, and the model can ask for them.
const MAX_DEFINITIONS: usize = 40;
const MAX_ANSWER_BYTES: usize = 48 << 10;
const MAX_NAMES: usize = 200;

/// A search holds up a reply, so it waits less for embeddings than a first request does.
const EMBEDDING_WAIT: Duration = Duration::from_secs(2);

/// Where a model's questions about one catalogue are answered.
pub struct Desk<'a> {
    pub compiled: &'a Compiled,
    pub embedder: Option<&'a Embedder>,
    /// Whether the tools that are found are called through `call_tool`.
    pub wraps: bool,
}

/// What a call through `call_tool` turned out to be.
pub enum Unwrapped {
    Call(Call),
    /// A search that the model wrapped, with its arguments.
    Search(String),
    /// What to tell the model, and the tool that it meant if there is one.
    Refused(String, Option<usize>),
}

/// A tool's whole definition, as the client wrote it.
fn definition(tool: &Tool) -> String {
    let mut members = vec![
        ("name", Json::of(tool.name())),
        ("description", Json::of(tool.description())),
    ];
    members.extend(
        tool.definition
            .function
            .as_ref()
            .and_then(|it| Some(("parameters", it.parameters.clone()?))),
    );
    compact(&Json::object(members).text()).into_owned()
}

fn shortened(text: &str) -> String {
    text.chars().take(128).collect()
}

impl Desk<'_> {
    /// The tools that a name may mean. Models copy names from the directory, which leaves out a shared prefix.
    pub fn resolve(&self, name: &str) -> Vec<usize> {
        let name = name.trim().trim_start_matches("functions.");
        let guess = || {
            self.compiled
                .finder
                .as_ref()
                .map(|finder| finder.namespaces.resolve(name))
                .unwrap_or_default()
        };
        self.compiled
            .catalog
            .position(name)
            .map_or_else(guess, |tool| vec![tool])
    }

    /// The answer to a `find_tools` call, and the tools that it defines.
    pub async fn find(&self, arguments: &str) -> (String, Vec<usize>) {
        let arguments = Json::parse(arguments.to_owned()).unwrap_or(Json::literal("{}"));
        let text = |key: &str| arguments.string(key).filter(|text| !text.trim().is_empty());
        let (query, namespace) = (text("query"), text("namespace"));
        let names: Vec<String> = match arguments.get("names").or_else(|| arguments.get("name")) {
            Some(list) if list.is_array() => list
                .items()
                .filter_map(|name| name.as_str().map(String::from))
                .collect(),
            Some(text) => text
                .as_str()
                .unwrap_or_default()
                .split(',')
                .map(str::to_owned)
                .collect(),
            None => Vec::new(),
        };
        let members = namespace
            .as_ref()
            .zip(self.compiled.finder.as_ref())
            .map(|(it, finder)| finder.namespaces.members(it));
        let members = members.unwrap_or_default();
        let (mut found, mut notes) = (Vec::new(), Vec::new());
        for name in names
            .iter()
            .filter(|name| !name.trim().is_empty())
            .take(MAX_NAMES)
        {
            let mut tools = self.resolve(name);
            if tools.len() > 1 && tools.iter().any(|tool| members.contains(tool)) {
                tools.retain(|tool| members.contains(tool));
            }
            if tools.is_empty() {
                notes.push(format!("There is no tool named {:?}.", shortened(name)));
                tools = self.search(name, &[], 2).await;
            }
            found.extend(tools);
        }
        if let Some(query) = &query {
            found.extend(self.search(query, &members, QUERY_RESULTS).await);
        }
        if found.is_empty() {
            found = members;
        }
        if let Some(namespace) = namespace.filter(|_| found.is_empty()) {
            notes.push(format!(
                "There is no namespace named {:?}.",
                shortened(&namespace)
            ));
            found = self.search(&namespace, &[], QUERY_RESULTS).await;
        }
        self.describe(found, notes)
    }

    async fn search(&self, query: &str, within: &[usize], limit: usize) -> Vec<usize> {
        let Some(finder) = &self.compiled.finder else {
            return Vec::new();
        };
        let mut embedded = None;
        if let Some(embedder) = self.embedder
            && let Ok(tools) = finder.vectors(embedder, Duration::ZERO).await
        {
            embedded = embedder
                .embed(&Query::new(&[query]).embedding_texts(), EMBEDDING_WAIT)
                .await
                .ok()
                .map(|it| (tools, it));
        }
        let vectors = embedded
            .as_ref()
            .map(|(tools, query)| Vectors { tools, query });
        let ranked = finder.index.search(
            query,
            vectors,
            if within.is_empty() { limit } else { usize::MAX },
        );
        let ranked = ranked.into_iter().map(|pick| pick.tool);
        ranked
            .filter(|tool| within.is_empty() || within.contains(tool))
            .take(limit)
            .collect()
    }

    fn describe(&self, tools: Vec<usize>, mut notes: Vec<String>) -> (String, Vec<usize>) {
        let (mut lines, mut defined, mut named, mut size) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (position, (tool, entry)) in tools
            .into_iter()
            .filter_map(|tool| Some((tool, self.compiled.get(tool)?)))
        {
            if defined.contains(&position) || entry.is_fixed {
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
        notes.push(match (defined.is_empty(), self.wraps) {
            (true, _) => {
                "No tool was found. Give `names` from the list, a `namespace`, or a `query` in other words.".to_owned()
            }
            (false, true) => format!("Call these through {}:", call_tool_name(&self.compiled.catalog)),
            (false, false) => "You can now call these:".to_owned(),
        });
        notes.append(&mut lines);
        (notes.join("\n"), defined)
    }

    /// Opens a `call_tool` call, and checks its arguments against the client's schema.
    pub fn unwrap(&self, call: &Call) -> Unwrapped {
        let catalog = &self.compiled.catalog;
        let wrapper = Json::parse(call.arguments()).unwrap_or(Json::literal("{}"));
        let Some(name) = wrapper.string("name") else {
            let usage = r#"{"name": <tool name>, "arguments": <JSON object>}"#;
            return Unwrapped::Refused(
                format!("Error: {} takes {usage}.", call_tool_name(catalog)),
                None,
            );
        };
        // Models also quote the arguments, call them parameters, or put them beside the name.
        let given = wrapper
            .get("arguments")
            .or_else(|| wrapper.get("parameters"));
        let given = given.unwrap_or_else(|| wrapper.without("name").without("arguments"));
        let arguments = given.as_str().unwrap_or_else(|| given.text()).into_owned();
        if name == find_tools_name(catalog) {
            return Unwrapped::Search(arguments);
        }
        match self.resolve(&name).as_slice() {
            [tool] => self.checked(call, *tool, &arguments),
            [] => {
                let hint = if self.compiled.finder.is_some() {
                    format!(" Use {} to find one.", find_tools_name(catalog))
                } else {
                    String::new()
                };
                Unwrapped::Refused(
                    format!(
                        "Error: there is no tool named {:?}.{hint}",
                        shortened(&name)
                    ),
                    None,
                )
            }
            several => {
                let names: Vec<&str> = several
                    .iter()
                    .take(MAX_NAMES)
                    .map(|&tool| self.compiled.name(tool))
                    .collect();
                Unwrapped::Refused(
                    format!("Error: give the full name, one of: {}", names.join(", ")),
                    None,
                )
            }
        }
    }

    /// `call` as a call to `tool`, if the client's schema accepts `arguments`.
    pub fn checked(&self, call: &Call, tool: usize, arguments: &str) -> Unwrapped {
        let Some((original, _)) = self.compiled.get(tool) else {
            return Unwrapped::Call(call.clone());
        };
        match original.validator().check(arguments) {
            Ok(()) => Unwrapped::Call(redirect(call, original, arguments)),
            Err(problem) => {
                let note = format!(
                    "Error: {problem}\nThe call was not run. Try again with this definition:"
                );
                Unwrapped::Refused(format!("{note}\n{}", definition(original)), Some(tool))
            }
        }
    }
}

/// `call` under the name by which the client knows `tool`.
pub fn redirect(call: &Call, tool: &Tool, arguments: &str) -> Call {
    let name = tool
        .definition
        .function
        .as_ref()
        .map_or(tool.name(), |function| &function.name);
    let namespace = tool
        .definition
        .namespace
        .as_ref()
        .map(|namespace| namespace.name.as_str());
    call.redirected(
        namespace,
        name,
        &Json::parse(arguments.to_owned()).unwrap_or(Json::literal("{}")),
    )
}
