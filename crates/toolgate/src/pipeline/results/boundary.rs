//! When old results are cleared: only once the provider's cache is cold anyway, and then many at once.

use toolgate_wire::{Entry, Role};

use super::{ResultSavings, rounds};
use crate::{
    pipeline::{ClientRequest, Plan},
    store::Boundary,
};

/// The latest replies keep their results, which the model is most likely to use.
const SPARED_REPLIES: usize = 5;

/// Each clearing risks a round to fetch something back, so it has to free this much.
const MIN_TOKENS: u32 = 2000;
const MIN_SHARE: f64 = 0.1;

/// A client may go back to before a boundary, and then meets the one before that.
const MAX_BOUNDARIES: usize = 16;

/// The last boundary that this history has been through. Without `read_result`, none counts.
pub(super) fn latest(plan: &Plan) -> Option<Boundary> {
    rounds::reader(plan)?;
    let mut boundaries = plan.conversation.boundaries.iter().copied();
    boundaries.rfind(|boundary| is_on_path(&plan.client, boundary))
}

fn is_on_path(client: &ClientRequest, boundary: &Boundary) -> bool {
    let mut hashes = client.outline.reply_hashes.iter().take(boundary.replies);
    hashes.len() == boundary.replies && hashes.next_back() == Some(&boundary.reply_hash)
}

/// The boundary that this request could begin at no cost.
pub(super) fn due(plan: &Plan) -> Option<Boundary> {
    let (client, outline) = (&plan.client, &plan.client.outline);
    if !plan.is_cold || client.request.has_stored_history() {
        return None;
    }
    rounds::reader(plan)?;
    // A changed prefix voids all signed reasoning after it, and that of this turn is still needed.
    let entries = client.history.entries();
    let starts_turn = |entry: &Entry| entry.role == Role::User && entry.results().is_empty();
    let mut this_turn = entries.iter().rev().take_while(|entry| !starts_turn(entry));
    if this_turn.any(|entry| entry.has_signed_reasoning()) {
        return None;
    }
    Some(Boundary {
        replies: outline.replies.len(),
        reply_hash: *outline.reply_hashes.last()?,
        cleared: outline.replies.len().checked_sub(SPARED_REPLIES)?,
        unreasoned: outline.replies.len(),
    })
}

/// Whether going from one saving to the other is worth a boundary.
pub(super) fn is_deep(plan: &Plan, before: ResultSavings, after: ResultSavings) -> bool {
    let freed = after.total().saturating_sub(before.total());
    let prompt = plan.client_prompt.tokens().saturating_sub(before.total());
    freed >= MIN_TOKENS && f64::from(freed) >= MIN_SHARE * f64::from(prompt)
}

pub(super) fn begin(plan: &mut Plan, boundary: Boundary) {
    let boundaries = &mut plan.conversation.boundaries;
    boundaries.retain(|earlier| is_on_path(&plan.client, earlier));
    boundaries.drain(..boundaries.len().saturating_sub(MAX_BOUNDARIES - 1));
    boundaries.push(boundary);
}

/// How many entries hold the first `replies` replies and their results.
pub(super) fn entries_before(client: &ClientRequest, replies: usize) -> usize {
    match client.outline.replies.get(replies) {
        _ if replies == 0 => 0,
        Some(next) => next.entry,
        None => client.history.entries().len(),
    }
}
