//! The client of an OpenAI-style `/v1/embeddings`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::Deserialize;

use crate::Error;
use crate::error::causes;
use crate::vector::{Vector, unit};

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 16 << 20;

pub(crate) struct Endpoint {
    http: reqwest::Client,
    url: String,
    model: String,
    api_key: Option<String>,
    /// The tokens used since they were last taken.
    used: AtomicU64,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
    #[serde(default)]
    usage: serde_json::Value,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub(crate) fn new(
        http: reqwest::Client,
        base_url: &str,
        model: String,
        api_key: Option<String>,
    ) -> Endpoint {
        // Azure's base URLs end in a query, such as `?api-version=1`.
        let (base, query) = base_url.split_at(base_url.find('?').unwrap_or(base_url.len()));
        Endpoint {
            http,
            url: format!("{}/embeddings{query}", base.trim_end_matches('/')),
            model,
            api_key,
            used: AtomicU64::new(0),
        }
    }

    pub(crate) async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, Error> {
        let reply = self.post(texts).await.map_err(Error::Endpoint)?;
        let Reply { data, usage } = serde_json::from_slice(&reply)
            .map_err(|_| Error::Endpoint("its reply is not a list of embeddings".to_owned()))?;
        // With no usage reported, four bytes to a token is near enough.
        let estimate = texts.iter().map(String::len).sum::<usize>() as u64 / 4;
        let reported = usage["prompt_tokens"].as_u64();
        let tokens = reported.or(usage["total_tokens"].as_u64());
        self.used.fetch_add(tokens.unwrap_or(estimate), Relaxed);
        vectors(data, texts.len()).map_err(Error::Endpoint)
    }

    pub(crate) fn take_usage(&self) -> (String, u64) {
        (self.model.clone(), self.used.swap(0, Relaxed))
    }

    async fn post(&self, texts: &[String]) -> Result<Vec<u8>, String> {
        // Servers refuse a whole batch over one blank text.
        let input: Vec<_> = texts
            .iter()
            .map(|text| if text.trim().is_empty() { "." } else { text })
            .collect();
        let body = serde_json::json!({ "model": self.model, "input": input });
        let mut request = self.http.post(&self.url).timeout(TIMEOUT).json(&body);
        if let Some(key) = &self.api_key {
            request = request.bearer_auth(key);
        }
        let mut response = request.send().await.map_err(causes)?;
        if !response.status().is_success() {
            // The body is left out: it may quote the key or the text.
            return Err(format!("it answered {}", response.status()));
        }
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(causes)? {
            if reply.len() + chunk.len() > LONGEST_REPLY {
                return Err(format!("its reply is longer than {LONGEST_REPLY} bytes"));
            }
            reply.extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

fn vectors(mut data: Vec<Item>, expected: usize) -> Result<Vec<Vector>, String> {
    if data.len() != expected {
        return Err(format!(
            "it sent {} embeddings for {expected} texts",
            data.len()
        ));
    }
    if data
        .windows(2)
        .any(|pair| pair[0].embedding.len() != pair[1].embedding.len())
    {
        return Err("its embeddings differ in length".to_owned());
    }
    data.sort_by_key(|item| item.index);
    data.iter()
        .map(|item| unit(&item.embedding).ok_or_else(|| "it sent an empty embedding".to_owned()))
        .collect()
}
