//! The name, labels and help text of every metric.

use prometheus::{GaugeVec, HistogramVec, IntCounterVec, IntGauge, Registry};

use super::{
    bill::BillMetrics,
    maker::{GROUP, Maker},
};

pub(super) struct Families {
    pub registry: Registry,
    pub bill: BillMetrics,
    pub tokens_saved: IntCounterVec,
    pub tokens_received: IntCounterVec,
    pub compressed: IntCounterVec,
    pub ratio: GaugeVec,
    pub tools_pruned: GaugeVec,
    pub stage_saved: IntCounterVec,
    pub stage_added: IntCounterVec,
    pub results_saved: IntCounterVec,
    pub results_read: IntCounterVec,
    pub boundaries: IntCounterVec,
    pub markers: IntCounterVec,
    pub feedback_level: GaugeVec,
    pub feedback_error_rate: GaugeVec,
    pub feedback_adjustments: IntCounterVec,
    pub requests: IntCounterVec,
    pub in_flight: IntGauge,
    pub upstream_latency: HistogramVec,
    pub first_token: HistogramVec,
    pub overhead: HistogramVec,
    pub prompt_tokens: IntCounterVec,
    pub cached_tokens: IntCounterVec,
    pub completion_tokens: IntCounterVec,
    pub hidden_rounds: IntCounterVec,
    pub hidden_tokens: IntCounterVec,
    pub calls: IntCounterVec,
    pub calls_in_reasoning: IntCounterVec,
    pub repairs: IntCounterVec,
    pub cache_breaks: IntCounterVec,
    pub retries: IntCounterVec,
    pub failed_open: IntCounterVec,
    pub routing: IntCounterVec,
    pub triage: IntCounterVec,
    pub reloads: IntCounterVec,
}

impl Families {
    #[rustfmt::skip]
    pub fn new(prefix: &str) -> prometheus::Result<Families> {
        let registry = Registry::new();
        let new = Maker { registry: &registry, prefix };
        Ok(Families {
            bill: BillMetrics::new(&new)?,
            tokens_saved: new.counter("tool_compression_tokens_saved_total", &[GROUP], "Tool tokens received less those sent.")?,
            tokens_received: new.counter("tool_compression_tokens_received_total", &[GROUP], "Tool tokens received.")?,
            compressed: new.counter("tool_compression_requests_total", &[GROUP], "Requests whose tools were compressed.")?,
            ratio: new.gauge("tool_compression_ratio", "Share of tool tokens saved in the latest request.")?,
            tools_pruned: new.gauge("tool_compression_tools_pruned", "Tools left out of the latest request.")?,
            stage_saved: new.counter("tool_compression_stage_tokens_saved_total", &[GROUP, "stage"], "Tool tokens saved, by stage.")?,
            stage_added: new.counter("tool_compression_stage_tokens_added_total", &[GROUP, "stage"], "Tool tokens added, such as our own tools.")?,
            results_saved: new.counter("result_tokens_saved_total", &[GROUP, "stage"], "Tokens of tool results that were not sent, by stage.")?,
            results_read: new.counter("results_read_total", &[GROUP], "Cleared results that the model asked for again.")?,
            boundaries: new.counter("result_clearings_total", &[GROUP], "Requests at which old results were cleared.")?,
            markers: new.counter("cache_control_total", &[GROUP, "action"], "Requests whose cache_control we added or lengthened.")?,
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
            repairs: new.counter("repairs_total", &[GROUP, "kind"], "What the mender put right in replies, or told the model.")?,
            cache_breaks: new.counter("cache_breaks_total", &[GROUP, "reason"], "Changes that we made to tools in mid-conversation.")?,
            retries: new.counter("retries_total", &[GROUP, "reason"], "Requests sent again after a refusal.")?,
            failed_open: new.counter("failed_open_total", &["component"], "Failures of optional parts.")?,
            routing: new.counter("routing_verdicts_total", &["tool_group", "verdict"], "Routing verdicts, one a group and user turn.")?,
            triage: new.counter("triage_verdicts_total", &["verdict"], "Triage verdicts.")?,
            reloads: new.counter("config_reloads_total", &["result"], "Attempts to reload the config.")?,
            registry: registry.clone(),
        })
    }
}
