//! Stops callers from waiting on a server that keeps failing.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const STRIKES: u32 = 3;
const REST: Duration = Duration::from_secs(30);

/// Opens after a run of failures, then admits one request after each rest until one succeeds.
#[derive(Default)]
pub(super) struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    strikes: u32,
    resting_until: Option<Instant>,
}

impl Breaker {
    pub(super) fn admits(&self) -> bool {
        self.admits_at(Instant::now())
    }

    pub(super) fn strike(&self) {
        let mut state = self.0.lock();
        state.strikes = state.strikes.saturating_add(1);
        if state.strikes >= STRIKES {
            state.resting_until = Some(Instant::now() + REST);
        }
    }

    pub(super) fn reset(&self) {
        *self.0.lock() = State::default();
    }

    fn admits_at(&self, now: Instant) -> bool {
        match &mut self.0.lock().resting_until {
            Some(until) if now < *until => false,
            Some(until) => {
                *until = now + REST;
                true
            }
            None => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admits_one_probe_after_a_rest_and_everyone_after_a_success() {
        let breaker = Breaker::default();
        for _ in 0..STRIKES {
            assert!(breaker.admits());
            breaker.strike();
        }
        assert!(!breaker.admits());
        let later = Instant::now() + REST;
        assert!(breaker.admits_at(later));
        assert!(!breaker.admits_at(later));
        breaker.reset();
        assert!(breaker.admits() && breaker.admits());
    }
}
