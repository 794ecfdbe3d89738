//! Giving an item to an agent: make its workspace ready, let it work, and see what it left.

mod branch;
mod budget;
mod program;
mod suite;
mod tool;
mod tool_loop;
mod workspace;

use std::time::Duration;

pub use self::budget::BudgetTracker;
pub use self::workspace::{WorkspaceGuard, WorkspaceLocks};
use super::{Interrupted, ItemExecutor, ItemJournal};
use crate::actions::ActionOutcome;
use crate::actions::agent::{
    AgentExchange, Assignment, Brief, Claim, ClaimKind, Disclosure, Feedback, excerpt,
};
use crate::engine::agent::{AgentEvent, AttemptSummary};
use crate::engine::{Blob, Event, EvidenceKind, FailedAttempt, Fault, FaultKind, Reason};
use crate::error::Error;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::{AgentSpec, Driver};
use crate::workspace::is_cut_off;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Of each piece of evidence that the next attempt is shown.
const MAX_FEEDBACK_CHARS: usize = 6000;

/// How an agent's attempt ended.
struct AgentAttempt {
    claim: Claim,
    /// A fault that says more than the claim does.
    fault: Option<Fault>,
    exit: Option<i32>,
    blobs: Vec<Blob>,
}

/// An attempt that ended, or the fault that pauses it until it can go on.
type AttemptResult = Result<AgentAttempt, Fault>;

impl ItemExecutor {
    /// `None` if nothing was begun, and the engine is to be asked again.
    pub async fn give_to_agent(
        &mut self,
        id: StageId,
        agent: &AgentSpec,
    ) -> Result<Option<ActionOutcome>, Interrupted> {
        if self.run_context.dry_run.is_none() {
            let fault = match self.open_workspace(id, agent).await? {
                None if !self.journal.state.is_conversing() => self.spent_budget()?,
                fault => fault,
            };
            if let Some(fault) = fault {
                return Ok(Some(fault.into()));
            }
        }
        match self.journal.state.is_conversing() && self.journal.state.intent.is_some() {
            true => self.run_agent(id, agent).await.map(Some),
            false => self.write(id).await,
        }
    }

    /// The stage's intent is durable by now.
    pub async fn run_agent(
        &mut self,
        id: StageId,
        agent: &AgentSpec,
    ) -> Result<ActionOutcome, Interrupted> {
        let assignment = match Assignment::fill(agent, &self.journal.scope) {
            Ok(assignment) => assignment,
            Err(cause) => return Ok(Fault::unclear("agent", cause).into()),
        };
        let brief = self.brief(id, &assignment)?;
        let outcome = match &agent.driver {
            Driver::Program(program) => self.run_program(id, program, &brief).await?,
            Driver::Model { model, tools } => self.run_tool_loop(id, model, tools, &brief).await?,
        };
        let outcome = match outcome {
            Ok(attempt) => self.inspect_attempt(id, assignment.agent, &brief, attempt).await?,
            Err(fault) => fault.into(),
        };
        let context = self.context(id);
        let blobs = outcome.blobs.into_iter().map(|blob| context.redact_blob(blob)).collect();
        let fault = outcome.fault.map(|fault| context.redact_fault(fault));
        Ok(ActionOutcome { blobs, fault, ..outcome })
    }

