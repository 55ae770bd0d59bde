//! Where a new conversation's first picks go.
//!
//! A provider caches a prompt from its start, and tools come first. Picks in `tools` would stand
//! in front of the system text, which all of an agent's conversations otherwise share.

use toolgate_bill::{Part, Rule};
use toolgate_config::FirstPicks;

use crate::pipeline::{Compiled, Plan};
use crate::store::{Layout, Opening};

/// Losing the cache of less text than this is worth real definitions, which models call best.
const NEGLIGIBLE_TOKENS: u32 = 256;

pub(super) fn opening(plan: &Plan, compiled: &Compiled) -> Opening {
    let (client, profile) = (&plan.client, &compiled.profile);
    let system_tokens = plan.client_prompt.tokens_in(Part::System);
    // A cache that ends only at markers keeps no part of a list that differs.
    let has_markers = plan.client_prompt.last_marker().is_some();
    let is_cached = match plan.cache.rule {
        Rule::Automatic => true,
        Rule::Marked => has_markers || plan.conversation.markers.is_some(),
        Rule::Nothing => false,
    };
    let shares_text = has_markers || system_tokens > NEGLIGIBLE_TOKENS;
    let has_message = client
        .outline
        .turns
        .first()
        .is_some_and(|turn| turn.entry.is_some());
    let goes_in_message = match profile.first_picks {
        FirstPicks::Auto => is_cached && shares_text,
        FirstPicks::Tools => false,
        FirstPicks::Message => true,
    };
    let layout = if goes_in_message && profile.sticky && has_message {
        Layout::Shared
    } else {
        Layout::Listed
    };
    Opening {
        layout,
        system_tokens,
        is_cached,
        has_window: plan.window().is_some(),
        prices: Some([
            plan.rates.cache_read,
            plan.rates.cache_write,
            plan.rates.output,
        ]),
    }
}
