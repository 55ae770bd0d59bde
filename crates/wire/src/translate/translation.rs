//! What a translated request leaves behind for its reply.

use std::sync::Arc;

use super::{names::LeftOut, stored::Stored, toolbox::Toolbox};
use crate::{Api, Json, Request};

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
}

impl Translation {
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

    /// The size of the copy of the input that it keeps for a stored response.
    pub fn bytes_to_store(&self) -> usize {
        self.to_store.as_ref().map_or(0, Stored::size)
    }

    /// The kinds of tools and content that Chat has no place for, and that the model will not see.
    pub fn left_out(&self) -> &[String] {
        &self.left_out.0
    }
}
