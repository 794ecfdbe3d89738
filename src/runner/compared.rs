//! The products of a price run, as the items of another task.

use std::collections::{BTreeSet, HashMap};

use crate::catalogue::Quote;
use crate::engine::ItemNo;
use crate::error::Error;
use crate::report::{self, ComparedProduct, ComparisonQuery};
use crate::store::{EvidenceSource, RunHeader, RunId, Store};
use crate::tables::{ExportRow, Source, Table};
use crate::task::Task;
use crate::time::Timestamp;
use crate::value::Value;

/// The task of a price run, and its rows with the columns that `compare` writes. An empty `run`
/// means the latest.
pub fn products(store: &Store, run: &str) -> Result<(String, Source), Error> {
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
    Ok((store.find_run(Some(id))?.task, Source::Inline(rows.into_iter().map(cells).collect())))
}

/// Those of the `items` whose lowest price is not the latest that the task `prices` knows of, or is
/// too old, or whose cost or rival a later catalogue has changed.
pub fn outdated(
    store: &Store,
    run: &RunHeader,
    task: &Task,
    prices: &str,
    items: impl Iterator<Item = ItemNo>,
) -> Result<BTreeSet<ItemNo>, Error> {
    let (snapshot, now, mut outdated) = (store.snapshot()?, Timestamp::now(), BTreeSet::new());
    let mut standing = Vec::new();
    for item in items {
        let cells = snapshot.item(run.number, item)?.cells.0;
        let text = |name| cells.get(name).and_then(Value::as_str).unwrap_or_default();
        let time = |name| Timestamp::parse_rfc3339(text(name));
        let Some((seen, fresh_until)) = time("lowest_observed_at").zip(time("fresh_until")) else {
            continue;
        };
        let memory = snapshot.memory(prices, text("lowest_url"))?;
        let latest = memory.previous("").filter(|it| it.at >= seen && !memory.was_missing(""));
        let latest = latest.map(|latest| snapshot.held(&latest.output)).transpose()?;
        let stands = latest.as_ref().and_then(Quote::of).is_some_and(|quote| {
            text("lowest").parse() == Ok(quote.price)
                && quote.currency == text("currency")
                && !(quote.is_out_of_stock || quote.is_used)
        });
        let is_fresh =
            now <= fresh_until && task.inputs.max_age.is_none_or(|age| now <= seen.plus(age));
        if stands && is_fresh {
            standing.push((item, cells));
        } else {
            outdated.insert(item);
        }
    }
    if standing.is_empty() {
        return Ok(outdated);
    }
    let later_runs = snapshot.runs()?.into_iter().filter(|other| other.number > run.number);
    // A later catalogue may have been in a run that `gc` has removed.
    if later_runs.zip(run.number + 1..).any(|(other, expected)| other.number != expected) {
        outdated.extend(standing.into_iter().map(|(item, _)| item));
        return Ok(outdated);
    }
    let later = later_products(store, run, prices)?;
    for (item, cells) in standing {
        let text = |name| cells.get(name).and_then(Value::as_str).unwrap_or_default();
        if let Some(product) = later.get(text("sku"))
            && (product.cost.map(|cost| cost.0) != text("cost").parse().ok()
                || product.currency.as_deref().is_some_and(|it| it != text("currency"))
                || product.rivals.iter().all(|rival| rival.url != text("lowest_url")))
        {
            outdated.insert(item);
        }
    }
    Ok(outdated)
}

/// By SKU, as the latest of the price runs that began after `run` has them.
fn later_products(
    store: &Store,
    run: &RunHeader,
    prices: &str,
) -> Result<HashMap<String, ComparedProduct>, Error> {
    let mut products = HashMap::new();
    for other in store.snapshot()?.runs()? {
        if other.task == prices && other.number > run.number && other.has_comparison() {
            let comparison =
                report::comparison(store, Some(&other.id), &ComparisonQuery::default())?;
            let by_sku = |product: ComparedProduct| Some((product.sku.clone()?, product));
            products.extend(comparison.products.into_iter().filter_map(by_sku));
        }
    }
    Ok(products)
}
