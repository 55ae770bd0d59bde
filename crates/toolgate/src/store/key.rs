//! Who is calling, and what records are stored under.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use toolgate_config::Group;

use super::digest::{Digest, digest};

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

/// The headers in which agents that sign in give their session's random id, and its least length.
const SESSION_HEADERS: [&str; 3] = ["x-claude-code-session-id", "session-id", "session_id"];
const SESSION_ID_BYTES: usize = 32;

/// A hash that reveals neither keys nor text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(pub Digest);

impl Key {
    /// The key of what follows from this one at `step`.
    pub fn at(self, step: u64) -> Key {
        Key(digest([&self.0[..], &step.to_le_bytes()]))
    }

    /// Stands for the server that a group's requests go to. `wrap` calls every group `default`.
    pub fn of_upstream(group: &Group) -> Key {
        Key(digest(
            group.provider.iter().map(|it| it.base_url().as_bytes()),
        ))
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&blake3::Hash::from_bytes(self.0).to_hex())
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
        let hash = blake3::Hash::from_hex(String::deserialize(deserializer)?);
        Ok(Key(hash.map_err(de::Error::custom)?.into()))
    }
}

/// Where a [`Record`](super::Record) is filed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecordKey {
    /// Under what was said before the first reply, until a conversation's second request.
    Opening(Key),
    /// Under a history, or under the provider's id for one.
    Conversation(Key),
}

/// What a request's headers say about it.
#[derive(Clone, Default)]
pub struct Identity {
    pub caller: Key,
    /// Whose its conversations are: the caller's, unless that is a login's passing token.
    holder: Key,
    labels: Digest,
    /// Whether a header names the conversation.
    pub is_named: bool,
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

/// Whether an agent is signed in to a plan. Its token is then renewed within hours, and only the
/// session's id tells that a resumed conversation is the same user's.
fn is_signed_in_session(headers: &HeaderMap) -> bool {
    let token = headers
        .get(AUTHORIZATION)
        .map_or(&[][..], |it| it.as_bytes());
    let is_login =
        token.starts_with(b"Bearer sk-ant-oat") || headers.contains_key("chatgpt-account-id");
    let mut ids = SESSION_HEADERS.iter().filter_map(|name| headers.get(*name));
    is_login && ids.any(|id| id.len() >= SESSION_ID_BYTES)
}

impl Identity {
    /// `key_headers` are those in which clients carry a key.
    pub fn of(headers: &HeaderMap, key_headers: &[&str]) -> Identity {
        let names = [&ID_HEADERS[..], &OVERRIDE_HEADERS].concat();
        let caller = Key(digest_of(headers, key_headers));
        Identity {
            caller,
            holder: if is_signed_in_session(headers) {
                Key::default()
            } else {
                caller
            },
            labels: digest_of(headers, &names),
            is_named: headers
                .keys()
                .any(|name| ID_HEADERS.contains(&name.as_str())),
        }
    }

    /// Another caller's, whose conversations meet none of this one's.
    pub fn shadow(&self) -> Identity {
        Identity {
            caller: self.caller.at(0),
            holder: self.holder.at(0),
            ..*self
        }
    }

    /// The key of the conversations that open with these texts.
    pub fn opening(&self, texts: &[&str]) -> Key {
        let texts = texts.iter().map(|text| text.as_bytes());
        Key(digest(
            [&self.holder.0[..], &self.labels].into_iter().chain(texts),
        ))
    }

    /// The key of a response or conversation that the provider stores.
    pub fn stored(&self, id: &str) -> Key {
        Key(digest([&self.caller.0[..], id.as_bytes()]))
    }
}
