//! An item's dealings with the ledger of writes.

use std::time::Duration;

use super::work::{Halt, Work};
use crate::Error;
use crate::engine::ledger::{Change, Done, Entry};
use crate::engine::{Decision, Event, Fault, FaultKind, Gathered, Hash, Intent, Reason};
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

    /// Whether an earlier run's `once` write decides this one.
    pub fn settled_by_ledger(
        &mut self,
        stage: StageId,
        entry: &Entry,
        content: Hash,
    ) -> Result<bool, Error> {
        let done = entry
            .already_done(content, self.basis(stage))
            .filter(|done| !self.shared.repeat_once || done.run == self.sheet.keeper.name());
        let (reason, detail) = match (&entry.open, done) {
            (Some(open), _) => (
                Reason::EffectUnknown,
                format!(
                    "The run {} began this write and never saw the answer, so it will not be made again. Look in the system that it writes to.",
                    open.run
                ),
            ),
            (None, Some(done)) if self.task.stages[stage].read_back.is_some() => (
                Reason::Conflict,
                format!(
                    "The run {} made this write, and it is no longer in place. To make it again, retry with --repeat-once.",
                    done.run
                ),
            ),
            (None, Some(done)) if done.content != content => (
                Reason::Conflict,
                format!(
                    "The run {} made this write for the same row, and only what was read since differs. To make it again, retry with --repeat-once.",
                    done.run
                ),
            ),
            (None, Some(done)) => return self.adopt(stage, done).map(|()| true),
            (None, None) => return Ok(false),
        };
        let fault = Fault::new(FaultKind::Halted(reason), "an earlier run's write", detail);
        self.sheet.record(Event::Fault { stage, fault }).map(|()| true)
    }

    /// Takes an earlier run's evidence of a `once` write as this run's.
    fn adopt(&mut self, stage: StageId, done: &Done) -> Result<(), Error> {
        let vouched = done.evidence.is_empty();
        self.sheet.record(Decision::AlreadyDone { stage, run: done.run.clone(), vouched })?;
        if !vouched {
            self.sheet.record(Event::Claim { stage, success: done.success })?;
            self.sheet.record(Event::Evidence(Gathered {
                stage,
                pieces: done.evidence.clone(),
                ..Gathered::default()
            }))?;
        }
        Ok(self.sheet.recall_stage(stage)?)
    }
}
