//! A write that is proved by reading back: read, commit the intent, act, read back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::state::{StageResult, is_default};
use super::{EvidenceRef, Fault, FaultKind, Finding, ItemState, Reason, StageEvidence};
use crate::expr::StageId;
use crate::task::{Effect, Rung, Task};
use crate::time::Timestamp;

/// However few attempts a task allows, a read-back is tried this often before the outcome is unknown.
const MIN_READ_BACKS: u32 = 3;
const MIN_POLL_PAUSE: Duration = Duration::from_millis(50);
const MAX_POLL_PAUSE: Duration = Duration::from_secs(2);

/// One reading of the record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadBackEvent {
    pub stage: StageId,
    pub pieces: Vec<EvidenceRef>,
    /// The time from the last send, or from recovery, to the start of this read. A monotonic clock
    /// measures it, so that a clock that is set forward cannot make a write look absent.
    pub waited_ms: u64,
    /// Whether a send that got no answer can land after this reading, however late that is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_land: bool,
    #[serde(rename = "sight")]
    pub reading: ReadBackResult,
    pub findings: Vec<Finding>,
    pub at: Timestamp,
}

/// What a reading shows of the write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadBackResult {
    /// The change is in place, and all else that the task asks for holds.
    Applied,
    /// The change is not in place, with what was seen instead.
    AsBefore(String),
    Different(String),
    /// It was read, and shows something that a person must see.
    Wrong(Fault),
    Unread(Fault),
}

/// A write's progress, from the first reading of the record until it is proved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteState {
    pub before: Vec<EvidenceRef>,
    /// The latest reading since the intent.
    pub after: Vec<EvidenceRef>,
    /// Whether that reading shows the change, though not as it should be.
    pub(super) landed: bool,
    pub reply: Option<StageEvidence>,
    #[serde(rename = "flight")]
    pub(super) send_state: SendState,
    /// Whether the latest reading allows a send.
    #[serde(rename = "clear")]
    pub(super) may_send: bool,
    /// Between an intent and what came of sending it.
    pub(super) sending: bool,
    /// Whether its sender may still be alive, and send at any time.
    #[serde(rename = "stray", skip_serializing_if = "is_default")]
    pub sender_lost: bool,
    /// As [`ReadBackEvent::may_land`] last said. It outlasts a resend, and keeps the intent open.
    #[serde(skip_serializing_if = "is_default")]
    pub may_land: bool,
    pub(super) failure: Option<Fault>,
    waited_ms: Option<u64>,
    #[serde(rename = "failed_looks")]
    failed_readings: u32,
    /// Whether a send before the last may have been made.
    sent_before: bool,
    sent: bool,
}

/// What may still become of the last send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SendState {
    /// Nothing was sent, or it is known not to have landed.
    #[default]
    #[serde(rename = "quiet")]
    NotSent,
    /// It may still be on its way.
    Unanswered,
    /// It was answered, but not with success.
    Answered,
    /// It was answered with success, or seen by another run, and is never sent again unless a
    /// person asks.
    Accepted,
}

/// The record before and after a write that was read back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordChange {
    pub before: Vec<EvidenceRef>,
    pub after: Vec<EvidenceRef>,
    /// When it was proved. `None` if it was in place already, and nothing was sent.
    pub written: Option<Timestamp>,
}

impl WriteState {
    pub(super) fn taken_over(before: Vec<EvidenceRef>) -> Self {
        Self { before, send_state: SendState::Unanswered, sent: true, ..Self::default() }
    }

    pub(super) fn begin_sending(&mut self) {
        *self = Self {
            sending: true,
            sent_before: self.sent,
            may_land: self.may_land,
            ..Self::taken_over(std::mem::take(&mut self.before))
        };
    }

    /// What was known a while ago no longer allows a send.
    pub(super) fn require_reading(&mut self) {
        self.may_send = false;
        self.sending = false;
        self.waited_ms = None;
        self.failed_readings = 0;
    }

    /// Something has touched the record, so the intent and its `before` must outlive this run.
    fn keep_open(&mut self) {
        if self.send_state == SendState::NotSent {
            self.send_state = SendState::Answered;
        }
    }

