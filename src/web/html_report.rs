//! A run's report as one file, with no script and nothing to load.
//!
//! It may go to a client, so it has nothing of other runs but its own items' earlier values.

use minijinja::context;
use minijinja::value::{Serde, merge_maps};

use super::evidence_view::Medium;
use super::item_view::ItemView;
use super::pages::{described, listed, summary};
use super::render::render;
use crate::engine::Status;
use crate::error::Error;
use crate::report::{self, ChangeQuery, ComparisonQuery, Filter, ItemResult};
use crate::store::{RunHeader, RunId, Store};
use crate::time::{self, Timestamp};

// With these, the file stays small enough to mail however large the run is.
const MAX_ROWS: usize = 500;
const MAX_CHANGES: usize = 25;
const MAX_CASES: usize = 12;
const MAX_CASE_BYTES: usize = 2 << 20;

/// A run's report as one self-contained page.
pub fn report_page(store: &Store, run: Option<&RunId>) -> Result<String, Error> {
    let run = store.find_run(run)?;
    let query = ChangeQuery { limit: Some(MAX_CHANGES), ..ChangeQuery::default() };
    let changes = report::changes(store, Some(&run.id), &query)?;
    let query =
        ComparisonQuery { by_gap: true, limit: Some(MAX_ROWS), ..ComparisonQuery::default() };
    let comparison = run.has_comparison().then(|| report::comparison(store, Some(&run.id), &query));
    let found = report::page(store, Some(&run.id), &Filter::default(), 0, MAX_ROWS)?;
    let context = context! {
        changes => Serde(changes),
        comparison => Serde(comparison.transpose()?),
        zone => time::local_zone(),
        waiting => Serde(cases(store, &run, Status::NeedsHuman)?),
        proved => Serde(cases(store, &run, Status::Verified)?),
        outputs => Serde(&run.outputs),
        made => Timestamp::now().to_string(),
        version => env!("CARGO_PKG_VERSION"),
        ..merge_maps([described(&store.report(Some(&run.id))?), summary(store, &run)?, listed(store, &run, found)?])
    };
    render("report.html", context)
}

/// The first items with a status, and their evidence while there is room for it.
fn cases(store: &Store, run: &RunHeader, status: Status) -> Result<Vec<ItemView>, Error> {
    let (filter, mut room) = (Filter::with_status(status), MAX_CASE_BYTES);
    let items = report::page(store, Some(&run.id), &filter, 0, MAX_CASES)?.items;
    let view = |item: &ItemResult| ItemView::read(store, run, &item.key, Medium::Report, &mut room);
    items.iter().map(view).collect()
}
