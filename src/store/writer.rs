//! The journal's writer: one thread that commits whatever has queued up, with no timer.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use redb::{ReadableTable, Table, WriteTransaction};
use tokio::sync::{mpsc, oneshot};

use super::packs::{Compressed, Pack, Place};
use super::schema::{self, Encoded, encode, get};
use super::{ItemNo, Lane, LedgerKey, RunHeader, RunNo, Store, StoreError, Stored};
use crate::engine::{Blob, ItemState, Record, Status, Tally, ledger};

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

/// Appends to one run's journal, in order. After one commit fails, every later one does.
pub struct Journal {
    queue: Option<mpsc::UnboundedSender<Queued>>,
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
    reply: oneshot::Sender<Stored<Committed>>,
}

impl Journal {
    pub fn open(store: &Store, run: &RunHeader) -> Stored<Self> {
        let (queue, queued) = mpsc::unbounded_channel();
        let failure = Failure::default();
        let writer =
            Writer { store: store.clone(), run: run.clone(), pack: None, failure: failure.clone() };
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
        let queued = Queued {
            item: append.item,
            lane: append.lane,
            first_seq: append.state.seq - append.records.len() as u32,
            records: encode(&append.records)?,
            state: append.state.clone(),
            encoded_state: encode(append.state)?,
            blobs: append.blobs.iter().map(Compressed::new).collect::<Stored<_>>()?,
            ledger: append.ledger,
            reply,
        };
        // If the writer is gone, the receipt says so.
        if let Some(queue) = &self.queue {
            let _ = queue.send(queued);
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
    escalated: Table<'t, (RunNo, ItemNo), ()>,
    ledger: Table<'t, (&'static str, &'static str, &'static str), Encoded>,
    evidence: Table<'t, &'static [u8; 32], Place>,
}

impl Writer {
    fn serve(mut self, mut queue: mpsc::UnboundedReceiver<Queued>) {
        let mut group = Vec::new();
        while queue.blocking_recv_many(&mut group, LARGEST_GROUP) > 0 {
            self.answer(std::mem::take(&mut group));
        }
    }

    /// A thread would make a seed unrepeatable.
    #[cfg(test)]
    async fn serve_in_simulated_time(mut self, mut queue: mpsc::UnboundedReceiver<Queued>) {
        let mut group = Vec::new();
        while queue.recv_many(&mut group, LARGEST_GROUP).await > 0 {
            crate::sim::clock::commit_delay().await;
            self.answer(std::mem::take(&mut group));
        }
    }

    fn answer(&mut self, group: Vec<Queued>) {
        let shared = self.failure.clone();
        let mut failure = shared.lock().unwrap_or_else(PoisonError::into_inner);
        let outcomes = failure.clone().map_or_else(|| self.commit(&group), Err);
        *failure = outcomes.as_ref().err().cloned();
        drop(failure);
        for (place, queued) in group.into_iter().enumerate() {
            let _ =
                queued.reply.send(outcomes.as_ref().map(|all| all[place]).map_err(Clone::clone));
        }
    }

    fn commit(&mut self, group: &[Queued]) -> Stored<Vec<Committed>> {
        let transaction = self.store.begin_write()?;
        let outcomes = self.write_group(&transaction, group)?;
        // Evidence is on disk before any record that names it.
        self.pack.iter_mut().try_for_each(Pack::sync)?;
        transaction.commit()?;
        Ok(outcomes)
    }

    fn write_group(
        &mut self,
        transaction: &WriteTransaction,
        group: &[Queued],
    ) -> Stored<Vec<Committed>> {
        let mut tables = Tables {
            journal: transaction.open_table(schema::JOURNAL)?,
            states: transaction.open_table(schema::STATES)?,
            pending: transaction.open_table(schema::PENDING)?,
            escalated: transaction.open_table(schema::ESCALATED)?,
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
    ) -> Stored<Committed> {
        let (run, item) = (self.run.number, queued.item);
        let old: ItemState = get(&tables.states, (run, item))?.unwrap_or_default();
        if old.seq != queued.first_seq {
            return Err(StoreError::Conflict);
        }
        for (key, change) in &queued.ledger {
            let mut entry: ledger::Entry = get(&tables.ledger, key.parts())?.unwrap_or_default();
            if !entry.change(self.run.id.as_str(), key.effect, change) {
                return Ok(Committed::Outrun);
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
        if old.status != queued.state.status {
            match old.status {
                Status::Pending => drop(tables.pending.remove((run, item))?),
                Status::NeedsHuman => drop(tables.escalated.remove((run, item))?),
                Status::Verified | Status::Accepted | Status::Rejected => {}
            }
            match queued.state.status {
                Status::Pending => drop(tables.pending.insert((run, item), queued.lane)?),
                Status::NeedsHuman => drop(tables.escalated.insert((run, item), ())?),
                Status::Verified | Status::Accepted | Status::Rejected => {}
            }
        }
        tally.replace(&old, &queued.state);
        Ok(Committed::Yes)
    }

    fn pack(&mut self) -> Stored<&mut Pack> {
        let pack = self.pack.take().map_or_else(|| Pack::create(&*self.store.volume), Ok)?;
        Ok(self.pack.insert(pack))
    }
}
