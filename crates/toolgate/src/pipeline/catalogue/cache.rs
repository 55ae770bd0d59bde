//! Keeps compiled catalogues, so that a warm request costs a comparison and a look-up.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, Weak},
};

use moka::{policy::EvictionPolicy, sync::Cache};
use tokio::sync::Semaphore;
use toolgate_config::Profile;
use toolgate_decide::Router;
use toolgate_wire::{Api, Definition, Json};

use super::{Catalogue, Compiled, Digest, Shrunk, Tool, digest, notes};

const COMPILED_BYTES: u64 = 96 << 20;
const TOOL_BYTES: u64 = 24 << 20;

/// How many leading bytes pick the catalogues to compare a request with, and how many of those are kept.
const OPENING: usize = 128;
const PER_OPENING: usize = 8;

/// The bounded caches of catalogues and of single tools.
pub struct Catalogues {
    by_opening: Cache<u64, Arc<[Weak<Catalogue>]>>,
    compiled: Cache<Digest, Arc<Compiled>>,
    tools: Cache<Digest, Arc<Tool>>,
    shrunk: Cache<Digest, Arc<Shrunk>>,
    sharings: notes::SharingCache,
    hasher: RandomState,
    /// Compiling is CPU work: more of it at once than there are cores would only starve warm requests.
    compilers: Arc<Semaphore>,
}

/// Where a catalogue comes from: recognised by its bytes, or still to be read.
#[derive(Clone)]
pub enum Source {
    Known(Arc<Catalogue>),
    Unread {
        api: Api,
        tools: Json,
        id: Digest,
        is_loaded: bool,
    },
}

impl Source {
    pub fn new(api: Api, tools: &Json, known: Option<Arc<Catalogue>>) -> Source {
        match known {
            // A body with two `tools` members may have been recognised by the one that does not count.
            Some(known) if known.raw.bytes().len() == tools.bytes().len() => Source::Known(known),
            _ => Source::Unread {
                api,
                tools: tools.clone(),
                id: digest([api.as_str().as_bytes(), tools.bytes()]),
                is_loaded: false,
            },
        }
    }

    /// Tools that a history defines, and that the model therefore has, even those marked deferred.
    pub fn loaded(api: Api, tools: Json) -> Source {
        let id = digest([api.as_str().as_bytes(), tools.bytes(), b"loaded"]);
        Source::Unread {
            api,
            tools,
            id,
            is_loaded: true,
        }
    }

    pub fn id(&self) -> Digest {
        match self {
            Source::Known(catalogue) => catalogue.id,
            Source::Unread { id, .. } => *id,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Source::Known(catalogue) => catalogue.raw.bytes().len(),
            Source::Unread { tools, .. } => tools.bytes().len(),
        }
    }

    /// How many tools it has, counted no further than `limit`.
    pub fn count(&self, limit: usize) -> usize {
        match self {
            Source::Known(catalogue) => catalogue.tools.len(),
            Source::Unread { api, tools, .. } => Definition::count(*api, tools, limit),
        }
    }
}

fn weighed<V: Clone + Send + Sync + 'static>(
    bytes: u64,
    weight: fn(&V) -> usize,
) -> Cache<Digest, V> {
    // One entry may not weigh more than the cache, or a huge catalogue would be compiled for every request.
    let weigher = move |_: &Digest, value: &V| (weight(value) as u64).min(bytes / 2) as u32;
    Cache::builder()
        .max_capacity(bytes)
        .weigher(weigher)
        .eviction_policy(EvictionPolicy::lru())
        .build()
}

impl Default for Catalogues {
    fn default() -> Catalogues {
        Catalogues {
            by_opening: Cache::builder()
                .max_capacity(4096)
                .eviction_policy(EvictionPolicy::lru())
                .build(),
            compiled: weighed(COMPILED_BYTES, |compiled| compiled.weight()),
            tools: weighed(TOOL_BYTES, |tool| tool.weight()),
            shrunk: weighed(TOOL_BYTES, |shrunk| shrunk.weight()),
            sharings: weighed(TOOL_BYTES, notes::weight),
            hasher: RandomState::new(),
            compilers: Arc::new(Semaphore::new(
                std::thread::available_parallelism().map_or(1, usize::from),
            )),
        }
    }
}

impl Catalogues {
    /// The catalogue whose bytes `text` starts with. The comparison is of every byte, so it cannot be fooled.
    pub fn recognise(&self, api: Api, text: &[u8]) -> Option<Arc<Catalogue>> {
        let candidates = self
            .by_opening
            .get(&self.hasher.hash_one((api, text.get(..OPENING)?)))?;
        candidates
            .iter()
            .filter_map(Weak::upgrade)
            .find(|known| known.api == api && text.starts_with(known.raw.bytes()))
    }

    /// The catalogue compiled for `profile`. `setting` stands for everything else that the result depends on.
    /// `None` means that compiling failed, and the tools are to be forwarded as they came.
    pub async fn compile(
        self: &Arc<Self>,
        source: Source,
        profile: &Arc<Profile>,
        router: Option<&Arc<Router>>,
        setting: &Digest,
    ) -> Option<Arc<Compiled>> {
        let key = digest([&source.id()[..], &profile.fingerprint(), setting]);
        if let Some(compiled) = self.compiled.get(&key) {
            return Some(compiled);
        }
        let permit = self.compilers.clone().acquire_owned().await.ok()?;
        let (this, profile, router) = (self.clone(), profile.clone(), router.cloned());
        let work = move || {
            let _permit = permit;
            let compiled = this.compiled.get_with(key, || {
                let shrunk = |key, shrink: &dyn Fn() -> Shrunk| {
                    this.shrunk.get_with(key, || Arc::new(shrink()))
                };
                Arc::new(Compiled::new(
                    this.read(source),
                    profile,
                    router.as_deref(),
                    shrunk,
                    this.sharings.clone(),
                ))
            });
            // Evicting is otherwise put off for dozens of inserts, and these entries are large.
            this.compiled.run_pending_tasks();
            compiled
        };
        tokio::task::spawn_blocking(work).await.ok()
    }

    fn read(&self, source: Source) -> Arc<Catalogue> {
        let (api, tools, id, is_loaded) = match source {
            Source::Known(catalogue) => return catalogue,
            Source::Unread {
                api,
                tools,
                id,
                is_loaded,
            } => (api, tools.detached(), id, is_loaded),
        };
        let tool = |definition, digest| {
            self.tools
                .get_with(digest, || Arc::new(Tool::new(definition, digest)))
        };
        let catalogue = Arc::new(Catalogue {
            is_loaded,
            ..Catalogue::new(api, tools, id, tool)
        });
        if let Some(opening) = catalogue.raw.bytes().get(..OPENING).filter(|_| !is_loaded) {
            let key = self.hasher.hash_one((api, opening));
            let earlier = self.by_opening.get(&key).unwrap_or_default();
            let alive = earlier
                .iter()
                .filter(|known| known.strong_count() > 0)
                .take(PER_OPENING - 1)
                .cloned();
            self.by_opening.insert(
                key,
                [Arc::downgrade(&catalogue)]
                    .into_iter()
                    .chain(alive)
                    .collect(),
            );
        }
        catalogue
    }
}
