//! Where each tool of a request ends up, and why.

use std::sync::Arc;

use serde::Serialize;
use toolgate_select::{Limit, Scored};

use crate::pipeline::Compiled;

/// How the model gets to see a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// Among the tools that the conversation opened with.
    Opening,
    /// Added to the end of `tools` later.
    Appended,
    /// Described or defined beside a user message.
    Late,
    /// Shown only as a short signature.
    Short,
    /// Given to the model as a search result.
    Found,
    /// Not sent.
    Hidden,
}

impl Place {
    /// Whether the model has the tool's whole definition.
    pub fn is_whole(self) -> bool {
        !matches!(self, Place::Short | Place::Hidden)
    }
}

/// Where a tool's short signature stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShortLine {
    /// Among the tools of a text format.
    InList,
    /// In the message of this turn.
    InTurn(usize),
}

impl ShortLine {
    pub fn turn(self) -> usize {
        match self {
            ShortLine::InList => 0,
            ShortLine::InTurn(turn) => turn,
        }
    }
}

/// Why a tool is offered or hidden.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// No stage hides it.
    Kept,
    /// Hiding tools would cost this conversation more than sending them.
    CheaperThanHiding,
    Core,
    AlwaysIncluded,
    Routed,
    Retrieved,
    /// It was called in the history, or has just joined the catalogue.
    Needed,
    ToolChoice,
    Searched,
    Duplicate,
    NotRouted,
    NotRetrieved,
    Pruned,
    OverToolLimit,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Slot {
    pub place: Place,
    pub reason: Reason,
    /// The user turn at which it was offered.
    pub turn: usize,
    pub score: Option<f32>,
    /// It was appended after its calls had been wrapped.
    #[serde(skip)]
    pub stays_wrapped: bool,
    /// It stays once the model has had the whole definition too, to keep the prefix.
    #[serde(skip)]
    pub short_line: Option<ShortLine>,
}

impl Slot {
    /// Whether the model has it other than from a search.
    pub fn is_sent(&self) -> bool {
        self.short_line.is_some() || !matches!(self.place, Place::Found | Place::Hidden)
    }
}

/// A slot for each tool of the catalogue.
#[derive(Clone, Debug)]
pub struct Offer {
    pub slots: Vec<Slot>,
    /// The appended tools, in the order in which they came.
    pub appended: Vec<usize>,
    /// Whether every tool is offered from the opening.
    pub is_whole: bool,
    /// The latest ranking, if this request made one.
    pub ranking: Option<Arc<Ranking>>,
}

/// How every tool fared in one turn's ranking.
#[derive(Debug)]
pub struct Ranking {
    pub scores: Vec<Scored>,
    pub threshold: f32,
    pub limit: Limit,
    /// The lowest score that was picked.
    pub cut_off: Option<f32>,
}

impl Offer {
    pub fn whole(compiled: &Compiled) -> Offer {
        Offer {
            is_whole: true,
            ..Offer::with_all(compiled, Place::Opening, Reason::Kept)
        }
    }

    pub fn with_all(compiled: &Compiled, place: Place, reason: Reason) -> Offer {
        let slot = Slot {
            place: Place::Hidden,
            reason: Reason::Duplicate,
            turn: 0,
            score: None,
            stays_wrapped: false,
            short_line: None,
        };
        let mut slots = vec![slot; compiled.tools.len()];
        for &tool in &compiled.order {
            if let Some(kept) = slots.get_mut(tool) {
                *kept = Slot {
                    place,
                    reason,
                    ..slot
                };
            }
        }
        Offer {
            slots,
            appended: Vec::new(),
            is_whole: false,
            ranking: None,
        }
    }

    pub fn place(&self, tool: usize) -> Place {
        self.slots
            .get(tool)
            .map_or(Place::Hidden, |slot| slot.place)
    }

    /// Whether it is in `tools`.
    pub fn is_listed(&self, tool: usize) -> bool {
        matches!(self.place(tool), Place::Opening | Place::Appended)
    }

    /// Offers a tool whole. One that is already so offered stays where it is.
    pub fn add(
        &mut self,
        tool: usize,
        place: Place,
        turn: usize,
        reason: Reason,
        score: Option<f32>,
    ) {
        let is_hidden =
            |slot: &&mut Slot| !slot.place.is_whole() && slot.reason != Reason::Duplicate;
        if let Some(slot) = self.slots.get_mut(tool).filter(is_hidden) {
            *slot = Slot {
                place,
                reason,
                turn,
                score,
                stays_wrapped: false,
                short_line: slot.short_line,
            };
            self.appended
                .extend((place == Place::Appended).then_some(tool));
        }
    }

    /// Offers a hidden tool in short.
    pub fn add_short(&mut self, tool: usize, line: ShortLine, reason: Reason, score: Option<f32>) {
        if self.place(tool) == Place::Hidden {
            self.add(tool, Place::Short, line.turn(), reason, score);
            let slot = &mut self.slots[tool];
            slot.short_line = (slot.place == Place::Short).then_some(line);
        }
    }

    /// Adds a tool to the end of `tools`, whatever else it is. A late description of it stays, to keep the prefix.
    pub fn append(&mut self, tool: usize, reason: Reason, stays_wrapped: bool) {
        let Some(slot) = self
            .slots
            .get_mut(tool)
            .filter(|_| !self.appended.contains(&tool))
        else {
            return;
        };
        let place = if matches!(slot.place, Place::Hidden | Place::Short | Place::Found) {
            Place::Appended
        } else {
            slot.place
        };
        *slot = Slot {
            place,
            reason,
            stays_wrapped,
            ..*slot
        };
        self.appended.push(tool);
        self.is_whole = false;
    }

    pub fn hide(&mut self, tool: usize, reason: Reason) {
        if let Some(slot) = self
            .slots
            .get_mut(tool)
            .filter(|slot| slot.reason != Reason::Duplicate)
        {
            (slot.place, slot.reason, slot.short_line) = (Place::Hidden, reason, None);
            self.appended.retain(|appended| *appended != tool);
            self.is_whole = false;
        }
    }

    /// The tools that the model has a definition of, whole or short.
    pub fn offered(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| slot.place != Place::Hidden)
    }

    /// Whether some tool is missing from the opening, other than a duplicate.
    pub fn holds_back(&self) -> bool {
        self.slots
            .iter()
            .any(|slot| slot.place != Place::Opening && slot.reason != Reason::Duplicate)
    }
}
