//! The ways in which an upstream fails to give a reply.

use std::{error::Error as _, time::Duration};

use axum::http::StatusCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("provider {provider:?} at {address} could not be reached: {cause}")]
    Unreachable {
        provider: String,
        address: String,
        cause: String,
    },
    #[error(
        "the upstream sent nothing for {}, which is the provider's {key}",
        humantime::format_duration(*.after)
    )]
    Timeout { key: &'static str, after: Duration },
    #[error("the upstream's reply is larger than server.max_body_size ({0} bytes)")]
    TooLarge(usize),
    #[error(
        "the gateway is at its limit server.max_bytes_in_flight, and has no room for the reply; \
         try again shortly"
    )]
    NoRoom,
    #[error("{0}")]
    BadReply(String),
}

impl Error {
    /// The status that the client gets, and the code by which programs tell errors apart.
    pub fn classify(&self) -> (StatusCode, &'static str) {
        match self {
            Error::Unreachable { .. } => (StatusCode::BAD_GATEWAY, "upstream_unreachable"),
            Error::Timeout { .. } => (StatusCode::GATEWAY_TIMEOUT, "upstream_timeout"),
            Error::NoRoom => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Error::TooLarge(_) | Error::BadReply(_) => (StatusCode::BAD_GATEWAY, "upstream_error"),
        }
    }
}

/// The innermost cause of an error, which is the one that tells a user what to fix.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    anyhow::Chain::new(error)
        .last()
        .unwrap_or(error)
        .to_string()
}

/// Why a request got no reply, in a user's words where the library's are not.
pub(super) fn why_unanswered(error: &reqwest::Error, connect_timeout: Duration) -> String {
    let cause = root_cause(error);
    if error.is_connect() && error.is_timeout() {
        let limit = humantime::format_duration(connect_timeout);
        format!("no connection within its connect_timeout ({limit})")
    } else if cause.contains("CaUsedAsEndEntity") {
        "its self-signed certificate is marked as an authority's, which a server may not present. \
         Make it again with `-addext basicConstraints=critical,CA:FALSE`"
            .to_owned()
    } else if error.source().is_none() {
        // reqwest's own words have the URL, which may hold a key.
        "the request could not be made".to_owned()
    } else {
        cause
    }
}