    async fn inspect_attempt(
        &mut self,
        id: StageId,
        by: String,
        brief: &Brief,
        attempt: AgentAttempt,
    ) -> Result<ActionOutcome, Interrupted> {
        let AgentAttempt { claim, fault, exit, mut blobs } = attempt;
        let tampering = self.find_tampering(id).await?;
        let changes = self.changes(id).await?.ok().flatten();
        let secret = match &changes {
            Some(changes) => self.find_secret(id, &changes.tree).await,
            None => None,
        };
        let secret = secret.map(|found| {
            Fault::new(
                FaultKind::Disproved(Reason::Constraint),
                "secret in the diff",
                format!("Nothing is committed, because {found}."),
            )
        });
        let state = &self.journal.state;
        let output = claim.output.as_ref().map(|it| it.get().as_bytes());
        let exchange = AgentExchange {
            agent: by.clone(),
            exit,
            session: state.agent_state.as_ref().and_then(|it| it.session.clone()),
            workspace: state.workspace(id).map(|workspace| workspace.folder.clone()),
            changed: changes.as_ref().map(|changes| changes.paths.clone()),
            spend: state.spend,
        };
        // With no diff and no output, what it printed is all that it left.
        let printed = blobs.iter().find(|blob| blob.piece.kind == EvidenceKind::Output);
        let work = match (changes.as_ref().map(|changes| changes.tree.as_bytes()), output) {
            (None, None) => [None, None, printed.map(|blob| &*blob.bytes)],
            (tree, output) => [tree, output, None],
        };
        let work = Hash::of(&work.map(Option::unwrap_or_default).join(&0));
        let summary = self.context(id).redact_text(&claim.summary);
        self.record_agent(id, AgentEvent::Ended(AttemptSummary { by, summary, work }))?;
        blobs.extend([
            Blob::json(EvidenceKind::Exchange, &exchange),
            Blob::new(EvidenceKind::Prompt, brief.to_string()),
            Blob::json(EvidenceKind::Claim, &claim),
        ]);
        let overlong = changes.as_ref().and_then(|changes| self.overlong_diff(id, &changes.diff));
        blobs.extend(changes.map(|changes| Blob::new(EvidenceKind::Diff, changes.diff)));
        let fault = tampering.or(secret).or(fault).or_else(|| claim.fault()).or(overlong);
        let claim = Some(claim.claim == ClaimKind::Done);
        Ok(ActionOutcome { claim, blobs, fault, ..ActionOutcome::default() })
    }

    /// What is cut off may be just what a check looks for.
    fn overlong_diff(&self, id: StageId, diff: &[u8]) -> Option<Fault> {
        let is_read = self.task.reads.stage_fields.contains(&(id, "diff".to_owned()));
        (is_read && is_cut_off(diff)).then(|| {
            let detail = "The agent's diff is over the limit of 16 MiB, so it cannot be checked.";
            Fault::new(FaultKind::Permanent(Reason::Constraint), "diff too long", detail)
        })
    }

    fn brief(&self, id: StageId, assignment: &Assignment) -> Result<Brief, Error> {
        let ItemJournal { item, state, scope, .. } = &self.journal;
        let folder = state.workspace(id).map(|workspace| workspace.folder.clone());
        let mut brief = Brief::new(&self.task, id, scope, &item.key, state.attempts.max(1))
            .instructing(assignment.instructions.clone(), folder);
        let disclosure = Disclosure::new(&self.task, id);
        let failures: Vec<_> = state.failed_attempts(id).collect();
        for (index, failure) in failures.iter().enumerate() {
            let mut feedback = self.feedback(failure, index + 1 == failures.len())?;
            for (_, detail) in
                feedback.failed.iter_mut().filter(|it| disclosure.withholds_check(it.0))
            {
                "It failed.".clone_into(detail);
            }
            brief.feedback.push(feedback);
        }
        Ok(brief)
    }

    fn feedback(&self, failure: &FailedAttempt, with_evidence: bool) -> Result<Feedback, Error> {
        use EvidenceKind::{Output, Response, Stderr, Text, Verdict};
        let loader = self.journal.loader();
        let mut evidence = Vec::new();
        for piece in &failure.evidence {
            let is_text = matches!(piece.kind, Output | Stderr | Response | Text | Verdict);
            if with_evidence && piece.size > 0 && is_text {
                let bytes = loader.blob(piece)?.bytes;
                let text = excerpt(&String::from_utf8_lossy(&bytes), MAX_FEEDBACK_CHARS);
                evidence.push((piece.hash, text));
            }
        }
        Ok(Feedback {
            attempt: failure.attempt,
            you_said: failure.result.summary.clone(),
            failed: failure.faults.iter().map(|it| (it.label.clone(), it.detail.clone())).collect(),
            evidence,
        })
    }

    /// What the agent's processes really get.
    fn assignment_with_secrets(&self, id: StageId) -> Result<Assignment, Fault> {
        let real = self.session.reveal(&self.journal.scope, &self.run_context.env);
        let scope = real.as_ref().unwrap_or(&self.journal.scope);
        let filled = self.task.stages[id].agent().and_then(|it| Assignment::fill(it, scope).ok());
        let detail = "A secret does not fit where the agent's stage uses it.";
        filled.ok_or_else(|| Fault::new(FaultKind::NotSent, "agent", detail))
    }

    fn record_agent(&mut self, stage: StageId, event: AgentEvent) -> Result<(), Error> {
        self.journal.record(Event::Agent { stage, event })
    }

    fn agent_timeout(&self, stage: StageId) -> Duration {
        self.task.stages[stage].timeout.unwrap_or(DEFAULT_TIMEOUT)
    }
}
