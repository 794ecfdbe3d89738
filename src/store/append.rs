//! What is added to an item's journal, and how one transaction writes it.

use redb::{ReadableTable, Table, WriteTransaction};

use super::cluster::{self, OutboxEntry};
use super::memory::{ItemChange, MemoryTable};
use super::new_evidence::{EvidenceTables, NewEvidence, PageRole};
use super::output_index::PackedOutputDigest;
use super::packs::Pack;
use super::price_index::PriceTables;
use super::schema::{self, Encoded, encode, get};
use super::status_index::{PackedStatus, StatusIndexEntry};
use super::{
    CriteriaAmendment, FollowUp, Item, Journal, LedgerKey, LessonChange, LessonNote,
    OutputIndexEntry, RunChange, RunHeader, Store, StoreResult,
};
use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::engine::{
    Blob, EvidenceTimes, FailureRecord, ItemMemory, ItemNo, ItemState, Lane, Record, RunNo, Status,
    Tally,
};
use crate::error::StoreError;
use crate::hash::Hash;

/// Records for one item, and all that must become durable with them.
pub struct Append<'a> {
    pub item: ItemNo,
    pub key: &'a str,
    pub lane: Lane,
    pub records: &'a [Record],
    /// The item's state after those records.
    pub state: &'a ItemState,
    pub blobs: &'a [Blob],
    pub ledger: Vec<(LedgerKey, LedgerUpdate)>,
}

/// Whether an append was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommitResult {
    Committed,
    /// Another run got to the ledger first, and nothing was written.
    LedgerConflict,
}

/// An append, encoded and compressed before its transaction begins.
pub(super) struct EncodedAppend {
    pub item: ItemNo,
    key: String,
    lane: Lane,
    first_seq: u32,
    records: Vec<u8>,
    /// Boxed, since the append is moved through a queue and sorted.
    state: Box<ItemState>,
    encoded_state: Vec<u8>,
    output_entry: Option<OutputIndexEntry>,
    blobs: Vec<NewEvidence>,
    /// All the evidence that its records name.
    referenced: Vec<Hash>,
    ledger: Vec<(LedgerKey, LedgerUpdate)>,
}

/// The result of one append. `None` if its item had changed, and nothing was written.
pub(super) type AppendOutcome = Option<CommitResult>;

impl EncodedAppend {
    /// With a journal, a page may be stored as its difference from an earlier one.
    pub fn new(append: Append, journal: Option<&Journal>) -> StoreResult<Self> {
        let prepare = |blob| match (journal, PageRole::of(blob, append.records)) {
            (Some(journal), Some(role)) => {
                NewEvidence::page(blob, role, (&journal.task, append.key), &*journal.recent()?)
            }
            _ => NewEvidence::whole(blob),
        };
        let pieces = append.records.iter().flat_map(|record| record.event.pieces());
        Ok(Self {
            item: append.item,
            key: append.key.to_owned(),
            lane: append.lane,
            first_seq: append.state.seq - append.records.len() as u32,
            records: encode(&append.records)?,
            state: Box::new(append.state.clone()),
            encoded_state: encode(append.state)?,
            output_entry: OutputIndexEntry::of(append.state),
            blobs: append.blobs.iter().map(prepare).collect::<StoreResult<_>>()?,
            referenced: pieces.map(|piece| piece.hash).collect(),
            ledger: append.ledger,
        })
    }
}

/// Appends that are committed all together, or not at all.
#[derive(Default)]
pub struct Batch {
    appends: Vec<EncodedAppend>,
    pub lessons: Vec<LessonChange>,
    /// What the run's report is to say of those changes.
    pub lesson_note: Option<LessonNote>,
    pub follow_up: Option<FollowUp>,
    /// Whether an item gains, loses or changes an output.
    pub changes_output: bool,
}

impl Batch {
    pub fn add(&mut self, append: Append) -> StoreResult<()> {
        self.appends.push(EncodedAppend::new(append, None)?);
        Ok(())
    }

