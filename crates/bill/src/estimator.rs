//! What a request cost, beside what the client's own request would have cost.
//!
//! Both prompts go through the model of the provider's cache. The provider's reported usage then
//! sets the scale, and corrects the model where the real cache behaved otherwise.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use toolgate_wire::Usage;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Bill, Cache, Projected, Prompt, Rates, Rule, Sighting,
    cache::Prefixes,
    estimate::{self, Input, Side},
    miss,
};

/// Outside this range, usage that is so far from the text's size says nothing of the tokenizer.
const PLAUSIBLE_SCALES: std::ops::RangeInclusive<f64> = 0.4..=2.5;
const MAX_MODELS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// The output of a search: its call, and a few words.
pub const SEARCH_OUTPUT_TOKENS: f64 = 30.0;

const WITHOUT_GATEWAY: &str = "without the gateway";
const OUT_OF_SHADOW: &str = "out of the shadow";

/// One request of a client's, with all that the upstream charges for it.
pub struct Exchange<'a> {
    /// The model that was asked.
    pub model: &'a str,
    /// Its prices.
    pub rates: Rates,
    /// The cache that the rounds met.
    pub cache: Cache,
    /// In Unix seconds.
    pub time: u64,
    /// The client's own prompt.
    pub client: &'a Prompt,
    /// The rounds that the client did not see, and then any whose reply it got.
    pub rounds: &'a [BilledRound],
    /// How many of them it did not see.
    pub hidden_rounds: usize,
    /// Set in shadow mode.
    pub shadow: Option<Shadowed<'a>>,
}

/// A round that the upstream took.
pub struct BilledRound {
    /// What was sent.
    pub prompt: Prompt,
    /// `None` if the upstream reported none, or the round was cut short.
    pub usage: Option<Usage>,
}

/// What would have been sent in place of a request that shadow mode left untouched.
pub struct Shadowed<'a> {
    /// Its prompt.
    pub prompt: &'a Prompt,
    /// How many calls the real reply made.
    pub calls: usize,
    /// For each call to a tool that would have been hidden, the tokens of that tool.
    pub hidden_tools: Vec<u32>,
}

/// Prices requests in the order in which they were sent.
pub struct Estimator(Mutex<Memory>);

struct Memory {
    prefixes: Prefixes,
    /// By model, the provider's tokens for each one of ours, as last seen.
    scales: LruCache<u64, f64>,
}

impl Default for Estimator {
    fn default() -> Estimator {
        Estimator(Mutex::new(Memory {
            prefixes: Prefixes::default(),
            scales: LruCache::sparse(MAX_MODELS),
        }))
    }
}

impl Estimator {
    /// `None` if the upstream charges for no round.
    pub fn price(&self, exchange: &Exchange) -> Option<Bill> {
        let (rates, time, hidden) = (&exchange.rates, exchange.time, exchange.hidden_rounds);
        let (first, later) = exchange.rounds.split_first()?;
        let mut memory = self.0.lock();
        let scale = memory.scale(exchange.model, first);
        let mut real = exchange.cache;
        real.shortest = (f64::from(real.shortest) / scale) as u32;

        let prefixes = &mut memory.prefixes;
        let (sent, usage) = send(prefixes, real, first, scale, time);
        let mut bill = Bill {
            dollars: rates.dollars,
            is_unreported: first.usage.is_none(),
            ..Bill::default()
        };
        charge(&mut bill, first, hidden > 0, usage, rates);
        for (number, round) in (1..).zip(later) {
            let (_, usage) = send(prefixes, real, round, scale, time);
            charge(&mut bill, round, number < hidden, usage, rates);
        }
        if exchange.rounds.len() <= hidden {
            return Some(bill);
        }

        let mut instead = |name: &str, prompt| {
            let other = sent.beside(prompt, prefixes.send(real.apart(name), prompt, time));
            (other, estimate::usage_of(&other, &sent, usage, real.rule))
        };
        let (client, client_usage) = instead(WITHOUT_GATEWAY, exchange.client);
        bill.baseline = client_usage.cost(rates);
        if first.usage.is_some() {
            bill.cache_miss = miss::explain(&sent, &client, usage.read, real.rule, real.shortest);
        }
        if let Some(shadow) = &exchange.shadow {
            let (_, usage) = instead(OUT_OF_SHADOW, shadow.prompt);
            bill.shadow = Some(project(shadow, usage, scale, rates));
        }
        Some(bill)
    }

    /// What earlier requests show of a client's `prompt`, at `time`.
    pub fn sight(&self, cache: Cache, prompt: &Prompt, time: u64) -> Sighting {
        self.0
            .lock()
            .prefixes
            .sight(cache.apart(WITHOUT_GATEWAY), prompt, time)
    }

    /// What a provider that follows the model exactly charges for `prompt`, sent at `time`.
    pub fn simulate(&self, cache: Cache, prompt: &Prompt, rates: &Rates, time: u64) -> f64 {
        let forecast = self.0.lock().prefixes.send(cache, prompt, time);
        Side::new(prompt, forecast, 1.0, None)
            .expected(true)
            .cost(rates)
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
    let written = usage.written.min(usage.input - read);
    let mut input = side.usage(read as f64, written as f64);
    if usage.written_5m > 0 || usage.written_1h > 0 {
        input.for_an_hour = usage.written_1h.min(written) as f64;
    }
    (side, input)
}

/// `usage` is that of the plan's first round.
fn project(shadow: &Shadowed, usage: Input, scale: f64, rates: &Rates) -> Projected {
    let mut cost = usage.cost(rates);
    if !shadow.hidden_tools.is_empty() {
        let found: f64 = shadow.hidden_tools.iter().copied().map(f64::from).sum();
        cost += search_cost(usage, scale * found, rates);
    }
    Projected {
        cost,
        calls: shadow.calls,
        hidden_calls: shadow.hidden_tools.len(),
    }
}

/// A search has the model read the prompt once more, with the definitions that it found. The next
/// request would read those from the cache, where its projection takes them for new.
fn search_cost(first: Input, found: f64, rates: &Rates) -> f64 {
    let is_cached = first.read + first.written > 0.0;
    let price = if is_cached { rates.cache_read } else { 1.0 };
    (first.total + found) * price + SEARCH_OUTPUT_TOKENS * rates.output
}

fn charge(bill: &mut Bill, round: &BilledRound, is_hidden: bool, input: Input, rates: &Rates) {
    bill.actual += input.cost(rates);
    let output = round.usage.map(|usage| usage.output as f64);
    if is_hidden {
        bill.actual += output.unwrap_or(SEARCH_OUTPUT_TOKENS) * rates.output;
    } else {
        bill.output += output.unwrap_or(0.0) * rates.output;
    }
}

impl Memory {
    /// The scale that this round shows, or else the last one that the model showed.
    fn scale(&mut self, model: &str, round: &BilledRound) -> f64 {
        let model = xxh3_64(model.as_bytes());
        let reported = round.usage.map_or(0.0, |usage| usage.input as f64);
        let scale = reported / f64::from(round.prompt.tokens());
        if !round.prompt.is_opaque && PLAUSIBLE_SCALES.contains(&scale) {
            self.scales.put(model, scale);
        }
        self.scales.get(&model).copied().unwrap_or(1.0)
    }
}
