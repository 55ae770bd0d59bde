//! Entries as JSON, the same in the file and in Redis.
//!
//! Gateways of different versions share both. A new field with a default is compatible. A change
//! that an older gateway would misread needs a new step in `sqlite/schema.rs` and a new version in
//! `redis.rs`.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    conversation::{Bookmark, Conversation, Record, Served, Turn},
    entry::{Entry, profile_key, rounds_key, tools_key},
    key::Key,
    name::Name,
};

/// Whether the start of the latest queries is written with a history that the provider stores.
/// They only help to rank a follow-up's tools.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Queries {
    Kept,
    LeftOut,
}

/// A record, in which branches name what they may share.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RecordBody {
    branches: Vec<Branch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    turns: Vec<Arc<Turn>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rounds: Vec<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bookmark: Option<Bookmark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    served: Option<Served>,
}

#[derive(Serialize, Deserialize)]
struct Branch {
    conversation: Arc<Conversation>,
    profile: Option<Key>,
    tools: Option<Key>,
    /// Places in the record's lists.
    turns: Vec<usize>,
    rounds: Vec<usize>,
}

/// An entry that has been read, and may still lack its parts.
pub(super) enum Parsed {
    Whole(Entry),
    Record(Box<RecordBody>),
}

/// The body of an entry, and the names of the entries that it cannot do without.
pub(super) fn encode(entry: &Entry, owner: Key, queries: Queries) -> Option<(Vec<u8>, Vec<Name>)> {
    let body = match entry {
        Entry::Record(record) => {
            let body = RecordBody::of(record, owner, queries);
            return Some((json(&body)?, body.parts()));
        }
        Entry::Usage(it) => json(it),
        Entry::Catalogues(it) => json(it),
        Entry::Ruling(it) => json(it),
        Entry::Remedies(it) => json(it),
        Entry::Window(it) => json(it),
        Entry::Response(it) => json(it),
        Entry::Items(it) => json(it),
        Entry::Profile(it) => json(it),
        Entry::Tools(it) => json(it),
        Entry::Rounds(it) => json(it),
    };
    Some((body?, entry.earlier()))
}

/// The parser's own message is left out, since it may quote a conversation.
pub(super) fn parse(name: &Name, body: &[u8]) -> Option<Parsed> {
    Some(Parsed::Whole(match name {
        Name::Record(_) => return read(body).map(Parsed::Record),
        Name::Usage { .. } => Entry::Usage(read(body)?),
        Name::Catalogues(_) => Entry::Catalogues(read(body)?),
        Name::Ruling { .. } => Entry::Ruling(read(body)?),
        Name::Remedies(_) => Entry::Remedies(read(body)?),
        Name::Window(_) => Entry::Window(read(body)?),
        Name::Response(_) => Entry::Response(read(body)?),
        Name::Items(_) => Entry::Items(read(body)?),
        Name::Profile(_) => Entry::Profile(read(body)?),
        Name::Tools(_) => Entry::Tools(read(body)?),
        Name::Rounds(_) => Entry::Rounds(read(body)?),
    }))
}

fn json(value: &impl Serialize) -> Option<Vec<u8>> {
    serde_json::to_vec(value).ok()
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    serde_json::from_slice(body).ok()
}

/// A list in which each value stands once.
struct Pool<K, T> {
    places: HashMap<K, usize>,
    values: Vec<T>,
}

impl<K: Hash + Eq, T> Pool<K, T> {
    fn new() -> Self {
        Pool {
            places: HashMap::new(),
            values: Vec::new(),
        }
    }

    fn place(&mut self, key: K, make: impl FnOnce() -> T) -> usize {
        *self.places.entry(key).or_insert_with(|| {
            self.values.push(make());
            self.values.len() - 1
        })
    }
}

impl RecordBody {
    fn of(record: &Record, owner: Key, queries: Queries) -> RecordBody {
        let (mut turns, mut rounds, mut branches) = (Pool::new(), Pool::new(), Vec::new());
        for branch in &record.branches {
            let mut conversation = branch.clone();
            if queries == Queries::LeftOut && conversation.stored_history.is_some() {
                let stored = Arc::make_mut(&mut conversation).stored_history.as_mut();
                stored
                    .into_iter()
                    .for_each(|it| Arc::make_mut(it).forget_queries());
            }
            let turn = |it: &Arc<Turn>| turns.place(Arc::as_ptr(it), || it.clone());
            let hidden = branch.hidden.iter();
            branches.push(Branch {
                conversation,
                profile: branch.profile.as_deref().map(profile_key),
                tools: branch.tools.as_deref().map(|it| tools_key(owner, it)),
                turns: branch.turns.iter().map(turn).collect(),
                rounds: hidden
                    .map(|it| rounds.place(it.digest(), || rounds_key(owner, it)))
                    .collect(),
            });
        }
        let mut bookmark = record.bookmark.clone();
        if let Some(bookmark) = bookmark.as_mut().filter(|_| queries == Queries::LeftOut) {
            bookmark.stored_history.forget_queries();
        }
        RecordBody {
            branches,
            turns: turns.values,
            rounds: rounds.values,
            bookmark,
            served: record.served.clone(),
        }
    }

    pub fn parts(&self) -> Vec<Name> {
        let mut names = Vec::new();
        for branch in &self.branches {
            let own = [
                branch.profile.map(Name::Profile),
                branch.tools.map(Name::Tools),
            ];
            for name in own.into_iter().flatten() {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names.extend(self.rounds.iter().copied().map(Name::Rounds));
        names
    }

    /// A part that is gone, as when Redis has evicted it, costs a conversation only what it held.
    pub fn with_parts(self, parts: &HashMap<Name, Entry>) -> Record {
        let mut branches = Vec::new();
        for branch in self.branches {
            let mut conversation = Arc::unwrap_or_clone(branch.conversation);
            let profile = branch.profile.map(Name::Profile);
            let names = profile.into_iter().chain(branch.tools.map(Name::Tools));
            let rounds = branch.rounds.iter().filter_map(|&it| self.rounds.get(it));
            for name in names.chain(rounds.copied().map(Name::Rounds)) {
                match parts.get(&name).cloned() {
                    Some(Entry::Profile(it)) => conversation.profile = Some(it),
                    Some(Entry::Tools(it)) => conversation.tools = Some(it),
                    Some(Entry::Rounds(it)) => conversation.hidden.push(it),
                    _ => {}
                }
            }
            let turns = branch.turns.iter().filter_map(|&it| self.turns.get(it));
            conversation.turns = turns.cloned().collect();
            branches.push(Arc::new(conversation));
        }
        Record {
            branches,
            bookmark: self.bookmark,
            served: self.served,
        }
    }
}
