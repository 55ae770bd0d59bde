//! What the gateway remembers between requests: one [`Store::recall`] before each, and one
//! [`Store::commit`] after it.
//!
//! Requests are served from `memory`. Behind it stands a `backend`: the `sqlite` file, or `redis`.
//! The `keeper` brings memory up to date from there, and writes changes back. Each `entry` is
//! replaced only at the revision that its writer knew, and is otherwise merged and written again,
//! so any number of gateways can share a backend.

mod backend;
mod caller;
mod conversation;
mod digest;
mod entry;
mod exchange;
mod feedback;
mod format;
mod health;
mod keeper;
mod key;
mod memory;
mod name;
mod outbox;
mod redis;
mod remedies;
mod responses;
mod ruling;
mod sqlite;
mod sums;
mod table;
mod tool_hashes;
mod window;

use std::{collections::HashMap, sync::Arc, time::Duration};

use moka::sync::Cache;
use parking_lot::Mutex;
use prometheus::IntCounter;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use toolgate_config::{Group, Level, State};
use toolgate_wire::Remedy;

use crate::cache;
use backend::Backend;
pub use caller::{Caller, Pace, SeenCatalogue, habits, sequence};
use caller::{Catalogues, Usage};
pub use conversation::{
    Appended, Bookmark, Boundary, Census, Conversation, DeliveredCall, Delivery, HiddenRounds,
    Layout, Markers, Opening, Pick, Position, Pruning, Record, ReplyId, Served, StoredHistory,
    Turn,
};
pub use digest::{Digest, digest, short_hash};
use entry::Entry;
use exchange::Fault;
pub use feedback::{Adjustment, BadCall, Evidence, Sample};
use health::Health;
pub use health::{Status, StoreKind};
use keeper::{Keeper, Link};
pub use key::{Identity, Key, RecordKey};
use memory::Due;
use name::Name;
use remedies::KnownRemedies;
pub use sums::Sums;
pub use table::{DAYS_KEPT, Table, USUAL_DAYS};
pub use tool_hashes::ToolHashes;
pub use window::{KnownWindow, Window};

/// How long a census is reused, since it visits every conversation.
const CENSUS_LIFETIME: Duration = Duration::from_secs(1);

/// How long a caller's counts and its group's level are used before the file is asked again. A
/// conversation pins what it began with, so its bytes do not depend on this.
const CALLER_LIFETIME: Duration = Duration::from_millis(250);

/// The longest that a process waits for the backend as it ends.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// Where to look for what is known of a request.
pub struct Lookup {
    pub caller: Key,
    /// Stands for its caller, provider and model.
    pub model: Key,
    /// Where its conversation may be filed, the latest first. The first list with a record counts.
    pub places: Vec<Vec<RecordKey>>,
    /// The hashes of its last two replies, the latest first.
    pub last_replies: Vec<u64>,
    /// The bookmarks that may lead to its conversation if that has lost its opening, the surest first.
    pub trail: Vec<Key>,
}

/// What is known when a request arrives.
#[derive(Default)]
pub struct Recalled {
    /// The conversations that it may belong to, oldest first.
    pub branches: Vec<Arc<Conversation>>,
    /// Set if it continues a stored response.
    pub bookmark: Option<Bookmark>,
    /// The conversation at the end of [`Lookup::trail`], if `branches` are out of date.
    pub trailed: Option<Arc<Conversation>>,
    pub caller: Caller,
    /// The highest level that the feedback loop allows.
    pub ceiling: Option<Level>,
    /// What its upstream has needed in order to take such requests.
    pub remedies: Vec<Remedy>,
    pub window: Option<KnownWindow>,
}

/// All that one request changes.
#[derive(Default)]
pub struct Commit {
    pub caller: Key,
    pub upstream: Key,
    pub records: Vec<(RecordKey, Record)>,
    /// Its catalogue, if that is not the one that the caller sent last.
    pub catalogue: Option<SeenCatalogue>,
    /// The tools that were called.
    pub calls: Vec<String>,
    pub sample: Option<Sample>,
    /// What went wrong, if the sample is an error.
    pub evidence: Option<Evidence>,
    /// Its [`Lookup::model`], and the remedies with which the upstream took it.
    pub remedies: Option<(Key, Vec<Remedy>)>,
    /// The same key, and what the request has shown of that model's window.
    pub window: Option<(Key, KnownWindow)>,
}

