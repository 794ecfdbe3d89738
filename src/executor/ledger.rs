//! Reading and claiming an item's entry in the ledger of writes.

use std::time::Duration;

use super::{Interrupted, ItemExecutor};
use crate::engine::ledger::{LedgerEntry, LedgerUpdate, NewestRun};
use crate::engine::{self, Decision, Intent};
use crate::error::Error;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::scheduler::PermitRequest;
use crate::store::CommitResult;
use crate::task::Effect;
use crate::time::Timestamp;

const LEDGER_POLL: Duration = Duration::from_millis(200);

impl ItemExecutor {
    /// The ledger's entry, or `None` after a wait if another live run is making this write.
    pub async fn wait_for_ledger_entry(
        &mut self,
        stage: StageId,
    ) -> Result<Option<LedgerEntry>, Interrupted> {
        self.journal.commit().await?;
        self.slot.request_permit(|| PermitRequest::Settle).await?;
        let backend = self.journal.backend.clone();
        let key = self.journal.ledger_key(stage);
        let entry = backend.entry(&key).await?;
        if entry.is_none() {
            self.slot.release_while(tokio::time::sleep(LEDGER_POLL)).await?;
        }
        Ok(entry)
    }

    /// The run that started after this one and has come to the write, unless it sent this very
    /// request and that is safe to repeat.
    pub fn newer_run<'a>(
        &self,
        stage: StageId,
        entry: &'a LedgerEntry,
        identity: Hash,
    ) -> Option<&'a str> {
        let newer = entry.newer_than(self.run_context.started, Timestamp::now())?;
        let is_idempotent = self.task.stages[stage].effect == Some(Effect::Idempotent);
        let is_harmless = is_idempotent && newer.identity == Some(identity);
        (!is_harmless).then_some(&newer.run)
    }

    /// This run as the ledger names its newest. `None` for a `once` write, which has its own rules.
    pub fn as_newest(&self, stage: StageId, identity: Option<Hash>) -> Option<NewestRun> {
        let run = self.journal.backend.name().to_owned();
        let newest = NewestRun { run, started: self.run_context.started, identity };
        (self.task.stages[stage].effect != Some(Effect::Once)).then_some(newest)
    }

    /// Tells older runs, with the next commit, that this one wants the record as it is.
    pub fn note_no_write_needed(&mut self, stage: StageId) {
        if let Some(newest) = self.as_newest(stage, None) {
            let key = self.journal.ledger_key(stage);
            self.journal.ledger.push((key, LedgerUpdate::InPlace(newest)));
        }
    }

    /// Begins a stage, or skips it. A write that the variables rule out says nothing of its record.
    pub fn enter(&mut self, id: StageId) -> Result<(), Error> {
        let (task, scope) = (&*self.task, &self.journal.scope);
        let (stage, event) = (&task.stages[id], engine::enter(task, id, scope));
        let is_skipped = stage.writes() && event == Decision::Skip { stage: id }.into();
        if is_skipped && !stage.is_ruled_out(&task.scope()) {
            self.note_no_write_needed(id);
        }
        self.journal.record(event)
    }

    /// Commits a decision together with its claim on the ledger, or neither.
    pub async fn claim(
        &mut self,
        decision: fn(Box<Intent>) -> Decision,
        intent: Intent,
        version: u64,
        newest: Option<NewestRun>,
    ) -> Result<CommitResult, Error> {
        let before = self.journal.savepoint();
        let key = self.journal.ledger_key(intent.stage);
        self.journal.record(decision(Box::new(intent.clone())))?;
        self.journal.ledger.push((key, LedgerUpdate::Claim { intent, version, newest }));
        let committed = self.journal.commit().await?;
        if committed == CommitResult::LedgerConflict {
            self.journal.rollback(before);
        }
        Ok(committed)
    }
}
