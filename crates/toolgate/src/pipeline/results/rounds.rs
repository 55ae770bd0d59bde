//! The hidden rounds of a history whose results may be cleared.

use std::sync::Arc;

use toolgate_wire::{Call, Hidden, Json};

use crate::{
    pipeline::{
        Plan,
        own_tools::{self, OwnTool},
    },
    store::HiddenRounds,
};

const LONG_ROUNDS_BYTES: usize = 3000;
const CLEARED: &str = "[Cleared. Ask again if you need it.]";

/// The name of `read_result`, if the model has it.
pub(super) fn reader(plan: &Plan) -> Option<String> {
    let tools = plan.tools.as_ref().filter(|tools| tools.reads_results)?;
    Some(OwnTool::Read.name(tools.catalogue()))
}

/// Gives `read_result`'s rounds their answers, which are not stored. Before a boundary they go
/// with the results, and other rounds lose their reasoning as the client's replies do.
pub(super) fn complete(plan: &mut Plan) {
    let Some(reader) = reader(plan) else {
        return;
    };
    let (api, boundary) = (
        plan.request().api(),
        plan.results.boundary.unwrap_or_default(),
    );
    let mut completed = Vec::new();
    for (entry, rounds) in &plan.hidden {
        let replies = &plan.client.outline.replies;
        let reply = replies.partition_point(|it| it.entry < *entry);
        let only_reads = rounds.hidden.calls_only(api, &reader);
        let is_cut = boundary.is_fit && reply < boundary.replies;
        let mut hidden = if reply < boundary.cleared && only_reads {
            continue;
        } else if reply < boundary.cleared {
            // A long definition would take its part of a full window for good.
            let is_long = boundary.is_fit && rounds.hidden.size() > LONG_ROUNDS_BYTES;
            let goes = |call: &Call| is_long || call.name == reader;
            (rounds.hidden).with_answers(api, |call| goes(call).then(|| CLEARED.to_owned()))
        } else if is_cut {
            // The model has acted on what it read, unless it asked for that beside other calls.
            let unseen = only_reads.then(|| rounds.hidden.asides());
            let part_bytes = boundary.most_bytes.or(rounds.part_bytes);
            with_reads(plan, unseen.as_ref().unwrap_or(&rounds.hidden), part_bytes)
        } else {
            with_reads(plan, &rounds.hidden, rounds.part_bytes)
        };
        if reply < boundary.unreasoned {
            hidden = hidden.without_signed_reasoning(api);
        }
        let rounds = HiddenRounds {
            hidden,
            ..HiddenRounds::clone(rounds)
        };
        completed.push((*entry, Arc::new(rounds)));
    }
    plan.hidden = completed;
}

/// `hidden` with the answer to each call to `read_result`. Where room is short, a later part of a
/// result takes the place of an earlier one, which would otherwise shrink with every round.
pub(super) fn with_reads(plan: &Plan, hidden: &Hidden, part_bytes: Option<usize>) -> Hidden {
    let (history, reader) = (&plan.client.history, reader(plan));
    let is_read = |call: &Call| reader.as_ref() == Some(&call.name);
    let id_in = |call: &Call| Json::parse(call.arguments()).ok()?.string("id");
    hidden.with_answers_knowing(plan.request().api(), |call, later| {
        let is_read_on = || {
            later
                .iter()
                .any(|it| is_read(it) && id_in(it) == id_in(call))
        };
        is_read(call).then(|| match part_bytes.is_some() && is_read_on() {
            true => CLEARED.to_owned(),
            false => own_tools::read_result(history, &call.arguments(), part_bytes),
        })
    })
}
