//! One item's journal, as steps: what was claimed, seen, found and decided.

use std::time::Duration;

use serde::Serialize;

use super::ItemResult;
use crate::Error;
use crate::engine::{
    Actor, Decision, Event, Finding, Gathered, Held, Piece, Record, Ruling, Sight,
};
use crate::store::{RunHeader, RunId, Store};
use crate::time::spell;
use crate::value::Value;

#[derive(Serialize)]
pub struct Timeline {
    pub run_id: RunId,
    #[serde(flatten)]
    pub result: ItemResult,
    pub steps: Vec<Step>,
}

#[derive(Default, Serialize)]
pub struct Step {
    /// The run, the item's number and the step's number, such as `monday/19/2`.
    pub id: String,
    /// A stage's name, or `inputs`, `done_when`, `review` or `undo`.
    pub stage: String,
    pub attempt: u32,
    pub at: String,
    pub claimed: Option<bool>,
    pub evidence: Vec<Exhibit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Value>,
    pub findings: Vec<Finding>,
    pub problems: Vec<String>,
    pub decisions: Vec<Decided>,
}

#[derive(Serialize)]
pub struct Exhibit {
    #[serde(flatten)]
    pub piece: Piece,
    /// Whether it can no longer be read as it was saved.
    pub damaged: bool,
}

#[derive(Serialize)]
pub struct Decided {
    pub decision: String,
    /// A person's name, or `None` for the runner.
    pub by: Option<String>,
    pub why: Option<String>,
    pub at: String,
}

impl Store {
    pub(crate) fn timeline(&self, run: Option<&RunId>, key: &str) -> Result<Timeline, Error> {
        let (run, snapshot) = (self.find_run(run)?, self.snapshot()?);
        let Some(item) = snapshot.find_item(run.number, key)? else {
            let example = snapshot.item(run.number, 0)?.key;
            return Err(Error::Usage(format!(
                "the run {} has no item {key:?}; its first key is {example:?}",
                run.id
            )));
        };
        let mut steps =
            Steps { run: &run, item: item + 1, attempt: 1, steps: Vec::new(), open: false };
        snapshot.journal(run.number, item)?.into_iter().for_each(|record| steps.add(record));
        let mut steps = steps.steps;
        for exhibit in steps.iter_mut().flat_map(|step| &mut step.evidence) {
            exhibit.damaged = snapshot.blob(&exhibit.piece).is_err();
        }
        Ok(Timeline { result: ItemResult::read(&snapshot, &run, item)?, run_id: run.id, steps })
    }
}

struct Steps<'a> {
    run: &'a RunHeader,
    item: u32,
    attempt: u32,
    steps: Vec<Step>,
    /// Whether the last step can take more of its stage's records.
    open: bool,
}

