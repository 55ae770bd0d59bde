//! A scripted decider.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::watch;

#[derive(Clone)]
pub struct Seen {
    pub path: String,
    pub authorization: Option<String>,
    pub body: Value,
}

pub struct StandIn {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    /// While this is false, requests are recorded and left waiting.
    pub answering: watch::Sender<bool>,
}

impl StandIn {
    pub async fn start(
        reply: impl Fn(&Value) -> (u16, Value) + Clone + Send + Sync + 'static,
    ) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let (answering, mut gate) = watch::channel(true);
        let log = Arc::clone(&seen);
        let handler = move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| async move {
            let authorization = headers
                .get("authorization")
                .map(|value| value.to_str().unwrap().to_owned());
            log.lock().unwrap().push(Seen {
                path: uri.path().into(),
                authorization,
                body: body.clone(),
            });
            let _ = gate.wait_for(|open| *open).await;
            let (status, body) = reply(&body);
            (StatusCode::from_u16(status).unwrap(), Json(body))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self {
            url,
            seen,
            answering,
        }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

/// A chat completion whose one token had these candidates.
pub fn candidates(tokens: &[(&str, f64)]) -> (u16, Value) {
    let top: Vec<_> = tokens
        .iter()
        .map(|(token, p)| json!({ "token": token, "logprob": p.ln() }))
        .collect();
    (
        200,
        json!({ "choices": [{ "logprobs": { "content": [{ "top_logprobs": top }] } }] }),
    )
}

#[expect(
    deprecated,
    reason = "the stand-ins speak plain HTTP, so any provider will do"
)]
pub fn client() -> reqwest::Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}
