//! The views, each a template and what it is filled with.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::response::{Html, IntoResponse};
use minijinja::value::{Serde, merge_maps};
use minijinja::{Value, context};

use super::api::{self, Route, read};
use super::chart::Chart;
use super::error::HttpError;
use super::evidence_view::Medium;
use super::item_view::{ItemView, MAX_PAGE_BYTES};
use super::params::Params;
use super::render::render;
use super::{Site, raw_evidence};
use crate::engine::{ItemNo, Status};
use crate::error::Error;
use crate::report::{self, Filter, ItemPage, Report, RunState};
use crate::review::{self, MAX_POINTS};
use crate::store::{EvidenceSource, RunHeader, Store};
use crate::task::Task;
use crate::time::Timestamp;

const ROWS: usize = 50;
const RUNS_IN_TREND: usize = 30;
const RUNS_IN_HISTORY: usize = 120;
const SHOPS_SHOWN: usize = 500;
const CAUSES_SHOWN: usize = 20;

type PageData = Result<Value, HttpError>;

pub fn routes() -> Router<Arc<Site>> {
    let saved_page = read(|site, params| {
        let bytes = site.store()?.evidence(params.required("hash")?)?;
        Ok(raw_evidence::as_page(&bytes, params.text("type"), params.text("mark")))
    });
    Router::new()
        .route("/", page("runs.html", runs))
        .route("/failures", page("failures.html", failures))
        .route("/lessons", page("lessons.html", lessons))
        .route("/run", of_run("overview.html", overview))
        .route("/compare", of_run("compare.html", compare))
        .route("/review", of_run("review.html", review))
        .route("/spot-check", of_run("spot-check.html", spot_check))
        .route("/items", of_run("items.html", items))
        .route("/item", of_run("item.html", item))
        .route("/changes", of_run("changes.html", changes))
        .route("/saved-page", saved_page)
}

fn page(
    template: &'static str,
    fill: impl Fn(&Site, &Params) -> PageData + Send + Sync + 'static,
) -> Route {
    read(move |site, params| {
        let (reviewer, query) = (site.reviewer(None, None).by, Serde(params.all()));
        let context = context! { reviewer, query, rows => ROWS, offset => params.offset()?, ..fill(site, params)? };
        Ok(Html(render(template, context)?).into_response())
    })
}

/// A page with a run's tabs over it.
fn of_run(template: &'static str, fill: fn(&Store, &RunHeader, &Params) -> PageData) -> Route {
    page(template, move |site, params| {
        let store = site.store()?;
        let run = store.find_run(params.run()?.as_ref())?;
        let resuming = site.resumes.is_working(&run.id);
        let mut report = store.report(Some(&run.id))?;
        if resuming && report.state == RunState::Interrupted {
            report.state = RunState::Running;
        }
        Ok(context! {
            run => run.id.as_str(),
            outputs => Serde(&run.outputs),
            has_comparison => run.has_comparison(),
            resume_failure => site.resumes.failure(&run.id),
            ..merge_maps([described(&report), fill(&store, &run, params)?])
        })
    })
}

/// A report, with the parts that describe themselves as text.
pub fn described(report: &Report) -> Value {
    let monitors: Vec<String> = report.monitors.iter().map(ToString::to_string).collect();
    context! { report => Serde(report), monitors, cost => report.cost.as_ref().map(ToString::to_string) }
}

fn runs(site: &Site, params: &Params) -> PageData {
    let folder = std::path::absolute(&site.folder).map_err(Error::from)?.display().to_string();
    let Some(store) = site.store_if_any()? else { return Ok(context! { total => 0, folder }) };
    let headers = store.snapshot()?.runs()?;
    let shown = headers.iter().rev().skip(params.offset()?).take(ROWS);
    let runs: Vec<Report> =
        shown.map(|run| store.report(Some(&run.id))).collect::<Result<_, _>>()?;
    let trend = headers.last().map(|latest| trend(&store, latest)).transpose()?;
    let compared = headers.iter().filter(|run| run.has_comparison()).map(|run| run.id.as_str());
    let compared: Vec<&str> = compared.collect();
    Ok(
        context! { total => headers.len(), folder, compared => Serde(compared), runs => Serde(runs), trend => Serde(trend) },
    )
}

/// The rates of a run and of its task's runs before it.
fn trend(store: &Store, run: &RunHeader) -> Result<Option<Chart>, Error> {
    let runs = report::earlier_runs(store, run)?;
    let recent = runs.iter().skip(runs.len().saturating_sub(RUNS_IN_TREND - 1)).chain([run]);
    let reports: Vec<Report> =
        recent.map(|run| store.report(Some(&run.id))).collect::<Result<_, _>>()?;
    Ok(Chart::of_rates(&reports))
}

fn overview(store: &Store, run: &RunHeader, _: &Params) -> PageData {
    let mut alerts = report::alerts(store, Some(&run.id))?;
    let other_alerts = alerts.drain(alerts.len().min(ROWS)..).count();
    let trend = Serde(trend(store, run)?);
    Ok(context! { trend, alerts => Serde(alerts), other_alerts, ..summary(store, run)? })
}

fn compare(store: &Store, run: &RunHeader, params: &Params) -> PageData {
    let comparison = report::comparison(store, Some(&run.id), &params.comparison(Some(ROWS))?)?;
    Ok(context! { comparison => Serde(comparison) })
}

/// What the overview and the HTML report say of a run beyond its report.
pub fn summary(store: &Store, run: &RunHeader) -> Result<Value, Error> {
    let mut causes = report::causes_by_host(store, Some(&run.id))?;
    let other_causes = causes.drain(causes.len().min(CAUSES_SHOWN)..).count();
    let task = Task::from_definition(store.snapshot()?.manifest(run.number)?.definition);
    let goal = task.ok().map(|task| task.goal);
    Ok(context! { goal, other_causes, causes => Serde(causes) })
}

