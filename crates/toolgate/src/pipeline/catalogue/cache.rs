//! Keeps compiled catalogues, so that a warm request costs a comparison and a look-up.
//!
//! The first bytes of `tools` pick a few candidates, and a comparison of every byte confirms one, so
//! a known catalogue is neither parsed nor hashed. Catalogues share their unchanged tools, so only
//! changed ones are compiled again. Small, medium and large ones wait in separate queues.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use moka::sync::Cache;
use tokio::sync::Semaphore;
use toolgate_config::Profile;
use toolgate_decide::Router;
use toolgate_wire::Api;

use super::{Catalogue, Compiled, Shrunk, Source, Tool, in_use::InUse, notes};
use crate::pipeline::by_bytes::ByBytes;
use crate::{
    cache,
    store::{Digest, digest},
};

const MAX_KEYS: usize = 4096;

/// The sizes up to which catalogues wait for a compiler only behind others of their kind.
const LANES: [usize; 3] = [32 << 10, 512 << 10, usize::MAX];

/// The bounded caches of catalogues and of single tools.
pub struct Catalogues {
    by_bytes: ByBytes<Weak<Catalogue>>,
    compiled: Cache<Digest, Arc<Kept>>,
    /// No entry counts for more, or a huge catalogue would be compiled for every request.
    heaviest: usize,
    /// The key of the latest catalogue with each set of names.
    latest: Cache<Digest, Digest>,
    /// The keys that were dropped for a later version.
    superseded: Cache<Digest, ()>,
    tools: InUse<Tool>,
    shrunk: InUse<Shrunk>,
    sharings: Arc<notes::SharingCache>,
    /// Compiling is CPU work: more of it at once than there are cores would only starve warm requests.
    compilers: [Arc<Semaphore>; LANES.len()],
}

struct Kept {
    compiled: Arc<Compiled>,
    weight: usize,
    has_come_again: AtomicBool,
}

impl Catalogues {
    /// `size` is the memory for compiled catalogues.
    pub fn new(size: usize) -> Catalogues {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Catalogues {
            by_bytes: ByBytes::new(cache::counted(MAX_KEYS).build()),
            compiled: cache::weighed(size, |kept: &Arc<Kept>| kept.weight).build(),
            heaviest: size / 4 * 3,
            latest: cache::counted(MAX_KEYS).build(),
            superseded: cache::counted(MAX_KEYS).build(),
            tools: InUse::new(),
            shrunk: InUse::new(),
            sharings: Arc::new(notes::SharingCache::new()),
            compilers: LANES.map(|_| Arc::new(Semaphore::new(cores))),
        }
    }

    /// The catalogue whose bytes `text` starts with. The comparison is of every byte, so it cannot be fooled.
    pub fn recognise(&self, api: Api, text: &[u8]) -> Option<Arc<Catalogue>> {
        self.by_bytes.find(api, text, |known| {
            let known = known.upgrade()?;
            (known.api == api && text.starts_with(known.raw.bytes())).then_some(known)
        })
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
        if let Some(kept) = self.compiled.get(&key) {
            kept.has_come_again.store(true, Relaxed);
            return Some(kept.compiled.clone());
        }
        let bytes = source.size();
        let compilers = &self.compilers[LANES.partition_point(|most| *most < bytes)];
        if compilers.available_permits() == 0 {
            tracing::debug!(bytes, "a catalogue waits for a compiler");
        }
        let permit = compilers.clone().acquire_owned().await.ok()?;
        let (this, profile, router) = (self.clone(), profile.clone(), router.cloned());
        let work = move || {
            let _permit = permit;
            // Requests that bring the same new catalogue at once wait for one result.
            let compile = || this.compile_anew(key, source, profile, router.as_deref());
            let kept = this.compiled.get_with(key, compile);
            this.compiled.run_pending_tasks();
            kept.compiled.clone()
        };
        tokio::task::spawn_blocking(work).await.ok()
    }

    fn compile_anew(
        &self,
        key: Digest,
        source: Source,
        profile: Arc<Profile>,
        router: Option<&Router>,
    ) -> Arc<Kept> {
        let shrunk = |key, shrink: &dyn Fn() -> Shrunk| self.shrunk.get_or_make(key, shrink);
        let (catalogue, sharings) = (self.read(source), self.sharings.clone());
        let compiled = Arc::new(Compiled::new(catalogue, profile, router, shrunk, sharings));
        self.supersede(key, &compiled);
        Arc::new(Kept {
            weight: compiled.weight().min(self.heaviest),
            has_come_again: self.superseded.contains_key(&key).into(),
            compiled,
        })
    }

    /// Drops the version that `new` follows, if that came only once. A tool that tells the time
    /// would otherwise fill the cache with versions of its catalogue, and evict everyone else's.
    fn supersede(&self, key: Digest, new: &Compiled) {
        let family = new.catalogue.hashes.family.to_le_bytes();
        let family = digest([&family[..], &new.profile.fingerprint()]);
        let earlier = self.latest.get(&family);
        self.latest.insert(family, key);
        let Some((earlier, old)) = earlier.and_then(|it| Some((it, self.compiled.get(&it)?)))
        else {
            return;
        };
        let changed = new
            .catalogue
            .changes_since(&old.compiled.catalogue.hashes)
            .1;
        if !old.has_come_again.load(Relaxed) && 2 * changed.len() < new.tools.len() {
            self.compiled.invalidate(&earlier);
            self.superseded.insert(earlier, ());
        }
    }

    fn read(&self, source: Source) -> Arc<Catalogue> {
        let (api, tools, id, is_loaded, translation) = match source {
            Source::Known(catalogue) => return catalogue,
            Source::Unread {
                api,
                tools,
                id,
                is_loaded,
                translation,
            } => (api, tools.detached(), id, is_loaded, translation),
        };
        let tool = |definition, digest| {
            self.tools
                .get_or_make(digest, || Tool::new(definition, digest))
        };
        let catalogue = Arc::new(Catalogue::new(
            api,
            tools,
            id,
            is_loaded,
            translation.as_deref(),
            tool,
        ));
        if !is_loaded {
            let is_alive = |known: &&Weak<Catalogue>| known.strong_count() > 0;
            let (text, known) = (catalogue.raw.bytes(), Arc::downgrade(&catalogue));
            self.by_bytes.add(api, text, known, is_alive);
        }
        catalogue
    }
}
