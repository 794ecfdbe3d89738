//! `run --from`: an item that takes stages' results from the run that it goes on from.
//!
//! An item that was verified there is first tried on its saved results alone. If that does not
//! verify it, it is worked, and keeps only its finished writes and the stages before them.

use serde::{Deserialize, Serialize};

use super::state::{Phase, StageResult};
use super::{EvidenceRef, Fault, Finding, ItemState, RecordChange, StageEvidence, Waiver};
use crate::expr::{StageId, StageSet};
use crate::hash::Hash;
use crate::task::{Effect, Task};
use crate::time::Timestamp;

/// What an item may take from an earlier run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    /// The run that verified it, for as long as it may be carried over whole.
    pub verified_in: Option<String>,
    pub stages: Vec<KeptStage>,
    /// The rules that a person overruled.
    pub waivers: Vec<Waiver>,
    /// The stages whose writes had a person's values in place of this same row's.
    #[serde(default, skip_serializing_if = "StageSet::is_empty")]
    pub amended: StageSet,
}

/// How one external action ended in an earlier run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptStage {
    /// Its place in this run's task.
    pub stage: StageId,
    pub run: String,
    pub at: Timestamp,
    /// The hash of its request, if that could be made again.
    pub request: Option<Hash>,
    /// Whether it stands for another request too, in an item that is carried over whole.
    pub is_mended: bool,
    /// The hash of its hosts' cookies, headers and logins, and of the failures that it expected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Hash>,
    pub outcome: KeptOutcome,
}

/// The result of a [`KeptStage`], or why it has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeptOutcome {
    Gathered {
        evidence: StageEvidence,
        claim: Option<bool>,
        change: Option<RecordChange>,
    },
    FellBack {
        wrote: bool,
        refuted: bool,
    },
    /// A person said that its write was made.
    Vouched,
}

/// The record that a stage takes its kept result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reuse {
    pub kept: KeptStage,
    /// For a write that was read back: what this task's checks make of the saved readings.
    pub findings: Vec<Finding>,
    pub fault: Option<Fault>,
}

impl KeptOutcome {
    /// `is_vouched` says whether a person vouched for any of the item's writes.
    pub fn of(result: &StageResult, is_vouched: bool) -> Self {
        let StageResult { claim, wrote, refuted, .. } = *result;
        match result.gathered.clone() {
            Some(evidence) => Self::Gathered { evidence, claim, change: result.change.clone() },
            None if wrote && is_vouched => Self::Vouched,
            None => Self::FellBack { wrote, refuted },
        }
    }
}

impl KeptStage {
    pub fn pieces(&self) -> Vec<&EvidenceRef> {
        let KeptOutcome::Gathered { evidence, change, .. } = &self.outcome else {
            return Vec::new();
        };
        let readings = change.iter().flat_map(|change| change.before.iter().chain(&change.after));
        evidence.pieces.iter().chain(readings).collect()
    }

    /// Whether it wrote, or may have.
    fn wrote(&self, task: &Task) -> bool {
        match &self.outcome {
            KeptOutcome::Gathered { change: Some(change), .. } => change.written.is_some(),
            KeptOutcome::Gathered { .. } => task.stages[self.stage].writes(),
            KeptOutcome::FellBack { wrote, .. } => *wrote,
            KeptOutcome::Vouched => true,
        }
    }
}

impl Inheritance {
    /// Gives up carrying the item over. An agent works again, since its work was not kept.
    pub fn keep_only_writes(&mut self, task: &Task) {
        self.verified_in = None;
        self.stages.retain(|kept| task.stages[kept.stage].agent().is_none());
        let is_finished_write = |kept: &KeptStage| {
            kept.wrote(task) && !matches!(kept.outcome, KeptOutcome::FellBack { .. })
        };
        self.stages
            .truncate(self.stages.iter().rposition(is_finished_write).map_or(0, |it| it + 1));
    }
}

impl ItemState {
    /// Whether it is being tried on an earlier run's results alone.
    pub fn is_being_carried(&self) -> bool {
        self.inherited.as_ref().is_some_and(|it| it.verified_in.is_some())
    }

    /// Whether the stage's write would replace the values that a person gave an earlier run.
    pub fn replaces_amendment(&self, stage: StageId) -> bool {
        self.inherited.as_ref().is_some_and(|it| it.amended.contains(&stage))
    }

    /// The result that the stage may take. After a new write, an old reading says nothing, and
    /// what is safe to repeat is made again from the new write's results.
    pub fn kept(&self, task: &Task, stage: StageId) -> Option<&KeptStage> {
        let is_outdated = self.flags.wrote && task.stages.get(stage)?.is_repeatable();
        let mut kept = self.inherited.as_ref()?.stages.iter();
        kept.find(|kept| kept.stage == stage).filter(|_| !is_outdated)
    }

    pub(super) fn apply_inherited(&mut self, inheritance: &Inheritance) {
        self.waivers.extend_from_slice(&inheritance.waivers);
        self.inherited = Some(Box::new(inheritance.clone()));
    }

    pub(super) fn apply_reuse(&mut self, task: &Task, Reuse { kept, findings, fault }: &Reuse) {
        if fault.is_some() {
            return self.fault.clone_from(fault);
        }
        let (stage, wrote) = (&task.stages[kept.stage], kept.wrote(task));
        if wrote && stage.effect.is_some_and(Effect::writes) {
            self.reused_from.insert(kept.run.clone());
        }
        match kept.outcome.clone() {
            KeptOutcome::Vouched => self.vouch(),
            KeptOutcome::FellBack { refuted, .. } => {
                self.skip_stage(StageResult { wrote, refuted, ..StageResult::default() });
            }
            KeptOutcome::Gathered { evidence, claim, change } => {
                let evidence = StageEvidence { stage: kept.stage, ..evidence };
                self.stages.push(StageResult {
                    origins: self.origins_of_evidence(task, &evidence),
                    // The first finding is that of `applied`.
                    proof: findings.first().map(|applied| applied.rung),
                    session_lost: evidence.session.is_some(),
                    gathered: Some(evidence),
                    change,
                    claim,
                    wrote,
                    refuted: false,
                });
                self.finish_action(stage, self.is_optional());
            }
        }
    }

    /// The run of a kept write that is this stage's, or that came after it.
    pub fn kept_write_from(&self, task: &Task, stage: StageId) -> Option<&str> {
        let mut kept = (stage..task.stages.len()).filter_map(|later| self.kept(task, later));
        kept.find(|it| it.wrote(task)).map(|it| it.run.as_str())
    }

    /// Whether a stage that is now skipped had written, so that older evidence proves nothing.
    pub(super) fn has_kept_write(&self, task: &Task, stage: StageId) -> bool {
        self.kept(task, stage).is_some_and(|kept| kept.wrote(task))
    }

    pub(super) fn discard_kept(&mut self, stages: std::ops::Range<StageId>) {
        if let Some(inherited) = &mut self.inherited {
            inherited.stages.retain(|kept| !stages.contains(&kept.stage));
        }
    }

    pub(super) fn apply_rework(&mut self, task: &Task) {
        self.go_back_to(0);
        self.kept_answers.clear();
        self.phase = Phase::Screening;
        self.output = None;
        self.reused_from.clear();
        if let Some(inherited) = &mut self.inherited {
            inherited.keep_only_writes(task);
        }
    }
}
