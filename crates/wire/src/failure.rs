//! An error as a client is told of it. Agents compact their history only if told of a full context
//! in their provider's words, and every server has other words for it.

use crate::{Api, Json, Refusal, Sent, error_message, json::members::text};

const MAX_MESSAGE_CHARS: usize = 4000;

/// The code by which OpenAI's clients know a full context.
const FULL_CONTEXT_CODE: &str = "context_length_exceeded";

/// An error that can be given in any API's shape.
#[derive(Clone, Debug)]
pub struct Failure {
    status: u16,
    code: String,
    message: String,
    refusal: Refusal,
}

impl Failure {
    /// An error of the gateway's own.
    pub fn new(status: u16, code: &str, message: &str) -> Failure {
        Failure {
            status,
            code: code.to_owned(),
            message: message.to_owned(),
            refusal: Refusal::Unrelated,
        }
    }

    /// Reads an error body or event. One that came under a good status may name a truer one.
    pub fn read(status: u16, body: &[u8]) -> Failure {
        let whole = Json::unchecked(bytes::Bytes::copy_from_slice(body));
        let [code, kind] = whole.get("error").unwrap_or(whole).pick(["code", "type"]);
        let named = code.as_ref().and_then(Json::as_u64);
        let named = named.and_then(|it| u16::try_from(it).ok());
        let status = match status {
            400.. => status,
            _ if text(&code) == "rate_limit_exceeded" || text(&kind) == "rate_limit_error" => 429,
            _ => named.filter(|it| (400..600).contains(it)).unwrap_or(502),
        };
        let mut message = String::from_iter(error_message(body).chars().take(MAX_MESSAGE_CHARS));
        if message.is_empty() {
            message = format!("the upstream answered {status} and gave no reason");
        }
        let refusal = Refusal::read(status, body, &Sent::default());
        let (status, code) = match (&*text(&code), status) {
            // Clients retry a 500, which cannot help.
            _ if matches!(refusal, Refusal::FullContext { .. }) => (400, FULL_CONTEXT_CODE.into()),
            ("", 429) => (status, "rate_limit_exceeded".to_owned()),
            ("", 500..) => (status, "server_error".to_owned()),
            ("", _) => (status, "invalid_request".to_owned()),
            (own, _) => (status, own.chars().take(128).collect()),
        };
        Failure {
            status,
            code,
            message,
            refusal,
        }
    }

    /// A reply that cannot be given to the client.
    pub(crate) fn bad_reply(message: &str) -> Failure {
        Failure::new(502, "upstream_error", message)
    }

    /// A stream that stopped without an ending.
    pub(crate) fn cut() -> Failure {
        Failure::bad_reply("the upstream's reply ended early")
    }

    /// A reply that ran into the end of the context.
    pub(crate) fn full_context() -> Failure {
        let message = "the context window filled up before the reply was finished";
        Failure {
            refusal: Refusal::FullContext {
                prompt: None,
                limit: None,
            },
            ..Failure::new(400, FULL_CONTEXT_CODE, message)
        }
    }

    /// A prompt of so many tokens that does not fit the `limit`, in words that every agent knows.
    pub fn too_long(prompt: u64, limit: u64) -> Failure {
        let prompt = prompt.max(limit.saturating_add(1));
        let message = format!("prompt is too long: {prompt} tokens > {limit} maximum");
        Failure {
            refusal: Refusal::FullContext {
                prompt: Some(prompt),
                limit: Some(limit),
            },
            ..Failure::new(400, FULL_CONTEXT_CODE, &message)
        }
    }

    /// The HTTP status for the client.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// What it is about, as far as the error alone tells.
    pub fn refusal(&self) -> &Refusal {
        &self.refusal
    }

    /// The error body in `api`.
    pub fn body(&self, api: Api) -> Json {
        let message = match (api, &self.refusal) {
            // Claude Code reads the two numbers to decide how much to drop.
            (
                Api::Messages,
                Refusal::FullContext {
                    prompt: Some(prompt),
                    limit: Some(limit),
                },
            ) if prompt > limit => format!("prompt is too long: {prompt} tokens > {limit} maximum"),
            (Api::Messages, Refusal::FullContext { .. }) => {
                format!("prompt is too long: {}", self.message)
            }
            _ => self.message.clone(),
        };
        api.error_body(self.status, &self.code, &message)
    }

    /// The `error` member of that body.
    pub(crate) fn error(&self, api: Api) -> Json {
        self.body(api).get("error").unwrap_or(Json::NULL)
    }
}
