//! Results across runs: what changed between two, and one item's history.

use serde::Serialize;

use super::ItemResult;
use crate::Error;
use crate::engine::Reason;
use crate::store::{RunId, Store};
use crate::value::Value;

#[derive(Default, Serialize)]
pub struct Diff {
    pub from: String,
    pub to: String,
    /// Verified in both runs, with different outputs.
    pub changed: Vec<Difference>,
    /// Only in the later run.
    pub new: Vec<Difference>,
    /// Only in the earlier run, or since found to be gone.
    pub gone: Vec<Difference>,
    /// Verified in the earlier run only.
    pub unverified: Vec<Difference>,
    /// Verified in the later run only.
    pub recovered: Vec<Difference>,
    pub unchanged: u64,
}

#[derive(Serialize)]
pub struct Difference {
    pub key: String,
    pub fields: Vec<FieldChange>,
}

#[derive(Serialize)]
pub struct FieldChange {
    pub name: String,
    pub from: Value,
    pub to: Value,
}

#[derive(Serialize)]
pub struct HistoryEntry {
    pub run_id: RunId,
    pub task: String,
    pub started: String,
    #[serde(flatten)]
    pub result: ItemResult,
}

impl Store {
    /// By default `to` is the latest run, and `from` the run of its task before it.
    pub(crate) fn diff(&self, from: Option<&RunId>, to: Option<&RunId>) -> Result<Diff, Error> {
        let (to, snapshot) = (self.find_run(to)?, self.snapshot()?);
        let from = match from {
            Some(from) => self.find_run(Some(from))?,
            None => (snapshot.runs()?.into_iter())
                .rfind(|run| run.task == to.task && run.number < to.number)
                .ok_or_else(|| {
                    Error::Usage(format!(
                        "{} is the first run of {}, so there is none to compare it with",
                        to.id, to.task
                    ))
                })?,
        };
        let mut diff = Diff { from: from.id.to_string(), to: to.id.to_string(), ..Diff::default() };
        for item in 0..to.total {
            let new = ItemResult::read(&snapshot, &to, item)?;
            diff.add(ItemResult::find(&snapshot, &from, &new.key)?.as_ref(), &new);
        }
        for item in 0..from.total {
            let old = ItemResult::read(&snapshot, &from, item)?;
            if snapshot.find_item(to.number, &old.key)?.is_none() {
                diff.gone.push(Difference::between(&old.key, Some(&old), None));
            }
        }
        Ok(diff)
    }

    /// The item in every run that has it, the oldest first.
    pub(crate) fn history(&self, key: &str) -> Result<Vec<HistoryEntry>, Error> {
        let (snapshot, mut entries) = (self.snapshot()?, Vec::new());
        for run in snapshot.runs()? {
            if let Some(result) = ItemResult::find(&snapshot, &run, key)? {
                entries.push(HistoryEntry {
                    run_id: run.id,
                    task: run.task,
                    started: run.started.to_string(),
                    result,
                });
            }
        }
        if entries.is_empty() {
            return Err(Error::Usage(format!("no run has an item with the key {key:?}")));
        }
        Ok(entries)
    }
}

impl Diff {
    pub fn groups(&self) -> [(&'static str, &[Difference]); 5] {
        [
            ("changed", &self.changed),
            ("new", &self.new),
            ("gone", &self.gone),
            ("unverified", &self.unverified),
            ("recovered", &self.recovered),
        ]
    }

    fn add(&mut self, old: Option<&ItemResult>, new: &ItemResult) {
        let difference = Difference::between(&new.key, old, Some(new));
        let (verified, gone) = (|item: &ItemResult| item.status.has_output(), Some(Reason::Gone));
        match old {
            None => self.new.push(difference),
            Some(old) if new.reason == gone && old.reason != gone => self.gone.push(difference),
            Some(old) if verified(old) && !verified(new) => self.unverified.push(difference),
            Some(old) if !verified(old) && verified(new) => self.recovered.push(difference),
            Some(_) if difference.fields.is_empty() => self.unchanged += 1,
            Some(_) => self.changed.push(difference),
        }
    }
}

impl Difference {
    /// An output whose name ends in `_note` describes a result, and is no part of it.
    fn between(key: &str, old: Option<&ItemResult>, new: Option<&ItemResult>) -> Self {
        let value = |item: Option<&ItemResult>, name: &str| {
            item.and_then(|item| item.output.get(name)).cloned().unwrap_or_default()
        };
        let names = new
            .or(old)
            .into_iter()
            .flat_map(|item| item.output.keys())
            .filter(|name| !name.ends_with("_note"));
        let fields = names.map(|name| FieldChange {
            name: name.to_string(),
            from: value(old, name),
            to: value(new, name),
        });
        Self {
            key: key.to_owned(),
            fields: fields.filter(|field| field.from != field.to).collect(),
        }
    }
}
