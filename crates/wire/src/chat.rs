//! OpenAI's Chat Completions.

pub(crate) mod request;
pub(crate) mod text_format;