    pub fn is_accepted(&self) -> bool {
        self.send_state == SendState::Accepted
    }

    /// Whether no wait is long enough to show that every send so far is lost.
    pub fn can_still_land(&self, task: &Task, stage: StageId) -> bool {
        let read_back = task.stages[stage].read_back.as_ref();
        let has_limit = read_back.is_some_and(|read_back| read_back.resend_after.is_some());
        self.may_land
            || self.sender_lost
            || (self.send_state == SendState::Unanswered && !has_limit)
    }

    /// How long the record is watched for the last send.
    pub fn window(&self, task: &Task, stage: StageId) -> Duration {
        let stage = &task.stages[stage];
        let Some(read_back) = &stage.read_back else { return Duration::ZERO };
        let timeout = stage.timeout_in(task);
        match self.send_state {
            SendState::NotSent => Duration::ZERO,
            SendState::Unanswered => read_back.wait_without_answer(timeout),
            SendState::Answered | SendState::Accepted => read_back.settle,
        }
    }

    /// The pause before the next reading.
    pub(super) fn pause(&self, task: &Task, stage: StageId) -> Duration {
        let Some(waited) = self.waited_ms.map(Duration::from_millis) else { return Duration::ZERO };
        match self.failed_readings {
            0 => poll_pause(waited, self.window(task, stage)),
            failed => task.escalation.wait(failed - 1, 0.0).max(MIN_POLL_PAUSE),
        }
    }
}

/// Short at first, and never past the end of the window.
pub fn poll_pause(waited: Duration, window: Duration) -> Duration {
    // Each reading is journalled, so a long wait has longer pauses.
    let longest = MAX_POLL_PAUSE.max(window / 30);
    waited.clamp(MIN_POLL_PAUSE, longest).min(window.saturating_sub(waited))
}

impl ItemState {
    pub(super) fn apply_read_back(&mut self, task: &Task, read: &ReadBackEvent) {
        if self.intent.is_none() {
            return self.apply_first_reading(task, read);
        }
        let foreign = self.has_foreign_intent();
        let Some(write) = &mut self.write else { return };
        write.waited_ms = Some(read.waited_ms);
        write.sending = false;
        write.may_land = read.may_land;
        if !matches!(read.reading, ReadBackResult::Unread(_)) {
            write.after = read.pieces.clone();
            write.failed_readings = 0;
        }
        let waited_enough = Duration::from_millis(read.waited_ms) >= write.window(task, read.stage);
        let declined =
            write.failure.as_ref().is_some_and(|fault| fault.kind == FaultKind::Declined);
        match &read.reading {
            // Whatever the record holds now is somebody else's doing.
            _ if declined && !write.sent_before => {
                self.fault = write.failure.take();
                self.close_intent();
            }
            ReadBackResult::Unread(fault) if write.send_state == SendState::NotSent => {
                self.fault = Some(fault.clone())
            }
            ReadBackResult::Unread(fault) => {
                write.failed_readings += 1;
                if write.failed_readings >= task.escalation.attempts.max(MIN_READ_BACKS) {
                    self.outcome_unknown(&format!("its read-back keeps failing: {}", fault.detail));
                }
            }
            // Another run's write is settled, and this run's own begins with a fresh reading.
            ReadBackResult::Applied if foreign => self.close_intent(),
            ReadBackResult::Applied => self.finish_write(task, read, Some(read.at)),
            ReadBackResult::Wrong(fault) => {
                write.keep_open();
                write.landed = true;
                self.flags.false_success |= fault.refutes();
                self.fault = Some(fault.clone());
            }
            ReadBackResult::AsBefore(_) | ReadBackResult::Different(_) if !waited_enough => {}
            ReadBackResult::AsBefore(seen) | ReadBackResult::Different(seen) => {
                self.not_applied(task, read, seen, foreign)
            }
        }
    }

