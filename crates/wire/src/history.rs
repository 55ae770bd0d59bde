//! The conversation so far, as entries that can be read and edited without knowing the API.

mod alignment;
mod attachments;
mod content;
mod edits;
mod hidden;
mod known;
mod loops;
pub(crate) mod markers;
mod marking;
pub(crate) mod opened;
mod query;
mod reasoning;
mod reminders;
mod results;

use std::sync::{Arc, OnceLock};

use crate::{Api, Call, Json};

pub use alignment::Alignment;
pub use attachments::Unwanted;
pub use hidden::Hidden;
pub use known::ReadEntry;
pub(crate) use known::read_entries;
pub use loops::Loop;
pub use markers::{Identity, Lifetime};
pub use marking::Spot;
pub use results::{PastCall, ToolResult};

/// Who an entry is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A system or developer message.
    System,
    /// A user message. In Messages it may also hold tool results.
    User,
    /// Anything that the model produced.
    Assistant,
    /// A tool result, or something that we do not know.
    Other,
}

/// One message or input item.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Who it is from.
    pub role: Role,
    /// The function calls in it.
    pub calls: Vec<Call>,
    pub(crate) json: Json,
    pub(crate) content: Option<Json>,
    api: Api,
    /// The id of the call that a Chat `tool` message answers, which is empty if it names none.
    pub(crate) answers: Option<Json>,
    identity: OnceLock<Identity>,
    is_signed: OnceLock<bool>,
    has_own_signature: OnceLock<bool>,
    /// Stands for its calls, or its results, in the search for loops.
    gist: OnceLock<u64>,
    query: OnceLock<Option<String>>,
    opened: opened::Opened,
    /// Whether it is a Responses item of a kind that defines tools.
    pub(crate) is_tool_list: bool,
}

/// The entries of a request, in order.
#[derive(Clone, Debug)]
pub struct History {
    api: Api,
    /// Shared with the edited copies of this history, so that nothing is worked out twice.
    entries: Vec<Arc<Entry>>,
    system: Option<Json>,
    edited: bool,
}

impl Entry {
    /// Reads one message or input item.
    pub fn read(api: Api, json: Json) -> Arc<Entry> {
        let [role, kind, content, tool_calls, call_id] =
            json.pick(["role", "type", "content", "tool_calls", "tool_call_id"]);
        let is_result = role.as_ref().is_some_and(|role| role.is("tool"));
        let role = match role.as_ref().and_then(Json::as_str).as_deref() {
            Some("system" | "developer") => Role::System,
            Some("user") => Role::User,
            Some("assistant") => Role::Assistant,
            _ => match kind.as_ref().and_then(Json::as_str) {
                Some(kind) if is_providers_item(&kind, &json) => Role::Assistant,
                _ => Role::Other,
            },
        };
        let calls_in = |list: Option<&Json>| {
            list.map(|list| {
                list.items()
                    .filter_map(|item| Call::read(api, &item))
                    .collect()
            })
            .unwrap_or_default()
        };
        let calls = match (api, role) {
            (Api::Chat, Role::Assistant) => calls_in(tool_calls.as_ref()),
            (Api::Messages, Role::Assistant) => calls_in(content.as_ref()),
            (Api::Responses, Role::Assistant) => Vec::from_iter(Call::read(api, &json)),
            _ => Vec::new(),
        };
        Arc::new(Entry {
            role,
            calls,
            json,
            content,
            api,
            answers: is_result.then(|| call_id.unwrap_or(Json::EMPTY_STRING)),
            identity: OnceLock::new(),
            is_signed: OnceLock::new(),
            has_own_signature: OnceLock::new(),
            gist: OnceLock::new(),
            query: OnceLock::new(),
            opened: opened::Opened::default(),
            is_tool_list: kind
                .is_some_and(|it| it.is("additional_tools") || it.is("tool_search_output")),
        })
    }

    /// What a provider's cache goes by.
    pub fn identity(&self) -> Identity {
        *self.identity.get_or_init(|| Identity::of_entry(self))
    }

