//! Responses' compaction, on a server that has none: the model writes a summary, and that rides in
//! the opaque string of a `compaction` item until the client gives it back.

use bytes::Bytes;

use crate::{Json, history::message};

/// Tells our items from a provider's, which only it can read.
const MARK: &str = "toolgate-summary:";

pub(crate) const INSTRUCTION: &str = "Write a summary of this conversation. It will replace the \
    conversation, and the work must go on from it alone. Give what the user wants and has ruled \
    out, what has been done and found, with exact names and paths, and what remains. Do not call \
    any tools.";

/// The member by which a trigger of our own asks for what `/responses/compact` gives.
const AS_ROUTE: &str = "toolgate_route";

/// What a request that is to be compacted gets back.
pub(crate) struct Compaction {
    /// The items that come before the summary. `None` for an ordinary response.
    pub user_messages: Option<Vec<Json>>,
}

impl Compaction {
    pub fn read(trigger: &Json, input: Option<&Json>) -> Compaction {
        let items = input.into_iter().flat_map(Json::items);
        let is_users = |item: &Json| item.get("role").is_some_and(|role| role.is("user"));
        let as_item = |item: Json| item.with("type", Json::of("message")).detached();
        let user_messages = || items.filter(is_users).map(as_item).collect();
        Compaction {
            user_messages: trigger.get(AS_ROUTE).map(|_| user_messages()),
        }
    }
}

/// The body of a request to `/responses/compact`, as an ordinary one that asks for the same.
pub fn compaction_request(body: &Json) -> Bytes {
    let mut input = match body.get("input") {
        Some(text) if text.is_string() => vec![message("user", text)],
        items => items.iter().flat_map(Json::items).collect(),
    };
    let kind = Json::of("compaction_trigger");
    input.push(Json::object([("type", kind), (AS_ROUTE, Json::of(&true))]));
    let body = body.with("input", Json::array(&input)).without("stream");
    body.with("store", Json::of(&false)).bytes().clone()
}

pub(crate) fn seal(summary: &Json) -> Json {
    Json::of(MARK).concat(summary)
}

/// What the model is told of a compaction item; `None` if that is not ours.
pub(crate) fn open(item: &Json) -> Option<Json> {
    let sealed = item.string("encrypted_content")?;
    let summary = sealed.strip_prefix(MARK)?;
    Some(Json::of(&format!(
        "The conversation so far was replaced by this summary:\n\n{summary}"
    )))
}
