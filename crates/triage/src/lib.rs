//! Says whether a shell command can run without asking.
//!
//! [`Triage`] parses a command and gives a [`Judgement`]. When anything fails, it asks. A [`Hook`]
//! carries a command from a coding agent to triage, and the [`Verdict`] back.
//!
//! This is not access control.

mod arg;
mod disk;
mod hook;
mod judge;
mod programs;
mod questions;
mod sandbox;
mod scan;
mod search;
mod secrets;
mod shell;
mod tool_call;
mod verdict;

pub use hook::Hook;
pub use judge::Triage;
pub use verdict::{Judgement, Verdict};
