//! What a request cost, beside what the client's own request would have cost.
//!
//! Both prompts go through the model of the provider's cache. The provider's reported usage then
//! sets the scale, and corrects the model where the real cache behaved otherwise: it is taken to
//! have done the same for the client's request. That covers early expiry, restarts, other replicas
//! and providers with no cache.
//!
//! A cache belongs to a provider, a key and a model. Only hashes of prefixes are kept, in each
//! gateway's memory. A round that the upstream refuses costs and saves nothing, and the hidden
//! rounds before it are a pure loss.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;
use toolgate_wire::Usage;

use crate::{
    Account, Bill, Cache, Change, Edits, Item, Lever, Projected, Prompt, Rates, Rule, Sighting,
    Tokens, Untried, Use, advice,
    cache::Prefixes,
    estimate::{self, Input, Side},
    itemise,
    miss::{self, CacheMiss, Cause, Circumstances, Setting},
    scale::{Observed, Scale},
};

const MAX_MODELS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const MAX_CONVERSATIONS: NonZeroUsize = NonZeroUsize::new(16_384).unwrap();

/// An upstream may report any usage, and a total must not overflow on its word.
const MAX_TOKENS: u64 = 1 << 32;

/// The output of a search: its call, and a few words.
pub const SEARCH_OUTPUT_TOKENS: f64 = 30.0;

const WITHOUT_GATEWAY: &str = "without the gateway";
const OUT_OF_SHADOW: &str = "out of the shadow";

/// One request of a client's, with all that the upstream charges for it.
pub struct Exchange<'a> {
    /// Its model's prices.
    pub rates: Rates,
    /// The cache that the rounds met.
    pub cache: Cache,
    /// Whether its provider is known to have one.
    pub is_known_to_cache: bool,
    /// Whether the conversation had paused for longer than that keeps it.
    pub is_cold: bool,
    /// In Unix seconds.
    pub time: u64,
    /// The client's own prompt.
    pub client: &'a Prompt,
    /// The rounds that the client did not see, and then any whose reply it got.
    pub rounds: &'a [BilledRound],
    /// How many of them it did not see.
    pub hidden_rounds: usize,
    /// What was done to the first round's prompt.
    pub edits: Edits,
    /// What was not.
    pub untried: Untried,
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
    /// The prompt after the model's search, if it called a tool that would have been hidden.
    pub after_search: Option<&'a Prompt>,
    /// How many calls the real reply made.
    pub calls: usize,
    /// How many of them were to such a tool.
    pub hidden_calls: usize,
}

/// Prices requests in the order in which they were sent.
pub struct Estimator(Mutex<Memory>);

struct Memory {
    prefixes: Prefixes,
    /// By model.
    scales: LruCache<u64, Observed>,
    /// By cache: whether it has ever worked. One that has had no chance to is absent.
    has_worked: LruCache<u64, bool>,
    /// Each conversation's last request, by the hash of the client's prompt.
    previous: LruCache<u64, Previous>,
}

#[derive(Clone, Copy)]
struct Previous {
    setting: Setting,
    /// The tokens of its reply.
    output: f64,
    /// What `max` would have cleared by then.
    cleared: f64,
}

/// A request's first round, which the other courses of events are measured from.
struct First<'a> {
    side: Side<'a>,
    input: Input,
    cache: Cache,
    time: u64,
    /// Whether another prompt could have been read from a cache.
    is_caching: bool,
}

impl Default for Estimator {
    fn default() -> Estimator {
        Estimator(Mutex::new(Memory {
            prefixes: Prefixes::default(),
            scales: LruCache::sparse(MAX_MODELS),
            has_worked: LruCache::sparse(MAX_CONVERSATIONS),
            previous: LruCache::sparse(MAX_CONVERSATIONS),
        }))
    }
}

