//! The edits that make the upstream's request of the client's, in their order.

use bytes::Bytes;
use toolgate_bill::Prompt;
use toolgate_config::ToolFormat;
use toolgate_wire::{Hidden, History, Placement, Request, TextFormat, ToolLines};

use super::{history, markers, open_models, remedies};
use crate::pipeline::{Plan, catalogue::Form};

/// A request as it goes upstream.
pub struct Outgoing {
    pub body: Bytes,
    pub prompt: Prompt,
}

/// The request of the next round, after the hidden `rounds` so far.
pub fn outgoing(plan: &Plan, rounds: &Hidden) -> Outgoing {
    let mut request = request(plan, rounds);
    // Last, so that they end on what is really sent.
    markers::place(plan.marking, &mut request);
    request.fill_in(&plan.group().sampling);
    if plan.asks_for_usage() {
        request.ask_for_usage();
    }
    let prompt = Prompt::read(&request, plan.tools_block());
    if let Some(tokens) = plan.room_for_reply(&prompt) {
        request.lower_output_limit(tokens.into());
    }
    // It moves no more than a few words, and would have every result counted anew.
    open_models::align(plan, &mut request);
    Outgoing {
        prompt,
        body: request.to_bytes(),
    }
}

/// The prompt of that request.
pub fn prompt(plan: &Plan, rounds: &Hidden) -> Prompt {
    Prompt::read(&request(plan, rounds), plan.tools_block())
}

/// The request for a route that counts tokens, which takes no sampling fields.
pub fn to_count(plan: &Plan) -> Request {
    request(plan, &Hidden::default())
}

fn request(plan: &Plan, rounds: &Hidden) -> Request {
    let (mut request, mut history) = (plan.request().clone(), plan.client.history.clone());

    // 1. Edit entries where they stand, while they have the places that the plan knows.
    for (index, edited) in &plan.results.edits {
        history.put(*index, edited.clone());
    }
    open_models::note_loops(plan, &mut history);
    history.rewrite_calls(|call| history::for_upstream(plan, call));
    history::compress_tool_lists(plan, &mut history);

    // 2. Put back what the client never saw, and add this reply's rounds.
    history::restore(plan, &mut history);
    history::continue_stored(plan, &mut request, &mut history, rounds);
    history.append_rounds(&history::deliverable(plan, rounds));
    history.drop_own_signatures();

    // 3. Write the history before the tools, which may stand in one of its entries.
    write_history(plan, &mut request, &history);
    if let Form::Native(tools) = plan.form() {
        request.set_catalogue(tools.clone());
    }

    // 4. Allow for what the upstream refuses of the request as it now is.
    if let Some(tools) = &plan.tools {
        history::spell_out_tool_changes(tools, &mut request);
    }
    remedies::apply(plan, &mut request);
    if plan.drops_reasoning() {
        request.drop_unbound_reasoning();
    }
    request
}

fn write_history(plan: &Plan, request: &mut Request, history: &History) {
    match (text_format(plan), plan.form()) {
        (Some(format), Form::Text(lines)) => format.apply(request, history, lines),
        (Some(format), _) => format.apply(request, history, &ToolLines::default()),
        (None, _) => request.set_history(history),
    }
}

fn text_format(plan: &Plan) -> Option<TextFormat> {
    let placement = match plan.group().tool_format {
        ToolFormat::Native => return None,
        ToolFormat::XmlTools => Placement::XmlTools,
        ToolFormat::Prompt => Placement::Prompt,
    };
    // Tools that could not be compiled go as they came, natively.
    let has_lost_tools = plan.tools.is_none() && plan.request().catalogue().is_some();
    (!has_lost_tools).then_some(TextFormat {
        placement,
        wrap_results: plan.group().wrap_tool_results,
    })
}
