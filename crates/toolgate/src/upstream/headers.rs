//! Which headers cross the gateway, and whose key the provider sees.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use toolgate_config::Server;

/// The headers in which clients carry a key.
pub const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// The headers that are known to hold no credential. A client can be told to put one in any other.
const PLAIN: &str = "accept accept-encoding anthropic-beta anthropic-version content-encoding \
    content-type openai-beta session-id user-agent x-request-id x-session-affinity x-session-id";

/// How the headers begin that are said to the gateway: its own, and those in which a chat
/// application or a reverse proxy in front of it says who the user is.
const FOR_THE_GATEWAY: &str = "x-toolgate- x-openwebui- forwarded x-forwarded- x-real-ip \
    x-auth-request- remote- tailscale-user- cf-connecting-ip cf-access-authenticated- cf-access-jwt-";

/// How those begin that an agent writes for its maker's API. Codex's name the user's folder, git
/// remote and account.
const FOR_THE_MAKER: &str = "anthropic- x-anthropic- x-claude- chatgpt- x-codex- x-oai- x-openai-";

/// Whose credentials a provider gets.
#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    /// Whether the client's were given for it.
    pub passes_clients: bool,
    /// A key that takes the place of the client's.
    pub lent: Option<&'a str>,
}

fn begins_with_any(name: &str, starts: &str) -> bool {
    starts
        .split_ascii_whitespace()
        .any(|it| name.starts_with(it))
}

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
    credentials: Credentials,
    server: &Server,
    is_anthropic: bool,
) -> HeaderMap {
    let is_ours = |name: &str| {
        matches!(name, "host" | "content-length" | "expect")
            || begins_with_any(name, FOR_THE_GATEWAY)
    };
    let mut headers = keep(client, |name| match credentials.passes_clients {
        true => !is_ours(name),
        false => PLAIN.split_ascii_whitespace().any(|it| it == name),
    });
    for (name, key) in presented_keys(client) {
        // A key to this gateway is no business of the provider's.
        if credentials.lent.is_some() || server.api_keys.iter().any(|ours| ours.as_bytes() == key) {
            headers.remove(name);
        }
    }
    let mut lend = |name: &'static str, value: String| {
        if let Ok(mut value) = HeaderValue::try_from(value) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    };
    if let Some(key) = credentials.lent {
        if is_anthropic {
            lend("x-api-key", key.to_owned());
        }
        if client.contains_key("api-key") {
            lend("api-key", key.to_owned());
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

/// Makes a Messages or Responses client's headers those of a Chat client.
pub fn for_chat_server(headers: &mut HeaderMap) {
    let key = headers.remove("x-api-key");
    let bearer = key.map(|key| HeaderValue::from_bytes(&[b"Bearer ", key.as_bytes()].concat()));
    if let Some(Ok(mut bearer)) = bearer {
        bearer.set_sensitive(true);
        headers.entry(header::AUTHORIZATION).or_insert(bearer);
    }
    let own = headers
        .keys()
        .filter(|it| begins_with_any(it.as_str(), FOR_THE_MAKER));
    for name in Vec::from_iter(own.cloned()) {
        headers.remove(name);
    }
}
