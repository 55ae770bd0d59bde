//! What a model's tokens cost: by the user's `prices`, else by a built-in list.

mod listed;

use toolgate_config::{Capabilities, Config};
use toolgate_wire::Lifetime;

/// Writing for an hour costs 2 where writing for five minutes costs 1.25.
const HOUR_SURCHARGE: f64 = 1.6;

/// What an output token is taken to cost, in input tokens, where no price says.
pub const USUAL_OUTPUT_PRICE: f64 = 5.0;
const USUAL_SHORTEST_CACHED: u32 = 1024;

/// What each kind of token costs, where an uncached input token costs 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    /// A token read from the prompt cache.
    pub cache_read: f64,
    /// A token written to it.
    pub cache_write: f64,
    /// An output token.
    pub output: f64,
    /// The dollars that an uncached input token costs, if that is known.
    pub dollars: Option<f64>,
    /// The fewest tokens of a prompt that is cached.
    pub shortest_cached: u32,
}

/// The glob or the built-in name by which a model has its price.
pub fn price_entry<'a>(config: &'a Config, model: &str) -> Option<&'a str> {
    match config
        .prices
        .iter()
        .find(|(models, _)| models.matches(model))
    {
        Some((models, _)) => models.patterns().first().map(String::as_str),
        None => listed::find(model).map(|listed| listed.name),
    }
}

impl Rates {
    /// The price of a token that is written to the cache for this long.
    pub fn write(&self, lifetime: Lifetime) -> f64 {
        match lifetime {
            Lifetime::Usual => self.cache_write,
            Lifetime::Hour => self.cache_write * HOUR_SURCHARGE,
        }
    }

    /// Those of a model with no price: no dollars, and its provider's cache prices.
    pub(crate) fn unpriced(provider: &Capabilities) -> Rates {
        Rates {
            cache_read: provider.cache_read_price,
            cache_write: provider.cache_write_price,
            output: USUAL_OUTPUT_PRICE,
            dollars: None,
            shortest_cached: USUAL_SHORTEST_CACHED,
        }
    }

    fn listed(listed: &listed::Listed) -> Rates {
        let [input, cached, write, output] = listed.prices;
        Rates {
            cache_read: cached / input,
            cache_write: write / input,
            output: output / input,
            dollars: Some(input / 1e6),
            shortest_cached: listed.shortest_cached,
        }
    }

    /// A model's rates, at the provider of its model group.
    pub fn in_config(config: &Config, model: &str) -> Rates {
        Rates::of(config, model, config.group(model).capabilities())
    }

    /// A model's rates at a provider.
    pub fn of(config: &Config, model: &str, provider: &Capabilities) -> Rates {
        let usual = listed::find(model).map_or(Rates::unpriced(provider), Rates::listed);
        let Some((_, price)) = config
            .prices
            .iter()
            .find(|(models, _)| models.matches(model))
        else {
            return usual;
        };
        let relative = |dollars: Option<f64>, usual: f64| match dollars {
            Some(dollars) if price.input > 0.0 => dollars / price.input,
            _ => usual,
        };
        Rates {
            cache_read: relative(price.cached_input, usual.cache_read),
            cache_write: relative(price.cache_write, usual.cache_write),
            output: relative(price.output, usual.output),
            dollars: Some(price.input / 1e6),
            ..usual
        }
    }
}
