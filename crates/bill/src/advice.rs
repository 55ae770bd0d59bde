//! Estimates what a request would have saved under settings that it did not have.
//!
//! The sizes, the pauses and the cache's prices are the request's own. The stages are not run, so
//! the shares that they would take off are those that they take off recorded coding sessions.

use crate::{
    Account, Change, Item, Rule, Tokens, Use,
    estimate::{Input, Side},
    itemise,
    miss::Cause,
};

/// What takes the place of hidden tools: the directory, our own tools, and a conversation's picks.
const DIRECTORY_TOKENS: f64 = 1200.0;
const PICKED_TOKENS: f64 = 1200.0;

/// The share of that saving that searches leave.
const KEPT_AFTER_SEARCHES: f64 = 0.85;

/// The shares of results that shorter forms save, and thinner line numbers.
const ENCODED_SHARE: f64 = 0.15;
const THINNED_SHARE: f64 = 0.05;

/// The share of old results, arguments and reasoning that clearing saves, net of what is read back.
const CLEARED_SHARE: f64 = 0.5;

/// The stages that did not run for a request, and would at a higher level.
#[derive(Clone, Copy, Debug, Default)]
pub struct Untried {
    /// The tokens of the tools that retrieval could hide.
    pub hideable: u32,
    /// Shorter forms of results.
    pub encoding: bool,
    /// Clearing old results.
    pub clearing: bool,
    /// Cache markers.
    pub markers: bool,
}

/// The tokens that `max` would clear from `sent` if its cache were cold. `None` in the middle of a
/// turn whose reasoning is signed over the prompt.
pub fn clearable(sent: &Side, rule: Rule) -> Option<f64> {
    let ([old, new], size) = (sent.prompt.stretches(), itemise::sizes(sent).history[0]);
    let is_bound = rule == Rule::Marked && old.sealed + new.sealed > 0.0 && new.results > 0.0;
    (!is_bound).then(|| CLEARED_SHARE * itemise::kinds(sent, old, size).iter().sum::<f64>())
}

/// Adds what higher levels would save. `cleared` is what `max` would have cleared by now.
pub fn on_levels(
    account: &mut Account,
    sent: &Side,
    input: &Input,
    untried: Untried,
    cleared: f64,
) {
    let (mixes, results) = (
        itemise::mixes(sent, input),
        account.tokens[Item::Spent(Use::Results)],
    );
    let hideable = sent.scale.text * f64::from(untried.hideable);
    let mut high = Tokens::default();
    if hideable > 2.0 * (DIRECTORY_TOKENS + PICKED_TOKENS) {
        let picks = mixes.history[usize::from(sent.prompt.earlier == 0)];
        high = (mixes.tools * (hideable - DIRECTORY_TOKENS) - picks * PICKED_TOKENS)
            * KEPT_AFTER_SEARCHES;
    }
    if untried.encoding {
        high += results * ENCODED_SHARE;
    }
    account.tokens[Item::Possible(Change::High)] = high;
    if untried.clearing {
        let more = results * THINNED_SHARE + mixes.history[0] * cleared;
        account.tokens[Item::Possible(Change::Max)] = high + more;
    }
}

/// Adds what could have avoided a miss that cost `surcharge`.
pub fn on_miss(
    account: &mut Account,
    sent: &Side,
    (cause, surcharge): (Cause, Tokens),
    untried: Untried,
) {
    match cause {
        Cause::ClientChanged(_) => account.tokens[Item::Possible(Change::StablePrompt)] = surcharge,
        Cause::Markers if untried.markers => {
            let new = itemise::sizes(sent).history[1];
            let writing = Tokens {
                written: new,
                plain: -new,
                ..Tokens::default()
            };
            account.tokens[Item::Possible(Change::PromptCache)] = surcharge - writing;
        }
        _ => {}
    }
}