/// With a cause in the filter, each item is a question of its own.
fn review(store: &Store, run: &RunHeader, params: &Params) -> PageData {
    let shown_at = Timestamp::now().0;
    let filter = Filter { status: Some(Status::NeedsHuman), ..params.filter()? };
    let snapshot = store.snapshot()?;
    let items = filter.apply(&snapshot, run)?;
    let questions: Vec<(ItemNo, usize)> = match filter.cause {
        Some(_) => items.iter().map(|item| (*item, 1)).collect(),
        None => review::questions(&snapshot, run, &items)?
            .iter()
            .map(|it| (it.item, 1 + it.others.len()))
            .collect(),
    };
    // Past the end come the items that were skipped.
    let place = Some(params.offset()?).filter(|place| *place < questions.len()).unwrap_or(0);
    let number = match params.text("key") {
        Some(key) => Some(snapshot.named_item(run, key)?),
        None => questions.get(place).map(|(item, _)| *item),
    };
    let key = number.map(|number| snapshot.item(run.number, number)).transpose()?.map(|it| it.key);
    let state = number.map(|number| snapshot.state(run.number, number)).transpose()?;
    let alike = match state.as_ref().and_then(|state| state.waiting_cause()) {
        Some(cause) => Filter { cause: Some(cause.id()), ..filter }.apply(&snapshot, run)?.len(),
        None => 0,
    };
    Ok(context! {
        place,
        alike,
        shown_at,
        waiting => questions.len(),
        waiting_items => items.len(),
        settles => questions.iter().find(|(item, _)| Some(*item) == number).map(|it| it.1),
        ..case(store, run, key.as_deref())?
    })
}

fn spot_check(store: &Store, run: &RunHeader, params: &Params) -> PageData {
    let shown_at = Timestamp::now().0;
    let mut sample = report::sample(store, Some(&run.id), params.offset()?.saturating_add(1))?;
    let place = Some(params.offset()?).filter(|place| *place < sample.items.len()).unwrap_or(0);
    let next = std::mem::take(&mut sample.items).into_iter().nth(place).map(|item| item.key);
    let key = params.text("key").or(next.as_deref());
    let case = case(store, run, key)?;
    Ok(context! { place, shown_at, waiting => sample.open, sample => Serde(sample), ..case })
}

/// One item with its evidence, and what may be decided about it.
fn case(store: &Store, run: &RunHeader, key: Option<&str>) -> PageData {
    let Some(key) = key else { return Ok(context! {}) };
    // The card's `seq` is read first, so that no decision rests on newer evidence than was shown.
    let card = review::card(store, Some(&run.id), key)?;
    let mut item_view = ItemView::read(store, run, key, Medium::Served, &mut { MAX_PAGE_BYTES })?;
    let product = review::product_part(store, &run.id, key)?;
    item_view.page_focus = product.as_ref().and_then(|part| part.excerpt.focus.clone());
    let columns = Serde(&run.columns);
    Ok(
        context! { card => Serde(card), item_view => Serde(item_view), product => Serde(product), columns },
    )
}

fn items(store: &Store, run: &RunHeader, params: &Params) -> PageData {
    let found = report::page(store, Some(&run.id), &params.filter()?, params.offset()?, ROWS)?;
    Ok(context! { shops => shops(store, run)?, ..listed(store, run, found)? })
}

/// A page of items, with the user's own columns and the last names of those that have no output.
pub fn listed(store: &Store, run: &RunHeader, found: ItemPage) -> Result<Value, Error> {
    let (snapshot, mut last_names) = (store.snapshot()?, BTreeMap::new());
    for item in found.items.iter().filter(|item| !item.status.has_output()) {
        if let Some(last) = snapshot.memory(&run.task, &item.key)?.previous(run.id.as_str()) {
            let output = snapshot.held(&last.output)?;
            last_names.insert(&item.key, output.get("name").or(output.get("title")).cloned());
        }
    }
    Ok(
        context! { last_names => Serde(&last_names), found => Serde(&found), columns => Serde(&run.columns) },
    )
}

fn shops(store: &Store, run: &RunHeader) -> Result<Vec<String>, Error> {
    let mut hosts = store.snapshot()?.manifest(run.number)?.lanes;
    hosts.retain(|host| !host.is_empty());
    hosts.truncate(SHOPS_SHOWN);
    hosts.sort();
    Ok(hosts)
}

fn item(store: &Store, run: &RunHeader, params: &Params) -> PageData {
    let key = params.required("key")?;
    let case = case(store, run, Some(key))?;
    let mut history = report::history(store, key)?;
    history.retain(|entry| entry.task == run.task);
    history.drain(..history.len().saturating_sub(RUNS_IN_HISTORY));
    Ok(context! { chart => Serde(Chart::of_history(&history)), history => Serde(history), ..case })
}

fn changes(store: &Store, run: &RunHeader, params: &Params) -> PageData {
    let earlier: Vec<_> =
        report::earlier_runs(store, run)?.into_iter().rev().map(|run| run.id).collect();
    let changes = report::changes(store, Some(&run.id), &params.changes(Some(ROWS))?)?;
    Ok(
        context! { earlier => Serde(earlier), changes => Serde(changes), shops => shops(store, run)? },
    )
}

fn failures(site: &Site, params: &Params) -> PageData {
    Ok(context! { failures => Serde(api::failures(site, params)?), max_points => MAX_POINTS })
}

fn lessons(site: &Site, params: &Params) -> PageData {
    Ok(context! { lessons => Serde(api::lessons(site, params)?) })
}
