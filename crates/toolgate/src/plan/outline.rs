//! The shape of a conversation: its user turns, the model's replies and the tools that were called.

use std::collections::HashSet;

use toolgate_wire::{History, Role};

use crate::{
    catalog::short_hash,
    state::{Fit, Mark, Past},
};

/// How much of a stored history's queries is kept, for ranking follow-ups.
const KEPT_QUERIES: usize = 3;
const KEPT_QUERY_CHARS: usize = 2000;

pub struct Outline {
    /// Never empty. The first holds all that the user said before the first reply.
    pub turns: Vec<UserTurn>,
    /// The replies that this request holds.
    pub replies: Vec<Reply>,
    /// How many replies the conversation has had, stored ones included.
    pub reply_count: usize,
    /// Each tool that was called, with the first turn that called it.
    pub called: Vec<(usize, String)>,
    /// The anchor of the reply that this request asks for.
    pub end: u64,
    /// The last turn that has a reply.
    pub last_answered: Option<usize>,
}

pub struct UserTurn {
    pub anchor: u64,
    pub query: String,
    /// The entry that takes its late tools; none if the provider stores it.
    pub entry: Option<usize>,
}

pub struct Reply {
    pub anchor: u64,
    pub entry: usize,
    pub first_call: Option<String>,
}

impl Reply {
    pub fn fit(&self, history: &History, mark: &Mark) -> Option<Fit> {
        match (&self.first_call, &mark.first_call) {
            (Some(own), Some(marked)) => Some(if own == marked {
                Fit::Certain
            } else {
                Fit::Possible
            }),
            (None, None) => history
                .reply_says(self.entry, &mark.last_words)
                .then_some(Fit::Certain),
            _ => None,
        }
    }
}

/// An anchor covers only what clients leave alone. They move cache markers, shorten old results and reword
/// reminders, but a query and the name of a called tool stay as they were.
fn advance(anchor: u64, kind: u8, text: &str) -> u64 {
    let mut hasher = blake3::Hasher::new();
    short_hash(
        hasher
            .update(&anchor.to_le_bytes())
            .update(&[kind])
            .update(text.as_bytes())
            .finalize()
            .as_bytes(),
    )
}

impl Outline {
    pub fn of(history: &History, past: Option<&Past>) -> Outline {
        let start = Past::default();
        let past = past.unwrap_or(&start);
        let stored = past.turns.iter().map(|(anchor, query)| UserTurn {
            anchor: *anchor,
            query: query.clone(),
            entry: None,
        });
        let mut outline = Outline {
            turns: stored.collect(),
            replies: Vec::new(),
            reply_count: past.replies,
            called: past.called.clone(),
            end: past.anchor,
            last_answered: past.turns.len().checked_sub(1),
        };
        if outline.turns.is_empty() {
            outline.turns.push(UserTurn {
                anchor: 0,
                query: String::new(),
                entry: None,
            });
        }
        let mut called: HashSet<&str> = past.called.iter().map(|(_, name)| name.as_str()).collect();
        let (mut in_reply, mut has_user_spoken) = (false, false);
        for (index, entry) in history.entries().iter().enumerate() {
            let was_in_reply = std::mem::replace(&mut in_reply, entry.role == Role::Assistant);
            if let Some(query) = entry.query() {
                outline.add_query(index, query, !has_user_spoken && past.replies == 0);
            } else if in_reply && !was_in_reply {
                outline.replies.push(Reply {
                    anchor: outline.end,
                    entry: index,
                    first_call: None,
                });
                outline.reply_count += 1;
                outline.last_answered = Some(outline.turns.len() - 1);
                outline.end = advance(outline.end, b'r', "");
            }
            has_user_spoken |= entry.role == Role::User;
            for call in &entry.calls {
                outline.end = advance(outline.end, b'c', &call.name);
                if let Some(reply) = outline.replies.last_mut() {
                    reply.first_call.get_or_insert_with(|| call.id.clone());
                }
                if called.insert(&call.name) {
                    outline
                        .called
                        .push((outline.turns.len() - 1, call.name.clone()));
                }
            }
        }
        outline
    }

    fn add_query(&mut self, entry: usize, query: String, is_first_user_entry: bool) {
        self.end = advance(self.end, b'q', &query);
        // A greeting that the client put in the assistant's mouth does not end the opening.
        match self
            .turns
            .last_mut()
            .filter(|_| self.reply_count == 0 || is_first_user_entry)
        {
            Some(opening) => {
                opening
                    .query
                    .push_str(if opening.query.is_empty() { "" } else { "\n" });
                opening.query.push_str(&query);
                (opening.anchor, opening.entry) = (self.end, Some(entry));
            }
            None => self.turns.push(UserTurn {
                anchor: self.end,
                query,
                entry: Some(entry),
            }),
        }
    }

    pub fn opening_query(&self) -> &str {
        self.turns.first().map_or("", |turn| &turn.query)
    }

    pub fn current_anchor(&self) -> u64 {
        self.turns.last().map_or(0, |turn| turn.anchor)
    }

    /// What to remember once the provider has stored this request and a reply that called `calls`.
    pub fn to_past(&self, calls: &[String]) -> Past {
        let first_kept = self.turns.len().saturating_sub(KEPT_QUERIES);
        let kept = |(index, turn): (usize, &UserTurn)| {
            let length = if index >= first_kept {
                KEPT_QUERY_CHARS
            } else {
                0
            };
            (turn.anchor, turn.query.chars().take(length).collect())
        };
        let mut called = self.called.clone();
        for name in calls {
            if called.iter().all(|(_, known)| known != name) {
                called.push((self.turns.len() - 1, name.clone()));
            }
        }
        Past {
            turns: self.turns.iter().enumerate().map(kept).collect(),
            called,
            replies: self.reply_count + 1,
            anchor: advance(self.end, b'r', ""),
            ..Past::default()
        }
    }
}
