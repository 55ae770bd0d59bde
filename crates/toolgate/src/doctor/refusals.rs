//! What an upstream's failure means, and what to change.

use axum::http::StatusCode;
use toolgate_config::Provider;
use toolgate_wire::{Sent, error_message};

use super::{findings::quote, key::Key};
use crate::{probe, upstream};

pub const RAISE_CONTEXT: &str = "Give the model 32768 tokens or more: llama-server --ctx-size, vLLM --max-model-len, OLLAMA_CONTEXT_LENGTH for Ollama, or Context Length in LM Studio.";

/// Words in refusals of tools, and the server's own remedy.
const TOOLS_OFF: [(&str, &str); 5] = [
    (
        "--enable-auto-tool-choice",
        "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser.",
    ),
    ("--jinja", "Start llama-server with --jinja."),
    ("not support tool", "Use a model that takes tools."),
    ("tools is not supported", "Use a model that takes tools."),
    ("support tool use", "Use a model that takes tools."),
];

pub struct Diagnosis {
    pub topic: &'static str,
    pub what: String,
    pub remedy: String,
}

pub enum Cause {
    /// The upstream has no such route, or is no model server.
    NoRoute,
    NoModel,
    ToolsOff(&'static str),
    Other(Diagnosis),
}

pub fn unanswered(provider: &Provider, error: &upstream::Error) -> Diagnosis {
    let url = provider.base_url();
    let cause = match error {
        upstream::Error::Unreachable { cause, .. } => cause.clone(),
        other => other.to_string(),
    };
    let says = |words: &[&str]| words.iter().any(|it| cause.to_lowercase().contains(it));
    let remedy = if says(&["refused"]) {
        "Nothing listens there, or at the proxy in *_PROXY. Start the server, or correct the URL's host and port."
    } else if says(&["lookup", "resolve", "no such host", "dns"]) {
        "That host's name is not known. Correct the URL, or set HTTPS_PROXY if this network needs a proxy."
    } else if says(&["ca:false"]) {
        "Give the server the new certificate, and name its file in SSL_CERT_FILE."
    } else if says(&["certificate"]) {
        "Its certificate is not trusted. Add its issuer to the system's root certificates, or name the issuer's file in SSL_CERT_FILE."
    } else if url.starts_with("https:") && says(&["corrupt message", "handshake", "record"]) {
        "It does not speak TLS. Write http:// in place of https://."
    } else if url.starts_with("http:") && says(&["invalid http", "closed", "reset"]) {
        "It does not speak plain HTTP. Try https://, and check the port."
    } else {
        "Check the URL's host and port, that the server has started, and any firewall or *_PROXY variable."
    };
    Diagnosis {
        topic: "URL",
        what: format!("{url} cannot be reached: {cause}."),
        remedy: remedy.to_owned(),
    }
}

fn key(key: &Key, status: StatusCode, message: &str) -> Diagnosis {
    let (source, said) = (&key.source, quote(message));
    let (what, remedy) = match key.value {
        None => (
            format!("The upstream needs a key, and none was sent ({status}): {said}."),
            format!(
                "Put {source}, or name another variable with --api-key-env. To have the gateway supply it, set the provider's api_key_env."
            ),
        ),
        Some(_) => (
            format!("The upstream refused {source} ({status}): {said}."),
            "Use a key of this provider's that is valid and may use the model.".to_owned(),
        ),
    };
    Diagnosis {
        topic: "Key",
        what,
        remedy,
    }
}

pub fn classify(status: StatusCode, body: &[u8], sent: &Key) -> Cause {
    let message = error_message(body);
    let says = |words: &[&str]| words.iter().any(|it| message.to_lowercase().contains(it));
    let other = |topic, what: &str, remedy: &str| {
        let what = format!("{what} ({status}): {}.", quote(&message));
        Cause::Other(Diagnosis {
            topic,
            what,
            remedy: remedy.to_owned(),
        })
    };
    let is_overflow = matches!(
        toolgate_wire::Refusal::read(status.as_u16(), body, &Sent::default()),
        toolgate_wire::Refusal::FullContext { .. }
    );
    if let Some((_, remedy)) = TOOLS_OFF.iter().find(|(words, _)| says(&[words])) {
        return Cause::ToolsOff(remedy);
    }
    let is_page = status.is_success() && !body.trim_ascii_start().starts_with(b"{");
    match status.as_u16() {
        _ if is_page || probe::is_no_route(status, &message) => Cause::NoRoute,
        300..400 => other(
            "URL",
            "The upstream redirects",
            "Use the address that it redirects to, which is often the same with https://.",
        ),
        401 | 403 => Cause::Other(key(sent, status, &message)),
        _ if is_overflow => other(
            "Context",
            "The context is too small for even this request",
            RAISE_CONTEXT,
        ),
        402 | 429 => other(
            "Key",
            "The account is out of credit, or over a rate limit",
            "Add credit, or wait and try again.",
        ),
        _ if says(&["api key", "api_key"]) => Cause::Other(key(sent, status, &message)),
        400 | 404 | 422
            if says(&["model"])
                && says(&[
                    "not found",
                    "not exist",
                    "invalid model",
                    "unknown",
                    "not a valid",
                ]) =>
        {
            Cause::NoModel
        }
        404 => Cause::NoModel,
        500.. => other(
            "Tool call",
            "The upstream failed",
            "If it is loading the model, wait. Otherwise see its log.",
        ),
        _ => other(
            "Tool call",
            "The upstream refused the request",
            "Try another model with --model, or another API with --api.",
        ),
    }
}
