//! What is filed under one key, and how two versions of it are merged.
//!
//! A conversation is filed under the hash of its history up to its 1st, 2nd, 4th, 8th… reply, so
//! conversations that open alike get records of their own soon after they differ. Until then, each
//! is a branch of one record, and none overwrites another.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Conversation, Key, Served, StoredHistory};

const MAX_BRANCHES: usize = 256;
const MAX_BYTES: usize = 3 << 20;

#[derive(Clone, Default)]
pub struct Record {
    /// Oldest first.
    pub branches: Vec<Arc<Conversation>>,
    pub bookmark: Option<Bookmark>,
    /// Only a record with a bookmark has this.
    pub served: Option<Served>,
}

/// Where in a conversation a stored response stands. It is small, since each response has one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    /// The record that holds the conversation.
    #[serde(rename = "home")]
    pub record_key: Key,
    /// The response's place on that conversation's trail.
    pub step: u64,
    /// With the latest turns only, and no calls.
    #[serde(rename = "past")]
    pub stored_history: StoredHistory,
}

impl Record {
    pub fn of(conversation: Conversation) -> Record {
        let mut record = Record::default();
        record.add(conversation);
        record
    }

    /// Adds what a later version has.
    pub(super) fn merge(&mut self, later: Record) {
        self.bookmark = later.bookmark.or(self.bookmark.take());
        self.served = later.served.or(self.served.take());
        for branch in later.branches {
            if !self.covers(&branch) {
                self.add(Arc::unwrap_or_clone(branch));
            }
        }
    }

    /// Whether merging `other` would add nothing.
    pub(super) fn holds_all_of(&self, other: &Record) -> bool {
        other.bookmark.is_none() && other.branches.iter().all(|branch| self.covers(branch))
    }

    /// Whether a branch is here already, or one that has gone further.
    fn covers(&self, branch: &Conversation) -> bool {
        let theirs = &branch.position;
        self.branches.iter().any(|own| {
            let is_same = theirs.serial != 0 && own.position.serial == theirs.serial;
            let is_further =
                own.position.reply_hashes.len() > theirs.reply_hashes.len() && own.retraces(branch);
            let has_all = is_further && branch.hidden.is_empty() && own.has_turns_of(branch);
            is_same || has_all || own.position.parent == Some(theirs.serial)
        })
    }

    fn add(&mut self, mut new: Conversation) {
        for old in std::mem::take(&mut self.branches) {
            if new.position.parent == Some(old.position.serial) {
                continue;
            }
            if new.retraces(&old) {
                new.take_over(&old);
            } else {
                self.branches.push(old);
            }
        }
        new.trim();
        self.branches.push(Arc::new(new));
        let mut weight = self.weight();
        while self.branches.len() > MAX_BRANCHES || (weight > MAX_BYTES && self.branches.len() > 1)
        {
            weight -= self.branches.remove(0).weight();
        }
    }

    pub(super) fn weight(&self) -> usize {
        let branches: usize = self.branches.iter().map(|it| it.weight()).sum();
        let served = self.served.as_ref().map_or(0, Served::weight);
        256 + branches
            + served
            + self
                .bookmark
                .as_ref()
                .map_or(0, |it| it.stored_history.weight())
    }
}

impl Conversation {
    /// Whether this has the settings of `other` and has come its way, so that it can stand for it.
    fn retraces(&self, other: &Conversation) -> bool {
        let fingerprint = |it: &Conversation| it.profile.as_ref().map(|it| it.fingerprint());
        let is_alike = self.position.catalogue == other.position.catalogue
            && self.sent_last == other.sent_last
            && fingerprint(self) == fingerprint(other);
        is_alike && (other.is_blank() || self.position.steps().starts_with(&other.position.steps()))
    }

    /// Whether nothing is remembered of it but its settings.
    fn is_blank(&self) -> bool {
        let has_flags = self.drops_reasoning
            || !self.remedies.is_empty()
            || self.made_bad_call
            || self.hides_nothing;
        self.turns.is_empty()
            && self.hidden.is_empty()
            && self.stored_history.is_none()
            && !has_flags
    }

    fn has_turns_of(&self, other: &Conversation) -> bool {
        let own: HashSet<u64> = self.turns.iter().map(|turn| turn.turn_hash).collect();
        other.turns.iter().all(|turn| own.contains(&turn.turn_hash))
    }

    /// Keeps the facts of a conversation that said the same, whose tools may have given other
    /// results. Of two replies to one history, the later stands.
    fn take_over(&mut self, other: &Conversation) {
        let mut histories: HashSet<_> = self.hidden.iter().map(|it| it.history).collect();
        histories.insert(self.position.history);
        let missing = other
            .hidden
            .iter()
            .filter(|it| !histories.contains(&it.history));
        self.hidden.splice(..0, missing.cloned());

        let turn_hashes: HashSet<u64> = self.turns.iter().map(|turn| turn.turn_hash).collect();
        let missing = other
            .turns
            .iter()
            .filter(|it| !turn_hashes.contains(&it.turn_hash));
        self.turns.extend(missing.cloned());
    }
}
