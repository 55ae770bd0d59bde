//! Counts what is held of a reply among the bytes in flight.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::Error;

/// A reply of up to this size is part of what any request costs, and is never given up.
const UNCOUNTED: usize = 32 << 10;

/// The room that one client's reply takes, until the last clone is dropped. The default counts
/// nothing.
#[derive(Clone, Default)]
pub struct Room(Option<Arc<Taken>>);

struct Taken {
    bytes: AtomicUsize,
    in_flight: Arc<AtomicUsize>,
    limit: usize,
}

impl Room {
    /// Room among the bytes `in_flight`, which it may take up to `limit`.
    pub fn new(in_flight: Arc<AtomicUsize>, limit: usize) -> Room {
        Room(Some(Arc::new(Taken {
            bytes: AtomicUsize::new(0),
            in_flight,
            limit,
        })))
    }

    /// Makes room for `bytes` at once. Buffers keep their size, so the room never shrinks.
    pub fn fit(&self, bytes: usize) -> Result<(), Error> {
        let Some(taken) = self.0.as_ref().filter(|_| bytes > UNCOUNTED) else {
            return Ok(());
        };
        let more = bytes.saturating_sub(taken.bytes.fetch_max(bytes, Relaxed));
        if more > 0 && taken.in_flight.fetch_add(more, Relaxed) + more > taken.limit {
            return Err(Error::NoRoom);
        }
        Ok(())
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.in_flight.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}
