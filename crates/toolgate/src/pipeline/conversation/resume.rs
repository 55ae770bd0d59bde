//! Takes up a request's conversation: the branch that it continues, and the facts on its path.

use std::{collections::HashMap, sync::Arc};

use super::outline::{Fit, Outline};
use crate::pipeline::ClientRequest;
use crate::store::{
    Bookmark, Conversation, HiddenRounds, Mark, Past, Position, Recalled, short_hash,
};

/// The conversation so far. Where the provider stores the history, the outline is completed with
/// it.
pub fn resume(client: &mut ClientRequest, recalled: &Recalled) -> Conversation {
    let is_stored = client.request.has_stored_history();
    let trail = if is_stored {
        stored_trail(recalled)
    } else {
        Some(client.outline.trail.clone())
    };
    let known = trail
        .as_ref()
        .and_then(|trail| closest(client, recalled, trail));
    let mut conversation = match known {
        Some(known) => Conversation::clone(known),
        None => Conversation {
            id: short_hash(&client.filing.opening.0),
            hides_nothing: is_stored,
            knows_own_tools: is_stored,
            ..Conversation::default()
        },
    };
    let trail = trail.unwrap_or_default();
    // A branch that has gone another way, or further, stays for whoever goes on with it.
    let parent = known.filter(|known| is_continued(&known.position, &trail));
    conversation.position = Position {
        parent: parent.map(|known| known.position.serial),
        catalogue: client
            .catalogue
            .as_ref()
            .map_or(0, |it| short_hash(&it.id())),
        ..Position::default()
    };
    let past = conversation.past.take().filter(|_| is_stored);
    conversation.past = match &recalled.bookmark {
        Some(bookmark) => Some(Arc::new(past_at(bookmark, past.as_deref()))),
        None => past,
    };
    if let Some(past) = &conversation.past {
        client.outline = Outline::of(&client.history, past, trail);
    }
    conversation
}

/// The trail up to the stored response that a request continues.
fn stored_trail(recalled: &Recalled) -> Option<Vec<u64>> {
    let Some(bookmark) = &recalled.bookmark else {
        return Some(recalled.branches.last()?.position.steps());
    };
    for branch in &recalled.branches {
        let mut steps = branch.position.steps();
        if let Some(place) = steps.iter().position(|step| *step == bookmark.step) {
            steps.truncate(place + 1);
            return Some(steps);
        }
    }
    None
}

/// The stored history as it was at a bookmark, from the outline of that or a later time.
fn past_at(bookmark: &Bookmark, later: Option<&Past>) -> Past {
    let mut past = bookmark.past.clone();
    let (Some(later), Some((first, _))) = (later, past.turns.first()) else {
        return past;
    };
    let earlier = later.turns.iter().take_while(|(anchor, _)| anchor != first);
    past.turns = earlier.cloned().chain(past.turns.clone()).collect();
    past.called.clone_from(&later.called);
    past.called.retain(|(turn, _)| *turn < past.turns.len());
    past
}

fn is_continued(position: &Position, trail: &[u64]) -> bool {
    trail.len() > position.trail.len() && trail.starts_with(&position.trail)
}

/// The branch that fits the request best; of equals, the latest.
fn closest<'a>(
    client: &ClientRequest,
    recalled: &'a Recalled,
    trail: &[u64],
) -> Option<&'a Conversation> {
    let catalogue = client.catalogue.as_ref().map(|it| short_hash(&it.id()));
    let first_reply = client.outline.replies.first();
    let closeness = |branch: &&Arc<Conversation>| {
        let position = &branch.position;
        let is_continued = is_continued(position, trail);
        let got_this_reply =
            is_continued && trail.get(position.trail.len()) == position.next.as_ref();
        let has_these_tools = Some(position.catalogue) == catalogue;
        let steps = position.steps();
        let shared = steps.iter().zip(trail).take_while(|(a, b)| a == b).count();
        let fit = match (first_reply, &branch.first_reply) {
            (Some(reply), Some(mark)) => reply.fit(&client.history, mark),
            _ => Fit::Possible,
        };
        // An opening whose reply was read is filed under that reply too, and is here a last resort.
        let was_read = branch
            .first_reply
            .as_ref()
            .is_some_and(|it| *it != Mark::default());
        let is_last_resort = steps.is_empty() && (was_read || fit == Fit::No);
        let is_next = is_continued && !is_last_resort;
        (
            got_this_reply,
            is_next,
            has_these_tools,
            shared,
            fit,
            branch.last_request,
        )
    };
    recalled
        .branches
        .iter()
        .max_by_key(closeness)
        .map(Arc::as_ref)
}

/// The hidden rounds of the history's replies, each with the entry at which its reply starts.
/// Those of other histories are forgotten.
pub fn hidden_rounds(
    client: &ClientRequest,
    conversation: &mut Conversation,
) -> Vec<(usize, Arc<HiddenRounds>)> {
    if conversation.hidden.is_empty() {
        return Vec::new();
    }
    let mut by_anchor: HashMap<u64, Vec<Arc<HiddenRounds>>> = HashMap::new();
    for rounds in conversation.hidden.drain(..) {
        by_anchor.entry(rounds.anchor).or_default().push(rounds);
    }
    let histories = client.outline.exact_histories(&client.history);
    conversation.position.history = histories.last().copied();
    let mut restored = Vec::new();
    for (reply, history) in client.outline.replies.iter().zip(histories) {
        let here = by_anchor.remove(&reply.anchor).unwrap_or_default();
        let fit = |rounds: &&Arc<HiddenRounds>| match rounds.history {
            Some(other) if other != history => Fit::No,
            _ => reply.fit(&client.history, &rounds.mark),
        };
        if let Some(best) = here
            .iter()
            .max_by_key(fit)
            .filter(|best| fit(best) != Fit::No)
        {
            restored.push((reply.entry, best.clone()));
        }
        // The others may be those of a conversation whose tools gave other results.
        conversation.hidden.extend(here);
    }
    restored
}
