//! Which lifetime a conversation's markers should ask for, going by its pauses so far.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolgate_wire::Lifetime;

use crate::{Cache, Rates};

/// What is written to the cache once, in mean prompts. A conversation is taken to go on as long
/// again and to double, so its prompt now and its growth are each two thirds of that mean.
const WRITTEN: f64 = 4.0 / 3.0;

/// How many of the times between requests a cache entry outlives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pauses {
    /// Those within the usual lifetime.
    pub short: u32,
    /// Those that only an hour's entry outlives.
    pub medium: u32,
    /// Those that no entry outlives.
    pub long: u32,
}

impl Pauses {
    /// Counts one more.
    pub fn note(&mut self, pause: Duration, cache: &Cache) {
        let count = if pause <= cache.lifetime {
            &mut self.short
        } else if pause <= cache.lifetime_under(Some(Lifetime::Hour)) {
            &mut self.medium
        } else {
            &mut self.long
        };
        *count = count.saturating_add(1);
    }

    /// The cheapest of the markers that ask for at least `least`. `None` is no marker at all.
    pub fn cheapest(&self, least: Option<Lifetime>, rates: &Rates) -> Option<Lifetime> {
        let choices = [None, Some(Lifetime::Usual), Some(Lifetime::Hour)];
        let allowed = choices.into_iter().filter(|choice| *choice >= least);
        let by_cost = |a: &_, b: &_| self.cost(*a, rates).total_cmp(&self.cost(*b, rates));
        allowed.min_by(by_cost).flatten()
    }

    /// What as many requests again would cost, in mean prompts.
    fn cost(&self, marker: Option<Lifetime>, rates: &Rates) -> f64 {
        // Four in five pauses end within the hour, so a single longer one is no habit.
        let long = self.long.saturating_sub(1);
        let [short, medium, long] = [self.short, self.medium, long].map(f64::from);
        let (read, rewritten) = match marker {
            None => return short + medium + long,
            Some(Lifetime::Usual) => (short, medium + long),
            Some(Lifetime::Hour) => (short + medium, long),
        };
        let write = marker.map_or(1.0, |lifetime| rates.write(lifetime));
        read * rates.cache_read + rewritten * write + WRITTEN * (write - 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lifetime_follows_the_pauses_and_the_prices() {
        let (usual, hour) = (Some(Lifetime::Usual), Some(Lifetime::Hour));
        for ([short, medium, long], least, cache_read, cheapest) in [
            ([0, 0, 0], None, 0.1, None),
            ([1, 0, 0], None, 0.1, usual),
            ([0, 1, 0], None, 0.1, None),
            ([0, 2, 0], None, 0.1, hour),
            ([0, 0, 9], None, 0.1, None),
            ([0, 0, 9], usual, 0.1, usual),
            ([90, 0, 0], usual, 0.1, usual),
            ([90, 1, 0], usual, 0.1, hour),
            ([90, 1, 0], usual, 0.5, usual),
            ([90, 1, 1], usual, 0.1, hour),
            ([90, 1, 2], usual, 0.1, usual),
            ([90, 0, 0], hour, 0.1, hour),
        ] {
            let rates = Rates {
                cache_read,
                cache_write: 1.25,
                output: 5.0,
                dollars: None,
                shortest_cached: 1024,
            };
            let pauses = Pauses {
                short,
                medium,
                long,
            };
            assert_eq!(
                pauses.cheapest(least, &rates),
                cheapest,
                "{pauses:?} at {cache_read}"
            );
        }
    }
}
