//! A second way to a conversation that has searched for tools: by its last replies.
//!
//! A conversation is filed under its opening. Clients rewrite the system text and drop old turns,
//! and what the model found must outlast both. So each reply of such a conversation leaves
//! bookmarks that depend on nothing before its own turn.

use toolgate_wire::{Call, History};

use super::outline::{Outline, reply_hash};
use crate::store::{Key, digest, short_hash};

/// How much of a turn's text goes into a key.
const QUERY_BYTES: usize = 2000;

/// A client may have cut its last reply short, or added one of its own.
const REPLIES_TRIED: usize = 3;

/// A shorter reply, such as "Done.", says nothing of whose it is.
const TELLING_BYTES: usize = 16;

/// Whose conversations a trail is among.
#[derive(Clone, Copy)]
pub(super) struct Speaker {
    /// Stands for the caller, its user, its headers, the API and the model.
    pub key: Key,
    /// Whether a header names the conversation.
    pub is_named: bool,
}

/// The keys under which a request looks, the surest first.
pub(super) fn to_follow(speaker: Speaker, history: &History, outline: &Outline) -> Vec<Key> {
    let mut keys = Vec::new();
    for reply in outline.replies.iter().rev().take(REPLIES_TRIED) {
        let mut turns = outline.turns.iter();
        let turn = turns.rfind(|turn| turn.entry.is_some_and(|entry| entry < reply.entry));
        let first_call = reply.first_call.as_ref();
        let text = match first_call {
            Some(_) => String::new(),
            None => history.reply_text(reply.entry),
        };
        keys.extend(turn.map(|turn| with_query(speaker.key, &turn.query, first_call, &text)));
        if turn.is_none() || first_call.is_some() || text.len() >= TELLING_BYTES {
            keys.push(alone(speaker.key, first_call, &text));
        }
    }
    // With every reply gone, only a header can say which conversation this is.
    keys.extend(speaker.is_named.then_some(speaker.key));
    keys
}

/// The keys under which a later request may look for the reply to `outline`.
pub(super) fn to_leave(
    speaker: Speaker,
    outline: &Outline,
    first_call: Option<&Call>,
    text: &str,
) -> Vec<Key> {
    let query = outline.turns.last().map_or("", |turn| &turn.query);
    let mut keys = vec![
        with_query(speaker.key, query, first_call, text),
        alone(speaker.key, first_call, text),
    ];
    keys.extend(speaker.is_named.then_some(speaker.key));
    keys
}

/// For a reply after its own turn. Some clients give calls ids of their own, so the id is left out.
fn with_query(speaker: Key, query: &str, first_call: Option<&Call>, text: &str) -> Key {
    let query = &query.as_bytes()[..query.len().min(QUERY_BYTES)];
    let name = first_call.map_or("", |call| &call.name);
    let arguments = first_call.map(Call::arguments);
    let before = short_hash(&digest([query, name.as_bytes()]));
    let said = arguments.as_deref().unwrap_or(text);
    speaker.at(reply_hash(&[], before, None, said))
}

/// For a reply whose turn is gone, or has been merged with a summary.
fn alone(speaker: Key, first_call: Option<&Call>, text: &str) -> Key {
    speaker.at(reply_hash(&[], 0, first_call, text))
}
