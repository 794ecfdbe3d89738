//! `compare`, `diff` and `alerts`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use rust_decimal::Decimal;

use super::args::{Format, Global};
use super::exit::{CliError, CliResult, Exit};
use super::{console, query, render};
use crate::atomic_file;
use crate::catalogue::Amount;
use crate::engine::Status;
use crate::error::Error;
use crate::report::{
    self, AlertEntry, ChangeQuery, Comparison, ComparisonQuery, Diff, Difference, Direction,
    Filter, Position, Summary,
};
use crate::store::{Delivery, RunId};
use crate::tables::{self, ExportRow, Table};
use crate::task::parse_duration;
use crate::text::shorten;

const MAX_NAME_CHARS: usize = 36;

/// How a view that is a table is written.
#[derive(Args)]
pub struct TableView {
    /// [default: by the output's extension, or else text]
    #[arg(long)]
    format: Option<TableFormat>,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum TableFormat {
    Text,
    Json,
    Csv,
    Xlsx,
}

/// The flags of `compare`.
#[derive(Args)]
pub struct CompareArgs {
    /// Only these products
    #[arg(long)]
    only: Option<Position>,
    /// Only the products with these words in one of your columns
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Take older prices for unread [default: the run's variable max_age]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    max_age: Option<Duration>,
    #[command(flatten)]
    view: TableView,
}

/// The arguments of `diff`.
#[derive(Args)]
pub struct DiffArgs {
    /// The earlier run [default: for each item, the last run that gave it a value]
    from: Option<RunId>,
    /// The later run [default: --run-id, or the latest]
    to: Option<RunId>,
    /// Only the prices that moved this way
    #[arg(long)]
    direction: Option<Direction>,
    /// Only the prices that moved by this percentage or more
    #[arg(long, value_name = "N")]
    min_percent: Option<Decimal>,
    /// Only the items that go to this host
    #[arg(long, value_name = "HOST")]
    shop: Option<String>,
    /// Only the items with these words in their key, outputs or input
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    #[command(flatten)]
    view: TableView,
}

impl TableView {
    fn format(&self) -> TableFormat {
        let by_name = self.output.as_deref().and_then(tables::Format::from_path);
        self.format.unwrap_or(match by_name {
            Some(tables::Format::Json | tables::Format::Jsonl) => TableFormat::Json,
            Some(tables::Format::Csv) => TableFormat::Csv,
            Some(tables::Format::Xlsx) => TableFormat::Xlsx,
            None => TableFormat::Text,
        })
    }

