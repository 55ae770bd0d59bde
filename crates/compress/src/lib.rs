//! Shrinks tool definitions without changing what they accept.
//!
//! A [`Compressor`] applies a [`Recipe`] to each [`Tool`] of a catalogue. [`signature()`] and
//! [`signatures`] write tools in a compact notation for prompts, and a [`Validator`] checks a
//! call's arguments. Everything is synchronous and free of I/O, and the same input always gives the
//! same bytes.
//!
//! ```
//! use toolgate_compress::{Tool, signature};
//!
//! let tool = Tool {
//!     name: "weather".into(),
//!     description: Some("Gets the forecast.".into()),
//!     parameters: Some(r#"{"type":"object","properties":{"days":{"type":"integer","default":3}}}"#.into()),
//!     strict: false,
//!     preserve: false,
//! };
//! assert_eq!(signature(&tool), "weather(days?: integer = 3) // Gets the forecast.");
//! ```

mod catalogue;
mod compressor;
mod cuts;
mod dedupe;
mod json;
mod minify;
mod probe;
mod recipe;
mod references;
pub mod relax;
mod schema;
mod share;
mod signature;
mod steps;
mod text;
mod titles;
mod tool;
mod truncate;
mod validate;

pub use compressor::{Compressed, Compressor};
pub use cuts::{Cut, Reason};
pub use json::compact;
pub use recipe::{Minify, ParameterLevel, Recipe, ToolLevel, Truncate};
pub use share::{Form, Shared, share_text};
pub use signature::{NOTATION, Short, Signatures, short_signature, signature, signatures};
pub use steps::Stage;
pub use tool::{Problem, Tool};
pub use validate::{BadArguments, Validator};

/// A map for keys that are looked up once a word or a sentence, where SipHash would be most of the
/// work.
type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
