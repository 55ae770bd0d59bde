//! The background work: a queue and a worker for each lane, and the vectors that they make.

use std::collections::HashMap;
use std::sync::Arc;

use moka::{policy::EvictionPolicy, sync::Cache};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};

use crate::Error;
use crate::backend::{Backend, Loading};
use crate::lane::Lane;
use crate::vector::Vector;

/// Holds 10,000 of the widest vectors in common use (3,072 values), or 75,000 of MiniLM's.
const CACHE_BYTES: u64 = 128 << 20;
/// A cache entry's key and book-keeping.
const ENTRY_BYTES: usize = 200;

pub(crate) type Key = blake3::Hash;

/// A vector to come.
pub(crate) type PendingVector = watch::Receiver<Option<Result<Vector, Error>>>;

pub(crate) struct Job {
    pub(crate) key: Key,
    pub(crate) text: String,
    pub(crate) outcome: watch::Sender<Option<Result<Vector, Error>>>,
}

/// The vectors that are known, and those on their way.
pub(crate) struct Store {
    pub(crate) cache: Cache<Key, Vector>,
    pending: Mutex<HashMap<(Lane, Key), PendingVector>>,
}

impl Store {
    pub(crate) fn new() -> Store {
        let bytes = |_: &Key, vector: &Vector| (size_of_val(&**vector) + ENTRY_BYTES) as u32;
        Store {
            cache: Cache::builder()
                .eviction_policy(EvictionPolicy::lru())
                .max_capacity(CACHE_BYTES)
                .weigher(bytes)
                .build(),
            pending: Mutex::default(),
        }
    }

    pub(crate) fn pending(&self) -> MutexGuard<'_, HashMap<(Lane, Key), PendingVector>> {
        self.pending.lock()
    }

    fn finish(&self, lane: Lane, job: Job, outcome: Result<Vector, Error>) {
        // Cached before it stops being pending, so that a caller always finds it in one of the two.
        if let Ok(vector) = &outcome {
            self.cache.insert(job.key, Arc::clone(vector));
        }
        self.pending().remove(&(lane, job.key));
        job.outcome.send_replace(Some(outcome));
    }
}

impl Lane {
    /// Starts this lane's worker, which ends when the returned queue is dropped.
    pub(crate) fn open(self, loading: Loading, store: Arc<Store>) -> mpsc::Sender<Job> {
        let (queue, jobs) = mpsc::channel(match self {
            Lane::Query => 1024,
            Lane::Bulk => 16_384,
        });
        tokio::spawn(self.work(jobs, loading, store));
        queue
    }

    async fn work(self, mut jobs: mpsc::Receiver<Job>, loading: Loading, store: Arc<Store>) {
        while let Some(first) = jobs.recv().await.filter(|_| !jobs.is_closed()) {
            let mut batch = vec![first];
            let outcome = async {
                let backend = Backend::loaded(&loading).await?;
                batch.extend(
                    std::iter::from_fn(|| jobs.try_recv().ok()).take(backend.batch_size() - 1),
                );
                backend
                    .embed(
                        batch
                            .iter_mut()
                            .map(|job| std::mem::take(&mut job.text))
                            .collect(),
                        self,
                    )
                    .await
            };
            match outcome.await {
                Ok(vectors) => {
                    batch
                        .into_iter()
                        .zip(vectors)
                        .for_each(|(job, vector)| store.finish(self, job, Ok(vector)));
                }
                Err(error) => {
                    // The rest of the queue would meet the same fault, one timeout after another.
                    batch.extend(std::iter::from_fn(|| jobs.try_recv().ok()));
                    batch
                        .into_iter()
                        .for_each(|job| store.finish(self, job, Err(error.clone())));
                }
            }
        }
    }
}
