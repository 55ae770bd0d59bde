//! A second way to a conversation that has searched for tools: by its last reply.
//!
//! A conversation is filed under its opening. Clients rewrite the system text and drop old turns,
//! and what the model found must outlast both. So each reply of such a conversation leaves
//! bookmarks that depend on nothing before its own turn.

use toolgate_wire::{Call, History};

use super::outline::{Outline, reply_hash};
use crate::store::{Key, digest, short_hash};

/// How much of a turn's text goes into a key.
const QUERY_BYTES: usize = 2000;

/// Whose conversations a trail is among.
#[derive(Clone, Copy)]
pub(super) struct Speaker {
    /// Stands for the caller, its user, its headers, the API and the model.
    pub key: Key,
    /// Whether a header names the conversation.
    pub is_named: bool,
}

/// The key under which a request looks.
pub(super) fn to_follow(speaker: Speaker, history: &History, outline: &Outline) -> Option<Key> {
    let Some(reply) = outline.replies.last() else {
        // With every earlier turn dropped, only a header can say which conversation this is.
        return speaker.is_named.then_some(speaker.key);
    };
    let mut turns = outline.turns.iter();
    let turn = turns.rfind(|turn| turn.entry.is_some_and(|entry| entry < reply.entry));
    let text = match reply.first_call {
        Some(_) => String::new(),
        None => history.reply_text(reply.entry),
    };
    let query = turn.map_or("", |turn| &turn.query);
    Some(of_reply(
        speaker.key,
        query,
        reply.first_call.as_ref(),
        &text,
    ))
}

/// The keys under which a later request may look for the reply to `outline`.
pub(super) fn to_leave(
    speaker: Speaker,
    outline: &Outline,
    first_call: Option<&Call>,
    text: &str,
) -> Vec<Key> {
    let turn = outline.turns.last();
    // A client may also cut between a turn and its reply.
    let queries = [turn.map_or("", |turn| &turn.query), ""];
    let mut keys = Vec::from(queries.map(|query| of_reply(speaker.key, query, first_call, text)));
    keys.extend(speaker.is_named.then_some(speaker.key));
    keys
}

fn of_reply(speaker: Key, query: &str, first_call: Option<&Call>, text: &str) -> Key {
    let query = &query.as_bytes()[..query.len().min(QUERY_BYTES)];
    speaker.at(reply_hash(
        &[],
        short_hash(&digest([query])),
        first_call,
        text,
    ))
}
