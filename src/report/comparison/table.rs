//! A comparison as a table to export.

use indexmap::IndexSet;

use super::{ComparedProduct, Comparison, Rival, Standing};
use crate::tables::{ExportRow, Table};
use crate::time;
use crate::value::Value;

const FIRST_COLUMNS: [&str; 14] = [
    "sku",
    "name",
    "our_price",
    "currency",
    "lowest",
    "lowest_at",
    "gap",
    "gap_percent",
    "rank",
    "offers",
    "unread",
    "cost",
    "margin_percent",
    "margin_at_lowest_percent",
];
const LAST_COLUMNS: [&str; 4] = ["notes", "lowest_url", "lowest_observed_at", "fresh_until"];
/// With more competitors than this, none gets a column of its own.
const MAX_COMPETITORS: usize = 30;

impl Comparison {
    /// Those of the listed products, unless they are too many to be columns.
    pub fn competitors(&self) -> Vec<&str> {
        let rivals = self.products.iter().flat_map(|product| &product.rivals);
        let names: IndexSet<&str> = rivals.map(|rival| rival.competitor.as_str()).collect();
        if names.len() > MAX_COMPETITORS { Vec::new() } else { names.into_iter().collect() }
    }

    pub fn table(&self) -> Table<Vec<ExportRow>> {
        let competitors = self.competitors();
        let prices = competitors.iter().map(|name| format!("{name} (price)"));
        let columns = FIRST_COLUMNS.map(String::from).into_iter().chain(prices);
        Table {
            name: "Comparison",
            columns: columns.chain(LAST_COLUMNS.map(String::from)).collect(),
            rows: self.products.iter().map(|product| product.row(&competitors)).collect(),
        }
    }
}

impl ComparedProduct {
    /// What is wrong with its own amounts, and each offer that is not compared or is per unit.
    pub fn notes(&self) -> String {
        let aside =
            self.rivals.iter().filter(|it| it.standing != Standing::Compared || it.unit.is_some());
        let aside = aside.map(|rival| format!("{}: {}", rival.competitor, rival.describe()));
        self.problem.iter().cloned().chain(aside).collect::<Vec<_>>().join("; ")
    }

    fn row(&self, competitors: &[&str]) -> ExportRow {
        let count = |count: usize| Value::Int(count as i64);
        let mut cells = vec![
            self.sku.clone().into(),
            self.name.clone().into(),
            self.our_price.into(),
            self.currency.clone().into(),
            self.lowest.into(),
            self.lowest_at.clone().into(),
            self.gap.into(),
            self.gap_percent.into(),
            self.rank.map(count).unwrap_or_default(),
            count(self.offers),
            count(self.unread),
            self.cost.into(),
            self.margin_percent.into(),
            self.margin_at_lowest_percent.into(),
        ];
        cells.extend(competitors.iter().map(|name| {
            let own = self.rivals.iter().filter(|rival| rival.competitor == *name);
            match own.min_by_key(|it| (it.standing != Standing::Compared, it.price.map(|it| it.0)))
            {
                Some(rival) if rival.standing == Standing::Compared => rival.price.into(),
                rival => rival.map(Rival::describe).into(),
            }
        }));
        let links = [&self.lowest_url, &self.lowest_observed_at, &self.fresh_until];
        cells.push(self.notes().into());
        cells.extend(links.map(|text| text.clone().into()));
        ExportRow::plain(cells)
    }
}

impl Rival {
    /// Such as `unread, last 12.50 EUR on 2026-01-31`.
    fn describe(&self) -> String {
        let Self { standing, price, currency, observed_at, .. } = self;
        let Some((price, currency)) = price.zip(currency.as_ref()) else {
            return standing.to_string();
        };
        let per_unit = self.unit.as_ref().map(|unit| format!(" per {unit}")).unwrap_or_default();
        let asked = format!("{} {currency}{per_unit}", price.0);
        match observed_at.as_ref().filter(|_| standing.is_unread()) {
            Some(at) => format!("{standing}, last {asked} on {:.10}", time::local(at)),
            None if *standing == Standing::Compared => asked,
            None => format!("{asked}, {standing}"),
        }
    }
}
