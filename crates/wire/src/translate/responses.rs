//! OpenAI's Responses API, to and from Chat.

pub(super) mod items;
mod names;
mod request;
mod stored;
mod writer;

pub(super) use request::read;
pub use stored::{Recall, Stored};
pub(super) use writer::{ResponsesWriter, echoed};
