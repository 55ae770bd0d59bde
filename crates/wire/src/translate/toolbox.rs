//! A client's tools as plain functions with flat names, and the way back from those names.

use std::collections::HashMap;

use toolgate_mend::FREEFORM_INPUT;

use super::{
    builtin,
    names::{LeftOut, hash, name_character},
    untranslatable::Untranslatable,
};
use crate::{
    Api, Json,
    json::members::{filled, items, present, put, text},
    tools::qualified_name,
};

/// The longest name that Chat allows.
const MAX_NAME: usize = 64;

/// A definition can be forty times the size of the entry that it is made from.
pub(crate) const MAX_TOOLS: usize = 20_000;

/// Each member repeats its namespace's name, so a namespace with a longer one is left out.
const MAX_NAMESPACE_NAME: usize = 256;

/// Where OpenAI's models have the tools that are in no namespace. Prompts use their bare names.
const DEFAULT_NAMESPACE: &str = "functions";

/// Claude Code declares this only so that its request has a deferred tool.
const PLACEHOLDER: &str = "DeferredToolPlaceholder";

const NO_PARAMETERS: Json = Json::literal(r#"{"type":"object","properties":{}}"#);

/// The tools of a request. One that was read from a `tools` array serves every request that has it.
#[derive(Clone, Debug)]
pub struct Toolbox {
    api: Api,
    source: Json,
    tools: Vec<Tool>,
    by_flat_name: HashMap<String, usize>,
    /// The Chat `tools`, unless the tools have changed since it was written.
    chat: Option<Json>,
    notes: Vec<Json>,
    left_out: LeftOut,
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    /// Empty for a tool that is in none.
    pub namespace: String,
    pub name: String,
    pub kind: Kind,
    /// The `function` member of its Chat definition.
    function: Json,
    is_deferred: bool,
    is_removed: bool,
}

impl Tool {
    pub(crate) fn parameters(&self) -> Json {
        self.function.get("parameters").unwrap_or(NO_PARAMETERS)
    }
}

/// How the client expects a call to a tool.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Function,
    /// With free text in place of arguments.
    Freeform,
    /// As a Responses item of its own type.
    Builtin(&'static builtin::Item),
}

/// What defining some tools came to.
#[derive(Default)]
pub(crate) struct Defined {
    pub flat_names: Vec<String>,
    /// What their namespaces say of themselves, for which a function has no place.
    pub notes: Vec<Json>,
}

impl Toolbox {
    /// Reads a `tools` array. The result shares no buffer with it.
    pub fn read(api: Api, tools: Option<&Json>) -> Toolbox {
        let source = tools.map_or(Json::literal("[]"), Json::detached);
        let mut toolbox = Toolbox {
            api,
            source: source.clone(),
            tools: Vec::new(),
            by_flat_name: HashMap::new(),
            chat: None,
            notes: Vec::new(),
            left_out: LeftOut::default(),
        };
        let mut left_out = LeftOut::default();
        toolbox.notes = toolbox.define(source.items(), &mut left_out).notes;
        toolbox.left_out = left_out;
        toolbox.chat = toolbox.chat_tools();
        toolbox
    }

    /// The length of the array that this was read from, if `text` starts with it.
    pub fn recognise(&self, api: Api, text: &[u8]) -> Option<usize> {
        let source = self.source.bytes();
        (api == self.api && text.starts_with(source)).then_some(source.len())
    }

    /// Roughly the bytes that it holds.
    pub fn size(&self) -> usize {
        let names = |tool: &Tool| tool.namespace.len() + tool.name.len() + 256;
        let tools = self.tools.iter();
        let own: usize = tools
            .map(|it| 2 * it.function.bytes().len() + names(it))
            .sum();
        self.source.bytes().len() + own
    }

    pub(crate) fn is_overfull(&self) -> bool {
        self.tools.len() > MAX_TOOLS
    }

    pub(crate) fn source(&self) -> &Json {
        &self.source
    }

    pub(crate) fn notes(&self) -> Vec<Json> {
        self.notes.clone()
    }

    pub(crate) fn left_out(&self) -> &LeftOut {
        &self.left_out
    }

    /// The refusal of a request that has tools, but only such as its API's own provider would run.
    /// The model would answer from memory, and the client take that for the tool's result.
    pub(crate) fn check_runnable(&self, choice: Option<&Json>) -> Result<(), Untranslatable> {
        let allows_none = choice.is_some_and(|it| it.is("none") || it.has_type("none"));
        match self.left_out.0.first() {
            Some(kind) if self.tools.is_empty() && !allows_none => {
                Err(Untranslatable::Hosted(kind.clone()))
            }
            _ => Ok(()),
        }
    }

    /// The functions on offer. Clients add deferred tools as they go, so those come last.
    pub(crate) fn functions(&self) -> impl Iterator<Item = &Json> {
        let offered = |deferred: bool| {
            let tools = self.tools.iter();
            tools.filter(move |tool| tool.is_deferred == deferred && !tool.is_removed)
        };
        offered(false).chain(offered(true)).map(|it| &it.function)
    }

    pub(crate) fn chat_tools(&self) -> Option<Json> {
        if self.chat.is_some() {
            return self.chat.clone();
        }
        let mut out = Vec::new();
        for function in self.functions() {
            let before: &[u8] = if out.is_empty() { b"[" } else { b"," };
            let head = br#"{"type":"function","function":"#;
            put(&mut out, [before, head, function.bytes(), b"}"]);
        }
        if out.is_empty() {
            return None;
        }
        out.push(b']');
        Some(Json::unchecked(out.into()))
    }

    /// Adds tools in the client's shape. One that is known already is replaced where it stands.
    pub(crate) fn define(
        &mut self,
        tools: impl Iterator<Item = Json>,
        left_out: &mut LeftOut,
    ) -> Defined {
        self.chat = None;
        let mut defined = Defined::default();
        for tool in tools {
            let [kind, name, description, members] =
                tool.pick(["type", "name", "description", "tools"]);
            let namespace = text(&name);
            if text(&kind) != "namespace" || namespace.len() > MAX_NAMESPACE_NAME {
                defined.flat_names.extend(self.add("", &tool, left_out));
                continue;
            }
            for member in items(&members) {
                let flat_name = self.add(&namespace, &member, left_out);
                defined.flat_names.extend(flat_name);
            }
            if let Some(description) = filled(description) {
                let label = format!("Tools named {}*: ", qualified_name(&namespace, ""));
                defined.notes.push(Json::of(&label).concat(&description));
            }
        }
        defined
    }

    fn add(&mut self, namespace: &str, tool: &Json, left_out: &mut LeftOut) -> Option<String> {
        if self.is_overfull() {
            left_out.add("excess_tools");
            return None;
        }
        let Some(parts) = Parts::read(self.api, tool) else {
            left_out.add(&tool.string("type").unwrap_or_default());
            return None;
        };
        if parts.is_deferred && parts.name == PLACEHOLDER {
            return None;
        }
        let flat_name = self.flat_name(namespace, &parts.name);
        let tool = Tool {
            namespace: namespace.to_owned(),
            function: present([
                ("name", Some(Json::of(&flat_name))),
                ("description", parts.description),
                ("parameters", parts.parameters.or(Some(NO_PARAMETERS))),
                ("strict", parts.strict.filter(Json::is_true)),
            ]),
            name: parts.name,
            kind: parts.kind,
            is_deferred: parts.is_deferred,
            is_removed: false,
        };
        let next = self.tools.len();
        let position = *self.by_flat_name.entry(flat_name.clone()).or_insert(next);
        match self.tools.get_mut(position) {
            Some(known) => {
                let is_deferred = known.is_deferred;
                *known = Tool {
                    is_deferred,
                    ..tool
                };
            }
            None => self.tools.push(tool),
        }
        Some(flat_name)
    }

    /// Takes a tool off the list, or puts it back.
    pub(crate) fn set_removed(&mut self, flat_name: &str, is_removed: bool) {
        let position = self.by_flat_name.get(flat_name);
        if let Some(tool) = position.and_then(|at| self.tools.get_mut(*at)) {
            tool.is_removed = is_removed;
            self.chat = None;
        }
    }

    pub(crate) fn offers(&self, flat_name: &str) -> bool {
        self.get(flat_name).is_some_and(|tool| !tool.is_removed)
    }

    fn get(&self, flat_name: &str) -> Option<&Tool> {
        self.tools.get(*self.by_flat_name.get(flat_name)?)
    }

    /// The tool that a model means by `called`. Prompts name tools without their namespace, so
    /// such a name counts if only one tool has it.
    pub(crate) fn called(&self, called: &str) -> Option<&Tool> {
        if let Some(tool) = self.get(called) {
            return Some(tool);
        }
        let mut named = self.tools.iter().filter(|tool| tool.name == called);
        named.next().filter(|_| named.next().is_none())
    }

    /// The client's and the model's name of each tool whose own is not whole in its flat one.
    pub(crate) fn renamed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.by_flat_name.iter().filter_map(|(flat_name, at)| {
            let name = self.tools.get(*at)?.name.as_str();
            (!flat_name.ends_with(name)).then_some((name, flat_name.as_str()))
        })
    }

    /// The name that the model knows a tool by, whether or not the tool is still declared.
    pub(crate) fn flat_name(&self, namespace: &str, name: &str) -> String {
        let namespace = significant(namespace, name);
        let plain = qualified_name(namespace, name);
        let is_valid = plain.len() <= MAX_NAME && plain.chars().all(|it| name_character(it) == it);
        let is_anothers = self.get(&plain).is_some_and(|tool| {
            tool.name != name || significant(&tool.namespace, name) != namespace
        });
        if is_valid && !is_anothers {
            return plain;
        }
        // The start says whose tool it is and the end what it does, so the middle gives way.
        let safe: String = plain.chars().map(name_character).collect();
        let mark = hash(format!("{namespace}\0{name}").as_bytes()) >> 32;
        if safe.len() + 9 <= MAX_NAME {
            return format!("{safe}_{mark:08x}");
        }
        let (head, tail) = (safe.get(..18), safe.get(safe.len() - 36..));
        let (head, tail) = (head.unwrap_or_default(), tail.unwrap_or_default());
        format!("{head}_{mark:08x}_{tail}")
    }
}

