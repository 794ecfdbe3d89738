//! What is added to an item's journal, and how one transaction takes it in.

use redb::{ReadableTable, Table, WriteTransaction};

use super::cluster::{self, OutboxEntry};
use super::output_index::PackedOutputDigest;
use super::packs::{Compressed, Pack, PackLocation};
use super::schema::{self, Encoded, encode, get};
use super::status_index::{Packed, StatusIndexEntry};
use super::{LedgerKey, OutputIndexEntry, RunHeader, Store, StoreResult};
use crate::engine::{
    Blob, FailureRecord, ItemNo, ItemState, Lane, Record, RunNo, Status, Tally, ledger,
};
use crate::error::StoreError;

/// Records for one item, and all that must become durable with them.
pub struct Append<'a> {
    pub item: ItemNo,
    pub lane: Lane,
    pub records: &'a [Record],
    /// The item's state after those records.
    pub state: &'a ItemState,
    pub blobs: &'a [Blob],
    pub ledger: Vec<(LedgerKey, ledger::LedgerUpdate)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommitResult {
    Committed,
    /// Another run got to the ledger first, and nothing was written.
    LedgerConflict,
}

/// An append with all done that can be done before its transaction begins.
pub(super) struct EncodedAppend {
    item: ItemNo,
    lane: Lane,
    first_seq: u32,
    records: Vec<u8>,
    state: ItemState,
    encoded_state: Vec<u8>,
    brief: Option<OutputIndexEntry>,
    blobs: Vec<Compressed>,
    ledger: Vec<(LedgerKey, ledger::LedgerUpdate)>,
}

/// What came of one append. `None` if its item had changed, and nothing was written.
pub(super) type AppendOutcome = Option<CommitResult>;

impl EncodedAppend {
    pub fn new(append: Append) -> StoreResult<Self> {
        Ok(Self {
            item: append.item,
            lane: append.lane,
            first_seq: append.state.seq - append.records.len() as u32,
            records: encode(&append.records)?,
            state: append.state.clone(),
            encoded_state: encode(append.state)?,
            brief: OutputIndexEntry::of(append.state),
            blobs: append.blobs.iter().map(Compressed::new).collect::<StoreResult<_>>()?,
            ledger: append.ledger,
        })
    }
}

/// Appends that are committed all together, or not at all.
#[derive(Default)]
pub struct Batch(Vec<EncodedAppend>);

impl Batch {
    pub fn add(&mut self, append: Append) -> StoreResult<()> {
        EncodedAppend::new(append).map(|queued| self.0.push(queued))
    }

    /// If somebody else has changed one of its items, this writes nothing and gives that item.
    pub fn commit(self, store: &Store, run: &RunHeader) -> StoreResult<Option<ItemNo>> {
        self.commit_with(store, run, |_| Ok(()))
    }

