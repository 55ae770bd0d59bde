//! OpenAI's Chat Completions.

pub(crate) mod content;
mod fragments;
pub(crate) mod message;
pub(crate) mod reader;
pub(crate) mod relay;
pub(crate) mod request;
pub(crate) mod text_format;
pub(crate) mod whole;
pub(crate) mod writer;
