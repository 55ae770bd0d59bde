//! The shape of a conversation: its user turns, the model's replies and the tools that were called.

use std::collections::HashSet;

use toolgate_wire::{Call, History, Role};

use crate::store::{ReplyId, StoredHistory, digest, short_hash};

/// How much of a stored history's queries is kept, for ranking follow-ups.
pub(super) const KEPT_QUERIES: usize = 3;
const KEPT_QUERY_CHARS: usize = 2000;

/// How many letters and digits from its end stand for a reply.
const REPLY_TAIL: usize = 256;

#[derive(Clone)]
pub struct Outline {
    /// Never empty. The first holds all that the user said before the first reply.
    pub turns: Vec<UserTurn>,
    /// The replies that this request holds.
    pub replies: Vec<Reply>,
    /// A running hash of the queries and replies, after each reply, stored ones included.
    pub reply_hashes: Vec<u64>,
    /// How many replies the conversation has had, stored ones included.
    pub reply_count: usize,
    /// Each tool that was called, with the first turn that called it, in that order.
    pub called: Vec<(usize, String)>,
    /// The turn hash of the reply that this request asks for.
    pub end: u64,
    /// The last turn that has a reply.
    pub last_answered: Option<usize>,
}

#[derive(Clone)]
pub struct UserTurn {
    pub turn_hash: u64,
    pub query: String,
    /// The entry that takes its late tools; none if the provider stores it.
    pub entry: Option<usize>,
}

#[derive(Clone)]
pub struct Reply {
    pub turn_hash: u64,
    pub entry: usize,
    pub first_call: Option<Call>,
}

/// How well a reply in a client's history fits a [`ReplyId`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// Both have calls, and some clients give calls ids of their own.
    Possible,
    Certain,
}

impl Reply {
    pub fn fit(&self, history: &History, reply_id: &ReplyId) -> Fit {
        match (&self.first_call, &reply_id.first_call) {
            (Some(own), Some(known)) if own.id == *known => Fit::Certain,
            (Some(_), Some(_)) => Fit::Possible,
            (None, None) if reply_id.ends(|| history.reply_text(self.entry)) => Fit::Certain,
            _ => Fit::No,
        }
    }
}

/// A turn hash covers only what decides a turn, and what clients leave alone: the queries, and
/// the names of the tools that were called.
fn advance(turn_hash: u64, kind: u8, text: &str) -> u64 {
    let mut hasher = blake3::Hasher::new();
    hasher
        .update(&turn_hash.to_le_bytes())
        .update(&[kind])
        .update(text.as_bytes());
    short_hash(hasher.finalize().as_bytes())
}

/// The hash of the reply at `turn_hash` and those before it, by its first call or else by its
/// text. Clients respace and requote both, so only letters and digits count.
pub(super) fn reply_hash(
    reply_hashes: &[u64],
    turn_hash: u64,
    first_call: Option<&Call>,
    text: &str,
) -> u64 {
    let arguments = first_call.map(Call::arguments);
    let backwards = arguments.as_deref().unwrap_or(text).chars().rev();
    let tail: String = backwards
        .filter(|it| it.is_alphanumeric())
        .take(REPLY_TAIL)
        .collect();
    let (id, name) = first_call.map_or(("", ""), |call| (&call.id, &call.name));
    let place = [reply_hashes.last().copied().unwrap_or(0), turn_hash].map(u64::to_le_bytes);
    short_hash(&digest([
        place.as_flattened(),
        id.as_bytes(),
        name.as_bytes(),
        tail.as_bytes(),
    ]))
}

impl Outline {
    /// `stored_history` is what the provider stores before `history`, and `reply_hashes` are of that.
    pub fn of(
        history: &History,
        stored_history: &StoredHistory,
        reply_hashes: Vec<u64>,
    ) -> Outline {
        let mut outline = Outline {
            turns: Vec::new(),
            replies: Vec::new(),
            reply_hashes,
            reply_count: stored_history.replies,
            called: stored_history.called.clone(),
            end: stored_history.turn_hash,
            last_answered: stored_history.turns.len().checked_sub(1),
        };
        for (turn_hash, query) in stored_history.turns.iter().cloned() {
            outline.turns.push(UserTurn {
                turn_hash,
                query,
                entry: None,
            });
        }
        if outline.turns.is_empty() {
            outline.turns.push(UserTurn {
                turn_hash: 0,
                query: String::new(),
                entry: None,
            });
        }
        let mut called: HashSet<&str> = stored_history
            .called
            .iter()
            .map(|(_, name)| name.as_str())
            .collect();
        let (mut in_reply, mut has_user_spoken) = (false, stored_history.replies > 0);
        for (index, entry) in history.entries().iter().enumerate() {
            let was_in_reply = std::mem::replace(&mut in_reply, entry.role == Role::Assistant);
            if let Some(query) = entry.query() {
                outline.add_query(index, query, !has_user_spoken);
            } else if in_reply && !was_in_reply {
                outline.add_reply(history, index);
            }
            has_user_spoken |= entry.role == Role::User;
            for call in &entry.calls {
                outline.end = advance(outline.end, b'c', &call.name);
                if called.insert(&call.name) {
                    outline
                        .called
                        .push((outline.current_turn(), call.name.clone()));
                }
            }
        }
        outline
    }