    /// What the user asks in this entry: its text, less the blocks that agents inject. `None` unless it is a user turn.
    pub fn query(&self) -> Option<&str> {
        self.query.get_or_init(|| self.read_query()).as_deref()
    }

    fn read_query(&self) -> Option<String> {
        let content = self.content.as_ref().filter(|_| self.role == Role::User)?;
        // Claude Code puts a line of its own beside a result that loads tools.
        let is_reference = |block: Json| block.has_type("tool_reference");
        let loads_tools = |part: Json| {
            part.get("content")
                .is_some_and(|result| result.items().any(is_reference))
        };
        Some(query::without_injected_blocks(&text_of(content)))
            .filter(|query| !query.is_empty() && !content.items().any(loads_tools))
    }

    /// The parts of its content; a string is one text part.
    pub fn parts(&self) -> Vec<Json> {
        self.content.as_ref().map(blocks_of).unwrap_or_default()
    }
}

fn blocks_of(content: &Json) -> Vec<Json> {
    if content.is_string() {
        return vec![Json::object([
            ("type", Json::of("text")),
            ("text", content.clone()),
        ])];
    }
    content.items().collect()
}

/// Whether a Responses item with no role is part of a reply.
fn is_providers_item(kind: &str, item: &Json) -> bool {
    match kind {
        "reasoning" | "item_reference" | "compaction" | "mcp_list_tools" => true,
        "program" | "program_output" | "clock_call_output" => true,
        // A client that runs the shell itself has no id to give.
        "shell_call_output" => item.get("id").is_some(),
        _ => kind.ends_with("_call"),
    }
}

/// The text of a `content` member, whether it is a string or parts.
pub(crate) fn text_of(content: &Json) -> String {
    content.as_str().map_or_else(
        || texts_of(content).collect::<Vec<_>>().join("\n"),
        String::from,
    )
}

fn texts_of(parts: &Json) -> impl Iterator<Item = String> + '_ {
    parts.items().filter_map(|part| part.string("text"))
}

pub(crate) fn message(role: &str, content: Json) -> Json {
    Json::object([("role", Json::of(role)), ("content", content)])
}

/// The user's turn in a conversation that the assistant opens.
pub(crate) const BEFORE_GREETING: &str = "(The conversation starts.)";

/// One Chat message that says what all of `run` do. Its other members are those of the last.
pub(crate) fn joined(run: &[Json]) -> Option<Json> {
    if run.len() == 1 {
        return run.first().cloned();
    }
    let contents: Vec<Json> = run.iter().filter_map(|it| it.get("content")).collect();
    if contents.iter().all(Json::is_string) {
        let texts = contents.iter().map(text_of).filter(|it| !it.is_empty());
        let text = texts.collect::<Vec<_>>().join("\n\n");
        return Some(run.last()?.with("content", Json::of(&text)));
    }
    let mut parts = Vec::new();
    for content in contents {
        if content.is_string() {
            parts.push(Json::object([
                ("type", Json::of("text")),
                ("text", content),
            ]));
        } else {
            parts.extend(content.items());
        }
    }
    Some(run.last()?.with("content", Json::array(&parts)))
}

impl History {
    pub(crate) fn read(api: Api, entries: Option<&Json>, system: Option<&Json>) -> History {
        let entries = match entries {
            Some(text) if text.is_string() => vec![Entry::read(api, message("user", text.clone()))],
            Some(items) => items.items().map(|item| Entry::read(api, item)).collect(),
            None => Vec::new(),
        };
        History::of(api, entries, system)
    }

    pub(crate) fn of(api: Api, entries: Vec<Arc<Entry>>, system: Option<&Json>) -> History {
        History {
            api,
            entries,
            system: system.cloned(),
            edited: false,
        }
    }

    pub(crate) fn api(&self) -> Api {
        self.api
    }

