//! A loaded source: texts in, unit vectors out. Also the loading itself, with its retries.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::endpoint::Endpoint;
use crate::lane::Lane;
use crate::minilm::MiniLm;
use crate::vector::Vector;
use crate::{Error, Source};

const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

/// `None` until the first attempt to load has ended.
pub(crate) type Loading = watch::Receiver<Option<Result<Backend, Error>>>;

#[derive(Clone)]
pub(crate) enum Backend {
    MiniLm(Arc<MiniLm>),
    Endpoint(Arc<Endpoint>),
}

impl Backend {
    /// Starts loading. A failure is retried, ever less often, for as long as anybody holds the
    /// result.
    pub(crate) fn load(source: Source, http: reqwest::Client) -> Loading {
        let folder = match source {
            Source::MiniLm { folder } => folder,
            Source::Endpoint {
                base_url,
                model,
                api_key,
            } => {
                let endpoint = Endpoint::new(http, &base_url, model, api_key);
                return watch::channel(Some(Ok(Backend::Endpoint(Arc::new(endpoint))))).1;
            }
        };
        let (state, loading) = watch::channel(None);
        tokio::spawn(async move {
            let attempts = async {
                let mut pause = FIRST_RETRY;
                loop {
                    let error = match MiniLm::load(folder.clone(), &http).await {
                        Ok(model) => {
                            break state.send_replace(Some(Ok(Backend::MiniLm(Arc::new(model)))));
                        }
                        Err(error) => error,
                    };
                    tracing::warn!(
                        %error,
                        retry_in_seconds = pause.as_secs(),
                        "the embedding model did not load"
                    );
                    state.send_replace(Some(Err(error)));
                    tokio::time::sleep(pause).await;
                    pause = LONGEST_RETRY.min(pause * 2);
                }
            };
            tokio::select! {
                _ = attempts => tracing::info!("the embedding model is loaded"),
                () = state.closed() => {}
            }
        });
        loading
    }

    /// The outcome of the latest attempt to load, once there is one.
    pub(crate) async fn loaded(loading: &Loading) -> Result<Backend, Error> {
        let state = loading
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|state| state.clone());
        state.unwrap_or(Err(Error::Stopped))
    }

    /// How many texts to give [`Backend::embed`] at once.
    pub(crate) fn batch_size(&self) -> usize {
        match self {
            // The quantized model's results vary with what else is in the batch.
            Backend::MiniLm(_) => 1,
            // The default limit of common self-hosted embedding servers.
            Backend::Endpoint(_) => 32,
        }
    }

    /// One unit vector for each text.
    pub(crate) async fn embed(&self, texts: Vec<String>, lane: Lane) -> Result<Vec<Vector>, Error> {
        match self {
            Backend::Endpoint(endpoint) => endpoint.embed(&texts).await,
            Backend::MiniLm(model) => {
                let model = Arc::clone(model);
                let work = move || texts.iter().map(|text| model.embed(text, lane)).collect();
                tokio::task::spawn_blocking(work)
                    .await
                    .map_err(|_| Error::Model("it was interrupted".to_owned()))?
            }
        }
    }
}
