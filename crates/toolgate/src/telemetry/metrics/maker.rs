//! Makes metrics and registers them.

use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry, core::Collector,
    exponential_buckets,
};

pub(super) const GROUP: &str = "model_group";

/// Registers metrics under one prefix.
pub(super) struct Maker<'a> {
    pub registry: &'a Registry,
    pub prefix: &'a str,
}

impl Maker<'_> {
    pub fn options(&self, name: &str, help: &str) -> Opts {
        Opts::new(name, help).namespace(self.prefix)
    }

    pub fn register<M: Collector + Clone + 'static>(&self, metric: M) -> prometheus::Result<M> {
        self.registry
            .register(Box::new(metric.clone()))
            .map(|()| metric)
    }

    pub fn counter(
        &self,
        name: &str,
        labels: &[&str],
        help: &str,
    ) -> prometheus::Result<IntCounterVec> {
        self.register(IntCounterVec::new(self.options(name, help), labels)?)
    }

    pub fn gauge(&self, name: &str, help: &str) -> prometheus::Result<GaugeVec> {
        self.register(GaugeVec::new(self.options(name, help), &[GROUP])?)
    }

    pub fn seconds(
        &self,
        name: &str,
        smallest: f64,
        help: &str,
    ) -> prometheus::Result<HistogramVec> {
        let options = HistogramOpts::from(self.options(name, help))
            .buckets(exponential_buckets(smallest, 2.0, 17)?);
        self.register(HistogramVec::new(options, &[GROUP])?)
    }
}
