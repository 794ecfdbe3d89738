//! The journal's writer: one thread that commits whatever has queued up, with no timer.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use redb::{ReadableTable, Table, WriteTransaction};
use tokio::sync::{mpsc, oneshot};

use super::index::{Notable, Packed};
use super::packs::{Compressed, Pack, Place};
use super::schema::{self, Encoded, encode, get};
use super::{ItemNo, Lane, LedgerKey, RunHeader, RunNo, Store, StoreError, Stored};
use crate::engine::{Blob, ItemState, Mishap, Record, Status, Tally, ledger};

const LARGEST_GROUP: usize = 4096;

/// Records for one item, and all that must become durable with them.
pub struct Append<'a> {
    pub item: ItemNo,
    pub lane: Lane,
    pub records: &'a [Record],
    /// The item's state after those records.
    pub state: &'a ItemState,
    pub blobs: &'a [Blob],
    pub ledger: Vec<(LedgerKey, ledger::Change)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Committed {
    Yes,
    /// Another run got to the ledger first, and nothing was written.
    Outrun,
}

/// Resolves when an append is durable.
pub struct Receipt(oneshot::Receiver<Stored<Committed>>);

impl Receipt {
    pub async fn durable(self) -> Stored<Committed> {
        self.0
            .await
            .unwrap_or_else(|_| Err(std::io::Error::other("the journal's writer stopped").into()))
    }
}

/// Appends to one run's journal, in order. After one commit fails, every later one does. An append
/// to an item that somebody else has changed is refused alone, with [`StoreError::Conflict`].
pub struct Journal {
    queue: Option<mpsc::UnboundedSender<(Queued, Reply)>>,
    thread: Option<JoinHandle<()>>,
    failure: Failure,
}

/// The first commit that failed. It is locked while a commit is under way.
type Failure = Arc<Mutex<Option<StoreError>>>;

struct Queued {
    item: ItemNo,
    lane: Lane,
    first_seq: u32,
    records: Vec<u8>,
    state: ItemState,
    encoded_state: Vec<u8>,
    blobs: Vec<Compressed>,
    ledger: Vec<(LedgerKey, ledger::Change)>,
}

type Reply = oneshot::Sender<Stored<Committed>>;
/// What came of one append. `None` if its item had changed, and nothing was written.
type Outcome = Option<Committed>;

impl Queued {
    fn new(append: Append) -> Stored<Self> {
        Ok(Self {
            item: append.item,
            lane: append.lane,
            first_seq: append.state.seq - append.records.len() as u32,
            records: encode(&append.records)?,
            state: append.state.clone(),
            encoded_state: encode(append.state)?,
            blobs: append.blobs.iter().map(Compressed::new).collect::<Stored<_>>()?,
            ledger: append.ledger,
        })
    }
}

/// Appends that are committed all together, or not at all.
#[derive(Default)]
pub struct Batch(Vec<Queued>);

impl Batch {
    pub fn add(&mut self, append: Append) -> Stored<()> {
        Queued::new(append).map(|queued| self.0.push(queued))
    }

    /// If somebody else has changed one of its items, this writes nothing and gives that item.
    pub fn commit(self, store: &Store, run: &RunHeader) -> Stored<Option<ItemNo>> {
        self.commit_with(store, run, |_| Ok(()))
    }

    pub(super) fn commit_with(
        self,
        store: &Store,
        run: &RunHeader,
        also: impl FnOnce(&WriteTransaction) -> Stored<()>,
    ) -> Stored<Option<ItemNo>> {
        let (mut writer, transaction) = (Writer::new(store, run), store.begin_write()?);
        if transaction.open_table(schema::RUN_IDS)?.get(run.id.as_str())?.is_none() {
            return Err(StoreError::Conflict);
        }
        let outcomes = writer.write_group(&transaction, &self.0)?;
        if let Some(place) = outcomes.iter().position(|outcome| *outcome != Some(Committed::Yes)) {
            transaction.abort()?;
            return Ok(Some(self.0[place].item));
        }
        also(&transaction)?;
        writer.finish(transaction).map(|()| None)
    }
}

impl Journal {
    pub fn open(store: &Store, run: &RunHeader) -> Stored<Self> {
        let (queue, queued) = mpsc::unbounded_channel();
        let writer = Writer::new(store, run);
        let failure = writer.failure.clone();
        #[cfg(test)]
        if crate::sim::clock::now().is_some() {
            tokio::spawn(writer.serve_in_simulated_time(queued));
            return Ok(Self { queue: Some(queue), thread: None, failure });
        }
        let thread = std::thread::Builder::new()
            .name("journal".into())
            .spawn(move || writer.serve(queued))?;
        Ok(Self { queue: Some(queue), thread: Some(thread), failure })
    }

