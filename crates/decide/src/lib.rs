//! Tool group routing, shell command triage and the decision model client.
//!
//! - A [`Router`] says which groups of tools a user turn needs. When its decider fails, it keeps
//!   more tools.
//! - [`Triage`] says whether a shell command can run without asking. When anything fails, it asks.
//! - A [`Hook`] carries a command from a coding agent to triage, and the verdict back.
//!
//! Neither is access control.

mod decider;
mod hook;
mod routing;
mod triage;

pub use decider::Answer;
pub use hook::Hook;
pub use routing::{GroupVerdict, Membership, Router, Routing, UnknownGroup, Why};
pub use toolgate_config::decisions::{
    Criteria, DeciderRef, DeciderSettings, DecisionSettings, GroupSettings, Invalid, Mode, OnReply,
    Ordered, Protocol, Question, QuestionKind, RoutingSettings, Thresholds, Timeout,
    TriageSettings,
};
pub use triage::{Judgement, Triage, Verdict};
