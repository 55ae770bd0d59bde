//! Writes the request that goes upstream.

use bytes::Bytes;
use toolgate_config::ToolFormat;
use toolgate_wire::{Call, Hidden, History, Json, Placement, Request, TextFormat};

use super::{Plan, Quirk, call_tool_name, listing::Form};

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
            Form::Text(lines) => Some(Json::of(lines)),
            Form::Unchanged => self.request().tools().cloned(),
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
        for (turn, text) in self.tally.iter().flat_map(|tally| &tally.late) {
            if let Some(entry) = self.client.outline.turns[*turn].entry {
                history.append_text(entry, text);
            }
        }
        // From the last to the first, so that the entries of earlier replies keep their places.
        for (entry, earlier) in self.hidden.iter().rev() {
            history.restore(*entry, &earlier.hidden);
        }
        self.continue_stored(&mut request, &mut history, rounds);
        history.append_rounds(rounds);

        if let Form::Native(tools) = self.form() {
            request.set_tools(tools.clone());
        }
        match (self.text_format(), self.form()) {
            (Some(format), Form::Text(lines)) => format.apply(&mut request, &history, lines),
            (Some(format), _) => format.apply(&mut request, &history, &[]),
            (None, _) => request.set_history(&history),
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
        let has_lost_tools = self.tools.is_none() && self.request().tools().is_some();
        (!has_lost_tools).then_some(TextFormat {
            placement,
            wrap_results: self.group().wrap_tool_results,
        })
    }

    /// A call of the history as the upstream should see it, if that differs from how the client has it.
    fn for_upstream(&self, call: &Call) -> Option<Call> {
        let plain = call.without_annotation();
        self.wrapped(plain.as_ref().unwrap_or(call)).or(plain)
    }

    /// The call as one to `call_tool`, if that is how the model made it.
    fn wrapped(&self, call: &Call) -> Option<Call> {
        let tools = self.tools.as_ref()?;
        if !tools.is_wrapped(tools.catalogue().position(&call.name)?) {
            return None;
        }
        let arguments = call.arguments();
        let arguments = match Json::parse(arguments.clone()) {
            Ok(object) if !self.has_quirk(Quirk::NoOpenObjects) => object,
            _ => Json::of(&arguments),
        };
        let wrapper = Json::object([("name", Json::of(&call.name)), ("arguments", arguments)]);
        Some(call.redirected(None, &call_tool_name(tools.catalogue()), &wrapper))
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
