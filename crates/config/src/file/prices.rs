//! The `prices` block.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Deserialize;

use super::named::Named;
use crate::globs::{self, Globs, specificity};
use crate::problems::Report;

/// Dollars for a million tokens. A key that is unset keeps its usual proportion to `input`.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct Price {
    /// Input that is neither read from the prompt cache nor written to it. Required.
    #[schemars(range(min = 0, max = 100_000))]
    pub input: f64,
    /// Input that is read from the prompt cache.
    #[schemars(range(min = 0, max = 100_000))]
    pub cached_input: Option<f64>,
    /// Input that is written to the prompt cache.
    #[schemars(range(min = 0, max = 100_000))]
    pub cache_write: Option<f64>,
    /// Output, reasoning included.
    #[schemars(range(min = 0, max = 100_000))]
    pub output: Option<f64>,
}

/// Checks the prices, and puts the most specific glob first.
pub(crate) fn by_specificity(written: &Named<Price>, report: &mut Report) -> Vec<(Globs, Price)> {
    let mut prices = Vec::new();
    for (pattern, price) in written.iter() {
        let path = format!("prices.{pattern}");
        if let Err(error) = globs::parse(pattern) {
            report.error(&path, format!("is no glob: {}", error.kind()));
        }
        let others = [price.cached_input, price.cache_write, price.output];
        if price.input == 0.0 && others.into_iter().flatten().any(|other| other > 0.0) {
            report.error(&path, "`input` can be 0 only if the other prices are");
        }
        prices.push((pattern, price));
    }
    prices.sort_by_key(|(pattern, _)| Reverse(specificity(pattern)));
    let compiled = |(pattern, price): (&str, &Price)| (Globs::new([pattern]), price.clone());
    prices.into_iter().map(compiled).collect()
}
