//! Which headers cross the gateway, and whose key the provider sees.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use toolgate_config::{Provider, Server};

/// The headers in which clients carry a key.
pub const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

fn is_hop_by_hop(name: &HeaderName, headers: &HeaderMap) -> bool {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .filter_map(|value| value.to_str().ok());
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "trailer"
            | "transfer-encoding"
            | "upgrade"
    ) || listed
        .flat_map(|list| list.split(','))
        .any(|listed| listed.trim().eq_ignore_ascii_case(name.as_str()))
}

fn keep(headers: &HeaderMap, wanted: impl Fn(&str) -> bool) -> HeaderMap {
    let mut kept = HeaderMap::with_capacity(headers.len() + 6);
    for (name, value) in headers
        .iter()
        .filter(|(name, _)| wanted(name.as_str()) && !is_hop_by_hop(name, headers))
    {
        // A clone would keep the connection's read buffer alive for as long as the reply takes.
        let copy = HeaderValue::from_bytes(value.as_bytes());
        kept.append(name, copy.unwrap_or_else(|_| value.clone()));
    }
    kept
}

/// The keys in a request, each with the header that carries it.
pub fn presented_keys(headers: &HeaderMap) -> impl Iterator<Item = (&'static str, &[u8])> {
    KEY_HEADERS.into_iter().filter_map(|name| {
        let value = headers.get(name)?.as_bytes();
        let is_bearer = value
            .get(..7)
            .is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"bearer "));
        Some((
            name,
            value.get(if is_bearer { 7 } else { 0 }..)?.trim_ascii(),
        ))
    })
}

/// A client's headers as the provider gets them. `is_anthropic` says where a lent key goes.
pub fn for_provider(
    client: &HeaderMap,
    provider: &Provider,
    server: &Server,
    is_anthropic: bool,
) -> HeaderMap {
    let is_ours = |name: &str| {
        matches!(name, "host" | "content-length" | "expect") || name.starts_with("x-toolgate-")
    };
    let mut headers = keep(client, |name| !is_ours(name));
    for (name, key) in presented_keys(client) {
        // A key to this gateway is no business of the provider's.
        if provider.api_key.is_some() || server.api_keys.iter().any(|ours| ours.as_bytes() == key) {
            headers.remove(name);
        }
    }
    let mut lend = |name: &'static str, value: String| {
        if let Ok(mut value) = HeaderValue::try_from(value) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    };
    if let Some(key) = &provider.api_key {
        if is_anthropic {
            lend("x-api-key", key.clone());
        }
        if client.contains_key("api-key") {
            lend("api-key", key.clone());
        }
        if !is_anthropic || client.contains_key(header::AUTHORIZATION) {
            lend("authorization", format!("Bearer {key}"));
        }
    }
    headers
}

/// An upstream's headers as the client gets them. The server sets the length again.
pub fn for_client(upstream: &HeaderMap) -> HeaderMap {
    keep(upstream, |name| name != "content-length")
}

/// Makes a Messages client's headers those of a Chat client.
pub fn without_anthropics(headers: &mut HeaderMap) {
    let key = headers.remove("x-api-key");
    let bearer = key.map(|key| HeaderValue::from_bytes(&[b"Bearer ", key.as_bytes()].concat()));
    if let Some(Ok(mut bearer)) = bearer {
        bearer.set_sensitive(true);
        headers.entry(header::AUTHORIZATION).or_insert(bearer);
    }
    let own = headers
        .keys()
        .filter(|it| it.as_str().starts_with("anthropic-"));
    for name in Vec::from_iter(own.cloned()) {
        headers.remove(name);
    }
}
