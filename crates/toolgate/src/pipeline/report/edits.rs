//! What a plan did to its prompt, and what it left undone, as the bill needs to know.

use toolgate_bill::{Edits, Untried};
use toolgate_config::{Level, ToolFormat};

use crate::pipeline::Plan;

pub fn edits(plan: &Plan) -> Edits {
    let is_in_system = plan.group().tool_format == ToolFormat::Prompt;
    let listing = plan.listing.as_ref().filter(|_| is_in_system);
    let saved = plan.results.saved.iter().filter(|(_, tokens)| *tokens > 0);
    // Each stage on results is the lever of the same name.
    let levers = saved.filter_map(|(stage, tokens)| Some((stage.into_str().parse().ok()?, tokens)));
    Edits {
        definitions_in_system: listing.map_or(0, |listing| listing.tokens),
        definitions_in_history: plan.late.tokens,
        results: levers.collect(),
        replays_rounds: !plan.hidden.is_empty(),
    }
}

/// Nothing, unless the plan has the configured level: no other is the user's to raise.
pub fn untried(plan: &Plan, model: &str) -> Untried {
    let group = plan.group();
    if plan.client.level.is_some() || plan.level != group.level(model) {
        return Untried::default();
    }
    let [now, max] = [plan.level, Level::Max].map(|level| group.profile(model, level, false));
    let tally = plan
        .tally
        .as_ref()
        .filter(|_| !plan.conversation.hides_nothing);
    let would_retrieve = now.retrieve.is_none() && max.retrieve.is_some();
    Untried {
        hideable: tally.filter(|_| would_retrieve).map_or(0, |it| it.hideable),
        encoding: max.encodes_results && !now.encodes_results,
        clearing: max.clears_results && !now.clears_results && tally.is_some(),
        markers: !now.places_markers,
    }
}
