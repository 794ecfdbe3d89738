//! Where one item stands. It is small, and can be rebuilt from the item's journal.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

use super::agent::AgentState;
use super::poll::Wait;
use super::review::ReviewState;
use super::undo::UndoState;
use super::write::WriteState;
use super::{
    Amendment, Cause, Deferral, Fault, FaultKind, Inheritance, Intent, LessonId, Reason,
    RecordChange, ReviewRequest, SessionPart, StageEvidence, StoredValue, Usage, Waiver,
};
use crate::expr::{StageId, StageSet};
use crate::hash::Hash;
use crate::task::{Effect, Ladder, Rung, Task};
use crate::time::Timestamp;

/// Where an item stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[derive(Display, EnumMessage, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Status {
    /// It is not finished.
    #[default]
    Pending,
    /// Its checks passed on saved evidence.
    Verified,
    /// It could not be proved.
    NeedsHuman,
    /// A person accepted it without proof.
    Accepted,
    /// A person rejected it, or had its writes taken back.
    Rejected,
}

impl Status {
    /// Whether its outputs may be used.
    pub(crate) fn has_output(self) -> bool {
        matches!(self, Self::Verified | Self::Accepted)
    }
}

/// Why an item was handed to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    pub cause: Cause,
    pub detail: String,
}

impl Escalation {
    pub fn new(reason: Reason, stage: Option<String>, label: &str, detail: String) -> Self {
        Self { cause: Cause { reason, stage, label: label.to_owned() }, detail }
    }
}

/// All that the engine knows of one item: the result of applying its journal's records in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemState {
    /// How many records have been applied.
    pub seq: u32,
    pub status: Status,
    /// Attempts begun, across every `retry`.
    pub attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub stages: Vec<StageResult>,
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<StoredValue>,
    #[serde(skip_serializing_if = "is_default")]
    pub escalation: Option<Escalation>,
    #[serde(skip_serializing_if = "is_default")]
    pub intent: Option<Intent>,
    #[serde(skip_serializing_if = "is_default")]
    pub write: Option<WriteState>,
    /// The fingerprint of the write that was last shown for approval.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) draft: Option<Hash>,
    #[serde(skip_serializing_if = "is_default")]
    pub approved: Option<Hash>,
    /// The earlier runs that had made one of its `once` writes, which it did not send.
    #[serde(skip_serializing_if = "is_default")]
    pub reused_from: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub undoing: UndoState,
    #[serde(skip_serializing_if = "is_default")]
    pub previous: Option<StoredValue>,
    /// When the oldest evidence behind its outputs was gathered. Store format 1 does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_at: Option<Timestamp>,
    /// The lessons that it has been read by.
    #[serde(skip_serializing_if = "is_default")]
    pub lessons: BTreeSet<LessonId>,
    #[serde(skip_serializing_if = "is_default")]
    pub waivers: Vec<Waiver>,
    #[serde(skip_serializing_if = "is_default")]
    pub amendments: Vec<Amendment>,
    #[serde(skip_serializing_if = "is_default")]
    pub deferral: Option<Box<Deferral>>,
    #[serde(skip_serializing_if = "is_default")]
    pub inherited: Option<Box<Inheritance>>,
    /// The answers of `llm` stages that it has gone back past.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) kept_answers: Vec<StageEvidence>,
    /// The run that did all of its work, if that is an earlier one.
    #[serde(skip_serializing_if = "is_default")]
    pub carried_from: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) wait: Option<Wait>,
    #[serde(rename = "marks", skip_serializing_if = "is_default")]
    pub flags: OutcomeFlags,
    #[serde(skip_serializing_if = "is_default")]
    pub reviewed: ReviewState,
    #[serde(skip_serializing_if = "is_default")]
    pub spend: Usage,
    #[serde(rename = "agency", skip_serializing_if = "is_default")]
    pub agent_state: Option<Box<AgentState>>,
    /// The latest review package that was put to a person.
    #[serde(rename = "referral", skip_serializing_if = "is_default")]
    pub review_request: Option<Box<ReviewRequest>>,
    /// Times that it was started alone since it last made progress.
    #[serde(skip_serializing_if = "is_default")]
    pub lone_starts: u32,
    pub(super) phase: Phase,
    /// Failed attempts since the item was begun or reopened.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) claim: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) fault: Option<Fault>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) backoff: Option<Backoff>,
}

/// The kind of step that an item needs next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    #[default]
    New,
    /// The rules on the inputs are due.
    Screening,
    /// The next stage's `when` and `optional` are due.
    Entering,
    Acting {
        optional: bool,
    },
    /// The latest stage's checks and rules are due.
    Checking {
        optional: bool,
    },
    Concluding,
    Concluded(Rung),
}

/// The wait before the next attempt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Backoff {
    pub until: Timestamp,
    pub wait_ms: u64,
}

/// What a finished stage left.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageResult {
    /// `None` when the stage was skipped or fell back.
    pub gathered: Option<StageEvidence>,
    #[serde(skip_serializing_if = "is_default")]
    pub change: Option<RecordChange>,
    /// The requests and commands that the result comes from.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) origins: StageSet,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) claim: Option<bool>,
    /// Whether it wrote, or may have.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) wrote: bool,
    /// The best rung among its checks, all of which passed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) proof: Option<Rung>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) session_lost: bool,
    /// Whether it was optional, and was passed over for a check that failed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) refuted: bool,
}

