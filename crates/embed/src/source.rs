//! Where embeddings come from.

use std::fmt;
use std::path::PathBuf;

/// Where embeddings come from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    /// all-MiniLM-L6-v2, run in this process.
    MiniLm {
        /// A folder that holds the ONNX model and its vocabulary. Without one they are downloaded
        /// once, into `$TOOLGATE_CACHE_DIR` or the user's cache folder.
        folder: Option<PathBuf>,
    },
    /// A server with an OpenAI-style `/v1/embeddings`.
    Endpoint {
        /// The URL up to and including `/v1`.
        base_url: String,
        /// The model to ask for.
        model: String,
        /// Sent as a bearer token.
        api_key: Option<String>,
    },
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::MiniLm { folder } => formatter
                .debug_struct("MiniLm")
                .field("folder", folder)
                .finish(),
            Source::Endpoint {
                base_url,
                model,
                api_key,
            } => formatter
                .debug_struct("Endpoint")
                .field("base_url", base_url)
                .field("model", model)
                .field("api_key", &api_key.as_ref().map(|_| "hidden"))
                .finish(),
        }
    }
}

/// Where Toolgate keeps what it could fetch or make again: `$TOOLGATE_CACHE_DIR`, unless that is
/// empty, or else `toolgate` in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("TOOLGATE_CACHE_DIR").filter(|it| !it.is_empty());
    chosen
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("toolgate")))
}
