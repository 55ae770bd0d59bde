//! Who is calling, and which conversation a request belongs to.

use axum::http::HeaderMap;
use toolgate_wire::{History, Request};

use crate::catalog::{Digest, digest};

/// The headers in which clients carry a key.
pub const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];

/// The headers in which clients name a conversation. None is enough alone: subagents share their parent's.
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

/// A request that overrides the level or the groups is planned apart, so the override is for that request only.
const OVERRIDE_HEADERS: [&str; 2] = ["x-toolgate-level", "x-toolgate-groups"];

/// What a record is stored under. It reveals neither keys nor text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub Digest);

/// What a request's headers say about it.
pub struct Identity {
    pub caller: Key,
    labels: Digest,
}

fn digest_of(headers: &HeaderMap, names: impl Iterator<Item = &'static str>) -> Digest {
    digest(
        names
            .filter_map(|name| Some([name.as_bytes(), headers.get(name)?.as_bytes()]))
            .flatten(),
    )
}

impl Identity {
    pub fn of(headers: &HeaderMap) -> Identity {
        let caller = Key(digest_of(headers, KEY_HEADERS.into_iter()));
        Identity {
            caller,
            labels: digest_of(headers, ID_HEADERS.into_iter().chain(OVERRIDE_HEADERS)),
        }
    }

    /// The key of a request's conversation: its caller, its labels and how it opens.
    pub fn conversation(&self, request: &Request, history: &History, opening_query: &str) -> Key {
        if let Some(id) = request
            .previous_response()
            .or_else(|| request.stored_conversation())
        {
            return self.stored(&id);
        }
        let (model, user) = (request.model(), request.end_user().unwrap_or_default());
        let system = history.opening_system_text();
        let texts = [request.api().as_str(), &model, &user, opening_query]
            .into_iter()
            .chain(system.iter().map(|it| &**it));
        Key(digest(
            [&self.caller.0[..], &self.labels]
                .into_iter()
                .chain(texts.map(str::as_bytes)),
        ))
    }

    /// The key of a response or conversation that the provider stores.
    pub fn stored(&self, id: &str) -> Key {
        Key(digest([&self.caller.0[..], id.as_bytes()]))
    }
}
