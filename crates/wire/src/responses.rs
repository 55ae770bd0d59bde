//! OpenAI's Responses API.

mod events;
mod items;
mod names;
pub(crate) mod prose;
pub(crate) mod reader;
pub(crate) mod relay;
pub(crate) mod request;
pub(crate) mod writer;
