//! The three APIs, and the shape that each gives to errors.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Json;

/// An API that carries tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Api {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Api {
    /// Every API.
    pub const ALL: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];

    /// The name used in logs and metrics.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The body of an error that goes with the HTTP `status`.
    pub fn error_body(self, status: u16, code: &str, message: &str) -> Json {
        let kind = match (self, status) {
            (_, 401) => "authentication_error",
            (_, 429) => "rate_limit_error",
            (Api::Messages, 403) => "permission_error",
            (Api::Messages, 404) => "not_found_error",
            (Api::Messages, 413) => "request_too_large",
            (Api::Messages, 503 | 529) => "overloaded_error",
            (Api::Messages, 504) => "timeout_error",
            (Api::Messages, 500..) => "api_error",
            (_, 500..) => "server_error",
            _ => "invalid_request_error",
        };
        Json::of(&match self {
            Api::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
            _ => json!({"error": {"message": message, "type": kind, "param": null, "code": code}}),
        })
    }
}

/// The message of an upstream's error body, in any of the shapes that servers use; else the body
/// itself.
pub fn error_message(body: &[u8]) -> String {
    let json = Json::unchecked(bytes::Bytes::copy_from_slice(body));
    let json = json.items().next().unwrap_or_else(|| json.clone());
    let error = json
        .get("error")
        .or_else(|| json.get("detail"))
        .unwrap_or(json);
    error
        .string("message")
        .or_else(|| error.as_str().map(Into::into))
        .unwrap_or_else(|| error.text().into_owned())
}
