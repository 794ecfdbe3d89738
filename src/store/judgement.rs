//! What people record beside the journal: changed criteria, and scores for causes.

use std::collections::BTreeMap;

use redb::ReadableTable;

use super::schema::{self, decode, encode};
use super::{Batch, CauseScore, Frozen, ItemNo, RunHeader, Snapshot, Store, Stored, Superseded};
use crate::engine::CauseId;

/// A run's new criteria, and the record of its old ones.
pub struct Amendment {
    pub header: RunHeader,
    pub frozen: Frozen,
    /// How many changes came before.
    pub number: u32,
    pub superseded: Superseded,
}

impl Batch {
    /// As [`Self::commit`], and the run's criteria change in the same transaction.
    pub fn commit_amending(self, store: &Store, amendment: &Amendment) -> Stored<Option<ItemNo>> {
        let (header, run) = (&amendment.header, amendment.header.number);
        self.commit_with(store, header, |transaction| {
            transaction.open_table(schema::RUNS)?.insert(run, &*encode(header)?)?;
            transaction.open_table(schema::FROZEN)?.insert(run, &*encode(&amendment.frozen)?)?;
            transaction
                .open_table(schema::SUPERSEDED)?
                .insert((run, amendment.number), &*encode(&amendment.superseded)?)?;
            Ok(())
        })
    }
}

impl Store {
    pub(crate) fn record_score(&self, cause: CauseId, score: &CauseScore) -> Stored<()> {
        let transaction = self.begin_write()?;
        transaction.open_table(schema::SCORES)?.insert(cause.0, &*encode(score)?)?;
        Ok(transaction.commit()?)
    }
}

impl Snapshot {
    pub fn scores(&self) -> Stored<BTreeMap<CauseId, CauseScore>> {
        let table = self.transaction.open_table(schema::SCORES)?;
        let scores = table.iter()?.map(|entry| {
            let (cause, score) = entry?;
            Ok((CauseId(cause.value()), decode(score.value())?))
        });
        scores.collect()
    }
}
