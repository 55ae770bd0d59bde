//! A model of providers' prompt caches: which prefixes were sent, and until when each is kept.

use std::{num::NonZeroUsize, time::Duration};

use lazy_regex::regex_is_match;
use lru::LruCache;
use toolgate_config::Capabilities;
use toolgate_wire::{Api, Lifetime, Request, Spot};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Prompt, Rates};

const MAX_PREFIXES: NonZeroUsize = NonZeroUsize::new(150_000).unwrap();

/// How far back from a marker a provider looks for an earlier entry.
pub const LOOK_BACK: usize = 20;

/// Only so many blocks at the start of a prompt, and at its end, are recorded.
const FIRST_BLOCKS: usize = 8;
const LAST_BLOCKS: usize = 24;

const HOUR: Duration = Duration::from_secs(3600);

/// How a provider decides what to cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Every prefix.
    Automatic,
    /// Prefixes that end at a `cache_control` marker.
    Marked,
    /// None.
    Nothing,
}

/// One cache: that of an account and a model, with the gateway or without it.
#[derive(Clone, Copy, Debug)]
pub struct Cache {
    pub(crate) id: u64,
    /// A hash of the model's name.
    pub(crate) model: u64,
    /// What it keeps.
    pub rule: Rule,
    /// How long it keeps an unused prefix, unless a marker asks for an hour.
    pub lifetime: Duration,
    /// The tokens of the shortest prefix that it keeps.
    pub shortest: u32,
}

/// What a cache is expected to do with a prompt. Each is a count of leading blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Forecast {
    /// Those that are read from the cache.
    pub read: usize,
    /// Those that are in the cache afterwards.
    pub cached: usize,
    /// Those that it would have read if their entry had not expired.
    pub lapsed: usize,
    /// Those that were sent before, whether or not they are still kept.
    pub seen: usize,
    /// Whether the request before this one in its conversation is on record.
    pub knows_previous: bool,
}

/// What is known of a prompt before it is sent.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// The end of its longest prefix that is long enough to cache, and came within the usual lifetime.
    pub shared: Option<Spot>,
    /// Whether it differs from its conversation's previous request before that ended.
    pub rewrites_previous: bool,
}

/// The prefixes that were sent. Each request touches dozens, which a concurrent cache would make
/// the greater part of its CPU.
pub struct Prefixes(LruCache<u64, Times>);

/// In Unix seconds.
#[derive(Clone, Copy)]
struct Times {
    sent: u64,
    /// 0 if it was never cached.
    expiry: u64,
}

impl Default for Prefixes {
    fn default() -> Prefixes {
        Prefixes(LruCache::sparse(MAX_PREFIXES))
    }
}

impl Cache {
    /// The cache that `request` meets. `account` stands for the provider and the key that pays.
    pub fn of(request: &Request, account: u64, provider: &Capabilities, rates: &Rates) -> Cache {
        let model = request.model();
        let rule = match request.api() {
            _ if !provider.supports_prompt_caching => Rule::Nothing,
            Api::Messages => Rule::Marked,
            Api::Chat if regex_is_match!("(?i)claude", &model) => Rule::Marked,
            Api::Chat | Api::Responses => Rule::Automatic,
        };
        let lifetime = named_lifetime(request).or(provider.cache_ttl);
        Cache {
            id: xxh3_64_with_seed(model.as_bytes(), account),
            model: xxh3_64_with_seed(model.as_bytes(), 0),
            rule,
            lifetime: lifetime.unwrap_or_else(|| usual_lifetime(&model)),
            shortest: rates.shortest_cached,
        }
    }

    /// How long it keeps a prefix that ends at `marker`, or at none.
    pub fn lifetime_under(&self, marker: Option<Lifetime>) -> Duration {
        match marker {
            Some(Lifetime::Hour) => HOUR,
            _ => self.lifetime,
        }
    }

    /// The same provider's cache in another course of events.
    pub(crate) fn apart(self, name: &str) -> Cache {
        let id = xxh3_64_with_seed(name.as_bytes(), self.id);
        Cache { id, ..self }
    }
}

/// Whether the provider at this URL documents a prompt cache. Any other has to show that it has one.
pub fn is_known_to_cache(base_url: &str) -> bool {
    regex_is_match!(
        r"^https://(?:api\.(?:(?:openai|anthropic|deepseek)\.com|x\.ai)|chatgpt\.com|[^/]+\.(?:openai\.azure|googleapis)\.com)(?:/|$)",
        base_url
    )
}

