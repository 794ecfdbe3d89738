//! Gathering an item's records into steps, and putting decisions into words.

use std::time::Duration;

use super::{Decided, EvidenceEntry, TimelineStep};
use crate::engine::agent::AgentEvent;
use crate::engine::{
    Actor, Decision, Event, ItemNo, ReadBackEvent, ReadBackResult, Record, ReviewDecision,
    StoredValue,
};
use crate::report::Cost;
use crate::store::RunHeader;
use crate::time::format_duration;

pub fn gather(run: &RunHeader, item: ItemNo, journal: Vec<Record>) -> Vec<TimelineStep> {
    let (steps, tool) = Default::default();
    let mut steps = Steps { run, item: item + 1, attempt: 1, steps, open: false, tool };
    journal.into_iter().for_each(|record| steps.add(record));
    steps.steps
}

impl TimelineStep {
    /// The decision, if the event is one.
    fn add_agent_event(&mut self, event: &AgentEvent) -> Option<String> {
        match event {
            AgentEvent::Opened(it) => return Some(format!("work in {}", it.folder.display())),
            AgentEvent::Session(id) => return Some(format!("session {} recorded", id.as_ref()?)),
            AgentEvent::Said { note, .. } => self.tool_calls.extend(note.clone()),
            AgentEvent::Call { .. } | AgentEvent::InCall(_) | AgentEvent::Charged(_) => {}
            AgentEvent::Ended(attempt) => {
                self.claimed_by = Some(attempt.by.clone());
                self.summary = Some(attempt.summary.clone()).filter(|text| !text.is_empty());
            }
            AgentEvent::Sealed { commit, fault, .. } => {
                self.problems.extend(fault.iter().map(|fault| fault.detail.clone()));
                let it = commit.as_ref()?;
                return Some(format!("the work is on the branch {}, as {:.12}", it.branch, it.id));
            }
        }
        None
    }
}

struct Steps<'a> {
    run: &'a RunHeader,
    item: u32,
    attempt: u32,
    steps: Vec<TimelineStep>,
    /// Whether the last step can take more of its stage's records.
    open: bool,
    /// The tool that was last called to write.
    tool: String,
}

