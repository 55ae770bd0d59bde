//! Has a model write short tool descriptions: once, in the background, and kept across restarts.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Once},
    time::Duration,
};

use anyhow::{Context, ensure};
use moka::sync::Cache;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolgate_config::DescriptionWriter;

use crate::{
    pipeline::{Compiled, Descriptions, Tool, Unwritten},
    store::{Digest, digest},
    upstream::{Clients, direct},
};

const INSTRUCTION: &str = "You shorten the description of a tool for another model. Answer with one or two short \
    sentences and nothing else. Say what the tool does, and keep every rule that a caller must follow.";

const MAX_WRITTEN_CHARS: usize = 1000;
const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_WAITING_CATALOGUES: usize = 16;
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Writer {
    written: Arc<Descriptions>,
    clients: Arc<Clients>,
    loaded: Once,
    /// The catalogues that were taken up lately, so that each is tried once a minute at most.
    attempts: Cache<Digest, ()>,
    waiting: Arc<Semaphore>,
    /// One catalogue at a time: the writing model may be the one that serves the clients.
    turn: Semaphore,
    /// By model, the input and output tokens that have not been billed.
    used: Mutex<HashMap<String, [u64; 2]>>,
}

fn file() -> Option<PathBuf> {
    Some(toolgate_embed::cache_folder()?.join("descriptions.jsonl"))
}

impl Writer {
    pub fn new(written: Arc<Descriptions>, clients: Arc<Clients>) -> Writer {
        Writer {
            written,
            clients,
            loaded: Once::new(),
            attempts: crate::cache::counted(1024)
                .time_to_live(RETRY_AFTER)
                .build(),
            waiting: Arc::new(Semaphore::new(MAX_WAITING_CATALOGUES)),
            turn: Semaphore::new(1),
            used: Mutex::default(),
        }
    }

    pub fn take_usage(&self) -> HashMap<String, [u64; 2]> {
        std::mem::take(&mut self.used.lock())
    }

    fn count_usage(&self, model: &str, usage: &Value) {
        let mut used = self.used.lock();
        let sums = used.entry(model.to_owned()).or_default();
        for (sum, key) in sums.iter_mut().zip(["prompt_tokens", "completion_tokens"]) {
            *sum = sum.saturating_add(usage[key].as_u64().unwrap_or(0));
        }
    }

    /// Reads the descriptions of earlier runs, the first time that it is called.
    pub fn load_saved(&self) {
        self.loaded.call_once(|| {
            let saved = file()
                .and_then(|file| std::fs::read(file).ok())
                .unwrap_or_default();
            for line in saved.split(|byte| *byte == b'\n') {
                if let Ok((key, text)) = serde_json::from_slice(line) {
                    self.written.insert(key, text);
                }
            }
        });
    }

    /// Starts on the descriptions that `compiled` lacks.
    pub fn start(self: &Arc<Self>, model: &DescriptionWriter, compiled: &Arc<Compiled>) {
        let key = digest([
            &compiled.catalogue.id[..],
            &compiled.profile.fingerprint(),
            model.model.as_bytes(),
        ]);
        let Ok(place) = self.waiting.clone().try_acquire_owned() else {
            return;
        };
        if !self.attempts.entry(key).or_default().is_fresh() {
            return;
        }
        let (writer, model, compiled) = (self.clone(), model.clone(), compiled.clone());
        tokio::spawn(async move {
            let _held = (place, writer.turn.acquire().await);
            match writer.write_missing(&model, &compiled).await {
                Ok(0) => {}
                Ok(count) => tracing::info!(count, "descriptions written"),
                Err(error) => tracing::warn!("descriptions could not be written: {error:#}"),
            }
        });
    }

    async fn write_missing(
        &self,
        model: &DescriptionWriter,
        compiled: &Compiled,
    ) -> anyhow::Result<usize> {
        let missing = self.written.unwritten(model, compiled);
        let count = missing.len();
        for Unwritten { key, tool } in missing {
            let reply = ask(model, &tool, &self.clients).await?;
            self.count_usage(&model.model, &reply["usage"]);
            let text = description_in(&reply, &tool);
            if let Err(error) = save(&key, &text).await {
                tracing::warn!("a written description could not be saved: {error:#}");
            }
            self.written.insert(key, text);
        }
        Ok(count)
    }
}

async fn ask(model: &DescriptionWriter, tool: &Tool, clients: &Clients) -> anyhow::Result<Value> {
    let question = format!("Tool: {}\nDescription: {}", tool.name(), tool.description());
    let messages =
        json!([{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": question}]);
    let body = json!({"model": model.model, "messages": messages}).to_string();
    let (provider, url) = (
        &model.provider,
        model.provider.url("/chat/completions", None),
    );
    let (status, reply) = direct::fetch(clients, provider, url, Some(body.into())).await?;
    ensure!(
        status.is_success(),
        "provider {:?} answered {status}",
        provider.name
    );
    Ok(serde_json::from_slice(&reply)?)
}

/// Empty, which leaves the tool as it is, if the answer is of no use.
fn description_in(reply: &Value, tool: &Tool) -> String {
    let text = reply
        .pointer("/choices/0/message/content")
        .and_then(Value::as_str)
        .unwrap_or_default();
    let text = text.rsplit("</think>").next().unwrap_or_default().trim();
    let is_cut = text.starts_with("<think>")
        || reply
            .pointer("/choices/0/finish_reason")
            .is_some_and(|reason| reason == "length");
    let is_long =
        text.chars().count() > MAX_WRITTEN_CHARS || text.len() >= tool.description().len();
    if is_cut || is_long {
        String::new()
    } else {
        text.to_owned()
    }
}

async fn save(key: &str, text: &str) -> anyhow::Result<()> {
    use tokio::io::AsyncWriteExt;
    let file = file().context("there is no cache folder")?;
    tokio::fs::create_dir_all(file.parent().unwrap_or(&file)).await?;
    let mut file = tokio::fs::File::options()
        .create(true)
        .append(true)
        .open(file)
        .await?;
    if file.metadata().await?.len() > MAX_FILE_BYTES {
        file.set_len(0).await?;
    }
    // The line break comes first, so that a line which a crash cut short spoils no other.
    file.write_all(format!("\n{}", json!([key, text])).as_bytes())
        .await?;
    Ok(file.flush().await?)
}
