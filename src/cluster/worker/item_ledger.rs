//! One item's entries in the ledger, while a worker has the item.
//!
//! A shard can be reset or ended, and an activity can be run again, so neither is trusted to say
//! whether a write was sent. The ledger says that, and which checkpoint the item has reached.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};

use crate::cluster::ledger::{
    ClaimHolder, ClusterLedger, EntryCursor, JournalKnows, LedgerRecord, WriteStep, ledger_keys,
};
use crate::cluster::payloads::ItemCheckpoint;
use crate::cluster::service::is_running;
use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::error::{Error, StoreError};
use crate::hash::Hash;
use crate::store::{CommitResult, LedgerKey};
use crate::task::Task;

/// Why an item cannot go on in this worker's memory.
#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    /// The item must be loaded again.
    #[error("the ledger has changed since this worker loaded the item")]
    Outdated,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl From<StoreError> for LedgerError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

/// The entries of an item's writes. Only the worker that loaded it last can change an open one.
pub struct ItemLedger {
    ledger: ClusterLedger,
    /// The run's name in the ledger.
    run: String,
    holder: ClaimHolder,
    /// By the name of the stage.
    entries: HashMap<String, HeldEntry>,
    /// The stage whose write is claimed, and not yet allowed to be sent.
    claimed: Option<String>,
}

struct HeldEntry {
    cursor: EntryCursor,
    /// Of the run's last change that this item knows of.
    stamp: Option<u64>,
}

impl ItemLedger {
    pub fn new(ledger: ClusterLedger, run: String, holder: ClaimHolder) -> Self {
        Self { ledger, run, holder, entries: HashMap::new(), claimed: None }
    }

    /// Brings the checkpoint as far as the ledger knows the item to have come, and says whether it
    /// ends with an intent that was never allowed to be sent.
    pub async fn load(
        &mut self,
        task: &Task,
        checkpoint: &mut ItemCheckpoint,
    ) -> Result<bool, LedgerError> {
        for update in std::mem::take(&mut checkpoint.pending_updates) {
            self.ledger.deliver(&self.run, &update).await?;
        }
        let mut saved = Vec::new();
        for (id, key) in ledger_keys(task, &checkpoint.item.key) {
            let cursor = self.ledger.read(&key).await?;
            let progress = cursor.record.progress(&self.run).cloned();
            let stamp = progress.as_ref().map(|progress| progress.stamp);
            let progress = progress.unwrap_or_default();
            let mut journal = Vec::new();
            if let Some(hash) = progress.checkpoint {
                let reached = self.ledger.blob_store.checkpoint(hash).await?;
                if reached.journal.starts_with(&checkpoint.journal) {
                    checkpoint.journal.clone_from(&reached.journal);
                    checkpoint.state = reached.state;
                }
                journal = reached.journal;
            }
            let is_open = cursor.record.is_open_for(&self.run);
            self.entries.insert(key.stage.clone(), HeldEntry { cursor, stamp });
            saved.push((id, key.stage, is_open, progress.step, journal));
        }
        let (mut is_unsent, holder) = (false, self.holder.clone());
        for (id, stage, is_open, step, journal) in saved {
            let has_intent = checkpoint.state.intent.as_ref().is_some_and(|it| it.stage == id);
            let has_diverged = !checkpoint.journal.starts_with(&journal);
            is_unsent |= step == WriteStep::Claimed && journal == checkpoint.journal;
            if is_open || has_intent || has_diverged {
                let load = |record: &mut LedgerRecord, run: &str| {
                    record.load(run, &holder, JournalKnows { has_intent, has_diverged });
                    true
                };
                self.update(&stage, load).await?;
            }
        }
        Ok(is_unsent)
    }

