//! An item's dealings with the ledger of writes.

use std::time::Duration;

use super::work::{Halt, Work};
use crate::Error;
use crate::engine::ledger::{Change, Entry};
use crate::engine::{Decision, Intent};
use crate::expr::StageId;
use crate::pace::Wish;
use crate::store::Committed;

const LEDGER_POLL: Duration = Duration::from_millis(200);

impl Work {
    /// The ledger's entry, or `None` after a wait if another live run is making this write.
    pub async fn free_entry(&mut self, stage: StageId) -> Result<Option<Entry>, Halt> {
        self.sheet.save().await?;
        self.slot.ask(|| Wish::Settle).await?;
        let (keeper, key) = (self.sheet.keeper.clone(), self.sheet.ledger_key(stage));
        let entry = keeper.entry(&key).await?;
        if entry.is_none() {
            self.slot.stand_aside(tokio::time::sleep(LEDGER_POLL)).await?;
        }
        Ok(entry)
    }

    /// Commits a decision together with its claim on the ledger, or neither.
    pub async fn claim(
        &mut self,
        decision: Decision,
        intent: Intent,
        version: u64,
    ) -> Result<Committed, Error> {
        let (before, key) = (self.sheet.bookmark(), self.sheet.ledger_key(intent.stage));
        self.sheet.record(decision)?;
        self.sheet.ledger.push((key, Change::Claim { intent, version }));
        let committed = self.sheet.save().await?;
        if committed == Committed::Outrun {
            self.sheet.go_back(before);
        }
        Ok(committed)
    }
}
