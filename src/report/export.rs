//! A run's export: one row for each item, or for each address in its catalogue.

use std::path::Path;

use super::comparison::{ComparisonQuery, comparison, is_other_product};
use super::{Filter, ItemResult};
use crate::catalogue::Offer;
use crate::engine::{ItemNo, Reason, Status};
use crate::error::Error;
use crate::store::{RunHeader, RunId, Snapshot, Store, StoreResult};
use crate::tables::{self, ExportError, ExportRow, Format};
use crate::task::{PROVENANCE_COLUMNS, STATUS_COLUMNS};
use crate::value::Value;

const COMPETITOR: &str = "competitor";
const CARRIED_FROM: &str = "carried_from";
const MISSING_EVIDENCE: &str = "Its evidence is missing from the store.";
/// The last columns. A task's own output of the same name takes the place of one.
const ADDED_COLUMNS: [&str; 5] = {
    let [observed_at, decided_by, decided_in, carried_from] = PROVENANCE_COLUMNS;
    [COMPETITOR, observed_at, decided_by, decided_in, carried_from]
};

/// What to export.
#[derive(Default)]
pub struct ExportQuery {
    pub items: Filter,
    /// With none, any.
    pub statuses: Vec<Status>,
}

/// Gives the number of rows. A whole workbook of a price run also has the comparison.
pub fn export(
    store: &Store,
    run: Option<&RunId>,
    query: &ExportQuery,
    format: Format,
    to: Option<&Path>,
) -> Result<Result<u64, ExportError>, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    let compares = format == Format::Xlsx && run.has_comparison();
    let compared = compares.then(|| comparison(store, Some(&run.id), &ComparisonQuery::default()));
    let compared = compared.transpose()?.map(|comparison| comparison.table());
    // A row's status may differ from its item's, so it is tested below.
    let items = Filter { status: None, ..query.items.clone() }.apply(&snapshot, &run)?;
    let sources: Vec<(ItemNo, Option<Offer>)> = match run.catalogue {
        None => items.into_iter().map(|item| (item, None)).collect(),
        Some(_) => {
            let offers = snapshot.offers(run.number)?.into_iter();
            let offers = offers.filter(|offer| items.binary_search(&offer.item).is_ok());
            offers.map(|offer| (offer.item, Some(offer))).collect()
        }
    };
    let layout = Layout::of(&run);
    let statuses = [query.statuses.as_slice(), query.items.status.as_slice()].concat();
    let (mut presence, mut without_evidence) = (snapshot.presence()?, 0);
    let mut row = |item: ItemNo, offer: Option<&Offer>| -> StoreResult<Option<ExportRow>> {
        let mut result = read(&snapshot, &run, item, offer, format)?;
        if !statuses.is_empty() && !statuses.contains(&result.status) {
            return Ok(None);
        }
        if result.status.has_output() && !presence.has_all(run.number, item)? {
            without_evidence += 1;
            result.detail = Some(MISSING_EVIDENCE.to_owned());
        }
        Ok(Some(layout.row(result, offer)))
    };
    let rows = sources.iter().filter_map(|(item, offer)| row(*item, offer.as_ref()).transpose());
    let exported = tables::export(format, &layout.header, rows, compared, to);
    if without_evidence > 0 {
        tracing::warn!(
            "the evidence for {without_evidence} of the rows is missing from the store, as their `detail` says; run `counterfoil fsck`"
        );
    }
    Ok(exported)
}

/// An item's result, as it stands for one row of the catalogue.
fn read(
    snapshot: &Snapshot,
    run: &RunHeader,
    item: ItemNo,
    offer: Option<&Offer>,
    format: Format,
) -> StoreResult<ItemResult> {
    let mut result = ItemResult::read(snapshot, run, item)?;
    let Some(offer) = offer else { return Ok(result) };
    let found = result.output.get("gtin").map(Value::to_string).unwrap_or_default();
    if is_other_product(offer, &found, result.input.get("gtin")) {
        let own = offer.gtin.as_deref().unwrap_or_default();
        result.detail = Some(format!(
            "The page's product has the GTIN {found}, and this row gives {own}. Correct the address or the list."
        ));
        (result.status, result.reason) = (Status::NeedsHuman, Some(Reason::HandedOver));
        result.output.values_mut().for_each(|value| *value = Value::Null);
    }
    let row = snapshot.catalogue_row(run.number, offer.row)?;
    result.input = row.fields();
    if format == Format::Xlsx {
        result
            .input
            .extend(row.numbers.into_iter().map(|(name, number)| (name.into(), number.into())));
    }
    Ok(result)
}

/// An export's columns.
struct Layout {
    header: Vec<String>,
    inputs: Vec<String>,
    /// Which of the [`ADDED_COLUMNS`] it has.
    added: [bool; 5],
}

impl Layout {
    fn of(run: &RunHeader) -> Self {
        let mut header: Vec<String> =
            STATUS_COLUMNS.map(String::from).into_iter().chain(run.outputs.clone()).collect();
        let added = ADDED_COLUMNS.map(|name| {
            run.outputs.iter().all(|own| own != name)
                && (name != COMPETITOR || run.catalogue.is_some())
                && (name != CARRIED_FROM || run.links.inherited.is_some())
        });
        let last: Vec<String> =
            ADDED_COLUMNS.into_iter().zip(added).filter(|it| it.1).map(|it| it.0.into()).collect();
        let names_competitor = run.catalogue.as_ref().and_then(|it| it.competitor_column.as_ref());
        let mut inputs = run.columns.clone();
        inputs.retain(|column| {
            let is_key = header.contains(column) && Some(column) == run.key_column.as_ref();
            let is_competitor = last.contains(column) && Some(column) == names_competitor;
            !is_key && !is_competitor
        });
        for column in &inputs {
            let mut name = column.clone();
            while header.contains(&name)
                || last.contains(&name)
                || name != *column && inputs.contains(&name)
            {
                name = format!("input_{name}");
            }
            header.push(name);
        }
        header.extend(last);
        Self { header, inputs, added }
    }

    fn row(&self, item: ItemResult, offer: Option<&Offer>) -> ExportRow {
        let mut cells: Vec<Value> = vec![
            item.key.into(),
            item.status.to_string().into(),
            item.reason.map(|reason| reason.to_string()).into(),
            item.detail.into(),
            Value::Int(item.attempts.into()),
        ];
        cells.extend(item.output.into_values());
        let results = cells.len();
        let input = |column: &String| item.input.get(column.as_str()).cloned().unwrap_or_default();
        cells.extend(self.inputs.iter().map(input));
        let competitor = offer.map(|offer| offer.competitor.clone());
        let values =
            [competitor, item.observed_at, item.decided_by, item.decided_in, item.carried_from];
        cells.extend(values.into_iter().zip(self.added).filter(|it| it.1).map(|it| it.0.into()));
        ExportRow { cells, results, needs_person: item.status == Status::NeedsHuman }
    }
}