    fn add_query(&mut self, entry: usize, query: &str, is_first_user_entry: bool) {
        self.end = advance(self.end, b'q', query);
        // A greeting that the client put in the assistant's mouth does not end the opening.
        let is_opening = self.reply_count == 0 || is_first_user_entry;
        match self.turns.last_mut() {
            Some(opening) if is_opening => {
                if !opening.query.is_empty() {
                    opening.query.push('\n');
                }
                opening.query.push_str(query);
                (opening.turn_hash, opening.entry) = (self.end, Some(entry));
            }
            _ => self.turns.push(UserTurn {
                turn_hash: self.end,
                query: query.to_owned(),
                entry: Some(entry),
            }),
        }
    }

    fn add_reply(&mut self, history: &History, entry: usize) {
        let entries = history.entries().iter().skip(entry);
        let mut reply = entries.take_while(|entry| entry.role == Role::Assistant);
        let first_call = reply.find_map(|entry| entry.calls.first());
        let text = if first_call.is_none() {
            history.reply_text(entry)
        } else {
            String::new()
        };
        self.reply_hashes.push(self.next_step(first_call, &text));
        self.replies.push(Reply {
            turn_hash: self.end,
            entry,
            first_call: first_call.cloned(),
        });
        self.reply_count += 1;
        self.last_answered = Some(self.current_turn());
        self.end = advance(self.end, b'r', "");
    }

    /// The hash of a reply to this request.
    pub fn next_step(&self, first_call: Option<&Call>, text: &str) -> u64 {
        reply_hash(&self.reply_hashes, self.end, first_call, text)
    }

    pub fn opening_query(&self) -> &str {
        self.turns.first().map_or("", |turn| &turn.query)
    }

    pub fn current_turn(&self) -> usize {
        self.turns.len() - 1
    }

    pub fn current_turn_hash(&self) -> u64 {
        self.turns.last().map_or(0, |turn| turn.turn_hash)
    }

    /// The entry at which the reply starts that `turn` follows, if the request holds it.
    pub fn reply_before(&self, turn: usize) -> Option<usize> {
        let entry = self.turns.get(turn)?.entry?;
        let before = self.replies.partition_point(|reply| reply.entry < entry);
        Some(self.replies[..before].last()?.entry)
    }

    /// The tools that were first called in these turns.
    pub fn called_in(&self, turns: std::ops::Range<usize>) -> impl Iterator<Item = &str> {
        let start = self.called.partition_point(|(turn, _)| *turn < turns.start);
        let within = self.called[start..]
            .iter()
            .take_while(move |(turn, _)| *turn < turns.end);
        within.map(|(_, name)| name.as_str())
    }

    /// What to remember once the provider has stored this request and a reply with `calls`.
    pub fn to_stored_history(&self, calls: &[Call]) -> StoredHistory {
        let mut stored_history = StoredHistory {
            called: self.called.clone(),
            replies: self.reply_count + 1,
            turn_hash: advance(self.end, b'r', ""),
            ..StoredHistory::default()
        };
        for (index, turn) in self.turns.iter().enumerate() {
            let is_kept = index + KEPT_QUERIES >= self.turns.len();
            let length = if is_kept { KEPT_QUERY_CHARS } else { 0 };
            stored_history
                .turns
                .push((turn.turn_hash, turn.query.chars().take(length).collect()));
        }
        for call in calls {
            if stored_history
                .called
                .iter()
                .all(|(_, known)| *known != call.name)
            {
                stored_history
                    .called
                    .push((self.current_turn(), call.name.clone()));
            }
        }
        stored_history
    }
}
