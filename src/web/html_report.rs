//! A run's report as one file, with no script and nothing to load.

use minijinja::context;
use minijinja::value::{Serde, merge_maps};

use super::evidence_view::Medium;
use super::item_view::ItemView;
use super::pages::{described, summary};
use super::render::render;
use crate::engine::Status;
use crate::error::Error;
use crate::report::{self, Filter, ItemResult};
use crate::store::{RunHeader, RunId, Store};
use crate::time::Timestamp;

// With these, the file stays small enough to mail however large the run is.
const MAX_ROWS: usize = 500;
const MAX_CHANGES: usize = 25;
const MAX_CASES: usize = 12;
const MAX_CASE_BYTES: usize = 2 << 20;

/// A run's report as one self-contained page.
pub fn report_page(store: &Store, run: Option<&RunId>) -> Result<String, Error> {
    let run = store.find_run(run)?;
    let changes = match report::earlier_runs(store, &run)?.pop() {
        Some(from) => Some(report::changes(store, Some(&from.id), Some(&run.id), 0, MAX_CHANGES)?),
        None => None,
    };
    let context = context! {
        changes => Serde(changes),
        waiting => Serde(cases(store, &run, Status::NeedsHuman)?),
        proved => Serde(cases(store, &run, Status::Verified)?),
        found => Serde(report::page(store, Some(&run.id), &Filter::default(), 0, MAX_ROWS)?),
        outputs => Serde(&run.outputs),
        made => Timestamp::now().to_string(),
        version => env!("CARGO_PKG_VERSION"),
        ..merge_maps([described(&store.report(Some(&run.id))?), summary(store, &run)?])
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
