//! Text embeddings for Toolgate, from in-process all-MiniLM-L6-v2 or an OpenAI-style endpoint.
//!
//! An [`Embedder`] is started from a [`Source`]. It loads in the background, caches vectors by
//! text, and goes on with a caller's texts after the caller has stopped waiting, so that a later
//! request finds them ready.

mod backend;
mod embedder;
mod endpoint;
mod error;
mod lane;
mod minilm;
mod queue;
mod source;
mod vector;

pub use embedder::Embedder;
pub use error::Error;
pub use source::{Source, cache_folder};
