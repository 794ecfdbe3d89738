//! The commands that only read a store.

use std::io::IsTerminal;
use std::path::Path;

use super::args::{Format, Global, ReportFormat};
use super::exit::{CliError, Exit};
use super::{console, render};
use crate::engine::Status;
use crate::error::{Error, StoreError};
use crate::report::{self, Filter};
use crate::store::{RunId, Store};
use crate::tables;

type Answer = Result<Exit, CliError>;

fn open(global: &Global) -> Result<Store, StoreError> {
    Store::open_for_reading(&global.store)
}

/// `-` means standard output.
fn file(output: Option<&Path>) -> Option<&Path> {
    output.filter(|path| *path != Path::new("-"))
}

pub fn runs(global: &Global, format: Format) -> Answer {
    let runs = match open(global) {
        Err(StoreError::Absent(_)) => Vec::new(),
        store => store?.runs()?,
    };
    console::answer(format, &runs, |runs| render::runs(runs))
}

pub fn report(global: &Global, format: Option<ReportFormat>, output: Option<&Path>) -> Answer {
    let output = file(output);
    let (store, run) = (open(global)?, global.run_id.as_ref());
    let text =
        match format.or_else(|| ReportFormat::from_path(output?)).unwrap_or(ReportFormat::Text) {
            ReportFormat::Text => {
                console::strip_control_chars(&render::report(global, &store, &store.report(run)?)?)
            }
            ReportFormat::Json => {
                serde_json::to_string_pretty(&store.report(run)?).map_err(Error::failed)? + "\n"
            }
            ReportFormat::Html => crate::web::report_page(&store, run)?,
            ReportFormat::Junit => report::junit(&store, run)?,
        };
    let Some(path) = output else { return console::print_bytes(text.as_bytes()) };
    std::fs::write(path, text).map_err(|cause| CliError::at(path, "write", &cause))?;
    tracing::info!("wrote the report to {}", path.display());
    Ok(Exit::Success)
}

pub fn show(global: &Global, key: &str, format: Format) -> Answer {
    console::answer(
        format,
        &report::timeline(&open(global)?, global.run_id.as_ref(), key)?,
        super::show::timeline,
    )
}

pub fn diff(global: &Global, from: Option<&RunId>, to: Option<&RunId>, format: Format) -> Answer {
    console::answer(
        format,
        &report::diff(&open(global)?, from, to.or(global.run_id.as_ref()))?,
        render::diff,
    )
}

pub fn history(global: &Global, key: &str, format: Format) -> Answer {
    console::answer(format, &report::history(&open(global)?, key)?, |entries| {
        render::history(entries)
    })
}

pub fn evidence(global: &Global, hash: &str, output: Option<&Path>) -> Answer {
    let bytes = open(global)?.evidence(hash)?;
    match file(output) {
        Some(path) => std::fs::write(path, bytes)
            .map(|()| Exit::Success)
            .map_err(|cause| CliError::at(path, "write", &cause)),
        None if !std::io::stdout().is_terminal() => console::print_bytes(&bytes),
        None if bytes.contains(&0) => {
            Err(Error::usage("this evidence is not text; save it with --output FILE").into())
        }
        None => console::print(&String::from_utf8_lossy(&bytes)),
    }
}

pub fn export(
    global: &Global,
    format: Option<tables::Format>,
    output: Option<&Path>,
    status: Option<Status>,
) -> Answer {
    let output = file(output);
    let format =
        format.or_else(|| tables::Format::from_path(output?)).unwrap_or(tables::Format::Csv);
    if matches!(format, tables::Format::Xlsx) && output.is_none() && std::io::stdout().is_terminal()
    {
        return Err(Error::usage("a workbook is not text; save it with --output FILE.xlsx").into());
    }
    let filter = Filter { status, ..Filter::default() };
    let (header, rows) =
        report::results_where(&open(global)?, global.run_id.as_ref(), &filter)?.into_table();
    match (tables::export(format, &header, rows, output), output) {
        (Err(error), _) if !error.is_broken_pipe() => return Err(Error::failed(error).into()),
        (Ok(rows), Some(path)) => tracing::info!("wrote {rows} rows to {}", path.display()),
        _ => {}
    }
    Ok(Exit::Success)
}
