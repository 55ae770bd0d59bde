//! One view of a request in any of the three APIs.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde_json::{Map, Value, json};

use crate::{
    Api, Entry, History, Json, Object, ReadEntry, history::read_entries, tools::qualified_name,
    tools_in_history,
};

const OUTPUT_LIMITS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// Why a body is not a request.
#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    /// The body does not parse.
    #[error("the request body is not valid JSON: {0}")]
    NotJson(serde_json::Error),
    /// The body is JSON of another kind.
    #[error("the request body must be a JSON object")]
    NotAnObject,
}

/// The member of a Chat request that asks for a stream's usage.
pub const STREAM_OPTIONS: &str = "stream_options";

/// What the client lets the model call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToolChoice {
    /// Any tool, or none.
    Auto,
    /// No tool.
    None,
    /// At least one tool.
    Required,
    /// Only these tools.
    Among {
        /// Their names.
        names: Vec<String>,
        /// Whether one of them must be called.
        required: bool,
    },
}

impl ToolChoice {
    /// The tools that it names.
    pub fn names(&self) -> &[String] {
        match self {
            ToolChoice::Among { names, .. } => names,
            _ => &[],
        }
    }

    /// Whether the reply must hold a call.
    pub fn requires_call(&self) -> bool {
        matches!(
            self,
            ToolChoice::Required | ToolChoice::Among { required: true, .. }
        )
    }
}

/// A request body, opened one level deep. Unless it is edited, it is forwarded as the bytes that came.
#[derive(Clone, Debug)]
pub struct Request {
    api: Api,
    body: Object,
    unedited: Option<Bytes>,
    /// The `input` item that holds the tools in place of `tools`, and its tools.
    tools_item: Option<(usize, Json)>,
    /// Its history, once that has been read or written.
    history: OnceLock<History>,
}

