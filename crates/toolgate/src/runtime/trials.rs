//! Plans requests under shadow mode and holdouts, and keeps what those show.

use std::sync::atomic::Ordering::Relaxed;

use toolgate_bill::{
    Bill, Item,
    trials::{Run, Start, shadow},
};
use toolgate_wire::Hidden;

use super::{Engine, Gateway};
use crate::{
    pipeline::{ClientRequest, Plan, experiments, render},
    rounds::{Billing, Outcome, Shadow},
    store::Table,
    telemetry::bill::holdout_sample,
};

const RESETS: &str = "resets";

impl Gateway {
    /// Recalls a request's conversation and plans it. `billing` learns of any trial that it is in.
    pub async fn plan(
        &self,
        engine: &Engine,
        mut client: ClientRequest,
        billing: &mut Billing,
    ) -> Plan {
        let recalled = self.store.recall(&client.lookup(), &client.group).await;
        client.remedies.clone_from(&recalled.remedies);
        if client.group.is_shadow() {
            billing.shadow = Some(Box::pin(self.plan_in_shadow(engine, &client)).await);
        }
        if client.group.holdout() > 0.0 {
            billing.holdout = experiments::holdout(&client, &recalled, self.start(engine, &client));
        }
        let is_held_out = billing.holdout.is_some_and(|it| it.is_held_out);
        let is_untouched = billing.shadow.is_some()
            || is_held_out
            || experiments::began_untouched(&client, &recalled);
        let mut plan = match is_untouched {
            true => Box::pin(engine.planner.plan_untouched(client, &recalled)).await,
            false => engine.planner.plan(client, &recalled).await,
        };
        experiments::join(&mut plan, billing.holdout.map(|it| it.start));
        plan
    }

    pub async fn plan_in_shadow(&self, engine: &Engine, client: &ClientRequest) -> Shadow {
        let (now, client) = (self.start(engine, client), experiments::in_shadow(client));
        let recalled = self.store.recall(&client.lookup(), &client.group).await;
        let mut plan = engine.planner.plan(client, &recalled).await;
        Shadow {
            start: experiments::start_in_shadow(&mut plan, now),
            prompt: render::outgoing(&plan, &Hidden::default()).prompt,
            plan: plan.detached(),
            hidden_calls: 0,
            after_search: None,
        }
    }

    fn start(&self, engine: &Engine, client: &ClientRequest) -> Start {
        Start {
            run: self.run(engine),
            day: Table::Holdout.current_step(),
            level: client.group.level(&client.request.model()),
            share: client.group.holdout(),
        }
    }

    fn run(&self, engine: &Engine) -> Run {
        Run {
            resets: self.trial_resets.load(Relaxed),
            settings: engine.settings,
        }
    }

    /// The run that new conversations join, with any reset that another gateway has made.
    pub async fn current_run(&self) -> Run {
        let rows = self.store.sums.total(Table::Resets, 1).await;
        let resets = rows.get("").and_then(|sums| sums.get(RESETS));
        self.trial_resets
            .store(resets.copied().unwrap_or(0), Relaxed);
        self.run(&self.engine.load())
    }

    /// Has shadow mode and holdouts start afresh, on every gateway that shares the store.
    pub async fn reset_trials(&self) {
        self.store.sums.add(Table::Resets, "", &[(RESETS, 1)]);
        self.current_run().await;
    }

    /// Takes a plan in shadow mode to where the real reply would have led it.
    pub fn conclude_shadow(&self, outcome: &mut Outcome) {
        if let Some((shadow, reply)) = outcome
            .billing
            .shadow
            .as_mut()
            .zip(outcome.replied.as_ref())
        {
            let sequel = experiments::sequel(&shadow.plan, reply);
            (shadow.hidden_calls, shadow.after_search) = (sequel.hidden_calls, sequel.after_search);
            self.store.commit(sequel.commit);
        }
    }

    pub(super) fn enter_trials(&self, outcome: &Outcome, bill: &Bill) {
        let sums = &self.store.sums;
        if let Some(sample) = holdout_sample(outcome) {
            let page = (Table::Holdout, sample.place.start.day);
            sums.add_at(page, &sample.row(), &sample.amounts(bill));
        }
        if let Some(planned) = outcome
            .billing
            .shadow
            .as_ref()
            .filter(|_| bill.shadow.is_some())
        {
            // A projection needs no whole conversations, so after a reset those under way count at once.
            let run = Run {
                resets: self.trial_resets.load(Relaxed),
                ..planned.start.run
            };
            let row = shadow::row(run, &outcome.model, planned.plan.level.as_str());
            sums.add(Table::Shadow, &row, &shadow::amounts(bill, Item::Actual));
        }
    }
}