    /// The entries.
    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The system text that the conversation opens with. Later system messages come and go, and so does the billing
    /// line that Claude Code puts first, so neither is part of it.
    pub fn opening_system_text(&self) -> Vec<String> {
        let leading = self
            .entries
            .iter()
            .take_while(|entry| entry.role == Role::System);
        let contents = self
            .system
            .iter()
            .chain(leading.filter_map(|entry| entry.content.as_ref()));
        let mut texts = Vec::new();
        for content in contents {
            let parts = content.items().filter_map(|part| part.get("text"));
            for text in parts.chain([content.clone()]) {
                if !markers::is_billing_line(&text) {
                    texts.extend(text.as_str().map(String::from));
                }
            }
        }
        texts
    }

    /// The size of the entries and system text, in bytes.
    pub fn size(&self) -> usize {
        self.entries
            .iter()
            .map(|entry| &entry.json)
            .chain(&self.system)
            .map(|json| json.bytes().len())
            .sum()
    }

    /// Adds a JSON string as a paragraph at the end of a message. A string and a lone text part end
    /// up with the same text, since clients switch between the two when they move a cache marker.
    pub(crate) fn append_string(&mut self, index: usize, text: Json) {
        let Some(entry) = self.entries.get(index) else {
            return;
        };
        let paragraph = Json::of("\n\n").concat(&text);
        let content = match &entry.content {
            Some(own) if own.is_string() => own.concat(&paragraph),
            Some(_) => {
                let mut parts = entry.parts();
                match parts
                    .last_mut()
                    .and_then(|last| Some((last.get("text").filter(Json::is_string)?, last)))
                {
                    Some((own, last)) => *last = last.with("text", own.concat(&paragraph)),
                    None => {
                        let kind = if self.api == Api::Responses {
                            "input_text"
                        } else {
                            "text"
                        };
                        parts.push(Json::object([("type", Json::of(kind)), ("text", text)]));
                    }
                }
                Json::array(&parts)
            }
            None => text,
        };
        self.replace(index, entry.json.with("content", content));
    }

    /// Replaces each call for which `change` returns another.
    pub fn rewrite_calls(&mut self, change: impl Fn(&Call) -> Option<Call>) {
        let api = self.api;
        for entry in &mut self.entries {
            let changes: Vec<(&Json, Json)> = entry
                .calls
                .iter()
                .filter_map(|call| Some((&call.raw, change(call)?.raw)))
                .collect();
            if changes.is_empty() {
                continue;
            }
            // Changes are in the order of the list, so one pass pairs them up.
            let mut changes = changes.into_iter().peekable();
            let mut swap = |item: Json| {
                changes
                    .next_if(|(old, _)| **old == item)
                    .map_or(item, |(_, new)| new)
            };
            let json = match call_list(api).and_then(|key| Some((key, entry.json.get(key)?))) {
                Some((key, list)) => entry.json.with(
                    key,
                    Json::array(&list.items().map(swap).collect::<Vec<_>>()),
                ),
                None => swap(entry.json.clone()),
            };
            *entry = Entry::read(api, json);
            self.edited = true;
        }
    }

    /// Drops every entry, for a round whose earlier input the provider has stored.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.edited = true;
    }

    /// The same history as one that nothing has been done to.
    pub(crate) fn settled(&self) -> History {
        History {
            edited: false,
            ..self.clone()
        }
    }

    pub(crate) fn set_system(&mut self, system: Option<Json>) {
        self.system = system;
    }

    pub(crate) fn edited(&self) -> Option<Json> {
        self.edited
            .then(|| Json::array(self.entries.iter().map(|entry| &entry.json)))
    }

    pub(crate) fn replace(&mut self, index: usize, json: Json) {
        self.put(index, Entry::read(self.api, json));
    }

    pub(crate) fn insert<'a>(&mut self, index: usize, items: impl IntoIterator<Item = &'a Json>) {
        let (api, index, before) = (self.api, index.min(self.entries.len()), self.entries.len());
        self.entries.splice(
            index..index,
            items.into_iter().map(|item| Entry::read(api, item.clone())),
        );
        self.edited |= self.entries.len() > before;
    }
}

/// The member of an assistant message that lists its calls. In Responses each call is an entry of its own.
fn call_list(api: Api) -> Option<&'static str> {
    match api {
        Api::Chat => Some("tool_calls"),
        Api::Responses => None,
        Api::Messages => Some("content"),
    }
}
