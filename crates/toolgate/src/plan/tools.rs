//! A request's tools once they are chosen, and the way in which each reaches the model.

use std::sync::Arc;

use toolgate_config::{Disclosure, LateTools, Profile, ToolFormat};
use toolgate_wire::{Api, Request};

use super::{
    Listing,
    offer::{Offer, Place, Reason},
};
use crate::{catalog::Compiled, disclosure::OwnTool};

/// How tools that are not listed under their own names reach the model.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// The model reads tools and writes calls as text.
    pub is_text: bool,
    /// The model gets `find_tools`.
    pub discloses: bool,
    /// The provider's own tool search stands in for ours.
    pub defers: bool,
    /// Tools are signatures in the description of `call_tool`.
    pub bundles: bool,
    pub late_tools: LateTools,
}

impl Delivery {
    pub(super) fn new(
        profile: &Profile,
        format: ToolFormat,
        request: &Request,
        is_signed: bool,
    ) -> Delivery {
        let is_text = format != ToolFormat::Native;
        let recovers = profile.disclosure != Disclosure::Off;
        let defers =
            recovers && profile.provider.supports_tool_search && request.api() != Api::Chat;
        let discloses = recovers && !defers && request.can_continue();
        // Where reasoning is signed, a longer `tools` is a refusal, not a cache miss.
        let in_messages = discloses && (profile.late_tools == LateTools::Message || is_signed);
        Delivery {
            is_text,
            discloses,
            defers,
            bundles: profile.rewrite && !is_text && !defers && request.can_continue(),
            late_tools: if in_messages || defers {
                LateTools::Message
            } else {
                LateTools::Append
            },
        }
    }

    /// Whether the model can be told of a tool without a change to `tools`.
    pub fn describes_late_tools(self) -> bool {
        self.late_tools == LateTools::Message
    }
}

/// The tools of one request.
#[derive(Clone)]
pub struct Tools {
    pub compiled: Arc<Compiled>,
    pub offer: Offer,
    pub delivery: Delivery,
}

/// The tokens that each stage saved, in the order in which they run. Our own tools cost tokens, which `group` shows.
pub type StageSavings = [(&'static str, i64); 8];

impl Tools {
    /// Whether it is listed as a tool of its own.
    pub fn is_native(&self, tool: usize) -> bool {
        (self.offer.place(tool) == Place::Opening && !self.is_bundled(tool))
            || self.offer.appended.contains(&tool)
    }

    /// Whether it is a signature in the description of `call_tool`. Tools whose text is preserved and tools that the
    /// provider is to enforce are worth their native form.
    pub(super) fn is_bundled(&self, tool: usize) -> bool {
        let is_plain = |(original, entry): (&crate::catalog::Tool, &crate::catalog::Entry)| {
            !entry.is_fixed && !entry.shrunk.parts.preserve && !original.definition.demands_strict()
        };
        self.delivery.bundles
            && self.offer.place(tool) == Place::Opening
            && self.compiled.get(tool).is_some_and(is_plain)
    }

    /// Whether its calls go through `call_tool`.
    pub fn is_wrapped(&self, tool: usize) -> bool {
        let stays_wrapped = self
            .offer
            .slots
            .get(tool)
            .is_some_and(|slot| slot.stays_wrapped);
        self.has_call_tool() && (stays_wrapped || !self.is_native(tool))
    }

    pub fn has_call_tool(&self) -> bool {
        self.delivery.bundles || self.call_tool().is_some()
    }

    pub fn find_tools(&self) -> Option<&OwnTool> {
        let finder = self
            .compiled
            .finder
            .as_ref()
            .filter(|_| self.delivery.discloses)?;
        Some(&finder.own_tools.find)
    }

    /// `call_tool` for late tools. In text a model can name any tool, so it needs none.
    pub(super) fn call_tool(&self) -> Option<&OwnTool> {
        let is_needed = self.delivery.discloses
            && !self.delivery.is_text
            && self.delivery.describes_late_tools();
        Some(
            &self
                .compiled
                .finder
                .as_ref()
                .filter(|_| is_needed)?
                .own_tools
                .call,
        )
    }

    pub(super) fn own_tool_count(&self) -> usize {
        usize::from(self.delivery.discloses) + usize::from(self.has_call_tool())
    }

    /// The listing, from the catalogue's cache if it is of all the tools.
    pub(super) fn listing(&self, sent_last: &[String]) -> Arc<Listing> {
        let is_plain = self.offer.is_whole && sent_last.is_empty() && !self.delivery.discloses;
        let is_usual =
            self.delivery.is_text || self.delivery.bundles == self.compiled.profile.rewrite;
        match self
            .compiled
            .whole
            .get(usize::from(self.delivery.is_text))
            .filter(|_| is_plain && is_usual)
        {
            Some(whole) => whole.get_or_init(|| Arc::new(self.list(&[]))).clone(),
            None => Arc::new(self.list(sent_last)),
        }
    }

    /// The tokens that the tools take as native definitions, whichever of them are in `tools`.
    pub(super) fn listed_tokens(&self) -> u32 {
        let listed = self
            .offer
            .offered()
            .filter(|(tool, _)| self.offer.is_listed(*tool));
        listed
            .filter_map(|(tool, _)| self.compiled.tools.get(tool))
            .map(|entry| entry.shrunk.tokens)
            .sum()
    }

    /// Splits the difference between the tokens received and `sent` among the stages.
    pub(super) fn savings(&self, listing: &Listing, sent: u32) -> StageSavings {
        let (mut shrinking, mut route, mut retrieve, mut prune) = ([0; 3], 0, 0, 0);
        for (entry, slot) in self.compiled.tools.iter().zip(&self.offer.slots) {
            shrinking
                .iter_mut()
                .zip(entry.shrunk.saved)
                .for_each(|(sum, saved)| *sum += i64::from(saved));
            let [_, _, dedupe] = &mut shrinking;
            *match (slot.place, slot.reason) {
                (Place::Opening | Place::Appended, _) => continue,
                (_, Reason::Duplicate) => dedupe,
                (_, Reason::NotRouted | Reason::Routed) => &mut route,
                (_, Reason::Pruned | Reason::OverToolLimit) => &mut prune,
                _ => &mut retrieve,
            } += i64::from(entry.shrunk.tokens);
        }
        // Late tools give back part of what hiding them saved.
        *if retrieve > 0 {
            &mut retrieve
        } else {
            &mut route
        } -= i64::from(sent.saturating_sub(listing.tokens));
        let ([minify, truncate, dedupe], group) = (shrinking, -i64::from(listing.own_tokens));
        let rest = i64::from(self.compiled.catalog.tokens) - i64::from(sent);
        let rest = rest - (minify + truncate + route + retrieve + dedupe + prune + group);
        let is_rewritten = self.delivery.bundles || self.delivery.is_text;
        let (rewrite, dedupe) = if is_rewritten {
            (rest, dedupe)
        } else {
            (0, dedupe + rest)
        };
        [
            ("minify", minify),
            ("truncate", truncate),
            ("route", route),
            ("retrieve", retrieve),
            ("dedupe", dedupe),
            ("prune", prune),
            ("group", group),
            ("rewrite", rewrite),
        ]
    }
}
