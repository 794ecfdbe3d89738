//! What the runs of one task know of each other's writes.

use serde::{Deserialize, Serialize};

use super::agent::AgentEvent;
use super::{
    Decision, Event, EvidenceRef, Intent, InvalidTransition, ItemState, Period, ReadBackResult,
    Reason, ReviewDecision,
};
use crate::expr::{ContextVar, Scope, StageId};
use crate::hash::Hash;
use crate::task::{Effect, Task};
use crate::time::Timestamp;

/// The writes of one stage for one item, across runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerEntry {
    /// Counts changes, so that a run can tell that another wrote since it read the record.
    pub version: u64,
    pub open: Option<OpenIntent>,
    /// Finished `once` writes.
    pub done: Vec<CompletedWrite>,
    /// The runs whose intents were found made by another, and which do not know it yet.
    pub made_for: Vec<String>,
    /// A `once` intent that a person said was not made. Until the next claim, it can still be
    /// settled as made, by them or by somebody who knows better.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissed: Option<OpenIntent>,
    /// Of the runs that have begun this write or found it in place, the one that started last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest: Option<NewestRun>,
    /// When the last write or undo was proved, and a write's [`Intent::basis`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_made: Option<(Timestamp, Option<Hash>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_request: Option<LastRequest>,
}

/// What the last claim was for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastRequest {
    content: Hash,
    period: Option<Period>,
    /// How many claims were for another request than the claim before them.
    changes: u64,
}

/// A run whose write an older run must not replace unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewestRun {
    pub run: String,
    pub started: Timestamp,
    /// The keyed hash of its request. There is none if it had nothing to send.
    pub identity: Option<Hash>,
}

/// An intent with no known outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenIntent {
    /// The run that is responsible for it now.
    pub run: String,
    pub intent: Intent,
    /// Whether that run has stopped working on it.
    pub abandoned: bool,
}

impl OpenIntent {
    /// The run whose write it is.
    pub fn owner(&self) -> &str {
        self.intent.origin.as_deref().unwrap_or(&self.run)
    }
}

/// A finished write. Its fields are those of its [`Intent`], and its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CompletedWrite {
    pub run: String,
    pub content: Hash,
    pub basis: Hash,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Hash>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<Period>,
    pub success: bool,
    /// Its reply. There is none if a person or a read-back said that it was made.
    pub evidence: Vec<EvidenceRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<EvidenceRef>,
    /// When its outcome was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
}

impl CompletedWrite {
    fn new(run: &str, intent: &Intent, success: bool, evidence: &[EvidenceRef]) -> Self {
        Self {
            run: intent.origin.as_deref().unwrap_or(run).to_owned(),
            content: intent.content(),
            basis: intent.basis,
            identity: intent.identity,
            period: intent.period,
            success,
            evidence: evidence.to_vec(),
            before: intent.before.clone(),
            at: None,
        }
    }
}

/// A change to a ledger entry, committed together with the journal's record that causes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LedgerUpdate {
    /// Fails unless the entry still has this version.
    Claim {
        intent: Intent,
        version: u64,
        /// This run, unless a newer one has come to the write.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        newest: Option<NewestRun>,
    },
    /// The record needed no write, or the stage's `when` said so.
    InPlace(NewestRun),
    /// The outcome of this run's intent is known: it was made, or it was not.
    Close(Option<CompletedWrite>),
    Abandon,
    /// An undo was proved at this time.
    Undone(Timestamp),
    /// A person says whether the open intent was made, whichever run it belongs to.
    Settle {
        done: bool,
    },
}

impl LedgerEntry {
    /// Another run's open intent.
    pub fn foreign(&self, run: &str) -> Option<&OpenIntent> {
        self.open.as_ref().filter(|open| open.run != run)
    }

    /// For a run that left an intent open: if another has settled it, whether the write was made.
    pub fn settled_for(&self, run: &str) -> Option<bool> {
        let is_open = self.open.as_ref().is_some_and(|open| open.owner() == run);
        (!is_open).then(|| self.made_for.iter().any(|owner| owner == run))
    }

    /// The newest run, if it started after `started`. A start in the future was a wrong clock's.
    pub fn newer_than(&self, started: Timestamp, now: Timestamp) -> Option<&NewestRun> {
        self.newest.as_ref().filter(|newest| started < newest.started && newest.started <= now)
    }

    /// How often the write will have changed, once this request is claimed.
    pub fn changes_with(&self, content: Hash, period: Option<Period>) -> u64 {
        self.last_request.map_or(0, |last| {
            last.changes + u64::from((last.content, last.period) != (content, period))
        })
    }

    /// All the evidence that it names.
    pub fn pieces(&self) -> impl Iterator<Item = &EvidenceRef> {
        let open = self.open.iter().chain(&self.dismissed).flat_map(|open| open.intent.pieces());
        open.chain(self.done.iter().flat_map(|done| done.evidence.iter().chain(&done.before)))
    }

