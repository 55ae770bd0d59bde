//! Whether hiding tools is expected to lower a conversation's bill.

use toolgate_bill::{SEARCH_OUTPUT_TOKENS, USUAL_OUTPUT_PRICE};
use toolgate_config::{Disclosure, Retrieve};
use toolgate_select::Limit;

use super::limits::limit;
use crate::{
    pipeline::{Compiled, catalogue::Finder, own_tools::tokens_to_hide},
    store::{Layout, Opening},
};

/// The conversation that is assumed: its requests, the mean size of its history in tokens, how
/// often its model searches, and how many definitions a search returns.
const REQUESTS: f64 = 8.0;
const HISTORY_TOKENS: f64 = 3000.0;
const SEARCHES: f64 = 0.5;
const FOUND_TOOLS: f64 = 2.0;
/// Its turns after the first.
const LATER_TURNS: f64 = 2.0;

pub(super) fn hiding_pays(
    compiled: &Compiled,
    finder: &Finder,
    settings: &Retrieve,
    opening: Opening,
) -> bool {
    let (profile, sizes) = (&compiled.profile, &finder.hideable);
    let (hideable, count) = (sizes.native as f64, sizes.count as f64);
    let tokens_picked =
        |is_first, may_be_short| match limit(compiled, settings, is_first, may_be_short) {
            Limit::Count(kept) => hideable / count.max(1.0) * kept as f64,
            Limit::Tokens(budget) => f64::from(budget),
        };
    let picked = tokens_picked(true, false);
    if settings.has_own_limit() {
        return hideable > picked;
    }
    let searches = profile.disclosure != Disclosure::Off;
    let own_tools = if searches {
        f64::from(tokens_to_hide(compiled))
    } else {
        0.0
    };
    // A search costs a round trip, so a marginal gain is not taken.
    if hideable <= picked + 2.0 * own_tools {
        return false;
    }
    if !searches || !opening.is_cached {
        return true;
    }

    // Picks fill their budget, so each conversation would pay for all of a small catalogue anew.
    let in_short = tokens_picked(true, true) + LATER_TURNS * tokens_picked(false, true);
    if sizes.signatures as f64 <= in_short {
        return false;
    }

    // What every conversation shares is taken to be cached already, which is the worst case.
    let provider = &profile.provider;
    let of_provider = [
        provider.cache_read_price,
        provider.cache_write_price,
        USUAL_OUTPUT_PRICE,
    ];
    let [read, write, output] = opening.prices.unwrap_or(of_provider);
    let picks = match opening.layout {
        Layout::Shared if profile.late_tools != toolgate_config::LateTools::Native => {
            picked * sizes.signatures as f64 / hideable
        }
        _ => picked,
    };
    let prompt =
        f64::from(opening.system_tokens) + sizes.others as f64 + own_tools + HISTORY_TOKENS;
    let found = FOUND_TOOLS * sizes.original as f64 / count;
    let search =
        read * prompt + found * (write + read * REQUESTS / 2.0) + SEARCH_OUTPUT_TOKENS * output;
    let hiding =
        read * own_tools * REQUESTS + picks * (write + read * (REQUESTS - 1.0)) + SEARCHES * search;
    hiding < read * hideable * REQUESTS
}
