//! What is sent of a request's tools, and what each stage saved.

use serde_json::{Value, json};

use crate::pipeline::{
    Place, Reason, Stage, Tools,
    catalogue::{Listing, Notation},
};

/// Tools and tool tokens, as sent and as received. Late tools and our own count as sent tokens.
#[derive(Clone)]
pub struct Tally {
    pub tools_sent: usize,
    pub tools_received: usize,
    pub tokens_sent: u32,
    pub tokens_received: u32,
    pub stages: StageSavings,
    /// The tokens sent of the tools that retrieval could hide.
    pub(super) hideable: u32,
}

/// The tokens that each stage saved. Our own tools cost tokens, which `group` shows.
#[derive(Clone, Copy, Default)]
pub struct StageSavings([i64; Stage::ALL.len()]);

impl StageSavings {
    /// In the order in which the stages run.
    pub fn iter(self) -> impl Iterator<Item = (Stage, i64)> {
        Stage::ALL.into_iter().zip(self.0)
    }

    /// As the dashboard reads them.
    pub fn to_json(self) -> Value {
        let entry = |(stage, saved): (Stage, i64)| json!({"stage": stage.as_str(), "saved": saved});
        self.iter().map(entry).collect()
    }

    fn add(&mut self, stage: Stage, tokens: impl Into<i64>) {
        self.0[stage as usize] += tokens.into();
    }
}

impl Tally {
    pub fn of(tools: &Tools, listing: &Listing, late_tokens: u32) -> Tally {
        let sent = tools.offer.offered().filter(|(_, slot)| slot.is_sent());
        Tally {
            tools_sent: sent.count(),
            tools_received: tools.offer.slots.len(),
            tokens_sent: listing.tokens.saturating_add(late_tokens),
            tokens_received: tools.catalogue().tokens,
            stages: savings(tools, listing, late_tokens),
            hideable: hideable(tools),
        }
    }

    /// Sent over received, as headers and the log show it.
    pub fn tools_fraction(&self) -> String {
        format!("{}/{}", self.tools_sent, self.tools_received)
    }

    pub fn tokens_fraction(&self) -> String {
        format!("{}/{}", self.tokens_sent, self.tokens_received)
    }
}

fn hideable(tools: &Tools) -> u32 {
    let all = tools.compiled.tools.iter().zip(&tools.offer.slots);
    let hideable =
        all.filter(|(tool, slot)| !tool.is_core && !tool.is_fixed && slot.place == Place::Opening);
    hideable
        .map(|(tool, _)| tool.shrunk.tokens)
        .fold(0, u32::saturating_add)
}

/// Splits the difference between the tokens received and sent among the stages.
fn savings(tools: &Tools, listing: &Listing, late_tokens: u32) -> StageSavings {
    let mut savings = StageSavings::default();
    for (entry, slot) in tools.compiled.tools.iter().zip(&tools.offer.slots) {
        let [minify, truncate, dedupe] = entry.shrunk.saved;
        savings.add(Stage::Minify, minify);
        savings.add(Stage::Truncate, truncate);
        savings.add(Stage::Dedupe, dedupe);
        let hidden_by = match (slot.place, slot.reason) {
            (Place::Opening | Place::Appended, _) => continue,
            (_, Reason::Duplicate) => Stage::Dedupe,
            (_, Reason::NotRouted | Reason::Routed) => Stage::Route,
            (_, Reason::Pruned | Reason::OverToolLimit) => Stage::Prune,
            _ => Stage::Retrieve,
        };
        savings.add(hidden_by, entry.shrunk.tokens);
    }
    // Late tools give back part of what hiding them saved.
    let retrieves = savings.0[Stage::Retrieve as usize] > 0;
    savings.add(
        if retrieves {
            Stage::Retrieve
        } else {
            Stage::Route
        },
        -i64::from(late_tokens),
    );
    savings.add(Stage::Group, -i64::from(listing.own_tokens));

    let sent = i64::from(listing.tokens) + i64::from(late_tokens);
    let rest = i64::from(tools.catalogue().tokens) - sent - savings.0.iter().sum::<i64>();
    let is_rewritten = tools.notation != Notation::Native;
    savings.add(
        if is_rewritten {
            Stage::Rewrite
        } else {
            Stage::Dedupe
        },
        rest,
    );
    savings
}
