//! Tool group routing, and the client of a decision model.
//!
//! A [`Decider`] answers small questions about a text, within the time that its caller gives it. A
//! [`Router`] says which groups of tools a user turn needs, by keywords and by a decider. When that
//! fails, it keeps more tools. Routing is not access control.

mod decider;
mod routing;

pub use decider::{Answer, Decider, Failure, NamedQuestion, clip};
pub use routing::{GroupVerdict, Membership, Router, Routing, UnknownGroup, Why};
