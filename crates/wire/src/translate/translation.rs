//! What a translated request leaves behind for its reply.

use std::sync::Arc;

use super::{
    compaction::Compaction,
    names::LeftOut,
    stored::Stored,
    toolbox::{Kind, Toolbox},
};
use crate::{Api, Failure, Json, Refusal, Request};

/// What it takes to answer a translated request in the client's own API.
pub struct Translation {
    pub(crate) api: Api,
    pub(crate) is_streamed: bool,
    pub(crate) model: Json,
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) left_out: LeftOut,
    /// The hashes of the call ids in the history, which a new call must not repeat.
    pub(crate) call_ids: Vec<u64>,
    pub(crate) shows_reasoning: bool,
    /// The members of the request that a Responses object repeats.
    pub(crate) echoed: Vec<(&'static str, Json)>,
    /// The request's own part of a response that is to be stored.
    pub(crate) to_store: Option<Stored>,
    /// Set if the model's text is a summary, which the client gets as a compaction item.
    pub(crate) compaction: Option<Compaction>,
}

impl Translation {
    /// For a reply to `request` that calls no tool and is not stored.
    pub(crate) fn of_reply_to(request: &Request) -> Translation {
        Translation::new(request, Arc::new(Toolbox::read(request.api(), None)))
    }

    /// With nothing left out, no calls in the history, and nothing to store.
    pub(crate) fn new(request: &Request, toolbox: Arc<Toolbox>) -> Translation {
        let hides_thinking = request
            .get("thinking")
            .is_some_and(|it| it.has_type("disabled"));
        Translation {
            api: request.api(),
            is_streamed: request.is_streamed(),
            model: request
                .get("model")
                .map_or(Json::EMPTY_STRING, Json::detached),
            toolbox,
            left_out: LeftOut::default(),
            call_ids: Vec::new(),
            shows_reasoning: request.api() == Api::Responses || !hides_thinking,
            echoed: echoed(request),
            to_store: None,
            compaction: None,
        }
    }

    /// Whether the client asked for a stream.
    pub fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    /// Whether the client gets `failure` as a stream under a 200, even if that has not begun.
    /// OpenAI tells a stream of a full context so, and Codex looks only there.
    pub fn tells_in_stream(&self, failure: &Failure) -> bool {
        let is_full = matches!(failure.refusal(), Refusal::FullContext { .. });
        is_full && self.is_streamed && self.api == Api::Responses
    }

    /// The client's request as far as a reply of the gateway's own depends on it.
    pub fn bare_request(&self) -> Request {
        let mut request = Request::empty(self.api);
        request.set("model", self.model.clone());
        request.set("stream", Json::of(&self.is_streamed));
        request
    }

    /// The namespace of the tool that has `flat_name` in Chat, and its name there.
    pub fn member_named(&self, flat_name: &str) -> Option<(&str, &str)> {
        let tool = self.toolbox.called(flat_name)?;
        (!tool.namespace.is_empty()).then_some((&tool.namespace, &tool.name))
    }

    /// Whether the client gets a call to `flat_name` as one free text.
    pub fn is_freeform(&self, flat_name: &str) -> bool {
        let tool = self.toolbox.called(flat_name);
        tool.is_some_and(|tool| matches!(tool.kind, Kind::Freeform))
    }

    /// The flat name of the tool that the client would get a call to `name` for.
    pub fn flat_name(&self, name: &str) -> Option<String> {
        let tool = self.toolbox.called(name)?;
        Some(self.toolbox.flat_name(&tool.namespace, &tool.name))
    }

    /// The client's name and the flat one of each tool whose name Chat would not take.
    pub fn renamed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.toolbox.renamed()
    }

    /// The client's API.
    pub fn api(&self) -> Api {
        self.api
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

/// The members of a request that its response repeats, each with the API's default.
const ECHOED: [(&str, &str); 12] = [
    ("instructions", "null"),
    ("max_output_tokens", "null"),
    ("metadata", "{}"),
    ("parallel_tool_calls", "true"),
    ("previous_response_id", "null"),
    ("reasoning", "null"),
    ("store", "true"),
    ("temperature", "null"),
    ("text", r#"{"format":{"type":"text"}}"#),
    ("tool_choice", r#""auto""#),
    ("top_p", "null"),
    ("user", "null"),
];

fn echoed(request: &Request) -> Vec<(&'static str, Json)> {
    if request.api() != Api::Responses {
        return Vec::new();
    }
    let echo = |(key, default)| {
        (
            key,
            request
                .get(key)
                .map_or(Json::literal(default), Json::detached),
        )
    };
    ECHOED.map(echo).into()
}
