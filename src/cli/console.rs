//! Results to standard output, and everything else to standard error.

use std::fmt;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::ProgressBar;
use serde::Serialize;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};

use super::args::Format;
use super::exit::{CliError, CliResult, Exit};
use super::json_log::{self, JsonLog};
use crate::credentials::without_url_passwords;

/// Hidden until a run on a terminal shows it. Notes are printed around it.
pub static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

static LOGS_JSON: AtomicBool = AtomicBool::new(false);

pub fn install_logger(quiet: bool, format: Format) {
    let json = format == Format::Json;
    LOGS_JSON.store(json, Ordering::Relaxed);
    let usual = if json { Level::DEBUG } else { Level::INFO };
    let level = if quiet { Level::WARN } else { usual };
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let layer = if json { JsonLog.boxed() } else { TextLog.boxed() };
    let subscriber = tracing_subscriber::registry().with(layer.with_filter(ours));
    let _ = tracing::subscriber::set_global_default(subscriber);
}

pub fn logs_json() -> bool {
    LOGS_JSON.load(Ordering::Relaxed)
}

struct TextLog;

impl<S: Subscriber> Layer<S> for TextLog {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let prefix = if *event.metadata().level() <= Level::WARN { "warning: " } else { "" };
        event.record(&mut |_: &tracing::field::Field, message: &dyn fmt::Debug| {
            note(&format!("{prefix}{message:?}"))
        });
    }
}

/// A log that cannot be written must not stop a run.
pub fn note(text: &str) {
    if logs_json() {
        return json_log::note(text);
    }
    let line = format!("{}\n", strip_control_chars(text));
    let _ = BAR.suspend(|| io::stderr().write_all(line.as_bytes()));
}

pub fn print_error(failure: &CliError) -> Exit {
    note(&format!("error: {}", failure.error));
    if let Some(advice) = &failure.advice {
        note(advice);
    }
    failure.exit()
}

pub fn print(text: &str) -> CliResult {
    print_bytes(format!("{}\n", strip_control_chars(text.trim_end())).as_bytes())
}

pub fn print_json(value: &impl Serialize) -> CliResult {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::other)?;
    print_bytes((json + "\n").as_bytes())
}

/// Prints a result in the format that was asked for.
pub fn answer<T: Serialize>(
    format: Format,
    value: &T,
    as_text: impl Fn(&T) -> String,
) -> CliResult {
    match format {
        Format::Json => print_json(value),
        Format::Text => print(&as_text(value)),
    }
}

pub fn print_bytes(bytes: &[u8]) -> CliResult {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(Exit::Success),
    }
}

/// Text from a page or a cell must not be able to control the terminal, or show a URL's password.
pub fn strip_control_chars(text: &str) -> String {
    without_url_passwords(text)
        .replace("\r\n", "\n")
        .replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}
