//! A `tests` stage: red before the agent, and green after it.
//!
//! The agent may add tests, which could switch the old ones off. So the old tests are run on the
//! new code too. The new tests are run on the old code, to show that the change is what mends them.

mod change;

use std::io;

use serde::{Deserialize, Serialize};

use self::change::{SplitChange, TestFiles};
use super::branch::Branches;
use super::workspace::blocking;
use crate::actions::agent::{Confinement, SandboxConfig};
use crate::actions::{ActionOutcome, TestCommand, TestsReport, TestsRequest};
use crate::engine::agent::{AgentWorkspace, GitHistory};
use crate::engine::{Blob, EvidenceKind, EvidenceRef, Fault, FaultKind, Reason};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor};
use crate::expr::StageId;
use crate::scheduler::ActivityKind;
use crate::suite::SuiteRun;
use crate::task::TestsSpec;
use crate::text::abridge;
use crate::workspace::Git;

const MAX_NAMED: usize = 8;

/// A test command, and a run of it that later ones must match.
#[derive(Clone, Serialize, Deserialize)]
pub struct Suite {
    command: TestCommand,
    earlier: SuiteRun,
}

/// Why the stage ends without a result.
enum Halt {
    Fault(Fault),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<io::Error> for Halt {
    fn from(cause: io::Error) -> Self {
        let detail = format!("Could not run the tests: {cause}");
        Self::Fault(Fault::halted(Reason::Unclear, "cannot run the tests", detail))
    }
}

/// Runs test commands on trees of one worktree, and keeps what they print.
struct TestRunner<'a> {
    executor: &'a mut ItemExecutor,
    stage: StageId,
    workspace: &'a AgentWorkspace,
    history: &'a GitHistory,
    printed: Vec<Blob>,
}

impl ItemExecutor {
    /// Runs the tests of a new workspace, if a stage will compare with that.
    pub(super) async fn test_before(
        &mut self,
        workspace: &AgentWorkspace,
    ) -> Result<Result<Option<EvidenceRef>, Fault>, Error> {
        let task = self.task.clone();
        let (Some((stage, spec)), Some(history)) =
            (task.tests_of(workspace.stage), &workspace.history)
        else {
            return Ok(Ok(None));
        };
        if task.stages[stage].is_ruled_out(&self.journal.scope) {
            return Ok(Ok(None));
        }
        let mut runner =
            TestRunner { executor: self, stage, workspace, history, printed: Vec::new() };
        let before = async {
            let before = runner.run(&runner.request(spec)?.open, &history.base).await?;
            runner.check_out(&history.base).await.map(|()| before)
        };
        match before.await {
            Ok(before) => {
                let blob =
                    self.context(stage).redact_blob(Blob::json(EvidenceKind::Tests, &before));
                Ok(Ok(Some(self.journal.add_blob(blob))))
            }
            Err(Halt::Fault(fault)) => {
                Ok(Err(Fault { kind: FaultKind::Rule(Reason::Unclear), ..fault }))
            }
            Err(Halt::Error(error)) => Err(error),
        }
    }

    pub async fn test_work(
        &mut self,
        stage: StageId,
        spec: &TestsSpec,
    ) -> Result<ActionOutcome, Interrupted> {
        self.journal.commit().await?;
        self.begin_activity(ActivityKind::Read, &self.task.clone().stages[stage]).await?;
        let branches = Branches::new(self, spec.of)?;
        let workspace = self.journal.state.workspace(spec.of).cloned();
        let (
            Some(
                workspace @ AgentWorkspace {
                    history: Some(history), tests_before: Some(piece), ..
                },
            ),
            Ok(Some(tree)),
        ) = (&workspace, branches.frozen_tree())
        else {
            let detail = "This run has no work of the agent's to test.";
            return Ok(Fault::halted(Reason::Unproven, "no work to test", detail).into());
        };
        let before = self.journal.loader().blob(piece).map_err(Error::from)?.read_json();
        let mut runner =
            TestRunner { executor: self, stage, workspace, history, printed: Vec::new() };
        let found = runner.compare(spec, &branches, tree.clone(), before.unwrap_or_default()).await;
        let restored = runner.check_out(&tree).await;
        let mut outcome = ActionOutcome { blobs: runner.printed, ..ActionOutcome::default() };
        let context = self.context(stage);
        match found.and_then(|report| restored.map(|()| report)) {
            Ok(report) => outcome.blobs.push(Blob::json(EvidenceKind::Tests, &report)),
            Err(Halt::Fault(fault)) => outcome.fault = Some(context.redact_fault(fault)),
            Err(Halt::Error(error)) => return Err(error.into()),
        }
        outcome.blobs = outcome.blobs.into_iter().map(|blob| context.redact_blob(blob)).collect();
        Ok(outcome)
    }
}