    /// Adds records that have no evidence and leave the ledger alone, if there are any.
    pub fn add_records(
        &mut self,
        item: ItemNo,
        Item { key, lane, .. }: &Item,
        records: &[Record],
        state: &ItemState,
    ) -> StoreResult<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.add(Append { item, key, lane: *lane, records, state, blobs: &[], ledger: Vec::new() })
    }

    pub fn has_appends(&self) -> bool {
        !self.appends.is_empty()
    }

    /// Commits the appends, and any change to the run's criteria, in one transaction. If somebody
    /// else has changed one of the items, this writes nothing and gives that item.
    pub fn commit(
        &self,
        store: &Store,
        run: &RunHeader,
        amendment: Option<&CriteriaAmendment>,
    ) -> StoreResult<Option<ItemNo>> {
        let mut writer = Writer::new(store, run);
        let transaction = store.begin_write()?;
        if transaction.open_table(schema::RUN_IDS)?.get(run.id.as_str())?.is_none() {
            return Err(StoreError::Conflict);
        }
        let outcomes = writer.write_group(&transaction, &self.appends)?;
        if let Some(index) = outcomes.iter().position(|it| *it != Some(CommitResult::Committed)) {
            transaction.abort()?;
            return Ok(Some(self.appends[index].item));
        }
        if let Some(amendment) = amendment {
            amendment.write(&transaction)?;
        }
        self.lessons.iter().try_for_each(|change| change.write(&transaction))?;
        if let Some(note) = &self.lesson_note {
            let mut notes = transaction.open_table(schema::LESSON_NOTES)?;
            let number = notes.range((run.number, 0)..=(run.number, u32::MAX))?.count() as u32;
            notes.insert((run.number, number), &*encode(note)?)?;
        }
        if let Some(follow_up) = &self.follow_up {
            follow_up.write(&transaction)?;
        }
        if self.changes_output && run.links.part_of.is_some() {
            FollowUp::new(run, RunChange::Rows).write(&transaction)?;
        }
        writer.finish(transaction).map(|()| None)
    }
}

/// Writes one run's appends to the tables, and their evidence to a pack of its own.
pub(super) struct Writer {
    store: Store,
    run: RunHeader,
    pack: Option<Pack>,
}

struct Tables<'t> {
    transaction: &'t WriteTransaction,
    journal: Table<'t, (RunNo, ItemNo, u32), Encoded>,
    states: Table<'t, (RunNo, ItemNo), Encoded>,
    pending: Table<'t, (RunNo, ItemNo), Lane>,
    status_index: Table<'t, (RunNo, ItemNo), PackedStatus>,
    failure_index: Table<'t, (RunNo, ItemNo), u64>,
    output_digests: Table<'t, (RunNo, ItemNo), PackedOutputDigest<'static>>,
    evidence: EvidenceTables<'t>,
    memory: MemoryTable<'t>,
    prices: PriceTables<'t>,
    tally: Tally,
}

impl Writer {
    pub fn new(store: &Store, run: &RunHeader) -> Self {
        Self { store: store.clone(), run: run.clone(), pack: None }
    }

    pub fn commit(&mut self, group: &[EncodedAppend]) -> StoreResult<Vec<AppendOutcome>> {
        let transaction = self.store.begin_write()?;
        let outcomes = self.write_group(&transaction, group)?;
        self.finish(transaction).map(|()| outcomes)
    }

    fn finish(&mut self, transaction: WriteTransaction) -> StoreResult<()> {
        // Evidence is on disk before any record that names it.
        if let Some(pack) = &mut self.pack {
            pack.sync()?;
        }
        self.store.commit(transaction)
    }

