//! Why a request was not met, as a page for a person or as JSON for a program.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use minijinja::context;
use serde_json::json;

use super::render::render;
use crate::error::{Error, StoreError};
use crate::review;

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
    pub fn of_change(error: Error) -> Self {
        match error {
            Error::Usage(message) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, message),
            other => other.into(),
        }
    }

    /// Gives a body to a response that is a refusal. Only the guard knows who asked.
    pub fn word(mut response: Response, for_program: bool) -> Response {
        let refusal = response.extensions_mut().remove::<Self>();
        refusal.map_or(response, |refusal| refusal.worded(for_program))
    }

    pub fn worded(self, for_program: bool) -> Response {
        let Self { status, message } = self;
        if for_program {
            return (status, Json(json!({ "error": message }))).into_response();
        }
        match render("refused.html", context! { status => status.as_u16(), message => &*message }) {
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

impl From<review::ReviewError> for HttpError {
    fn from(refusal: review::ReviewError) -> Self {
        match refusal {
            review::ReviewError::Conflict(conflict) => Self::new(StatusCode::CONFLICT, conflict),
            review::ReviewError::Other(error) => Self::of_change(error),
        }
    }
}

impl From<JsonRejection> for HttpError {
    fn from(rejection: JsonRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}
