//! Counts the requests and request bytes in flight, and turns away what would pass their limits.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use toolgate_config::Server;

#[derive(Debug, thiserror::Error)]
pub enum OverLimit {
    #[error("the gateway is at its limit {0}; try again shortly")]
    Busy(&'static str),
    #[error("the request body is larger than {key} ({limit} bytes)")]
    TooLarge { key: &'static str, limit: usize },
}

#[derive(Default)]
pub struct Limits {
    requests: AtomicUsize,
    bytes: AtomicUsize,
}

/// A request's share of the limits, which it gives back when dropped.
pub struct Admission {
    limits: Arc<Limits>,
    bytes: usize,
    max_bytes: usize,
}

impl Limits {
    pub fn admit(self: &Arc<Self>, settings: &Server) -> Result<Admission, OverLimit> {
        let others = self.requests.fetch_add(1, Relaxed);
        let admission = Admission {
            limits: self.clone(),
            bytes: 0,
            max_bytes: settings.max_bytes_in_flight,
        };
        (others < settings.max_requests_in_flight)
            .then_some(admission)
            .ok_or(OverLimit::Busy("server.max_requests_in_flight"))
    }

    pub fn requests_in_flight(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

impl Admission {
    pub fn add_bytes(&mut self, bytes: usize) -> Result<(), OverLimit> {
        const KEY: &str = "server.max_bytes_in_flight";
        self.bytes += bytes;
        let total = self.limits.bytes.fetch_add(bytes, Relaxed) + bytes;
        if self.bytes > self.max_bytes {
            // It would not fit an idle gateway either, so the client must not be told to try again.
            return Err(OverLimit::TooLarge {
                key: KEY,
                limit: self.max_bytes,
            });
        }
        (total <= self.max_bytes)
            .then_some(())
            .ok_or(OverLimit::Busy(KEY))
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.limits.requests.fetch_sub(1, Relaxed);
        self.limits.bytes.fetch_sub(self.bytes, Relaxed);
    }
}
