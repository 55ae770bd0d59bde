//! Requests of the gateway's own, straight to a provider.

use anyhow::Context;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use bytes::Bytes;
use toolgate_config::Provider;

use super::{Clients, Room, Target, send};

pub const MAX_REPLY_BYTES: usize = 32 << 20;

/// The key in the environment variable `name`.
pub fn key_in(name: &str) -> anyhow::Result<String> {
    let key = std::env::var(name)
        .ok()
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty());
    // The name is not repeated, since it may be the key itself.
    key.context(
        "--api-key-env takes the name of an environment variable, and the one given is not set",
    )
}

/// The headers of a JSON request.
pub fn headers(key: Option<&str>) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::from_iter([(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    )]);
    if let Some(key) = key {
        let bearer = HeaderValue::try_from(format!("Bearer {key}"))
            .context("the API key cannot go in a header")?;
        headers.insert(header::AUTHORIZATION, bearer);
    }
    Ok(headers)
}

/// Posts `body` or, with none, gets `url`.
pub async fn fetch(
    clients: &Clients,
    provider: &Provider,
    url: String,
    body: Option<Bytes>,
) -> anyhow::Result<(StatusCode, Bytes)> {
    let method = if body.is_some() {
        Method::POST
    } else {
        Method::GET
    };
    let target = Target {
        method,
        url,
        headers: headers(provider.api_key.as_deref())?,
        room: Room::default(),
    };
    let mut received = send(clients, provider, &target, body.unwrap_or_default()).await?;
    Ok((received.status, received.whole(MAX_REPLY_BYTES).await?))
}
