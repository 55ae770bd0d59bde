//! What the HTTP tests share: the [`Gateway`] under test, an [`Upstream`] that answers from a
//! script and refuses what a provider would, and a client ([`Conversation`], [`Answer`]) that is as
//! strict as the official SDKs.

/// Returns the message as an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}

mod answer;
mod api;
mod conversation;
mod gateway;
mod render;
mod reply;
mod rules;
mod seen;
mod streams;
mod tests;
pub mod tools;
mod upstream;

use std::sync::Once;
use std::time::Duration;

pub use answer::{Answer, Live};
pub use api::{Api, Call, Finish, Usage};
pub use conversation::Conversation;
pub use gateway::{Gateway, Launch, Output, run_cli};
pub use reply::{Gate, Reply};
pub use seen::{Seen, assert_extends};
use serde_json::Value;
pub use upstream::{ClosedPort, Upstream};

/// The fault that a check found, if any.
type Verdict = Result<(), String>;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits `future`, and fails the test if that takes too long.
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {what}"))
}

/// A client that uses no proxy and follows no redirect.
#[expect(
    deprecated,
    reason = "the build has only this provider, and tests use no TLS"
)]
pub fn client() -> reqwest::Client {
    static TLS: Once = Once::new();
    TLS.call_once(|| drop(rustls::crypto::ring::default_provider().install_default()));
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none());
    builder
        .tls_certs_only([])
        .timeout(PATIENCE)
        .build()
        .expect("a client")
}

/// The elements of an array; none for anything else.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string's text; empty for anything else.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of message content, be it a string or a list of parts.
pub fn text_of(content: &Value) -> String {
    content.as_str().map_or_else(
        || {
            list(content)
                .iter()
                .map(|part| string(&part["text"]))
                .collect()
        },
        str::to_owned,
    )
}

fn of_type<'a>(items: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(items).iter().filter(move |item| item["type"] == kind)
}

/// Sets the members of `members` on `object`.
fn merged(mut object: Value, members: Value) -> Value {
    for (key, value) in members.as_object().into_iter().flatten() {
        object[key] = value.clone();
    }
    object
}

fn header<'a>(headers: &'a reqwest::header::HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(|value| value.to_str().expect("an ASCII header"))
}
