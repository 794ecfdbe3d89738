//! Changes as a table to export.

use super::{Diff, Difference, Move};
use crate::tables::{ExportRow, Table};
use crate::value::Value;

const COLUMNS: [&str; 14] = [
    "change",
    "sku",
    "name",
    "competitor",
    "from",
    "to",
    "amount",
    "percent",
    "currency",
    "status",
    "since",
    "since_run",
    "other_changes",
    "key",
];

impl Diff {
    pub fn table(&self) -> Table<Vec<ExportRow>> {
        let groups = self.groups().into_iter();
        let rows =
            groups.flat_map(|(group, items)| items.iter().flat_map(move |item| item.rows(group)));
        Table { name: "Changes", columns: COLUMNS.map(String::from).into(), rows: rows.collect() }
    }
}

impl Difference {
    /// The changes of outputs in words, without the key and a move of price.
    pub fn other_changes(&self) -> String {
        let fields = self.fields.iter().filter(|field| {
            let is_key = [&field.from, &field.to].iter().any(|it| it.to_string() == self.key);
            !is_key && (field.name != "price" || self.price_move.is_none())
        });
        let changes = fields.map(|field| match (&field.from, &field.to) {
            (Value::Null, to) => format!("{} {}", field.name, to.excerpt()),
            (from, Value::Null) => format!("{} was {}", field.name, from.excerpt()),
            (from, to) => format!("{} {} -> {}", field.name, from.excerpt(), to.excerpt()),
        });
        changes.collect::<Vec<_>>().join(", ")
    }

    /// One for each product that has its address.
    fn rows(&self, group: &str) -> Vec<ExportRow> {
        match &self.products[..] {
            [] | [_] => vec![self.row(group, &self.sku, &self.name)],
            products => products.iter().map(|it| self.row(group, &it.sku, &it.name)).collect(),
        }
    }

    fn row(&self, group: &str, sku: &Option<String>, name: &Option<String>) -> ExportRow {
        let of_move =
            |part: fn(&Move) -> Value| self.price_move.as_ref().map(part).unwrap_or_default();
        ExportRow::plain(vec![
            group.into(),
            sku.clone().into(),
            name.clone().into(),
            self.competitor.clone().into(),
            of_move(|it| it.from.into()),
            of_move(|it| it.to.into()),
            of_move(|it| it.amount.into()),
            of_move(|it| it.percent.into()),
            of_move(|it| it.currency.as_str().into()),
            self.status.map(|status| status.to_string()).into(),
            self.since.clone().into(),
            self.since_run.clone().into(),
            self.other_changes().into(),
            self.key.as_str().into(),
        ])
    }
}
