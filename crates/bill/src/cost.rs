//! What one request cost.

use crate::{Account, CacheMiss, Item, Rates, Tokens};

/// One request's tokens, and the prices of its time.
#[derive(Clone, Debug)]
pub struct Bill {
    /// Its baseline is 0 if the client got no reply for its money.
    pub account: Account,
    /// The prices that it was planned by.
    pub rates: Rates,
    /// Set in shadow mode.
    pub shadow: Option<Projected>,
    /// Set if the cache was missed.
    pub cache_miss: Option<CacheMiss>,
}

impl Bill {
    /// An item in uncached input tokens.
    pub fn cost(&self, item: Item) -> f64 {
        self.account.tokens[item].cost(&self.rates)
    }
}

/// What a request in shadow mode would have come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Projected {
    /// What [`Item::Actual`] would have been.
    pub tokens: Tokens,
    /// The calls in its reply.
    pub calls: usize,
    /// The calls to a tool that the model would have had to search for first.
    pub hidden_calls: usize,
}
