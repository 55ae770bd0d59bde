//! Recognises the refusals that our own changes can cause, and has a remedy for each.

use axum::http::StatusCode;
use toolgate_wire::{Api, error_message};

use super::Exchange;
use crate::telemetry::Retry;

const TOOL_WORDS: [&str; 9] = [
    "tool",
    "function",
    "schema",
    "parameters",
    "properties",
    "$ref",
    "$defs",
    "grammar",
    "defer_loading",
];

/// A prompt that is too long is often described with the share of its functions, and the originals are longer still.
const LENGTH_WORDS: [&str; 5] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "too long",
];

/// A call and its result that do not pair up. The originals are worth a try, but no level causes or cures it.
const PAIRING_WORDS: [&str; 5] = [
    "tool_call_id",
    "tool_use_id",
    "tool_result",
    "call_id",
    "role 'tool'",
];

fn lowered(body: &[u8]) -> String {
    String::from_utf8_lossy(body.get(..8 << 10).unwrap_or(body)).to_ascii_lowercase()
}

/// Whether a refusal speaks against the level.
pub(super) fn is_about_definitions(status: StatusCode, body: &[u8]) -> bool {
    let text = lowered(body);
    is_about_tools(status, body) && !PAIRING_WORDS.iter().any(|word| text.contains(word))
}

/// Whether a reply is a 400 about tools, or the 422 that some servers give instead.
fn is_about_tools(status: StatusCode, body: &[u8]) -> bool {
    let text = lowered(body);
    let is_about_length =
        LENGTH_WORDS.iter().any(|word| text.contains(word)) && !text.contains("above_max_length");
    matches!(status.as_u16(), 400 | 422)
        && TOOL_WORDS.iter().any(|word| text.contains(word))
        && !is_about_length
}

fn is_about_binding(status: StatusCode, body: &[u8]) -> bool {
    let message = error_message(body).to_ascii_lowercase();
    let names_binding = ["signature", "bound", "prefix"]
        .iter()
        .any(|word| message.contains(word));
    status == StatusCode::BAD_REQUEST && message.contains("thinking") && names_binding
}

impl Exchange {
    /// Changes the plan so that the upstream may accept it, if there is a remedy that has not been tried.
    pub(super) fn find_remedy(&mut self, status: StatusCode, body: &[u8]) -> bool {
        if !status.is_client_error() || self.plan.request.tools().is_none() {
            return false;
        }
        let retry = if self.plan.request.api() == Api::Messages && is_about_binding(status, body) {
            (!std::mem::replace(&mut self.plan.conversation.drops_reasoning, true))
                .then_some(Retry::UnboundReasoning)
        } else {
            let sent = self
                .record
                .tools
                .as_ref()
                .filter(|_| is_about_tools(status, body))
                .map(|(_, tally)| tally.clone());
            sent.filter(|sent| self.plan.use_originals(sent))
                .map(|_| Retry::OriginalTools)
        };
        let Some(retry) = retry else { return false };
        if retry == Retry::OriginalTools && is_about_definitions(status, body) {
            self.give_feedback(true);
        }
        tracing::warn!(
            id = self.record.id,
            remedy = retry.as_str(),
            "the upstream refused the request; trying once more"
        );
        self.record.retries.push(retry);
        self.is_unsaved = true;
        true
    }
}
