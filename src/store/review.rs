//! What people record beside the journal: changed criteria, and scores for causes.

use std::collections::BTreeMap;

use redb::{ReadableTable, WriteTransaction};

use super::schema::{self, decode, put};
use super::{CauseScore, RunHeader, RunManifest, Snapshot, Store, StoreResult, TaskRevision};
use crate::engine::CauseId;

/// A run's new criteria, and the record of its old ones.
pub struct CriteriaAmendment {
    pub header: RunHeader,
    pub manifest: RunManifest,
    /// How many changes came before.
    pub number: u32,
    pub revision: TaskRevision,
}

impl CriteriaAmendment {
    pub(super) fn write(&self, transaction: &WriteTransaction) -> StoreResult<()> {
        let run = self.header.number;
        put(transaction, schema::RUNS, run, &self.header)?;
        put(transaction, schema::MANIFESTS, run, &self.manifest)?;
        put(transaction, schema::TASK_REVISIONS, (run, self.number), &self.revision)
    }
}

impl Store {
    pub(crate) fn record_score(&self, cause: CauseId, score: &CauseScore) -> StoreResult<()> {
        self.write(|transaction| put(transaction, schema::SCORES, cause.0, score))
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
