//! The routes for programs, and for the page's own script. docs/serve.md describes each.

use std::sync::Arc;

use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::HttpError;
use super::params::{Params, bad};
use super::{Site, metrics, raw_evidence};
use crate::report::{
    self, AlertEntry, Comparison, Diff, HistoryEntry, HostCause, ItemPage, Report, Sample, Timeline,
};
use crate::review::{
    self, Choice, DecisionOptions, DecisionResult, FailureCause, ItemRef, LessonSummary,
    SampleSize, Selection,
};
use crate::runner::Delivery;
use crate::time::Timestamp;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

type Answer<T> = Result<T, HttpError>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Reader = dyn Fn(&Site, &Params) -> Answer<Response> + Send + Sync;
/// A handler for one path.
pub type Route = MethodRouter<Arc<Site>>;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/api/runs", json(runs))
        .route("/api/report", json(report))
        .route("/api/causes", json(causes))
        .route("/api/items", json(items))
        .route("/api/item", json(item))
        .route("/api/card", json(card))
        .route("/api/history", json(history))
        .route("/api/changes", json(changes))
        .route("/api/comparison", json(comparison))
        .route("/api/alerts", json(alerts))
        .route("/api/sample", json(sample).merge(change(draw)))
        .route("/api/failures", json(failures).merge(change(score)))
        .route("/api/lessons", json(lessons))
        .route("/api/lessons/forget", change(forget))
        .route("/api/evidence", read(evidence))
        .route("/api/decide", change(decide))
        .route("/api/resume", change(resume))
        .route("/metrics", read(gauges))
}

/// A route that changes nothing.
pub fn read(answer: impl Fn(&Site, &Params) -> Answer<Response> + Send + Sync + 'static) -> Route {
    read_with(Arc::new(answer))
}

/// Not generic, so that axum's code for a handler is compiled once for all the routes.
fn read_with(answer: Arc<Reader>) -> Route {
    get(move |State(site): State<Arc<Site>>, params: Params| {
        site.work(Box::new(move |site| answer(site, &params)))
    })
}

fn json<T: Serialize + 'static>(answer: fn(&Site, &Params) -> Answer<T>) -> Route {
    read(move |site, params| Ok(Json(answer(site, params)?).into_response()))
}

fn change<B, T>(make: fn(&Site, &Params, B) -> Answer<T>) -> Route
where
    B: DeserializeOwned + Send + 'static,
    T: Serialize + Send + 'static,
{
    post(move |State(site): State<Arc<Site>>, params: Params, body: Body<B>| {
        site.work(Box::new(move |site| Ok(Json(make(site, &params, body?.0)?).into_response())))
    })
}

fn limit(params: &Params) -> Answer<usize> {
    let limit = params.parsed("limit")?.unwrap_or(DEFAULT_LIMIT);
    if limit > MAX_LIMIT {
        return Err(bad("limit", format!("it can be {MAX_LIMIT} at most")));
    }
    Ok(limit)
}

fn runs(site: &Site, _: &Params) -> Answer<Vec<Report>> {
    let Some(store) = site.store_if_any()? else { return Ok(Vec::new()) };
    Ok(store.runs()?)
}

fn report(site: &Site, params: &Params) -> Answer<Report> {
    Ok(site.store()?.report(params.run()?.as_ref())?)
}

fn causes(site: &Site, params: &Params) -> Answer<Vec<HostCause>> {
    Ok(report::causes_by_host(&site.store()?, params.run()?.as_ref())?)
}

fn items(site: &Site, params: &Params) -> Answer<ItemPage> {
    let (run, filter) = (params.run()?, params.filter()?);
    Ok(report::page(&site.store()?, run.as_ref(), &filter, params.offset()?, limit(params)?)?)
}

fn item(site: &Site, params: &Params) -> Answer<Timeline> {
    Ok(report::timeline(&site.store()?, params.run()?.as_ref(), params.required("key")?)?)
}

fn card(site: &Site, params: &Params) -> Answer<impl Serialize + use<>> {
    Ok(review::card(&site.store()?, params.run()?.as_ref(), params.required("key")?)?)
}

fn history(site: &Site, params: &Params) -> Answer<Vec<HistoryEntry>> {
    Ok(report::history(&site.store()?, params.required("key")?)?)
}

fn changes(site: &Site, params: &Params) -> Answer<Diff> {
    let query = params.changes(Some(limit(params)?))?;
    Ok(report::changes(&site.store()?, params.run()?.as_ref(), &query)?)
}

fn comparison(site: &Site, params: &Params) -> Answer<Comparison> {
    let query = params.comparison(Some(limit(params)?))?;
    Ok(report::comparison(&site.store()?, params.run()?.as_ref(), &query)?)
}

fn alerts(site: &Site, params: &Params) -> Answer<Vec<AlertEntry>> {
    Ok(report::alerts(&site.store()?, params.run()?.as_ref())?)
}