    /// Makes a change on behalf of `run`, and says whether it could.
    pub fn change(&mut self, run: &str, effect: Effect, change: &LedgerUpdate) -> bool {
        let is_once = effect == Effect::Once;
        match change {
            LedgerUpdate::Claim { version, .. } if *version != self.version => return false,
            LedgerUpdate::Claim { intent, newest, .. } => {
                let run = run.to_owned();
                self.open = Some(OpenIntent { run, intent: intent.clone(), abandoned: false });
                self.dismissed = None;
                let (content, period) = (intent.content(), intent.period);
                let changes = self.changes_with(content, period);
                self.last_request = Some(LastRequest { content, period, changes });
                self.newest = newest.clone().or(self.newest.take());
            }
            LedgerUpdate::InPlace(newest) => {
                if self.newest.as_ref().is_some_and(|known| known.started > newest.started) {
                    return true;
                }
                self.newest = Some(newest.clone());
                // A new version stops a claim that is on its way, and must not disturb one that is made.
                if self.open.is_some() {
                    return true;
                }
            }
            LedgerUpdate::Close(done) => {
                let closed = self.open.take_if(|open| open.run == run);
                self.note_made(run, closed.as_ref(), done.is_some());
                let made = done.as_ref().and_then(|done| Some((done.at?, Some(done.basis))));
                self.last_made = made.or(self.last_made);
                if is_once {
                    self.done.extend(done.clone());
                }
            }
            LedgerUpdate::Undone(at) => {
                self.last_made = Some((*at, None));
                return true;
            }
            LedgerUpdate::Abandon => {
                if let Some(open) = self.open.as_mut().filter(|open| open.run == run) {
                    open.abandoned = true;
                }
            }
            LedgerUpdate::Settle { done } => {
                // A run that is at work on it will find out for itself.
                let open = self.open.take_if(|open| open.abandoned || open.run == run || is_once);
                self.note_made(run, open.as_ref(), *done);
                match open.or(self.dismissed.take()).filter(|_| is_once) {
                    Some(it) if *done => {
                        self.done.push(CompletedWrite::new(&it.run, &it.intent, true, &[]));
                    }
                    unmade => self.dismissed = unmade,
                }
            }
        }
        self.version += 1;
        true
    }

    /// `run` is done with its own intent, and may have found another run's write made.
    fn note_made(&mut self, run: &str, closed: Option<&OpenIntent>, was_made: bool) {
        if was_made && let Some(closed) = closed {
            self.made_for.push(closed.owner().to_owned());
        }
        self.made_for.retain(|owner| owner != run);
    }
}

/// What a write is made from, leaving out what was read, such as a fresh token in a form.
pub fn basis(task: &Task, stage: StageId, scope: &Scope) -> Hash {
    let reads_run = task.stages[stage].action.reads().run;
    let run = if reads_run { scope.run.as_ref() } else { None };
    let arguments = scope.specials.get(&ContextVar::Args);
    let parts = (&scope.item, &scope.vars, run, &task.definition.text, arguments);
    Hash::of(&serde_json::to_vec(&parts).unwrap_or_default())
}

/// Applies an event, and gives the changes that must be committed with it, other than a claim.
/// Each is for a stage of the task, or of one of its tools.
pub fn apply<'a>(
    task: &'a Task,
    run: &str,
    state: &mut ItemState,
    event: &Event,
) -> Result<Vec<(&'a Task, StageId, LedgerUpdate)>, InvalidTransition> {
    let is_only_for_call = matches!(event, Event::Review(it) if state.is_about_call(it));
    let prior = PriorState::of(state);
    let prior_call = state.tool_call().map(|call| PriorState::of(&call.state));
    state.apply(task, event)?;
    let own = if is_only_for_call { None } else { prior.change(task, run, event, state) };
    let calls = prior_call.zip(state.tool_call()).and_then(|(prior, call)| {
        let event = match event {
            Event::Agent { event: AgentEvent::InCall(event), .. } => event,
            Event::Review(_) => event,
            _ => return None,
        };
        let tool = &*task.tool(call.stage, &call.tool)?.task;
        prior.change(tool, run, event, &call.state).map(|(stage, change)| (tool, stage, change))
    });
    Ok(own.map(|(stage, change)| (task, stage, change)).into_iter().chain(calls).collect())
}

/// What the ledger must know of a state, from just before an event.
struct PriorState {
    intent: Option<Intent>,
    claim: Option<bool>,
    /// The stage whose outcome a person was asked about.
    unknown: Option<StageId>,
}

impl PriorState {
    fn of(state: &ItemState) -> Self {
        let asked = state.before_dismissal().unwrap_or(state);
        let unknown = (asked.reason() == Some(Reason::EffectUnknown)).then_some(asked.stages.len());
        Self { intent: state.intent.clone(), claim: state.claim, unknown }
    }

    fn change(
        self,
        task: &Task,
        run: &str,
        event: &Event,
        now: &ItemState,
    ) -> Option<(StageId, LedgerUpdate)> {
        let stage = self.intent.as_ref().map(|intent| intent.stage).or(self.unknown)?;
        let once = task.stages.get(stage)?.effect == Some(Effect::Once);
        let made = |success, evidence: &[EvidenceRef]| {
            self.intent.as_ref().map(|intent| CompletedWrite::new(run, intent, success, evidence))
        };
        let change = match (event, &now.intent) {
            (Event::Review(ReviewDecision::Settle { done }), _) => {
                LedgerUpdate::Settle { done: *done }
            }
            (Event::Review(ReviewDecision::Accept { .. } | ReviewDecision::SettleEarlier), _) => {
                LedgerUpdate::Settle { done: true }
            }
            // To reject an item is not to say that its write never happened.
            (Event::Review(ReviewDecision::Reject), _)
                if !once && !now.write_may_land() && !now.write_may_be_queued() =>
            {
                LedgerUpdate::Settle { done: false }
            }
            _ if self.intent.is_none() => return None,
            (Event::Decision(Decision::FallBack { .. }), _)
            | (Event::Decision(Decision::Escalate(_)), Some(_)) => LedgerUpdate::Abandon,
            (_, Some(_)) => return None,
            (Event::Evidence(gathered), None) => {
                LedgerUpdate::Close(made(self.claim == Some(true), &gathered.pieces))
            }
            (Event::ReadBack(read), None) if read.reading == ReadBackResult::Applied => {
                LedgerUpdate::Close(made(true, &[]))
            }
            (_, None) => LedgerUpdate::Close(None),
        };
        Some((stage, change))
    }
}
