//! The errors that the gateway gives itself, and the one place where they get a status and a body.

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use toolgate_wire::{Api, Json};

use crate::{pipeline::Unreadable, runtime::OverLimit, upstream};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API key is missing or is not one of this gateway's server.api_keys")]
    Unauthorized,
    #[error(
        "a web page may not spend this gateway's provider keys; \
         set server.api_keys, and give the page one"
    )]
    WebPage,
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("{0}")]
    BadRequest(String),
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
    #[error("the request body did not arrive within server.read_timeout")]
    SlowClient,
    #[error("the content encoding {0:?} is not supported; use gzip, deflate or zstd")]
    UnknownEncoding(String),
    #[error("{0}")]
    NotFound(String),
    #[error("this route takes only {0}")]
    WrongMethod(&'static str),
    #[error(transparent)]
    Upstream(#[from] upstream::Error),
    #[error("the gateway failed on this request, which is a bug; its log says where")]
    Panicked,
}

impl Error {
    /// The status, and the code by which programs tell errors apart.
    pub fn classify(&self) -> (StatusCode, &'static str) {
        match self {
            Error::Unauthorized => (StatusCode::UNAUTHORIZED, "invalid_api_key"),
            Error::WebPage => (StatusCode::FORBIDDEN, "origin_not_allowed"),
            Error::Unreadable(Unreadable::BadJson(_)) => (StatusCode::BAD_REQUEST, "invalid_json"),
            Error::Unreadable(Unreadable::Untranslatable(why)) => {
                (StatusCode::BAD_REQUEST, why.code())
            }
            Error::BadRequest(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            Error::OverLimit(OverLimit::TooLarge { .. } | OverLimit::TooHeavy(_))
            | Error::Unreadable(Unreadable::TooMany { .. }) => {
                (StatusCode::PAYLOAD_TOO_LARGE, "request_too_large")
            }
            Error::SlowClient => (StatusCode::REQUEST_TIMEOUT, "request_timeout"),
            Error::UnknownEncoding(_) => {
                (StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_encoding")
            }
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not_found"),
            Error::WrongMethod(_) => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed"),
            Error::OverLimit(OverLimit::Busy(_)) => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Error::Upstream(error) => error.classify(),
            Error::Panicked => (StatusCode::INTERNAL_SERVER_ERROR, "internal_error"),
        }
    }

    pub fn body(&self, api: Api) -> Json {
        if let Error::Unreadable(Unreadable::Untranslatable(why)) = self {
            return why.body(api);
        }
        let (status, code) = self.classify();
        api.error_body(status.as_u16(), code, &self.to_string())
    }

    pub fn response(&self, api: Api) -> Response {
        let mut response = json_response(self.classify().0, self.body(api).bytes().clone());
        if response.status() == StatusCode::SERVICE_UNAVAILABLE {
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

pub fn json_response(status: StatusCode, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    response
}
