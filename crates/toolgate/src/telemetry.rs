//! Tells what happened: metrics, logs, traces and the dashboard, all fed by one record for each request.

mod activity;
mod logging;
mod metrics;
mod record;
mod trace;

use toolgate_config::Config;

use crate::gateway::Gateway;

pub use activity::{COUNTS, RoutingVerdict, STAGE_COUNTS};
pub use logging::start_logging;
pub use metrics::Metrics;
pub use record::{CacheBreak, CallCheck, Component, Record, Recording, Retry};
pub use trace::{Side, Trace};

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

    fn observe(&self, gateway: &Gateway, record: &mut Record) {
        self.metrics.observe(record);
        logging::log_request(record);
        if let Some(trace) = record.trace.take() {
            self.traces.write(trace);
        }
        gateway.store.totals.add(&activity::counts(record));
        self.activity.observe(record);
    }
}
