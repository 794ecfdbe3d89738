//! The routes that give a file to save.

use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::api::read;
use super::error::HttpError;
use super::params::Params;
use super::{Site, report_page};
use crate::error::Error;
use crate::report::{self, ExportQuery};
use crate::store::{RunId, Store};
use crate::tables::{self, ExportError, Format};

type Answer<T> = Result<T, HttpError>;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/api/export", read(results))
        .route("/api/export/comparison", read(comparison))
        .route("/api/export/changes", read(changes))
        .route("/api/report.html", read(html_report))
}

fn results(site: &Site, params: &Params) -> Answer<Response> {
    let query = ExportQuery { items: params.filter()?, statuses: Vec::new() };
    export(site, params, "", |store, run, format, path| {
        report::export(store, Some(run), &query, format, Some(path))
    })
}

fn comparison(site: &Site, params: &Params) -> Answer<Response> {
    let query = params.comparison(None)?;
    export(site, params, "-comparison", |store, run, format, path| {
        let table = report::comparison(store, Some(run), &query)?.table();
        Ok(tables::export_table(format, table, Some(path)))
    })
}

fn changes(site: &Site, params: &Params) -> Answer<Response> {
    let query = params.changes(None)?;
    export(site, params, "-changes", |store, run, format, path| {
        let table = report::changes(store, Some(run), &query)?.table();
        Ok(tables::export_table(format, table, Some(path)))
    })
}

fn export(
    site: &Site,
    params: &Params,
    suffix: &str,
    write: impl FnOnce(&Store, &RunId, Format, &Path) -> Result<Result<u64, ExportError>, Error>,
) -> Answer<Response> {
    let (store, format) = (site.store()?, params.choice("format")?.unwrap_or(Format::Csv));
    let run = store.find_run(params.run()?.as_ref())?.id;
    let folder = tempfile::tempdir().map_err(Error::from)?;
    let path = folder.path().join("export");
    write(&store, &run, format, &path)?.map_err(Error::failed)?;
    let kind = match format {
        Format::Csv => "text/csv; charset=utf-8",
        Format::Json => "application/json",
        Format::Jsonl => "application/jsonl",
        Format::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    };
    Ok(download(
        &run,
        &format!("{suffix}.{format}"),
        kind,
        std::fs::read(path).map_err(Error::from)?,
    ))
}

fn html_report(site: &Site, params: &Params) -> Answer<Response> {
    let store = site.store()?;
    let run = store.find_run(params.run()?.as_ref())?.id;
    Ok(download(&run, ".html", "text/html; charset=utf-8", report_page(&store, Some(&run))?.into()))
}

fn download(run: &RunId, ending: &str, kind: &str, bytes: Vec<u8>) -> Response {
    let name = utf8_percent_encode(run.as_str(), NON_ALPHANUMERIC);
    let disposition = format!("attachment; filename*=UTF-8''{name}{ending}");
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)], bytes)
        .into_response()
}
