//! Results across runs: what changed between two, and one item's history.

use serde::Serialize;

use super::ItemResult;
use crate::engine::ItemNo;
use crate::error::{Error, StoreError};
use crate::store::{OutputDigest, RunHeader, RunId, Snapshot, Store};
use crate::value::{Value, is_note};

/// How the items of two runs of a task differ.
#[derive(Serialize)]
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
    /// How many each group has, of which the lists may hold only a page.
    pub totals: Groups<usize>,
}

/// One value for each group of a [`Diff`].
#[derive(Default, Serialize)]
pub struct Groups<T> {
    changed: T,
    new: T,
    gone: T,
    unverified: T,
    recovered: T,
}

/// One key's item in the earlier run and in the later.
type Pair = (Option<ItemNo>, Option<ItemNo>);

/// The outputs of one item that differ between two runs.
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

/// An item's result in one run.
#[derive(Serialize)]
pub struct HistoryEntry {
    pub run_id: RunId,
    pub task: String,
    pub started: String,
    #[serde(flatten)]
    pub result: ItemResult,
}

/// By default `to` is the latest run, and `from` the run of its task before it.
pub fn diff(store: &Store, from: Option<&RunId>, to: Option<&RunId>) -> Result<Diff, Error> {
    changes(store, from, to, 0, usize::MAX)
}

/// As [`diff`], with a page of each group.
pub fn changes(
    store: &Store,
    from: Option<&RunId>,
    to: Option<&RunId>,
    offset: usize,
    limit: usize,
) -> Result<Diff, Error> {
    let to = store.find_run(to)?;
    let from = match from {
        Some(from) => store.find_run(Some(from))?,
        None => earlier_runs(store, &to)?.pop().ok_or_else(|| {
            let RunHeader { id, task, .. } = &to;
            let why = "so there is none to compare it with";
            Error::Usage(format!("{id} is the first run of {task}, {why}"))
        })?,
    };
    let snapshot = store.snapshot()?;
    let (pairs, unchanged) = classify(&snapshot, &from, &to)?;
    let read =
        |run, item: Option<_>| item.map(|it| ItemResult::read(&snapshot, run, it)).transpose();
    let page = |pairs: &[Pair]| -> Result<Vec<Difference>, StoreError> {
        let compare =
            |&(old, new): &Pair| Ok(Difference::between(read(&from, old)?, read(&to, new)?));
        pairs.iter().skip(offset).take(limit).map(compare).collect()
    };
    Ok(Diff {
        from: from.id.to_string(),
        to: to.id.to_string(),
        changed: page(&pairs.changed)?,
        new: page(&pairs.new)?,
        gone: page(&pairs.gone)?,
        unverified: page(&pairs.unverified)?,
        recovered: page(&pairs.recovered)?,
        unchanged,
        totals: Groups {
            changed: pairs.changed.len(),
            new: pairs.new.len(),
            gone: pairs.gone.len(),
            unverified: pairs.unverified.len(),
            recovered: pairs.recovered.len(),
        },
    })
}

/// The runs of the same task before this one, the oldest first.
pub fn earlier_runs(store: &Store, run: &RunHeader) -> Result<Vec<RunHeader>, StoreError> {
    let mut runs = store.snapshot()?.runs()?;
    runs.retain(|other| other.task == run.task && other.number < run.number);
    Ok(runs)
}

/// The item in every run that has it, in the order in which it was observed.
pub fn history(store: &Store, key: &str) -> Result<Vec<HistoryEntry>, Error> {
    let (snapshot, mut entries) = (store.snapshot()?, Vec::new());
    for run in snapshot.runs()? {
        let Some(item) = snapshot.find_item(run.number, key)? else { continue };
        let (result, started) = (ItemResult::read(&snapshot, &run, item)?, run.started.to_string());
        entries.push(HistoryEntry { run_id: run.id, task: run.task, started, result });
    }
    if entries.is_empty() {
        return Err(Error::Usage(format!("no run has an item with the key {key:?}")));
    }
    entries.sort_by(|one, other| one.time().cmp(other.time()));
    Ok(entries)
}

impl HistoryEntry {
    /// When it was observed, or for a pending item, when its run began.
    pub fn time(&self) -> &str {
        self.result.observed_at.as_deref().unwrap_or(&self.started)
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
}

/// Puts each key of either run in its group, and counts those that are in none.
fn classify(
    snapshot: &Snapshot,
    from: &RunHeader,
    to: &RunHeader,
) -> Result<(Groups<Vec<Pair>>, u64), StoreError> {
    let lost_an_output = from.outputs.iter().any(|name| !to.outputs.contains(name));
    let differ = |(earlier, old): (ItemNo, OutputDigest), (later, new): (ItemNo, OutputDigest)| {
        if old.fingerprint == new.fingerprint || !(lost_an_output || old.is_large || new.is_large) {
            return Ok(old.fingerprint != new.fingerprint);
        }
        let old = ItemResult::read(snapshot, from, earlier)?;
        let new = ItemResult::read(snapshot, to, later)?;
        Ok::<_, StoreError>(!Difference::between(Some(old), Some(new)).fields.is_empty())
    };
    let (before, after, partners) = std::thread::scope(|threads| {
        let [before, after] =
            [from, to].map(|run| threads.spawn(|| snapshot.output_digests(run.number, run.total)));
        let partners = snapshot.partners(from, to);
        let [before, after] = [before, after]
            .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok::<_, StoreError>((before?, after?, partners?))
    })?;
    let mut before: Vec<Option<OutputDigest>> = before.into_iter().map(Some).collect();
    let (mut groups, mut unchanged) = (Groups::<Vec<Pair>>::default(), 0);
    for ((item, new), partner) in (0..).zip(after).zip(partners) {
        let group = match partner.and_then(|old| before.get_mut(old as usize)?.take()) {
            None => &mut groups.new,
            Some(old) if new.is_gone && !old.is_gone => &mut groups.gone,
            Some(old) if old.has_output && !new.has_output => &mut groups.unverified,
            Some(old) if !old.has_output && new.has_output => &mut groups.recovered,
            Some(old) if differ((partner.unwrap_or_default(), old), (item, new))? => {
                &mut groups.changed
            }
            Some(_) => {
                unchanged += 1;
                continue;
            }
        };
        group.push((partner, Some(item)));
    }
    let left_out = (0..).zip(before).filter(|(_, unmatched)| unmatched.is_some());
    groups.gone.extend(left_out.map(|(item, _)| (Some(item), None)));
    Ok((groups, unchanged))
}

impl Difference {
    fn between(old: Option<ItemResult>, new: Option<ItemResult>) -> Self {
        let value = |item: &Option<ItemResult>, name: &str| {
            item.as_ref().and_then(|item| item.output.get(name)).cloned().unwrap_or_default()
        };
        let latest = new.as_ref().or(old.as_ref());
        let names =
            latest.into_iter().flat_map(|item| item.output.keys()).filter(|it| !is_note(it));
        let fields = names.map(|name| FieldChange {
            name: name.to_string(),
            from: value(&old, name),
            to: value(&new, name),
        });
        let key = latest.map(|item| item.key.clone()).unwrap_or_default();
        Self { key, fields: fields.filter(|field| field.from != field.to).collect() }
    }
}
