//! Chat Completions, Responses and Messages behind one view of requests and replies. No I/O.
//!
//! A [`Request`] opens a body just far enough to read its [`Definition`]s and its [`History`], and writes back only
//! what was edited. A [`Reply`] reads one or more upstream [`Round`]s and makes one reply of them for the client;
//! [`Hidden`] remembers what the client did not see. [`TextFormat`] and [`dialect`] serve models that read and write
//! tools only as text.
//!
//! ```
//! use toolgate_wire::{Api, Request};
//!
//! let body = r#"{"model":"m","seed":1e3,"messages":[{"role":"user","content":"Hi"}]}"#;
//! let mut request = Request::parse(Api::Chat, body.into(), |_| None)?;
//! let mut history = request.history();
//! history.append_text(0, "Be brief.");
//! request.set_history(&history);
//! assert_eq!(request.to_bytes(), body.replace("Hi", r"Hi\n\nBe brief."));
//! # Ok::<(), toolgate_wire::BadRequest>(())
//! ```

mod api;
mod call;
mod canned;
pub mod dialect;
mod history;
mod json;
mod reply;
mod request;
mod sse;
mod text_format;
mod tools;
mod tools_in_history;
#[doc(hidden)]
pub mod translate;
mod withdrawals;

pub use api::{Api, error_message};
pub use call::Call;
pub use history::{Entry, Hidden, History, Role};
#[doc(hidden)]
pub use json::Shape;
pub use json::{Json, Object};
#[doc(hidden)]
pub use reply::refuses_unlisted_call;
pub use reply::{Interception, Outcome, Reply, Round, TextCalls, Usage};
pub use request::{BadRequest, Request, ToolChoice};
pub use sse::{Event, EventTooLarge, Framer};
pub use text_format::{Placement, TextFormat, ToolLines};
pub use tools::{Definition, Function, Marker, Namespace};