impl Estimator {
    /// `None` if the upstream charges for no round.
    pub fn price(&self, exchange: &Exchange) -> Option<Bill> {
        let (round, later) = exchange.rounds.split_first()?;
        let mut memory = self.0.lock();
        let earlier = exchange.client.prefix_of(exchange.client.earlier);
        let previous = earlier.and_then(|it| memory.previous.peek(&it).copied());

        // 1. What the upstream took.
        let first = memory.send_first(exchange, round, previous);
        let mut actual = first.input.tokens();
        for round in later {
            let scale = first.side.scale;
            actual += send(&mut memory.prefixes, first.cache, round, scale, first.time)
                .1
                .tokens();
        }
        let mut bill = open_bill(exchange, actual);
        let is_answered = exchange.rounds.len() > exchange.hidden_rounds;
        let own_round = first.input.tokens() * f64::from(u8::from(is_answered));
        let hidden = bill.account.tokens[Item::Actual] - own_round;
        bill.account.tokens[Item::Spent(Use::HiddenRounds)] = hidden;
        bill.account.tokens[Item::Saved(Lever::HiddenRounds)] = hidden * -1.0;
        if !is_answered {
            return Some(bill);
        }

        // 2. What it would have taken of the client's own request, and of a shadow's.
        let (client, baseline) = first.without_gateway(&mut memory.prefixes, exchange.client);
        bill.account.tokens[Item::Baseline] = baseline.tokens();
        bill.shadow = exchange
            .shadow
            .as_ref()
            .map(|it| first.project(&mut memory.prefixes, it));
        if let Some(shadow) = bill.shadow {
            let saving = bill.account.tokens[Item::Actual] - shadow.tokens;
            bill.account.tokens[Item::Possible(Change::EndShadow)] = saving;
        }

        // 3. Why the cache was missed, and what the next request has to know of this one.
        let known = Circumstances {
            now: Setting {
                cache: first.cache,
                choice: exchange.client.choice,
            },
            before: previous.map(|it| it.setting),
            is_cold: exchange.is_cold,
        };
        if round.usage.is_some() {
            bill.cache_miss = miss::explain(&first.side, &client, first.input.read, &known);
        }
        let clearable =
            advice::clearable(&first.side, first.cache.rule).filter(|_| exchange.is_cold);
        let cleared = clearable.or(previous.map(|it| it.cleared)).unwrap_or(0.0);
        if let Some(whole) = exchange.client.prefix_of(exchange.client.blocks.len()) {
            let output = bill.account.tokens[Item::Replies].output;
            memory.previous.put(
                whole,
                Previous {
                    setting: known.now,
                    output,
                    cleared,
                },
            );
        }
        drop(memory);

        // 4. Where the tokens went.
        let (account, sides) = (&mut bill.account, [&first.side, &client]);
        let unmissed = first.set_miss_apart(account, bill.cache_miss, exchange.untried);
        itemise::spend(account, &first.side, &client, &unmissed, &exchange.edits);
        itemise::credit(account, sides, [&first.input, &baseline], &exchange.edits);
        advice::on_levels(
            account,
            &first.side,
            &first.input,
            exchange.untried,
            cleared,
        );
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
        let input = Side::new(prompt, forecast, Scale::SAME, None).expected(true);
        input.tokens().cost(rates)
    }
}

/// A bill with the `input` of all rounds, and their output.
fn open_bill(exchange: &Exchange, input: Tokens) -> Bill {
    let mut account = Account {
        requests: 1,
        ..Account::default()
    };
    account.tokens[Item::Actual] = input;
    for (number, round) in exchange.rounds.iter().enumerate() {
        let output = round.usage.map(|usage| usage.output.min(MAX_TOKENS) as f64);
        let (item, usual) = match number < exchange.hidden_rounds {
            true => (Item::Actual, SEARCH_OUTPUT_TOKENS),
            false => (Item::Replies, 0.0),
        };
        account.tokens[item].output += output.unwrap_or(usual);
        account.unreported |= i64::from(output.is_none());
    }
    account.tokens[Item::Spent(Use::Output)] = account.tokens[Item::Replies];
    Bill {
        account,
        rates: exchange.rates,
        shadow: None,
        cache_miss: None,
    }
}

/// Puts a round through the real cache's model, and gives its usage: as reported, or else as forecast.
fn send<'a>(
    prefixes: &mut Prefixes,
    cache: Cache,
    round: &'a BilledRound,
    scale: Scale,
    time: u64,
) -> (Side<'a>, Input) {
    let forecast = prefixes.send(cache, &round.prompt, time);
    let Some(usage) = round.usage else {
        let side = Side::new(&round.prompt, forecast, scale, None);
        return (side, side.expected(cache.rule == Rule::Marked));
    };
    let total = usage.input.min(MAX_TOKENS);
    let side = Side::new(&round.prompt, forecast, scale, Some(total as f64));
    let read = usage.cached.min(total);
    let written = usage.written.min(total - read);
    let mut input = side.usage(read as f64, written as f64);
    if usage.written_5m > 0 || usage.written_1h > 0 {
        input.for_an_hour = usage.written_1h.min(written) as f64;
    }
    (side, input)
}