impl Commit {
    /// Files `served` with the response that this commit bookmarks.
    pub fn note_served(&mut self, served: Option<Served>) {
        let mut records = self.records.iter_mut().map(|(_, record)| record);
        if let Some(record) = records.find(|it| it.bookmark.is_some()) {
            record.served = served;
        }
    }
}

/// Conversations, callers, feedback levels, stored responses and sums, bounded in size and age.
pub struct Store {
    keeper: Arc<Keeper>,
    /// The keeper's task, and what ends it.
    writer: TaskTracker,
    stop: CancellationToken,
    /// The callers and models about which the file has just been asked.
    fresh_callers: Cache<Key, ()>,
    census: Cache<(), Census>,
    /// Held while a commit moves conversations between records.
    filing: Mutex<()>,
    pub feedback: feedback::Loops,
    pub responses: responses::Responses,
    pub sums: Arc<Sums>,
}

impl Store {
    /// A store that no other process sees, and that leaves nothing behind.
    pub fn in_memory(settings: &State) -> Store {
        Store::on(settings, None)
    }

    /// The store that the settings name. It works from memory while its backend does not, and
    /// `failures` counts what had to do without that.
    pub fn open(settings: &State, failures: IntCounter) -> anyhow::Result<Store> {
        let (backend, health) = if let Some(url) = &settings.redis_url {
            let redis = redis::Redis::new(url, settings)?;
            let health = Arc::new(Health::new(redis.address(), failures));
            (Backend::Redis(Box::new(redis)), health)
        } else if settings.is_in_memory() {
            return Ok(Store::in_memory(settings));
        } else {
            let (file, health) = sqlite::Sqlite::open(settings, failures);
            (Backend::File(Arc::new(file)), health)
        };
        let backend = Arc::new(backend);
        let link = Link { backend, health };
        let store = Store::on(settings, Some(link.clone()));
        let writing = store
            .keeper
            .clone()
            .run(link, store.sums.clone(), store.stop.clone());
        store.writer.spawn(writing);
        Ok(store)
    }

    fn on(settings: &State, link: Option<Link>) -> Store {
        let sums = Sums::new(link.clone().map(|it| (it.backend, it.health)));
        let keeper = Arc::new(Keeper::new(settings, link));
        Store {
            fresh_callers: cache::counted(4096).time_to_live(CALLER_LIFETIME).build(),
            census: cache::counted(1).time_to_live(CENSUS_LIFETIME).build(),
            filing: Mutex::default(),
            writer: TaskTracker::new(),
            stop: CancellationToken::new(),
            feedback: feedback::Loops::new(keeper.clone()),
            responses: responses::Responses(keeper.clone()),
            sums: Arc::new(sums),
            keeper,
        }
    }

    pub fn status(&self) -> Status {
        match &self.keeper.link {
            Some(link) if self.has_replicas() => link.health.status(StoreKind::Redis),
            Some(link) => link.health.status(StoreKind::File),
            None => Status {
                kind: StoreKind::Memory,
                location: None,
                fault: None,
                is_unavailable: false,
                set_aside: None,
            },
        }
    }

    /// Whether it is shared through Redis.
    pub fn has_replicas(&self) -> bool {
        self.keeper
            .link
            .as_ref()
            .is_some_and(|it| it.backend.has_replicas())
    }

    pub fn census(&self) -> Census {
        let records = || self.keeper.memory.records().filter_map(Entry::into_record);
        self.census.get_with((), || Census::of(records()))
    }

