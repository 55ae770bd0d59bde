//! Takes up a request's conversation: the branch that it continues, and the facts on its path.

use std::{collections::HashMap, sync::Arc};

use super::outline::{Fit, Outline};
use crate::pipeline::ClientRequest;
use crate::store::{
    Bookmark, Conversation, HiddenRounds, Position, Recalled, ReplyId, StoredHistory, short_hash,
};

/// The conversation so far. Where the provider stores the history, the outline is completed with
/// it.
pub fn resume(client: &mut ClientRequest, recalled: &Recalled) -> Conversation {
    let is_stored = client.request.has_stored_history();
    let reply_hashes = if is_stored {
        stored_reply_hashes(recalled)
    } else {
        Some(client.outline.reply_hashes.clone())
    };
    // One that has had these very replies differs only in its system text.
    let trailed = recalled.trailed.as_deref();
    let known = reply_hashes.as_ref().and_then(|reply_hashes| {
        let is_same = |it: &&Conversation| it.position.steps().starts_with(reply_hashes);
        let same = trailed.filter(is_same).filter(|_| !reply_hashes.is_empty());
        same.or_else(|| closest(client, recalled, reply_hashes))
    });
    let mut conversation = match known {
        Some(known) => Conversation::clone(known),
        None => Conversation {
            id: short_hash(&client.key.opening.0),
            hides_nothing: is_stored,
            knows_own_tools: is_stored,
            ..Conversation::default()
        },
    };
    conversation.note_found(trailed.iter().flat_map(|it| &it.found).map(String::as_str));
    let reply_hashes = reply_hashes.unwrap_or_default();
    // If the request does not extend this branch, fork it, so that another conversation can still
    // resume it.
    let parent = known.filter(|known| is_continued(&known.position, &reply_hashes));
    conversation.position = Position {
        parent: parent.map(|known| known.position.serial),
        catalogue: client
            .catalogue
            .as_ref()
            .map_or(0, |it| short_hash(&it.id())),
        ..Position::default()
    };
    let stored_history = conversation.stored_history.take().filter(|_| is_stored);
    conversation.stored_history = match &recalled.bookmark {
        Some(bookmark) => Some(Arc::new(stored_history_at(
            bookmark,
            stored_history.as_deref(),
        ))),
        None => stored_history,
    };
    if let Some(stored_history) = &conversation.stored_history {
        client.outline = Outline::of(&client.history, stored_history, reply_hashes);
    }
    conversation
}

/// The reply hashes up to the stored response that a request continues.
fn stored_reply_hashes(recalled: &Recalled) -> Option<Vec<u64>> {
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
fn stored_history_at(bookmark: &Bookmark, later: Option<&StoredHistory>) -> StoredHistory {
    let mut stored_history = bookmark.stored_history.clone();
    let (Some(later), Some((first, _))) = (later, stored_history.turns.first()) else {
        return stored_history;
    };
    let earlier = later
        .turns
        .iter()
        .take_while(|(turn_hash, _)| turn_hash != first);
    stored_history.turns = earlier
        .cloned()
        .chain(stored_history.turns.clone())
        .collect();
    stored_history.called.clone_from(&later.called);
    stored_history
        .called
        .retain(|(turn, _)| *turn < stored_history.turns.len());
    stored_history
}

fn is_continued(position: &Position, reply_hashes: &[u64]) -> bool {
    reply_hashes.len() > position.reply_hashes.len()
        && reply_hashes.starts_with(&position.reply_hashes)
}

/// How well a branch fits a request. An earlier field outweighs all the later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    /// The request holds the very reply that the branch ended with.
    got_this_reply: bool,
    /// It goes on from the branch's last request, with whatever reply.
    is_next: bool,
    has_these_tools: bool,
    shared_replies: usize,
    first_reply: Fit,
    last_request: u64,
}

/// The branch that fits the request best.
fn closest<'a>(
    client: &ClientRequest,
    recalled: &'a Recalled,
    reply_hashes: &[u64],
) -> Option<&'a Conversation> {
    let catalogue = client.catalogue.as_ref().map(|it| short_hash(&it.id()));
    let first_reply = client.outline.replies.first();
    let closeness = |branch: &&Arc<Conversation>| {
        let position = &branch.position;
        let is_continued = is_continued(position, reply_hashes);
        let got_this_reply =
            is_continued && reply_hashes.get(position.reply_hashes.len()) == position.next.as_ref();
        let has_these_tools = Some(position.catalogue) == catalogue;
        let steps = position.steps();
        let shared = steps
            .iter()
            .zip(reply_hashes)
            .take_while(|(a, b)| a == b)
            .count();
        let fit = match (first_reply, &branch.first_reply) {
            (Some(reply), Some(reply_id)) => reply.fit(&client.history, reply_id),
            _ => Fit::Possible,
        };
        // A first request that got another reply than this one is a last resort.
        let was_read = branch
            .first_reply
            .as_ref()
            .is_some_and(|it| *it != ReplyId::default());
        let is_last_resort =
            position.reply_hashes.is_empty() && !got_this_reply && (was_read || fit == Fit::No);
        let is_next = is_continued && !is_last_resort;
        Closeness {
            got_this_reply,
            is_next,
            has_these_tools,
            shared_replies: shared,
            first_reply: fit,
            last_request: branch.last_request,
        }
    };
    // A turn hash covers every query before it, so this one began as the request does.
    let has_hidden_here = |branch: &&Arc<Conversation>| {
        let mut replies = client.outline.replies.iter();
        let first = branch.hidden.first();
        first.is_some_and(|rounds| replies.any(|reply| reply.turn_hash == rounds.turn_hash))
    };
    let trailed = recalled.trailed.iter().filter(has_hidden_here);
    let branches = trailed.chain(&recalled.branches);
    branches.max_by_key(closeness).map(Arc::as_ref)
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
    let mut by_turn: HashMap<u64, Vec<Arc<HiddenRounds>>> = HashMap::new();
    for rounds in conversation.hidden.drain(..) {
        by_turn.entry(rounds.turn_hash).or_default().push(rounds);
    }
    let histories = super::history_hashes::of(client);
    conversation.position.history = histories.last().copied();
    let mut restored = Vec::new();
    for (reply, history) in client.outline.replies.iter().zip(histories) {
        let here = by_turn.remove(&reply.turn_hash).unwrap_or_default();
        let fit = |rounds: &&Arc<HiddenRounds>| match rounds.history {
            Some(other) if other != history => Fit::No,
            _ => reply.fit(&client.history, &rounds.reply_id),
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
