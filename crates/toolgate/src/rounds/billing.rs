//! What an outcome holds for the bill.

use toolgate_bill::{
    BilledRound, Prompt,
    trials::{Start, holdout::Holdout},
};
use toolgate_wire::Round;

use crate::pipeline::Plan;

#[derive(Default)]
pub struct Billing {
    /// The name of the client's key among `server.callers`.
    pub caller: Option<String>,
    /// The rounds that the upstream took, and so charges for.
    pub rounds: Vec<BilledRound>,
    pub shadow: Option<Shadow>,
    pub holdout: Option<Holdout>,
}

/// What would have been sent in place of a request that shadow mode left untouched.
pub struct Shadow {
    pub plan: Plan,
    pub prompt: Prompt,
    pub start: Start,
    /// Once there is a reply: its calls to tools that the plan hides, and the prompt after a search for them.
    pub hidden_calls: usize,
    pub after_search: Option<Prompt>,
}

impl Billing {
    pub fn begin_round(&mut self, prompt: Prompt) {
        self.rounds.push(BilledRound {
            prompt,
            usage: None,
        });
    }

    pub fn end_round(&mut self, round: &Round) {
        if let Some(last) = self.rounds.last_mut() {
            last.usage = round.usage.filter(|usage| usage.input > 0);
        }
    }
}
