//! The hidden rounds of a history whose results may be cleared.

use std::sync::Arc;

use crate::{
    pipeline::{
        Plan,
        own_tools::{self, OwnTool},
    },
    store::{Boundary, HiddenRounds},
};

/// The name of `read_result`, if the model has it.
pub(super) fn reader(plan: &Plan) -> Option<String> {
    let tools = plan.tools.as_ref().filter(|tools| tools.reads_results)?;
    Some(OwnTool::Read.name(tools.catalogue()))
}

/// Gives `read_result`'s rounds their answers, which are not stored. Before a boundary they go
/// with the results, and other rounds lose their reasoning as the client's replies do.
pub(super) fn complete(plan: &mut Plan, boundary: Option<Boundary>) {
    let Some(reader) = reader(plan) else {
        return;
    };
    let (client, boundary) = (&plan.client, boundary.unwrap_or_default());
    let api = client.request.api();
    let reply_at = |entry: usize| {
        client
            .outline
            .replies
            .partition_point(|it| it.entry < entry)
    };
    plan.hidden.retain(|(entry, rounds)| {
        reply_at(*entry) >= boundary.cleared || !rounds.hidden.calls_only(api, &reader)
    });
    for (entry, rounds) in &mut plan.hidden {
        let mut hidden = rounds.hidden.with_answers(api, |call| {
            let is_read = call.name == reader;
            is_read.then(|| own_tools::read_result(&client.history, &call.arguments()))
        });
        if reply_at(*entry) < boundary.unreasoned {
            hidden = hidden.without_signed_reasoning(api);
        }
        *rounds = Arc::new(HiddenRounds {
            hidden,
            ..HiddenRounds::clone(rounds)
        });
    }
}
