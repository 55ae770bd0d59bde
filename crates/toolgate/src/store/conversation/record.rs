//! What is filed under one key, and how two versions of it are merged.
//!
//! A conversation is filed under the hash of its history up to its 1st, 2nd, 4th, 8th… reply, so
//! conversations that open alike get records of their own soon after they differ. Until then, each
//! is a branch of one record, and none overwrites another.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Conversation, HiddenRounds, StoredHistory, Turn, served::Served};
use crate::store::key::Key;

const MAX_BRANCHES: usize = 256;

/// The limits on a record's own weight, and on that of its hidden rounds, which are stored apart.
const MAX_BYTES: usize = 3 << 20;
const MAX_HIDDEN_BYTES: usize = 8 << 20;

#[derive(Clone, Default)]
pub struct Record {
    /// Oldest first.
    pub branches: Vec<Arc<Conversation>>,
    pub bookmark: Option<Bookmark>,
    /// Only a record with a bookmark has this.
    pub served: Option<Served>,
}

/// Where in a conversation a reply stands. It is small, since each stored response has one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    /// The record that holds the conversation.
    pub record_key: Key,
    /// The response's place among that conversation's reply hashes.
    pub step: u64,
    /// With the latest turns only, and no calls.
    pub stored_history: StoredHistory,
}

impl Record {
    pub fn of(conversation: Conversation) -> Record {
        let mut record = Record::default();
        record.add(conversation);
        record
    }

    /// Adds what a later version has. Returns whether a later request could not derive that.
    pub(in crate::store) fn merge(&mut self, later: Record) -> bool {
        // Only a stored response has no other way to its conversation.
        let marked = later.bookmark.as_ref();
        let mut is_news = marked.is_some_and(|it| it.stored_history.replies > 0);
        self.bookmark = later.bookmark.or(self.bookmark.take());
        self.served = later.served.or(self.served.take());
        for branch in later.branches {
            if !self.covers(&branch) {
                is_news |= self.add(Arc::unwrap_or_clone(branch));
            }
        }
        is_news
    }

    /// The branches of an opening whose replies are known, each with the hash of its reply.
    pub(in crate::store) fn replied(&self) -> Vec<(u64, Record)> {
        let alone = |branch: &Arc<Conversation>| {
            let record = Record {
                branches: vec![branch.clone()],
                ..Record::default()
            };
            Some((branch.position.next?, record))
        };
        self.branches.iter().filter_map(alone).collect()
    }

    /// Lets a later conversation with the same opening stand for those that are here.
    pub(in crate::store) fn forget_replies(&mut self) {
        for branch in self
            .branches
            .iter_mut()
            .filter(|it| it.position.next.is_some())
        {
            Arc::make_mut(branch).position.next = None;
        }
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

    /// Returns whether `new` has more to tell than the branch that it replaces.
    fn add(&mut self, mut new: Conversation) -> bool {
        let mut replaced = Vec::new();
        for old in std::mem::take(&mut self.branches) {
            if new.position.parent == Some(old.position.serial) {
                replaced.push(old);
            } else if new.retraces(&old) {
                new.take_over(&old);
                replaced.push(old);
            } else {
                self.branches.push(old);
            }
        }
        new.trim();
        let is_news = !matches!(&replaced[..], [old] if new.adds_nothing_to(old));
        self.share_with_branches(&mut new);
        self.branches.push(Arc::new(new));
        while self.branches.len() > 1 && self.is_too_large() {
            self.branches.remove(0);
        }
        is_news
    }

    /// Forks that were read from a backend at different times have copies of the same turns.
    fn share_with_branches(&self, new: &mut Conversation) {
        let Some(latest) = self.branches.last() else {
            return;
        };
        let turns: HashMap<_, _> = latest.turns.iter().map(|it| (it.turn_hash, it)).collect();
        for turn in &mut new.turns {
            match turns.get(&turn.turn_hash) {
                Some(&known) if !Arc::ptr_eq(known, turn) && known == turn => *turn = known.clone(),
                _ => {}
            }
        }
    }

    fn is_too_large(&self) -> bool {
        self.branches.len() > MAX_BRANCHES
            || self.own_weight() > MAX_BYTES
            || self.shared_weight(|it| &it.hidden, HiddenRounds::weight) > MAX_HIDDEN_BYTES
    }

    pub(in crate::store) fn weight(&self) -> usize {
        let tools = self.shared_weight(|it| it.tools.as_slice(), |it| it.weight());
        self.own_weight() + tools + self.shared_weight(|it| &it.hidden, HiddenRounds::weight)
    }

    fn own_weight(&self) -> usize {
        let branches: usize = self.branches.iter().map(|it| it.own_weight()).sum();
        let served = self.served.as_ref().map_or(0, Served::weight);
        let bookmark = self
            .bookmark
            .as_ref()
            .map_or(0, |it| it.stored_history.weight());
        branches + served + bookmark + self.shared_weight(|it| &it.turns, Turn::weight)
    }

    /// The weight of what branches may have in common, each counted once.
    fn shared_weight<T>(
        &self,
        list: impl Fn(&Conversation) -> &[Arc<T>],
        weigh: impl Fn(&T) -> usize,
    ) -> usize {
        let (mut seen, is_alone) = (HashSet::new(), self.branches.len() == 1);
        let all = self.branches.iter().flat_map(|branch| list(branch));
        let distinct = all.filter(|it| is_alone || seen.insert(Arc::as_ptr(it)));
        distinct.map(|it| weigh(it)).sum()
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
