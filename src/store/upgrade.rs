//! Upgrades a store of format 1 in one transaction: its memory is filled, and its values get checksums.

use std::ops::Bound;

use redb::{Key, ReadableTable, TableHandle, WriteTransaction};

use super::memory::ItemChange;
use super::price_index::PriceTables;
use super::schema::{self, Table, TableVisitor, decode, encode, get};
use super::{Item, RunHeader, RunManifest, Store, StoreResult, checksum};
use crate::engine::ledger::LedgerEntry;
use crate::engine::{
    Actor, Answer, EvidenceTimes, ItemNo, ItemState, Reason, Record, Status, StoredValue, Verdict,
};
use crate::task::Task;
use crate::value::Value;

impl Store {
    pub(super) fn lacks_memory(&self) -> StoreResult<bool> {
        Ok(self.snapshot()?.table_if_any(schema::MEMORY)?.is_none())
    }
}

pub(super) fn upgrade(transaction: &WriteTransaction) -> StoreResult<()> {
    // Another process may have done it meanwhile.
    if transaction.list_tables()?.any(|table| table.name() == schema::MEMORY.name()) {
        return Ok(());
    }
    schema::create_tables(transaction)?;
    let table = transaction.open_table(schema::RUNS)?;
    let runs = table.iter()?.map(|entry| decode(entry?.1.value()));
    let runs: Vec<RunHeader> = runs.collect::<StoreResult<_>>()?;
    drop(table);
    runs.iter().try_for_each(|run| remember_run(transaction, run))?;
    date_writes(transaction, &runs)?;
    schema::visit_tables(&mut AddChecksums(transaction))
}

struct AddChecksums<'a>(&'a WriteTransaction);

impl TableVisitor for AddChecksums<'_> {
    fn packed<K: Key + 'static, V: redb::Value + 'static>(
        &mut self,
        _: Table<K, V>,
    ) -> StoreResult<()> {
        Ok(())
    }

    fn encoded<K: Key + 'static>(&mut self, table: Table<K>) -> StoreResult<()> {
        const BATCH: usize = 1000;
        let (mut table, mut last) = (self.0.open_table(table)?, None::<Vec<u8>>);
        loop {
            let after =
                last.as_deref().map_or(Bound::Unbounded, |key| Bound::Excluded(K::from_bytes(key)));
            let mut batch = Vec::new();
            for entry in table.range((after, Bound::Unbounded))?.take(BATCH) {
                let (key, value) = entry?;
                batch.push((K::as_bytes(&key.value()).as_ref().to_vec(), value.value().to_vec()));
            }
            for (key, value) in batch.iter().filter(|(_, value)| !checksum::is_present(value)) {
                table.insert(K::from_bytes(key), &*checksum::add(value))?;
            }
            let Some((key, _)) = batch.pop() else { return Ok(()) };
            last = Some(key);
        }
    }
}

fn remember_run(transaction: &WriteTransaction, run: &RunHeader) -> StoreResult<()> {
    let manifest: Option<RunManifest> =
        get(&transaction.open_table(schema::MANIFESTS)?, run.number)?;
    let task = manifest.and_then(|manifest| Task::from_definition(manifest.definition).ok());
    let items = transaction.open_table(schema::ITEMS)?;
    let journals = transaction.open_table(schema::JOURNAL)?;
    let mut memory = transaction.open_table(schema::MEMORY)?;
    let mut prices = PriceTables::open(transaction)?;
    let states = transaction.open_table(schema::STATES)?;
    for entry in states.range((run.number, 0)..=(run.number, ItemNo::MAX))? {
        let (id, state) = entry?;
        let mut state: ItemState = decode(state.value())?;
        let item: Option<Item> = get(&items, id.value())?;
        let Some(item) = item.filter(|_| state.status != Status::Pending) else { continue };
        let journal = schema::records(&journals, id.value())?;
        if run.key_column.is_some() {
            state.reviewed.answers.extend(finding_of_wrong(run, &state, &journal));
        }
        if state.status == Status::Accepted && lacks_values(task.as_ref(), &state) {
            // Such an output is no `previous`.
            state.flags.vouched = true;
        }
        let change = ItemChange {
            run,
            item: id.value().1,
            key: &item.key,
            lane: item.lane,
            observed_at: EvidenceTimes::oldest_in(&journal).unwrap_or(run.started),
            old: &ItemState::default(),
            new: &state,
        };
        change.remember(transaction, &mut memory, &mut prices)?;
    }
    Ok(())
}

/// Format 1 let an item be accepted with no value for an output that the task checks.
fn lacks_values(task: Option<&Task>, state: &ItemState) -> bool {
    let (Some(task), Some(StoredValue::Inline(output))) = (task, &state.output) else {
        return false;
    };
    let is_null = |name: &str| output.0.get(name).is_none_or(|value| *value == Value::Null);
    let gathered = || task.done_when.output.iter().filter(|it| !it.1.reads().stages.is_empty());
    gathered().any(|(name, expr)| is_null(name) && task.checks_output(expr))
        || (gathered().next().is_some() && gathered().all(|(name, _)| is_null(name)))
}

/// Format 1 did not keep what a decision was about, so only this part of one can last.
fn finding_of_wrong(run: &RunHeader, state: &ItemState, journal: &[Record]) -> Option<Answer> {
    let value = |stored: &Option<StoredValue>| match stored {
        Some(StoredValue::Inline(output)) => output.0.clone(),
        _ => Value::Null,
    };
    let (withdrawn, output) = (value(&state.reviewed.withdrawn), value(&state.output));
    let verdict = match state.status {
        _ if state.reviewed.right != Some(false) => return None,
        Status::Accepted => Verdict::correcting(&withdrawn, &output),
        _ if state.reason() == Some(Reason::FoundWrong) => {
            Verdict::wrong(&withdrawn, None, state.reviewed.keyed)
        }
        _ => return None,
    };
    journal.iter().rev().find_map(|Record { at, by, why, .. }| {
        let Actor::Person(by) = by else { return None };
        Some(Answer {
            verdict: verdict.clone(),
            by: by.clone(),
            at: *at,
            why: why.clone(),
            run: run.id.to_string(),
            lasts: true,
            situation: None,
            taught: Vec::new(),
        })
    })
}

/// A finished write is taken to have been made when its run began.
fn date_writes(transaction: &WriteTransaction, runs: &[RunHeader]) -> StoreResult<()> {
    let mut ledger = transaction.open_table(schema::LEDGER)?;
    let mut dated = Vec::new();
    for found in ledger.iter()? {
        let (key, entry) = found?;
        let mut entry: LedgerEntry = decode(entry.value())?;
        for done in &mut entry.done {
            let run = runs.iter().find(|run| run.id.as_str() == done.run);
            done.at = done.at.or(run.map(|run| run.started));
        }
        if !entry.done.is_empty() {
            let (task, stage, item) = key.value();
            dated.push(([task, stage, item].map(str::to_owned), encode(&entry)?));
        }
    }
    for ([task, stage, item], entry) in &dated {
        ledger.insert((task.as_str(), stage.as_str(), item.as_str()), entry.as_slice())?;
    }
    Ok(())
}
