//! Taking a stage's result from the run that this one goes on from.

use std::path::PathBuf;

use super::ItemExecutor;
use super::once::earlier_write_fault;
use crate::actions::{self, CommandRequest};
use crate::engine::read_back::{self, RecordReading};
use crate::engine::{
    Decision, Event, Fault, Finding, KeptOutcome, KeptStage, ReadBackResult, Reason, Reuse,
    StageResult,
};
use crate::error::Error;
use crate::expr::{ContextVar, StageId, StageSet};
use crate::task::ActionSpec;
use crate::value::Value;

impl ItemExecutor {
    pub(super) async fn reuse_kept(&mut self, stage: StageId) -> Result<(), Error> {
        let Some(kept) = self.journal.state.kept(&self.task, stage).cloned() else { return Ok(()) };
        if self.run_context.undone.in_doubt.contains(&(self.journal.number, stage)) {
            let detail = format!(
                "The run {} made this write, and an `undo` of it has not succeeded. Finish that and retry, or start a run without --from.",
                kept.run
            );
            return self.hand_over_kept(stage, detail);
        }
        let value = match &kept.outcome {
            KeptOutcome::Gathered { evidence, change, .. } => {
                let result = StageResult::holding(evidence.clone(), change.clone());
                self.journal.loader().stage(&self.task.stages[stage], &result)?
            }
            KeptOutcome::FellBack { .. } | KeptOutcome::Vouched => Value::Null,
        };
        let has_other_terms = self.has_other_terms(&kept, &value);
        // To read again what a write rests on would see that write, and could double it.
        if has_other_terms && let Some(run) = self.journal.state.kept_write_from(&self.task, stage)
        {
            let detail = format!(
                "The run {run} made its write while this stage had other cookies, headers, login or `expect`. If that write is the one that you want, put them back and go on with --from. To write again, start a run without it, and for a `once` write give --repeat-once."
            );
            return self.hand_over_kept(stage, detail);
        }
        match self.obstacle_to_reuse(&kept, &value, has_other_terms).await? {
            Some(why) if self.journal.state.is_being_carried() => {
                let why = format!("The stage {} {why}.", self.task.stages[stage].name);
                self.journal.record(Decision::Rework { why })
            }
            Some(_) => self.journal.record(Decision::Discard { stage }),
            None => {
                let (findings, fault) = self.judge_kept_write(&kept, &value);
                self.journal.record(Event::Reused(Box::new(Reuse { kept, findings, fault })))?;
                if let Some(result) = self.journal.scope.stages.get_mut(stage) {
                    *result = value;
                }
                Ok(())
            }
        }
    }

    /// For a write whose saved results may be untrue by now, and that could double if sent again.
    fn hand_over_kept(&mut self, stage: StageId, detail: String) -> Result<(), Error> {
        if self.journal.state.is_being_carried() {
            return self.journal.record(Decision::Rework { why: detail });
        }
        let fault = earlier_write_fault(Reason::Conflict, detail);
        self.journal.record(Event::Fault { stage, fault })
    }

    fn has_other_terms(&self, kept: &KeptStage, value: &Value) -> bool {
        let (access, stage) = (&self.run_context.host_access, &self.task.stages[kept.stage]);
        kept.terms.is_some_and(|terms| terms != access.terms_of(stage, value, &self.journal.scope))
    }

    async fn obstacle_to_reuse(
        &mut self,
        kept: &KeptStage,
        value: &Value,
        has_other_terms: bool,
    ) -> Result<Option<&'static str>, Error> {
        let (stage, state) = (&self.task.stages[kept.stage], &self.journal.state);
        if self.run_context.undone.gone.contains(&(self.journal.number, kept.stage)) {
            return Ok(Some("has a record that `undo` has changed"));
        }
        if has_other_terms {
            return Ok(Some("has other cookies, headers, login or `expect` than it had"));
        }
        let before = value.get("before").cloned().unwrap_or_default();
        let mut scope = self.journal.scope.with(ContextVar::Before, before);
        let is_same = actions::request_hash(stage, &scope) == kept.request;
        if !(is_same || kept.is_mended && state.is_being_carried()) {
            return Ok(Some("would now make another request"));
        }
        let evidence = match &kept.outcome {
            KeptOutcome::Gathered { evidence, .. } => evidence,
            KeptOutcome::FellBack { .. } if !state.is_optional() => {
                return Ok(Some("has no saved result"));
            }
            KeptOutcome::FellBack { .. } | KeptOutcome::Vouched => return Ok(None),
        };
        scope.stages.push(value.clone());
        let until = stage.poll.as_ref().map(|poll| poll.until.test(&scope, &mut StageSet::new()));
        if until.is_some_and(|holds| holds != Ok(true)) {
            return Ok(Some("has a saved result that does not meet its `until`"));
        }
        let ActionSpec::Command(command) = &stage.action else { return Ok(None) };
        if command.makes.is_empty() {
            return Ok(None);
        }
        let files = self.journal.loader().files_in(&evidence.pieces)?;
        let made = files.iter().map(|file| PathBuf::from(&file.path));
        let is_in_place = CommandRequest::fill(command, &scope)
            .is_ok_and(|request| request.paths_to_make(&self.task.definition.folder).eq(made));
        if !is_in_place && stage.is_repeatable() {
            return Ok(Some("would now make other files"));
        }
        if self.claim_files(kept.stage)?.is_some() {
            return Ok(Some("made a file that another item now makes"));
        }
        let changed = self.changed_file_in(&evidence.pieces).await?;
        Ok(changed.map(|_| "made a file that has changed since"))
    }

    /// This task's `applied` and checks, on the saved readings of a write that was read back.
    fn judge_kept_write(&self, kept: &KeptStage, value: &Value) -> (Vec<Finding>, Option<Fault>) {
        let stage = &self.task.stages[kept.stage];
        let (KeptOutcome::Gathered { evidence, change: Some(change), .. }, Some(read_back)) =
            (&kept.outcome, &stage.read_back)
        else {
            return (Vec::new(), None);
        };
        let [before, after] = ["before", "after"].map(|side| RecordReading {
            read_back,
            value: value.get(side).unwrap_or(&Value::Null),
        });
        let reply = (!evidence.pieces.is_empty()).then(|| value.clone());
        let before = change.written.map(|_| &before);
        let (reading, findings) =
            read_back::judge(stage, kept.stage, &self.journal.scope, before, &after, reply);
        let seen = match reading {
            ReadBackResult::Applied => return (findings, None),
            ReadBackResult::AsBefore(seen) | ReadBackResult::Different(seen) => seen,
            ReadBackResult::Wrong(fault) | ReadBackResult::Unread(fault) => fault.detail,
        };
        let detail = format!(
            "The run {} made this write, so it is not sent again, and it does not pass this task's checks: {seen}",
            kept.run
        );
        (findings, Some(Fault::halted(Reason::SideEffect, "an earlier run's write", detail)))
    }
}
