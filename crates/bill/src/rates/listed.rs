//! The list prices of common models, from `prices.tsv`, which `refresh_prices.py` writes.

use std::{collections::HashMap, sync::LazyLock};

/// What routers put before a maker's own name for a model.
const MAKERS: [&str; 8] = [
    "anthropic",
    "deepseek",
    "gemini",
    "google",
    "models",
    "openai",
    "x-ai",
    "xai",
];

/// No listed name is longer, with a date after it.
const MAX_NAME_BYTES: usize = 96;

const TABLE: &str = include_str!("../../prices.tsv");

static MODELS: LazyLock<HashMap<String, Listed>> = LazyLock::new(|| {
    let rows = TABLE.lines().filter_map(Listed::read);
    rows.map(|it| (spelling(it.name), it)).collect()
});

pub(super) struct Listed {
    pub name: &'static str,
    /// Dollars for a million tokens of input, cached input, cache writes and output.
    pub prices: [f64; 4],
    pub shortest_cached: u32,
}

impl Listed {
    fn read(line: &'static str) -> Option<Listed> {
        let mut cells = line.split('\t');
        let name = cells.next().filter(|name| !name.starts_with('#'))?;
        let mut price = || cells.next()?.parse().ok();
        Some(Listed {
            name,
            prices: [price()?, price()?, price()?, price()?],
            shortest_cached: cells.next()?.parse().ok()?,
        })
    }
}

/// Routers write Claude's versions with a dot.
fn spelling(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "-")
}

/// A model's row. Names match whole, since a `-pro` or a `-mini` has another price.
pub(super) fn find(model: &str) -> Option<&'static Listed> {
    let name = match model.split_once('/') {
        Some((maker, name)) if MAKERS.contains(&maker) => name,
        _ => model,
    };
    let name = (name.len() <= MAX_NAME_BYTES).then(|| spelling(name))?;
    MODELS
        .get(&name)
        .or_else(|| MODELS.get(without_date(&name)?))
}

/// A snapshot's name less its `-20250929` or `-2025-09-29`.
fn without_date(name: &str) -> Option<&str> {
    let (stem, date) = name.rsplit_once("-202")?;
    let digits = date.replace('-', "");
    (digits.len() == 5 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read_and_has_a_name_of_its_own() {
        let rows = TABLE.lines().filter(|line| !line.starts_with('#'));
        assert_eq!(MODELS.len(), rows.count());
        assert!(MODELS.values().all(|it| it.prices[0] > 0.0));
    }

    #[test]
    fn the_agents_default_models_are_found_in_each_spelling() {
        for (model, listed) in [
            ("claude-opus-5-6", Some("claude-opus-5-6")),
            ("anthropic/claude-sonnet-5.6", Some("claude-sonnet-5-6")),
            ("claude-haiku-4-5-20251001", Some("claude-haiku-4-5")),
            ("openai/GPT-6.3-astra", Some("gpt-6.3-astra")),
            ("gpt-4o-2024-11-20", Some("gpt-4o")),
            ("gpt-4o-2024-05-13", Some("gpt-4o-2024-05-13")),
            ("deepseek-v4-flash", Some("deepseek-v4-flash")),
            ("gpt-5-local", None),
            ("someone/gpt-5", None),
        ] {
            assert_eq!(find(model).map(|it| it.name), listed, "{model}");
        }
    }
}
