//! `--log-format json`: one object a line, with the IDs of its run and item.

use std::fmt;
use std::io::Write;

use serde_json::{Map, Value as Json};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

use crate::credentials::without_url_passwords;
use crate::time::Timestamp;

/// Writes each log event to standard error as JSON.
pub struct JsonLog;

#[derive(Default)]
struct Fields(Map<String, Json>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLog {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields::stamped(*event.metadata().level());
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(fields) = span.extensions().get::<Fields>() {
                line.0.extend(fields.0.clone());
            }
        }
        event.record(&mut line);
        line.write();
    }
}

/// Logs a line that the text format would print as it is.
pub fn note(text: &str) {
    let (level, message) =
        text.strip_prefix("error: ").map_or((Level::INFO, text), |it| (Level::ERROR, it));
    let mut line = Fields::stamped(level);
    line.set("message", message);
    line.write();
}

impl Fields {
    fn stamped(level: Level) -> Self {
        let mut fields = Self::default();
        fields.set("time", Timestamp::now().to_string());
        fields.set("level", level.as_str().to_lowercase());
        fields
    }

    fn set(&mut self, name: &str, value: impl Into<Json>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// A log that cannot be written must not stop a run.
    fn write(self) {
        let line = without_url_passwords(&format!("{}\n", Json::Object(self.0)));
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    /// A field named `json.NAME` holds JSON, and goes in as that.
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name().strip_prefix("json.") {
            Some(name) => self.set(name, serde_json::from_str::<Json>(value).unwrap_or_default()),
            None => self.set(field.name(), value),
        }
    }
}
