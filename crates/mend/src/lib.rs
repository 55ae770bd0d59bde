//! Puts right what an open model wrote, where only one thing can be meant. Nothing is invented or
//! completed, and what is sound stays as it was written. No I/O.
//!
//! ```
//! use toolgate_mend::{Tool, tool_named};
//!
//! assert_eq!(tool_named("functions.read_file", ["ReadFile", "Bash"]), Some("ReadFile"));
//! let tool = Tool {
//!     name: "ReadFile",
//!     parameters: Some(r#"{"properties": {"lines": {"type": "integer"}}}"#),
//!     is_freeform: false,
//!     reads_only_integers: false,
//!     accepts: &|arguments| arguments == r#"{"lines":20}"#,
//! };
//! let (arguments, _) = tool.mend(r#"{"lines": "20"}"#).unwrap();
//! assert_eq!(arguments, r#"{"lines":20}"#);
//! ```

mod arguments;
pub mod examples;
mod free_text;
pub mod loops;
pub mod loose_json;
mod names;
mod parameters;
mod repair;
mod slot;
mod values;

pub use arguments::Tool;
pub use free_text::{FREEFORM_INPUT, free_text};
pub use names::tool_named;
pub use parameters::Parameters;
pub use repair::Repair;
