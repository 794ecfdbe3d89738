//! What earlier runs' writes mean for a `once` write.

use super::{ItemExecutor, RunContext};
use crate::actions::Prepared;
use crate::engine::ledger::{CompletedWrite, LedgerEntry, basis};
use crate::engine::once::{LOST_REPLY, OnceStatus, OnceWrite};
use crate::engine::{Decision, Event, Fault, Period, Reason, StageEvidence};
use crate::error::{Error, StoreError};
use crate::expr::{ContextVar, Scope, StageId, StageSet};
use crate::hash::Hash;
use crate::task::ReadBackSpec;
use crate::value::Value;

impl ItemExecutor {
    /// The present value of the stage's `once_per`, if it has one.
    pub fn period(&self, stage: StageId) -> Result<Option<Period>, Fault> {
        let Some(expr) = &self.task.stages[stage].once_per else { return Ok(None) };
        let cause = match expr.eval(&self.journal.scope, &mut StageSet::new()) {
            Ok(value) if value.to_string().trim().is_empty() => "it is empty".to_owned(),
            Ok(value) => return Ok(Some(Period::new(expr.source(), value.to_string().trim()))),
            Err(cause) => cause.0,
        };
        let cause = format!("Cannot tell which write this is by `{}`: {cause}", expr.source());
        Err(Fault::halted(Reason::Unclear, "once_per", cause))
    }

