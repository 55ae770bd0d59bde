//! An outcome as the bill sees it.

use toolgate_bill::{
    Bill, Estimator, Exchange, Shadowed,
    holdout::{Holdout, Sample},
};

use crate::{pipeline::experiments, rounds::Outcome};

/// `None` if the upstream charges for no round. `time` is in Unix seconds.
pub fn price(estimator: &Estimator, outcome: &Outcome, time: u64) -> Option<Bill> {
    let (billing, plan) = (&outcome.billing, outcome.plan.as_ref()?);
    let hidden_rounds = outcome.hidden_rounds as usize;
    // A round that ended in an error is not charged for, as the client's own would not be.
    let rounds = if outcome.was_answered() {
        &billing.rounds
    } else {
        billing.rounds.get(..hidden_rounds)?
    };
    estimator.price(&Exchange {
        model: &outcome.model,
        rates: plan.rates,
        cache: plan.cache,
        time,
        client: &plan.client_prompt,
        rounds,
        hidden_rounds,
        shadow: shadowed(outcome),
    })
}

fn shadowed(outcome: &Outcome) -> Option<Shadowed<'_>> {
    let (shadow, reply) = (outcome.billing.shadow.as_ref()?, outcome.replied.as_ref()?);
    let mut hidden_tools = Vec::new();
    if let Some(tools) = &shadow.plan.tools {
        let hidden = experiments::hidden_among_calls(&shadow.plan, reply);
        hidden_tools.extend(hidden.iter().map(|&it| tools.catalogue().tools[it].tokens));
    }
    Some(Shadowed {
        prompt: &shadow.prompt,
        calls: reply.calls.len(),
        hidden_tools,
    })
}

/// `None` unless its group has a holdout.
pub fn holdout_sample(outcome: &Outcome) -> Option<Sample<'_>> {
    let (place, group) = (outcome.billing.holdout?, outcome.group.as_ref()?);
    Some(Sample {
        group: &group.name,
        level: group.level(&outcome.model).as_str(),
        share: group.holdout(),
        place: Holdout {
            // A first request that failed comes again.
            is_first: place.is_first && outcome.was_answered(),
            ..place
        },
        bad_calls: outcome.bad_calls(),
    })
}
