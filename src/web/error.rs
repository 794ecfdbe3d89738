//! Why a request failed, as a page for a person or as JSON for a program.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use minijinja::context;
use serde_json::json;

use super::render::render;
use crate::error::{Error, StoreError};
use crate::review::ReviewError;

/// A status and a message for the client.
#[derive(Clone)]
pub struct HttpError {
    status: StatusCode,
    message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    /// For a change: a usage error then means that it is not allowed, not that nothing was found.
    pub fn from_change(error: Error) -> Self {
        match error {
            Error::Usage(message) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, message),
            other => other.into(),
        }
    }

    /// Adds the body to an error response. Only the middleware knows whether a program asked.
    pub fn add_body(mut response: Response, for_program: bool) -> Response {
        let error = response.extensions_mut().remove::<Self>();
        error.map_or(response, |error| error.render_for(for_program))
    }

    pub fn render_for(self, for_program: bool) -> Response {
        let Self { status, message } = self;
        if for_program {
            return (status, Json(json!({ "error": message }))).into_response();
        }
        match render("error.html", context! { status => status.as_u16(), message => &*message }) {
            Ok(page) => (status, Html(page)).into_response(),
            Err(_) => (status, message).into_response(),
        }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Usage(_) | Error::Store(StoreError::Absent(_)) => StatusCode::NOT_FOUND,
            Error::Store(StoreError::Conflict | StoreError::Locked(_)) => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<StoreError> for HttpError {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<ReviewError> for HttpError {
    fn from(error: ReviewError) -> Self {
        match error {
            ReviewError::Conflict(conflict) => Self::new(StatusCode::CONFLICT, conflict),
            ReviewError::Other(error) => Self::from_change(error),
        }
    }
}

impl From<JsonRejection> for HttpError {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}