    fn apply_first_reading(&mut self, task: &Task, read: &ReadBackEvent) {
        match &read.reading {
            ReadBackResult::Applied => self.finish_write(task, read, None),
            ReadBackResult::Wrong(fault) | ReadBackResult::Unread(fault) => {
                self.fault = Some(fault.clone())
            }
            ReadBackResult::AsBefore(_) | ReadBackResult::Different(_) => {
                let before = read.pieces.clone();
                self.write = Some(WriteState { before, may_send: true, ..WriteState::default() });
            }
        }
    }

    fn not_applied(&mut self, task: &Task, read: &ReadBackEvent, seen: &str, foreign: bool) {
        let effect = task.stages[read.stage].effect;
        let is_conditional = self.intent.as_ref().is_some_and(|intent| intent.condition.is_some());
        let only_one_can_land = effect == Some(Effect::Idempotent) || is_conditional;
        let Some(write) = &mut self.write else { return };
        let absent = matches!(read.reading, ReadBackResult::AsBefore(_));
        let refused_for_good =
            write.failure.as_ref().is_some_and(|fault| fault.final_reason().is_some());
        if write.send_state == SendState::Accepted {
            let detail =
                format!("The write was accepted, but reading back does not show it: {seen}");
            self.flags.false_success |= self.claim == Some(true);
            self.fault = Some(Fault::new(FaultKind::Refuted, "applied", detail));
        } else if effect == Some(Effect::Once) {
            self.outcome_unknown("reading back does not show it, and it will not be repeated");
        } else if write.sender_lost && !only_one_can_land {
            self.outcome_unknown(
                "reading back does not show it, and the worker that was lost with it may send it yet",
            );
        } else if refused_for_good && absent && write.send_state == SendState::Answered {
            self.fault = write.failure.take();
            if !write.may_land {
                self.close_intent();
            }
        } else if !absent {
            self.outcome_unknown(&format!(
                "the record is neither as it was before nor as it should be: {seen}"
            ));
        } else if write.may_land && !only_one_can_land {
            self.outcome_unknown(
                "reading back does not show it, but it may still land. `retry` reads \
                 the record again, and `review settle --not-done` lets it be sent again",
            );
        } else if foreign && !write.may_land {
            self.close_intent();
        } else {
            self.fault = write.failure.take();
            self.claim = None;
            write.send_state = SendState::NotSent;
            write.may_send = self.fault.is_none();
        }
    }

    fn finish_write(&mut self, task: &Task, read: &ReadBackEvent, written: Option<Timestamp>) {
        let (before, reply) = match self.write.take() {
            Some(write) if written.is_some() => (write.before, write.reply),
            _ => (read.pieces.clone(), None),
        };
        let no_reply = StageEvidence { stage: read.stage, ..StageEvidence::default() };
        self.stages.push(StageResult {
            gathered: Some(reply.unwrap_or(no_reply)),
            change: Some(RecordChange { before, after: read.pieces.clone(), written }),
            origins: [read.stage].into(),
            claim: self.claim.take(),
            wrote: written.is_some(),
            // The first finding is that of `applied`.
            proof: Some(read.findings.first().map_or(Rung::GroundTruth, |applied| applied.rung)),
            ..StageResult::default()
        });
        self.finish_action(&task.stages[read.stage], false);
    }

    fn outcome_unknown(&mut self, why: &str) {
        if let Some(write) = &mut self.write {
            write.keep_open();
        }
        let detail = format!("This write may or may not have happened, because {why}");
        self.fault = Some(Fault::halted(Reason::EffectUnknown, "outcome unknown", detail));
    }

    /// Whether the open intent is another run's, which this one has taken over.
    pub fn has_foreign_intent(&self) -> bool {
        self.intent.as_ref().is_some_and(|intent| intent.origin.is_some())
    }

    /// Whether its open intent has a send that got no answer, and may land at any time.
    pub fn write_may_land(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.may_land)
    }

    /// Whether the service accepted its open write and has not shown it, as a queue does.
    pub fn write_may_be_queued(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.is_accepted() && !write.landed)
    }

    pub(super) fn close_intent(&mut self) {
        self.intent = None;
        self.write = None;
        self.claim = None;
    }
}
