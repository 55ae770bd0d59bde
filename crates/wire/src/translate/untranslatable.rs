//! Why a request cannot be translated, in the client's own shape.

use serde_json::json;

use crate::{Api, Json};

/// Why a request cannot be put to a Chat upstream.
#[derive(Debug, thiserror::Error)]
pub enum Untranslatable {
    /// It is not a request of its API.
    #[error("{0}")]
    Invalid(String),
    /// It needs something that only its API's own provider has.
    #[error("`{0}` cannot be used here, because the upstream serves only Chat Completions")]
    Unsupported(&'static str),
    /// It demands a call that cannot be made.
    #[error(
        "tool_choice demands {0}, but the request has no such tool that a Chat Completions \
         upstream can call"
    )]
    Choice(String),
    /// Its only tools are of this kind, or others that a provider runs itself.
    #[error(
        "the tool `{0}` cannot be used here: only its API's own provider can run it, and the \
         request has no other tool. Nothing was searched or run."
    )]
    Hosted(String),
    /// It continues something that is not stored.
    #[error(
        "{0:.80} was not found: it was not stored, has expired, was made before a restart or by \
         another replica, or is further back than server.max_body_size. Send the whole \
         conversation in `input`."
    )]
    NotFound(String),
}

impl Untranslatable {
    /// The code by which programs tell it from others.
    pub fn code(&self) -> &'static str {
        match self {
            Untranslatable::Invalid(_) | Untranslatable::Choice(_) => "invalid_request",
            Untranslatable::Unsupported(_) | Untranslatable::Hosted(_) => "unsupported_parameter",
            Untranslatable::NotFound(_) => "previous_response_not_found",
        }
    }

    /// The body of the 400.
    pub fn body(&self, api: Api) -> Json {
        let body = api.error_body(400, self.code(), &self.to_string());
        if !matches!(self, Untranslatable::Unsupported("thread")) {
            return body;
        }
        // At this code, Anthropic's clients send the whole conversation instead.
        let details = json!({"error_code": "thread_unsupported_request", "unsupported": []});
        let error = body.get("error").unwrap_or(Json::NULL);
        body.with("error", error.with("details", Json::of(&details)))
    }
}
