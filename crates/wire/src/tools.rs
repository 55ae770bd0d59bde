//! Tool definitions: read from each API's shape, and written back with only the chosen parts changed.

mod relaxing;

use crate::{Api, Json};

const MARKER: &str = "cache_control";
const DEFERRED: &str = "defer_loading";

/// Each member repeats its namespace's name, so a namespace with a longer one is left closed.
const MAX_NAMESPACE_NAME: usize = 256;

/// One entry of `tools`, or one member of a Responses namespace.
#[derive(Clone, Debug)]
pub struct Definition {
    /// The name, with its namespace if it has one; empty for a built-in tool that has none.
    pub name: String,
    /// The parts that can be compressed; `None` for a tool that is forwarded as it came.
    pub function: Option<Function>,
    /// The Responses namespace that holds it.
    pub namespace: Option<Namespace>,
    /// Whether the client left it to the provider's tool search.
    pub deferred: bool,
    /// The prompt cache marker that the client put on it.
    pub marker: Option<Marker>,
    /// The definition, less its marker.
    pub raw: Json,
    api: Api,
}

/// The parts of a function tool.
#[derive(Clone, Debug)]
pub struct Function {
    /// The name, without a namespace.
    pub name: String,
    /// The description.
    pub description: Option<String>,
    /// The schema of the arguments.
    pub parameters: Option<Json>,
    /// Whether the provider may hold the schema to the rules of strict mode.
    pub strict: bool,
}

/// A Responses `namespace` tool, less its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namespace {
    /// The name that calls carry.
    pub name: String,
    /// The definition, with an empty `tools`.
    pub shell: Json,
}

/// A `cache_control` member.
#[derive(Clone, Debug)]
pub struct Marker {
    value: Json,
    inside_function: bool,
}

impl Marker {
    /// `tool` with this marker on it.
    pub fn put_on(&self, tool: &Json) -> Json {
        match tool.get("function").filter(|_| self.inside_function) {
            Some(function) => tool.with("function", function.with(MARKER, self.value.clone())),
            None => tool.with(MARKER, self.value.clone()),
        }
    }

    fn take_from(tool: &Json) -> (Json, Option<Marker>) {
        let [outer, function] = tool.pick([MARKER, "function"]);
        if let Some(value) = outer {
            return (
                tool.without(MARKER),
                Some(Marker {
                    value,
                    inside_function: false,
                }),
            );
        }
        match function.and_then(|function| Some((function.get(MARKER)?, function))) {
            Some((value, function)) => (
                tool.with("function", function.without(MARKER)),
                Some(Marker {
                    value,
                    inside_function: true,
                }),
            ),
            None => (tool.clone(), None),
        }
    }
}

/// One name for a tool and its namespace, in the style that MCP clients use. OpenAI calls a
/// function that was loaded late with its own name as the namespace, which adds nothing to it.
pub(crate) fn qualified_name(namespace: &str, name: &str) -> String {
    if namespace == name {
        return name.to_owned();
    }
    let separator = if namespace.is_empty() || namespace.ends_with('_') {
        ""
    } else {
        "__"
    };
    format!("{namespace}{separator}{name}")
}

fn schema_key(api: Api) -> &'static str {
    if api == Api::Messages {
        "input_schema"
    } else {
        "parameters"
    }
}

impl Definition {
    /// How many definitions a `tools` array holds, counted no further than `limit`.
    pub fn count(api: Api, tools: &Json, limit: usize) -> usize {
        let members = |tool: Json| match (api == Api::Responses).then(|| tool.get("tools")) {
            Some(Some(members)) => members.items().take(limit).count().max(1),
            _ => 1,
        };
        tools
            .items()
            .take(limit)
            .map(members)
            .sum::<usize>()
            .min(limit)
    }

    /// Reads a `tools` array. Namespaces are opened, so that their members can be compressed and chosen one by one.
    pub fn read_all(api: Api, tools: &Json) -> Vec<Definition> {
        let mut definitions = Vec::new();
        for tool in tools.items() {
            let opens = api == Api::Responses && tool.has_type("namespace");
            let members: Vec<Json> = opens
                .then(|| tool.get("tools"))
                .flatten()
                .map(|it| it.items().collect())
                .unwrap_or_default();
            match tool
                .string("name")
                .filter(|name| !members.is_empty() && name.len() <= MAX_NAMESPACE_NAME)
            {
                Some(name) => {
                    let namespace = Namespace {
                        name,
                        shell: tool.with("tools", Json::literal("[]")),
                    };
                    definitions.extend(
                        members
                            .iter()
                            .map(|member| Definition::read(api, member, Some(&namespace))),
                    );
                }
                None => definitions.push(Definition::read(api, &tool, None)),
            }
        }
        definitions
    }