    /// The finished write that this one is, if any. A fault says why it may not be made.
    pub fn earlier_write<'a>(
        &self,
        stage: StageId,
        scope: &Scope,
        entry: &'a LedgerEntry,
        key: &Hash,
    ) -> Result<Option<&'a CompletedWrite>, Fault> {
        if let Some(open) = &entry.open {
            let detail = format!(
                "The run {} began this write, and its outcome is unknown, so it will not be made again. Look in the system that it writes to, and then use `review settle`.",
                open.run
            );
            return Err(earlier_write_fault(Reason::EffectUnknown, detail));
        }
        let period = self.period(stage)?;
        let reads_run = self.task.stages[stage].action.reads().run_identity;
        let RunContext { header, repeat_once, .. } = &*self.run_context;
        let continued = if *repeat_once { Vec::new() } else { header.continued_ledger_names() };
        let write = OnceWrite {
            continued: &continued,
            run: self.journal.backend.name(),
            period,
            new_in_each_run: *repeat_once || (reads_run && period.is_none()),
            call: self.journal.is_in_call().then(|| self.basis(stage)),
            conversation_began: self.conversation_began.filter(|_| !repeat_once),
        };
        match write.status(&entry.done, |done| self.is_same_request(stage, scope, done, key)) {
            OnceStatus::New => Ok(None),
            OnceStatus::Made(done) => Ok(Some(done)),
            OnceStatus::Differs(done) => {
                let how =
                    format!("with another request, which is the evidence {:.12}", done.content);
                Err(conflict(done, &how))
            }
            OnceStatus::PeriodChanged(done) => {
                Err(conflict(done, "before `once_per` was added or changed"))
            }
        }
    }

    fn is_same_request(
        &self,
        id: StageId,
        scope: &Scope,
        done: &CompletedWrite,
        key: &Hash,
    ) -> bool {
        let stage = &self.task.stages[id];
        // That write has itself changed the record, so its request is compared on the old one.
        let read_back = stage.read_back.as_ref();
        let before =
            read_back.and_then(|it| self.journal.loader().result(&it.read, &done.before).ok());
        let scope = match before {
            Some(before) => scope.with(ContextVar::Before, before),
            None => scope.clone(),
        };
        let Ok(request) = Prepared::new(stage, &scope, &self.run_context.env, &self.session) else {
            return false;
        };
        match done.identity {
            Some(identity) => identity == request.identity(key),
            // Store format 1 has no hash of hidden values, only of what they were made from.
            None => {
                done.content == request.evidence().piece.hash
                    && (!request.hides_values() || done.basis == self.basis(id))
            }
        }
    }

    /// Whether the ledger decides this write, which is about to be sent.
    pub async fn settled_by_ledger(
        &mut self,
        stage: StageId,
        scope: &Scope,
        entry: &LedgerEntry,
        key: &Hash,
    ) -> Result<bool, Error> {
        let read_back = self.task.stages[stage].read_back.as_deref();
        let fault = match self.earlier_write(stage, scope, entry, key) {
            Ok(None) if self.was_made_with_another_effect(stage, entry) => {
                let detail = "An earlier run made this write, before its effect was `once`. Nothing \
                    was sent. To make it again, retry with --repeat-once.";
                earlier_write_fault(Reason::Conflict, detail.to_owned())
            }
            Ok(None) => return Ok(false),
            Ok(Some(done)) if read_back.is_none() => {
                self.reuse(stage, done).await?;
                return Ok(true);
            }
            Ok(Some(done)) if read_back.is_some_and(ReadBackSpec::applied_reads_before) => {
                conflict(done, "and `applied` compares with `before`, so it cannot show that now")
            }
            Ok(Some(done)) => conflict(done, "and it is no longer in place"),
            Err(fault) => fault,
        };
        self.journal.record(Event::Fault { stage, fault })?;
        Ok(true)
    }

    /// The ledger lists only `once` writes as finished, but knows that there was another.
    fn was_made_with_another_effect(&self, stage: StageId, entry: &LedgerEntry) -> bool {
        let stage = &self.task.stages[stage];
        let is_new_in_each_run = stage.action.reads().run_identity && stage.once_per.is_none();
        entry.done.is_empty()
            && matches!(entry.last_made, Some((_, Some(_))))
            && !self.run_context.repeat_once
            && !is_new_in_each_run
    }

    /// Whether a record that shows the change already may stand for this write. It may not if an
    /// earlier run made the write with another request, which `applied` need not notice.
    pub async fn once_is_in_place(
        &mut self,
        stage: StageId,
        record: &Value,
        entry: LedgerEntry,
    ) -> Result<bool, Error> {
        let (entry, key) = match &self.run_context.dry_run {
            Some(dry_run) => dry_run.ledger(&self.journal.ledger_key(stage))?,
            None => (entry, self.request_key().await?),
        };
        let scope = self.journal.scope.with(ContextVar::Before, record.clone());
        match self.earlier_write(stage, &scope, &entry, &key) {
            Ok(None) => {}
            Ok(Some(done)) => self.record_reuse(stage, done, false)?,
            Err(fault) => {
                self.journal.record(Event::Fault { stage, fault })?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes an earlier run's evidence of the write as this run's.
    async fn reuse(&mut self, stage: StageId, done: &CompletedWrite) -> Result<(), Error> {
        let is_lost =
            |piece| matches!(self.journal.loader().blob(piece), Err(StoreError::Damaged(_)));
        if done.evidence.iter().any(is_lost) {
            let detail = format!(
                "The run {} made this write, so it was not sent again. Its reply was lost to damage in the store.",
                done.run
            );
            let fault = Fault::halted(Reason::Damaged, LOST_REPLY, detail);
            return self.journal.record(Event::Fault { stage, fault });
        }
        if let Some(path) = self.changed_file_in(&done.evidence).await? {
            let fault = conflict(done, &format!("and its file {path} has since changed or gone"));
            return self.journal.record(Event::Fault { stage, fault });
        }
        let vouched = done.evidence.is_empty();
        self.record_reuse(stage, done, vouched)?;
        if !vouched {
            self.journal.record(Event::Claim { stage, success: done.success })?;
            let pieces = done.evidence.clone();
            let evidence = StageEvidence { stage, pieces, ..StageEvidence::default() };
            self.journal.record(Event::Evidence(evidence))?;
        }
        Ok(self.journal.load_stage(stage)?)
    }

    fn record_reuse(
        &mut self,
        stage: StageId,
        done: &CompletedWrite,
        vouched: bool,
    ) -> Result<(), Error> {
        let by_earlier_run = done.run != self.journal.backend.name();
        let run = done.run.clone();
        let made_at = done.at;
        self.journal.record(Decision::AlreadyDone { stage, run, vouched, by_earlier_run, made_at })
    }

    /// The key for the hashes of requests. A write of `[[finally]]` over other items is another
    /// write, even if it reads them from files and its request is the same.
    pub async fn request_key(&mut self) -> Result<Hash, Error> {
        let key = self.journal.backend.clone().key().await?;
        if !self.task.definition.is_finally {
            return Ok(key);
        }
        Ok(Hash(blake3::keyed_hash(&key.0, &self.journal.item.hash().0).into()))
    }

    pub fn basis(&self, stage: StageId) -> Hash {
        basis(&self.task, stage, &self.journal.scope)
    }
}

fn conflict(done: &CompletedWrite, how: &str) -> Fault {
    let detail = format!(
        "The run {} made this write, {how}. Nothing was sent. To make it again, retry with --repeat-once.",
        done.run
    );
    earlier_write_fault(Reason::Conflict, detail)
}

pub(super) fn earlier_write_fault(reason: Reason, detail: String) -> Fault {
    Fault::halted(reason, "an earlier run's write", detail)
}
