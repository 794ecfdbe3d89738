//! How each decision changes an item's state.

use super::state::{Backoff, Phase, StageResult};
use super::write::{SendState, WriteState};
use super::{Decision, Fault, ItemState, Reason, SessionPart, Status};
use crate::expr::StageId;
use crate::task::Task;

impl ItemState {
    pub(super) fn apply_decision(&mut self, task: &Task, decision: &Decision) {
        match decision {
            Decision::Enter { optional, .. } => self.phase = Phase::Acting { optional: *optional },
            Decision::Skip { stage } => {
                let wrote = self.has_kept_write(task, *stage);
                self.skip_stage(StageResult { wrote, ..StageResult::default() });
            }
            Decision::Draft { fingerprint, .. } => {
                self.draft = Some(*fingerprint);
                self.approved = None;
            }
            Decision::Intend(intent) => {
                self.intent = Some((**intent).clone());
                if let Some(write) = &mut self.write {
                    write.begin_sending();
                }
                self.flags.wrote = true;
            }
            Decision::TakeOver(intent) => {
                self.write = Some(WriteState::taken_over(intent.before.clone()));
                self.intent = Some((**intent).clone());
                self.claim = None;
            }
            Decision::SettledElsewhere { made: true } => {
                if let Some(write) = &mut self.write {
                    write.send_state = SendState::Accepted;
                }
            }
            // The record may since have changed by the other run's write, so `before` is stale.
            Decision::SettledElsewhere { made: false } => self.close_intent(),
            Decision::ReadAgain => self.require_reading(),
            Decision::AlreadyDone { run, vouched, by_earlier_run, .. } => {
                if *by_earlier_run {
                    self.reused_from.insert(run.clone());
                }
                if *vouched {
                    self.vouch();
                }
            }
            Decision::FallBack { stage } => {
                let finished = self.stages.drain(*stage..).next().filter(|result| result.wrote);
                let wrote = finished.is_some() || self.intent.take().is_some();
                let claim = finished.and_then(|result| result.claim);
                let refuted = self.fault.as_ref().is_some_and(Fault::refutes);
                self.skip_stage(StageResult { wrote, claim, refuted, ..StageResult::default() });
            }
            Decision::FreeRetry => {
                self.fault = None;
                self.claim = None;
                if let Some(write) = &mut self.write {
                    write.failure = None;
                }
                self.require_reading();
                self.close_page();
            }
            Decision::Retry { from, at, wait_ms } => {
                self.remember_failure(task, *from);
                self.keep_unsuspected_answers(task, from + 1);
                self.go_back_to(*from);
                self.backoff = Some(Backoff { until: *at, wait_ms: *wait_ms });
                self.flags.failed_attempt = true;
                self.failures += 1;
                self.attempts += 1;
            }
            Decision::SessionLost => self.lose_session(|_| true),
            Decision::WorkerLost => {
                if let Some(write) = &mut self.write {
                    write.sender_lost = true;
                }
            }
            Decision::Rewind { to } => {
                self.keep_answers(task, *to);
                self.go_back_to(*to);
            }
            Decision::Rebuild { stage, .. } => {
                self.keep_answers(task, *stage);
                self.apply_going_back(*stage);
            }
            Decision::Discard { stage } => self.discard_kept(*stage..stage + 1),
            Decision::Rework { .. } => self.apply_rework(task),
            Decision::Replayed { stage } => self.stages[*stage].session_lost = false,
            Decision::StartAlone => self.lone_starts += 1,
            Decision::Defer(deferral) => {
                self.deferral = Some(deferral.clone());
                self.fault = None;
                self.claim = None;
            }
            Decision::Verify => {
                self.status = Status::Verified;
                self.carried_from = self.inherited.take().and_then(|it| it.verified_in);
                // The journal has these, and only `undo` and the test of files read them here.
                if self.last_write().is_none() && !task.makes_files() {
                    self.stages = Vec::new();
                }
            }
            Decision::AcceptVouched => self.status = Status::Accepted,
            Decision::AcceptUnproven => {
                self.status = Status::Accepted;
                let detail = "It reported success, and has no check that could prove it.";
                self.reviewed.detail = Some(detail.to_owned());
            }
            Decision::Escalate(escalation) => {
                self.set_result(Status::NeedsHuman, None, Some(escalation.clone()));
                self.flags.escalated = true;
                self.flags.failed_attempt |= escalation.cause.reason != Reason::Approval;
                // A write that is known to be absent leaves nothing for a later run to settle.
                let send_state = self.write.as_ref().map(|write| write.send_state);
                if send_state == Some(SendState::NotSent) && !self.write_may_land() {
                    self.close_intent();
                }
            }
        }
    }

