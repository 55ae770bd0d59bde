//! Which tools belong together: those that open with the same preamble or share a namespace.

use std::collections::HashMap;
use std::sync::Arc;

use crate::terms::Terms;
use crate::words::head;

/// A preamble is a run of whole sentences that at least `PREAMBLE_TOOLS` descriptions open with,
/// where they agree for at least `PREAMBLE_BYTES`.
const PREAMBLE_BYTES: usize = 48;
const PREAMBLE_TOOLS: usize = 3;

/// For each tool, the preamble of its description, which is empty for most.
pub(crate) fn preambles(tools: &[Arc<Terms>]) -> Vec<&str> {
    let mut alike = HashMap::<&str, Vec<usize>>::new();
    for (slot, tool) in tools
        .iter()
        .enumerate()
        .filter(|(_, tool)| tool.description.len() > PREAMBLE_BYTES)
    {
        alike
            .entry(head(&tool.description, PREAMBLE_BYTES))
            .or_default()
            .push(slot);
    }
    let mut preambles = vec![""; tools.len()];
    for slots in alike.values().filter(|slots| slots.len() >= PREAMBLE_TOOLS) {
        let mut shared = tools[slots[0]].description.as_str();
        for &slot in slots {
            shared = head(
                shared,
                shared
                    .bytes()
                    .zip(tools[slot].description.bytes())
                    .take_while(|(a, b)| a == b)
                    .count(),
            );
        }
        let ends = [". ", ": ", "\n", "。"]
            .into_iter()
            .filter_map(|end| Some(shared.rfind(end)? + end.len()));
        let preamble = &shared[..ends.max().unwrap_or(0)];
        slots.iter().for_each(|&slot| preambles[slot] = preamble);
    }
    preambles
}

/// Numbers the families: for each tool, the first tool with the same key, or itself if it has no
/// key.
pub(crate) fn families<'a>(keys: impl Iterator<Item = Option<&'a str>>) -> Vec<usize> {
    let mut first = HashMap::new();
    keys.enumerate()
        .map(|(slot, key)| key.map_or(slot, |key| *first.entry(key).or_insert(slot)))
        .collect()
}
