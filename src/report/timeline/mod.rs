//! One item's journal, as steps: what was claimed, seen, found and decided.

mod steps;

use serde::Serialize;

use super::{Cost, ItemResult};
use crate::actions::judge::{CriterionFinding, JudgeVerdict, Transcription};
use crate::engine::{EvidenceKind, EvidenceRef, Finding, Usage};
use crate::error::Error;
use crate::store::{EvidenceSource, RunId, Snapshot, Store};
use crate::value::Value;

/// An item's result, and the steps that led to it.
#[derive(Serialize)]
pub struct Timeline {
    pub run_id: RunId,
    #[serde(flatten)]
    pub result: ItemResult,
    pub steps: Vec<TimelineStep>,
}

/// One stage of one attempt, as `show` prints it.
#[derive(Default, Serialize)]
pub struct TimelineStep {
    /// The run, the item's number and the step's number, such as `monday/19/2`.
    pub id: String,
    /// A stage's name, or `inputs`, `done_when`, `review` or `undo`.
    pub stage: String,
    pub attempt: u32,
    pub at: String,
    pub claimed: Option<bool>,
    /// The agent that made the claim, and its own account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Each tool that a model called, with its arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    #[serde(skip)]
    usage: Usage,
    /// The verifier that gave `opinions`, or read the screenshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_by: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opinions: Vec<CriterionFinding>,
    pub evidence: Vec<EvidenceEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
    pub findings: Vec<Finding>,
    pub problems: Vec<String>,
    pub decisions: Vec<Decided>,
}

/// A piece of a step's evidence.
#[derive(Serialize)]
pub struct EvidenceEntry {
    #[serde(flatten)]
    pub piece: EvidenceRef,
    /// Whether it can no longer be read as it was saved.
    pub damaged: bool,
}

/// A decision in a step, by the runner or a person.
#[derive(Serialize)]
pub struct Decided {
    pub decision: String,
    /// A person's name, or `None` for the runner.
    pub by: Option<String>,
    pub why: Option<String>,
    pub at: String,
}

pub fn timeline(store: &Store, run: Option<&RunId>, key: &str) -> Result<Timeline, Error> {
    let (run, snapshot) = (store.find_run(run)?, store.snapshot()?);
    let Some(item) = snapshot.find_item(run.number, key)? else {
        let hint = match run.total {
            0 => String::new(),
            _ => format!("; its first key is {:?}", snapshot.item(run.number, 0)?.key),
        };
        return Err(Error::Usage(format!("the run {} has no item {key:?}{hint}", run.id)));
    };
    let mut steps = steps::gather(&run, item, snapshot.journal(run.number, item)?);
    steps.iter_mut().for_each(|step| step.open_evidence(&snapshot));
    Ok(Timeline { result: ItemResult::read(&snapshot, &run, item)?, run_id: run.id, steps })
}

impl TimelineStep {
    fn open_evidence(&mut self, snapshot: &Snapshot) {
        for entry in &mut self.evidence {
            let blob = snapshot.blob(&entry.piece);
            entry.damaged = blob.is_err();
            let (Ok(blob), EvidenceKind::Verdict) = (blob, entry.piece.kind) else { continue };
            if let Some(JudgeVerdict { verifier, findings, .. }) = blob.read_json() {
                self.found_by = Some(verifier);
                self.opinions = findings;
            } else if let Some(Transcription { verifier, .. }) = blob.read_json() {
                self.found_by = Some(verifier);
            }
        }
    }
}
