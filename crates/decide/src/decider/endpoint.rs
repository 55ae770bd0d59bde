//! One decider's server: its address, key, limits and health.

mod logprobs;
mod systemone;

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use reqwest::Url;
use serde_json::Value;
use toolgate_config::decisions::{DeciderRef, DeciderSettings, Invalid, Protocol};

use super::breaker::Breaker;
use super::{Failure, NamedQuestion, OnAnswer};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(60);
/// Ollama's limit, the lowest known.
const DEFAULT_MAX_QUESTIONS: usize = 64;
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) struct Endpoint {
    pub(super) settings: DeciderSettings,
    pub(super) breaker: Breaker,
    /// Lowered when the server refuses a batch and then takes a smaller one.
    pub(super) max_questions: AtomicUsize,
    /// The input and output tokens used since they were last taken.
    used: [AtomicU64; 2],
    url: Url,
    api_key: Option<String>,
    http: reqwest::Client,
}

impl Endpoint {
    /// The decider, then each of its fallbacks.
    pub(super) fn chain(first: &DeciderRef, http: &reqwest::Client) -> Result<Vec<Self>, Invalid> {
        let mut chain: Vec<Self> = Vec::new();
        let mut key = String::from("decider");
        let mut next = Some(first);
        while let Some(decider) = next {
            let written = match decider {
                DeciderRef::Inline(settings) => settings,
                DeciderRef::File(path) => {
                    return Err(Invalid::new(
                        key,
                        format!("{} was not read", path.display()),
                    ));
                }
            };
            let settings = inherit(written, chain.last().map(|previous| &previous.settings));
            chain.push(Self {
                url: settings.address(&key)?,
                api_key: api_key(&key, &settings)?,
                max_questions: settings
                    .max_questions
                    .unwrap_or(DEFAULT_MAX_QUESTIONS)
                    .into(),
                breaker: Breaker::default(),
                used: Default::default(),
                http: http.clone(),
                settings,
            });
            key.push_str(".fallback");
            next = written.fallback.as_ref();
        }
        Ok(chain)
    }

    pub(super) fn label(&self) -> String {
        let model = self.settings.model.as_deref().unwrap_or("the model");
        let provider = match &self.settings.provider {
            Some(name) => format!(" ({name})"),
            None => String::new(),
        };
        format!(
            "{model}{provider} at {}{}",
            self.url.origin().ascii_serialization(),
            self.url.path()
        )
    }

    /// Asks every question, and passes on each answer that is usable.
    pub(super) async fn ask(
        &self,
        state: &str,
        questions: &[&NamedQuestion],
        record: OnAnswer<'_>,
    ) -> Result<(), Failure> {
        let patience = self
            .settings
            .decision
            .timeout
            .map_or(DEFAULT_PATIENCE, |timeout| timeout.0);
        let asking = async {
            match self.settings.protocol.unwrap_or_default() {
                Protocol::Systemone => systemone::ask(self, state, questions, record).await,
                Protocol::Logprobs => logprobs::ask(self, state, questions, record).await,
            }
        };
        let ending = tokio::time::timeout(patience, asking)
            .await
            .unwrap_or(Err(Failure::TimedOut));
        match ending {
            Ok(()) => self.breaker.reset(),
            Err(failure) => {
                tracing::warn!(decider = %self.label(), "{failure}");
                if !failure.is_refusal() {
                    self.breaker.strike();
                }
            }
        }
        ending
    }

    /// Posts `body` with the model's name and the user's extra fields.
    pub(super) async fn post(&self, mut body: Value) -> Result<Value, Failure> {
        if let Some(fields) = body.as_object_mut() {
            fields.insert("model".into(), self.settings.model.clone().into());
            fields.extend(self.settings.extra_body.clone());
            fields.retain(|_, value| !value.is_null());
        }
        let mut request = self.http.post(self.url.clone()).json(&body);
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key);
        }
        let mut response = request.send().await.map_err(|_| Failure::Unreachable)?;
        if !response.status().is_success() {
            return Err(Failure::Status(response.status().as_u16()));
        }
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|_| Failure::Unreadable)? {
            if reply.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(Failure::Unreadable);
            }
            reply.extend_from_slice(&chunk);
        }
        let reply: Value = serde_json::from_slice(&reply).map_err(|_| Failure::Unreadable)?;
        self.count_usage(&body, &reply["usage"]);
        Ok(reply)
    }

    fn count_usage(&self, request: &Value, usage: &Value) {
        let reported = |key: &str, chat_key: &str| usage[key].as_u64().or(usage[chat_key].as_u64());
        // With no usage reported, four bytes to a token is near enough.
        let input = reported("input_tokens", "prompt_tokens")
            .unwrap_or_else(|| request.to_string().len() as u64 / 4);
        let output = reported("output_tokens", "completion_tokens").unwrap_or(0);
        self.used[0].fetch_add(input, Relaxed);
        self.used[1].fetch_add(output, Relaxed);
    }

    pub(super) fn take_usage(&self) -> (String, [u64; 2]) {
        let model = self.settings.model.as_deref().unwrap_or("decider");
        let tokens = self.used.each_ref().map(|used| used.swap(0, Relaxed));
        (model.to_owned(), tokens)
    }
}

/// A fallback that is only a URL serves the same model in the same way. The key stays with the
/// server it was meant for.
fn inherit(written: &DeciderSettings, previous: Option<&DeciderSettings>) -> DeciderSettings {
    let only_url = DeciderSettings {
        base_url: written.base_url.clone(),
        ..Default::default()
    };
    match previous {
        Some(previous) if *written == only_url => DeciderSettings {
            base_url: only_url.base_url,
            provider: None,
            api_key: None,
            api_key_env: None,
            ..previous.clone()
        },
        _ => written.clone(),
    }
}

fn api_key(key: &str, settings: &DeciderSettings) -> Result<Option<String>, Invalid> {
    let Some(variable) = &settings.api_key_env else {
        return Ok(settings.api_key.clone());
    };
    match std::env::var(variable) {
        Ok(value) if !value.trim().is_empty() => Ok(Some(value.trim().to_owned())),
        _ => Err(Invalid::new(
            format!("{key}.api_key_env"),
            format!("the variable {variable} is not set"),
        )),
    }
}
