//! Shadow mode and holdouts: which requests go upstream untouched, and what stands in for them.

use toolgate_bill::holdout::Holdout;
use toolgate_config::Level;
use toolgate_wire::{Hidden, Json};

use super::{
    ClientRequest, Place, Plan, Replied,
    conversation::{ConversationKey, commit},
    own_tools::OwnTool,
};
use crate::store::{Commit, Recalled, short_hash};

/// The same request as one of another caller, whose conversations are planned and never sent.
pub fn in_shadow(client: &ClientRequest) -> ClientRequest {
    let identity = client.key.identity.shadow();
    ClientRequest {
        key: ConversationKey::new(identity, &client.request, &client.history, &client.outline),
        ..client.clone()
    }
}

/// Its place in the group's holdout, unless it began before there was one or has its own level.
pub fn holdout(client: &ClientRequest, recalled: &Recalled) -> Option<Holdout> {
    let share = client.group.holdout();
    if share == 0.0 || client.level.is_some() || client.catalogue.is_none() {
        return None;
    }
    let known = recalled.branches.last();
    let conversation = known.map_or(short_hash(&client.key.opening.0), |known| known.id);
    let is_held_out = conversation as f64 <= share * u64::MAX as f64;
    let has_other_side = known.is_some() && began_untouched(client, recalled) != is_held_out;
    (!has_other_side).then_some(Holdout {
        conversation,
        is_held_out,
        is_first: client.outline.reply_count == 0 && !client.request.has_stored_history(),
    })
}

/// Whether its conversation began in shadow mode or held out, and so goes on untouched. One
/// whose level a header asked for is filed apart, and cannot be recalled without the header.
pub fn began_untouched(client: &ClientRequest, recalled: &Recalled) -> bool {
    let Some(known) = recalled.branches.last() else {
        return false;
    };
    let is_off = known
        .profile
        .as_ref()
        .is_some_and(|it| it.level == Level::Off);
    is_off && known.is_level_requested && client.level.is_none()
}

/// The tools in `reply` that a model would have had to search for under this plan.
pub fn hidden_among_calls(plan: &Plan, reply: &Replied) -> Vec<usize> {
    let Some(tools) = &plan.tools else {
        return Vec::new();
    };
    let names = reply.calls.iter().map(|call| &call.name);
    let called = names.filter_map(|name| tools.catalogue().position(name));
    called
        .filter(|&tool| tools.offer.place(tool) == Place::Hidden)
        .collect()
}

/// The changes to the state if this plan had been sent, and had led to `reply` by way of a
/// search for each hidden tool.
pub fn commit_in_shadow(plan: &Plan, reply: &Replied) -> Commit {
    let mut found = hidden_among_calls(plan, reply);
    found.sort_unstable();
    found.dedup();
    let mut hidden = Hidden::default();
    match (&plan.tools, reply.calls.first()) {
        (Some(tools), Some(call)) if tools.searches() && !found.is_empty() => {
            let catalogue = tools.catalogue();
            let name = OwnTool::Find.name(catalogue);
            let search = call.redirected(None, &name, &Json::literal("{}"));
            let definitions = found
                .iter()
                .map(|&tool| &catalogue.tools[tool].definition.raw);
            hidden.push_aside(0, &search, &Json::array(definitions).text());
        }
        _ => {}
    }
    commit(
        plan,
        Some(&Replied {
            id: reply.id.clone(),
            calls: reply.calls.clone(),
            text: reply.text.clone(),
            last_words: reply.last_words.clone(),
            hidden,
            found,
            ..Replied::default()
        }),
    )
}
