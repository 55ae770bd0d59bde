//! Serves Messages and Responses clients from an upstream that has only Chat Completions.
//!
//! [`to_chat`] turns the client's request into a Chat request, which is then treated like any
//! other. Its [`Translation`] turns the Chat reply, or the error, into the client's API. The Chat
//! request is a function of the client's alone, and a longer history only adds to its end, so the
//! upstream's prompt cache holds. Strings are copied as they were written, never decoded.
//!
//! [`Flat`] does the part of this that a Responses upstream without namespaces needs.

mod builtin;
mod calls;
mod carried;
mod count;
mod failure;
mod flat;
mod messages;
mod options;
mod reading;
mod reply;
mod responses;
mod toolbox;
mod transcript;

use std::sync::Arc;

use crate::{Api, Json, Request};
use transcript::Transcript;

pub use count::Countable;
pub use failure::{Failure, Untranslatable};
pub use flat::{Flat, has_namespaces, refuses_namespaces};
pub use messages::model_entry;
pub use options::Concession;
pub use reply::TranslatedReply;
pub use responses::{Recall, Stored};
pub use toolbox::Toolbox;

/// What it takes to answer a translated request in the client's own API.
pub struct Translation {
    api: Api,
    is_streamed: bool,
    model: Json,
    toolbox: Arc<Toolbox>,
    left_out: LeftOut,
    /// The hashes of the call ids in the history, which a new call must not repeat.
    call_ids: Vec<u64>,
    shows_reasoning: bool,
    /// The members of the request that a Responses object repeats.
    echoed: Vec<(&'static str, Json)>,
    /// The request's own part of a response that is to be stored.
    to_store: Option<Stored>,
}

/// A Chat request while it is being made.
struct Draft {
    toolbox: Arc<Toolbox>,
    transcript: Transcript,
    left_out: LeftOut,
    /// The members other than `model`, `stream`, `messages` and `tools`.
    options: Vec<(String, Json)>,
}

/// Translates a Messages or Responses request. `toolbox` is that of its `tools`.
pub fn to_chat(
    request: &Request,
    toolbox: Arc<Toolbox>,
    recall: Recall,
) -> Result<(Request, Arc<Translation>), Untranslatable> {
    let mut draft = Draft {
        transcript: Transcript::new(toolbox.notes()),
        left_out: toolbox.left_out().clone(),
        toolbox,
        options: Vec::new(),
    };
    let is_responses = request.api() == Api::Responses;
    if is_responses {
        responses::read(request, recall, &mut draft)?;
    } else {
        messages::read(request, &mut draft)?;
    }
    if draft.toolbox.is_overfull() {
        let why = format!(
            "a translated request may have at most {} tools",
            toolbox::MAX_TOOLS
        );
        return Err(Untranslatable::Invalid(why));
    }
    let (messages, call_ids) = draft.transcript.finish();
    let model = request.get("model").map(Json::detached);

    let mut chat = Request::empty(Api::Chat);
    if let Some(model) = &model {
        chat.set("model", model.clone());
    }
    if request.is_streamed() {
        chat.set("stream", Json::literal("true"));
        chat.set("stream_options", Json::literal(r#"{"include_usage":true}"#));
    }
    chat.set("messages", messages);
    for (key, value) in draft.options {
        chat.set(&key, value.detached());
    }
    chat.set_tools(draft.toolbox.chat_tools());

    let thinking = request.get("thinking");
    let translation = Translation {
        api: request.api(),
        is_streamed: request.is_streamed(),
        model: model.unwrap_or(Json::literal(r#""""#)),
        toolbox: draft.toolbox,
        left_out: draft.left_out,
        call_ids,
        shows_reasoning: is_responses || !thinking.is_some_and(|it| it.has_type("disabled")),
        echoed: responses::echoed(request),
        to_store: Stored::begin(request),
    };
    Ok((chat, Arc::new(translation)))
}

impl Translation {
    /// The client's request as far as a reply of the gateway's own depends on it.
    pub fn bare_request(&self) -> Request {
        let mut request = Request::empty(self.api);
        request.set("model", self.model.clone());
        request.set("stream", Json::of(&self.is_streamed));
        request
    }

    /// The size of the copy of the input that it keeps for a stored response.
    pub fn bytes_to_store(&self) -> usize {
        self.to_store.as_ref().map_or(0, Stored::size)
    }

    /// The kinds of tools and content that Chat has no place for, and that the model will not see.
    pub fn left_out(&self) -> &[String] {
        &self.left_out.0
    }
}

/// The names of what was left out: few, short, and safe in a header or a log line.
#[derive(Clone, Debug, Default)]
struct LeftOut(Vec<String>);

impl LeftOut {
    const MAX_NAMES: usize = 16;

    fn add(&mut self, kind: &str) {
        let name: String = kind.chars().take(64).map(toolbox::name_character).collect();
        let name = if name.is_empty() { "unknown" } else { &name };
        if self.0.len() < Self::MAX_NAMES && !self.0.iter().any(|known| known == name) {
            self.0.push(name.to_owned());
        }
    }
}

/// The value of a string; empty for anything else.
fn text(json: &Option<Json>) -> std::borrow::Cow<'_, str> {
    json.as_ref().and_then(Json::as_str).unwrap_or_default()
}

/// The items of a member that may be absent.
fn items(json: &Option<Json>) -> impl Iterator<Item = Json> + '_ {
    json.iter().flat_map(Json::items)
}

/// A string that has something in it.
fn filled(json: Option<Json>) -> Option<Json> {
    json.filter(|json| json.is_string() && json.bytes().len() > 2)
}

/// What stands between the quotes of a string.
fn inside(string: &Json) -> &[u8] {
    let rest = string.bytes().strip_prefix(b"\"");
    rest.and_then(|rest| rest.strip_suffix(b"\""))
        .unwrap_or_default()
}

/// An object of those members that have a value.
fn present<const N: usize>(members: [(&str, Option<Json>); N]) -> Json {
    Json::object(
        members
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?))),
    )
}

fn put<const N: usize>(out: &mut Vec<u8>, pieces: [&[u8]; N]) {
    for piece in pieces {
        out.extend_from_slice(piece);
    }
}

/// FNV-1a. Names made from it reach clients' histories, so it must never change.
fn hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