impl Steps<'_> {
    fn add(&mut self, record: Record) {
        let Some(step) = self.step_for(&record) else { return };
        for piece in record.event.pieces() {
            if step.evidence.iter().all(|known| known.piece != *piece) {
                step.evidence.push(Exhibit { piece: piece.clone(), damaged: false });
            }
        }
        let by = if let Actor::Person(name) = record.by { Some(name) } else { None };
        let decided =
            |decision| Decided { decision, by, why: record.why, at: record.at.to_string() };
        match &record.event {
            Event::Claim { success, .. } => step.claimed = Some(*success),
            Event::Evidence(Gathered { values: Some(Held::Inline(values)), .. }) => {
                step.values = Some(values.0.clone())
            }
            Event::Evidence(_) | Event::Previous(_) => {}
            Event::Fault { fault, .. } => step.problems.push(fault.detail.clone()),
            Event::Findings { findings, faults, .. }
            | Event::Concluded { findings, faults, .. } => {
                step.findings.extend(findings.clone());
                step.problems.extend(faults.iter().map(|fault| fault.detail.clone()));
            }
            Event::Looked(look) => {
                // That a change is not there is a finding only once the write has claimed success.
                if step.claimed == Some(true)
                    || matches!(look.sight, Sight::Applied | Sight::Wrong(_))
                {
                    step.findings.clone_from(&look.findings);
                }
                if let Sight::Wrong(fault) | Sight::Unread(fault) = &look.sight {
                    step.problems.push(fault.detail.clone());
                }
            }
            Event::Decision(decision) => step.decisions.extend(describe(decision).map(decided)),
            Event::Ruling(ruling) => {
                step.findings.extend_from_slice(ruling.findings());
                step.decisions.push(decided(ruling.to_string()));
            }
        }
        match record.event {
            Event::Decision(Decision::Retry { .. })
            | Event::Ruling(Ruling::Reopen | Ruling::Settle { done: false }) => {
                (self.attempt, self.open) = (self.attempt + 1, false);
            }
            Event::Decision(Decision::Excuse | Decision::Rewind { .. }) => self.open = false,
            _ => {}
        }
    }

    /// The step that a record belongs to, if it has anything to show.
    fn step_for(&mut self, record: &Record) -> Option<&mut Step> {
        let stage = |stage: &usize| self.run.stages.get(*stage).map_or("", String::as_str);
        let name = match &record.event {
            Event::Previous(_) | Event::Decision(Decision::Enter { .. } | Decision::LookAgain) => {
                return None;
            }
            Event::Findings { findings, faults, .. }
                if findings.is_empty() && faults.is_empty() =>
            {
                return None;
            }
            Event::Concluded { findings, faults, .. }
                if findings.is_empty() && faults.is_empty() =>
            {
                return None;
            }
            Event::Concluded { .. } => "done_when",
            Event::Looked(look) => stage(&look.stage),
            Event::Ruling(ruling) => ruling.step(),
            Event::Evidence(gathered) => stage(&gathered.stage),
            Event::Decision(Decision::Intend(intent) | Decision::TakeOver(intent)) => {
                stage(&intent.stage)
            }
            Event::Claim { stage: id, .. }
            | Event::Fault { stage: id, .. }
            | Event::Findings { stage: Some(id), .. }
            | Event::Decision(
                Decision::Skip { stage: id } | Decision::AlreadyDone { stage: id, .. },
            ) => stage(id),
            Event::Decision(_) if !self.steps.is_empty() => return self.steps.last_mut(),
            Event::Decision(_) | Event::Findings { stage: None, .. } => "inputs",
        };
        if !(self.open && self.steps.last().is_some_and(|step| step.stage == name)) {
            let id = format!("{}/{}/{}", self.run.id, self.item, self.steps.len() + 1);
            let (stage, at) = (name.to_owned(), record.at.to_string());
            self.steps.push(Step { id, stage, at, attempt: self.attempt, ..Step::default() });
            self.open = true;
        }
        self.steps.last_mut()
    }
}

fn describe(decision: &Decision) -> Option<String> {
    Some(match decision {
        Decision::Enter { .. } | Decision::LookAgain => return None,
        Decision::Draft { .. } => "drafted".to_owned(),
        Decision::TakeOver(intent) => format!(
            "took over the open intent of the run {}",
            intent.origin.as_deref().unwrap_or("itself")
        ),
        Decision::SettledElsewhere { made } => {
            format!("another run found that this write was {}made", if *made { "" } else { "not " })
        }
        Decision::AcceptVouched => {
            "ACCEPTED, on a person's word that its write was made".to_owned()
        }
        Decision::Skip { .. } => "skipped, because its `when` was false".to_owned(),
        Decision::Intend(intent) => {
            format!("intent recorded, with the idempotency key {}", intent.key)
        }
        Decision::AlreadyDone { run, .. } => {
            format!("not repeated, because the run {run} made this write")
        }
        Decision::FallBack { .. } => "went on without this optional stage".to_owned(),
        Decision::Excuse => {
            "the host was down or asked for a pause, so this cost no attempt".to_owned()
        }
        Decision::Retry { wait_ms, .. } => {
            format!("try again after {}", spell(Duration::from_millis(*wait_ms)))
        }
        Decision::SessionLost => "resumed without its cookies or page".to_owned(),
        Decision::Rewind { .. } => "went back to rebuild its session".to_owned(),
        Decision::Replayed { .. } => "read again to rebuild its session".to_owned(),
        Decision::StartAlone => "started alone, to find what crashes the runner".to_owned(),
        Decision::Verify => "VERIFIED".to_owned(),
        Decision::Escalate(escalation) => format!("NEEDS_HUMAN ({})", escalation.cause.reason),
    })
}
