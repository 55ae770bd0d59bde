//! Keeps a verified copy of the built-in model in the cache folder.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::time::timeout;

use crate::Error;
use crate::error::causes;

const HUB: &str = "https://huggingface.co";
const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2/resolve/main";
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

const FILES: [ModelFile; 2] = [
    ModelFile {
        path: "vocab.txt",
        bytes: 231_508,
        sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    },
    ModelFile {
        path: "onnx/model_quantized.onnx",
        bytes: 22_972_370,
        sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    },
];

/// A file of the repository and what it must contain.
#[derive(Clone, Copy)]
struct ModelFile {
    path: &'static str,
    bytes: usize,
    sha256: &'static str,
}

/// The folder that holds the model, after fetching whatever is missing from it or damaged.
pub(super) async fn cached_model(http: &reqwest::Client) -> Result<PathBuf, Error> {
    let folder = cache_folder()?.join("all-MiniLM-L6-v2");
    let hub = match std::env::var("HF_ENDPOINT") {
        Ok(hub) if !hub.is_empty() => hub,
        _ => HUB.to_owned(),
    };
    let repository = format!("{}/{REPOSITORY}", hub.trim_end_matches('/'));
    for file in FILES {
        file.ensure(http, &repository, &folder).await?;
    }
    Ok(folder)
}

fn cache_folder() -> Result<PathBuf, Error> {
    let reason = "this user has no cache folder; set TOOLGATE_CACHE_DIR";
    crate::cache_folder().ok_or_else(|| Error::Download(reason.to_owned()))
}

impl ModelFile {
    async fn ensure(
        self,
        http: &reqwest::Client,
        repository: &str,
        folder: &Path,
    ) -> Result<(), Error> {
        let path = folder.join(self.path);
        let staging = path.clone();
        let Some(mut staged) = on_disk(&path, move || self.stage(&staging)).await? else {
            return Ok(());
        };
        let content = self.fetch(http, repository).await;
        let content =
            content.map_err(|reason| Error::Download(format!("{}: {reason}", self.path)))?;
        let target = path.clone();
        on_disk(&path, move || {
            staged.write_all(&content)?;
            staged.as_file().sync_all()?;
            // A rename, so that no process ever reads half a file.
            staged.persist(target)?;
            Ok(())
        })
        .await
    }

    /// A file to download into, or `None` if `path` is already right. Making it first finds a
    /// read-only folder early.
    fn stage(self, path: &Path) -> std::io::Result<Option<NamedTempFile>> {
        if let Ok(metadata) = path.metadata() {
            if metadata.len() == self.bytes as u64 && self.matches(&std::fs::read(path)?) {
                return Ok(None);
            }
            tracing::warn!(
                file = %path.display(),
                "the cached model file is corrupt; downloading it again"
            );
        }
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        NamedTempFile::new_in(folder).map(Some)
    }

    fn matches(self, content: &[u8]) -> bool {
        Sha256::digest(content)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            == self.sha256
    }

    async fn fetch(self, http: &reqwest::Client, repository: &str) -> Result<Vec<u8>, String> {
        tracing::info!(
            file = self.path,
            bytes = self.bytes,
            "downloading the embedding model"
        );
        let request = http.get(format!("{repository}/{}", self.path));
        let mut response = unless_silent(request.send()).await?;
        if !response.status().is_success() {
            return Err(format!("the server answered {}", response.status()));
        }
        let bar = std::io::stderr().is_terminal().then(|| self.progress_bar());
        let mut content = Vec::with_capacity(self.bytes);
        while content.len() <= self.bytes
            && let Some(chunk) = unless_silent(response.chunk()).await?
        {
            let quarters = content.len() * 4 / self.bytes;
            content.extend_from_slice(&chunk);
            if let Some(bar) = &bar {
                bar.set_position(content.len() as u64);
            } else if content.len() * 4 / self.bytes > quarters {
                tracing::info!(
                    file = self.path,
                    percent = content.len() * 100 / self.bytes,
                    "downloading"
                );
            }
        }
        if !self.matches(&content) {
            return Err(format!(
                "what arrived does not have the SHA-256 {}",
                self.sha256
            ));
        }
        Ok(content)
    }

    fn progress_bar(self) -> ProgressBar {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
        ProgressBar::new(self.bytes as u64)
            .with_style(style)
            .with_message(self.path)
    }
}

async fn unless_silent<T>(step: impl Future<Output = reqwest::Result<T>>) -> Result<T, String> {
    timeout(LONGEST_SILENCE, step)
        .await
        .map_err(|_| "the server went silent")?
        .map_err(causes)
}

async fn on_disk<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Error::Stopped)?
        .map_err(|error| Error::file(path, error))
}

#[cfg(test)]
mod tests {
    use axum::response::Redirect;
    use axum::routing::get;

    use super::*;

    /// The SHA-256 standard's own example.
    const ABC: ModelFile = ModelFile {
        path: "onnx/abc",
        bytes: 3,
        sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    };

    /// Fetches [`ABC`] from one of the repositories of a small hub.
    async fn ensure(repository: &str, folder: &Path) -> Result<(), Error> {
        #[expect(deprecated, reason = "these tests need no post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let hub = axum::Router::new()
            .route(
                "/good/onnx/abc",
                get(async || Redirect::temporary("/files/abc")),
            )
            .route("/files/abc", get(async || "abc"))
            .route("/damaged/onnx/abc", get(async || "abd"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{repository}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, hub).into_future());
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        ABC.ensure(&http, &url, folder).await
    }

    #[tokio::test]
    async fn a_file_is_fetched_once_and_again_when_it_is_corrupt() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(ABC.path);
        ensure("good", folder.path()).await.unwrap();
        ensure("missing", folder.path()).await.unwrap();

        std::fs::write(&path, "xyz").unwrap();
        assert!(
            ensure("missing", folder.path())
                .await
                .unwrap_err()
                .to_string()
                .contains("404")
        );
        ensure("good", folder.path()).await.unwrap();
        assert_eq!(std::fs::read_to_string(path).unwrap(), "abc");
    }

    #[tokio::test]
    async fn a_download_with_the_wrong_checksum_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        assert!(
            ensure("damaged", folder.path())
                .await
                .unwrap_err()
                .to_string()
                .contains("SHA-256")
        );
        assert_eq!(
            std::fs::read_dir(folder.path().join("onnx"))
                .unwrap()
                .count(),
            0
        );
    }
}
