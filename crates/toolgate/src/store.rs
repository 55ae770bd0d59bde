//! What the gateway remembers between requests: one [`Store::recall`] before each, and one
//! [`Store::commit`] after it. All of it refines what a request already says, so losing it costs a
//! cache miss at most.
//!
//! Requests are always served from memory. With `state.redis_url`, a recall first brings memory up
//! to date from the shared store, and a commit queues its changes for it.

mod caller;
mod census;
mod conversation;
mod daily;
mod digest;
mod feedback;
mod key;
mod levels;
mod record;
mod responses;
mod served;
mod shared;
mod tool_hashes;
mod totals;

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;
use prometheus::IntCounter;
use toolgate_config::{Group, Level};

use crate::{cache, clock::unix_time};
pub use caller::{Caller, SeenCatalogue, habits, sequence};
pub use census::Census;
pub use conversation::{
    Appended, Conversation, Delivery, HiddenRounds, Layout, Opening, Pick, Position, Pruning,
    ReplyId, StoredHistory, Turn,
};
pub use daily::{DAYS_KEPT, Daily, Table};
pub use digest::{Digest, digest, short_hash};
pub use feedback::{Adjustment, Sample};
pub use key::{Identity, Key, RecordKey};
use levels::{Levels, Ruling};
pub use record::{Bookmark, Record};
pub use served::{DeliveredCall, Served};
use shared::{Shared, Write};
pub use tool_hashes::ToolHashes;
pub use totals::{Snapshot, Totals};

/// How long a census is reused, since it visits every conversation.
const CENSUS_LIFETIME: Duration = Duration::from_secs(1);

/// Where to look for what is known of a request.
pub struct Lookup {
    pub caller: Key,
    /// Where its conversation may be filed, the latest first. The first list with a record counts.
    pub places: Vec<Vec<RecordKey>>,
}

/// What is known when a request arrives.
#[derive(Default)]
pub struct Recalled {
    /// The conversations that it may belong to, oldest first.
    pub branches: Vec<Arc<Conversation>>,
    /// Set if it continues a stored response.
    pub bookmark: Option<Bookmark>,
    pub caller: Arc<Caller>,
    /// The highest level that the feedback loop allows.
    pub ceiling: Option<Level>,
}

/// All that one request changes.
#[derive(Default)]
pub struct Commit {
    pub caller: Key,
    pub records: Vec<(RecordKey, Record)>,
    /// Its catalogue, if that is not the one that the caller sent last.
    pub catalogue: Option<SeenCatalogue>,
    /// The tools that were called.
    pub calls: Vec<String>,
    pub sample: Option<Sample>,
}

/// One version of a record.
#[derive(Clone, Default)]
struct Revised<T> {
    revision: u64,
    value: T,
}

/// The time in microseconds, but past `known`, so that order holds between replicas' clocks.
fn revision_after(known: u64) -> u64 {
    let now = unix_time();
    (now.as_micros() as u64).max(known.saturating_add(1))
}

/// Conversations, callers, feedback levels and totals, bounded in size and age.
pub struct Store {
    records: Cache<RecordKey, Revised<Arc<Record>>>,
    callers: Cache<Key, Arc<Caller>>,
    census: Cache<(), Census>,
    shared: Option<Arc<Shared>>,
    levels: Arc<Levels>,
    pub feedback: feedback::Loops,
    pub responses: responses::Responses,
    pub totals: Arc<Totals>,
    pub daily: Arc<Daily>,
}

impl Store {
    /// Does not wait for the shared store. `failures` counts what had to do without it.
    pub fn new(settings: &toolgate_config::State, failures: IntCounter) -> anyhow::Result<Store> {
        let shared = match &settings.redis_url {
            Some(url) => Some(Shared::start(url, settings, failures)?),
            None => None,
        };
        let size = settings.max_size;
        let record_weight = |known: &Revised<Arc<Record>>| known.value.weight();
        let levels = Levels::start(shared.clone());
        Ok(Store {
            records: cache::weighed(size - size / 8, record_weight)
                .time_to_idle(settings.ttl)
                .build(),
            callers: cache::weighed(size / 8, |caller: &Arc<Caller>| caller.weight())
                .time_to_idle(settings.ttl)
                .build(),
            census: cache::counted(1).time_to_live(CENSUS_LIFETIME).build(),
            responses: responses::Responses::default(),
            feedback: feedback::Loops::new(levels.clone()),
            levels,
            totals: Totals::start(shared.clone()),
            daily: Daily::start(shared.clone()),
            shared,
        })
    }

    pub fn census(&self) -> Census {
        let records = || self.records.iter().map(|(_, known)| known.value);
        self.census.get_with((), || Census::of(records()))
    }

