//! Where a new conversation's first picks go.
//!
//! A provider caches a prompt from its start, and tools come first. Picks in `tools` would stand
//! in front of the system text, which all of an agent's conversations otherwise share.

use toolgate_config::FirstPicks;
use toolgate_wire::Api;

use crate::pipeline::{ClientRequest, Compiled};
use crate::store::{Layout, Opening};

/// A rough size of a token, for text that is too long to count on every request.
pub const BYTES_PER_TOKEN: usize = 4;

/// Losing the cache of less text than this is worth real definitions, which models call best.
const NEGLIGIBLE_TOKENS: u32 = 256;

pub(super) fn opening(client: &ClientRequest, compiled: &Compiled) -> Opening {
    let profile = &compiled.profile;
    let system_bytes: usize = client
        .history
        .opening_system_text()
        .iter()
        .map(String::len)
        .sum();
    let system_tokens = u32::try_from(system_bytes / BYTES_PER_TOKEN).unwrap_or(u32::MAX);
    // A cache that ends only at markers keeps no part of a list that differs.
    let has_markers = !compiled.catalogue.markers.is_empty() || client.request.has_cache_markers();
    let is_cached = profile.provider.supports_prompt_caching
        && (has_markers || client.request.api() != Api::Messages);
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
    }
}
