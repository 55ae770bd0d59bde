//! Prometheus metrics. Every label value comes from the config or from a fixed list, never from a client.

use prometheus::{
    GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
    core::Collector, exponential_buckets,
};
use toolgate_config::{Config, Group, Level};
use toolgate_decide::Verdict;
use toolgate_wire::Api;

use super::{CacheBreak, CallCheck, Component, Record, Retry};
use crate::{feedback::Adjustment, gateway::Gateway, plan::Tally};

const GROUP: &str = "model_group";
const STAGES: [&str; 7] = ["minify", "truncate", "route", "retrieve", "dedupe", "prune", "rewrite"];

pub struct Metrics {
    registry: Registry,
    tokens_saved: IntCounterVec,
    tokens_received: IntCounterVec,
    compressed: IntCounterVec,
    ratio: GaugeVec,
    tools_pruned: GaugeVec,
    stage_saved: IntCounterVec,
    feedback_level: GaugeVec,
    feedback_error_rate: GaugeVec,
    feedback_adjustments: IntCounterVec,
    requests: IntCounterVec,
    in_flight: IntGauge,
    upstream_latency: HistogramVec,
    first_token: HistogramVec,
    overhead: HistogramVec,
    prompt_tokens: IntCounterVec,
    cached_tokens: IntCounterVec,
    completion_tokens: IntCounterVec,
    hidden_rounds: IntCounterVec,
    hidden_tokens: IntCounterVec,
    calls: IntCounterVec,
    calls_in_reasoning: IntCounterVec,
    cache_breaks: IntCounterVec,
    retries: IntCounterVec,
    failed_open: IntCounterVec,
    routing: IntCounterVec,
    triage: IntCounterVec,
    reloads: IntCounterVec,
}

/// Registers metrics under one prefix.
struct Maker<'a> {
    registry: &'a Registry,
    prefix: &'a str,
}

impl Maker<'_> {
    fn options(&self, name: &str, help: &str) -> Opts {
        Opts::new(name, help).namespace(self.prefix)
    }

    fn register<M: Collector + Clone + 'static>(&self, metric: M) -> prometheus::Result<M> {
        self.registry.register(Box::new(metric.clone())).map(|()| metric)
    }

    fn counter(&self, name: &str, labels: &[&str], help: &str) -> prometheus::Result<IntCounterVec> {
        self.register(IntCounterVec::new(self.options(name, help), labels)?)
    }

    fn gauge(&self, name: &str, help: &str) -> prometheus::Result<GaugeVec> {
        self.register(GaugeVec::new(self.options(name, help), &[GROUP])?)
    }

    fn seconds(&self, name: &str, smallest: f64, help: &str) -> prometheus::Result<HistogramVec> {
        let options = HistogramOpts::from(self.options(name, help)).buckets(exponential_buckets(smallest, 2.0, 17)?);
        self.register(HistogramVec::new(options, &[GROUP])?)
    }
}

