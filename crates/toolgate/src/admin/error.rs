//! The admin API's errors: a code and a message, and where the fault is if that is known.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use serde_json::json;
use toolgate_config::{Origin, Problems};

#[derive(Serialize)]
pub(super) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    code: &'static str,
    message: String,
    #[serde(flatten)]
    position: Option<Position>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<KeyProblem>,
}

/// Both count from 1, and the column is in characters.
#[derive(Serialize)]
struct Position {
    line: usize,
    column: usize,
}

#[derive(Serialize)]
struct KeyProblem {
    path: String,
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> ApiError {
        ApiError {
            status,
            code,
            message: message.into(),
            position: None,
            problems: Vec::new(),
        }
    }

    pub fn bad_request(message: impl Into<String>) -> ApiError {
        ApiError::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn internal(message: String) -> ApiError {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", message)
    }

    /// `error` came from parsing `text`, which the message calls `what`.
    pub fn bad_json(what: &str, text: &str, error: &serde_json::Error) -> ApiError {
        // The parser counts bytes, and an editor characters.
        let (line, bytes) = (error.line().max(1), error.column());
        let characters = text
            .split('\n')
            .nth(line - 1)
            .unwrap_or_default()
            .char_indices();
        let column = characters
            .take_while(|(offset, _)| *offset < bytes)
            .count()
            .max(1);
        let cause = error.to_string();
        let cause = cause
            .rsplit_once(" at line ")
            .map_or(cause.as_str(), |(cause, _)| cause);
        let fault = if error.is_data() {
            "has the wrong shape"
        } else {
            "is not valid JSON"
        };
        let message = format!("{what} {fault} at line {line}, column {column}: {cause}");
        let position = Some(Position { line, column });
        ApiError {
            position,
            ..ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", message)
        }
    }
}

impl From<Problems> for ApiError {
    fn from(problems: Problems) -> ApiError {
        // A problem with a place is in a file or a variable, not in what was just sent.
        let own = problems
            .list()
            .iter()
            .filter(|problem| problem.origin == Origin::Unplaced);
        ApiError {
            problems: own
                .map(|it| KeyProblem {
                    path: it.path.clone(),
                    message: it.message.clone(),
                })
                .collect(),
            ..ApiError::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "invalid_settings",
                problems.to_string(),
            )
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({"error": self}))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
