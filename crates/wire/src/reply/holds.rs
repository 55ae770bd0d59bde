//! Decides which calls wait for the gateway's word.

use std::{collections::BTreeMap, sync::Arc};

use super::{event::Piece, heard::Part, round::Round};

/// Whether the gateway wants to see a call to this tool.
pub(super) type Wanted = Arc<dyn Fn(&str) -> bool + Send + Sync>;

pub(super) struct Holds {
    wanted: Option<Wanted>,
    choices: BTreeMap<u64, Choice>,
}

#[derive(Default)]
struct Choice {
    /// How many parts have begun. A part's first piece decides, since the client may get that.
    decided: usize,
    first_held: Option<usize>,
}

impl Holds {
    pub fn new(wanted: Option<Wanted>) -> Holds {
        let choices = BTreeMap::new();
        Holds { wanted, choices }
    }

    pub fn mark(&mut self, choice: u64, piece: &mut Piece) {
        piece.is_held =
            piece.is_call && self.holds_call(choice, piece.position, piece.function.as_deref());
    }

    /// Files each finished call under `relayed` or `held`.
    pub fn sort(&mut self, parts: &mut [Part], round: &mut Round) {
        for part in parts {
            let Some(call) = part.call.clone() else {
                continue;
            };
            part.is_held = self.holds_call(call.choice, part.position, call.function());
            if part.is_held {
                round.held.push(call.identified());
            } else {
                round.relayed.push(call);
            }
        }
    }

    pub fn is_holding(&self) -> bool {
        self.choices.values().any(|it| it.first_held.is_some())
    }

    pub fn next_round(&mut self) {
        self.choices.clear();
    }

    fn holds_call(&mut self, choice: u64, position: usize, function: Option<&str>) -> bool {
        let Some(is_wanted) = &self.wanted else {
            return false;
        };
        let choice = self.choices.entry(choice).or_default();
        if position >= choice.decided {
            choice.decided = position + 1;
            if choice.first_held.is_none() && function.is_some_and(|name| is_wanted(name)) {
                choice.first_held = Some(position);
            }
        }
        choice.first_held.is_some_and(|first| first <= position)
    }
}
