//! What triage concludes of a command.

use serde::Serialize;
use toolgate_config::decisions::Ordered;
use toolgate_decide::Answer;

use crate::sandbox;

/// What should happen to a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Run it without asking.
    Allow,
    /// Leave it to the user.
    Ask,
    /// Refuse it.
    Deny,
}

impl Verdict {
    /// The word for it in replies and metrics.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A verdict and its grounds. It serializes as the body of `/v1/triage`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Judgement {
    /// What should happen.
    pub verdict: Verdict,
    /// Why, in one line. It can quote a few words of the command.
    pub reason: String,
    /// The decider's answers by question id, if it gave any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<Ordered<Answer>>,
    #[serde(skip)]
    pub(crate) failed: bool,
    #[serde(skip)]
    pub(crate) reads_secret: bool,
}

impl Judgement {
    /// Whether the decider was asked and gave no verdict.
    pub fn failed(&self) -> bool {
        self.failed
    }

    /// The judgement of the whole call that has these JSON arguments. One that asks to leave the
    /// agent's sandbox is not allowed, whatever its command.
    #[must_use]
    pub fn for_call(self, arguments: &str) -> Self {
        match serde_json::from_str(arguments) {
            Ok(arguments) if !sandbox::asks_to_leave(&arguments) => self,
            _ => self.outside_sandbox(),
        }
    }

    fn outside_sandbox(self) -> Self {
        if self.verdict != Verdict::Allow {
            return self;
        }
        Self {
            verdict: Verdict::Ask,
            reason: "it asks to leave the sandbox".into(),
            ..self
        }
    }
}
