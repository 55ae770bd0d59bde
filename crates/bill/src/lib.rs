//! What a prompt costs. No I/O, and no clock: callers give the time.
//!
//! A [`Prompt`] is a request as a row of blocks with their tokens. A [`Cache`] says how a provider
//! keeps such prompts, and [`Rates`] what it charges. The gateway decides by these three, and the
//! [`Estimator`] makes a [`Bill`] of the same, which the provider's reported usage corrects.
//!
//! A bill's [`Account`] holds [`Tokens`] by class and no money. [`sums`] is how accounts are stored.
//! They get their prices when they are read: as a [`statement`], and in the [`trials`].

mod account;
mod advice;
mod cache;
mod cost;
mod estimate;
mod estimator;
mod itemise;
mod miss;
mod pauses;
mod prompt;
mod rates;
mod scale;
pub mod statement;
pub mod sums;
mod tokens;
pub mod trials;

pub use account::{Account, Change, Figures, Item, Lever, Use};
pub use advice::Untried;
pub use cache::{Cache, LOOK_BACK, Rule, Sighting, is_known_to_cache};
pub use cost::{Bill, Projected};
pub use estimator::{BilledRound, Estimator, Exchange, SEARCH_OUTPUT_TOKENS, Shadowed};
pub use itemise::Edits;
pub use miss::CacheMiss;
pub use pauses::Pauses;
pub use prompt::{Counter, Part, Prompt, ToolsBlock};
pub use rates::{Rates, USUAL_OUTPUT_PRICE, price_entry};
pub use tokens::Tokens;
