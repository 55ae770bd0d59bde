//! What becomes of an attempt that the model is asked to make again.

use toolgate_wire::{Call, Hidden, Reply, Round};

use super::{Outcome, Rounds};

/// A refused round, and the reply as it was before it.
pub(super) struct Retry {
    /// What the client would have got.
    pub calls: Vec<Call>,
    pub hidden: Hidden,
    pub text: Option<String>,
    pub hidden_tokens: u64,
}

impl Retry {
    /// Whether the refused round is better than the error of one that fails. The client can refuse
    /// a call by itself, while a reply without one would end its task.
    pub fn is_of_use(&self) -> bool {
        self.calls.iter().any(|call| call.broken.is_none())
    }
}

impl Rounds {
    /// Leaves the refused round behind, once the upstream has taken the next.
    pub(super) fn leave_attempt(&mut self, retry: Retry, reply: &mut Reply, out: &mut Vec<u8>) {
        if reply.repeat_round(out) {
            self.shown_attempt = Some(Box::new(retry));
        } else {
            self.hidden().mark_unshown(retry.hidden.end());
            self.replied.text = retry.text;
        }
    }

    /// Makes the refused round the last after all, and returns its calls.
    pub(super) fn keep_attempt(&mut self, retry: Retry, outcome: &mut Outcome) -> Vec<Call> {
        self.replied.hidden = retry.hidden;
        outcome.hidden_rounds = outcome.hidden_rounds.saturating_sub(1);
        outcome.hidden_tokens = retry.hidden_tokens;
        retry.calls
    }

    /// Notes that the words which the client has of a refused round are those of the `last`.
    pub(super) fn merge_attempts(&mut self, last: &Round) {
        if let Some(shown) = self.shown_attempt.take() {
            self.hidden().mark_unshown(shown.hidden.end());
            self.replied.text = Some(shown.text.into_iter().chain(last.text()).collect());
        }
    }
}
