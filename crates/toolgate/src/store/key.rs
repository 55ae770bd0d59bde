//! Who is calling, and what records are stored under.

use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};

use super::{Digest, digest};

/// The headers in which clients name a conversation, or an agent within one.
const ID_HEADERS: [&str; 11] = [
    "x-toolgate-conversation",
    "x-claude-code-session-id",
    "x-claude-code-agent-id",
    "session-id",
    "session_id",
    "thread-id",
    "x-openai-subagent",
    "x-session-id",
    "x-session-affinity",
    "x-opencode-session",
    "x-openwebui-chat-id",
];

/// An agent that forks from its parent, as one that compacts does, shares the parent's prefix.
const FORK_HEADERS: [&str; 2] = ["x-claude-code-agent-id", "x-openai-subagent"];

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
    /// The same with the fork headers, by which the first release filed conversations.
    released_labels: Digest,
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
        let mut names = [&ID_HEADERS[..], &OVERRIDE_HEADERS].concat();
        let released_labels = digest_of(headers, &names);
        names.retain(|name| !FORK_HEADERS.contains(name));
        Identity {
            caller: Key(digest_of(headers, key_headers)),
            labels: digest_of(headers, &names),
            released_labels,
        }
    }

    /// The key of the conversations that open with these texts.
    pub fn opening(&self, texts: &[&str]) -> Key {
        self.key(&self.labels, texts)
    }

    /// The same, as the first release had it.
    pub fn released_opening(&self, texts: &[&str]) -> Key {
        self.key(&self.released_labels, texts)
    }

    fn key(&self, labels: &Digest, texts: &[&str]) -> Key {
        let texts = texts.iter().map(|text| text.as_bytes());
        Key(digest(
            [&self.caller.0[..], labels].into_iter().chain(texts),
        ))
    }

    /// The key of a response or conversation that the provider stores.
    pub fn stored(&self, id: &str) -> Key {
        Key(digest([&self.caller.0[..], id.as_bytes()]))
    }
}