impl Request {
    /// Validates a body. `known_tools` is shown the text from where `tools` begins; if that starts with an array that
    /// it has seen before, it returns the array's length, and those bytes are not read again.
    pub fn parse(
        api: Api,
        bytes: Bytes,
        known_tools: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Result<Request, BadRequest> {
        let read_entry = &mut |text: &Bytes| Some(Entry::read(api, Json::first_of(text)?));
        Request::parse_with(api, bytes, known_tools, read_entry)
    }

    /// The same, with each entry of the history from `read_entry`, which may know it already.
    pub fn parse_with(
        api: Api,
        bytes: Bytes,
        mut known_tools: impl FnMut(&[u8]) -> Option<usize>,
        read_entry: ReadEntry,
    ) -> Result<Request, BadRequest> {
        // Windows clients may send a byte order mark. Decoding would read a known catalogue
        // again, and accept UTF-16, whose bytes cannot be spliced and forwarded.
        let text = bytes.slice_ref(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let (mut request, mut entries) = (Request::empty(api), None);
        let body = Object::parse(&text, |key, value| {
            if key.is(request.history_key()) {
                entries = read_entries(value, read_entry);
                return entries.as_ref().map(|(_, length)| *length);
            }
            key.is("tools").then(|| known_tools(value))?
        });
        let Some(body) = body else {
            return Err(
                Json::parse(text).map_or_else(BadRequest::NotJson, |_| BadRequest::NotAnObject)
            );
        };
        (request.tools_item, request.unedited) = (tools_item(api, &body), Some(bytes));
        request.body = body;
        if let Some((entries, _)) = entries {
            request.take_entries(entries);
        }
        Ok(request)
    }

    /// Reads the history of a request that was put together, with each entry from `read_entry`.
    pub fn read_history_with(&mut self, read_entry: ReadEntry) {
        let array = self.get(self.history_key());
        if let Some((entries, _)) = array.and_then(|it| read_entries(it.bytes(), read_entry)) {
            self.take_entries(entries);
        }
    }

    fn take_entries(&mut self, entries: Vec<Arc<Entry>>) {
        self.history = History::of(self.api, entries, self.get(self.system_key())).into();
    }

    /// The API that it speaks.
    pub fn api(&self) -> Api {
        self.api
    }

    /// A top-level member.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.body.get(key)
    }

    /// How many top-level members it has.
    pub fn member_count(&self) -> usize {
        self.body.len()
    }

    /// The model; empty if none is named.
    pub fn model(&self) -> String {
        self.string("model").unwrap_or_default()
    }

    /// Names another model.
    pub fn set_model(&mut self, name: &str) {
        self.set("model", Json::of(name));
    }

    /// The most tokens that it asks for in the reply.
    pub fn output_limit(&self) -> Option<u64> {
        OUTPUT_LIMITS.iter().find_map(|key| self.get(key)?.as_u64())
    }

    /// Asks for no more than `tokens` in the reply, if it asks for a number at all.
    pub fn lower_output_limit(&mut self, tokens: u64) {
        for key in OUTPUT_LIMITS {
            if self.get(key).and_then(Json::as_u64) > Some(tokens) {
                self.set(key, Json::of(&tokens));
            }
        }
    }

    /// Whether the client wants a stream.
    pub fn is_streamed(&self) -> bool {
        self.get("stream").is_some_and(Json::is_true)
    }

    /// The `tools` array, if it has any item.
    pub fn tools(&self) -> Option<&Json> {
        let has_items = |tools: &&Json| {
            tools
                .bytes()
                .get(1..)
                .is_some_and(|rest| rest.trim_ascii_start() != b"]")
        };
        self.get("tools")
            .filter(|tools| tools.is_array())
            .filter(has_items)
    }

    /// Its main list of tools. Responses clients may put that in an `additional_tools` item at
    /// the start of the input instead of in `tools`.
    pub fn catalogue(&self) -> Option<&Json> {
        let in_item = self.tools_item.as_ref().map(|(_, tools)| tools);
        in_item.or(self.tools())
    }

    /// The entry of the history that holds [`Request::catalogue`], if one does.
    pub fn catalogue_entry(&self) -> Option<usize> {
        self.tools_item.as_ref().map(|(place, _)| *place)
    }

    /// What the model may call.
    pub fn tool_choice(&self) -> ToolChoice {
        let Some(choice) = self.get("tool_choice") else {
            return ToolChoice::Auto;
        };
        let name_of = |tool: &Json| {
            let holder = tool
                .get("function")
                .or_else(|| tool.get("custom"))
                .unwrap_or_else(|| tool.clone());
            Some(qualified_name(
                &holder.string("namespace").unwrap_or_default(),
                &holder.string("name")?,
            ))
        };
        match choice
            .as_str()
            .map(String::from)
            .or_else(|| choice.string("type"))
            .as_deref()
        {
            Some("none") => ToolChoice::None,
            Some("required" | "any") => ToolChoice::Required,
            Some("allowed_tools") => {
                let allowed = choice
                    .get("allowed_tools")
                    .unwrap_or_else(|| choice.clone());
                let tools = allowed.get("tools").unwrap_or(Json::NULL);
                let names = tools.items().filter_map(|tool| name_of(&tool)).collect();
                ToolChoice::Among {
                    names,
                    required: allowed.string("mode").as_deref() == Some("required"),
                }
            }
            Some("auto") => ToolChoice::Auto,
            _ if choice.is_object() => ToolChoice::Among {
                names: Vec::from_iter(name_of(choice)),
                required: true,
            },
            _ => ToolChoice::Auto,
        }
    }

    /// Whether a reply may hold more than one call.
    pub fn allows_parallel_calls(&self) -> bool {
        self.get("parallel_tool_calls").is_none_or(Json::is_true)
    }

    /// Whether a reply can be followed by another round on the client's behalf. One with several choices cannot, nor
    /// one that the client is going to fetch later.
    pub fn can_continue(&self) -> bool {
        self.get("n").and_then(Json::as_u64).is_none_or(|n| n <= 1)
            && !self.get("background").is_some_and(Json::is_true)
    }

    /// The response that this request continues.
    pub fn previous_response(&self) -> Option<String> {
        self.string("previous_response_id")
            .filter(|_| self.api == Api::Responses)
    }

    /// The provider-side conversation that this request continues.
    pub fn stored_conversation(&self) -> Option<String> {
        let conversation = self
            .get("conversation")
            .filter(|_| self.api == Api::Responses)?;
        conversation
            .as_str()
            .map(String::from)
            .or_else(|| conversation.string("id"))
    }

    /// Whether the history is with the provider instead of in the request.
    pub fn has_stored_history(&self) -> bool {
        self.previous_response().is_some() || self.stored_conversation().is_some()
    }

    /// Whether the provider keeps the response, so that a later request can continue it.
    pub fn is_stored(&self) -> bool {
        self.api == Api::Responses && self.get("store").is_none_or(Json::is_true)
    }

    /// Whether it lets the provider clear or drop old results by itself.
    pub fn lets_provider_drop_results(&self) -> bool {
        let edits = self
            .get("context_management")
            .map(Json::text)
            .unwrap_or_default();
        edits.contains("clear_tool_uses") || self.get("truncation").is_some_and(|it| it.is("auto"))
    }

    /// The end user that the client names, for clients that serve many under one key.
    pub fn end_user(&self) -> Option<String> {
        self.string("safety_identifier")
            .or_else(|| self.string("user"))
    }

    /// Whether the request turns on reasoning that is signed over the prompt.
    pub fn asks_for_signed_reasoning(&self) -> bool {
        self.api == Api::Messages
            && self
                .get("thinking")
                .is_some_and(|thinking| !thinking.has_type("disabled"))
    }

    /// The messages or input items.
    pub fn history(&self) -> History {
        let [entries, system] = [self.history_key(), self.system_key()].map(|key| self.get(key));
        let read = || History::read(self.api, entries, system);
        self.history.get_or_init(read).clone()
    }

    /// Writes `history` back, if it was edited.
    pub fn set_history(&mut self, history: &History) {
        if let Some(json) = history.edited() {
            self.set(self.history_key(), json);
            self.history = history.settled().into();
        }
    }

    /// Replaces the tools. `None` also removes the members that providers refuse without tools.
    pub fn set_tools(&mut self, tools: Option<Json>) {
        match tools {
            Some(tools) => self.set("tools", tools),
            None => ["tools", "tool_choice", "parallel_tool_calls"]
                .into_iter()
                .for_each(|key| self.remove(key)),
        }
    }

    /// Replaces the [`Request::catalogue`], where it stands.
    pub fn set_catalogue(&mut self, tools: Option<Json>) {
        let Some(place) = self.catalogue_entry() else {
            return self.set_tools(tools);
        };
        let tools = tools.unwrap_or(Json::literal("[]"));
        let mut history = self.history();
        let item = history.entries().get(place).map(|entry| entry.json.clone());
        if let Some(item) = item.filter(|item| item.has_type("additional_tools")) {
            history.replace(place, item.with("tools", tools.clone()));
            self.set_history(&history);
        }
        self.tools_item = Some((place, tools));
    }

    /// Makes the model call `tool`, or with `None` answer in text.
    pub fn force(&mut self, tool: Option<&str>) {
        let choice = match (self.api, tool) {
            (Api::Messages, None) => json!({"type": "none"}),
            (_, None) => json!("none"),
            (Api::Chat, Some(name)) => json!({"type": "function", "function": {"name": name}}),
            (Api::Responses, Some(name)) => json!({"type": "function", "name": name}),
            (Api::Messages, Some(name)) => json!({"type": "tool", "name": name}),
        };
        self.set("tool_choice", Json::of(&choice));
    }

    /// Continues another response than the one that the client named.
    pub fn set_previous_response(&mut self, id: &str) {
        self.set("previous_response_id", Json::of(id));
    }

    /// Tells the provider to discard reasoning whose signature no longer matches the prompt, instead of refusing it.
    pub fn drop_unbound_reasoning(&mut self) {
        let thinking = self
            .get("thinking")
            .cloned()
            .unwrap_or(Json::literal(r#"{"type":"adaptive"}"#));
        // This mode refuses `block_binding`.
        if thinking.has_type("between_tools") {
            return self.leave_out_thinking();
        }
        let binding = Json::literal(r#"{"prefix_mismatch_behavior":"drop_block"}"#);
        self.set("thinking", thinking.with("block_binding", binding));
    }

    /// Whether it is a Chat stream that would end with no usage.
    pub fn lacks_usage(&self) -> bool {
        let is_unasked = |options: &Json| {
            options.is_object() && !options.get("include_usage").is_some_and(|it| it.is_true())
        };
        let options = self.get(STREAM_OPTIONS).filter(|it| **it != Json::NULL);
        self.api == Api::Chat && self.is_streamed() && options.is_none_or(is_unasked)
    }

    /// Has a Chat stream end with its usage.
    pub fn ask_for_usage(&mut self) {
        let options = self.get(STREAM_OPTIONS).filter(|it| it.is_object());
        let options = options.cloned().unwrap_or(Json::EMPTY_OBJECT);
        self.set(
            STREAM_OPTIONS,
            options.with("include_usage", Json::literal("true")),
        );
    }

    /// Adds the members of `defaults` that the client did not set, at every depth.
    pub fn fill_in(&mut self, defaults: &Map<String, Value>) {
        if fill_in(&mut self.body, defaults) {
            self.unedited = None;
        }
    }

    /// Stops sharing the buffer that it came in. `tools` is a copy of its tools that is kept elsewhere anyway.
    pub fn detach(&mut self, tools: &Json) {
        self.body.detach("tools", tools);
        (self.unedited, self.history) = (None, OnceLock::new());
    }

    /// The body to send.
    pub fn to_bytes(&self) -> Bytes {
        self.unedited
            .clone()
            .unwrap_or_else(|| self.body.to_json().bytes().clone())
    }

    /// A request with no members yet.
    pub(crate) fn empty(api: Api) -> Request {
        Request {
            tools_item: None,
            api,
            body: Object::default(),
            unedited: None,
            history: OnceLock::new(),
        }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = (String, &Json)> {
        self.body.members()
    }

    pub(crate) fn set(&mut self, key: &str, value: Json) {
        if self.get(key) != Some(&value) {
            self.body.set(key, value);
            self.note_edit(key);
        }
    }

    pub(crate) fn remove(&mut self, key: &str) {
        if self.body.remove(key).is_some() {
            self.note_edit(key);
        }
    }

    fn note_edit(&mut self, key: &str) {
        self.unedited = None;
        if key == self.history_key() {
            self.history.take();
        }
        let system = self.body.get(self.system_key());
        if let Some(history) = self.history.get_mut() {
            history.set_system(system.cloned());
        }
    }

    fn system_key(&self) -> &'static str {
        match self.api {
            Api::Responses => "instructions",
            Api::Chat | Api::Messages => "system",
        }
    }

    fn string(&self, key: &str) -> Option<String> {
        self.get(key)?.as_str().map(String::from)
    }

    fn history_key(&self) -> &'static str {
        if self.api == Api::Responses {
            "input"
        } else {
            "messages"
        }
    }
}

/// Of `tools` and an opening item, the larger is the request's catalogue.
fn tools_item(api: Api, body: &Object) -> Option<(usize, Json)> {
    let input = body.get("input").filter(|_| api == Api::Responses)?;
    let listed = body
        .get("tools")
        .map_or("[]".len(), |tools| tools.bytes().len());
    tools_in_history::opening_item(input).filter(|(_, tools)| tools.bytes().len() > listed)
}

fn fill_in(object: &mut Object, defaults: &Map<String, Value>) -> bool {
    let mut changed = false;
    for (key, default) in defaults {
        let value = match (object.get(key), default) {
            (None, _) => Some(Json::of(default)),
            (Some(own), Value::Object(nested)) if own.is_object() => {
                let mut own = own.edit();
                fill_in(&mut own, nested).then(|| own.to_json())
            }
            _ => None,
        };
        if let Some(value) = value {
            object.set(key, value);
            changed = true;
        }
    }
    changed
}
