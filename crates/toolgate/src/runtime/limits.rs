//! Counts the requests and the bytes in flight, and turns away what would pass their limits.
//!
//! A body is held about [`MEMORY_TO_A_BYTE`] times over. Whatever else a request holds is counted
//! at the same rate, so that the limit bounds memory for any shape of request.
//!
//! | What | Counts as | Until |
//! |---|---|---|
//! | Headers and body | Their bytes, as they arrive or inflate. An announced length sets nothing aside. | The reply ends |
//! | Messages, calls, and the values of a large and dense body | A third of their memory, by `pipeline/request/memory.rs` | The same |
//! | A stored history; what a trace keeps | Its bytes; two thirds of them | The same |
//! | A compiled catalogue | Three times its JSON and 680 bytes a tool, once for all that share it, and at most half of what the request leaves of the limit | The last of those ends |
//! | A reply over 32 KiB | The most that was held of it at once | The client has taken it |
//!
//! A reply has been paid for, so replies may pass the limit by `server.max_body_size`, while new
//! requests are refused. A whole reply over 64 KiB counts as a request until the client has taken it.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use toolgate_config::Server;

use crate::{store::Digest, upstream::Room};

const MEMORY_TO_A_BYTE: usize = 3;
const BYTES_KEY: &str = "server.max_bytes_in_flight";

#[derive(Debug, thiserror::Error)]
pub enum OverLimit {
    #[error("the gateway is at its limit {0}; try again shortly")]
    Busy(&'static str),
    #[error("the request body is larger than {key} ({limit} bytes)")]
    TooLarge { key: &'static str, limit: usize },
    #[error("the request has too many parts to be held within {BYTES_KEY} ({0} bytes)")]
    TooHeavy(usize),
}

#[derive(Default)]
pub struct Limits {
    requests: AtomicUsize,
    bytes: Arc<AtomicUsize>,
    catalogues: Mutex<HashMap<Digest, CatalogueInUse>>,
}

/// Open requests keep a compiled catalogue alive whether or not the cache does, and share it.
struct CatalogueInUse {
    requests: usize,
    bytes: usize,
}

/// A request's share of the limits, which it gives back when dropped.
pub struct Admission {
    limits: Arc<Limits>,
    bytes: usize,
    max_bytes: usize,
    catalogues: Vec<Digest>,
    pub room: Room,
}

impl Limits {
    pub fn admit(self: &Arc<Self>, settings: &Server) -> Result<Admission, OverLimit> {
        let others = self.requests.fetch_add(1, Relaxed);
        // A reply has been paid for, so it may go past the limit that keeps new requests out.
        let reply_limit = settings.max_bytes_in_flight + settings.max_body_size;
        let admission = Admission {
            limits: self.clone(),
            bytes: 0,
            max_bytes: settings.max_bytes_in_flight,
            catalogues: Vec::new(),
            room: Room::new(self.bytes.clone(), reply_limit),
        };
        (others < settings.max_requests_in_flight)
            .then_some(admission)
            .ok_or(OverLimit::Busy("server.max_requests_in_flight"))
    }

    pub fn requests_in_flight(&self) -> usize {
        self.requests.load(Relaxed)
    }

    fn take(&self, bytes: usize, limit: usize) -> Result<(), OverLimit> {
        let within = |held: usize| Some(held + bytes).filter(|total| *total <= limit);
        match self.bytes.fetch_update(Relaxed, Relaxed, within) {
            Err(_) if bytes > 0 => Err(OverLimit::Busy(BYTES_KEY)),
            _ => Ok(()),
        }
    }
}

impl Admission {
    /// Refuses bytes that would not fit an idle gateway either, whose client must not be told to
    /// try again.
    pub fn could_add_bytes(&self, bytes: usize) -> Result<(), OverLimit> {
        let (key, limit) = (BYTES_KEY, self.max_bytes);
        (bytes <= limit - self.bytes)
            .then_some(())
            .ok_or(OverLimit::TooLarge { key, limit })
    }

    /// Counts bytes of the body.
    pub fn add_bytes(&mut self, bytes: usize) -> Result<(), OverLimit> {
        self.could_add_bytes(bytes)?;
        self.limits.take(bytes, self.max_bytes)?;
        self.bytes += bytes;
        Ok(())
    }

    pub fn remove_bytes(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.limits.bytes.fetch_sub(bytes, Relaxed);
    }

    /// Counts memory that the request takes beyond what its bytes account for.
    pub fn add_memory(&mut self, memory: usize) -> Result<(), OverLimit> {
        match self.add_bytes(memory / MEMORY_TO_A_BYTE) {
            Err(OverLimit::TooLarge { limit, .. }) => Err(OverLimit::TooHeavy(limit)),
            added => added,
        }
    }

    pub fn remove_memory(&mut self, memory: usize) {
        self.remove_bytes(memory / MEMORY_TO_A_BYTE);
    }

    /// Counts the memory of each compiled catalogue, unless another open request has. They have
    /// limits of their own, so they take at most half of the room that the request leaves: an
    /// idle gateway never refuses them.
    pub fn add_catalogues(&mut self, catalogues: &[(Digest, usize)]) -> Result<(), OverLimit> {
        let mut most = (self.max_bytes - self.bytes) / 2;
        let mut in_use = self.limits.catalogues.lock();
        for &(id, memory) in catalogues {
            match in_use.entry(id) {
                Entry::Occupied(mut known) => known.get_mut().requests += 1,
                Entry::Vacant(place) => {
                    let bytes = most.min(memory / MEMORY_TO_A_BYTE);
                    self.limits.take(bytes, self.max_bytes)?;
                    most -= bytes;
                    place.insert(CatalogueInUse { requests: 1, bytes });
                }
            }
            self.catalogues.push(id);
        }
        Ok(())
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let mut in_use = self.limits.catalogues.lock();
        for id in self.catalogues.drain(..) {
            if let Entry::Occupied(mut catalogue) = in_use.entry(id) {
                catalogue.get_mut().requests -= 1;
                if catalogue.get().requests == 0 {
                    self.bytes += catalogue.remove().bytes;
                }
            }
        }
        self.limits.bytes.fetch_sub(self.bytes, Relaxed);
        self.limits.requests.fetch_sub(1, Relaxed);
    }
}