    /// The entry as the engine is to see it, or `None` while another live run is making the write.
    pub async fn entry(&mut self, stage: &str) -> Result<Option<LedgerEntry>, LedgerError> {
        let held = self.entries.get_mut(stage).ok_or_else(|| unknown(stage))?;
        self.ledger.refresh(&mut held.cursor).await?;
        let record = held.cursor.record.clone();
        if stamp_of(&record, &self.run) != held.stamp {
            return Err(LedgerError::Outdated);
        }
        if let Some(open) = record.entry.foreign(&self.run) {
            if let Some(holder) = record.holder.as_ref().filter(|_| !open.abandoned)
                && is_running(&self.ledger.client, &holder.shard).await?
            {
                return Ok(None);
            }
            let show = |latest: &mut LedgerRecord, run: &str| {
                latest.show_to(run);
                latest.entry.version == record.entry.version
            };
            if !record.was_seen_by(&self.run) && !self.update(stage, show).await? {
                return Ok(None);
            }
        }
        Ok(Some(self.ledger.whole_entry(&record).await?))
    }

    /// The item's checkpoint in the run that opened the entry's intent.
    pub fn owner_checkpoint(&self, stage: &str) -> Option<Hash> {
        self.entries.get(stage)?.cursor.record.owner_checkpoint
    }

    /// Makes the changes that `checkpoint` records. `is_to_send` is whether it ends with an intent.
    pub async fn change(
        &mut self,
        changes: &[(LedgerKey, LedgerUpdate)],
        checkpoint: Hash,
        is_to_send: bool,
    ) -> Result<CommitResult, LedgerError> {
        let holder = self.holder.clone();
        for changes in changes.chunk_by(|(one, _), (other, _)| one.stage == other.stage) {
            let change = |record: &mut LedgerRecord, run: &str| {
                let is_made = changes.iter().all(|(key, change)| {
                    record.change(run, key.effect, change, checkpoint, is_to_send)
                });
                if record.is_open_for(run) {
                    record.holder = Some(holder.clone());
                }
                is_made
            };
            let stage = &changes[0].0.stage;
            if !self.update(stage, change).await? {
                return Ok(CommitResult::LedgerConflict);
            }
            self.claimed = is_to_send.then(|| stage.clone());
        }
        Ok(CommitResult::Committed)
    }

    /// Records that the claimed write is about to be sent. This succeeds once for each claim.
    pub async fn allow_send(&mut self) -> Result<(), LedgerError> {
        let stage = self.claimed.take().ok_or_else(|| Error::failed("a write has no claim"))?;
        // An activity learns only at its next heartbeat that its shard has been stopped.
        if !is_running(&self.ledger.client, &self.holder.shard).await? {
            return Err(LedgerError::Outdated);
        }
        let is_allowed = self.update(&stage, LedgerRecord::allow_send).await?;
        if is_allowed { Ok(()) } else { Err(LedgerError::Outdated) }
    }

    /// Saves the changed record if `change` gives true, and says whether it did.
    async fn update(
        &mut self,
        stage: &str,
        change: impl Fn(&mut LedgerRecord, &str) -> bool,
    ) -> Result<bool, LedgerError> {
        let HeldEntry { cursor, stamp } =
            self.entries.get_mut(stage).ok_or_else(|| unknown(stage))?;
        let (run, known, new) = (&self.run, *stamp, fastrand::u64(..));
        let change = |record: &mut LedgerRecord| -> ControlFlow<Result<bool, LedgerError>> {
            if stamp_of(record, run) != known {
                return Break(Err(LedgerError::Outdated));
            } else if !change(record, run) {
                return Break(Ok(false));
            }
            record.progress_mut(run).stamp = new;
            Continue(())
        };
        if let Break(refused) = self.ledger.update(cursor, change).await? {
            return refused;
        }
        *stamp = Some(new);
        Ok(true)
    }
}

fn stamp_of(record: &LedgerRecord, run: &str) -> Option<u64> {
    record.progress(run).map(|progress| progress.stamp)
}

fn unknown(stage: &str) -> Error {
    Error::Failed(format!("the stage {stage} has no entry in the ledger"))
}
