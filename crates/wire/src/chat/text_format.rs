//! Rewrites a Chat request for a model that reads tools, calls and results only as text.

use std::sync::OnceLock;

use toolgate_textcalls::{is_block, write_call};

use crate::{
    History, Json, Request, Role, ToolChoice,
    history::{BEFORE_GREETING, Entry, joined, message, text_of},
};

const PROMPT_OPENING: &str = "# Tools\n\nYou can call the functions listed here:\n<tools>\n";
const PROMPT_CLOSING: &str = "\n</tools>\n\nTo call one, \
    write its name and arguments as JSON inside tool_call tags, \
    one block for each call:\n<tool_call>\n{\"name\": <function-name>, \
    \"arguments\": <args-json-object>}\n</tool_call>";

/// Marks the entry that [`demand`] makes. It never leaves the gateway.
const DEMAND: &str = "toolgate_demand";

/// Where the model's template looks for tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In `chat_template_kwargs.xml_tools`.
    XmlTools,
    /// Nowhere, so they are written into the system message.
    Prompt,
}

/// How to write a request as text.
#[derive(Clone, Copy, Debug)]
pub struct TextFormat {
    /// Where the tools go.
    pub placement: Placement,
    /// Whether results are wrapped in `<tool_response>`.
    pub wrap_results: bool,
}

/// The lines that tell a model of its tools. They are written as JSON once, however many requests
/// send them.
#[derive(Default)]
pub struct ToolLines {
    lines: Vec<String>,
    array: OnceLock<Json>,
    section: OnceLock<Json>,
}

impl ToolLines {
    /// Each of `lines` is one that the model will see.
    pub fn new(lines: Vec<String>) -> ToolLines {
        ToolLines {
            lines,
            ..ToolLines::default()
        }
    }

    /// The lines as an array of strings.
    pub fn array(&self) -> &Json {
        self.array.get_or_init(|| Json::of(&self.lines))
    }

    /// The lines as a part of the system message.
    fn section(&self) -> &Json {
        let lines = || self.lines.join("\n");
        let write = || Json::of(&format!("{PROMPT_OPENING}{}{PROMPT_CLOSING}", lines()));
        self.section.get_or_init(write)
    }
}

impl TextFormat {
    /// Replaces the tools, calls and results of `request` by text.
    pub fn apply(self, request: &mut Request, history: &History, tools: &ToolLines) {
        let lists_none = tools.lines.is_empty() || request.tool_choice() == ToolChoice::None;
        let mut messages = self.flatten(history);
        let has_calls = history.entries().iter().any(|it| !it.calls.is_empty());
        if has_calls || request.tools().is_some() {
            messages = alternating(&messages);
        }
        request.set_tools(None);
        match self.placement {
            _ if lists_none => {}
            Placement::XmlTools => {
                let kwargs = request
                    .get("chat_template_kwargs")
                    .cloned()
                    .unwrap_or(Json::NULL);
                let all = match kwargs.get("xml_tools") {
                    Some(own) => {
                        Json::array(&Vec::from_iter(own.items().chain(tools.array().items())))
                    }
                    None => tools.array().clone(),
                };
                request.set("chat_template_kwargs", kwargs.with("xml_tools", all));
            }
            Placement::Prompt => {
                let section = tools.section().clone();
                let has_system = history
                    .entries()
                    .first()
                    .is_some_and(|entry| entry.role == Role::System);
                match messages.first_mut().filter(|_| has_system) {
                    Some(system) => *system = with_paragraph(system, section),
                    None => messages.insert(0, message("system", section)),
                }
            }
        }
        let entries = history.entries().iter().map(|entry| &entry.json);
        if history.edited().is_some() || !messages.iter().eq(entries) {
            request.set("messages", Json::array(&messages));
        }
    }

