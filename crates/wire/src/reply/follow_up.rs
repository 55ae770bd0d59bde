//! What a request must carry over from a round of its own, or change after a refusal.

use super::round::Round;
use crate::{Api, Json, Request};

impl Request {
    /// Makes this the request that follows `round`: code runs on in the same container.
    pub fn follow(&mut self, round: &Round) {
        let Some(id) = round.container.as_ref().and_then(|it| it.get("id")) else {
            return;
        };
        // An object also lists the skills to load.
        let container = match self.get("container") {
            Some(settings) if settings.is_object() => settings.with("id", id),
            _ => id,
        };
        self.set("container", container);
    }

    /// Tells Groq to let the model call tools that are not in `tools`.
    pub fn allow_unlisted_calls(&mut self) {
        self.set("disable_tool_validation", Json::of(&true));
    }

    /// Takes the thinking blocks out of a Messages history.
    pub(crate) fn leave_out_thinking(&mut self) {
        let is_thinking = |it: &Json| it.has_type("thinking") || it.has_type("redacted_thinking");
        let mut messages = Vec::new();
        for message in self.get("messages").into_iter().flat_map(Json::items) {
            let content = message.get("content").unwrap_or(Json::NULL);
            let (thinking, rest): (Vec<Json>, Vec<Json>) = content.items().partition(is_thinking);
            if thinking.is_empty() {
                messages.push(message);
            } else if !rest.is_empty() {
                messages.push(message.with("content", Json::array(&rest)));
            }
        }
        self.set("messages", Json::array(&messages));
    }

    /// Whether the provider keeps the tools, and the requests that continue this one carry none.
    pub fn is_in_thread(&self) -> bool {
        self.api() == Api::Messages && self.get("thread").is_some()
    }
}
