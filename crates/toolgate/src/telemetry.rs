//! Tells what happened: metrics, logs, traces and the dashboard, all read from an outcome.

mod activity;
mod logging;
mod metrics;

mod trace;

use toolgate_config::Config;

use crate::{pipeline::Component, rounds::Outcome};

pub use activity::{COUNTS, RoutingVerdict, counts, stage_total};
pub use logging::{start_logging, start_server_log};
pub use metrics::Metrics;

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

    pub fn observe(&self, outcome: &mut Outcome) {
        self.metrics.observe(outcome);
        logging::log_request(outcome);
        self.traces.write(std::mem::take(&mut outcome.transcript));
        self.activity.observe(outcome);
    }
}