    /// Takes one round trip to the backend, and more only to follow a bookmark.
    pub async fn recall(&self, lookup: &Lookup, group: &Group) -> Recalled {
        let (caller, upstream) = (lookup.caller, Key::of_upstream(group));
        let (usage, catalogues) = (Name::Usage { caller, upstream }, Name::Catalogues(caller));
        let (remedies, mut others) = (Name::Remedies(lookup.model), Vec::new());
        if self.is_due(lookup.model) {
            others.extend([usage.clone(), catalogues.clone(), remedies.clone()]);
            others.push(Name::Window(lookup.model));
            others.extend(group.feedback.map(|_| feedback::ruling_name(group)));
        }
        let mut records = self.read(caller, &lookup.places, others).await;
        let bookmark = records.first().and_then(|record| record.bookmark.clone());
        if let Some(bookmark) = &bookmark {
            let place = [vec![RecordKey::Conversation(bookmark.record_key)]];
            records = self.read(caller, &place, Vec::new()).await;
        }
        let branches = Vec::from_iter(records.iter().flat_map(|it| it.branches.clone()));
        // The reply that a branch ended with is not always known, but those before it are.
        let is_current = |branch: &Arc<Conversation>| match lookup.last_replies[..] {
            [] => true,
            [only] => branch.position.steps().contains(&only),
            [_, before, ..] => branch.position.reply_hashes.contains(&before),
        };
        let trailed = match lookup.trail.is_empty() || branches.iter().any(is_current) {
            true => None,
            false => self.follow(caller, &lookup.trail).await,
        };
        let memory = &self.keeper.memory;
        Recalled {
            branches,
            trailed,
            bookmark,
            caller: Caller {
                usage: usage_in(memory.entry(&usage)).counts,
                catalogues: catalogues_in(memory.entry(&catalogues)),
            },
            ceiling: self.feedback.standing(group).ceiling,
            remedies: match memory.entry(&remedies) {
                Some(Entry::Remedies(known)) => known.current(),
                _ => Vec::new(),
            },
            window: match memory.entry(&Name::Window(lookup.model)) {
                Some(Entry::Window(known)) if known.is_current() => Some(known),
                _ => None,
            },
        }
    }

    /// The conversation whose reply is bookmarked under the first of `keys` that is known.
    async fn follow(&self, caller: Key, keys: &[Key]) -> Option<Arc<Conversation>> {
        let read = async |keys: &[Key]| {
            let places = Vec::from_iter(keys.iter().map(|key| vec![RecordKey::Conversation(*key)]));
            self.read(caller, &places, Vec::new()).await.pop()
        };
        let bookmark = read(keys).await?.bookmark.clone()?;
        let record = read(&[bookmark.record_key]).await?;
        let mut branches = record.branches.iter();
        let marked = branches.rfind(|it| it.position.steps().contains(&bookmark.step));
        marked.cloned()
    }

    /// Whether the backend is to be asked about a caller.
    fn is_due(&self, model: Key) -> bool {
        let is_stale = || self.fresh_callers.entry(model).or_default().is_fresh();
        self.has_replicas() || (self.keeper.link.is_some() && is_stale())
    }

    /// How the response that a caller knows by `id` was made.
    pub async fn served(&self, identity: &Identity, id: &str) -> Option<Served> {
        let place = [vec![RecordKey::Conversation(identity.stored(id))]];
        let records = self.read(identity.caller, &place, Vec::new()).await;
        records.first()?.served.clone()
    }

    /// The records of the first place that has any. `others` are brought up to date on the way.
    async fn read(
        &self,
        caller: Key,
        places: &[Vec<RecordKey>],
        mut others: Vec<Name>,
    ) -> Vec<Arc<Record>> {
        // Another gateway can only have taken a conversation further than memory has.
        let is_known = |key: &RecordKey| self.keeper.memory.get(&Name::Record(*key)).is_some();
        let unknown = places
            .iter()
            .take_while(|it| !it.iter().any(is_known))
            .count();
        others.extend(
            places
                .iter()
                .take(unknown + 1)
                .flatten()
                .copied()
                .map(Name::Record),
        );
        let patience = self.keeper.patience();
        let mut found: HashMap<_, _> = self.keeper.fetch(others, caller, patience).await;
        for keys in places {
            let entries = keys
                .iter()
                .filter_map(|key| found.remove(&Name::Record(*key)));
            let records = Vec::from_iter(entries.filter_map(Entry::into_record));
            if !records.is_empty() {
                return records;
            }
        }
        Vec::new()
    }

