//! The embedded templates and assets. A template escapes every value that it is given.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use minijinja::value::{Kwargs, Value};
use minijinja::{Environment, escape_formatter};

use rust_decimal::Decimal;

use crate::error::Error;
use crate::text::shorten;
use crate::time;

macro_rules! embed {
    ($folder:literal: $($name:literal),*) => { [$(($name, include_str!(concat!($folder, $name)))),*] };
}

const TEMPLATES: &[(&str, &str)] = &embed!("templates/":
    "base.html", "case.html", "changes.html", "compare.html", "prices.html", "error.html", "evidence.html", "failures.html",
    "item.html", "items.html", "lessons.html", "overview.html", "parts.html", "product.html",
    "report.html", "review.html", "runs.html", "spot-check.html", "words.html"
);

const ASSETS: &[(&str, &str)] = &embed!("assets/":
    "app.css", "app.js", "case.js", "icon.svg", "page.js", "session.js", "style.css", "teach.js",
    "undo.js"
);

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_loader(|name| {
        let found = TEMPLATES.iter().chain(ASSETS).find(|(known, _)| *known == name);
        Ok(found.map(|(_, source)| *source))
    });
    environment.set_formatter(|out, state, value| {
        escape_formatter(out, state, if value.is_none() { &Value::UNDEFINED } else { value })
    });
    environment.add_function("link", link);
    environment.add_filter("local", |time: Option<&str>| time::local(time.unwrap_or_default()));
    environment.add_filter("field", |fields: &Value, name: &str| fields.get_attr(name));
    environment.add_filter("figures", figures);
    environment.add_filter("shell_word", |word: &str| {
        shlex::try_quote(word).unwrap_or_default().into_owned()
    });
    environment.add_filter("signed", signed);
    environment.add_filter("cell", cell);
    environment.add_filter("grouped", grouped);
    environment.add_filter("sentence", sentence);
    environment
});

pub fn render(template: &str, context: Value) -> Result<String, Error> {
    let page = ENVIRONMENT.get_template(template).and_then(|template| template.render(context));
    page.map_err(Error::failed)
}

pub fn assets<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ASSETS.iter().fold(Router::new(), |routes, &(name, source)| {
        let kind = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            _ => "image/svg+xml",
        };
        routes.route(&format!("/assets/{name}"), get(([(header::CONTENT_TYPE, kind)], source)))
    })
}

/// A path with a query, without the values that are absent.
fn link(path: &str, query: Kwargs) -> Result<String, minijinja::Error> {
    let mut pairs = url::form_urlencoded::Serializer::new(String::new());
    for name in query.args() {
        let value = query.get::<Option<Value>>(name)?.filter(Value::is_true);
        pairs.extend_pairs(value.map(|value| (name, value.to_string())));
    }
    let pairs = pairs.finish();
    Ok(if pairs.is_empty() { path.to_owned() } else { format!("{path}?{pairs}") })
}

/// A value as an export has it, cut to a length if one is given.
fn cell(value: &Value, max_chars: Option<usize>) -> String {
    let text = match value.as_str() {
        Some(text) => text.to_owned(),
        None if value.is_none() || value.is_undefined() => String::new(),
        None => serde_json::to_string(value).unwrap_or_default(),
    };
    shorten(&text, max_chars.unwrap_or(usize::MAX))
}

/// Whether some of the values are numbers, and the rest are empty.
fn figures(values: Vec<Value>) -> bool {
    let mut filled =
        values.iter().map(|value| cell(value, None)).filter(|text| !text.is_empty()).peekable();
    filled.peek().is_some()
        && filled.all(|text| text.replacen(',', ".", 1).parse::<Decimal>().is_ok())
}

/// An exact number's text with its sign, such as `+1.50`.
fn signed(number: &str) -> String {
    match number.strip_prefix('-') {
        Some(digits) => format!("−{digits}"),
        None if number.chars().all(|c| matches!(c, '0' | '.')) => number.to_owned(),
        None => format!("+{number}"),
    }
}

/// Such as `100,000`.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// A message with a capital at its start, unless it starts with a name such as a key.
fn sentence(text: &str) -> String {
    let starts_with_word =
        text.split(' ').next().is_some_and(|it| it.chars().all(char::is_alphabetic));
    let mut letters = text.chars();
    match letters.next() {
        Some(first) if starts_with_word => first.to_uppercase().chain(letters).collect(),
        _ => text.to_owned(),
    }
}
