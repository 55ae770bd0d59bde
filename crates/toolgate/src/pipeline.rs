//! Turns a client's request, and what is recalled of its conversation, into a [`Plan`].
//!
//! Planning changes no state but its caches, so the command line and the dashboard plan as the
//! server does. [`Planner::plan`] shows the steps in order:
//!
//! | Module | Job |
//! |---|---|
//! | `request` | Reads a body, within limits |
//! | `conversation` | Finds what is known of its conversation, and says what to remember |
//! | `catalogue` | Compiles its tools once, for every request that sends them |
//! | `tools` | The stages that choose which tools the model gets, and how |
//! | `results` | The stages on tool results |
//! | `window` | Knows the model's window, and sizes a prompt as its server would |
//! | `markers` | Decides the cache markers and their lifetime |
//! | `own_tools` | The gateway's own tools: each one's definition and answer |
//! | `render` | Writes the request that a plan stands for |
//! | `report` | Says what a plan saves, and why |

mod by_bytes;
mod catalogue;
pub mod conversation;
pub mod experiments;
mod markers;
pub mod own_tools;
mod plan;
mod planner;
pub mod render;
pub mod report;
mod request;
mod results;
mod tools;
mod window;

pub use catalogue::{Catalogue, Compiled, Descriptions, Tool, Unwritten, tokens};
pub use conversation::Replied;
pub use markers::Marking;
pub use plan::{CacheBreak, Component, Plan};
pub use planner::Planner;
pub use report::{StageSavings, Tally};
pub use request::{
    ClientRequest, EXAMPLE_TOOLS, Unreadable, memory_to_read, read_request, takes_only_chat,
};
pub use results::{ResultSavings, ResultStage, fit, holds_stub};
pub use toolgate_config::Stage;
pub use tools::{Offer, Place, Ranking, Reason, Tools};
pub use window::{Count, reply_room};