    fn write(
        &self,
        json: &impl serde::Serialize,
        text: impl FnOnce() -> String,
        table: impl FnOnce() -> Table<Vec<ExportRow>>,
    ) -> CliResult {
        let output = query::file(self.output.as_deref());
        let format = match (self.format(), output) {
            (TableFormat::Text, None) => return console::print(&text()),
            (TableFormat::Json, None) => return console::print_json(json),
            (TableFormat::Text, Some(path)) => {
                return save(path, console::strip_control_chars(&text()));
            }
            (TableFormat::Json, Some(path)) => {
                return save(
                    path,
                    serde_json::to_string_pretty(json).map_err(Error::failed)? + "\n",
                );
            }
            (TableFormat::Csv, _) => tables::Format::Csv,
            (TableFormat::Xlsx, _) => tables::Format::Xlsx,
        };
        query::ensure_not_to_terminal(format, output)?;
        query::exported(tables::export_table(format, table(), output), output)
    }
}

fn save(path: &Path, text: String) -> CliResult {
    let written =
        atomic_file::draft_with(path, text).and_then(|draft| atomic_file::replace(draft, path));
    written.map(|()| Exit::Success).map_err(|cause| CliError::at(path, "write", &cause))
}

pub fn compare(
    global: &Global,
    CompareArgs { only, search, max_age, view }: CompareArgs,
) -> CliResult {
    let is_text = view.format() == TableFormat::Text;
    let query = ComparisonQuery {
        only,
        search,
        max_age,
        by_gap: is_text,
        brief: is_text,
        ..ComparisonQuery::default()
    };
    let store = global.read_store()?;
    let comparison = report::comparison(&store, global.run(), &query)?;
    query::ensure_not_the_input(&store, Some(&comparison.run_id), view.output.as_deref())?;
    if let Some(code) = &comparison.assumed_currency {
        tracing::warn!(
            "the rivals have several currencies, and your prices are taken to be in {code}; a run's variable `currency` says otherwise"
        );
    }
    view.write(&comparison.products, || comparison_text(global, &comparison), || comparison.table())
}

pub fn comparison_text(global: &Global, comparison: &Comparison) -> String {
    let Summary { products, undercut, cheapest, unknown, offers, unread } = &comparison.summary;
    let headline = format!(
        "Run {}, {}: {undercut} undercut, {cheapest} cheapest or level, {unknown} not compared. {unread} of {} unread.\n",
        comparison.run_id,
        render::count(products, "product"),
        render::count(offers, "offer"),
    );
    let figure = |amount: Option<Amount>| amount.map(String::from).unwrap_or_default();
    let percent =
        |amount: Option<Amount>| amount.map(|it| format!("{}%", it.0)).unwrap_or_default();
    let rows = comparison.products.iter().map(|product| {
        let url =
            product.rivals.first().filter(|_| product.sku.is_none()).map(|it| it.url.as_str());
        vec![
            product.sku.clone().unwrap_or_default(),
            shorten(product.name.as_deref().or(url).unwrap_or_default(), MAX_NAME_CHARS),
            figure(product.our_price),
            figure(product.lowest),
            product.currency.clone().unwrap_or_default(),
            product.lowest_at.clone().unwrap_or_default(),
            figure(product.gap),
            percent(product.gap_percent),
            product.rank.map(|rank| rank.to_string()).unwrap_or_default(),
            percent(product.margin_percent),
            product.notes(),
        ]
    });
    let header =
        ["SKU", "PRODUCT", "OURS", "LOWEST", "", "AT", "GAP", "GAP %", "RANK", "MARGIN", "NOTES"];
    let url = comparison.products.iter().find_map(|product| product.lowest_url.as_deref());
    let show = url.map(|url| {
        render::command(global, &format!("show {}", render::quote(url)), &comparison.run_id)
    });
    render::paragraphs([
        headline,
        render::figure_table(&header, &[2, 3, 6, 7, 8, 9], rows),
        render::section("Evidence for the first lowest price", render::indented(show)),
    ])
}

pub fn diff(global: &Global, args: DiffArgs) -> CliResult {
    let DiffArgs { from, to, direction, min_percent, shop, search, view } = args;
    let store = global.read_store()?;
    let run = store.find_run(to.as_ref().or(global.run()))?;
    query::ensure_not_the_input(&store, Some(&run.id), view.output.as_deref())?;
    let items = Filter { shop, search, ..Filter::default() };
    let query = ChangeQuery { from, items, direction, min_percent, ..ChangeQuery::default() };
    let diff = report::changes(&store, Some(&run.id), &query)?;
    if diff.from.is_empty() && report::earlier_runs(&store, &run)?.is_empty() {
        let why = "so there is none to compare it with";
        return Err(
            Error::Usage(format!("{} is the first run of {}, {why}", run.id, run.task)).into()
        );
    }
    view.write(&diff, || diff_text(&diff), || diff.table())
}

pub fn diff_text(diff: &Diff) -> String {
    let mut text = match diff.per_item {
        true => format!(
            "{}, against each item's last known values: {} unchanged",
            diff.to, diff.unchanged
        ),
        false => format!("From {} to {}: {} unchanged", diff.from, diff.to, diff.unchanged),
    };
    text.extend((diff.carried > 0).then(|| format!(", {} carried over", diff.carried)));
    text += &if diff.pending > 0 {
        format!(", {} not reached yet.\n", diff.pending)
    } else {
        ".\n".to_owned()
    };
    for (name, items) in diff.groups().into_iter().filter(|(_, items)| !items.is_empty()) {
        let (moves, others): (Vec<_>, Vec<_>) =
            items.iter().partition(|it| it.price_move.is_some());
        let others = others.into_iter().map(|item| {
            let sku = item.sku.as_ref().map(|sku| format!("{sku}: ")).unwrap_or_default();
            vec![item.key.clone(), format!("{sku}{}", item.other_changes())]
        });
        text +=
            &format!("\n{} {name}\n{}{}", items.len(), move_table(&moves), render::table(others));
    }
    text
}

fn move_table(items: &[&Difference]) -> String {
    let rows = items.iter().filter_map(|item| {
        let change = item.price_move.as_ref()?;
        let held = (item.status == Some(Status::NeedsHuman))
            .then(|| "NOT VERIFIED, needs a person".to_owned());
        let notes = held.into_iter().chain(Some(item.other_changes()).filter(|it| !it.is_empty()));
        Some(vec![
            item.sku.clone().unwrap_or_default(),
            shorten(item.name.as_deref().unwrap_or_default(), MAX_NAME_CHARS),
            item.competitor.clone().unwrap_or_default(),
            format!("{} -> {}", change.from.0, change.to.0),
            change.currency.clone(),
            format!("{:+}", change.amount.0),
            change.percent.map(|it| format!("{:+}%", it.0)).unwrap_or_default(),
            item.key.clone(),
            notes.collect::<Vec<_>>().join("; "),
        ])
    });
    render::figure_table(
        &["SKU", "PRODUCT", "AT", "PRICE", "", "MOVE", "MOVE %", "ITEM", ""],
        &[3, 5, 6],
        rows,
    )
}

pub fn alerts(global: &Global, format: Format) -> CliResult {
    let alerts = report::alerts(&global.read_store()?, global.run())?;
    console::answer(format, &alerts, |alerts| match alerts.is_empty() {
        true => "This run has raised no alert.".to_owned(),
        false => alert_lines(alerts),
    })
}

pub fn alert_lines(alerts: &[AlertEntry]) -> String {
    render::indented(alerts.iter().map(|alert| {
        let note = match alert.delivery.values().find(|delivery| **delivery != Delivery::Sent) {
            None => "",
            Some(Delivery::Dropped) => " (dropped, because its result was withdrawn)",
            Some(_) => " (not delivered yet)",
        };
        format!("{}{note}", alert.text)
    }))
}
