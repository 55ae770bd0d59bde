//! Shadow mode and holdouts, which compare a level with no gateway.
//!
//! Each comparison is of one [`Run`]. A conversation counts in the run in which it began, and in a
//! holdout on that day too, so that neither new settings nor midnight part it from its later requests.

pub mod holdout;
mod run;
pub mod shadow;

pub use run::{Dates, Run, Start};
