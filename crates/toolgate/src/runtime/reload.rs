//! Loads the config again when one of its files changes, or on request. A bad config never replaces a good one.

use std::{io::Read, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use tokio::sync::Notify;

use super::{Engine, Gateway};
use crate::{
    clock::unix_time,
    store::{Digest, digest},
};

/// Files are compared by content, which sees through renames, swapped symlinks and mounts that give no notice.
const POLL_INTERVAL: Duration = Duration::from_millis(300);
const MAX_COMPARED_BYTES: u64 = 16 << 20;

#[derive(serde::Serialize)]
pub struct Refused {
    time: u64,
    problems: String,
}

fn contents(files: &[PathBuf]) -> Vec<Option<Digest>> {
    let read = |path: &PathBuf| {
        let mut bytes = Vec::new();
        // Opening a pipe would wait for a writer.
        path.is_file().then_some(())?;
        std::fs::File::open(path)
            .ok()?
            .take(MAX_COMPARED_BYTES)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(digest([bytes.as_slice()]))
    };
    files.iter().map(read).collect()
}

async fn look(gateway: &Gateway) -> Vec<Option<Digest>> {
    let files = gateway.engine.load().config.files.clone();
    tokio::task::spawn_blocking(move || contents(&files))
        .await
        .unwrap_or_default()
}

/// Watches the config's files from now on, in the background. `asked` forces a reload.
pub async fn watch(gateway: Arc<Gateway>, asked: Arc<Notify>) {
    let loaded = look(&gateway).await;
    tokio::spawn(poll(gateway, asked, loaded));
}

async fn poll(gateway: Arc<Gateway>, asked: Arc<Notify>, mut loaded: Vec<Option<Digest>>) {
    let mut last_seen = loaded.clone();
    loop {
        let is_asked = tokio::time::timeout(POLL_INTERVAL, asked.notified())
            .await
            .is_ok();
        // Other replicas show this one's own calls too, whether or not anybody asks it.
        gateway.bill_own_calls();
        let seen = look(&gateway).await;
        // Two looks must agree, so that a file is not read in the middle of being saved.
        if is_asked || (seen != loaded && seen == last_seen) {
            loaded.clone_from(&seen);
            let gateway = gateway.clone();
            drop(tokio::task::spawn_blocking(move || gateway.reload()).await);
        }
        last_seen = seen;
    }
}

impl Gateway {
    /// Loads the config and, if it is good, serves new requests with it. Blocks on files.
    pub fn reload(&self) -> anyhow::Result<()> {
        let _alone = self.reloading.lock();
        self.bill_own_calls();
        let result = self.swap_engine();
        let refused = result.as_ref().err().map(|error| Refused {
            time: unix_time().as_secs(),
            problems: format!("{error:#}"),
        });
        self.refused_reload.store(refused.map(Arc::new));
        self.telemetry.metrics.count_reload(result.is_ok());
        match &result {
            Ok(()) => tracing::info!("config reloaded"),
            Err(error) => tracing::error!(
                problems = format!("{error:#}"),
                "config refused; the old one keeps serving"
            ),
        }
        result
    }

    fn swap_engine(&self) -> anyhow::Result<()> {
        let (current, config) = (self.engine.load_full(), self.sources.load()?);
        current.config.accepts_reload(&config)?;
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }
        let waiting = current.config.needs_restart(&config);
        if !waiting.is_empty() {
            tracing::warn!(
                "these keys take effect only after a restart: {}",
                waiting.join(", ")
            );
        }
        let engine =
            Engine::new(config, Some(&current)).context("the config cannot be put to work")?;
        engine.warm();
        self.telemetry.metrics.declare(&engine.config);
        self.engine.store(Arc::new(engine));
        Ok(())
    }
}
