//! A request's tools once they are chosen, and the way in which each reaches the model.

use std::sync::Arc;

use toolgate_embed::Embedder;

use super::{Offer, Place, Reason, ShortLine};
use crate::{
    pipeline::{Catalogue, Compiled, Tool, catalogue::Notation, own_tools::OwnTool},
    store::Delivery,
};

/// The tools of one request.
#[derive(Clone)]
pub struct Tools {
    pub compiled: Arc<Compiled>,
    /// What ranks them by meaning, if anything does.
    pub embedder: Option<Embedder>,
    pub offer: Offer,
    /// The conversation's, or `Listed` where this request has nothing to find.
    pub delivery: Delivery,
    pub notation: Notation,
    /// Whether the model gets `read_result`.
    pub reads_results: bool,
    /// The other tools that the client defines, in its history.
    pub in_history: Vec<HistoryTools>,
    /// A tool that has its whole text, since the model may be shown no other.
    pub spelled_out: Option<usize>,
}

/// Tools that a client defines at one entry of its history. The client has chosen them, so none is
/// hidden; they are compressed where they stand.
#[derive(Clone)]
pub struct HistoryTools {
    pub entry: usize,
    pub compiled: Arc<Compiled>,
}

impl Tools {
    /// All of a catalogue, listed, as the stages start from it.
    pub fn whole(compiled: Arc<Compiled>, notation: Notation) -> Tools {
        Tools {
            offer: Offer::whole(&compiled),
            compiled,
            embedder: None,
            delivery: Delivery::Listed,
            notation,
            reads_results: false,
            in_history: Vec::new(),
            spelled_out: None,
        }
    }

    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.compiled.catalogue
    }

    pub fn is_text(&self) -> bool {
        self.notation == Notation::Text
    }

    /// Whether retrieval was left out because it would not pay.
    pub fn is_cheaper_whole(&self) -> bool {
        let first = self.compiled.order.first();
        first.is_some_and(|&tool| self.offer.slots[tool].reason == Reason::CheaperThanHiding)
    }

    /// Whether the model gets `find_tools`.
    pub fn searches(&self) -> bool {
        matches!(
            self.delivery,
            Delivery::Appended | Delivery::Described | Delivery::Defined
        )
    }

    /// Whether the model can come by a tool without a change to `tools`.
    pub fn describes_late_tools(&self) -> bool {
        !matches!(self.delivery, Delivery::Listed | Delivery::Appended)
    }

    /// Whether the provider has the client's tool of this name as the client's own.
    pub fn lists(&self, name: &str) -> bool {
        let listed = self.catalogue().position(name);
        listed.is_some_and(|tool| self.is_native(tool)) || self.defined_in_history(name).is_some()
    }

    /// The latest definition of a tool in the client's history.
    pub fn defined_in_history(&self, name: &str) -> Option<&Tool> {
        let mut lists = self.in_history.iter().rev();
        lists.find_map(|list| list.compiled.catalogue.tool(name))
    }

    /// Whether it is listed as a tool of its own.
    pub fn is_native(&self, tool: usize) -> bool {
        let is_opening = self.offer.place(tool) == Place::Opening;
        (is_opening && !self.is_bundled(tool)) || self.offer.appended.contains(&tool)
    }

    /// Whether it is a signature in the description of `call_tool`. Tools whose text is preserved
    /// and tools that the provider is to enforce are worth their native form.
    pub fn is_bundled(&self, tool: usize) -> bool {
        if self.notation != Notation::Bundled || self.offer.place(tool) != Place::Opening {
            return false;
        }
        self.compiled.get(tool).is_some_and(|(original, entry)| {
            !entry.is_fixed && !entry.shrunk.parts.preserve && !original.definition.demands_strict()
        })
    }

    /// Whether its calls go through `call_tool`.
    pub fn is_wrapped(&self, tool: usize) -> bool {
        self.has_call_tool() && (self.offer.slots[tool].stays_wrapped || !self.is_native(tool))
    }

    /// In text a model can name any tool, so it needs no `call_tool`.
    pub fn has_call_tool(&self) -> bool {
        match self.notation {
            Notation::Native => self.delivery == Delivery::Described,
            Notation::Bundled => true,
            Notation::Text => false,
        }
    }

    /// Those of our own tools that the model gets.
    pub fn own_tools(&self) -> impl Iterator<Item = OwnTool> {
        OwnTool::ALL.into_iter().filter(|tool| match tool {
            OwnTool::Find => self.searches(),
            OwnTool::Call => self.has_call_tool(),
            OwnTool::Read => self.reads_results,
        })
    }

    pub fn has_own_tools(&self) -> bool {
        self.own_tools().next().is_some()
    }

    /// Whether the model reads it as a signature.
    pub fn is_signature(&self, tool: usize) -> bool {
        if self.is_text() {
            self.compiled.profile.rewrite || self.offer.place(tool) == Place::Late
        } else {
            !self.is_native(tool)
        }
    }

    /// The tools that a text format lists in short.
    pub fn listed_in_short(&self) -> impl Iterator<Item = usize> {
        let order = self.compiled.order.iter().copied();
        order.filter(|&tool| self.offer.slots[tool].short_line == Some(ShortLine::InList))
    }

    /// Whether a call to it has to wait until the model has had the definition: the call may change
    /// something, and what the model has not seen may hold a rule.
    pub fn needs_definition(&self, tool: usize) -> bool {
        let place = self.offer.place(tool);
        if !self.searches() || place.is_whole() {
            return false;
        }
        let (short, _) = self.compiled.tools[tool].shrunk.short();
        let misses_rules = match place {
            Place::Short => short.omits_rules,
            _ => short.name_omits_rules,
        };
        misses_rules && !self.compiled.only_reads(tool)
    }

    /// Whether a call to it takes a hidden round first: a search, or the wait for its definition.
    pub fn takes_round(&self, tool: usize) -> bool {
        self.offer.place(tool) == Place::Hidden || self.needs_definition(tool)
    }

    /// The tokens that the tools in `tools` take as native definitions.
    pub fn listed_tokens(&self) -> u32 {
        let listed = (0..self.offer.slots.len()).filter(|&tool| self.offer.is_listed(tool));
        listed
            .map(|tool| self.compiled.tools[tool].shrunk.tokens)
            .sum()
    }
}