    fn read(api: Api, tool: &Json, namespace: Option<&Namespace>) -> Definition {
        let (raw, marker) = Marker::take_from(tool);
        let [kind, function, custom, deferred] = raw.pick(["type", "function", "custom", DEFERRED]);
        let is = |wanted: &str| kind.as_ref().is_some_and(|kind| kind.is(wanted));
        let (is_function, holder) = match api {
            Api::Chat => (
                is("function") && function.is_some(),
                function.or(custom).unwrap_or(Json::NULL),
            ),
            Api::Responses => (is("function"), raw.clone()),
            Api::Messages => (kind.is_none() || is("custom"), raw.clone()),
        };
        let [name, description, parameters, strict] =
            holder.pick(["name", "description", schema_key(api), "strict"]);
        let name = name
            .and_then(|name| name.as_str().map(String::from))
            .unwrap_or_default();
        let understood = is_function
            && !name.is_empty()
            && description.as_ref().is_none_or(Json::is_string)
            && parameters.as_ref().is_none_or(Json::is_object);
        let function = understood.then(|| Function {
            name: name.clone(),
            description: description.and_then(|text| text.as_str().map(String::from)),
            parameters,
            // Responses makes a tool strict when it can, unless told not to.
            strict: strict.map_or(api == Api::Responses, |strict| strict.is_true()),
        });
        Definition {
            name: qualified_name(namespace.map_or("", |namespace| &namespace.name), &name),
            function,
            namespace: namespace.cloned(),
            deferred: deferred.is_some_and(|deferred| deferred.is_true()),
            marker,
            raw,
            api,
        }
    }

    /// The definition with another description and schema. A part that is the same keeps its bytes.
    pub fn rewritten(&self, description: Option<&str>, parameters: Option<&Json>) -> Json {
        let Some(function) = &self.function else {
            return self.raw.clone();
        };
        let nested = self.raw.get("function").filter(|_| self.api == Api::Chat);
        let mut holder = nested.as_ref().unwrap_or(&self.raw).edit();
        let mut replace = |key: &str, value: Option<Json>| match value {
            Some(value) => holder.set(key, value),
            None => drop(holder.remove(key)),
        };
        if description != function.description.as_deref() {
            replace("description", description.map(Json::of));
        }
        if parameters != function.parameters.as_ref() {
            replace(schema_key(self.api), parameters.cloned());
        }
        if nested.is_some() {
            self.raw.with("function", holder.to_json())
        } else {
            holder.to_json()
        }
    }

    /// Copies what it holds, so that it does not keep the whole catalogue's buffer alive.
    pub fn detach(&mut self) {
        *self = Definition::read(self.api, &self.raw.detached(), self.namespace.as_ref());
    }

    /// Whether the client itself asked for strict mode, rather than leaving it to the provider.
    pub fn demands_strict(&self) -> bool {
        let is_strict = self
            .function
            .as_ref()
            .is_some_and(|function| function.strict);
        is_strict && (self.api != Api::Responses || self.raw.get("strict").is_some())
    }

    /// Whether this is the provider's own tool search.
    pub fn is_tool_search(&self) -> bool {
        self.function.is_none()
            && self
                .raw
                .string("type")
                .is_some_and(|kind| kind.starts_with("tool_search"))
    }
}

impl Namespace {
    /// The namespace holding `members`.
    pub fn around(&self, members: &[Json]) -> Json {
        self.shell.with("tools", Json::array(members))
    }
}

impl Api {
    /// A function tool of the gateway's own. It is never strict, since its arguments are free-form.
    pub fn function_tool(self, name: &str, description: &str, parameters: Json) -> Json {
        let parts = [
            ("name", Json::of(name)),
            ("description", Json::of(description)),
            (schema_key(self), parameters),
        ];
        let kind = ("type", Json::of("function"));
        match self {
            Api::Chat => Json::object([kind, ("function", Json::object(parts))]),
            Api::Responses => Json::object(
                [kind]
                    .into_iter()
                    .chain(parts)
                    .chain([("strict", Json::of(&false))]),
            ),
            Api::Messages => Json::object(parts),
        }
    }

    /// The provider's own tool search, where the API has one.
    pub fn tool_search(self) -> Option<Json> {
        match self {
            Api::Chat => None,
            Api::Responses => Some(Json::literal(r#"{"type":"tool_search"}"#)),
            Api::Messages => Some(Json::literal(
                r#"{"type":"tool_search_tool_bm25_20251119","name":"tool_search_tool_bm25"}"#,
            )),
        }
    }

    /// `tool`, left for the provider's tool search to find.
    pub fn deferred(self, tool: &Json) -> Json {
        tool.with(DEFERRED, Json::of(&true))
    }
}