impl TestRunner<'_> {
    async fn compare(
        &mut self,
        spec: &TestsSpec,
        branches: &Branches,
        tree: String,
        before: SuiteRun,
    ) -> Result<TestsReport, Halt> {
        let TestsRequest { open, hidden } = self.request(spec)?;
        let own = Suite { command: open, earlier: before };
        let mut others = branches.suites_of(&self.history.base).read()?.unwrap_or_default();
        others.extend(hidden.map(|command| Suite { command, earlier: SuiteRun::default() }));
        let mut commands = vec![own.command.clone()];
        others.retain(|suite| {
            let is_new = !commands.contains(&suite.command);
            commands.extend(is_new.then(|| suite.command.clone()));
            is_new
        });
        let rules = TestFiles {
            globs: spec.files.clone(),
            folder: self.workspace.folder.clone(),
            protection: self.executor.task.constraints.protect.clone(),
            commands: commands.into_iter().map(|command| command.line).collect(),
            before: own.earlier.clone(),
        };
        let history = self.history.clone();
        let change = blocking(move || SplitChange::read(history, tree, rules)).await?;
        if !change.forbidden.is_empty() {
            let detail = format!("Only a person may do this: {}.", listed(&change.forbidden));
            return Err(Halt::Fault(Fault::new(
                FaultKind::Disproved(Reason::Constraint),
                "protected files",
                detail,
            )));
        }
        if let Some(place) = &change.absolute_path {
            let detail = format!(
                "{place} has an absolute path, which another checkout would not have. Make it relative, or remove it."
            );
            return Err(Halt::Fault(Fault::new(FaultKind::Refuted, "absolute path", detail)));
        }

        let after = self.require_green(&own, &change).await?;
        if after.results.is_none() {
            let detail = format!(
                "`{}` exits with 0, but its tests cannot be counted, so nothing shows that they ran. \
                 Use pytest, unittest, cargo, go or jest, or have it write JUnit XML and name that in `junit`.",
                own.command.line
            );
            return Err(Halt::Fault(Fault::halted(Reason::Unproven, "tests not counted", detail)));
        }
        // This also shows that they did not fail by chance, or for want of something installed since.
        let mut on_old_code = self.run(&own.command, &change.old_code).await?;
        self.require_none_lost(&own.command, after.lost_since(&on_old_code))?;
        if let Some(results) = on_old_code.results.as_mut().filter(|_| change.adds_tested_file) {
            results.is_partial = true;
        }
        let fixed = after.fixed_since(&on_old_code, &own.earlier);
        let mut proved = vec![Suite { command: own.command, earlier: after.clone() }];
        // The hidden ones come last, since their failure ends the item.
        others.sort_by_key(|suite| suite.command.is_hidden);
        for suite in others.into_iter().filter(|_| !fixed.is_empty()) {
            let earlier = self.require_green(&suite, &change).await?;
            if suite.command.is_hidden && earlier.is_empty() {
                let detail =
                    "A hidden test command finds no test. The last transcript has its output.";
                return Err(Halt::Fault(Fault::halted(Reason::Unproven, "no hidden test", detail)));
            }
            proved.push(Suite { earlier, ..suite });
        }
        branches.proved_suites().write(&proved)?;
        self.check_out(&change.tree).await?;
        let (failing, changed) = (fixed.clone(), change.paths.clone());
        Ok(TestsReport {
            after,
            fixed,
            changed,
            copied: blocking(move || change.copied(&failing)).await?,
        })
    }

    /// Runs a suite on the agent's tree, and again with the old tests if those differ.
    async fn require_green(
        &mut self,
        suite: &Suite,
        change: &SplitChange,
    ) -> Result<SuiteRun, Halt> {
        let Suite { command, earlier } = suite;
        let after = self.run(command, &change.tree).await?;
        if let Some(fault) = self.executor.find_tampering(self.workspace.stage).await? {
            return Err(Halt::Fault(fault));
        }
        self.require_pass(command, &after, "")?;
        self.require_none_lost(command, after.lost_since(earlier))?;
        let mut same_tests = after.clone();
        if change.old_tests != change.tree && !command.is_hidden {
            same_tests = self.run(command, &change.old_tests).await?;
            if !(same_tests.is_empty() && earlier.is_empty()) {
                self.require_pass(command, &same_tests, " with the tests as they were before")?;
            }
        }
        let mut lost = same_tests.lost_since(earlier);
        // A test that could not be loaded before may always have been marked to be skipped.
        if lost.is_empty() && (earlier.is_whole() || command.is_hidden || change.may_skip_tests()) {
            lost.extend(same_tests.skips_more_than(earlier));
        }
        self.require_none_lost(command, lost).map(|()| after)
    }

    fn require_pass(
        &mut self,
        command: &TestCommand,
        run: &SuiteRun,
        how: &str,
    ) -> Result<(), Halt> {
        let failed = run.failed_tests();
        let why = match run.exit {
            _ if run.is_green() => return Ok(()),
            _ if !failed.is_empty() => listed(&failed),
            None => "it was stopped, at the timeout or at 16 MiB of output".to_owned(),
            Some(0) => "it exits with 0, but some tests fail or do not finish".to_owned(),
            Some(exit) => format!("it exits with {exit}"),
        };
        Err(self.refute(command, "tests fail", format!("`{}` fails{how}: {why}.", command.line)))
    }

    fn require_none_lost(&mut self, command: &TestCommand, lost: Vec<String>) -> Result<(), Halt> {
        let detail = format!("Not every test of `{}` still runs: {}.", command.line, listed(&lost));
        if lost.is_empty() { Ok(()) } else { Err(self.refute(command, "tests lost", detail)) }
    }

    /// The agent's next attempt is shown the latest run's output, unless that is a hidden one.
    fn refute(&mut self, command: &TestCommand, label: &str, detail: String) -> Halt {
        if command.is_hidden {
            let detail = "A hidden test command fails. The last transcript has its output.";
            return Halt::Fault(Fault::new(
                FaultKind::Disproved(Reason::HandedOver),
                "hidden tests fail",
                detail,
            ));
        }
        if let Some(latest) = self.printed.last_mut() {
            latest.piece.kind = EvidenceKind::Output;
        }
        Halt::Fault(Fault::new(FaultKind::Refuted, label, detail))
    }

    fn request(&self, spec: &TestsSpec) -> Result<TestsRequest, Halt> {
        TestsRequest::fill(spec, &self.executor.journal.scope)
            .map_err(|cause| Halt::Fault(Fault::unclear("tests", cause)))
    }

    async fn check_out(&self, tree: &str) -> Result<(), Halt> {
        let (git, tree) = (Git::of(self.history), tree.to_owned());
        Ok(blocking(move || git.reset_to(&tree)).await?)
    }

    async fn run(&mut self, command: &TestCommand, tree: &str) -> Result<SuiteRun, Halt> {
        self.check_out(tree).await?;
        let (executor, workspace) = (&*self.executor, self.workspace);
        let assignment = executor.assignment_with_secrets(workspace.stage).map_err(Halt::Fault)?;
        let (store, baseline) = (executor.store_folder()?, executor.baseline_of(workspace)?);
        let confinement = Confinement {
            program: executor.task.stages[workspace.stage].agent_program(),
            assignment: &assignment,
            folder: &workspace.folder,
            sandbox: SandboxConfig::new(&executor.task, workspace, &store, &baseline),
        };
        let (watchdog, timeout) =
            (&executor.run_context.env.watchdog, executor.agent_timeout(self.stage));
        let (run, printed) = command.run(&confinement, watchdog, timeout).await?;
        self.printed.push(Blob::new(EvidenceKind::Transcript, printed));
        Ok(run)
    }
}

fn listed(phrases: &[String]) -> String {
    abridge(phrases.to_vec(), MAX_NAMED, "; ")
}
