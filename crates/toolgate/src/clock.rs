//! The time of day, as it is stored and reported.

use std::time::{Duration, SystemTime};

/// The time since 1970, or none on a clock that is set before it.
pub fn unix_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
