//! The commands that only read a store.

use std::io::IsTerminal;
use std::path::Path;

use super::args::{Format, Global};
use super::commands::ReportFormat;
use super::exit::{CliError, CliResult, Exit};
use super::{console, render};
use crate::engine::Status;
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::report::{self, ExportQuery};
use crate::store::{RunId, Store};
use crate::tables;

/// `-` means standard output.
pub fn file(output: Option<&Path>) -> Option<&Path> {
    output.filter(|path| *path != Path::new("-"))
}

pub fn runs(global: &Global, format: Format) -> CliResult {
    let runs = match global.read_store() {
        Err(Error::Store(StoreError::Absent(_))) => Vec::new(),
        store => store?.runs()?,
    };
    console::answer(format, &runs, |runs| render::runs(runs))
}

pub fn report(global: &Global, format: Option<ReportFormat>, output: Option<&Path>) -> CliResult {
    let output = file(output);
    let (store, run) = (global.read_store()?, global.run());
    let format = format.or_else(|| ReportFormat::from_path(output?));
    let text = match format.unwrap_or(ReportFormat::Text) {
        ReportFormat::Text => {
            console::strip_control_chars(&render::report(global, &store, &store.report(run)?, "")?)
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

pub fn show(global: &Global, key: &str, format: Format) -> CliResult {
    let timeline = report::timeline(&global.read_store()?, global.run(), key)?;
    console::answer(format, &timeline, super::show::timeline)
}

pub fn history(global: &Global, key: &str, format: Format) -> CliResult {
    let history = report::history(&global.read_store()?, key)?;
    console::answer(format, &history, |entries| render::history(entries))
}

pub fn evidence(global: &Global, hash: &str, output: Option<&Path>) -> CliResult {
    let bytes = global.read_store()?.evidence(hash)?;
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
    statuses: Vec<Status>,
) -> CliResult {
    let output = file(output);
    let format = format.or_else(|| tables::Format::from_path(output?));
    let extension = output.and_then(Path::extension).map(|it| it.to_ascii_lowercase());
    if format.is_none() && extension.is_some_and(|it| it == "xls" || it == "ods" || it == "tsv") {
        return Err(Error::usage(
            "cannot write that format; end the name in .xlsx, .csv, .json or .jsonl, or give --format",
        ).into());
    }
    let format = format.unwrap_or(tables::Format::Csv);
    ensure_not_to_terminal(format, output)?;
    let query = ExportQuery { statuses, ..ExportQuery::default() };
    let store = global.read_store()?;
    ensure_not_the_input(&store, global.run(), output)?;
    exported(report::export(&store, global.run(), &query, format, output)?, output)
}

/// An export does not keep a table's layout or its other sheets, so it must not replace one.
pub fn ensure_not_the_input(
    store: &Store,
    run: Option<&RunId>,
    output: Option<&Path>,
) -> Result<(), Error> {
    let Some(path) = output.filter(|path| path.is_file()) else { return Ok(()) };
    let Ok(hash) = Hash::of_file(path) else { return Ok(()) };
    let run = store.find_run(run)?;
    if store.snapshot()?.manifest(run.number)?.input_file == Some(hash) {
        let (path, id) = (path.display(), run.id);
        return Err(Error::Usage(format!(
            "{path} is the input of the run {id}; name another file"
        )));
    }
    Ok(())
}

/// The export would fail too, but this is a mistake of usage, with exit code 2.
pub fn ensure_not_to_terminal(format: tables::Format, output: Option<&Path>) -> Result<(), Error> {
    if format == tables::Format::Xlsx && output.is_none() && std::io::stdout().is_terminal() {
        return Err(Error::usage("a workbook is not text; save it with --output FILE.xlsx"));
    }
    Ok(())
}

pub fn exported(rows: Result<u64, tables::ExportError>, output: Option<&Path>) -> CliResult {
    match (rows, output) {
        (Err(error), _) if !error.is_broken_pipe() => return Err(Error::failed(error).into()),
        (Ok(rows), Some(path)) => {
            tracing::info!("wrote {} to {}", render::count(rows, "row"), path.display())
        }
        _ => {}
    }
    Ok(Exit::Success)
}