impl Memory {
    /// Learns from the round's usage how the provider counts, and whether it caches.
    fn send_first<'a>(
        &mut self,
        exchange: &Exchange,
        round: &'a BilledRound,
        previous: Option<Previous>,
    ) -> First<'a> {
        let (mut cache, time) = (exchange.cache, exchange.time);
        let observed = self
            .scales
            .get_or_insert_mut(cache.model, Observed::default);
        if let Some(usage) = round.usage {
            observed.note_input(&round.prompt, usage.input as f64);
        }
        if let Some(previous) = previous {
            observed.note_reply(exchange.client, previous.output);
        }
        let scale = observed.scale();
        cache.shortest = (f64::from(cache.shortest) / scale.text) as u32;
        let (side, input) = send(&mut self.prefixes, cache, round, scale, time);

        let works_now = input.read + input.written > 0.0;
        if round.usage.is_some() && (works_now || side.forecast.read > 0) {
            *self.has_worked.get_or_insert_mut(cache.id, || false) |= works_now;
        }
        // A prompt that is too short to cache will never show whether there is a cache.
        let will_show = round.prompt.tokens() >= cache.shortest;
        let has_worked = self.has_worked.get(&cache.id).copied();
        let is_caching = exchange.is_known_to_cache || works_now || has_worked.unwrap_or(will_show);
        First {
            side,
            input,
            cache,
            time,
            is_caching,
        }
    }
}

impl First<'_> {
    /// What the provider would have reported for `prompt` in the course of events `name`.
    fn instead<'b>(
        &self,
        prefixes: &mut Prefixes,
        name: &str,
        prompt: &'b Prompt,
    ) -> (Side<'b>, Input) {
        let forecast = prefixes.send(self.cache.apart(name), prompt, self.time);
        let other = self.side.beside(prompt, forecast);
        let input = match self.is_caching {
            true => estimate::usage_of(&other, &self.side, self.input, self.cache.rule),
            false => other.usage(0.0, 0.0),
        };
        (other, input)
    }

    fn without_gateway<'b>(
        &self,
        prefixes: &mut Prefixes,
        client: &'b Prompt,
    ) -> (Side<'b>, Input) {
        let (side, input) = self.instead(prefixes, WITHOUT_GATEWAY, client);
        // A conversation that opens untouched, as a held-out one does, costs what it costs. That
        // others had their openings compressed is not held against it.
        if client.earlier == 0 && client.blocks == self.side.prompt.blocks {
            return (self.side.beside(client, self.side.forecast), self.input);
        }
        (side, input)
    }

    fn project(&self, prefixes: &mut Prefixes, shadow: &Shadowed) -> Projected {
        let mut tokens = self
            .instead(prefixes, OUT_OF_SHADOW, shadow.prompt)
            .1
            .tokens();
        if let Some(prompt) = shadow.after_search {
            // It follows at once, so whatever the real request met, the cache has its first round.
            let (side, _) = self.instead(prefixes, OUT_OF_SHADOW, prompt);
            let are_writes_billed = self.cache.rule == Rule::Marked || self.input.written > 0.0;
            let input = match self.is_caching {
                true => side.expected(are_writes_billed),
                false => side.usage(0.0, 0.0),
            };
            tokens += input.tokens() + Tokens::of_output(SEARCH_OUTPUT_TOKENS);
        }
        Projected {
            tokens,
            calls: shadow.calls,
            hidden_calls: shadow.hidden_calls,
        }
    }

    /// Enters what a miss cost beyond a read, and returns the input as it would have been without it.
    fn set_miss_apart(
        &self,
        account: &mut Account,
        miss: Option<CacheMiss>,
        untried: Untried,
    ) -> Input {
        let Some(miss) = miss.filter(|_| self.is_caching) else {
            return self.input;
        };
        let unmissed = self.input.having_read(miss.tokens as f64);
        let surcharge = self.input.tokens() - unmissed.tokens();
        let used = match miss.cause {
            Cause::Expiry | Cause::Unchanged => Use::ExpiredCaches,
            _ => Use::CacheMisses,
        };
        account.tokens[Item::Spent(used)] = surcharge;
        advice::on_miss(account, &self.side, (miss.cause, surcharge), untried);
        unmissed
    }
}