fn sample(site: &Site, params: &Params) -> Answer<Sample> {
    Ok(report::sample(&site.store()?, params.run()?.as_ref(), limit(params)?)?)
}

fn evidence(site: &Site, params: &Params) -> Answer<Response> {
    Ok(raw_evidence::as_saved(site.store()?.evidence(params.required("hash")?)?))
}

fn gauges(site: &Site, _: &Params) -> Answer<Response> {
    let text = metrics::metrics(site.store_if_any()?.as_ref())?;
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

pub fn failures(site: &Site, params: &Params) -> Answer<Vec<FailureCause>> {
    let Some(store) = site.store_if_any()? else { return Ok(Vec::new()) };
    Ok(review::failures(&store, params.text("task"))?)
}

pub fn lessons(site: &Site, params: &Params) -> Answer<Vec<LessonSummary>> {
    let Some(store) = site.store_if_any()? else { return Ok(Vec::new()) };
    Ok(review::lessons(&store, params.text("task"))?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decide {
    items: Vec<ItemRef>,
    #[serde(default)]
    alike: bool,
    choice: Choice,
    #[serde(default)]
    this_run: bool,
    #[serde(default)]
    teach: bool,
    at: Option<usize>,
    #[serde(default)]
    dry_run: bool,
    #[serde(default)]
    partial: bool,
    by: Option<String>,
    why: Option<String>,
}

#[derive(Serialize)]
struct Decided {
    #[serde(flatten)]
    result: DecisionResult,
    ledger: Delivery,
}

fn decide(site: &Site, params: &Params, body: Decide) -> Answer<Decided> {
    let (run, filter) = (params.run()?, params.filter()?);
    let Decide { this_run, teach, at, dry_run, partial, .. } = body;
    let shown_at = params.parsed("shown_at")?.map(Timestamp);
    let options = DecisionOptions { this_run, teach, at, dry_run, partial, shown_at };
    let selection = match (body.items.as_slice(), body.alike) {
        (items, _) if items.iter().any(|item| item.seq.is_none()) => {
            return Err(invalid("each item needs the `seq` that it had when it was looked at"));
        }
        ([item], true) => Selection::Alike(item, &filter),
        (_, true) => return Err(invalid("`alike` takes exactly one item")),
        (items, false) => Selection::Items(items),
    };
    let reviewer = site.reviewer(body.by, body.why);
    let (store, run) = (site.store()?, run.as_ref());
    let result = review::decide(&store, run, selection, &body.choice, options, &reviewer)?;
    let ledger = if dry_run { Delivery::default() } else { Delivery::attempt(&store, run)? };
    Ok(Decided { result, ledger })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draw {
    count: Option<u64>,
    share: Option<f64>,
    seed: Option<u64>,
    by: Option<String>,
}

fn draw(site: &Site, params: &Params, body: Draw) -> Answer<Sample> {
    let run = params.run()?;
    let run = run.as_ref();
    let size = match (body.count, body.share) {
        (None, None) => SampleSize::Usual,
        (Some(count), None) => SampleSize::Count(count),
        (None, Some(share)) => SampleSize::Share(share),
        (Some(_), Some(_)) => return Err(invalid("give `count` or `share`, not both")),
    };
    let (store, reviewer) = (site.store()?, site.reviewer(body.by, None));
    review::draw_sample(&store, run, size, body.seed, &reviewer).map_err(HttpError::from_change)?;
    Ok(report::sample(&store, run, DEFAULT_LIMIT)?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Score {
    id: String,
    effect: u8,
    improvement: u8,
    by: Option<String>,
    why: Option<String>,
}

fn score(site: &Site, _: &Params, body: Score) -> Answer<serde_json::Value> {
    let Score { id, effect, improvement, by, why } = body;
    let scored =
        review::score_cause(&site.store()?, &id, effect, improvement, &site.reviewer(by, why));
    Ok(json!({ "id": scored.map_err(HttpError::from_change)?.id }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Forget {
    id: String,
    by: Option<String>,
}

fn forget(site: &Site, _: &Params, Forget { id, by }: Forget) -> Answer<LessonSummary> {
    let reviewer = site.reviewer(by, None);
    review::forget_lesson(&site.store()?, &id, &reviewer).map_err(HttpError::from_change)
}

#[derive(Deserialize)]
struct Nothing {}

fn resume(site: &Site, params: &Params, _: Nothing) -> Answer<serde_json::Value> {
    let store = site.store()?;
    let run = store.find_run(params.run()?.as_ref())?.id;
    site.resumes.start(store, run.clone())?;
    Ok(json!({ "run_id": run }))
}

fn invalid(why: &str) -> HttpError {
    HttpError::new(StatusCode::UNPROCESSABLE_ENTITY, why)
}
