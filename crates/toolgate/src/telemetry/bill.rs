//! The bill: what a request cost, beside what the client's own request would have cost.
//!
//! Both prompts go through a model of the provider's cache. The provider's reported usage then
//! sets the scale, and corrects the model where the real cache behaved otherwise.

pub mod breakdown;
mod cache;
mod estimate;
pub mod holdout;
mod miss;
mod rates;
mod sums;

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use toolgate_config::Config;
use toolgate_wire::Api;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{
    pipeline::{Plan, Prompt, experiments},
    rounds::{BilledRound, Outcome, Shadow},
};
use cache::{Cache, Prefixes, Rule};
use estimate::{Input, Side};
pub use miss::CacheMiss;
pub use rates::{Rates, price_entry};
pub use sums::{ACTUAL, BASELINE, Comparison, Sums, Unit, add_sums, own_call_amounts, to_sums};

/// Outside this range, usage that is so far from the text's size says nothing of the tokenizer.
const PLAUSIBLE_SCALES: std::ops::RangeInclusive<f64> = 0.4..=2.5;
const MAX_MODELS: usize = 1024;

/// The output of a search: its call, and a few words.
const SEARCH_OUTPUT_TOKENS: f64 = 30.0;

/// One request's costs, in uncached input tokens of its model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bill {
    /// The input of every round, and the output of the hidden ones.
    pub actual: f64,
    /// The input of the client's own request. 0 if the client got no reply for its money.
    pub baseline: f64,
    /// The output that the client got, which is in neither.
    pub output: f64,
    pub shadow: Option<Projected>,
    /// The dollars that a unit costs, if the model has a price.
    pub dollars: Option<f64>,
    /// Whether the upstream gave no usage, so that `actual` is an estimate too.
    pub is_unreported: bool,
    pub cache_miss: Option<CacheMiss>,
}

/// What a request in shadow mode would have come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Projected {
    /// What `actual` would have been.
    pub cost: f64,
    pub calls: usize,
    /// The calls to a tool that the model would have had to search for first.
    pub hidden_calls: usize,
}

#[derive(Default)]
pub struct Estimator(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    prefixes: Prefixes,
    /// By model, the provider's tokens for each one estimated, as last seen.
    scales: HashMap<u64, f64>,
}

impl Estimator {
    /// `None` if the upstream charges for no round. `time` is in Unix seconds.
    pub fn price(&self, outcome: &Outcome, config: &Config, time: u64) -> Option<Bill> {
        let (billing, plan) = (&outcome.billing, outcome.plan.as_ref()?);
        // A round that ended in an error is not charged for, as the client's own would not be.
        let (is_answered, hidden) = (outcome.was_answered(), outcome.hidden_rounds as usize);
        let charged = if is_answered {
            billing.rounds.len()
        } else {
            hidden
        };
        let (first, later) = billing.rounds.get(..charged)?.split_first()?;
        let rates = Rates::of(config, &outcome.model, plan.group().capabilities());

        let mut memory = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let scale = memory.scale(&outcome.model, first);
        let shortest = (f64::from(rates.shortest_cached) / scale) as u32;
        let (real, prefixes) = (
            cache_of(plan, &outcome.model, shortest),
            &mut memory.prefixes,
        );
        let (sent, usage) = send(prefixes, real, first, scale, time);
        let mut bill = Bill {
            dollars: rates.dollars,
            is_unreported: first.usage.is_none(),
            ..Bill::default()
        };
        bill.charge(first, hidden > 0, usage, &rates);
        for (number, round) in (1..).zip(later) {
            let (_, usage) = send(prefixes, real, round, scale, time);
            bill.charge(round, number < hidden, usage, &rates);
        }
        if !is_answered {
            return Some(bill);
        }

        let mut instead = |name: &str, prompt| {
            let other = sent.beside(prompt, prefixes.send(real.apart(name), prompt, time));
            (other, estimate::usage_of(&other, &sent, usage, real.rule))
        };
        let (client, client_usage) = instead("without the gateway", &billing.client);
        bill.baseline = client_usage.cost(&rates, &billing.client);
        if first.usage.is_some() {
            bill.cache_miss = miss::explain(&sent, &client, usage.read, real.rule, shortest);
        }
        if let Some(shadow) = &billing.shadow {
            let (_, usage) = instead("out of the shadow", &shadow.prompt);
            bill.shadow = project(shadow, outcome, usage, scale, &rates);
        }
        Some(bill)
    }
}

