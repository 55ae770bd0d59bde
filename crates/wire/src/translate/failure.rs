//! Errors in the client's own shape. Agents compact their history only if told of a full context in
//! their provider's words, and every server has other words for it.

use serde_json::json;

use crate::{Api, Json, error_message, json::members::text};

const MAX_MESSAGE_CHARS: usize = 4000;

/// The code by which Responses clients know a full context.
const OVERFLOW_CODE: &str = "context_length_exceeded";

const OVERFLOW_WORDS: [&str; 12] = [
    "context length",
    "context_length",
    "context size",
    "context_size",
    "context window",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "maximum prompt length",
    "maximum model length",
    "maximum number of tokens allowed",
];

/// The words that come before the size of the context, and those before the size of the prompt.
const BEFORE_LIMIT: [&str; 6] = [
    "context length is",
    "context length of",
    "context length (",
    "context size (",
    "tokens allowed (",
    "tokens >",
];
const BEFORE_PROMPT: [&str; 9] = [
    "request (",
    "request has",
    "resulted in",
    "tokens (",
    "input (",
    "input length (",
    "token count (",
    "contains at least",
    "too long:",
];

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
            Untranslatable::Unsupported(_) => "unsupported_parameter",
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

/// An error from the Chat side.
#[derive(Clone, Debug)]
pub struct Failure {
    status: u16,
    code: String,
    message: String,
    is_overflow: bool,
}

impl Failure {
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
        let mut message: String = error_message(body)
            .chars()
            .take(MAX_MESSAGE_CHARS)
            .collect();
        if message.is_empty() {
            message = format!("the upstream answered {status} and gave no reason");
        }
        let said = format!("{message} {} {}", text(&code), text(&kind)).to_ascii_lowercase();
        let is_overflow = !matches!(status, 401 | 403 | 404 | 429)
            && OVERFLOW_WORDS.iter().any(|words| said.contains(words));
        let code = match (&*text(&code), status) {
            _ if is_overflow => OVERFLOW_CODE.to_owned(),
            ("", 429) => "rate_limit_exceeded".to_owned(),
            ("", 500..) => "server_error".to_owned(),
            ("", _) => "invalid_request".to_owned(),
            (own, _) => own.chars().take(128).collect(),
        };
        Failure {
            // Clients retry a 500, which cannot help.
            status: if is_overflow { 400 } else { status },
            code,
            message,
            is_overflow,
        }
    }

    /// A reply that cannot be read.
    pub(crate) fn bad_reply(message: &str) -> Failure {
        Failure {
            status: 502,
            code: "server_error".to_owned(),
            message: message.to_owned(),
            is_overflow: false,
        }
    }

    /// The HTTP status for the client.
    pub fn status(&self) -> u16 {
        self.status
    }

    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    pub(crate) fn is_overflow(&self) -> bool {
        self.is_overflow
    }

    /// Of a full context, whether it is only the room asked for the reply that does not fit.
    pub(crate) fn prompt_fits(&self) -> Option<bool> {
        let fits = self.sizes().is_some_and(|(prompt, limit)| prompt < limit);
        self.is_overflow.then_some(fits)
    }

    /// The sizes of the prompt and of the context, if the message gives both.
    fn sizes(&self) -> Option<(u64, u64)> {
        let said = self.message.to_ascii_lowercase();
        let number_after = |words: &&str| {
            let rest = said.split_once(words)?.1.trim_start();
            rest.split(|it: char| !it.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        let prompt = BEFORE_PROMPT.iter().find_map(number_after)?;
        Some((prompt, BEFORE_LIMIT.iter().find_map(number_after)?))
    }

    /// The error body in `api`.
    pub fn body(&self, api: Api) -> Json {
        if !self.is_overflow || api != Api::Messages {
            return api.error_body(self.status, &self.code, &self.message);
        }
        // Claude Code reads the two numbers to decide how much to drop.
        let message = match self.sizes().filter(|(prompt, limit)| prompt > limit) {
            Some((prompt, limit)) => {
                format!("prompt is too long: {prompt} tokens > {limit} maximum")
            }
            None => format!("prompt is too long: {}", self.message),
        };
        api.error_body(self.status, &self.code, &message)
    }
}