impl Steps<'_> {
    /// A tool's write is shown as a step of its own, under the tool's name.
    fn add(&mut self, record: Record) {
        match record.event {
            Event::Agent { event: AgentEvent::InCall(event), .. } => match *event {
                // Only the item is verified or handed over, and never a call.
                Event::Decision(
                    Decision::Verify | Decision::AcceptVouched | Decision::Escalate(_),
                ) => {}
                event => self.add_to_step(Record { event, ..record }, true),
            },
            Event::Agent { event: AgentEvent::Call { tool, .. }, .. } => self.tool = tool,
            _ => self.add_to_step(record, false),
        }
    }

    fn add_to_step(&mut self, record: Record, in_call: bool) {
        let Some(step) = self.step_for(&record, in_call) else { return };
        for piece in record.event.pieces() {
            if step.evidence.iter().all(|known| known.piece != *piece) {
                step.evidence.push(EvidenceEntry { piece: piece.clone(), damaged: false });
            }
        }
        let by = if let Actor::Person(name) = record.by { Some(name) } else { None };
        let decided =
            |decision| Decided { decision, by, why: record.why, at: record.at.to_string() };
        match &record.event {
            Event::Claim { success, .. } => step.claimed = Some(*success),
            Event::Evidence(evidence) => {
                if let Some(StoredValue::Inline(values)) = &evidence.values {
                    step.values = Some(values.0.clone());
                }
            }
            Event::Previous(_)
            | Event::Inherited(_)
            | Event::Lessons(_)
            | Event::Observed(_)
            | Event::Answered(_) => {}
            Event::Waiting { .. } => {
                step.decisions.push(decided("waiting for its `until`".to_owned()))
            }
            Event::Reused(reuse) => {
                step.findings.extend_from_slice(&reuse.findings);
                step.problems.extend(reuse.fault.iter().map(|fault| fault.detail.clone()));
                step.decisions.push(decided(format!("taken from the run {}", reuse.kept.run)));
            }
            Event::Agent { event, .. } => {
                let decision = step.add_agent_event(event);
                step.decisions.extend(decision.map(decided));
            }
            Event::Spent { spend, .. } => {
                step.usage += *spend;
                step.cost = Cost::of(step.usage, 0);
            }
            Event::ReviewRequested(request) => {
                let text =
                    if request.verdict.is_some() { "findings given" } else { "put to a person" };
                step.decisions.push(decided(text.to_owned()));
            }
            Event::Fault { fault, .. } => step.problems.push(fault.detail.clone()),
            Event::Findings { findings, faults, .. }
            | Event::Concluded { findings, faults, .. } => {
                step.findings.extend(findings.clone());
                step.problems.extend(faults.iter().map(|fault| fault.detail.clone()));
            }
            Event::ReadBack(ReadBackEvent { reading, findings, .. }) => {
                let changed = matches!(reading, ReadBackResult::Applied | ReadBackResult::Wrong(_));
                // That a change is not there is a finding only once the write has claimed success.
                if changed || step.claimed == Some(true) {
                    step.findings.clone_from(findings);
                }
                if let ReadBackResult::Wrong(fault) | ReadBackResult::Unread(fault) = reading {
                    step.problems.push(fault.detail.clone());
                }
            }
            Event::Decision(decision) => step.decisions.extend(describe(decision).map(decided)),
            Event::Review(review) => {
                step.findings.extend_from_slice(review.findings());
                step.decisions.push(decided(review.to_string()));
            }
        }
        match record.event {
            _ if in_call => {}
            Event::Decision(Decision::Retry { .. })
            | Event::Review(
                ReviewDecision::Reopen
                | ReviewDecision::ReopenFrom(_)
                | ReviewDecision::Settle { done: false },
            ) => {
                self.attempt += 1;
                self.open = false;
            }
            Event::Waiting { .. }
            | Event::Decision(
                Decision::FreeRetry
                | Decision::Rewind { .. }
                | Decision::Rebuild { .. }
                | Decision::Rework { .. },
            ) => self.open = false,
            _ => {}
        }
    }

    /// The step that a record belongs to, if it has anything to show.
    fn step_for(&mut self, record: &Record, in_call: bool) -> Option<&mut TimelineStep> {
        let stage = |stage: &usize| self.run.stages.get(*stage).map_or("", String::as_str);
        let name = match &record.event {
            Event::Previous(_)
            | Event::Inherited(_)
            | Event::Lessons(_)
            | Event::Observed(_)
            | Event::Answered(_)
            | Event::Decision(Decision::Enter { .. } | Decision::ReadAgain) => {
                return None;
            }
            Event::Findings { findings, faults, .. }
            | Event::Concluded { findings, faults, .. }
                if findings.is_empty() && faults.is_empty() =>
            {
                return None;
            }
            _ if in_call => self.tool.as_str(),
            Event::Concluded { .. } => "done_when",
            Event::Agent {
                event: AgentEvent::Sealed { commit: None, fault: None, .. }, ..
            } => return None,
            Event::Agent { event: AgentEvent::Sealed { .. }, .. } => "workspace",
            Event::Agent { stage: id, .. } | Event::Spent { stage: id, .. } => stage(id),
            Event::ReviewRequested(request) => stage(&request.stage),
            Event::ReadBack(read_back) => stage(&read_back.stage),
            Event::Review(review) => review.step(),
            Event::Evidence(gathered) => stage(&gathered.stage),
            Event::Decision(Decision::Intend(intent) | Decision::TakeOver(intent)) => {
                stage(&intent.stage)
            }
            Event::Reused(reuse) => stage(&reuse.kept.stage),
            Event::Claim { stage: id, .. }
            | Event::Waiting { stage: id, .. }
            | Event::Fault { stage: id, .. }
            | Event::Findings { stage: Some(id), .. }
            | Event::Decision(
                Decision::Skip { stage: id }
                | Decision::Discard { stage: id }
                | Decision::AlreadyDone { stage: id, .. },
            ) => stage(id),
            Event::Decision(_) if !self.steps.is_empty() => return self.steps.last_mut(),
            Event::Decision(_) | Event::Findings { stage: None, .. } => "inputs",
        };
        if !(self.open && self.steps.last().is_some_and(|step| step.stage == name)) {
            let id = format!("{}/{}/{}", self.run.id, self.item, self.steps.len() + 1);
            let (stage, at) = (name.to_owned(), record.at.to_string());
            self.steps.push(TimelineStep {
                id,
                stage,
                at,
                attempt: self.attempt,
                ..TimelineStep::default()
            });
            self.open = true;
        }
        self.steps.last_mut()
    }
}

fn describe(decision: &Decision) -> Option<String> {
    Some(match decision {
        Decision::Enter { .. } | Decision::ReadAgain => return None,
        Decision::Draft { .. } => "drafted".to_owned(),
        Decision::TakeOver(intent) => {
            let run = intent.origin.as_deref().unwrap_or("itself");
            format!("took over the open intent of the run {run}")
        }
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
        Decision::FreeRetry => {
            "the host was down or asked for a pause, so this cost no attempt".to_owned()
        }
        Decision::Retry { wait_ms, .. } => {
            format!("try again after {}", format_duration(Duration::from_millis(*wait_ms)))
        }
        Decision::SessionLost => "resumed without its cookies or page".to_owned(),
        Decision::WorkerLost => "lost the worker that was sending the write".to_owned(),
        Decision::Rewind { .. } => "went back to rebuild its session".to_owned(),
        Decision::Rebuild { file, .. } => {
            format!("went back, because {file} has changed or is gone")
        }
        Decision::Discard { .. } => "the earlier run's result no longer holds".to_owned(),
        Decision::Rework { why } => format!("not carried over. {why}"),
        Decision::AcceptUnproven => "ACCEPTED, with no check that could prove it".to_owned(),
        Decision::Replayed { .. } => "read again to rebuild its session".to_owned(),
        Decision::StartAlone => "started alone, to find what crashes the runner".to_owned(),
        Decision::Defer(deferral) => format!("went on, because {}", deferral.answer),
        Decision::Verify => "VERIFIED".to_owned(),
        Decision::Escalate(escalation) => format!("NEEDS_HUMAN ({})", escalation.cause.reason),
    })
}
