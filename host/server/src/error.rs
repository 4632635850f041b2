//! Why a request is refused.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use heddle_scenario::Diagnostic;

use crate::api::{Preview, Refusal};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Refusal`], and its status.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Error {
    pub(crate) status: StatusCode,
    pub(crate) code: &'static str,
    pub(crate) message: String,
    pub(crate) preview: Option<Box<Preview>>,
}

impl Error {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        // A diagnostic is one line of bounded length, whatever input it quotes.
        Self { status, code, message: Diagnostic::new(message.to_string()).message, preview: None }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub(crate) fn unauthorized(message: impl ToString) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub(crate) fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub(crate) fn missing(kind: &str, name: &str) -> Self {
        Self::not_found(format!("there is no {kind} `{name}`"))
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", message)
    }

    pub(crate) fn conflict(message: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, "conflict", message)
    }

    pub(crate) fn over_limit(message: impl ToString) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "limit", message)
    }

    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }

    pub(crate) fn storage(cause: impl std::fmt::Display) -> Self {
        let message = format!("the data folder cannot be used: {cause}");
        Self::new(StatusCode::INSUFFICIENT_STORAGE, "storage", message)
    }

    pub(crate) fn adding(self, remark: impl std::fmt::Display) -> Self {
        Self { message: Diagnostic::new(format!("{}; {remark}", self.message)).message, ..self }
    }

    /// Says what the error is about.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self {
            message: heddle_scenario::printable(&format!("{subject}: {}", self.message)),
            ..self
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::invalid(diagnostic)
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self::new(error)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::storage(error)
    }
}

impl From<heddle_core::Error> for Error {
    fn from(error: heddle_core::Error) -> Self {
        match error {
            heddle_core::Error::InUse(_) => Self::conflict(error),
            heddle_core::Error::QueueStopped(_) => {
                Self::new(StatusCode::CONFLICT, "queue-stopped", error)
            }
            heddle_core::Error::UserNotAllowed(_) => {
                Self::new(StatusCode::FORBIDDEN, "user-not-allowed", error)
            }
            _ => Self::invalid(error),
        }
    }
}

impl From<heddle_attest::Error> for Error {
    fn from(error: heddle_attest::Error) -> Self {
        use heddle_attest::Error::{Busy, Conflict, NotEnrolled, Random};
        let status = match error {
            Busy | Random(_) => StatusCode::SERVICE_UNAVAILABLE,
            Conflict(_) | NotEnrolled => StatusCode::CONFLICT,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error.code(), error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((header::RETRY_AFTER, "1"))
            }
            _ => None,
        };
        let Self { status, code, message, preview } = self;
        let mut response =
            (status, Json(Refusal { code: code.into(), message, preview })).into_response();
        response
            .headers_mut()
            .extend(advice.map(|(name, it)| (name, HeaderValue::from_static(it))));
        // A server that is short of anything keeps no connection for a client that it turns away.
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }
}
