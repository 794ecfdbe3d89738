//! What people record beside the journal: changed criteria, and scores for causes.

use std::collections::BTreeMap;

use redb::ReadableTable;

use super::schema::{self, decode, encode};
use super::{
    Batch, CauseScore, RunHeader, RunManifest, Snapshot, Store, StoreResult, TaskRevision,
};
use crate::engine::{CauseId, ItemNo};

/// A run's new criteria, and the record of its old ones.
pub struct CriteriaAmendment {
    pub header: RunHeader,
    pub frozen: RunManifest,
    /// How many changes came before.
    pub number: u32,
    pub superseded: TaskRevision,
}

impl Batch {
    /// As [`Self::commit`], and the run's criteria change in the same transaction.
    pub fn commit_amending(
        self,
        store: &Store,
        amendment: &CriteriaAmendment,
    ) -> StoreResult<Option<ItemNo>> {
        let (header, run) = (&amendment.header, amendment.header.number);
        self.commit_with(store, header, |transaction| {
            transaction.open_table(schema::RUNS)?.insert(run, &*encode(header)?)?;
            transaction.open_table(schema::MANIFESTS)?.insert(run, &*encode(&amendment.frozen)?)?;
            transaction
                .open_table(schema::TASK_REVISIONS)?
                .insert((run, amendment.number), &*encode(&amendment.superseded)?)?;
            Ok(())
        })
    }
}

impl Store {
    pub(crate) fn record_score(&self, cause: CauseId, score: &CauseScore) -> StoreResult<()> {
        let transaction = self.begin_write()?;
        transaction.open_table(schema::SCORES)?.insert(cause.0, &*encode(score)?)?;
        Ok(transaction.commit()?)
    }
}

impl Snapshot {
    pub fn scores(&self) -> StoreResult<BTreeMap<CauseId, CauseScore>> {
        let table = self.transaction.open_table(schema::SCORES)?;
        let scores = table.iter()?.map(|entry| {
            let (cause, score) = entry?;
            Ok((CauseId(cause.value()), decode(score.value())?))
        });
        scores.collect()
    }
}