impl Metrics {
    #[rustfmt::skip]
    pub(super) fn new(config: &Config) -> prometheus::Result<Metrics> {
        let registry = Registry::new();
        let new = Maker { registry: &registry, prefix: &config.metrics.prefix };
        let metrics = Metrics {
            tokens_saved: new.counter("tool_compression_tokens_saved_total", &[GROUP], "Tool tokens received less those sent.")?,
            tokens_received: new.counter("tool_compression_tokens_received_total", &[GROUP], "Tool tokens received.")?,
            compressed: new.counter("tool_compression_requests_total", &[GROUP], "Requests whose tools were compressed.")?,
            ratio: new.gauge("tool_compression_ratio", "Share of tool tokens saved in the latest request.")?,
            tools_pruned: new.gauge("tool_compression_tools_pruned", "Tools left out of the latest request.")?,
            stage_saved: new.counter("tool_compression_stage_tokens_saved_total", &[GROUP, "stage"], "Tool tokens saved, by stage.")?,
            feedback_level: new.gauge("tool_compression_feedback_level", "The level in force: 0 low to 3 max, -1 off.")?,
            feedback_error_rate: new.gauge("tool_compression_feedback_error_rate", "Share of the window's requests with a bad call.")?,
            feedback_adjustments: new.counter("tool_compression_feedback_adjustments_total", &[GROUP, "direction"], "Level changes by feedback.")?,
            requests: new.counter("requests_total", &[GROUP, "api", "status"], "Requests, by how they ended.")?,
            in_flight: new.register(IntGauge::with_opts(new.options("requests_in_flight", "Requests being served."))?)?,
            upstream_latency: new.seconds("upstream_latency_seconds", 0.01, "From our request to the end of the upstream's reply.")?,
            first_token: new.seconds("time_to_first_token_seconds", 0.01, "From our request to the upstream's first byte of body.")?,
            overhead: new.seconds("overhead_seconds", 0.000_025, "From the end of the client's request until ours is ready.")?,
            prompt_tokens: new.counter("upstream_prompt_tokens_total", &[GROUP], "Input tokens that the upstream reported.")?,
            cached_tokens: new.counter("upstream_cached_tokens_total", &[GROUP], "Input tokens that it read from its cache.")?,
            completion_tokens: new.counter("upstream_completion_tokens_total", &[GROUP], "Output tokens that it reported.")?,
            hidden_rounds: new.counter("hidden_rounds_total", &[GROUP], "Upstream rounds that the client did not see.")?,
            hidden_tokens: new.counter("hidden_round_tokens_total", &[GROUP], "Input tokens of those rounds.")?,
            calls: new.counter("tool_calls_total", &[GROUP, "result"], "Tool calls, checked against the client's schemas.")?,
            calls_in_reasoning: new.counter("calls_in_reasoning_total", &[GROUP], "Replies with a call written inside the reasoning.")?,
            cache_breaks: new.counter("cache_breaks_total", &[GROUP, "reason"], "Changes that we made to tools in mid-conversation.")?,
            retries: new.counter("retries_total", &[GROUP, "reason"], "Requests sent again after a refusal.")?,
            failed_open: new.counter("failed_open_total", &["component"], "Failures of optional parts.")?,
            routing: new.counter("routing_verdicts_total", &["tool_group", "verdict"], "Routing verdicts, one a group and user turn.")?,
            triage: new.counter("triage_verdicts_total", &["verdict"], "Triage verdicts.")?,
            reloads: new.counter("config_reloads_total", &["result"], "Attempts to reload the config.")?,
            registry: registry.clone(),
        };
        metrics.declare(config);
        Ok(metrics)
    }

    /// Creates every series at zero, so that a rate is defined from the first scrape.
    pub fn declare(&self, config: &Config) {
        for group in config.groups.iter().map(|group| group.name.as_str()) {
            let tokens = [&self.tokens_saved, &self.tokens_received, &self.prompt_tokens, &self.cached_tokens];
            let others = [&self.completion_tokens, &self.compressed, &self.hidden_rounds, &self.hidden_tokens];
            for counter in tokens.into_iter().chain(others).chain([&self.calls_in_reasoning]) {
                counter.with_label_values(&[group]);
            }
            for gauge in [&self.ratio, &self.tools_pruned] {
                gauge.with_label_values(&[group]);
            }
            for histogram in [&self.upstream_latency, &self.first_token, &self.overhead] {
                histogram.with_label_values(&[group]);
            }
            for api in Api::ALL {
                self.requests.with_label_values(&[group, api.as_str(), "200"]);
            }
            declare_each(&self.stage_saved, Some(group), &STAGES);
            declare_each(&self.feedback_adjustments, Some(group), &["down", "up"]);
            declare_each(&self.calls, Some(group), CallCheck::LABELS);
            declare_each(&self.cache_breaks, Some(group), CacheBreak::LABELS);
            declare_each(&self.retries, Some(group), Retry::LABELS);
        }
        for (group, _) in &config.routing.groups.0 {
            declare_each(&self.routing, Some(group), &["kept", "dropped"]);
        }
        declare_each(&self.failed_open, None, Component::LABELS);
        declare_each(&self.triage, None, &["allow", "ask", "deny"]);
        declare_each(&self.reloads, None, &["applied", "refused"]);
    }

