//! Keeps the texts of two rounds apart, where the client gets them as one string.

use std::collections::BTreeMap;

use super::event::Delta;
use crate::Json;

/// Put between the texts of two rounds that would otherwise run together.
pub(crate) const ROUND_SEPARATOR: &str = "\n\n";

#[derive(Default)]
pub(super) struct Seams {
    /// Whether the text of the earlier rounds stops in mid-line.
    is_open: bool,
    /// The same of each choice that has had text in this round.
    choices: BTreeMap<u64, bool>,
}

impl Seams {
    pub fn join(&mut self, delta: &mut Delta) {
        let Some(text) = delta.text.clone() else {
            return;
        };
        let words = text.as_str().unwrap_or_default();
        let stops_mid_line = words.ends_with(|last: char| !last.is_whitespace());
        let is_first = self.choices.insert(delta.choice, stops_mid_line).is_none();
        if is_first && self.is_open {
            separate(delta, &text);
        }
    }

    /// Keeps `delta` apart from this round's text too.
    pub fn set_off(&self, delta: &mut Delta) {
        let is_open = *self.choices.get(&delta.choice).unwrap_or(&self.is_open);
        if let Some(text) = delta.text.clone().filter(|_| is_open) {
            separate(delta, &text);
        }
    }

    pub fn next_round(&mut self, is_shown: bool) {
        let first = std::mem::take(&mut self.choices).into_values().next();
        self.is_open = first.filter(|_| is_shown).unwrap_or(self.is_open);
    }
}

fn separate(delta: &mut Delta, text: &Json) {
    let words = text.as_str().unwrap_or_default();
    if words.starts_with(|first: char| !first.is_whitespace()) {
        delta.replace_text(Json::of(ROUND_SEPARATOR).concat(text));
    }
}