/// A namespace, unless it says nothing. OpenAI gives a loaded function its own name as one.
fn significant<'a>(namespace: &'a str, name: &str) -> &'a str {
    if namespace == DEFAULT_NAMESPACE || namespace == name {
        ""
    } else {
        namespace
    }
}

/// A definition in any of the clients' shapes.
struct Parts {
    name: String,
    kind: Kind,
    description: Option<Json>,
    parameters: Option<Json>,
    strict: Option<Json>,
    is_deferred: bool,
}

impl Parts {
    /// `None` for a tool that only the provider could run or describe.
    fn read(api: Api, tool: &Json) -> Option<Parts> {
        let is_messages = api == Api::Messages;
        let schema_key = if is_messages {
            "input_schema"
        } else {
            "parameters"
        };
        let [
            kind,
            name,
            description,
            parameters,
            strict,
            deferred,
            examples,
            format,
        ] = tool.pick([
            "type",
            "name",
            "description",
            schema_key,
            "strict",
            "defer_loading",
            "input_examples",
            "format",
        ]);
        let mut parts = Parts {
            name: text(&name).into_owned(),
            kind: Kind::Function,
            description: filled(description),
            parameters,
            strict,
            is_deferred: deferred.is_some_and(|deferred| deferred.is_true()),
        };
        match (is_messages, &*text(&kind)) {
            (true, "" | "custom") | (false, "function") => {}
            (false, "custom") => {
                parts.kind = Kind::Freeform;
                parts.parameters = Some(freeform_parameters(format));
            }
            (true, kind) => parts.fill_in(builtin::of_messages(kind)?),
            (false, kind) => {
                let item = builtin::of_responses(kind, tool)?;
                (parts.name, parts.kind) = (item.tool.to_owned(), Kind::Builtin(item));
                parts.fill_in(&item.definition);
            }
        }
        if let Some(examples) = examples {
            let line = Json::of(&format!("\n\nExample arguments: {}", examples.text()));
            parts.description = Some(parts.description.unwrap_or(Json::NULL).concat(&line));
        }
        (!parts.name.is_empty()).then_some(parts)
    }

    fn fill_in(&mut self, definition: &builtin::Definition) {
        self.description
            .get_or_insert(Json::of(definition.description));
        self.parameters
            .get_or_insert(Json::literal(definition.parameters));
    }
}

/// The upstream cannot enforce a grammar, so the model is shown it.
fn freeform_parameters(format: Option<Json>) -> Json {
    let [syntax, grammar] = format.unwrap_or(Json::NULL).pick(["syntax", "definition"]);
    let mut description = "The tool's whole input, as plain text.".to_owned();
    if grammar.is_some() {
        let (syntax, grammar) = (text(&syntax), text(&grammar));
        description += &format!(" It must match this grammar:\n```{syntax}\n{grammar}\n```");
    }
    Json::of(&serde_json::json!({
        "type": "object",
        "properties": {FREEFORM_INPUT: {"type": "string", "description": description}},
        "required": [FREEFORM_INPUT],
    }))
}
