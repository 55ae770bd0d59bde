//! The handle that callers use: answers from the cache, queues what is missing, and waits for a
//! bounded time.

use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, watch};

use crate::backend::{Backend, Loading};
use crate::lane::Lane;
use crate::queue::{Job, Key, PendingVector, Store};
use crate::vector::Vector;
use crate::{Error, Source};

/// Only this much of a text is embedded, in bytes. It bounds the queues, and stays within what
/// small models accept.
const LONGEST_TEXT: usize = 2048;

/// Embeds texts. Clones share one model, cache and queue; the background work ends with the last of
/// them.
#[derive(Clone)]
pub struct Embedder {
    loading: Loading,
    store: Arc<Store>,
    queries: mpsc::Sender<Job>,
    bulk: mpsc::Sender<Job>,
}

impl Embedder {
    /// Starts loading `source` in the background. A failed load is retried later. Call it inside a
    /// tokio runtime.
    ///
    /// The model hub redirects to its file servers, so to download MiniLM `http` must follow
    /// redirects, as reqwest's clients do by default.
    pub fn start(source: Source, http: reqwest::Client) -> Embedder {
        let loading = Backend::load(source, http);
        let store = Arc::new(Store::new());
        let [queries, bulk] =
            [Lane::Query, Lane::Bulk].map(|lane| lane.open(loading.clone(), Arc::clone(&store)));
        Embedder {
            loading,
            store,
            queries,
            bulk,
        }
    }

    /// Waits until the source has loaded or has failed to. An endpoint has nothing to load.
    pub async fn settled(&self) -> Result<(), Error> {
        Backend::loaded(&self.loading).await.map(drop)
    }

    /// Whether [`Embedder::settled`] would return at once.
    pub fn is_settled(&self) -> bool {
        self.loading.borrow().is_some()
    }

    /// An endpoint's model, and the tokens that it was sent since the last call of this.
    pub fn take_usage(&self) -> Option<(String, u64)> {
        match &*self.loading.borrow() {
            Some(Ok(Backend::Endpoint(endpoint))) => Some(endpoint.take_usage()),
            _ => None,
        }
    }

    /// One unit vector for each text, or [`Error::TimedOut`] after `wait`, in which case the work
    /// goes on.
    pub async fn embed(&self, texts: &[String], wait: Duration) -> Result<Vec<Arc<[f32]>>, Error> {
        if let Some(Err(error)) = &*self.loading.borrow() {
            return Err(error.clone());
        }
        let mut vectors = Vec::with_capacity(texts.len());
        let mut missing = Vec::new();
        for (position, text) in texts.iter().enumerate() {
            let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
            let key = blake3::hash(text.as_bytes());
            let cached = self.store.cache.get(&key);
            if cached.is_none() {
                missing.push((position, key, text));
            }
            vectors.push(cached);
        }
        if !missing.is_empty() {
            let lane = Lane::for_texts(missing.len());
            let arrivals: Vec<_> = missing
                .iter()
                .map(|&(_, key, text)| self.request(lane, key, text))
                .collect::<Result<_, _>>()?;
            let all_arrived = async {
                for (&(position, ..), arrival) in missing.iter().zip(arrivals) {
                    vectors[position] = Some(vector_of(arrival).await?);
                }
                Ok(())
            };
            tokio::time::timeout(wait, all_arrived)
                .await
                .unwrap_or(Err(Error::TimedOut))?;
        }
        Ok(vectors.into_iter().flatten().collect())
    }

    /// Queues a text, unless another caller has already done so.
    fn request(&self, lane: Lane, key: Key, text: &str) -> Result<PendingVector, Error> {
        let mut pending = self.store.pending();
        // A query does not wait for its text in the bulk lane, where it may be last of thousands.
        let vacancy = match pending.entry((lane, key)) {
            Entry::Occupied(entry) => return Ok(entry.get().clone()),
            Entry::Vacant(vacancy) => vacancy,
        };
        let (outcome, arrival) = watch::channel(self.store.cache.get(&key).map(Ok));
        if arrival.borrow().is_some() {
            return Ok(arrival);
        }
        let queue = if lane == Lane::Query {
            &self.queries
        } else {
            &self.bulk
        };
        match queue.try_send(Job {
            key,
            text: text.to_owned(),
            outcome,
        }) {
            Ok(()) => Ok(vacancy.insert(arrival).clone()),
            Err(TrySendError::Full(_)) => Err(Error::Busy),
            Err(TrySendError::Closed(_)) => Err(Error::Stopped),
        }
    }
}

async fn vector_of(mut arrival: PendingVector) -> Result<Vector, Error> {
    let Ok(outcome) = arrival.wait_for(Option::is_some).await else {
        return Err(Error::Stopped);
    };
    outcome.clone().unwrap_or(Err(Error::Stopped))
}

impl fmt::Debug for Embedder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Embedder")
            .field("settled", &self.is_settled())
            .finish_non_exhaustive()
    }
}
