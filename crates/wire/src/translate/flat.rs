//! For a Responses upstream that takes only plain functions: the request with flat names, and its
//! reply with the client's own again. All else stays as it was written.

use bytes::Bytes;
use memchr::memmem;

use super::{
    items::{as_function, is_result, restored, search_result},
    names::LeftOut,
    toolbox::Toolbox,
    untranslatable::Untranslatable,
};
use crate::{
    Api, Frame, Json,
    history::message,
    json::members::{items, present, text},
    sse,
};

/// Whether the body of a Responses request defines a namespace.
pub fn has_namespaces(request: &Bytes) -> bool {
    let [tools, input] = Json::unchecked(request.clone()).pick(["tools", "input"]);
    let has_namespace = |tools: &Option<Json>| items(tools).any(|it| it.has_type("namespace"));
    has_namespace(&tools) || items(&input).any(|item| has_namespace(&item.get("tools")))
}

/// The way back from one flattened request.
pub struct Flat {
    toolbox: Toolbox,
    left_out: LeftOut,
    /// The ids of items that are no function calls to the client, and so have no arguments.
    converted: Vec<Option<Json>>,
}

impl Flat {
    /// Flattens the body of a Responses request.
    pub fn request(body: &Bytes) -> (Bytes, Flat) {
        let mut request = Json::unchecked(body.clone()).edit();
        let toolbox = Toolbox::read(Api::Responses, request.get("tools"));
        let mut notes = toolbox.notes();
        let mut flat = Flat {
            left_out: toolbox.left_out().clone(),
            toolbox,
            converted: Vec::new(),
        };
        if let Some(input) = request.get("input").filter(|it| it.is_array()).cloned() {
            let items = input.items().filter_map(|it| flat.item(it, &mut notes));
            request.set("input", Json::array(&items.collect::<Vec<_>>()));
        }
        if !notes.is_empty() {
            let texts = request.get("instructions").into_iter().chain(&notes);
            let texts: Vec<_> = texts.filter_map(Json::as_str).collect();
            request.set("instructions", Json::of(&texts.join("\n\n")));
        }
        if let Some(choice) = request.get("tool_choice").filter(|it| it.is_object()) {
            request.set("tool_choice", flat.choice(choice));
        }
        let as_tool = |function: &Json| {
            let strict = function.get("strict").unwrap_or(Json::literal("false"));
            function
                .with("type", Json::of("function"))
                .with("strict", strict)
        };
        let tools: Vec<Json> = flat.toolbox.functions().map(as_tool).collect();
        if !tools.is_empty() {
            request.set("tools", Json::array(&tools));
        } else if request.remove("tools").is_some() {
            request.remove("tool_choice");
        }
        (request.to_json().bytes().clone(), flat)
    }

    /// Refuses a request with this `tool_choice` if none of its tools is left.
    pub fn check_runnable(&self, choice: Option<&Json>) -> Result<(), Untranslatable> {
        self.toolbox.check_runnable(choice)
    }

    /// The kinds of tools that the model will not see.
    pub fn left_out(&self) -> &[String] {
        &self.left_out.0
    }

    fn item(&mut self, item: Json, notes: &mut Vec<Json>) -> Option<Json> {
        let [kind, call_id, tools] = item.pick(["type", "call_id", "tools"]);
        let kind = text(&kind);
        if let Some((name, arguments)) = as_function(&kind, &item, &self.toolbox) {
            return Some(present([
                ("type", Some(Json::of("function_call"))),
                ("call_id", call_id),
                ("name", Some(Json::of(&name))),
                ("arguments", Some(arguments)),
            ]));
        }
        let output = match &*kind {
            "additional_tools" => {
                notes.extend(self.toolbox.define(items(&tools), &mut self.left_out).notes);
                return None;
            }
            "tool_search_output" => {
                let found = self.toolbox.define(items(&tools), &mut self.left_out);
                let result = search_result(&found.flat_names, &found.notes);
                if call_id.is_none() {
                    return Some(message("user", result));
                }
                result
            }
            "function_call_output" => return Some(item.without("namespace")),
            "custom_tool_call_output" => item.get("output").unwrap_or(Json::of("")),
            other if is_result(other) => {
                let output = item.get("output").unwrap_or(Json::of(""));
                Json::of(&output.as_str().unwrap_or_else(|| output.text()))
            }
            _ => return Some(item),
        };
        Some(present([
            ("type", Some(Json::of("function_call_output"))),
            ("call_id", call_id),
            ("output", Some(output)),
        ]))
    }

    fn choice(&self, choice: &Json) -> Json {
        let naming = |tool: &Json| {
            let [namespace, name, kind] = tool.pick(["namespace", "name", "type"]);
            let name = self
                .toolbox
                .flat_name(&text(&namespace), &text(&name.or(kind)));
            Json::object([("type", Json::of("function")), ("name", Json::of(&name))])
        };
        match choice.get("tools") {
            Some(tools) => {
                let tools: Vec<Json> = tools.items().map(|tool| naming(&tool)).collect();
                choice.with("tools", Json::array(&tools))
            }
            None => naming(choice),
        }
    }

    /// A whole reply with the client's names.
    pub fn body(&self, body: Bytes) -> Bytes {
        match Json::parse(body.clone()) {
            Ok(response) if response.get("output").is_some() => {
                self.response(&response).bytes().clone()
            }
            _ => body,
        }
    }

    /// An event with the client's names.
    pub fn event(&mut self, event: Frame) -> Frame {
        const MAX_CALLS: usize = 4096;
        let has = |word: &str| memmem::find(&event.raw, word.as_bytes()).is_some();
        let may_change = has("function_call") || has(r#""tools""#);
        let Some(Ok(data)) = event.data().filter(|_| may_change).map(Json::parse) else {
            return event;
        };
        let [kind, item, response, item_id, name] =
            data.pick(["type", "item", "response", "item_id", "name"]);
        let kind = text(&kind);
        let data = if let Some(item) = item.filter(|item| item.has_type("function_call")) {
            let item = restored(&item, &self.toolbox);
            if !item.has_type("function_call") && self.converted.len() < MAX_CALLS {
                self.converted.push(item.get("id").map(|id| id.detached()));
            }
            data.with("item", item)
        } else if let Some(response) = response {
            data.with("response", self.response(&response))
        } else if !kind.starts_with("response.function_call_arguments") {
            return event;
        } else if self.converted.contains(&item_id) {
            // An event that says nothing keeps its place in the sequence.
            let number = ("sequence_number", data.get("sequence_number"));
            present([("type", Some(Json::of("keepalive"))), number])
        } else if let Some(tool) = name.and_then(|it| self.toolbox.called(&it.as_str()?)) {
            data.with("name", Json::of(&tool.name))
        } else {
            return event;
        };
        let mut raw = Vec::new();
        sse::write_typed(&mut raw, &data);
        Frame { raw: raw.into() }
    }

    fn response(&self, response: &Json) -> Json {
        let mut response = response.edit();
        if let Some(output) = response.get("output").filter(|it| it.is_array()) {
            let restore = |item: Json| {
                if item.has_type("function_call") {
                    restored(&item, &self.toolbox)
                } else {
                    item
                }
            };
            let output: Vec<Json> = output.items().map(restore).collect();
            response.set("output", Json::array(&output));
        }
        if response.get("tools").is_some() {
            response.set("tools", self.toolbox.source().clone());
        }
        response.to_json()
    }
}
