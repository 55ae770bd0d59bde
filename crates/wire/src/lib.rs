//! Chat Completions, Responses and Messages behind one view of requests and replies. No I/O.
//!
//! A [`Request`] opens a body just far enough to read its [`Definition`]s and its [`History`], and writes back only
//! what was edited. A [`Reply`] reads one or more upstream [`Round`]s and makes one reply of them for the client;
//! [`Hidden`] remembers what the client did not see. [`TextFormat`] serves models that read and write tools only as
//! text, and [`translate`] upstreams that have only Chat. An upstream's error is read as a
//! [`Refusal`], which a [`Remedy`] may get past.
//!
//! ```
//! use toolgate_wire::{Api, Request};
//!
//! let body = r#"{"model":"m","seed":1e3,"messages":[{"role":"user","content":"Hi"}]}"#;
//! let mut request = Request::parse(Api::Chat, body.into(), |_| None)?;
//! let mut history = request.history();
//! history.prepend_text(0, "Be brief.");
//! request.set_history(&history);
//! assert_eq!(request.to_bytes(), body.replace("Hi", r"Be brief.\n\nHi"));
//! # Ok::<(), toolgate_wire::BadRequest>(())
//! ```

mod api;
mod call;
mod canned;
mod chat;
mod failure;
mod history;
mod json;
mod messages;
mod refusal;
mod remedy;
mod reply;
mod request;
mod responses;
mod sse;
mod tools;
mod tools_in_history;
pub mod translate;
mod usage;
mod withdrawals;

pub use api::{Api, error_message};
pub use call::Call;
pub use chat::text_format::{Placement, TextFormat, ToolLines};
pub use failure::Failure;
pub use history::{
    Alignment, Entry, Hidden, History, Identity, Lifetime, Loop, PastCall, ReadEntry, Role, Spot,
    ToolResult, Unwanted,
};
pub use json::{Json, Object, Shape};
pub use refusal::{Refusal, Sent};
pub use remedy::{Complaint, General, Remedy, Topic};
pub use reply::{
    Interception, Reply, TextCalls,
    round::{Ending, Round},
};
pub use request::{BadRequest, Request, STREAM_OPTIONS, ToolChoice};
pub use sse::{DONE_EVENT, EventTooLarge, Frame, Framer};
pub use toolgate_textcalls::{Expected, Schemas, Settings as TextSettings};
pub use tools::{Definition, Function, Marker, Namespace};
pub use usage::Usage;
