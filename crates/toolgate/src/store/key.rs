//! Who is calling, and what records are stored under.

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::{Digest, digest};

/// The headers in which clients name a conversation. Those that name an agent within one are left
/// out: an agent that forks from its parent, as one that compacts does, shares the parent's prefix.
const ID_HEADERS: [&str; 9] = [
    "x-toolgate-conversation",
    "x-claude-code-session-id",
    "session-id",
    "session_id",
    "thread-id",
    "x-session-id",
    "x-session-affinity",
    "x-opencode-session",
    "x-openwebui-chat-id",
];

/// A request that overrides the level or the groups is planned apart, so the override is for that request only.
const OVERRIDE_HEADERS: [&str; 2] = ["x-toolgate-level", "x-toolgate-groups"];

/// A hash that reveals neither keys nor text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub Digest);

impl Key {
    /// The key of what follows from this one at `step`.
    pub fn at(self, step: u64) -> Key {
        Key(digest([&self.0[..], &step.to_le_bytes()]))
    }
}

/// Where a [`Record`](super::Record) is filed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecordKey {
    /// Under what was said before the first reply, for a conversation whose reply is not known.
    Opening(Key),
    /// Under a history, or under the provider's id for one.
    Conversation(Key),
}

/// What a request's headers say about it.
#[derive(Clone, Default)]
pub struct Identity {
    pub caller: Key,
    labels: Digest,
}

fn digest_of(headers: &HeaderMap, names: &[&str]) -> Digest {
    let mut parts = Vec::new();
    for name in names {
        // Most are absent, and a look-up would parse and hash each name.
        if let Some((_, value)) = headers.iter().find(|(own, _)| own.as_str() == *name) {
            parts.extend([name.as_bytes(), value.as_bytes()]);
        }
    }
    digest(parts)
}

impl Identity {
    /// `key_headers` are those in which clients carry a key.
    pub fn of(headers: &HeaderMap, key_headers: &[&str]) -> Identity {
        let names = [&ID_HEADERS[..], &OVERRIDE_HEADERS].concat();
        Identity {
            caller: Key(digest_of(headers, key_headers)),
            labels: digest_of(headers, &names),
        }
    }

    /// The key of the conversations that open with these texts.
    pub fn opening(&self, texts: &[&str]) -> Key {
        let texts = texts.iter().map(|text| text.as_bytes());
        Key(digest(
            [&self.caller.0[..], &self.labels].into_iter().chain(texts),
        ))
    }

    /// The key of a response or conversation that the provider stores.
    pub fn stored(&self, id: &str) -> Key {
        Key(digest([&self.caller.0[..], id.as_bytes()]))
    }
}
