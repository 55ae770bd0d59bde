//! Writes the request that goes upstream.

use bytes::Bytes;
use toolgate_config::ToolFormat;
use toolgate_wire::{Api, Call, Hidden, History, Json, Placement, Request, TextFormat};

use super::{Plan, Quirk, Tools, call_tool_name, listing::Form, results};

impl Plan {
    /// The body of the next round, after the hidden `rounds` so far.
    pub fn body(&self, rounds: &Hidden) -> Bytes {
        let mut request = self.outgoing(rounds);
        request.fill_in(&self.group().sampling);
        request.to_bytes()
    }

    /// The body for a route that counts tokens, which takes no sampling fields.
    pub fn body_to_count(&self) -> Bytes {
        self.outgoing(&Hidden::default()).to_bytes()
    }

    /// The `tools` that go upstream; for a text format, its lines as an array.
    pub fn tools_sent(&self) -> Json {
        let tools = match self.form() {
            Form::Native(tools) => tools.clone(),
            Form::Text(lines) => Some(lines.array().clone()),
            Form::Unchanged => self.request().catalogue().cloned(),
        };
        tools.unwrap_or(Json::literal("[]"))
    }

    fn form(&self) -> &Form {
        self.tally
            .as_ref()
            .map_or(&Form::Unchanged, |tally| &tally.listing.form)
    }

    fn outgoing(&self, rounds: &Hidden) -> Request {
        let (mut request, mut history) = (self.request().clone(), self.client.history.clone());
        history.rewrite_calls(|call| self.for_upstream(call));
        if let Some(tools) = &self.tools {
            results::minify(tools, &mut history);
        }
        self.compress_tools_in(&mut history);
        self.restore(&mut history);
        self.continue_stored(&mut request, &mut history, rounds);
        history.append_rounds(&self.deliverable(rounds));

        match (self.text_format(), self.form()) {
            (Some(format), Form::Text(lines)) => format.apply_lines(&mut request, &history, lines),
            (Some(format), _) => format.apply(&mut request, &history, &[]),
            (None, _) => request.set_history(&history),
        }
        if let Form::Native(tools) = self.form() {
            request.set_catalogue(tools.clone());
        }
        if let Some(tools) = &self.tools {
            tools.spell_out_changes(&mut request);
        }
        self.allow_for_quirks(&mut request);
        if self.drops_reasoning() {
            request.drop_unbound_reasoning();
        }
        request
    }

    fn text_format(&self) -> Option<TextFormat> {
        let placement = match self.group().tool_format {
            ToolFormat::Native => return None,
            ToolFormat::XmlTools => Placement::XmlTools,
            ToolFormat::Prompt => Placement::Prompt,
        };
        // Tools that could not be compiled go as they came, natively.
        let has_lost_tools = self.tools.is_none() && self.request().catalogue().is_some();
        (!has_lost_tools).then_some(TextFormat {
            placement,
            wrap_results: self.group().wrap_tool_results,
        })
    }

    /// A call of the history as the upstream should see it, if that differs from how the client has it.
    fn for_upstream(&self, call: &Call) -> Option<Call> {
        let plain = call.without_annotation();
        self.as_made(plain.as_ref().unwrap_or(call)).or(plain)
    }

    /// The call as the model made it, if that was not to a listed tool.
    fn as_made(&self, call: &Call) -> Option<Call> {
        let tools = self.tools.as_ref()?;
        let tool = tools.catalogue().position(&call.name)?;
        if tools.defined_in_history(&call.name).is_some() {
            return None;
        }
        if tools.is_wrapped(tool) {
            return Some(self.wrapped(tools, call));
        }
        // OpenAI wants a function that it got late called in a namespace of its own name.
        let came_late = self.defining_tools().is_some() && !tools.is_native(tool);
        let has_namespace = tools.catalogue().tools[tool].definition.namespace.is_some();
        if !came_late || has_namespace || self.request().api() != Api::Responses {
            return None;
        }
        let arguments = Json::parse(call.arguments()).ok()?;
        Some(call.redirected(Some(&call.name), &call.name, &arguments))
    }

    fn wrapped(&self, tools: &Tools, call: &Call) -> Call {
        let arguments = call.arguments();
        let arguments = match Json::parse(arguments.clone()) {
            Ok(object) if !self.has_quirk(Quirk::NoOpenObjects) => object,
            _ => Json::of(&arguments),
        };
        let wrapper = Json::object([("name", Json::of(&call.name)), ("arguments", arguments)]);
        let name = call_tool_name(tools.catalogue());
        let namespace = self.request().catalogue_entry().map(|_| name.as_str());
        call.redirected(namespace, &name, &wrapper)
    }

    /// Picks up where the provider's stored history really ends, which may be after rounds that the client never saw.
    fn continue_stored(&self, request: &mut Request, history: &mut History, rounds: &Hidden) {
        if request.stored_conversation().is_some() && !rounds.is_empty() {
            return history.clear();
        }
        let Some(past) = &self.conversation.past else {
            return;
        };
        history.prepend_answers(&past.open_answers);
        if let Some(id) = past
            .upstream_id
            .as_ref()
            .filter(|_| request.previous_response().is_some())
        {
            request.set_previous_response(id);
        }
    }
}
