//! The prune stage: removes the tools that a conversation has not used, when that is worth a
//! broken cache.
//!
//! Removing D tokens saves reading them on each later request, and writes the remaining P again.
//! After n requests it pays if `read × D × n/2 ≥ (write − read) × P`, or if the cache is cold.
//! Retrieved tools count toward P too, since they tend to come back. A conversation with signed
//! reasoning, a stored history or the provider's tool search is never pruned.

use std::{collections::HashSet, sync::Arc};

use toolgate_bill::Part;
use toolgate_config::Disclosure;
use toolgate_wire::Lifetime;

use super::{Draft, Offer, Place, Reason, draft::Progress, offer::Slot};
use crate::{
    pipeline::{CacheBreak, Compiled, Plan, own_tools},
    store::{Delivery, Pruning},
};

/// Prunes if it is due and pays. A turn that has no reply yet keeps its new tools.
pub(super) fn run(draft: &mut Draft) {
    let (plan, compiled) = (&draft.plan, &draft.tools.compiled);
    let outline = &plan.client.outline;
    let (Some(settings), Some(turn)) = (&compiled.profile.prune, outline.last_answered) else {
        return;
    };
    let may_change_prefix = draft.caller.is_some() && plan.conversation.stored_history.is_none();
    // A side request keeps the prefix of the conversation that it is about.
    let is_side_request = draft
        .turns
        .last()
        .is_some_and(|it| it.progress == Progress::Unranked);
    if !draft.may_hide()
        || is_side_request
        || draft.tools.is_cheaper_whole()
        || !may_change_prefix
        || draft.tools.delivery == Delivery::Deferred
    {
        return;
    }
    let since = latest(plan).map_or(0, |(_, pruning)| pruning.replies);
    if outline.reply_count - since < settings.min_requests as usize {
        return;
    }
    let survivors: Vec<String> = outline
        .called
        .iter()
        .map(|(_, name)| name.clone())
        .collect();
    let mut unused = uncalled(compiled, &draft.tools.offer, &survivors);
    unused.retain(|&tool| is_covered(&draft.tools.offer.slots[tool], turn));
    if !pays(draft, &unused) {
        return;
    }
    let pruning = Pruning {
        turn: outline.turns[turn].turn_hash,
        replies: outline.reply_count,
        survivors,
    };
    let names: HashSet<&str> = unused.iter().map(|&tool| compiled.name(tool)).collect();
    let found = &mut draft.plan.conversation.found;
    found.retain(|name| !names.contains(name.as_str()));
    apply(compiled, &mut draft.tools.offer, &pruning.survivors, turn);
    draft.plan.conversation.pruning = Some(Arc::new(pruning));
    draft.plan.cache_breaks.push(CacheBreak::Prune);
}

/// The pruning that this history has been through, with the last turn that it covered.
pub(super) fn latest(plan: &Plan) -> Option<(usize, Arc<Pruning>)> {
    let (outline, pruning) = (&plan.client.outline, plan.conversation.pruning.clone()?);
    let turn = outline
        .turns
        .iter()
        .position(|turn| turn.turn_hash == pruning.turn)?;
    (pruning.replies <= outline.reply_count).then_some((turn, pruning))
}

/// Takes out what the turns through `last_turn` offered of the tools that were not called.
pub(super) fn apply(
    compiled: &Compiled,
    offer: &mut Offer,
    survivors: &[String],
    last_turn: usize,
) {
    for tool in uncalled(compiled, offer, survivors) {
        let slot = &mut offer.slots[tool];
        slot.short_line.take_if(|line| line.turn() <= last_turn);
        if is_covered(slot, last_turn) {
            offer.hide(tool, Reason::Pruned);
        }
    }
}

fn is_covered(slot: &Slot, last_turn: usize) -> bool {
    slot.turn <= last_turn && slot.place != Place::Found
}

/// The offered tools that pruning may remove.
fn uncalled(compiled: &Compiled, offer: &Offer, survivors: &[String]) -> Vec<usize> {
    let Some(settings) = &compiled.profile.prune else {
        return Vec::new();
    };
    let survivors: HashSet<&str> = survivors.iter().map(String::as_str).collect();
    let may_go = |&tool: &usize| {
        let (name, entry) = (compiled.name(tool), &compiled.tools[tool]);
        let is_protected = entry.is_fixed || entry.is_core || settings.always_include.matches(name);
        !is_protected && !survivors.contains(name)
    };
    offer
        .offered()
        .map(|(tool, _)| tool)
        .filter(may_go)
        .collect()
}

/// Pruning writes the rest of the prompt to the cache again once, and saves reading `unused` on
/// every later request. How many follow is unknown, so it has to pay back within half as many as
/// the conversation has had.
fn pays(draft: &Draft, unused: &[usize]) -> bool {
    let (tools, plan) = (&draft.tools, &draft.plan);
    let (compiled, offer) = (&tools.compiled, &tools.offer);
    let cost = |tool: usize| {
        let shrunk = &compiled.tools[tool].shrunk;
        f64::from(match offer.place(tool) {
            Place::Late => shrunk.signature().1,
            Place::Short => shrunk.short().1,
            _ => shrunk.tokens,
        })
    };
    let mut removed: f64 = unused.iter().copied().map(cost).sum();
    let adds_own_tools = compiled.profile.disclosure != Disclosure::Off && !offer.holds_back();
    if adds_own_tools {
        removed -= f64::from(own_tools::tokens_to_hide(compiled));
    }
    let prompt = &plan.client_prompt;
    let mut rewritten = f64::from(prompt.tokens() - prompt.tokens_in(Part::Tools)) - removed;
    rewritten += offer.offered().map(|(tool, _)| cost(tool)).sum::<f64>();
    for &tool in unused {
        // What retrieval picked once it is likely to pick again, and that is then written anew too.
        if offer.slots[tool].reason == Reason::Retrieved {
            rewritten += cost(tool);
        }
    }
    let marker = plan.marking.lifetime.or(prompt.last_marker());
    let (read, write) = (
        plan.rates.cache_read,
        plan.rates.write(marker.unwrap_or(Lifetime::Usual)),
    );
    let saving = read * removed * plan.client.outline.reply_count.div_ceil(2) as f64;
    let rewriting = (write - read) * rewritten;
    removed > 0.0 && (plan.is_cold || saving >= rewriting)
}
