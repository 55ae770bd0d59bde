//! The time of day, as it is stored and reported.

use std::time::{Duration, SystemTime};

/// The time since 1970, or none on a clock that is set before it.
pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The same in microseconds, but past `known`, so that order holds between different clocks.
pub fn time_after(known: u64) -> u64 {
    (unix_time().as_micros() as u64).max(known.saturating_add(1))
}
