//! The metrics of the bill. A model is labelled by its entry among the prices, since clients
//! choose its name.

use prometheus::{CounterVec, IntCounterVec};
use toolgate_bill::{Bill, CacheMiss};

use super::maker::{GROUP, Maker};

const UNPRICED: &str = "other";

pub(super) struct BillMetrics {
    tokens: CounterVec,
    dollars: CounterVec,
    shadow_tokens: CounterVec,
    shadow_calls: IntCounterVec,
    cache_misses: IntCounterVec,
}

impl BillMetrics {
    pub fn new(new: &Maker) -> prometheus::Result<BillMetrics> {
        let amount = |name, labels: &[&str], help| {
            new.register(CounterVec::new(new.options(name, help), labels)?)
        };
        let labels = &[GROUP, "model", "caller", "side"];
        Ok(BillMetrics {
            tokens: amount(
                "bill_input_tokens_total",
                labels,
                "The input bill with the gateway and without it, in uncached input tokens.",
            )?,
            dollars: amount(
                "bill_dollars_total",
                labels,
                "The same in dollars, for models with a price.",
            )?,
            shadow_tokens: amount(
                "shadow_input_tokens_total",
                &[GROUP, "side"],
                "In shadow mode, the real input bill and the projected one.",
            )?,
            shadow_calls: new.counter(
                "shadow_calls_total",
                &[GROUP, "tool"],
                "In shadow mode, calls by whether their tool would have been hidden.",
            )?,
            cache_misses: new.counter(
                "cache_misses_total",
                &[GROUP, "cause", "party"],
                "Requests that missed the prompt cache, by what changed and who changed it.",
            )?,
        })
    }

    pub fn declare(&self, group: &str) {
        for side in ["actual", "baseline"] {
            self.add([group, UNPRICED, "", side], 0.0, Some(0.0));
        }
        self.observe_shadow(group, [0.0; 2], [0; 2]);
        for [cause, party] in CacheMiss::LABELS {
            self.cache_misses.with_label_values(&[group, cause, party]);
        }
    }

    pub fn observe(&self, group: &str, model: Option<&str>, caller: &str, bill: &Bill) {
        let model = model.unwrap_or(UNPRICED);
        self.add([group, model, caller, "actual"], bill.actual, bill.dollars);
        self.add(
            [group, model, caller, "baseline"],
            bill.baseline,
            bill.dollars,
        );
        if let Some(shadow) = bill.shadow {
            let calls = [shadow.calls - shadow.hidden_calls, shadow.hidden_calls];
            self.observe_shadow(group, [bill.actual, shadow.cost], calls);
        }
        if let Some([cause, party]) = bill.cache_miss.map(CacheMiss::labels) {
            let labels = [group, cause, party];
            self.cache_misses.with_label_values(&labels).inc();
        }
    }

    pub fn observe_own_calls(&self, model: Option<&str>, tokens: f64, dollars: Option<f64>) {
        self.add(
            ["", model.unwrap_or(UNPRICED), "", "actual"],
            tokens,
            dollars,
        );
    }

    fn observe_shadow(&self, group: &str, costs: [f64; 2], calls: [usize; 2]) {
        for (side, cost) in ["actual", "projected"].into_iter().zip(costs) {
            let counter = self.shadow_tokens.with_label_values(&[group, side]);
            counter.inc_by(cost.max(0.0));
        }
        for (tool, count) in ["offered", "hidden"].into_iter().zip(calls) {
            let counter = self.shadow_calls.with_label_values(&[group, tool]);
            counter.inc_by(count as u64);
        }
    }

    fn add(&self, labels: [&str; 4], tokens: f64, dollars: Option<f64>) {
        let tokens = tokens.max(0.0);
        self.tokens.with_label_values(&labels).inc_by(tokens);
        if let Some(price) = dollars {
            let counter = self.dollars.with_label_values(&labels);
            counter.inc_by(tokens * price);
        }
    }
}