    pub(super) fn commit_with(
        self,
        store: &Store,
        run: &RunHeader,
        also: impl FnOnce(&WriteTransaction) -> StoreResult<()>,
    ) -> StoreResult<Option<ItemNo>> {
        let (mut writer, transaction) = (Writer::new(store, run), store.begin_write()?);
        if transaction.open_table(schema::RUN_IDS)?.get(run.id.as_str())?.is_none() {
            return Err(StoreError::Conflict);
        }
        let outcomes = writer.write_group(&transaction, &self.0)?;
        if let Some(place) =
            outcomes.iter().position(|outcome| *outcome != Some(CommitResult::Committed))
        {
            transaction.abort()?;
            return Ok(Some(self.0[place].item));
        }
        also(&transaction)?;
        writer.finish(transaction).map(|()| None)
    }
}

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
    notable: Table<'t, (RunNo, ItemNo), Packed>,
    troubled: Table<'t, (RunNo, ItemNo), u64>,
    output_digests: Table<'t, (RunNo, ItemNo), PackedOutputDigest<'static>>,
    ledger: Table<'t, (&'static str, &'static str, &'static str), Encoded>,
    evidence: Table<'t, &'static [u8; 32], PackLocation>,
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
        self.pack.iter_mut().try_for_each(Pack::sync)?;
        Ok(transaction.commit()?)
    }

    fn write_group(
        &mut self,
        transaction: &WriteTransaction,
        group: &[EncodedAppend],
    ) -> StoreResult<Vec<AppendOutcome>> {
        let mut tables = Tables {
            transaction,
            journal: transaction.open_table(schema::JOURNAL)?,
            states: transaction.open_table(schema::STATES)?,
            pending: transaction.open_table(schema::PENDING)?,
            notable: transaction.open_table(schema::STATUS_INDEX)?,
            troubled: transaction.open_table(schema::FAILURE_INDEX)?,
            output_digests: transaction.open_table(schema::OUTPUT_DIGESTS)?,
            ledger: transaction.open_table(schema::LEDGER)?,
            evidence: transaction.open_table(schema::EVIDENCE)?,
        };
        let mut tallies = transaction.open_table(schema::TALLIES)?;
        let mut tally = get(&tallies, self.run.number)?.unwrap_or_default();
        let outcomes = group
            .iter()
            .map(|queued| self.write(&mut tables, &mut tally, queued))
            .collect::<StoreResult<_>>()?;
        tallies.insert(self.run.number, &*encode(&tally)?)?;
        Ok(outcomes)
    }

    fn write(
        &mut self,
        tables: &mut Tables,
        tally: &mut Tally,
        queued: &EncodedAppend,
    ) -> StoreResult<AppendOutcome> {
        let (run, item) = (self.run.number, queued.item);
        let old: ItemState = get(&tables.states, (run, item))?.unwrap_or_default();
        if old.seq != queued.first_seq {
            return Ok(None);
        }
        for (key, change) in &queued.ledger {
            if tables
                .transaction
                .open_table(schema::LEDGER_LOCATIONS)?
                .get(key.task.as_str())?
                .is_some()
            {
                // The task has moved to a cluster since this run began.
                if matches!(change, ledger::LedgerUpdate::Claim { .. }) {
                    return Ok(None);
                }
                let (run, key, change) = (self.run.cluster_name(), key.clone(), change.clone());
                cluster::add_to_outbox(tables.transaction, &OutboxEntry { run, key, change })?;
                continue;
            }
            let mut entry: ledger::LedgerEntry =
                get(&tables.ledger, key.parts())?.unwrap_or_default();
            if !entry.change(self.run.id.as_str(), key.effect, change) {
                return Ok(Some(CommitResult::LedgerConflict));
            }
            tables.ledger.insert(key.parts(), &*encode(&entry)?)?;
        }
        for blob in &queued.blobs {
            let known = tables.evidence.get(&blob.hash.0)?.map(|place| place.value());
            let ours = |place| self.pack.as_ref().is_some_and(|pack| pack.holds(place));
            if !known
                .is_some_and(|place| ours(place) || blob.is_intact_at(&*self.store.volume, place))
            {
                tables.evidence.insert(&blob.hash.0, self.pack()?.append(blob)?)?;
            }
        }
        tables.journal.insert((run, item, queued.first_seq), &*queued.records)?;
        tables.states.insert((run, item), &*queued.encoded_state)?;
        match (old.status == Status::Pending, queued.state.status == Status::Pending) {
            (true, false) => drop(tables.pending.remove((run, item))?),
            (false, true) => drop(tables.pending.insert((run, item), queued.lane)?),
            _ => {}
        }
        match StatusIndexEntry::of(&queued.state, queued.lane) {
            Some(notable) => drop(tables.notable.insert((run, item), notable.pack())?),
            None if old.status != Status::Pending => drop(tables.notable.remove((run, item))?),
            None => {}
        }
        match &queued.brief {
            Some(brief) => drop(tables.output_digests.insert((run, item), brief.pack())?),
            None if old.status != Status::Pending => {
                drop(tables.output_digests.remove((run, item))?)
            }
            None => {}
        }
        if old.is_troubled() || queued.state.is_troubled() {
            let journal = schema::records(&tables.journal, (run, item))?;
            match FailureRecord::digest(&journal, &queued.state, &self.run.stages) {
                Some(digest) => drop(tables.troubled.insert((run, item), digest)?),
                None => drop(tables.troubled.remove((run, item))?),
            }
        }
        tally.replace(&old, &queued.state);
        Ok(Some(CommitResult::Committed))
    }

    fn pack(&mut self) -> StoreResult<&mut Pack> {
        let pack = self.pack.take().map_or_else(|| Pack::create(&*self.store.volume), Ok)?;
        Ok(self.pack.insert(pack))
    }
}
