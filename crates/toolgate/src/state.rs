//! What the gateway remembers between requests. All of it refines what a request already says: losing it costs a
//! cache miss at most.

mod caller;
mod census;
mod conversation;
mod key;
mod totals;

use std::{sync::Arc, time::Duration};

use moka::{policy::EvictionPolicy, sync::Cache};

pub use caller::Caller;
pub use census::Census;
pub use conversation::{Appended, Conversation, Exchange, Past, Pick, Pruning, Turn};
pub use key::{Identity, KEY_HEADERS, Key};
pub use totals::{Snapshot, Totals};

/// How long a census is reused, since it visits every conversation.
const CENSUS_LIFETIME: Duration = Duration::from_secs(1);

/// What is known when a request arrives.
#[derive(Default)]
pub struct Recalled {
    pub conversation: Option<Arc<Conversation>>,
    pub caller: Arc<Caller>,
}

/// Conversations and callers, bounded in size and age.
pub struct Store {
    conversations: Cache<Key, Arc<Conversation>>,
    callers: Cache<Key, Arc<Caller>>,
    census: Cache<(), Census>,
    pub totals: Totals,
}

impl Store {
    pub fn new(settings: &toolgate_config::State) -> Store {
        let weight = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        let size = settings.max_size as u64;
        Store {
            conversations: Cache::builder()
                .max_capacity(size - size / 8)
                .weigher(move |_, conversation: &Arc<Conversation>| weight(conversation.weight()))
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
            totals: Totals::default(),
        }
    }

    pub fn census(&self) -> Census {
        self.census.get_with((), || Census::of(self.conversations.iter().map(|(_, conversation)| conversation)))
    }

    pub async fn recall(&self, conversation: &Key, caller: &Key) -> Recalled {
        Recalled {
            conversation: self.conversations.get(conversation),
            caller: self.callers.get(caller).unwrap_or_default(),
        }
    }

    pub async fn keep(&self, key: Key, conversation: Conversation) {
        self.conversations.insert(key, Arc::new(conversation));
    }

    pub fn update_caller(&self, key: Key, update: impl FnOnce(&mut Caller)) {
        self.callers.entry(key).and_upsert_with(|known| {
            let mut caller = known.map(|known| Caller::clone(known.value())).unwrap_or_default();
            update(&mut caller);
            Arc::new(caller)
        });
    }
}
