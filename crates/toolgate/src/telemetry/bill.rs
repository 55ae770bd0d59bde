//! An outcome as the bill sees it.

use toolgate_bill::{
    Bill, Estimator, Exchange, Shadowed, is_known_to_cache,
    trials::holdout::{Holdout, Sample},
};

use crate::{pipeline::report, rounds::Outcome};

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
    let provider = plan.group().provider.as_ref();
    estimator.price(&Exchange {
        rates: plan.rates,
        cache: plan.cache,
        is_known_to_cache: provider.is_some_and(|it| is_known_to_cache(it.base_url())),
        is_cold: plan.is_cold,
        time,
        client: &plan.client_prompt,
        rounds,
        hidden_rounds,
        edits: report::edits(plan),
        untried: report::untried(plan, &outcome.model),
        shadow: shadowed(outcome),
    })
}

fn shadowed(outcome: &Outcome) -> Option<Shadowed<'_>> {
    let (shadow, reply) = (outcome.billing.shadow.as_ref()?, outcome.replied.as_ref()?);
    Some(Shadowed {
        prompt: &shadow.prompt,
        after_search: shadow.after_search.as_ref(),
        calls: reply.calls.len(),
        hidden_calls: shadow.hidden_calls,
    })
}

/// `None` unless its group has a holdout.
pub fn holdout_sample(outcome: &Outcome) -> Option<Sample<'_>> {
    let (place, group) = (outcome.billing.holdout?, outcome.group.as_ref()?);
    Some(Sample {
        group: &group.name,
        model: &outcome.model,
        place: Holdout {
            // A first request that failed comes again.
            is_first: place.is_first && outcome.was_answered(),
            ..place
        },
        bad_calls: outcome.bad_calls(),
    })
}
