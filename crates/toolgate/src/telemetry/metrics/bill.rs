//! The metrics of the bill, at the prices of each request's time. A model is labelled by its entry
//! among the prices, since clients choose its name.

use std::{collections::HashMap, sync::Arc};

use parking_lot::RwLock;
use prometheus::{Counter, CounterVec, IntCounterVec};
use toolgate_bill::{Bill, CacheMiss, Change, Item, Lever, Use};

use super::maker::{GROUP, Maker};

const UNPRICED: &str = "other";
const SIDES: [(&str, Item); 2] = [("actual", Item::Actual), ("baseline", Item::Baseline)];

pub(super) struct BillMetrics {
    input_tokens: CounterVec,
    input_dollars: CounterVec,
    whole_tokens: CounterVec,
    whole_dollars: CounterVec,
    spent: CounterVec,
    levers: CounterVec,
    possible: CounterVec,
    shadow_tokens: CounterVec,
    shadow_calls: IntCounterVec,
    cache_misses: IntCounterVec,
    /// By model group, so that a request does not look each series up.
    items: RwLock<HashMap<String, Arc<[ItemSeries]>>>,
}

/// A counter cannot fall, so what an item is below zero is counted apart.
struct ItemSeries {
    item: Item,
    above: Counter,
    below: Option<Counter>,
}

impl BillMetrics {
    pub fn new(new: &Maker) -> prometheus::Result<BillMetrics> {
        let amount = |name, labels: &[&str], help| {
            new.register(CounterVec::new(new.options(name, help), labels)?)
        };
        let labels = &[GROUP, "model", "caller", "side"];
        Ok(BillMetrics {
            input_tokens: amount(
                "bill_input_tokens_total",
                labels,
                "The input bill with the gateway and without it, in uncached input tokens.",
            )?,
            input_dollars: amount(
                "bill_dollars_total",
                labels,
                "The input bill in dollars, for models with a price.",
            )?,
            whole_tokens: amount(
                "bill_whole_tokens_total",
                labels,
                "The bill with output included, with the gateway and without it, in uncached input tokens.",
            )?,
            whole_dollars: amount(
                "bill_whole_dollars_total",
                labels,
                "The whole bill in dollars, for models with a price.",
            )?,
            spent: amount(
                "bill_spent_dollars_total",
                &[GROUP, "use"],
                "What those dollars went on.",
            )?,
            levers: amount(
                "bill_lever_dollars_total",
                &[GROUP, "lever", "effect"],
                "The dollars that each lever saved, and lost.",
            )?,
            possible: amount(
                "bill_possible_dollars_total",
                &[GROUP, "change", "effect"],
                "An estimate of the dollars that a change of settings would have saved, and lost.",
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
            items: RwLock::default(),
        })
    }

    pub fn declare(&self, group: &str) {
        for (side, _) in SIDES {
            self.add([group, UNPRICED, "", side], [0.0; 2], Some(0.0));
        }
        self.items_of(group);
        self.observe_shadow(group, [0.0; 2], [0; 2]);
        for [cause, party] in CacheMiss::LABELS {
            self.cache_misses.with_label_values(&[group, cause, party]);
        }
    }

    pub fn observe(&self, group: &str, model: Option<&str>, caller: &str, bill: &Bill) {
        let (model, price) = (model.unwrap_or(UNPRICED), bill.rates.dollars);
        for (side, item) in SIDES {
            let costs = [bill.cost(item), bill.cost(Item::Replies)];
            self.add([group, model, caller, side], costs, price);
        }
        if let Some(price) = price {
            for series in &*self.items_of(group) {
                let dollars = bill.cost(series.item) * price;
                if dollars > 0.0 {
                    series.above.inc_by(dollars);
                } else if let Some(below) = series.below.as_ref().filter(|_| dollars < 0.0) {
                    below.inc_by(-dollars);
                }
            }
        }
        if let Some(shadow) = bill.shadow {
            let calls = [shadow.calls - shadow.hidden_calls, shadow.hidden_calls];
            let costs = [bill.cost(Item::Actual), shadow.tokens.cost(&bill.rates)];
            self.observe_shadow(group, costs, calls);
        }
        if let Some([cause, party]) = bill.cache_miss.map(CacheMiss::labels) {
            let labels = [group, cause, party];
            self.cache_misses.with_label_values(&labels).inc();
        }
    }

    fn items_of(&self, group: &str) -> Arc<[ItemSeries]> {
        if let Some(known) = self.items.read().get(group) {
            return known.clone();
        }
        let series = |item| {
            let signed = |family: &CounterVec, name| {
                let [saved, lost] =
                    ["saved", "lost"].map(|it| family.with_label_values(&[group, name, it]));
                (saved, Some(lost))
            };
            let (above, below) = match item {
                Item::Saved(Lever::Unitemised)
                | Item::Spent(Use::Unitemised)
                | Item::Possible(Change::LowerLevel) => return None,
                Item::Saved(lever) => signed(&self.levers, lever.name()),
                Item::Possible(change) => signed(&self.possible, change.name()),
                Item::Spent(used) => (self.spent.with_label_values(&[group, used.name()]), None),
                _ => return None,
            };
            Some(ItemSeries { item, above, below })
        };
        let all: Arc<[ItemSeries]> = Item::all().filter_map(series).collect();
        self.items.write().insert(group.to_owned(), all.clone());
        all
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

    fn add(&self, labels: [&str; 4], [input, output]: [f64; 2], price: Option<f64>) {
        for (tokens, dollars, cost) in [
            (&self.input_tokens, &self.input_dollars, input.max(0.0)),
            (
                &self.whole_tokens,
                &self.whole_dollars,
                input.max(0.0) + output,
            ),
        ] {
            tokens.with_label_values(&labels).inc_by(cost);
            if let Some(price) = price {
                dollars.with_label_values(&labels).inc_by(cost * price);
            }
        }
    }
}
