//! What a plan saves, and why: for headers, metrics, the dashboard and the command line.

mod diff;
mod edits;
mod explain;
mod tally;

pub use diff::{diff, tool_diffs};
pub use edits::{edits, untried};
pub use explain::explain;
pub use tally::{StageSavings, Tally};