    /// A person has said that the current stage's write happened.
    pub(super) fn vouch(&mut self) {
        self.flags.vouched = true;
        self.skip_stage(StageResult { wrote: true, ..StageResult::default() });
    }

    pub(super) fn skip_stage(&mut self, result: StageResult) {
        let skipped = self.stages.len();
        self.discard_answers(|stage| stage == skipped);
        self.stages.push(result);
        self.end_wait();
        self.end_conversation();
        self.fault = None;
        self.claim = None;
        self.write = None;
        self.phase = Phase::Checking { optional: false };
    }

    /// Before an intent, `before` is read afresh. After one, never.
    pub(super) fn require_reading(&mut self) {
        if self.intent.is_none() {
            self.write = None;
        } else if let Some(write) = &mut self.write {
            write.require_reading();
        }
    }

    pub(super) fn go_back_to(&mut self, stage: StageId) {
        self.stages.truncate(stage);
        self.deferral.take_if(|deferral| deferral.stage >= Some(stage));
        self.require_reading();
        self.fault = None;
        // With an intent open, `when` is not tested again: the write must be completed.
        if self.write.is_none() {
            self.claim = None;
            self.phase = Phase::Entering;
        }
        self.close_page();
    }

    /// A new attempt gets a new page, unless a write made this one what it is.
    fn close_page(&mut self) {
        let wrote_page = |it: &StageResult| it.wrote && it.session() == Some(SessionPart::Page);
        if !self.stages.iter().any(wrote_page) {
            self.lose_session(|part| part == SessionPart::Page);
        }
    }

    fn lose_session(&mut self, lost: impl Fn(SessionPart) -> bool) {
        for result in &mut self.stages {
            result.session_lost |= result.session().is_some_and(&lost);
        }
    }

    /// As [`Self::restart`], with every answer that a model has given.
    pub(super) fn reopen(&mut self, task: &Task) {
        self.keep_answers(task, self.earliest_retry_stage());
        self.restart(task);
    }

    /// Starts again with fresh reads. A finished write stands, but its checks are run again.
    pub(super) fn restart(&mut self, task: &Task) {
        self.deferral = None;
        self.go_back_to(self.earliest_retry_stage());
        match self.stages.len().checked_sub(1) {
            _ if self.intent.is_some() => {}
            None => self.phase = Phase::New,
            Some(last) if self.has_checks_after(task, Some(last)) => {
                self.phase = Phase::Checking { optional: false }
            }
            Some(_) => {}
        }
        self.go_on();
    }

    /// The item is pending again, by a person's choice.
    pub(super) fn go_on(&mut self) {
        // They have chosen to go on without the session that a write had made.
        let written = self.stages.iter_mut().filter(|result| result.wrote);
        written.filter_map(|result| result.gathered.as_mut()).for_each(|it| it.session = None);
        self.set_pending();
    }

    pub(super) fn set_pending(&mut self) {
        self.status = Status::Pending;
        self.escalation = None;
        self.carried_from = None;
        self.wait = None;
        self.backoff = None;
        self.failures = 0;
        self.lone_starts = 0;
    }
}
