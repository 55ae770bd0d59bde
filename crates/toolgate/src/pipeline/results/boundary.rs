//! Where a history is cut: when the provider's cache is cold anyway or the window is full, and then
//! much at once.

use toolgate_wire::Role;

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

/// The last boundary that this history has been through. Without `read_result` none counts, but in
/// a request that has no tools and would not fit otherwise, such as one to compact the history.
pub(super) fn latest(plan: &Plan) -> Option<Boundary> {
    let mut boundaries = plan.conversation.boundaries.iter().copied();
    let latest = boundaries.rfind(|boundary| is_on_path(&plan.client, boundary))?;
    (rounds::reader(plan).is_some() || (latest.is_fit && plan.tools.is_none())).then_some(latest)
}

fn is_on_path(client: &ClientRequest, boundary: &Boundary) -> bool {
    let mut hashes = client.outline.reply_hashes.iter().take(boundary.replies);
    hashes.len() == boundary.replies && hashes.next_back() == Some(&boundary.reply_hash)
}

/// The boundary that this request could begin at no cost.
pub(super) fn when_cold(plan: &Plan) -> Option<Boundary> {
    let replies = plan.client.outline.replies.len();
    if !plan.is_cold || replies < SPARED_REPLIES || has_signed_turn(&plan.client) {
        return None;
    }
    rounds::reader(plan)?;
    sparing(plan, SPARED_REPLIES)
}

/// The boundary for a full window.
pub(super) fn to_fit(plan: &Plan, spared: usize, most_bytes: Option<usize>) -> Option<Boundary> {
    let client = &plan.client;
    let has_unread_tools = plan.tools.is_none() && client.request.catalogue().is_some();
    let is_signed = has_signed_turn(client);
    // Only Claude's reasoning is signed over the prompt. Others want theirs back as it was.
    let is_bound = client.may_be_for_claude() && client.request.model().contains("claude");
    if has_unread_tools || (is_signed && is_bound) {
        return None;
    }
    let mut boundary = sparing(plan, spared)?;
    (boundary.is_fit, boundary.most_bytes) = (true, most_bytes);
    if is_signed {
        let start = turn_start(client);
        boundary.unreasoned = client
            .outline
            .replies
            .partition_point(|it| it.entry < start);
    }
    Some(boundary)
}

/// The boundary that clears all but the newest replies, and all that is cleared already.
fn sparing(plan: &Plan, spared: usize) -> Option<Boundary> {
    let (outline, earlier) = (
        &plan.client.outline,
        plan.results.boundary.unwrap_or_default(),
    );
    let replies = outline.replies.len();
    let boundary = Boundary {
        replies,
        reply_hash: *outline.reply_hashes.last()?,
        cleared: replies.saturating_sub(spared).max(earlier.cleared),
        unreasoned: replies,
        is_fit: earlier.is_fit,
        most_bytes: None,
    };
    (!plan.client.request.has_stored_history()).then_some(boundary)
}

/// A changed prefix voids all signed reasoning after it, and that of this turn is still needed.
fn has_signed_turn(client: &ClientRequest) -> bool {
    let mut this_turn = client.history.entries().iter().skip(turn_start(client));
    this_turn.any(|entry| entry.has_signed_reasoning())
}

fn turn_start(client: &ClientRequest) -> usize {
    let entries = client.history.entries();
    let mut end = entries.len();
    for between_replies in entries.rsplit(|it| it.role == Role::Assistant) {
        let start = end - between_replies.len();
        // A provider joins a remark to the results before it.
        let unjoined = between_replies
            .iter()
            .take_while(|it| it.results().is_empty());
        if let Some((index, _)) = (start..)
            .zip(unjoined)
            .filter(|(_, it)| it.role == Role::User)
            .last()
        {
            return index;
        }
        end = start.saturating_sub(1);
    }
    0
}

/// Whether going from one saving to the other is worth a boundary.
pub(super) fn is_deep(plan: &Plan, before: ResultSavings, after: ResultSavings) -> bool {
    let freed = after.total().saturating_sub(before.total());
    let prompt = plan.client_prompt.tokens().saturating_sub(before.total());
    freed >= MIN_TOKENS && f64::from(freed) >= MIN_SHARE * f64::from(prompt)
}

pub(super) fn begin(plan: &mut Plan, boundary: Boundary) {
    let boundaries = &mut plan.conversation.boundaries;
    boundaries.retain(|it| it.replies < boundary.replies && is_on_path(&plan.client, it));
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
