//! An agent that is a program: its session is journalled first, so that a crash can resume it.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{AgentAttempt, AttemptResult};
use crate::actions::ProcessOutput;
use crate::actions::agent::{
    AgentSession, Assignment, Brief, Claim, ClaimKind, Confinement, Interruption, Launch,
    SandboxConfig, SessionReport,
};
use crate::engine::agent::AgentEvent;
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Usage};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor};
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::{AgentProgram, Effect, Preset};

impl ItemExecutor {
    pub(super) async fn run_program(
        &mut self,
        id: StageId,
        program: &AgentProgram,
        brief: &Brief,
    ) -> Result<AttemptResult, Interrupted> {
        let assignment = match self.assignment_with_secrets(id) {
            Ok(assignment) => assignment,
            Err(fault) => return Ok(Err(fault)),
        };
        loop {
            let session = self.begin_session(id, program).await?;
            let began = Instant::now();
            let output = match self.launch(id, program, &assignment, brief, &session).await? {
                Ok(output) => output,
                Err(cause) => {
                    self.record_agent(id, AgentEvent::Session(None))?;
                    let detail = format!("Could not start {}: {cause}", assignment.agent);
                    return Ok(Err(Fault::new(FaultKind::NotSent, "cannot start", detail)));
                }
            };
            let stdout = self.context(id).redact_text(&String::from_utf8_lossy(&output.stdout));
            let report = SessionReport::read(program.preset, &stdout);
            let turns = report.turns.unwrap_or(1);
            let usage = Usage::new(turns, report.tokens, report.dollars, began.elapsed());
            self.charge_session(id, usage)?;
            if let Some(Interruption::Account(why)) = &report.interruption {
                return Err(self.stop_run(format!("{} cannot work: {why}", assignment.agent)));
            } else if (report.interruption.is_some() || output.exit().is_none())
                && let Some(fault) = self.spent_budget()?
            {
                return Ok(Err(fault));
            } else if session.resumed && report.is_stillborn() && output.exit().is_some() {
                // The crash came before the program had kept anything of this session.
                self.record_agent(id, AgentEvent::Session(None))?;
                continue;
            }
            return Ok(Ok(self.attempt(id, program, &assignment, output, report)));
        }
    }

    /// A resumed session reports again what it had used before.
    fn charge_session(&mut self, id: StageId, reported: Usage) -> Result<(), Error> {
        let agent = self.journal.state.agent_state.as_ref().filter(|it| it.session.is_some());
        let Some(charged) = agent.map(|agent| agent.session_total).filter(|_| reported.tokens > 0)
        else {
            return self.record_usage(id, reported);
        };
        let total = Usage { tokens: reported.tokens, nanos: reported.nanos, ..Usage::default() };
        let is_cumulative = reported.tokens >= charged.tokens;
        self.record_usage(id, if is_cumulative { reported - charged } else { reported })?;
        self.record_agent(id, AgentEvent::Charged(total))
    }

    async fn begin_session(
        &mut self,
        id: StageId,
        program: &AgentProgram,
    ) -> Result<AgentSession, Interrupted> {
        let earlier = self.journal.state.agent_state.as_ref().and_then(|it| it.session.clone());
        let mut session = AgentSession { resumed: earlier.is_some(), id: earlier };
        if !session.resumed && program.preset == Some(Preset::Claude) {
            let fresh = Hash::of(&self.journal.state.seq.to_le_bytes());
            session.id = Some(self.idempotency_key("session", fresh));
            self.record_agent(id, AgentEvent::Session(session.id.clone()))?;
        }
        self.journal.commit().await?;
        Ok(session)
    }

    async fn launch(
        &mut self,
        id: StageId,
        program: &AgentProgram,
        assignment: &Assignment,
        brief: &Brief,
        session: &AgentSession,
    ) -> Result<std::io::Result<ProcessOutput>, Interrupted> {
        let task = self.task.clone();
        let run_context = self.run_context.clone();
        let store = self.store_folder()?;
        let workspace = self.journal.state.workspace(id).cloned();
        let workspace = workspace.ok_or_else(|| Error::failed("the agent has no workspace"))?;
        let baseline = self.baseline_of(&workspace)?;
        let left = self.budget_left();
        let test_command = task.tests_of(id).and_then(|it| it.1.run.text(&self.journal.scope).ok());
        let launch = Launch {
            confinement: Confinement {
                program: Some(program),
                assignment,
                folder: &workspace.folder,
                sandbox: SandboxConfig::new(&task, &workspace, &store, &baseline),
            },
            test_command,
            task_folder: &task.definition.folder,
            edits: task.stages[id].effect != Some(Effect::Read),
            timeout: left.time.unwrap_or(Duration::MAX).min(self.agent_timeout(id)),
            idempotency_key: self.context(id).idempotency_key,
            program,
            brief,
            session,
            left,
        };
        let (sender, receiver) = oneshot::channel();
        let journal = async {
            if let Ok(session) = receiver.await {
                self.record_agent(id, AgentEvent::Session(Some(session)))?;
                self.journal.commit().await?;
            }
            Ok::<_, Interrupted>(())
        };
        let (output, journalled) =
            tokio::join!(launch.run(&run_context.env.watchdog, sender), journal);
        journalled.map(|()| output)
    }

    fn attempt(
        &mut self,
        id: StageId,
        program: &AgentProgram,
        assignment: &Assignment,
        output: ProcessOutput,
        report: SessionReport,
    ) -> AgentAttempt {
        let context = self.context(id);
        let failure = output.fault(&assignment.agent, |said| context.redact(said).into_owned());
        let exit = output.exit();
        let failed = |why: &str| Claim::new(ClaimKind::Failed, why);
        let (claim, fault) = match (report.claim, failure) {
            (Some(claim), None) => (claim, None),
            (Some(claim), Some(_)) if claim.claim != ClaimKind::Done && exit.is_some() => {
                (claim, None)
            }
            (_, Some(fault)) => (failed(&fault.detail), Some(fault)),
            (None, None) => (failed("it printed no result that its preset can read"), None),
        };
        let ProcessOutput { stdout, stderr, .. } = output;
        let mut blobs = match program.preset {
            Some(_) => vec![
                Blob::new(EvidenceKind::Output, report.text),
                Blob::new(EvidenceKind::Transcript, stdout),
            ],
            None => vec![Blob::new(EvidenceKind::Output, stdout)],
        };
        blobs.extend((!stderr.is_empty()).then(|| Blob::new(EvidenceKind::Stderr, stderr)));
        AgentAttempt { claim, fault, exit, blobs }
    }
}