    /// Takes one round trip to the shared store, and a second to follow a bookmark.
    pub async fn recall(&self, lookup: &Lookup, group: &Group) -> Recalled {
        let mut records = self.read(lookup.caller, &lookup.places).await;
        let bookmark = records.first().and_then(|record| record.bookmark.clone());
        if let Some(bookmark) = &bookmark {
            let record_key = [vec![RecordKey::Conversation(bookmark.record_key)]];
            records = self.read(lookup.caller, &record_key).await;
        }
        Recalled {
            branches: records.iter().flat_map(|it| it.branches.clone()).collect(),
            bookmark,
            caller: self.callers.get(&lookup.caller).unwrap_or_default(),
            ceiling: self.feedback.standing(group).ceiling,
        }
    }

    async fn read(&self, caller: Key, places: &[Vec<RecordKey>]) -> Vec<Arc<Record>> {
        let is_known = |keys: &&Vec<RecordKey>| keys.iter().any(|it| self.records.contains_key(it));
        if let Some(shared) = &self.shared {
            // Another replica can only have taken a conversation further than memory has.
            let unknown = places.iter().take_while(|keys| !is_known(keys)).count();
            let keys = places.iter().take(unknown + 1).flatten().copied().collect();
            self.catch_up(shared, caller, keys).await;
        }
        let keys = places.iter().find(is_known).into_iter().flatten();
        keys.filter_map(|key| Some(self.records.get(key)?.value))
            .collect()
    }

    async fn catch_up(&self, shared: &Shared, caller_key: Key, keys: Vec<RecordKey>) {
        let revision = |key| {
            (
                key,
                self.records.get(&key).map_or(0, |known| known.revision),
            )
        };
        let known: Vec<(RecordKey, u64)> = keys.into_iter().map(revision).collect();
        let caller = self.callers.get(&caller_key).unwrap_or_default();
        let Some(news) = shared.news(&known, (&caller_key, &caller)).await else {
            return;
        };
        for (key, newer) in news.records {
            self.merge(key, newer.value, |own| own.max(newer.revision));
        }
        if news.caller.is_ahead_of(&caller) {
            self.change_caller(caller_key, |known| known.catch_up(news.caller));
        }
        if let Some(rulings) = news.levels {
            self.levels.reconcile(rulings);
        }
    }

    /// Merges each change under the records' lock. Returns what the feedback loop made of it.
    pub fn commit(&self, commit: Commit) -> Option<Adjustment> {
        for (key, record) in commit.records {
            let (base, merged) = self.merge(key, record, revision_after);
            self.share(Write::Record { key, base, merged });
        }
        let key = commit.caller;
        if let Some(catalogue) = commit.catalogue {
            self.change_caller(key, |caller| {
                caller.note_catalogue(catalogue);
                self.share(Write::Catalogues(key, caller.catalogues.clone()));
            });
        }
        if !commit.calls.is_empty() {
            self.change_caller(key, |caller| {
                commit.calls.iter().for_each(|tool| caller.count_call(tool));
                // Queued under the lock, so that counts reach the store in their order.
                self.share(Write::Calls {
                    caller: key,
                    calls: commit.calls,
                    sum: caller.counted(),
                });
            });
        }
        self.feedback.observe(&commit.sample?)
    }

    /// Waits until the commits so far have reached the shared store: for `state.timeout` at most,
    /// and not at all while that is down.
    pub async fn settle(&self) {
        if let Some(shared) = &self.shared {
            shared.settle().await;
        }
    }

    /// Forgets which tools a caller has used and sent.
    pub fn forget_caller(&self, key: &Key) {
        self.callers.remove(key);
    }

    fn share(&self, write: Write) {
        if let Some(shared) = &self.shared {
            shared.queue(write);
        }
    }

    /// Returns the record's revision before, and the record after.
    fn merge(
        &self,
        key: RecordKey,
        later: Record,
        revise: impl FnOnce(u64) -> u64,
    ) -> (u64, Revised<Arc<Record>>) {
        let mut base = 0;
        let merged = self.records.entry(key).and_upsert_with(|known| {
            let known = known.map(|it| it.into_value()).unwrap_or_default();
            let mut record = Arc::unwrap_or_clone(known.value);
            record.merge(later);
            base = known.revision;
            Revised {
                revision: revise(base),
                value: Arc::new(record),
            }
        });
        (base, merged.into_value())
    }

    fn change_caller(&self, key: Key, change: impl FnOnce(&mut Caller)) {
        self.callers.entry(key).and_upsert_with(|known| {
            let mut caller = known.map(|it| it.into_value()).unwrap_or_default();
            change(Arc::make_mut(&mut caller));
            caller
        });
    }
}