/// The lifetime that a request to OpenAI asks for.
fn named_lifetime(request: &Request) -> Option<Duration> {
    let ttl = request
        .get("prompt_cache_options")
        .and_then(|it| it.get("ttl"));
    let named = ttl.or_else(|| request.get("prompt_cache_retention").cloned())?;
    match &*named.as_str()? {
        "in_memory" | "in-memory" => Some(Duration::from_mins(10)),
        other => humantime::parse_duration(other).ok(),
    }
}

/// OpenAI promises 30 minutes from GPT-5.6 on. Before that it may keep a prefix for a day, but
/// recorded sessions seldom found one after half an hour. DeepSeek says hours.
fn usual_lifetime(model: &str) -> Duration {
    if regex_is_match!(r"(?i)(?:^|/)(?:gpt-\d|o\d|codex)", model) {
        Duration::from_mins(30)
    } else if regex_is_match!("(?i)deepseek", model) {
        HOUR
    } else {
        Duration::from_mins(5)
    }
}

impl Prefixes {
    /// Sends a prompt through a cache at the Unix time `now`.
    pub fn send(&mut self, cache: Cache, prompt: &Prompt, now: u64) -> Forecast {
        let mut forecast = Forecast {
            knows_previous: self.get(cache.id ^ prompt.previous_ending).is_some(),
            ..Forecast::default()
        };
        // The nearest marker at or after the block, with its distance.
        let mut marker: Option<(Lifetime, usize)> = None;
        for (at, block) in prompt.blocks.iter().enumerate().rev() {
            marker = match block.marker {
                Some(lifetime) => Some((lifetime, 0)),
                None => marker.map(|(lifetime, distance)| (lifetime, distance + 1)),
            };
            let key = cache.id ^ block.prefix;
            let is_long_enough = block.end >= cache.shortest;
            let (is_looked_up, is_written) = match cache.rule {
                Rule::Automatic => (is_long_enough, is_long_enough),
                Rule::Marked => (
                    is_long_enough && marker.is_some_and(|(_, distance)| distance < LOOK_BACK),
                    is_long_enough && block.marker.is_some(),
                ),
                Rule::Nothing => (false, false),
            };
            let is_recorded = at < FIRST_BLOCKS || at + LAST_BLOCKS >= prompt.blocks.len();
            if forecast.read > 0 && !is_recorded {
                continue;
            }
            let expiry = self.get(key);
            if expiry.is_some() {
                forecast.seen = forecast.seen.max(at + 1);
            }
            let is_read = forecast.read == 0 && is_looked_up && expiry > Some(now);
            if is_read {
                forecast.read = at + 1;
            }
            if is_looked_up && expiry.is_some_and(|expiry| (1..=now).contains(&expiry)) {
                forecast.lapsed = forecast.lapsed.max(at + 1);
            }
            if is_written {
                forecast.cached = forecast.cached.max(at + 1);
            }
            let lifetime = cache.lifetime_under(marker.map(|it| it.0)).as_secs();
            if is_read || is_written && (is_recorded || cache.rule == Rule::Marked) {
                self.set(
                    key,
                    now,
                    now.saturating_add(lifetime).max(expiry.unwrap_or(0)),
                );
            } else if is_recorded {
                self.set(key, now, expiry.unwrap_or(0));
            }
        }
        self.set(cache.id ^ prompt.ending, now, 0);
        forecast
    }

    pub fn sight(&self, cache: Cache, prompt: &Prompt, now: u64) -> Sighting {
        let sent = |count: usize| self.0.peek(&(cache.id ^ prompt.blocks[count - 1].prefix));
        let is_recent = |times: &Times| now.saturating_sub(times.sent) <= cache.lifetime.as_secs();
        let long_enough = (1..=prompt.blocks.len()).rev();
        let mut long_enough =
            long_enough.take_while(|count| prompt.tokens_of(*count) >= cache.shortest);
        let shared = long_enough.find(|count| sent(*count).is_some_and(is_recent));
        let knows_previous =
            prompt.earlier > 0 && self.get(cache.id ^ prompt.previous_ending).is_some();
        Sighting {
            shared: shared.and_then(|count| prompt.spot_after(count)),
            rewrites_previous: knows_previous && sent(prompt.earlier).is_none(),
        }
    }

    fn get(&self, key: u64) -> Option<u64> {
        self.0.peek(&key).map(|times| times.expiry)
    }

    fn set(&mut self, key: u64, sent: u64, expiry: u64) {
        self.0.put(key, Times { sent, expiry });
    }
}
