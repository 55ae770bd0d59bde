//! Shorter forms of tool results, from which nothing is lost. No I/O, and no API's shapes.
//!
//! An [`Encoder`] is shown a history's results in order. What it makes of one depends on that
//! result, its [`Call`] and the results before it, so it is the same in every later request. It
//! also gives back a [`Seen`], with which a later request can step over the result unread.
//!
//! A model edits a file by quoting it, so every line that is shown keeps its characters and its
//! indentation. A result that reports a failure is left as it is.
//!
//! Only [`ends()`] leaves something out, of a result that would not fit a model's window.
//!
//! ```
//! use toolgate_results::{Call, Encoder, Settings};
//!
//! let call = Call { name: "grep", arguments: r#"{"pattern":"x"}"#, is_core: true };
//! let mut encoder = Encoder::new(Settings { encodes: true, ..Settings::default() });
//! let encoded = encoder.encode(&call, "src/a.rs:1:let x;\nsrc/a.rs:9:x = 2;", false);
//! assert_eq!(encoded.text.as_deref(), Some("src/a.rs:\n1:let x;\n9:x = 2;"));
//! ```

mod call;
mod encoder;
mod ends;
mod failure;
mod json;
mod line;
mod repeats;
mod seen;
mod terminal;
mod write;

pub use call::Call;
pub use encoder::{Encoded, Encoder, Settings};
pub use ends::ends;
pub use failure::is_failure;
pub use seen::Seen;