    /// Why a commit failed, if one did. After that, the database gives others no cause.
    pub fn failure(&self) -> Option<StoreError> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Encodes and compresses on the caller's thread, to keep the one writer free.
    pub fn append(&self, append: Append) -> Stored<Receipt> {
        let (reply, receipt) = oneshot::channel();
        let queued = Queued::new(append)?;
        // If the writer is gone, the receipt says so.
        if let Some(queue) = &self.queue {
            let _ = queue.send((queued, reply));
        }
        Ok(Receipt(receipt))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.queue = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Writer {
    store: Store,
    run: RunHeader,
    pack: Option<Pack>,
    failure: Failure,
}

struct Tables<'t> {
    journal: Table<'t, (RunNo, ItemNo, u32), Encoded>,
    states: Table<'t, (RunNo, ItemNo), Encoded>,
    pending: Table<'t, (RunNo, ItemNo), Lane>,
    notable: Table<'t, (RunNo, ItemNo), Packed>,
    troubled: Table<'t, (RunNo, ItemNo), u64>,
    ledger: Table<'t, (&'static str, &'static str, &'static str), Encoded>,
    evidence: Table<'t, &'static [u8; 32], Place>,
}

impl Writer {
    fn new(store: &Store, run: &RunHeader) -> Self {
        Self { store: store.clone(), run: run.clone(), pack: None, failure: Failure::default() }
    }

    fn serve(mut self, mut queue: mpsc::UnboundedReceiver<(Queued, Reply)>) {
        let mut group = Vec::new();
        while queue.blocking_recv_many(&mut group, LARGEST_GROUP) > 0 {
            self.answer(std::mem::take(&mut group));
        }
    }

    /// A thread would make a seed unrepeatable.
    #[cfg(test)]
    async fn serve_in_simulated_time(
        mut self,
        mut queue: mpsc::UnboundedReceiver<(Queued, Reply)>,
    ) {
        let mut group = Vec::new();
        while queue.recv_many(&mut group, LARGEST_GROUP).await > 0 {
            crate::sim::clock::commit_delay().await;
            self.answer(std::mem::take(&mut group));
        }
    }

    fn answer(&mut self, group: Vec<(Queued, Reply)>) {
        let (group, replies): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let shared = self.failure.clone();
        let mut failure = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let outcomes = failure.clone().map_or_else(|| self.commit(&group), Err);
        *failure = outcomes.as_ref().err().cloned();
        drop(failure);
        for (place, reply) in replies.into_iter().enumerate() {
            let outcomes = outcomes.as_ref().map_err(Clone::clone);
            let _ = reply.send(outcomes.and_then(|all| all[place].ok_or(StoreError::Conflict)));
        }
    }

    fn commit(&mut self, group: &[Queued]) -> Stored<Vec<Outcome>> {
        let transaction = self.store.begin_write()?;
        let outcomes = self.write_group(&transaction, group)?;
        self.finish(transaction).map(|()| outcomes)
    }

    fn finish(&mut self, transaction: WriteTransaction) -> Stored<()> {
        // Evidence is on disk before any record that names it.
        self.pack.iter_mut().try_for_each(Pack::sync)?;
        Ok(transaction.commit()?)
    }

    fn write_group(
        &mut self,
        transaction: &WriteTransaction,
        group: &[Queued],
    ) -> Stored<Vec<Outcome>> {
        let mut tables = Tables {
            journal: transaction.open_table(schema::JOURNAL)?,
            states: transaction.open_table(schema::STATES)?,
            pending: transaction.open_table(schema::PENDING)?,
            notable: transaction.open_table(schema::NOTABLE)?,
            troubled: transaction.open_table(schema::TROUBLED)?,
            ledger: transaction.open_table(schema::LEDGER)?,
            evidence: transaction.open_table(schema::EVIDENCE)?,
        };
        let mut tallies = transaction.open_table(schema::TALLIES)?;
        let mut tally = get(&tallies, self.run.number)?.unwrap_or_default();
        let outcomes = group
            .iter()
            .map(|queued| self.write(&mut tables, &mut tally, queued))
            .collect::<Stored<_>>()?;
        tallies.insert(self.run.number, &*encode(&tally)?)?;
        Ok(outcomes)
    }

    fn write(
        &mut self,
        tables: &mut Tables,
        tally: &mut Tally,
        queued: &Queued,
    ) -> Stored<Outcome> {
        let (run, item) = (self.run.number, queued.item);
        let old: ItemState = get(&tables.states, (run, item))?.unwrap_or_default();
        if old.seq != queued.first_seq {
            return Ok(None);
        }
        for (key, change) in &queued.ledger {
            let mut entry: ledger::Entry = get(&tables.ledger, key.parts())?.unwrap_or_default();
            if !entry.change(self.run.id.as_str(), key.effect, change) {
                return Ok(Some(Committed::Outrun));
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
        match Notable::of(&queued.state, queued.lane) {
            Some(notable) => drop(tables.notable.insert((run, item), notable.pack())?),
            None if old.status != Status::Pending => drop(tables.notable.remove((run, item))?),
            None => {}
        }
        if old.is_troubled() || queued.state.is_troubled() {
            let journal = schema::records(&tables.journal, (run, item))?;
            match Mishap::digest(&journal, &queued.state, &self.run.stages) {
                Some(digest) => drop(tables.troubled.insert((run, item), digest)?),
                None => drop(tables.troubled.remove((run, item))?),
            }
        }
        tally.replace(&old, &queued.state);
        Ok(Some(Committed::Yes))
    }

    fn pack(&mut self) -> Stored<&mut Pack> {
        let pack = self.pack.take().map_or_else(|| Pack::create(&*self.store.volume), Ok)?;
        Ok(self.pack.insert(pack))
    }
}