/// What the rates count. A flag is never cleared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OutcomeFlags {
    pub failed_attempt: bool,
    pub false_success: bool,
    pub escalated: bool,
    /// It began a write.
    pub wrote: bool,
    /// A person said that one of its writes was made.
    pub vouched: bool,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ItemState {
    pub fn reason(&self) -> Option<Reason> {
        self.escalation.as_ref().map(|escalation| escalation.cause.reason)
    }

    pub(super) fn set_result(
        &mut self,
        status: Status,
        output: Option<StoredValue>,
        escalation: Option<Escalation>,
    ) {
        self.status = status;
        self.output = output;
        self.escalation = escalation;
        self.reviewed.detail = None;
    }

    /// The fault of the action that it is at, if that failed.
    pub fn failed_action(&self) -> Option<&Fault> {
        let is_at_action = matches!(self.phase, Phase::Entering | Phase::Acting { .. });
        self.fault.as_ref().filter(|_| is_at_action)
    }

    pub fn has_fault(&self) -> bool {
        self.fault.is_some()
    }

    /// Whether the write that it stopped at is in place, though something else about it is wrong.
    pub fn write_has_landed(&self) -> bool {
        let was_in_place = FaultKind::Disproved(Reason::Conflict);
        self.write.as_ref().is_some_and(|write| write.landed)
            || self.failed_action().is_some_and(|fault| fault.kind == was_in_place)
    }

    /// Why it needs a person, if it does. An item that was undone has a cause, and needs nobody.
    pub fn waiting_cause(&self) -> Option<&Cause> {
        let escalation = self.escalation.as_ref()?;
        (self.status == Status::NeedsHuman).then_some(&escalation.cause)
    }

    /// Whether a write that must not be repeated was begun, and its outcome cannot be read back.
    pub fn may_have_written_once(&self, task: &Task) -> bool {
        let is_once = |intent: &Intent| task.stages[intent.stage].effect == Some(Effect::Once);
        self.write.is_none() && !self.is_conversing() && self.intent.as_ref().is_some_and(is_once)
    }

    /// Whether it went to a person because of a write that it began.
    pub fn has_failed_write(&self) -> bool {
        let is_routine = matches!(self.reason(), Some(Reason::Approval | Reason::HandedOver));
        self.status == Status::NeedsHuman && self.flags.wrote && !is_routine
    }

    /// Whether a stage so far left cookies or a page that a new process would lack.
    pub(super) fn has_session(&self) -> bool {
        self.stages.iter().any(|result| result.session().is_some() && !result.session_lost)
    }

    /// Whether a stage so far left a page that later ones may go on in.
    pub fn has_page(&self) -> bool {
        self.stages.iter().any(|it| it.session() == Some(SessionPart::Page) && !it.session_lost)
    }

    /// The stage that is being entered, done or checked.
    pub fn current_stage(&self) -> Option<StageId> {
        match self.phase {
            Phase::Entering | Phase::Acting { .. } => Some(self.stages.len()),
            Phase::Checking { .. } => self.stages.len().checked_sub(1),
            _ => None,
        }
    }

    pub(super) fn current_stage_name(&self, task: &Task) -> Option<String> {
        Some(task.stages.get(self.current_stage()?)?.name.clone())
    }

    pub(super) fn last_write(&self) -> Option<StageId> {
        self.stages.iter().rposition(|result| result.wrote)
    }

    /// The earliest stage that may run again: none before a write that happened, or may have.
    pub(super) fn earliest_retry_stage(&self) -> StageId {
        let after_write = self.last_write().map_or(0, |write| write + 1);
        self.intent.as_ref().map_or(after_write, |intent| intent.stage)
    }

    /// Whether the latest write, or with none the latest request or command, claimed success.
    pub(super) fn work_claimed(&self) -> bool {
        let work = self.stages.iter().rfind(|result| result.wrote);
        let work = work.or_else(|| self.stages.iter().rfind(|result| result.claim.is_some()));
        work.is_some_and(|result| result.claim == Some(true))
    }

    pub(super) fn ladder<'a>(&'a self, task: &'a Task) -> Ladder<'a> {
        let origins = self.stages.iter().map(|result| &result.origins).collect();
        let (last_write, last_answer) = (self.last_write(), self.last_answer(task));
        Ladder { stages: &task.stages, origins, last_write, last_answer }
    }

    /// The last `llm` stage that has a result, unless a write came after it.
    fn last_answer(&self, task: &Task) -> Option<StageId> {
        let mut results = self.stages.iter().zip(&task.stages);
        let last = results.rposition(|(it, stage)| it.gathered.is_some() && stage.llm().is_some());
        last.filter(|answer| Some(*answer) > self.last_write())
    }

    /// The requests and commands behind some stages' results.
    pub fn origins_of(&self, task: &Task, sources: &StageSet) -> StageSet {
        self.ladder(task).origins_of(sources)
    }

    /// The best rung that a stage's check has reached since the last write or answer of a model.
    pub(super) fn proof(&self, task: &Task) -> Rung {
        let first = self.last_answer(task).or(self.last_write());
        let counted = self.stages.iter().skip(first.unwrap_or(0));
        counted.filter_map(|result| result.proof).max().unwrap_or(Rung::None)
    }

    /// A judge's verdict counts for nothing against a check that failed in an optional stage.
    pub(super) fn discount(&self, rung: Rung) -> Rung {
        let mut counted = self.stages.iter().skip(self.last_write().unwrap_or(0));
        if rung == Rung::Model && counted.any(|result| result.refuted) { Rung::None } else { rung }
    }

    /// The review package that waits for a person's findings.
    pub fn awaited_review_request(&self) -> Option<&ReviewRequest> {
        let waits = self.status == Status::NeedsHuman && self.reason() == Some(Reason::HandedOver);
        let request = self.review_request.as_deref()?;
        let is_current =
            request.stage == self.stages.len() && self.current_stage() == Some(request.stage);
        (waits && request.verdict.is_none() && is_current).then_some(request)
    }
}

impl StageResult {
    pub fn session(&self) -> Option<SessionPart> {
        self.gathered.as_ref()?.session
    }
}
