//! The products of a price run, as the items of another task.

use std::collections::{BTreeSet, HashMap};

use crate::engine::ItemNo;
use crate::error::Error;
use crate::report::{self, ComparisonQuery};
use crate::store::{RunHeader, RunId, Store};
use crate::tables::{ExportRow, Source, Table};
use crate::value::Value;

/// The run, which is the latest if `run` is empty, and its rows with the columns that `compare` writes.
pub fn products(store: &Store, run: &str) -> Result<(RunId, Source), Error> {
    let run: Option<RunId> = (!run.is_empty()).then(|| run.parse()).transpose()?;
    let comparison = report::comparison(store, run.as_ref(), &ComparisonQuery::default())?;
    let (id, Table { columns, rows, .. }) = (&comparison.run_id, comparison.table());
    if comparison.products.iter().any(|product| product.sku.is_none()) {
        return Err(Error::Usage(format!(
            "the catalogue of the run {id} has products with no SKU"
        )));
    }
    tracing::info!("the items are the products of the run {id}");
    let cells = |row: ExportRow| {
        let cells = row.cells.into_iter().map(|cell| Value::from(cell.to_string()));
        columns.iter().map(|name| name.as_str().into()).zip(cells).collect()
    };
    Ok((id.clone(), Source::Inline(rows.into_iter().map(cells).collect())))
}

/// Those of the `items` whose lowest price no longer stands: it has grown too old, a person has
/// changed it or found it wrong, or its run is gone.
pub fn outdated(
    store: &Store,
    run: &RunHeader,
    compared_run: &RunId,
    items: impl Iterator<Item = ItemNo>,
) -> Result<BTreeSet<ItemNo>, Error> {
    let snapshot = store.snapshot()?;
    let mut lowest = HashMap::new();
    if snapshot.runs()?.iter().any(|other| other.id == *compared_run) {
        let now = report::comparison(store, Some(compared_run), &ComparisonQuery::default())?;
        let prices = now.products.into_iter().filter_map(|it| it.sku.zip(it.lowest));
        lowest.extend(prices.map(|(sku, price)| (sku, String::from(price))));
    }
    let mut outdated = BTreeSet::new();
    for item in items {
        let cells = snapshot.item(run.number, item)?.cells.0;
        let text = |name| cells.get(name).and_then(Value::as_str).unwrap_or_default();
        if lowest.get(text("sku")).map_or("", String::as_str) != text("lowest") {
            outdated.insert(item);
        }
    }
    Ok(outdated)
}
