//! Tells what happened: metrics, logs, traces and the dashboard, all read from an outcome.

mod activity;
pub mod bill;
mod logging;
mod metrics;
mod trace;

use toolgate_bill::{
    Bill, price_entry,
    statement::{Line, Summary},
};
use toolgate_config::Config;

use crate::{pipeline::Component, rounds::Outcome};

pub use activity::{
    COUNTS, PastRequest, RoutingVerdict, counts, evidence, explain_hidden, stage_total,
};
pub use logging::{start_file_log, start_logging, start_server_log};
pub use metrics::Metrics;
pub use trace::SUFFIXES as TRACE_SUFFIXES;

pub struct Telemetry {
    pub activity: activity::Activity,
    pub metrics: Metrics,
    pub traces: trace::Writer,
}

impl Telemetry {
    pub fn new(config: &Config) -> anyhow::Result<Telemetry> {
        let metrics = Metrics::new(config)?;
        Ok(Telemetry {
            activity: activity::Activity::default(),
            traces: trace::Writer::new(metrics.failures_of(Component::Trace)),
            metrics,
        })
    }

    pub fn observe(&self, outcome: &mut Outcome, bill: Option<&Bill>, config: &Config) {
        self.metrics.observe(outcome);
        if let Some(bill) = bill {
            self.metrics
                .observe_bill(outcome, price_entry(config, &outcome.model), bill);
        }
        let costs = bill.map(|bill| Summary::of([&Line::of_bill(&outcome.model, bill)]));
        let cache_miss = bill.and_then(|bill| bill.cache_miss);
        logging::log_request(outcome, costs.as_ref(), cache_miss);
        self.traces.write(std::mem::take(&mut outcome.transcript));
        self.activity.observe(outcome, costs, cache_miss);
    }
}