    fn flatten(self, history: &History) -> Vec<Json> {
        let mut messages = Vec::with_capacity(history.entries().len());
        let is_result = |entry: &Entry| entry.answers.is_some();
        let both_system = |a: &Entry, b: &Entry| a.role == Role::System && b.role == Role::System;
        // Templates drop a second system message, and many demand that user and assistant
        // alternate.
        for run in history
            .entries()
            .chunk_by(|a, b| both_system(a, b) || (is_result(a) && is_result(b)))
        {
            let texts = run
                .iter()
                .map(|entry| entry.content.as_ref().map(text_of).unwrap_or_default());
            match run {
                [first, ..] if is_result(first) => {
                    let wrap = |text| format!("<tool_response>\n{text}\n</tool_response>");
                    let results = run
                        .iter()
                        .map(|entry| result_text(entry))
                        .map(|text| if self.wrap_results { wrap(text) } else { text });
                    // With its call written as text, a `tool` message would answer nothing, which
                    // servers refuse.
                    messages.push(message(
                        "user",
                        Json::of(&results.collect::<Vec<_>>().join("\n")),
                    ));
                }
                [first, ..] if first.role == Role::System => {
                    let content = Json::of(&texts.collect::<Vec<_>>().join("\n\n"));
                    messages.push(
                        first
                            .json
                            .with("role", Json::of("system"))
                            .with("content", content),
                    );
                }
                // The demand joins the last user message, where it costs the cache least and a
                // small model heeds it most.
                [first] if first.json.get(DEMAND).is_some() => {
                    if let Some(last) = messages
                        .iter_mut()
                        .rfind(|it| it.get("role").is_some_and(|role| role.is("user")))
                    {
                        *last = with_paragraph(last, Json::of(&texts.collect::<String>()));
                    }
                }
                _ => messages.extend(run.iter().map(|entry| flatten_message(entry))),
            }
        }
        messages
    }
}

/// Strict templates take one system message, and then only user and assistant in turn.
fn alternating(messages: &[Json]) -> Vec<Json> {
    let is = |message: &Json, role| message.get("role").is_some_and(|it| it.is(role));
    let mut turns = Vec::with_capacity(messages.len());
    for (position, message) in messages.iter().enumerate() {
        turns.push(if position > 0 && is(message, "system") {
            message.with("role", Json::of("user"))
        } else {
            message.clone()
        });
    }
    let first = usize::from(turns.first().is_some_and(|it| is(it, "system")));
    if turns.get(first).is_some_and(|it| is(it, "assistant")) {
        turns.insert(first, message("user", Json::of(BEFORE_GREETING)));
    }
    let runs = turns.chunk_by(|a, b| a.get("role") == b.get("role"));
    runs.filter_map(joined).collect()
}

/// A tool's result as text. What has no text is never dropped without a trace.
fn result_text(entry: &Entry) -> String {
    let part_text = |part: Json| {
        part.string("text")
            .or_else(|| Some(format!("[{} left out]", part.string("type")?)))
    };
    match &entry.content {
        Some(text) if text.is_string() => text_of(text),
        Some(content) => {
            let parts = content
                .items()
                .map(part_text)
                .collect::<Option<Vec<_>>>()
                .filter(|parts| !parts.is_empty());
            parts.map_or_else(|| content.text().into_owned(), |parts| parts.join("\n"))
        }
        None => String::new(),
    }
}

fn flatten_message(entry: &Entry) -> Json {
    if !entry.calls.is_empty() {
        let text = entry
            .content
            .as_ref()
            .map(text_of)
            .filter(|text| !text.trim().is_empty());
        let calls = entry.calls.iter().map(|call| match call.arguments() {
            // A broken call is shown to the model as it wrote it.
            block if is_block(&call.name, &block) => block,
            arguments => write_call(&call.name, &arguments),
        });
        let content = text.into_iter().chain(calls).collect::<Vec<_>>().join("\n");
        return entry
            .json
            .without("tool_calls")
            .with("content", Json::of(&content));
    }
    match &entry.content {
        // Parts with an image or a sound have no text form; a model that can take them has a
        // template for parts.
        Some(parts) if parts.is_array() && parts.items().all(|part| part.get("text").is_some()) => {
            entry.json.with("content", Json::of(&text_of(parts)))
        }
        _ => entry.json.clone(),
    }
}

fn with_paragraph(message: &Json, text: Json) -> Json {
    let mut history = History::read(crate::Api::Chat, Some(&Json::array([message])), None);
    history.append_string(0, text);
    history
        .entries()
        .first()
        .map_or_else(|| message.clone(), |entry| entry.json.clone())
}

/// What `tool_choice` asks for, in words, as a history entry. It is kept with the hidden rounds and
/// so replayed later.
pub(crate) fn demand(request: &Request) -> Option<Json> {
    let count = if request.allows_parallel_calls() {
        "a"
    } else {
        "exactly one"
    };
    let text = match request.tool_choice() {
        ToolChoice::Auto | ToolChoice::None => return None,
        ToolChoice::Required => format!("You must answer with {count} <tool_call>."),
        ToolChoice::Among {
            names,
            required: true,
        } => {
            format!(
                "You must answer with {count} <tool_call> to {}.",
                names.join(" or ")
            )
        }
        ToolChoice::Among {
            names,
            required: false,
        } => format!("Call no tool other than {}.", names.join(" or ")),
    };
    Some(message("user", Json::of(&text)).with(DEMAND, Json::of(&true)))
}
