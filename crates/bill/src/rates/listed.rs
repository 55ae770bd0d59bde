//! The list prices of common models, as of 27 December 2026.
//!
//! The source is the price list of LiteLLM 1.115.1 (`model_prices_and_context_window.json`).
//! They are the standard rates, without the surcharges for very long prompts.

/// A model, its dollars for a million tokens of input, cached input, cache writes and output, and
/// the shortest prompt that is cached.
type Row = (&'static str, [f64; 4], u32);

const MODELS: &[Row] = &[
    ("claude-fable-5", [10.0, 1.0, 12.5, 50.0], 512),
    ("claude-fable-5-1", [10.0, 0.25, 12.5, 50.0], 512),
    ("claude-fable-5-2", [8.0, 0.2, 10.0, 40.0], 512),
    ("claude-haiku-4-5", [1.0, 0.1, 1.25, 5.0], 4096),
    ("claude-haiku-5-5", [0.1, 0.01, 0.125, 0.5], 512),
    ("claude-opus-4-5", [5.0, 0.5, 6.25, 25.0], 4096),
    ("claude-opus-4-6", [5.0, 0.5, 6.25, 25.0], 4096),
    ("claude-opus-4-7", [5.0, 0.5, 6.25, 25.0], 2048),
    ("claude-opus-4-8", [5.0, 0.5, 6.25, 25.0], 1024),
    ("claude-opus-5", [5.0, 0.5, 6.25, 25.0], 512),
    ("claude-opus-5-5", [4.0, 0.2, 5.0, 20.0], 512),
    ("claude-sonnet-4-5", [3.0, 0.3, 3.75, 15.0], 1024),
    ("claude-sonnet-4-6", [3.0, 0.3, 3.75, 15.0], 1024),
    ("claude-sonnet-5", [2.0, 0.2, 2.5, 10.0], 1024),
    ("claude-sonnet-5-5", [2.0, 0.1, 2.5, 10.0], 512),
    ("deepseek-flash", [0.3, 0.006, 0.3, 1.2], 1024),
    ("deepseek-v4-pro", [1.32, 0.044, 1.32, 3.96], 1024),
    ("gemini-3.1-pro-preview", [2.0, 0.2, 2.0, 12.0], 4096),
    ("gemini-3.5-flash", [1.5, 0.15, 1.5, 9.0], 4096),
    ("gemini-3.8-flash", [0.75, 0.075, 0.75, 3.75], 4096),
    ("gpt-4.1", [2.0, 0.5, 2.0, 8.0], 1024),
    ("gpt-4.1-mini", [0.4, 0.1, 0.4, 1.6], 1024),
    ("gpt-4o", [2.5, 1.25, 2.5, 10.0], 1024),
    ("gpt-4o-2024-05-13", [5.0, 5.0, 5.0, 15.0], 1024),
    ("gpt-4o-mini", [0.15, 0.075, 0.15, 0.6], 1024),
    ("gpt-5", [1.25, 0.125, 1.25, 10.0], 1024),
    ("gpt-5-mini", [0.25, 0.025, 0.25, 2.0], 1024),
    ("gpt-5-nano", [0.05, 0.005, 0.05, 0.4], 1024),
    ("gpt-5.1", [1.25, 0.125, 1.25, 10.0], 1024),
    ("gpt-5.2", [1.75, 0.175, 1.75, 14.0], 1024),
    ("gpt-5.3-codex", [1.75, 0.175, 1.75, 14.0], 1024),
    ("gpt-5.4", [2.5, 0.25, 2.5, 15.0], 1024),
    ("gpt-5.4-mini", [0.75, 0.075, 0.75, 4.5], 1024),
    ("gpt-5.4-nano", [0.2, 0.02, 0.2, 1.25], 1024),
    ("gpt-5.5", [5.0, 0.5, 5.0, 30.0], 1024),
    ("gpt-5.6", [5.0, 0.5, 6.25, 30.0], 1024),
    ("gpt-5.6-luna", [0.2, 0.02, 0.25, 1.2], 1024),
    ("gpt-5.6-sol", [5.0, 0.5, 6.25, 30.0], 1024),
    ("gpt-5.6-terra", [2.0, 0.2, 2.5, 12.0], 1024),
    ("gpt-6-astra", [10.0, 1.0, 12.5, 50.0], 1024),
    ("gpt-6-luna", [0.1, 0.01, 0.125, 0.5], 1024),
    ("gpt-6-sol", [2.0, 0.2, 2.5, 10.0], 1024),
    ("gpt-6.1-sol", [2.0, 0.1, 2.5, 10.0], 1024),
    ("gpt-6.1-terra", [1.0, 0.05, 1.25, 5.0], 1024),
    ("gpt-6.2-astra", [8.0, 0.4, 10.0, 40.0], 1024),
    ("gpt-6.2-sol", [2.0, 0.1, 2.5, 10.0], 1024),
    ("text-embedding-3-large", [0.13, 0.13, 0.13, 0.0], 1024),
    ("text-embedding-3-small", [0.02, 0.02, 0.02, 0.0], 1024),
];

/// What routers put before a maker's own name for a model.
const MAKERS: [&str; 6] = [
    "anthropic",
    "deepseek",
    "gemini",
    "google",
    "models",
    "openai",
];

/// A model's row. Names match whole, since a `-pro` or a `-mini` has another price.
pub(super) fn find(model: &str) -> Option<&'static Row> {
    let name = match model.split_once('/') {
        Some((maker, name)) if MAKERS.contains(&maker) => name,
        _ => model,
    };
    let row = |name: &str| MODELS.iter().find(|row| row.0.eq_ignore_ascii_case(name));
    row(name).or_else(|| row(without_date(name)?))
}

/// A snapshot's name less its `-20250929` or `-2025-09-29`.
fn without_date(name: &str) -> Option<&str> {
    let (stem, date) = name.split_once("-20")?;
    let digits = date.replace('-', "");
    (digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(stem)
}
