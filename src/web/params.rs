//! Query parameters. Pages and JSON routes share these names.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use strum::VariantArray;

use super::error::HttpError;
use crate::report::{ChangeQuery, ComparisonQuery, Filter};
use crate::store::RunId;
use crate::task::parse_duration;

/// A request's query. An empty value, which a form sends for "any", counts as absent.
pub struct Params(HashMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, HttpError> {
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let given = pairs.into_owned().filter(|(name, value)| !value.is_empty() && name != "token");
        Ok(Self(given.collect()))
    }
}

impl Params {
    pub fn all(&self) -> &HashMap<String, String> {
        &self.0
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Result<&str, HttpError> {
        self.text(name).ok_or_else(|| bad(name, "it is missing"))
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, HttpError> {
        self.text(name).map(|text| text.parse().map_err(|cause| bad(name, cause))).transpose()
    }

    pub fn choice<T: FromStr + Display + VariantArray>(
        &self,
        name: &str,
    ) -> Result<Option<T>, HttpError> {
        let unknown = |_| {
            let names: Vec<String> = T::VARIANTS.iter().map(T::to_string).collect();
            bad(name, format!("it must be one of {}", names.join(", ")))
        };
        self.text(name).map(|text| text.parse().map_err(unknown)).transpose()
    }

    pub fn run(&self) -> Result<Option<RunId>, HttpError> {
        self.parsed("run")
    }

    pub fn offset(&self) -> Result<usize, HttpError> {
        Ok(self.parsed::<u32>("offset")?.unwrap_or(0) as usize)
    }

    pub fn changes(&self, limit: Option<usize>) -> Result<ChangeQuery, HttpError> {
        Ok(ChangeQuery {
            from: self.parsed("from")?,
            items: self.filter()?,
            direction: self.choice("direction")?,
            min_percent: self.parsed("min_percent")?,
            offset: self.offset()?,
            limit,
        })
    }

    pub fn comparison(&self, limit: Option<usize>) -> Result<ComparisonQuery, HttpError> {
        let max_age = self.text("max_age").map(parse_duration).transpose();
        Ok(ComparisonQuery {
            brief: false,
            only: self.choice("only")?,
            search: self.text("search").map(Into::into),
            max_age: max_age.map_err(|cause| bad("max_age", cause))?,
            by_gap: true,
            offset: self.offset()?,
            limit,
        })
    }

    pub fn filter(&self) -> Result<Filter, HttpError> {
        Ok(Filter {
            status: self.choice("status")?,
            reason: self.choice("reason")?,
            cause: self.parsed("cause")?,
            host: self.text("host").map(Into::into),
            shop: self.text("shop").map(Into::into),
            search: self.text("search").map(|text| text.trim().to_owned()),
        })
    }
}

pub fn bad(name: &str, why: impl Display) -> HttpError {
    HttpError::new(StatusCode::BAD_REQUEST, format!("cannot use `{name}` in this address: {why}"))
}
