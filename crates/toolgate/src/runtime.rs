//! Everything that a running gateway holds: the engine of the loaded config, and what outlives it.

mod billing;
mod descriptions;
mod engine;
mod limits;
pub mod reload;
mod trials;

use std::sync::{Arc, atomic::AtomicI64};

use arc_swap::{ArcSwap, ArcSwapOption};
use parking_lot::Mutex;
use toolgate_config::{Config, Sources};

use crate::{
    clock::unix_time,
    pipeline::{Component, conversation},
    rounds::Outcome,
    store::{Commit, Store},
    telemetry::{self, Telemetry},
};

pub use billing::statement;
pub use engine::Engine;
pub use limits::{Admission, Limits, OverLimit};

pub struct Gateway {
    /// Where the config comes from, to load it again.
    pub sources: Sources,
    pub engine: ArcSwap<Engine>,
    pub store: Store,
    pub limits: Arc<Limits>,
    pub telemetry: Telemetry,
    /// Why the config on disk is not the one in force.
    pub refused_reload: ArcSwapOption<reload::Refused>,
    /// Held while the config is loaded and swapped, so that an older load cannot overtake a newer.
    reloading: Mutex<()>,
    /// How often trials have been reset, as last read from the store.
    trial_resets: AtomicI64,
}

impl Gateway {
    /// A gateway for a command that only tries things out. It neither sees nor changes the user's
    /// state and bill.
    pub fn new(sources: Sources, config: Config) -> anyhow::Result<Gateway> {
        let (telemetry, store) = (Telemetry::new(&config)?, Store::in_memory(&config.state));
        Gateway::with(sources, config, telemetry, store)
    }

    /// A gateway for clients, with the store that the config names. End it with [`Gateway::close`].
    pub fn open(sources: Sources, config: Config) -> anyhow::Result<Arc<Gateway>> {
        let telemetry = Telemetry::new(&config)?;
        let failures = telemetry.metrics.failures_of(Component::State);
        let store = Store::open(&config.state, failures)?;
        // From now on the store follows their levels, also while no request comes.
        for group in &config.groups {
            store.feedback.standing(group);
        }
        let gateway = Arc::new(Gateway::with(sources, config, telemetry, store)?);
        tokio::spawn(billing::keep_up(Arc::downgrade(&gateway)));
        Ok(gateway)
    }

    fn with(
        sources: Sources,
        config: Config,
        telemetry: Telemetry,
        store: Store,
    ) -> anyhow::Result<Gateway> {
        let engine = Engine::new(config, None)?;
        engine.warm();
        Ok(Gateway {
            sources,
            engine: ArcSwap::from_pointee(engine),
            store,
            limits: Arc::default(),
            telemetry,
            refused_reload: ArcSwapOption::empty(),
            reloading: Mutex::default(),
            trial_resets: AtomicI64::new(0),
        })
    }

    /// Stores what is still only in memory.
    pub async fn close(&self) {
        self.bill_own_calls();
        self.store.close().await;
    }

    /// Commits and reports a request that has ended, in whatever way.
    pub fn conclude(&self, outcome: &mut Outcome) {
        if let Some(plan) = &outcome.plan {
            let mut changes = if outcome.was_served() {
                conversation::commit(plan, outcome.replied.as_ref())
            } else {
                Commit::default()
            };
            let reply = outcome.replied.as_ref();
            changes.note_served(conversation::served(plan, reply, &outcome.round_ids));
            // A request that fails later has still shown these.
            changes.caller = plan.caller();
            changes.sample = outcome.sample.take();
            let is_error = changes.sample.as_ref().is_some_and(|it| it.is_error);
            changes.evidence = is_error.then(|| telemetry::evidence(outcome));
            let remedies = outcome.proven_remedies.take();
            changes.remedies = remedies.map(|it| (plan.client().upstream_key(), it));
            changes.window = outcome.window.map(|it| (plan.client().upstream_key(), it));
            if let Some(adjustment) = self.store.commit(changes) {
                self.telemetry
                    .metrics
                    .count_adjustment(plan.group(), adjustment.into());
            }
            self.engine.load().write_descriptions(plan);
        }
        self.conclude_shadow(outcome);
        self.store.sums.add_totals(&telemetry::counts(outcome));
        let engine = self.engine.load();
        let bill =
            telemetry::bill::price(&engine.planner.estimator, outcome, unix_time().as_secs());
        if let Some(bill) = &bill {
            self.enter(outcome, bill);
        }
        self.telemetry
            .observe(outcome, bill.as_ref(), &engine.config);
    }

    /// The text for a scrape, with the gauges that mirror the gateway's state brought up to date.
    pub fn metrics(&self) -> String {
        self.bill_own_calls();
        let metrics = &self.telemetry.metrics;
        for group in &self.engine.load().config.groups {
            let standing = self.store.feedback.standing(group);
            metrics.set_feedback(group, standing.level(group), standing.error_rate);
        }
        metrics.render(self.limits.requests_in_flight())
    }
}
