//! The prune stage: removes the tools that a conversation has not used, when that is worth a broken cache.

use std::{sync::Arc, time::Duration};

use toolgate_config::{Capabilities, Disclosure};

use super::{
    offer::{Offer, Place, Reason},
    outline::Outline,
};
use crate::{
    catalog::Compiled,
    state::{Conversation, Pruning},
};

/// A rough size of a token, for a history that is too long to count on every request.
const BYTES_PER_TOKEN: usize = 4;

/// The pruning that this history has been through, with the last turn that it covered.
pub(super) fn standing(
    conversation: &Conversation,
    outline: &Outline,
) -> Option<(usize, Arc<Pruning>)> {
    let pruning = conversation
        .pruning
        .as_ref()
        .filter(|pruning| pruning.replies <= outline.reply_count)?;
    Some((
        outline
            .turns
            .iter()
            .position(|turn| turn.anchor == pruning.turn)?,
        pruning.clone(),
    ))
}

fn unused(
    compiled: &Compiled,
    offer: &Offer,
    survivors: &[String],
    through_turn: usize,
) -> Vec<usize> {
    let Some(settings) = &compiled.profile.prune else {
        return Vec::new();
    };
    let is_unused = |tool: usize| {
        compiled.get(tool).is_some_and(|(original, entry)| {
            let is_protected =
                entry.is_fixed || entry.is_core || settings.always_include.matches(original.name());
            !is_protected && !survivors.iter().any(|name| name == original.name())
        })
    };
    let covered = offer
        .offered()
        .filter(|(_, slot)| slot.turn <= through_turn && slot.place != Place::Found);
    covered
        .map(|(tool, _)| tool)
        .filter(|&tool| is_unused(tool))
        .collect()
}

pub(super) fn apply(
    compiled: &Compiled,
    offer: &mut Offer,
    survivors: &[String],
    through_turn: usize,
) {
    for tool in unused(compiled, offer, survivors, through_turn) {
        offer.hide(tool, Reason::Pruned);
    }
}

/// Prunes now if it is due and pays, and says whether it did. A turn that has no reply yet keeps its new tools.
pub(super) fn consider(
    compiled: &Compiled,
    outline: &Outline,
    history_bytes: usize,
    idle: Option<Duration>,
    conversation: &mut Conversation,
    offer: &mut Offer,
) -> bool {
    let (Some(settings), Some(turn)) = (&compiled.profile.prune, outline.last_answered) else {
        return false;
    };
    let since = standing(conversation, outline).map_or(0, |(_, pruning)| pruning.replies);
    if outline.reply_count - since < settings.min_requests as usize {
        return false;
    }
    let survivors: Vec<String> = outline
        .called
        .iter()
        .map(|(_, name)| name.clone())
        .collect();
    let unused = unused(compiled, offer, &survivors, turn);
    let cost = |tool: usize| {
        let Some(entry) = compiled.tools.get(tool) else {
            return 0.0;
        };
        f64::from(if offer.place(tool) == Place::Late {
            entry.shrunk.signature().1
        } else {
            entry.shrunk.tokens
        })
    };
    let own_tools = compiled
        .finder
        .as_ref()
        .filter(|_| compiled.profile.disclosure != Disclosure::Off);
    let added = own_tools
        .filter(|_| !offer.holds_back())
        .map_or(0.0, |finder| f64::from(finder.own_tools.tokens()));
    let removed = unused.iter().map(|&tool| cost(tool)).sum::<f64>() - added;
    let prompt = offer.offered().map(|(tool, _)| cost(tool)).sum::<f64>()
        + (history_bytes / BYTES_PER_TOKEN) as f64;
    // What retrieval picked for this conversation it is likely to pick again, and that is then written anew as well.
    let was_retrieved = |tool: &&usize| {
        offer
            .slots
            .get(**tool)
            .is_some_and(|slot| slot.reason == Reason::Retrieved)
    };
    let rewritten = prompt - removed
        + unused
            .iter()
            .filter(was_retrieved)
            .map(|&tool| cost(tool))
            .sum::<f64>();
    if removed <= 0.0
        || !pays(
            &compiled.profile.provider,
            removed,
            rewritten,
            outline.reply_count,
            idle,
        )
    {
        return false;
    }
    unused
        .into_iter()
        .for_each(|tool| offer.hide(tool, Reason::Pruned));
    let turn = outline.turns.get(turn).map_or(0, |turn| turn.anchor);
    conversation.pruning = Some(Arc::new(Pruning {
        turn,
        replies: outline.reply_count,
        survivors,
    }));
    true
}

/// Pruning writes `rewritten` tokens to the cache again once, and saves reading `removed` on every later request. How
/// many follow is unknown, so it has to pay back within half as many as the conversation has had.
fn pays(
    provider: &Capabilities,
    removed: f64,
    rewritten: f64,
    requests: usize,
    idle: Option<Duration>,
) -> bool {
    let has_cache =
        provider.supports_prompt_caching && idle.is_none_or(|idle| idle < provider.cache_ttl);
    let rewriting = (provider.cache_write_price - provider.cache_read_price) * rewritten;
    !has_cache || provider.cache_read_price * removed * requests.div_ceil(2) as f64 >= rewriting
}