    fn write_group(
        &mut self,
        transaction: &WriteTransaction,
        group: &[EncodedAppend],
    ) -> StoreResult<Vec<AppendOutcome>> {
        let mut tallies = transaction.open_table(schema::TALLIES)?;
        let mut tables = Tables {
            transaction,
            journal: transaction.open_table(schema::JOURNAL)?,
            states: transaction.open_table(schema::STATES)?,
            pending: transaction.open_table(schema::PENDING)?,
            status_index: transaction.open_table(schema::STATUS_INDEX)?,
            failure_index: transaction.open_table(schema::FAILURE_INDEX)?,
            output_digests: transaction.open_table(schema::OUTPUT_DIGESTS)?,
            evidence: EvidenceTables::open(transaction)?,
            memory: transaction.open_table(schema::MEMORY)?,
            prices: PriceTables::open(transaction)?,
            tally: get(&tallies, self.run.number)?.unwrap_or_default(),
        };
        let outcomes = group.iter().map(|append| self.write(&mut tables, append));
        let outcomes = outcomes.collect::<StoreResult<_>>()?;
        tallies.insert(self.run.number, &*encode(&tables.tally)?)?;
        let referenced = group.iter().flat_map(|append| append.referenced.iter().copied());
        self.store.keep_from_gc(transaction, referenced)?;
        Ok(outcomes)
    }

    fn write(&mut self, tables: &mut Tables, append: &EncodedAppend) -> StoreResult<AppendOutcome> {
        let id = (self.run.number, append.item);
        let old: ItemState = get(&tables.states, id)?.unwrap_or_default();
        if old.seq != append.first_seq {
            return Ok(None);
        }
        for (key, change) in &append.ledger {
            let locations = tables.transaction.open_table(schema::LEDGER_LOCATIONS)?;
            if locations.get(key.task.as_str())?.is_some() {
                // The task has moved to a cluster since this run began.
                if matches!(change, LedgerUpdate::Claim { .. }) {
                    return Ok(None);
                }
                let run = self.run.cluster_name();
                let entry = OutboxEntry { run, key: key.clone(), change: change.clone() };
                cluster::add_to_outbox(tables.transaction, &entry)?;
                continue;
            }
            let mut entry: LedgerEntry =
                get(&tables.transaction.open_table(schema::LEDGER)?, key.parts())?
                    .unwrap_or_default();
            if !entry.change(self.run.id.as_str(), key.effect, change) {
                return Ok(Some(CommitResult::LedgerConflict));
            }
            schema::put_ledger_entry(tables.transaction, key.parts(), &entry)?;
        }
        for blob in &append.blobs {
            let item = (self.run.task.as_str(), append.key.as_str());
            tables.evidence.add(blob, item, &mut self.pack, &*self.store.volume)?;
        }
        tables.journal.insert((id.0, id.1, append.first_seq), &*append.records)?;
        tables.states.insert(id, &*append.encoded_state)?;
        let was_pending = old.status == Status::Pending;
        match (was_pending, append.state.status == Status::Pending) {
            (true, false) => drop(tables.pending.remove(id)?),
            (false, true) => drop(tables.pending.insert(id, append.lane)?),
            _ => {}
        }
        match StatusIndexEntry::of(&append.state, append.lane) {
            Some(entry) => drop(tables.status_index.insert(id, entry.pack())?),
            None if was_pending => {}
            None => drop(tables.status_index.remove(id)?),
        }
        match &append.output_entry {
            Some(entry) => drop(tables.output_digests.insert(id, entry.pack())?),
            None if was_pending => {}
            None => drop(tables.output_digests.remove(id)?),
        }
        if old.may_have_failure_record() || append.state.may_have_failure_record() {
            let journal = schema::records(&tables.journal, id)?;
            match FailureRecord::digest(&journal, &append.state, &self.run.stages) {
                Some(digest) => drop(tables.failure_index.insert(id, digest)?),
                None => drop(tables.failure_index.remove(id)?),
            }
        }
        if ItemMemory::is_affected(&old, &append.state) {
            let observed_at = match append.state.observed_at {
                Some(at) => Some(at),
                None => EvidenceTimes::oldest_in(&schema::records(&tables.journal, id)?),
            };
            let change = ItemChange {
                run: &self.run,
                item: append.item,
                key: &append.key,
                lane: append.lane,
                observed_at: observed_at.unwrap_or(self.run.started),
                old: &old,
                new: &append.state,
            };
            change.remember(tables.transaction, &mut tables.memory, &mut tables.prices)?;
        }
        tables.tally.replace(&old, &append.state);
        let is_output_new = old.status.has_output() && old.output != append.state.output;
        tables.tally.revision += u64::from(old.status != append.state.status || is_output_new);
        Ok(Some(CommitResult::Committed))
    }
}
