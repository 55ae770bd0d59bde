//! Adds what requests and the gateway's own calls cost to the store, and reads it back.

use std::{sync::Weak, time::Duration};

use toolgate_bill::{Account, Bill, Rates, price_entry, statement::Statement};
use toolgate_config::{Config, Group};

use super::Gateway;
use crate::{
    rounds::Outcome,
    store::{Sums, Table},
};

/// A crash loses the cost of the gateway's own calls for no longer than this, and the store's tick.
const INTERVAL: Duration = Duration::from_millis(500);

/// Bills the gateway's own calls and, while there are trials, follows other gateways' resets.
pub(super) async fn keep_up(gateway: Weak<Gateway>) {
    while let Some(gateway) = gateway.upgrade() {
        gateway.bill_own_calls();
        let is_on_trial = |group: &Group| group.is_shadow() || group.holdout() > 0.0;
        if gateway
            .engine
            .load()
            .config
            .groups
            .iter()
            .any(|it| is_on_trial(it))
        {
            gateway.current_run().await;
        }
        drop(gateway);
        tokio::time::sleep(INTERVAL).await;
    }
}

/// The stored bill of the last `days` days, at the prices of `config`.
pub async fn statement(sums: &Sums, config: &Config, days: u64) -> Statement {
    let (bill, results) = (
        sums.read(Table::Bill, days).await,
        sums.read(Table::Results, days).await,
    );
    Statement::of(&bill, &results, &|model| Rates::in_config(config, model))
}

impl Gateway {
    /// The bill of this process alone.
    pub fn own_statement(&self) -> Statement {
        let (sums, engine) = (&self.store.sums, self.engine.load());
        let prices = |model: &str| Rates::in_config(&engine.config, model);
        Statement::of(&sums.own(Table::Bill), &sums.own(Table::Results), &prices)
    }

    /// Adds a request to the store's tables.
    pub(super) fn enter(&self, outcome: &Outcome, bill: &Bill) {
        let sums = &self.store.sums;
        let caller = outcome.billing.caller.as_deref().unwrap_or_default();
        sums.add_account(caller, &outcome.model, &bill.account);
        self.enter_trials(outcome, bill);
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
            let bill = Bill {
                account: Account::of_own_calls(input as f64, output as f64),
                rates: Rates::in_config(&engine.config, &model),
                shadow: None,
                cache_miss: None,
            };
            self.store.sums.add_account("", &model, &bill.account);
            let metrics = &self.telemetry.metrics;
            metrics.count_own_calls(price_entry(&engine.config, &model), &bill);
        }
    }
}
