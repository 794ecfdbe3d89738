//! What can go wrong with a browser and with a page.

use std::fmt::Display;

use super::installation::Missing;

/// The result of doing something on a page.
pub type Result<T, E = PageError> = std::result::Result<T, E>;

/// Why a browser did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Missing(#[from] Missing),
    #[error("the browser did not start: {0}")]
    Failed(String),
}

impl StartError {
    pub(super) fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }
}

/// Why something could not be done on a page.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PageError {
    /// The policy does not allow it.
    #[error("{0}")]
    Forbidden(String),
    /// The policy does not allow this step, so it was not begun.
    #[error("{0}")]
    Withheld(String),
    /// No connection was made, so nothing was sent.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    BadCertificate(String),
    /// A request that may change the price has not been answered.
    #[error("{0}")]
    Unsettled(String),
    #[error("{0}")]
    TimedOut(String),
    /// An element did not appear, or could not be used, in time.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Failed(String),
}

impl PageError {
    pub(super) fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }
}
