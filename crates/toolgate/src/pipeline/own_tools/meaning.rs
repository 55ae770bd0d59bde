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
    /// A wrong call to a tool whose definition the model has not seen.
    Guess(Guess),
    /// What to tell the model, and the tool that it meant if there is one.
    Refused(String, Option<usize>),
}

/// What can be done about a guess.
#[derive(Clone, Copy)]
pub enum Guesses<'a> {
    /// The model can be asked again. It has had the definitions of these tools in this reply.
    Answered { found: &'a [usize] },
    /// No round can follow, so a guess is all the call that there will be.
    Taken,
}

impl Guesses<'_> {
    pub(super) fn detect(self, tools: &Tools, name: &str, arguments: &str) -> Option<Meaning> {
        let Guesses::Answered { found } = self else {
            return None;
        };
        guess::detect(tools, found, name, arguments).map(Meaning::Guess)
    }
}
