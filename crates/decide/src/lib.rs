//! Tool group routing, shell command triage and the decision model client.

mod settings;

pub use settings::{
    Criteria, DeciderRef, DeciderSettings, DecisionSettings, GroupSettings, Invalid, Mode, OnReply, Ordered, Protocol,
    Question, QuestionKind, RoutingSettings, Thresholds, Timeout, TriageSettings,
};
