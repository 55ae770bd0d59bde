//! Plans requests under shadow mode and holdouts, and adds what they cost to the store.

use std::{sync::Weak, time::Duration};

use toolgate_bill::{Bill, Rates, breakdown, price_entry, sums::own_call_amounts};
use toolgate_config::Capabilities;
use toolgate_wire::Hidden;

use super::{Engine, Gateway};
use crate::{
    pipeline::{ClientRequest, Plan, experiments, render},
    rounds::{Billing, Outcome, Shadow},
    store::Table,
    telemetry::bill::holdout_sample,
};

/// A crash loses the cost of the gateway's own calls for no longer than this, and the store's tick.
const OWN_CALLS_INTERVAL: Duration = Duration::from_millis(500);

pub(super) async fn keep_billing_own_calls(gateway: Weak<Gateway>) {
    while gateway
        .upgrade()
        .inspect(|it| it.bill_own_calls())
        .is_some()
    {
        tokio::time::sleep(OWN_CALLS_INTERVAL).await;
    }
}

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
        billing.holdout = experiments::holdout(&client, &recalled);
        let is_held_out = billing.holdout.is_some_and(|it| it.is_held_out);
        if billing.shadow.is_some()
            || is_held_out
            || experiments::began_untouched(&client, &recalled)
        {
            return Box::pin(engine.planner.plan_untouched(client, &recalled)).await;
        }
        engine.planner.plan(client, &recalled).await
    }

    pub async fn plan_in_shadow(&self, engine: &Engine, client: &ClientRequest) -> Shadow {
        let client = experiments::in_shadow(client);
        let recalled = self.store.recall(&client.lookup(), &client.group).await;
        let plan = engine.planner.plan(client, &recalled).await;
        Shadow {
            prompt: render::outgoing(&plan, &Hidden::default()).prompt,
            plan: plan.detached(),
        }
    }

    /// Adds a request to the tables of each day.
    pub(super) fn enter(&self, outcome: &Outcome, bill: &Bill) {
        let (sums, billing) = (&self.store.sums, &outcome.billing);
        let caller = billing.caller.as_deref().unwrap_or_default();
        let amounts = bill.amounts();
        self.store.sums.add_totals(&amounts);
        sums.add(
            Table::Bill,
            &breakdown::row(caller, &outcome.model),
            &amounts,
        );
        if let Some(sample) = holdout_sample(outcome) {
            sums.add(Table::Holdout, &sample.row(), &sample.amounts(bill));
        }
        if let Some((shadow, reply)) = billing.shadow.as_ref().zip(outcome.replied.as_ref()) {
            self.store
                .commit(experiments::commit_in_shadow(&shadow.plan, reply));
            let amounts = breakdown::shadow_amounts(bill);
            sums.add(Table::Shadow, shadow.plan.level.as_str(), &amounts);
        }
        // With one gateway, the dashboard's own count of calls is whole.
        if let Some(tools) = outcome.known_tools().filter(|_| self.store.has_replicas()) {
            for (name, _) in &outcome.calls {
                if name.len() <= 128 && tools.catalogue().tool(name).is_some() {
                    sums.add(Table::Calls, name, &[("calls", 1)]);
                }
            }
        }
    }

    /// Bills the calls to deciders, embedders and description writers since the last time. They
    /// are shared between requests and may outlast them, so they are no one request's cost.
    pub fn bill_own_calls(&self) {
        let engine = self.engine.load();
        let mut used = engine.triage.take_usage();
        used.extend(engine.planner.router.iter().flat_map(|it| it.take_usage()));
        for embedder in engine.planner.running_embedders() {
            let usage = embedder.take_usage();
            used.extend(usage.map(|(model, input)| (model, [input, 0])));
        }
        used.extend(engine.writer.take_usage());
        for (model, [input, output]) in used {
            if input == 0 && output == 0 {
                continue;
            }
            let rates = Rates::of(&engine.config, &model, &Capabilities::default());
            let tokens = input as f64 + output as f64 * rates.output;
            let amounts = own_call_amounts(tokens, rates.dollars);
            self.store.sums.add_totals(&amounts);
            let row = breakdown::row("", &model);
            self.store.sums.add(Table::Bill, &row, &amounts);
            let metrics = &self.telemetry.metrics;
            metrics.count_own_calls(price_entry(&engine.config, &model), tokens, rates.dollars);
        }
    }
}
