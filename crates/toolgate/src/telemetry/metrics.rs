//! Prometheus metrics. Every label value comes from the config or from a fixed list, never from a client.

mod bill;
mod families;
mod maker;
mod series;

use std::{collections::HashMap, sync::Arc};

use arc_swap::ArcSwap;
use prometheus::{IntCounter, TextEncoder};
use toolgate_bill::Bill;
use toolgate_config::{Config, Group, Level};
use toolgate_triage::Verdict;

use strum::VariantNames;

use crate::{pipeline::Component, rounds::Outcome};
use families::Families;
use series::Series;

pub struct Metrics {
    families: Families,
    /// By model group. One that has left the config stays, for its requests that are still open.
    groups: ArcSwap<HashMap<String, Arc<Series>>>,
}

impl Metrics {
    pub(super) fn new(config: &Config) -> prometheus::Result<Metrics> {
        let metrics = Metrics {
            families: Families::new(&config.metrics.prefix)?,
            groups: ArcSwap::default(),
        };
        metrics.declare(config);
        Ok(metrics)
    }

    /// Creates every series at zero, so that a rate is defined from the first scrape.
    pub fn declare(&self, config: &Config) {
        let (families, mut groups) = (&self.families, HashMap::clone(&self.groups.load()));
        for gone in groups
            .keys()
            .filter(|name| config.groups.iter().all(|group| group.name != **name))
        {
            for gauge in [
                &families.ratio,
                &families.tools_pruned,
                &families.feedback_level,
                &families.feedback_error_rate,
            ] {
                drop(gauge.remove_label_values(&[gone]));
            }
        }
        groups.extend(
            config
                .groups
                .iter()
                .map(|it| (it.name.clone(), Arc::new(Series::new(families, &it.name)))),
        );
        self.groups.store(Arc::new(groups));
        for group in &config.groups {
            families.bill.declare(&group.name);
        }
        for (group, _) in &config.routing.groups.0 {
            for verdict in ["kept", "dropped"] {
                families
                    .routing
                    .with_label_values(&[group.as_str(), verdict]);
            }
        }
        for (counter, values) in [
            (&families.failed_open, Component::VARIANTS),
            (&families.triage, &["allow", "ask", "deny"]),
            (&families.reloads, &["applied", "refused"]),
        ] {
            values
                .iter()
                .for_each(|value| drop(counter.with_label_values(&[value])));
        }
    }

    pub(super) fn observe(&self, outcome: &Outcome) {
        let group = outcome
            .group
            .as_ref()
            .map_or("default", |group| &group.name);
        if let Some(series) = self.groups.load().get(group) {
            series.observe(outcome, &self.families, group);
        }
        outcome
            .failed_open
            .iter()
            .for_each(|component| self.failures_of(*component).inc());
        outcome
            .verdicts
            .iter()
            .for_each(|verdict| self.count_verdict(*verdict));
        for verdict in outcome.routing_verdicts() {
            let outcome = if verdict.kept { "kept" } else { "dropped" };
            self.families
                .routing
                .with_label_values(&[verdict.name.as_str(), outcome])
                .inc();
        }
    }

    /// `model` is its entry among the prices.
    pub(super) fn observe_bill(&self, outcome: &Outcome, model: Option<&str>, bill: &Bill) {
        let group = outcome.group.as_ref().map_or("default", |it| &it.name);
        let caller = outcome.billing.caller.as_deref().unwrap_or_default();
        self.families.bill.observe(group, model, caller, bill);
    }

    pub fn count_own_calls(&self, model: Option<&str>, bill: &Bill) {
        self.families.bill.observe("", model, "", bill);
    }

    pub fn failures_of(&self, component: Component) -> IntCounter {
        self.families
            .failed_open
            .with_label_values(&[component.into_str()])
    }

    fn count_verdict(&self, verdict: Verdict) {
        self.families
            .triage
            .with_label_values(&[verdict.as_str()])
            .inc();
    }

    pub fn count_reload(&self, is_applied: bool) {
        self.families
            .reloads
            .with_label_values(&[if is_applied { "applied" } else { "refused" }])
            .inc();
    }

    pub fn count_adjustment(&self, group: &Group, direction: &str) {
        self.families
            .feedback_adjustments
            .with_label_values(&[group.name.as_str(), direction])
            .inc();
    }

    pub fn set_feedback(&self, group: &Group, level: Level, error_rate: f64) {
        let (families, labels) = (&self.families, [&group.name]);
        // `off` is -1.
        families
            .feedback_level
            .with_label_values(&labels)
            .set(f64::from(level as i8 - 1));
        families
            .feedback_error_rate
            .with_label_values(&labels)
            .set(error_rate);
    }

    /// The text for a scrape.
    pub fn render(&self, in_flight: usize) -> String {
        let families = &self.families;
        families
            .in_flight
            .set(in_flight.try_into().unwrap_or(i64::MAX));
        TextEncoder::new()
            .encode_to_string(&families.registry.gather())
            .unwrap_or_default()
    }
}
