//! One model group's series, resolved once, so that counting a request hashes no label and allocates nothing.

use std::time::Duration;

use prometheus::{Gauge, Histogram, IntCounter, IntCounterVec};
use strum::VariantNames;
use toolgate_config::Level;
use toolgate_mend::Repair;
use toolgate_wire::Api;

use super::Families;
use crate::{
    pipeline::{CacheBreak, Marking, ResultStage, Stage, Tally},
    rounds::{CallCheck, Outcome, RemedyKind},
};

/// The statuses that are there from the start. An upstream may send any other.
const USUAL_STATUSES: [u16; 11] = [200, 400, 401, 404, 413, 429, 499, 500, 502, 503, 504];

pub(super) struct Series {
    requests: Vec<((Option<Api>, u16), IntCounter)>,
    compressed: IntCounter,
    tokens_saved: IntCounter,
    tokens_received: IntCounter,
    ratio: Gauge,
    tools_pruned: Gauge,
    stage_saved: Labelled,
    stage_added: Labelled,
    results_saved: Labelled,
    markers: Labelled,
    /// In the order of [`times`].
    times: [Histogram; 3],
    /// In the order of [`counts`].
    counts: [IntCounter; 8],
    calls: Labelled,
    repairs: Labelled,
    cache_breaks: Labelled,
    retries: Labelled,
}

fn times(outcome: &Outcome) -> [Option<Duration>; 3] {
    [outcome.overhead, outcome.first_token, outcome.upstream_time]
}

fn counts(outcome: &Outcome) -> [u64; 8] {
    let Outcome {
        usage,
        hidden_rounds,
        hidden_tokens,
        calls_in_reasoning,
        ..
    } = *outcome;
    [
        usage.input,
        usage.cached,
        usage.output,
        hidden_rounds.into(),
        hidden_tokens,
        calls_in_reasoning.into(),
        outcome.results_read.into(),
        outcome
            .plan
            .as_ref()
            .is_some_and(|plan| plan.results.has_new_boundary)
            .into(),
    ]
}

/// A counter for each value of one more label.
struct Labelled(Vec<(&'static str, IntCounter)>);

impl Labelled {
    fn new(family: &IntCounterVec, group: &str, values: &[&'static str]) -> Labelled {
        Labelled(
            values
                .iter()
                .map(|&value| (value, family.with_label_values(&[group, value])))
                .collect(),
        )
    }

    fn add(&self, value: &str, count: u64) {
        if let Some((_, counter)) = self.0.iter().find(|(known, _)| *known == value) {
            counter.inc_by(count);
        }
    }
}

fn requests(families: &Families, group: &str, (api, status): (Option<Api>, u16)) -> IntCounter {
    families.requests.with_label_values(&[
        group,
        api.map_or("relay", Api::as_str),
        &status.to_string(),
    ])
}

impl Series {
    pub fn new(families: &Families, group: &str) -> Series {
        let apis = Api::ALL.map(Some).into_iter().chain([None]);
        let endings = apis.flat_map(|api| USUAL_STATUSES.map(|status| (api, status)));
        let counter = |family: &IntCounterVec| family.with_label_values(&[group]);
        Labelled::new(&families.feedback_adjustments, group, &["down", "up"]);
        Series {
            requests: endings
                .map(|ending| (ending, requests(families, group, ending)))
                .collect(),
            compressed: counter(&families.compressed),
            tokens_saved: counter(&families.tokens_saved),
            tokens_received: counter(&families.tokens_received),
            ratio: families.ratio.with_label_values(&[group]),
            tools_pruned: families.tools_pruned.with_label_values(&[group]),
            stage_saved: Labelled::new(
                &families.stage_saved,
                group,
                &Stage::ALL.map(Stage::as_str),
            ),
            stage_added: Labelled::new(
                &families.stage_added,
                group,
                &Stage::ALL.map(Stage::as_str),
            ),
            results_saved: Labelled::new(&families.results_saved, group, ResultStage::VARIANTS),
            markers: Labelled::new(&families.markers, group, Marking::LABELS),
            times: [
                &families.overhead,
                &families.first_token,
                &families.upstream_latency,
            ]
            .map(|family| family.with_label_values(&[group])),
            counts: [
                &families.prompt_tokens,
                &families.cached_tokens,
                &families.completion_tokens,
                &families.hidden_rounds,
                &families.hidden_tokens,
                &families.calls_in_reasoning,
                &families.results_read,
                &families.boundaries,
            ]
            .map(counter),
            calls: Labelled::new(&families.calls, group, CallCheck::VARIANTS),
            repairs: Labelled::new(&families.repairs, group, Repair::VARIANTS),
            cache_breaks: Labelled::new(&families.cache_breaks, group, CacheBreak::VARIANTS),
            retries: Labelled::new(&families.retries, group, RemedyKind::VARIANTS),
        }
    }

    pub fn observe(&self, outcome: &Outcome, families: &Families, group: &str) {
        let ending = (outcome.api, outcome.status);
        match self.requests.iter().find(|(known, _)| *known == ending) {
            Some((_, counter)) => counter.inc(),
            None => requests(families, group, ending).inc(),
        }
        if let Some(tally) = outcome.billed_tally() {
            self.observe_savings(outcome.level(), tally);
        }
        if let Some(plan) = outcome.plan.as_ref().filter(|_| outcome.was_answered()) {
            for (stage, tokens) in plan.results.saved.iter() {
                self.results_saved.add(stage.into_str(), tokens.into());
            }
            plan.marking
                .label()
                .inspect(|action| self.markers.add(action, 1));
        }
        for (histogram, time) in self.times.iter().zip(times(outcome)) {
            time.inspect(|time| histogram.observe(time.as_secs_f64()));
        }
        for (counter, count) in self
            .counts
            .iter()
            .zip(counts(outcome))
            .filter(|(_, count)| *count > 0)
        {
            counter.inc_by(count);
        }
        outcome
            .calls
            .iter()
            .for_each(|(_, check)| self.calls.add(check.into_str(), 1));
        for (kind, _) in &outcome.repairs {
            self.repairs.add(kind.as_str(), 1);
        }
        outcome
            .plan
            .iter()
            .flat_map(|plan| &plan.cache_breaks)
            .for_each(|reason| self.cache_breaks.add(reason.into_str(), 1));
        outcome
            .retries
            .iter()
            .for_each(|reason| self.retries.add(reason.into_str(), 1));
    }

    fn observe_savings(&self, level: Level, tally: &Tally) {
        let saved = tally.tokens_received.saturating_sub(tally.tokens_sent);
        if level == Level::Off && saved == 0 {
            return;
        }
        self.compressed.inc();
        self.tokens_saved.inc_by(saved.into());
        self.tokens_received.inc_by(tally.tokens_received.into());
        self.ratio
            .set(f64::from(saved) / f64::from(tally.tokens_received.max(1)));
        self.tools_pruned
            .set(tally.tools_received.saturating_sub(tally.tools_sent) as f64);
        for (stage, saved) in tally.stages.iter().filter(|(_, saved)| *saved != 0) {
            let counters = if saved > 0 {
                &self.stage_saved
            } else {
                &self.stage_added
            };
            counters.add(stage.as_str(), saved.unsigned_abs());
        }
    }
}
