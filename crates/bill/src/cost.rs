//! What one request cost.

use crate::CacheMiss;

/// One request's costs, in uncached input tokens of its model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bill {
    /// The input of every round, and the output of the hidden ones.
    pub actual: f64,
    /// The input of the client's own request. 0 if the client got no reply for its money.
    pub baseline: f64,
    /// The output that the client got, which is in neither.
    pub output: f64,
    /// Set in shadow mode.
    pub shadow: Option<Projected>,
    /// The dollars that a unit costs, if the model has a price.
    pub dollars: Option<f64>,
    /// Whether the upstream gave no usage, so that `actual` is an estimate too.
    pub is_unreported: bool,
    /// Set if the cache was missed.
    pub cache_miss: Option<CacheMiss>,
}

/// What a request in shadow mode would have come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Projected {
    /// What `actual` would have been.
    pub cost: f64,
    /// The calls in its reply.
    pub calls: usize,
    /// The calls to a tool that the model would have had to search for first.
    pub hidden_calls: usize,
}
