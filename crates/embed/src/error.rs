//! What can go wrong. Messages hold no key and none of the embedded text, so they are safe to log.

use std::path::{Path, PathBuf};

/// Why there are no vectors.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The wait ran out. The work goes on in the background.
    #[error("the embeddings were not ready in time")]
    TimedOut,
    /// The queue is full.
    #[error("too many texts are waiting to be embedded")]
    Busy,
    /// The runtime that the embedder was started in has shut down.
    #[error("the embedder has stopped")]
    Stopped,
    /// The built-in model could not be fetched.
    #[error("cannot download the embedding model: {0}")]
    Download(String),
    /// A model file is missing, unreadable or corrupt.
    #[error("cannot use {}: {reason}", path.display())]
    File {
        /// The file or folder at fault.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The model did not produce a vector.
    #[error("the embedding model failed: {0}")]
    Model(String),
    /// The endpoint could not be reached, refused, or answered with something else than embeddings.
    #[error("the embeddings endpoint failed: {0}")]
    Endpoint(String),
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Error {
        Error::File {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }
}

/// A failed request's chain of causes, without its URL, which may hold a credential.
pub(crate) fn causes(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}
