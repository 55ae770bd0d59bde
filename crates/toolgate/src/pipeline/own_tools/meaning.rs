//! What a held call can mean.

use toolgate_wire::Call;

use super::guess::{self, Guess};
use crate::pipeline::Tools;

pub enum Meaning {
    /// A call as the client should get it.
    Call(Call),
    /// A search, with its arguments.
    Search(String),
    /// A request for a cleared result, with its arguments.
    Read(String),
    /// A wrong or rash call to a tool whose definition the model has not seen.
    Guess(Guess),
    /// What to tell the model, and the tool that it meant if there is one.
    Refused(String, Option<usize>),
}

/// What can be done about a guess.
#[derive(Clone, Copy)]
pub struct Guesses<'a> {
    /// The tools whose definitions the model has had in this reply.
    pub found: &'a [usize],
    /// Whether the model can be asked again. If not, a guess is all the call that there will be.
    pub has_round: bool,
}

impl Guesses<'_> {
    pub(super) fn detect(self, tools: &Tools, name: &str, arguments: &str) -> Option<Meaning> {
        let detect = || guess::detect(tools, self.found, name, arguments);
        self.has_round.then(detect)?.map(Meaning::Guess)
    }

    /// Holds a call that must wait for its definition, whether or not a round is left.
    pub(super) fn guard(self, tools: &Tools, meaning: Meaning) -> Meaning {
        let Meaning::Call(call) = &meaning else {
            return meaning;
        };
        Guess::of_rules(tools, self.found, &call.name).map_or(meaning, Meaning::Guess)
    }
}
