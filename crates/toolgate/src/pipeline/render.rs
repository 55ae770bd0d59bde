//! Writes the request that a plan stands for. `body` shows the edits in their order.

mod body;
mod history;
mod late_tools;
mod markers;
mod open_models;
mod order;
mod remedies;
mod text_tools;
mod tools;

pub use body::{Outgoing, outgoing, prompt, to_count};
pub use late_tools::LateTools;
pub use open_models::latest_loop;
pub use order::notes;
pub use remedies::with_remedy;
pub use text_tools::texts_by_tool;
pub use tools::{definitions, listing};
