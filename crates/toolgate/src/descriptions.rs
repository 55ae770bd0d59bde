//! Has a model write short tool descriptions: once, in the background, and kept on disk across restarts.
//!
//! A catalogue switches to them only when all are written, and only for conversations that begin after that.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use axum::http::{HeaderMap, HeaderValue, Method, header};
use moka::sync::Cache;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use toolgate_config::{DescriptionWriter, Profile};

use crate::{
    catalog::{Compiled, Digest, Tool, digest},
    upstream::{self, Clients, Target},
};

const INSTRUCTION: &str = "You shorten the description of a tool for another model. Answer with one or two short \
    sentences and nothing else. Say what the tool does, and keep every rule that a caller must follow.";

/// A description this short is not worth a request.
const MIN_CHARS: usize = 60;
const MAX_WRITTEN_CHARS: usize = 1000;
const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_WAITING_CATALOGS: usize = 16;
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Writer {
    profiles: Cache<Digest, Arc<Profile>>,
    /// The catalogues that were taken up lately, so that each is tried once a minute at most.
    attempts: Cache<Digest, ()>,
    texts: std::sync::OnceLock<Cache<String, String>>,
    waiting: Arc<Semaphore>,
    /// One catalogue at a time: the writing model may be the one that serves the clients.
    turn: Semaphore,
}

impl Default for Writer {
    fn default() -> Writer {
        Writer {
            profiles: Cache::new(64),
            attempts: Cache::builder()
                .max_capacity(1024)
                .time_to_live(RETRY_AFTER)
                .build(),
            texts: std::sync::OnceLock::new(),
            waiting: Arc::new(Semaphore::new(MAX_WAITING_CATALOGS)),
            turn: Semaphore::new(1),
        }
    }
}

fn file() -> Option<PathBuf> {
    let folder = std::env::var_os("TOOLGATE_CACHE_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::cache_dir()?.join("toolgate")));
    Some(folder?.join("descriptions.jsonl"))
}

fn text_key(model: &DescriptionWriter, tool: &Tool) -> String {
    let parts = [&model.model, tool.name(), tool.description()].map(str::as_bytes);
    blake3::Hash::from(digest(parts)).to_hex().to_string()
}

fn wanted(compiled: &Compiled) -> impl Iterator<Item = &Tool> {
    let tools = compiled.order.iter().filter_map(|&tool| compiled.get(tool));
    let is_free = |tool: &Tool| {
        !compiled
            .profile
            .recipe
            .descriptions
            .contains_key(tool.name())
    };
    tools
        .filter(move |(tool, entry)| {
            !entry.shrunk.parts.preserve && is_free(tool) && tool.description().len() >= MIN_CHARS
        })
        .map(|it| it.0)
}

impl Writer {
    /// The profile with every description written, or `None` after starting on those that are missing.
    pub fn profile(
        self: &Arc<Self>,
        model: &DescriptionWriter,
        compiled: &Arc<Compiled>,
        clients: &Arc<Clients>,
    ) -> Option<Arc<Profile>> {
        let key = digest([
            &compiled.catalog.id[..],
            &compiled.profile.fingerprint(),
            model.model.as_bytes(),
        ]);
        if let Some(profile) = self.profiles.get(&key) {
            return Some(profile);
        }
        let written = |tool: &Tool| {
            Some((
                tool.name().to_owned(),
                self.texts().get(&text_key(model, tool))?,
            ))
        };
        if let Some(texts) = wanted(compiled)
            .map(written)
            .collect::<Option<BTreeMap<_, _>>>()
        {
            return Some(
                self.profiles
                    .get_with(key, || Arc::new(compiled.profile.with_descriptions(texts))),
            );
        }
        let place = self.waiting.clone().try_acquire_owned().ok()?;
        if self.attempts.entry(key).or_insert(()).is_fresh() {
            let (writer, model, compiled, clients) = (
                self.clone(),
                model.clone(),
                compiled.clone(),
                clients.clone(),
            );
            tokio::spawn(async move {
                let _held = (place, writer.turn.acquire().await);
                match writer.write_missing(&model, &compiled, &clients).await {
                    Ok(count) => tracing::info!(count, "descriptions written"),
                    Err(error) => tracing::warn!("descriptions could not be written: {error:#}"),
                }
            });
        }
        None
    }

    /// Reads the saved descriptions in the background, so that no request has to.
    pub fn warm(self: &Arc<Self>) {
        let writer = self.clone();
        tokio::task::spawn_blocking(move || writer.texts().entry_count());
    }

    fn texts(&self) -> &Cache<String, String> {
        self.texts.get_or_init(|| {
            let texts = Cache::new(50_000);
            let saved = file()
                .and_then(|file| std::fs::read(file).ok())
                .unwrap_or_default();
            for (key, text) in saved
                .split(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok())
            {
                texts.insert(key, text);
            }
            texts
        })
    }

    async fn write_missing(
        &self,
        model: &DescriptionWriter,
        compiled: &Compiled,
        clients: &Clients,
    ) -> anyhow::Result<usize> {
        let missing: Vec<&Tool> = wanted(compiled)
            .filter(|tool| !self.texts().contains_key(&text_key(model, tool)))
            .collect();
        for tool in &missing {
            let (key, text) = (text_key(model, tool), ask(model, tool, clients).await?);
            if let Err(error) = save(&key, &text).await {
                tracing::warn!("a written description could not be saved: {error:#}");
            }
            self.texts().insert(key, text);
        }
        Ok(missing.len())
    }
}

/// The model's description of `tool`; empty, which leaves the tool as it is, if the answer is of no use.
async fn ask(model: &DescriptionWriter, tool: &Tool, clients: &Clients) -> anyhow::Result<String> {
    let mut headers = HeaderMap::from_iter([(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    )]);
    if let Some(key) = &model.provider.api_key {
        headers.insert(header::AUTHORIZATION, format!("Bearer {key}").try_into()?);
    }
    let question = format!("Tool: {}\nDescription: {}", tool.name(), tool.description());
    let messages =
        json!([{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": question}]);
    let target = Target {
        method: Method::POST,
        url: model.provider.url("/chat/completions", None),
        headers,
    };
    let body = json!({"model": model.model, "messages": messages}).to_string();
    let mut reply = upstream::send(clients, &model.provider, &target, body.into()).await?;
    ensure!(
        reply.status.is_success(),
        "provider {:?} answered {}",
        model.provider.name,
        reply.status
    );
    let reply: Value = serde_json::from_slice(&reply.whole(1 << 20).await?)?;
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
    Ok(if is_cut || is_long {
        String::new()
    } else {
        text.to_owned()
    })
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