fn cache_of(plan: &Plan, model: &str, shortest: u32) -> Cache {
    let provider = plan.group().capabilities();
    let rule = match plan.request().api() {
        _ if !provider.supports_prompt_caching => Rule::Nothing,
        Api::Messages => Rule::Marked,
        Api::Chat | Api::Responses => Rule::Automatic,
    };
    Cache {
        id: xxh3_64_with_seed(model.as_bytes(), plan.account()),
        rule,
        lifetime_seconds: provider.cache_ttl.as_secs(),
        shortest,
    }
}

/// Puts a round through the real cache's model, and gives its usage: as reported, or else as forecast.
fn send<'a>(
    prefixes: &mut Prefixes,
    cache: Cache,
    round: &'a BilledRound,
    scale: f64,
    time: u64,
) -> (Side<'a>, Input) {
    let forecast = prefixes.send(cache, &round.prompt, time);
    let total = round.usage.map(|usage| usage.input as f64);
    let side = Side::new(&round.prompt, forecast, scale, total);
    let Some(usage) = round.usage else {
        return (side, side.expected(cache.rule == Rule::Marked));
    };
    let read = usage.cached.min(usage.input);
    let input = Input {
        total: usage.input as f64,
        read: read as f64,
        written: usage.written.min(usage.input - read) as f64,
    };
    (side, input)
}

/// `usage` is that of the plan's first round.
fn project(
    shadow: &Shadow,
    outcome: &Outcome,
    usage: Input,
    scale: f64,
    rates: &Rates,
) -> Option<Projected> {
    let reply = outcome.replied.as_ref()?;
    let hidden = experiments::hidden_among_calls(&shadow.plan, reply);
    let mut cost = usage.cost(rates, &shadow.prompt);
    if let Some(tools) = shadow.plan.tools.as_ref().filter(|_| !hidden.is_empty()) {
        let sizes = hidden
            .iter()
            .map(|&tool| tools.catalogue().tools[tool].tokens);
        let found = scale * sizes.map(f64::from).sum::<f64>();
        cost += search_cost(usage, found, rates, &shadow.prompt);
    }
    Some(Projected {
        cost,
        calls: reply.calls.len(),
        hidden_calls: hidden.len(),
    })
}

/// A search has the model read the prompt once more, with the definitions that it found. The next
/// request would read those from the cache, where its projection takes them for new.
fn search_cost(first: Input, found: f64, rates: &Rates, prompt: &Prompt) -> f64 {
    let is_cached = first.read + first.written > 0.0;
    let total = first.total + found;
    let again = Input {
        total,
        read: if is_cached { total } else { 0.0 },
        written: 0.0,
    };
    again.cost(rates, prompt) + SEARCH_OUTPUT_TOKENS * rates.output
}

impl Bill {
    fn charge(&mut self, round: &BilledRound, is_hidden: bool, input: Input, rates: &Rates) {
        self.actual += input.cost(rates, &round.prompt);
        let output = round.usage.map(|usage| usage.output as f64);
        if is_hidden {
            self.actual += output.unwrap_or(SEARCH_OUTPUT_TOKENS) * rates.output;
        } else {
            self.output += output.unwrap_or(0.0) * rates.output;
        }
    }
}

impl Memory {
    /// The scale that this round shows, or else the last one that the model showed.
    fn scale(&mut self, model: &str, round: &BilledRound) -> f64 {
        let model = xxh3_64(model.as_bytes());
        let reported = round.usage.map_or(0.0, |usage| usage.input as f64);
        let scale = reported / f64::from(round.prompt.tokens());
        if round.prompt.is_opaque || !PLAUSIBLE_SCALES.contains(&scale) {
            return self.scales.get(&model).copied().unwrap_or(1.0);
        }
        if self.scales.len() >= MAX_MODELS {
            self.scales.clear();
        }
        self.scales.insert(model, scale);
        scale
    }
}
