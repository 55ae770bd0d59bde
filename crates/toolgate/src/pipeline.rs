//! Turns a client's request, and what is recalled of its conversation, into a [`Plan`].
//!
//! Planning changes no state but its caches, so the command line and the dashboard plan as the
//! server does. [`Planner::plan`] shows the steps in order.

mod catalogue;
mod commit;
mod descriptions;
mod explain;
mod filing;
mod in_history;
mod late;
mod layout;
mod listing;
mod offer;
mod outgoing;
mod outline;
mod own_tools;
mod plan;
mod planner;
mod preview;
mod prompt;
mod quirks;
mod request;
mod required;
mod results;
mod resume;
mod side_request;
mod stages;
mod tally;
mod toolboxes;
mod tools;
mod trial;
mod weight;
mod withdrawn;

pub use catalogue::{Catalogue, Compiled, Tool, tokens};
pub use commit::Replied;
pub use descriptions::{Descriptions, Unwritten};
pub use offer::{Offer, Place, Reason};
pub use own_tools::{FIND_PARAMETERS, call_tool_name, find_tools_name};
pub use plan::{CacheBreak, Component, Plan};
pub use planner::{Planner, Unreadable};
pub use preview::{EXAMPLE_TOOLS, read_request};
pub use prompt::{Lifetime, Part, Prompt};
pub use request::ClientRequest;
pub use tally::{StageSavings, Tally};
pub use toolgate_config::Stage;
pub use tools::{Notation, Tools};
pub use trial::Holdout;
pub use weight::memory_to_read;

// The values of the store that a plan shows to the steps after it.
pub use crate::store::{DeliveredCall, Digest, Quirk, Sample, Served};

/// Declares an enum whose variants are the values of a metric's label.
macro_rules! label {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const LABELS: &[&str] = &[$($text),+];

            pub fn as_str(self) -> &'static str {
                match self { $($name::$variant => $text),+ }
            }
        }
    };
}
pub(crate) use label;
