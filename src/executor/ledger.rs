//! Reading and claiming an item's entry in the ledger of writes.

use std::time::Duration;

use super::{Interrupted, ItemExecutor};
use crate::engine::ledger::{LedgerEntry, LedgerUpdate};
use crate::engine::{Decision, Intent};
use crate::error::Error;
use crate::expr::StageId;
use crate::scheduler::PermitRequest;
use crate::store::CommitResult;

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

    /// Commits a decision together with its claim on the ledger, or neither.
    pub async fn claim(
        &mut self,
        decision: fn(Box<Intent>) -> Decision,
        intent: Intent,
        version: u64,
    ) -> Result<CommitResult, Error> {
        let before = self.journal.savepoint();
        let key = self.journal.ledger_key(intent.stage);
        self.journal.record(decision(Box::new(intent.clone())))?;
        self.journal.ledger.push((key, LedgerUpdate::Claim { intent, version }));
        let committed = self.journal.commit().await?;
        if committed == CommitResult::LedgerConflict {
            self.journal.rollback(before);
        }
        Ok(committed)
    }
}
