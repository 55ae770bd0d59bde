//! The order of the tools that open a prompt, and which of them share text.

use std::collections::{HashMap, HashSet};

use toolgate_compress as compress;

use crate::pipeline::{Place, Tools, catalogue::Notes};

/// The notes of the tools that are listed as definitions, and of those that are signatures.
///
/// Only the steady part of the opening shares text, so that no other tool can change its bytes.
pub fn notes<'t>(tools: &'t Tools, sent_last: &[String]) -> [Notes<'t>; 2] {
    let has_picks = tools.offer.holds_back();
    // When most tools have changed, this is another catalogue, with a steady part of its own.
    let are_few = 2 * sent_last.len() < tools.compiled.order.len();
    let volatile = sent_last.iter().filter(|_| are_few);
    let volatile: HashSet<&str> = volatile.map(String::as_str).collect();
    let mut steady = opening(tools, sent_last);
    steady.retain(|&tool| {
        (!has_picks || is_in_every_conversation(tools, tool))
            && !volatile.contains(tools.compiled.name(tool))
            && tools.spelled_out != Some(tool)
    });
    let (signatures, definitions): (Vec<usize>, Vec<usize>) =
        steady.iter().partition(|&&tool| tools.is_signature(tool));
    [
        tools
            .compiled
            .notes(definitions, compress::Form::Definitions),
        tools.compiled.notes(signatures, compress::Form::Signatures),
    ]
}

/// The opening's tools, most stable first: within what each marker covers, those that every conversation has,
/// then this conversation's, then those that were seen to change.
pub(super) fn opening(tools: &Tools, sent_last: &[String]) -> Vec<usize> {
    let mut order: Vec<usize> = tools
        .compiled
        .order
        .iter()
        .copied()
        .filter(|&tool| tools.offer.place(tool) == Place::Opening)
        .collect();
    if tools.compiled.profile.cache_order && (!sent_last.is_empty() || tools.has_own_tools()) {
        let last: HashMap<&str, usize> = sent_last.iter().map(String::as_str).zip(2..).collect();
        order.sort_by_cached_key(|&tool| {
            let stability =
                usize::from(tools.has_own_tools() && !is_in_every_conversation(tools, tool));
            (
                segment(tools, tool),
                last.get(tools.compiled.name(tool))
                    .copied()
                    .unwrap_or(stability),
            )
        });
    }
    order
}

pub(super) fn is_in_every_conversation(tools: &Tools, tool: usize) -> bool {
    tools
        .compiled
        .tools
        .get(tool)
        .is_some_and(|entry| entry.is_fixed || entry.is_always_offered)
}

pub(super) fn segment(tools: &Tools, tool: usize) -> usize {
    tools
        .compiled
        .tools
        .get(tool)
        .map_or(0, |entry| entry.segment)
}
