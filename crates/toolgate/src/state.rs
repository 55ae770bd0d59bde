//! What the gateway remembers between requests. All of it refines what a request already says: losing it costs a
//! cache miss at most.
//!
//! Requests are always served from memory. With `state.redis_url`, memory is brought up to date from the shared store
//! when a request arrives, and each change is queued for it. Of two copies of a record, the higher revision wins.

mod caller;
mod census;
mod conversation;
mod key;
mod levels;
mod shared;
mod totals;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use moka::{policy::EvictionPolicy, sync::Cache};
use prometheus::IntCounter;

pub use caller::Caller;
pub use census::Census;
pub use conversation::{Appended, Conversation, Exchange, Fit, Mark, Past, Pick, Pruning, Turn};
pub use key::{Identity, KEY_HEADERS, Key};
pub use levels::{Levels, Ruling};
use shared::{Shared, Write};
pub use totals::{Snapshot, Totals};

/// How long a census is reused, since it visits every conversation.
const CENSUS_LIFETIME: Duration = Duration::from_secs(1);

/// What is known when a request arrives.
#[derive(Default)]
pub struct Recalled {
    pub conversation: Option<Arc<Conversation>>,
    pub caller: Arc<Caller>,
}

/// One version of a record.
#[derive(Clone, Default)]
struct Revised<T> {
    revision: u64,
    value: T,
}

/// The time in microseconds, but always past `known`, so that order holds between replicas whose clocks differ.
fn revision_after(known: u64) -> u64 {
    let now = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_micros() as u64;
    now.max(known.saturating_add(1))
}

/// Conversations, callers, feedback levels and totals, bounded in size and age.
pub struct Store {
    conversations: Cache<Key, Revised<Arc<Conversation>>>,
    callers: Cache<Key, Arc<Caller>>,
    census: Cache<(), Census>,
    shared: Option<Arc<Shared>>,
    pub levels: Arc<Levels>,
    pub totals: Arc<Totals>,
}

impl Store {
    /// Does not wait for the shared store, which may be down. `failures` counts what had to do without it.
    pub fn new(settings: &toolgate_config::State, failures: IntCounter) -> anyhow::Result<Store> {
        let shared = settings
            .redis_url
            .as_deref()
            .map(|url| Shared::start(url, settings, failures))
            .transpose()?;
        let weight = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        let size = settings.max_size as u64;
        Ok(Store {
            conversations: Cache::builder()
                .max_capacity(size - size / 8)
                .weigher(move |_, known: &Revised<Arc<Conversation>>| weight(known.value.weight()))
                .eviction_policy(EvictionPolicy::lru())
                .time_to_idle(settings.ttl)
                .build(),
            callers: Cache::builder()
                .max_capacity(size / 8)
                .weigher(move |_, caller: &Arc<Caller>| weight(caller.weight()))
                .eviction_policy(EvictionPolicy::lru())
                .time_to_idle(settings.ttl)
                .build(),
            census: Cache::builder().time_to_live(CENSUS_LIFETIME).build(),
            levels: Levels::start(shared.clone()),
            totals: Totals::start(shared.clone()),
            shared,
        })
    }

    pub fn census(&self) -> Census {
        self.census.get_with((), || {
            Census::of(self.conversations.iter().map(|(_, known)| known.value))
        })
    }

    /// Takes one round trip to the shared store, which also brings the feedback levels.
    pub async fn recall(&self, conversation_key: &Key, caller_key: &Key) -> Recalled {
        let mut conversation = self.conversations.get(conversation_key);
        let mut caller = self.callers.get(caller_key).unwrap_or_default();
        let revision = conversation.as_ref().map_or(0, |known| known.revision);
        if let Some(shared) = &self.shared
            && let Some(news) = shared
                .news((conversation_key, revision), (caller_key, &caller))
                .await
        {
            if let Some(newer) = news.conversation {
                let entry = self.conversations.entry(*conversation_key);
                conversation = Some(
                    entry
                        .or_insert_with_if(|| newer.clone(), |it| it.revision < newer.revision)
                        .into_value(),
                );
            }
            if news.caller.is_ahead_of(&caller) {
                caller = self.change_caller(*caller_key, |known| known.catch_up(news.caller));
            }
            news.levels
                .into_iter()
                .for_each(|levels| self.levels.reconcile(levels));
        }
        Recalled {
            conversation: conversation.map(|known| known.value),
            caller,
        }
    }

    /// Stores a conversation, and waits until other replicas can see it.
    pub async fn keep(&self, key: Key, conversation: Conversation) {
        self.keep_soon(key, conversation);
        self.settle().await;
    }

    /// Stores a conversation without waiting for the shared store.
    pub fn keep_soon(&self, key: Key, mut conversation: Conversation) {
        self.conversations
            .get(&key)
            .inspect(|known| conversation.add_exchanges_of(&known.value));
        let value = Arc::new(conversation);
        let Some(shared) = &self.shared else {
            return self
                .conversations
                .insert(key, Revised { revision: 0, value });
        };
        let kept = self
            .conversations
            .entry(key)
            .and_upsert_with(|known| Revised {
                revision: revision_after(known.map_or(0, |known| known.value().revision)),
                value,
            });
        shared.queue(Write::Conversation(key, kept.into_value()));
    }

    /// Waits until the changes so far have reached the shared store: for `state.timeout` at most, and not at all while
    /// that is down.
    pub async fn settle(&self) {
        if let Some(shared) = &self.shared {
            shared.settle().await;
        }
    }

    pub fn update_caller(&self, key: Key, update: impl FnOnce(&mut Caller)) {
        self.change_caller(key, |caller| {
            let noted = caller.catalogs.revision;
            update(caller);
            let calls = std::mem::take(&mut caller.new_calls);
            // Queued while the entry is locked, so that counts reach the store in the order in which they were made.
            let Some(shared) = &self.shared else { return };
            if !calls.is_empty() {
                shared.queue(Write::Calls {
                    caller: key,
                    calls,
                    sum: caller.counted(),
                });
            }
            if caller.catalogs.revision != noted {
                shared.queue(Write::Catalogs(key, caller.catalogs.clone()));
            }
        });
    }

    fn change_caller(&self, key: Key, change: impl FnOnce(&mut Caller)) -> Arc<Caller> {
        let entry = self.callers.entry(key).and_upsert_with(|known| {
            let mut caller = known
                .map(|known| Caller::clone(known.value()))
                .unwrap_or_default();
            change(&mut caller);
            Arc::new(caller)
        });
        entry.into_value()
    }
}
