//! The client of an OpenAI-style `/v1/embeddings`.

use std::time::Duration;

use serde::Deserialize;

use crate::Error;
use crate::backend::{Vector, unit};
use crate::error::causes;

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REPLY: usize = 16 << 20;

pub(crate) struct Endpoint {
    http: reqwest::Client,
    url: String,
    model: String,
    api_key: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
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
        }
    }

    pub(crate) async fn embed(&self, texts: &[String]) -> Result<Vec<Vector>, Error> {
        let reply = self.post(texts).await.map_err(Error::Endpoint)?;
        vectors(&reply, texts.len()).map_err(Error::Endpoint)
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

fn vectors(reply: &[u8], expected: usize) -> Result<Vec<Vector>, String> {
    let Reply { mut data } =
        serde_json::from_slice(reply).map_err(|_| "its reply is not a list of embeddings")?;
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
