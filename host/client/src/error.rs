use serde_json::Value;

/// Why a request, an agent or a sync has failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server has said no.
    #[error("{}", .body["message"].as_str().unwrap_or_default())]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        status: u16,
        /// With a `code` and a `message`.
        body: Value,
    },
    /// There is no answer, or none that a Heddle server would give.
    #[error("{0}")]
    Unreachable(String),
    /// Something on this machine is wrong, such as an option or a file.
    #[error("{0}")]
    Local(String),
}

impl Error {
    /// The server's stable name for a refusal.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Refused { body, .. } => body["code"].as_str(),
            _ => None,
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Refused { status: 408 | 429 | 500.., .. })
    }
}

impl From<heddle_attest::Error> for Error {
    fn from(error: heddle_attest::Error) -> Self {
        Self::Local(error.to_string())
    }
}
