//! OpenAI's Responses API.

mod names;
pub(crate) mod request;
pub(crate) mod writer;
