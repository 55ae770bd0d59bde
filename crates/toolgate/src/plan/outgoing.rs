//! Writes the request that goes upstream.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use toolgate_config::ToolFormat;
use toolgate_wire::{Call, Hidden, History, Json, Placement, Request, TextFormat};

use super::{
    Form, Listing, Plan, StageSavings, Tools,
    offer::{Place, Reason},
};
use crate::{catalog::tokens, disclosure};

/// A request body, and what became of the tools in it.
pub struct Outgoing {
    pub body: Bytes,
    pub tally: Option<Tally>,
}

/// Tools and tool tokens, as sent and as received. Late tools and our own count as sent tokens.
#[derive(Clone)]
pub struct Tally {
    pub tools_sent: usize,
    pub tools_received: usize,
    pub tokens_sent: u32,
    pub tokens_received: u32,
    pub stages: StageSavings,
    pub listing: Arc<Listing>,
}

impl Plan {
    /// The request for the next round, after the hidden `rounds` so far.
    pub fn outgoing(&self, rounds: &Hidden) -> Outgoing {
        let (mut request, mut history) = (self.request.clone(), self.history.clone());
        history.rewrite_calls(|call| self.for_upstream(call));
        let tally = self.tools.as_ref().map(|tools| {
            let listing = tools.listing(&self.conversation.sent_last);
            let tokens_sent = listing
                .tokens
                .saturating_add(self.describe_late_tools(tools, &mut history));
            Tally {
                tools_sent: tools
                    .offer
                    .offered()
                    .filter(|(_, slot)| slot.place != Place::Found)
                    .count(),
                tools_received: tools.offer.slots.len(),
                tokens_sent,
                tokens_received: tools.compiled.catalog.tokens,
                stages: tools.savings(&listing, tokens_sent),
                listing,
            }
        });
        // From the last to the first, so that the entries of earlier replies keep their places.
        for (entry, exchange) in self.exchanges.iter().rev() {
            history.restore(*entry, &exchange.hidden);
        }
        self.continue_stored(&mut request, &mut history, rounds);
        history.append_rounds(rounds);

        let form = tally.as_ref().map(|tally| &tally.listing.form);
        if let Some(Form::Native(tools)) = form {
            request.set_tools(tools.clone());
        }
        match self.text_format() {
            Some(format) => format.apply(
                &mut request,
                &history,
                if let Some(Form::Text(lines)) = form {
                    lines
                } else {
                    &[]
                },
            ),
            None => request.set_history(&history),
        }
        if self.conversation.drops_reasoning {
            request.drop_unbound_reasoning();
        }
        request.fill_in(&self.group.sampling);
        Outgoing {
            body: request.to_bytes(),
            tally,
        }
    }

    fn text_format(&self) -> Option<TextFormat> {
        let placement = match self.group.tool_format {
            ToolFormat::Native => return None,
            ToolFormat::XmlTools => Placement::XmlTools,
            ToolFormat::Prompt => Placement::Prompt,
        };
        // Tools that could not be compiled go as they came, natively.
        let has_lost_tools = self.tools.is_none() && self.request.tools().is_some();
        (!has_lost_tools).then_some(TextFormat {
            placement,
            wrap_results: self.group.wrap_tool_results,
        })
    }

    /// A call of the history as the upstream should see it, if that differs from how the client has it.
    fn for_upstream(&self, call: &Call) -> Option<Call> {
        let plain = call.without_annotation();
        let wrapped = self.tools.as_ref().and_then(|tools| {
            let catalog = &tools.compiled.catalog;
            catalog
                .position(&call.name)
                .filter(|&tool| tools.is_wrapped(tool))?;
            let arguments = call.arguments();
            let arguments = Json::parse(arguments.clone()).unwrap_or_else(|_| Json::of(&arguments));
            let wrapper = Json::object([("name", Json::of(&call.name)), ("arguments", arguments)]);
            Some(plain.as_ref().unwrap_or(call).redirected(
                None,
                &disclosure::call_tool_name(catalog),
                &wrapper,
            ))
        });
        wrapped.or(plain)
    }

    /// Appends each turn's late tools to its user message, and returns their tokens.
    fn describe_late_tools(&self, tools: &Tools, history: &mut History) -> u32 {
        if tools.offer.is_whole || tools.delivery.defers {
            return 0;
        }
        let mut by_turn: BTreeMap<usize, Vec<&(String, u32)>> = BTreeMap::new();
        for &tool in &tools.compiled.order {
            let late = tools
                .offer
                .slots
                .get(tool)
                .filter(|slot| slot.place == Place::Late && slot.reason != Reason::Duplicate);
            if let Some((slot, entry)) = late.zip(tools.compiled.tools.get(tool)) {
                by_turn
                    .entry(slot.turn)
                    .or_default()
                    .push(entry.shrunk.signature());
            }
        }
        if by_turn.is_empty() {
            return 0;
        }
        let heading = disclosure::late_heading(&tools.compiled.catalog, tools.delivery.is_text);
        let (heading_tokens, mut total) = (tokens(&heading), 0_u32);
        for (turn, lines) in by_turn {
            total = lines
                .iter()
                .fold(total.saturating_add(heading_tokens), |sum, line| {
                    sum.saturating_add(line.1)
                });
            if let Some(entry) = self.outline.turns.get(turn).and_then(|turn| turn.entry) {
                let text: Vec<&str> = [heading.as_str()]
                    .into_iter()
                    .chain(lines.iter().map(|line| line.0.as_str()))
                    .collect();
                history.append_text(entry, &text.join("\n"));
            }
        }
        total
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
