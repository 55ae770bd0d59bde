//! What a prompt costs. No I/O, and no clock: callers give the time.
//!
//! A [`Prompt`] is a request as a row of blocks with their tokens. A [`Cache`] says how a provider
//! keeps such prompts, and [`Rates`] what it charges. The gateway decides by these three, and the
//! [`Estimator`] makes a [`Bill`] of the same, which the provider's reported usage corrects.
//!
//! [`sums`], [`breakdown`] and [`holdout`] add bills up.

pub mod breakdown;
mod cache;
mod cost;
mod estimate;
mod estimator;
pub mod holdout;
mod miss;
mod pauses;
mod prompt;
mod rates;
pub mod sums;

pub use cache::{Cache, LOOK_BACK, Rule, Sighting};
pub use cost::{Bill, Projected};
pub use estimator::{BilledRound, Estimator, Exchange, SEARCH_OUTPUT_TOKENS, Shadowed};
pub use miss::CacheMiss;
pub use pauses::Pauses;
pub use prompt::{Counter, Part, Prompt, ToolsBlock};
pub use rates::{Rates, USUAL_OUTPUT_PRICE, price_entry};