    /// Merges each change into memory. Returns what the feedback loop made of it.
    pub fn commit(&self, commit: Commit) -> Option<Adjustment> {
        let (caller, upstream) = (commit.caller, commit.upstream);
        for (key, record) in commit.records {
            self.file(caller, key, record);
        }
        if let Some((model, worked)) = commit.remedies {
            let known = Entry::Remedies(KnownRemedies::of(worked));
            self.keeper.change(Name::Remedies(model), caller, |_| {
                (known, Due::BeforeTheReplyEnds)
            });
        }
        if let Some((model, known)) = commit.window {
            let change = |_| (Entry::Window(known), Due::BeforeTheReplyEnds);
            self.keeper.change(Name::Window(model), caller, change);
        }
        if let Some(seen) = commit.catalogue {
            self.keeper
                .change(Name::Catalogues(caller), caller, |known| {
                    let catalogues = catalogues_in(known).with(seen);
                    (Entry::Catalogues(catalogues), Due::BeforeTheReplyEnds)
                });
        }
        if !commit.calls.is_empty() {
            let (name, calls) = (Name::Usage { caller, upstream }, commit.calls.clone());
            self.keeper.memory.change(name, caller, calls, |known| {
                let mut usage = usage_in(known);
                usage.count(&commit.calls);
                (Entry::Usage(usage), self.due(false))
            });
        }
        self.feedback.observe(&commit.sample?, commit.evidence)
    }

    /// A first request is filed under its opening alone, which saves most conversations a write.
    /// When another opens alike, the earlier one moves to the record of its reply.
    fn file(&self, caller: Key, key: RecordKey, record: Record) {
        let RecordKey::Opening(opening) = key else {
            return self.merge(caller, key, record);
        };
        let _filing = self.filing.lock();
        let known = self.keeper.memory.entry(&Name::Record(key));
        for (reply, earlier) in known
            .and_then(Entry::into_record)
            .iter()
            .flat_map(|it| it.replied())
        {
            self.merge(caller, RecordKey::Conversation(opening.at(reply)), earlier);
        }
        self.merge(caller, key, record);
    }

    fn merge(&self, caller: Key, key: RecordKey, later: Record) {
        self.keeper.change(Name::Record(key), caller, |known| {
            let mut record = known.and_then(Entry::into_record).unwrap_or_default();
            let changed = Arc::make_mut(&mut record);
            if matches!(key, RecordKey::Opening(_)) {
                changed.forget_replies();
            }
            let is_news = changed.merge(later);
            (Entry::Record(record), self.due(is_news))
        });
    }

    /// `is_needed` says that a later request needs the change in order to repeat our bytes.
    fn due(&self, is_needed: bool) -> Due {
        if is_needed || self.has_replicas() {
            Due::BeforeTheReplyEnds
        } else {
            Due::Soon
        }
    }

    /// Waits until what later requests need of the commits so far would outlast this process.
    pub async fn settle(&self) {
        self.keeper.settle().await;
    }

    /// Stores all that is still only in memory, before the process ends.
    pub async fn close(&self) {
        let Some(link) = &self.keeper.link else {
            return;
        };
        self.stop.cancel();
        self.writer.close();
        if tokio::time::timeout(CLOSING_TIME, self.writer.wait())
            .await
            .is_err()
        {
            link.health.fail(Fault::Refusing(
                "the last changes were not stored in time".to_owned(),
            ));
        }
    }

    /// Forgets in this process which tools a caller has used and sent.
    pub fn forget_caller(&self, key: &Key) {
        self.keeper.memory.forget(|name| {
            matches!(name, Name::Usage { caller, .. } | Name::Catalogues(caller) if caller == key)
        });
    }
}

fn usage_in(entry: Option<Entry>) -> Usage {
    match entry {
        Some(Entry::Usage(usage)) => usage,
        _ => Usage::default(),
    }
}

fn catalogues_in(entry: Option<Entry>) -> Catalogues {
    match entry {
        Some(Entry::Catalogues(catalogues)) => catalogues,
        _ => Catalogues::default(),
    }
}
