//! Committing a person's rulings on a run's items, with no runner.

use super::{Desk, Refusal, Seen, Signature};
use crate::Error;
use crate::engine::{Actor, Blob, Event, ItemState, Record, Ruling, Status, ledger};
use crate::store::{Amendment, Append, Batch, Item, ItemNo, LedgerKey};
use crate::time::Timestamp;

/// Rulings that will be committed all together, or not at all.
pub struct Docket<'a> {
    desk: &'a Desk,
    signature: &'a Signature,
    batch: Batch,
}

impl<'a> Docket<'a> {
    pub fn open(desk: &'a Desk, signature: &'a Signature) -> Result<Self, Error> {
        signature.require_a_person()?;
        Ok(Self { desk, signature, batch: Batch::default() })
    }

    pub fn enter(
        &mut self,
        number: ItemNo,
        mut state: ItemState,
        rulings: impl IntoIterator<Item = Ruling>,
        blobs: &[Blob],
    ) -> Result<Seen, Error> {
        let (Desk { task, run, .. }, Item { key, lane, .. }) = (self.desk, self.desk.item(number)?);
        if state.status == Status::Pending && self.desk.snapshot.is_shipped(run.number)? {
            return Err(Error::Usage(format!(
                "{key} may be with a cluster's workers; decide on it when it has a result"
            )));
        }
        let (mut records, mut ledger) = (Vec::new(), Vec::new());
        for event in rulings.into_iter().map(Event::Ruling) {
            for (task, stage, change) in ledger::apply(task, run.id.as_str(), &mut state, &event)? {
                ledger.push((LedgerKey::new(task, stage, &key), change));
            }
            let (by, why) = (Actor::Person(self.signature.by.clone()), self.signature.why.clone());
            records.push(Record { at: Timestamp::now(), by, event, why });
        }
        self.batch.add(Append {
            item: number,
            lane,
            records: &records,
            state: &state,
            blobs,
            ledger,
        })?;
        Ok(Seen { key, seq: Some(state.seq) })
    }

    pub fn commit(self) -> Result<(), Refusal> {
        let changed = self.batch.commit(&self.desk.store, &self.desk.run)?;
        self.desk.refuse_if(changed)
    }

    pub fn commit_amending(self, amendment: &Amendment) -> Result<(), Refusal> {
        let changed = self.batch.commit_amending(&self.desk.store, amendment)?;
        self.desk.refuse_if(changed)
    }
}

impl Desk {
    fn refuse_if(&self, changed: Option<ItemNo>) -> Result<(), Refusal> {
        let Some(number) = changed else { return Ok(()) };
        let now = Self::open(&self.store, Some(&self.run.id))?;
        Err(Refusal::Conflict(Box::new(now.conflict(number)?)))
    }
}
