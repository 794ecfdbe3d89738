//! `[inputs]`: where a task's items come from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::Listing;
use super::load::parse_nonblank;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::vars::{TaskVars, parse_item};
use crate::expr::{Expr, Names};
use crate::tables::Encoding;
use crate::value::Fields;

/// The source of a task's items, and how they are read.
#[derive(Debug, Default)]
pub struct InputSpec {
    pub file: Option<PathBuf>,
    pub items: Option<Vec<Fields>>,
    pub key: Option<String>,
    pub sheet: Option<String>,
    pub encoding: Option<Encoding>,
    pub listing: Option<Listing>,
    pub parent: Option<ParentSpec>,
    /// The rows of a price run's comparison: that of the run with this ID, or if it is empty, the latest.
    pub comparison: Option<String>,
    /// The age at which a comparison's lowest price no longer allows a write.
    pub max_age: Option<Duration>,
    /// Whether no rows at all make a finished run, and not a refusal.
    pub allow_empty: bool,
}

/// Another task, whose items give this one's rows.
#[derive(Debug)]
pub struct ParentSpec {
    pub path: PathBuf,
    pub vars: BTreeMap<String, String>,
    /// It reads an item's output as the first stage's result.
    pub rows: Expr,
}

impl InputSpec {
    pub(super) fn parse(entry: TomlEntry, task_writes: bool, vars: &TaskVars) -> Parsed<Self> {
        let keys = ["file", "items", "key", "sheet", "encoding", "comparison", "max_age"];
        let table =
            entry.table(&[&keys[..], &["task", "vars", "allow_empty"], &Listing::KEYS].concat())?;
        table.one_of(&["file", "items", "http", "command", "task"])?;
        table.one_of(&["task", "comparison"])?;
        let parent = ParentSpec::parse(&table, vars)?;
        let listing = if parent.is_some() { None } else { Listing::parse(&table, vars)? };
        if task_writes && table.get("key").is_none() {
            return Err(entry
                .key_error("a task that writes needs `key`, the column that identifies an item")
                .help("a later run knows by the key what was already written"));
        }
        Ok(Self {
            file: table.optional("file", TomlEntry::text)?.map(Into::into),
            items: table.optional("items", |items| items.each(parse_item))?,
            key: table.optional("key", parse_nonblank)?,
            sheet: table.optional("sheet", parse_nonblank)?,
            encoding: table.optional("encoding", |label| {
                label.text()?.parse().map_err(|cause: String| label.error(cause))
            })?,
            listing,
            parent,
            comparison: table.optional("comparison", |run| vars.fill(run))?,
            max_age: table.optional("max_age", |age| match table.get("comparison") {
                Some(_) => vars.duration(age),
                None => Err(age.key_error("`max_age` is for inputs from a `comparison`")),
            })?,
            allow_empty: table.or_default("allow_empty", |flag| vars.flag(flag))?,
        })
    }
}

impl ParentSpec {
    fn parse(table: &TomlTable, vars: &TaskVars) -> Parsed<Option<Self>> {
        let Some(path) = table.get("task") else {
            return table.ensure_absent(&["vars"], "goes with `task`").map(|()| None);
        };
        let of_listing = ["next", "cursor", "limit", "timeout", "sheet", "encoding"];
        table.ensure_absent(&of_listing, "cannot go with `task`")?;
        let names = Names { stages: vec![("output".to_owned(), None)], ..vars.names.clone() };
        let rows = table.required("rows").map_err(|diagnostic| {
            diagnostic
                .help("say what each of that task's items gives, as in rows = \"output.links\"")
        })?;
        let given = table.or_default("vars", |all| all.named(|value| vars.fill(value)))?;
        Ok(Some(Self {
            path: vars.fill(path)?.into(),
            vars: given.into_iter().collect(),
            rows: rows.expr(&names)?,
        }))
    }
}