    pub(super) fn observe(&self, record: &Record) {
        let group = record.group.as_ref().map_or("default", |group| &group.name);
        let api = record.api.map_or("relay", Api::as_str);
        self.requests.with_label_values(&[group, api, &record.status.to_string()]).inc();
        if let Some((_, tally)) = &record.tools {
            self.observe_savings(group, record.level, tally);
        }
        let times = [record.overhead, record.first_token, record.upstream_time];
        for (histogram, time) in [&self.overhead, &self.first_token, &self.upstream_latency].into_iter().zip(times) {
            time.inspect(|time| histogram.with_label_values(&[group]).observe(time.as_secs_f64()));
        }
        for (counter, count) in [
            (&self.prompt_tokens, record.usage.input),
            (&self.cached_tokens, record.usage.cached),
            (&self.completion_tokens, record.usage.output),
            (&self.hidden_rounds, record.hidden_rounds.into()),
            (&self.hidden_tokens, record.hidden_tokens),
            (&self.calls_in_reasoning, record.calls_in_reasoning.into()),
        ] {
            add(counter, &[group], count);
        }
        record.calls.iter().for_each(|(_, check)| add(&self.calls, &[group, check.as_str()], 1));
        record.cache_breaks.iter().for_each(|reason| add(&self.cache_breaks, &[group, reason.as_str()], 1));
        record.retries.iter().for_each(|reason| add(&self.retries, &[group, reason.as_str()], 1));
        record.failed_open.iter().for_each(|component| self.failures_of(*component).inc());
        record.verdicts.iter().for_each(|verdict| self.count_verdict(*verdict));
        for verdict in record.routing.iter().filter(|_| record.routed_now).flat_map(|routing| routing.verdicts()) {
            add(&self.routing, &[&verdict.name, if verdict.kept { "kept" } else { "dropped" }], 1);
        }
    }

    fn observe_savings(&self, group: &str, level: Level, tally: &Tally) {
        let saved = tally.tokens_received.saturating_sub(tally.tokens_sent);
        if level == Level::Off && saved == 0 {
            return;
        }
        add(&self.compressed, &[group], 1);
        add(&self.tokens_saved, &[group], saved.into());
        add(&self.tokens_received, &[group], tally.tokens_received.into());
        self.ratio.with_label_values(&[group]).set(f64::from(saved) / f64::from(tally.tokens_received.max(1)));
        self.tools_pruned.with_label_values(&[group]).set(tally.tools_received.saturating_sub(tally.tools_sent) as f64);
        for (stage, saved) in tally.stages {
            add(&self.stage_saved, &[group, stage], saved.try_into().unwrap_or(0));
        }
    }

    pub fn failures_of(&self, component: Component) -> IntCounter {
        self.failed_open.with_label_values(&[component.as_str()])
    }

    pub fn count_verdict(&self, verdict: Verdict) {
        add(&self.triage, &[verdict.as_str()], 1);
    }

    pub fn count_reload(&self, is_applied: bool) {
        add(&self.reloads, &[if is_applied { "applied" } else { "refused" }], 1);
    }

    pub fn count_adjustment(&self, group: &Group, adjustment: Adjustment) {
        add(&self.feedback_adjustments, &[&group.name, if adjustment == Adjustment::Up { "up" } else { "down" }], 1);
    }

    /// The text for a scrape, with the gauges that mirror the gateway's state brought up to date.
    pub fn render(&self, gateway: &Gateway) -> String {
        for group in &gateway.engine.load().config.groups {
            let standing = gateway.feedback.standing(group);
            let rank = Level::ALL.iter().take_while(|level| **level < standing.level(group)).count();
            self.feedback_level.with_label_values(&[&group.name]).set(rank as f64 - 1.0);
            self.feedback_error_rate.with_label_values(&[&group.name]).set(standing.error_rate);
        }
        self.in_flight.set(gateway.limits.requests_in_flight().try_into().unwrap_or(i64::MAX));
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

fn add(counter: &IntCounterVec, labels: &[&str], count: u64) {
    if count > 0 {
        counter.with_label_values(labels).inc_by(count);
    }
}

fn declare_each(counter: &IntCounterVec, first: Option<&str>, values: &[&str]) {
    for value in values {
        counter.with_label_values(&first.into_iter().chain([*value]).collect::<Vec<_>>());
    }
}
