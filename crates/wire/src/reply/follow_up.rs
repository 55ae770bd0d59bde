//! What a request must carry over from a round of its own, or change after a refusal.

use super::Round;
use crate::{Api, Json, Request};

const UNVALIDATED: &str = "disable_tool_validation";

impl Request {
    /// Makes this the request that follows `round`: code runs on in the same container.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn allow_unlisted_calls(&mut self) {
        self.set(UNVALIDATED, Json::of(&true));
    }

    /// Whether the provider keeps the tools, and the requests that continue this one carry none.
    #[doc(hidden)]
    pub fn is_in_thread(&self) -> bool {
        self.api() == Api::Messages && self.get("thread").is_some()
    }
}
