//! What an address may ask for. Pages and JSON routes share these names.

use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use clap::ValueEnum;

use super::refusal::Refusal;
use crate::RunId;
use crate::report::Filter;

/// An empty value, which is what a form sends for "any", counts as absent.
pub struct Params(HashMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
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

    pub fn required(&self, name: &str) -> Result<&str, Refusal> {
        self.text(name).ok_or_else(|| bad(name, "it is missing"))
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Refusal> {
        self.text(name).map(|text| text.parse().map_err(|cause| bad(name, cause))).transpose()
    }

    pub fn choice<T: ValueEnum>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let unknown = |_| {
            let choices = T::value_variants().iter().filter_map(T::to_possible_value);
            let names: Vec<String> = choices.map(|choice| choice.get_name().to_owned()).collect();
            bad(name, format!("it must be one of {}", names.join(", ")))
        };
        self.text(name).map(|text| T::from_str(text, true).map_err(unknown)).transpose()
    }

    pub fn run(&self) -> Result<Option<RunId>, Refusal> {
        self.parsed("run")
    }

    pub fn offset(&self) -> Result<usize, Refusal> {
        Ok(self.parsed::<u32>("offset")?.unwrap_or(0) as usize)
    }

    pub fn filter(&self) -> Result<Filter, Refusal> {
        Ok(Filter {
            status: self.choice("status")?,
            reason: self.choice("reason")?,
            cause: self.parsed("cause")?,
            host: self.text("host").map(Into::into),
            search: self.text("search").map(|text| text.trim().to_owned()),
        })
    }
}

pub fn bad(name: &str, why: impl Display) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, format!("cannot use `{name}` in this address: {why}"))
}
