//! An agent's workspace through an item's life: opened, watched, and sealed.

mod commit;
mod in_place;
mod lock;
mod tamper;

use std::io;
use std::path::PathBuf;

pub use self::lock::{WorkspaceGuard, WorkspaceLocks};
use super::branch::Branches;
use crate::actions::agent::Assignment;
use crate::engine::agent::{AgentEvent, AgentWorkspace};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor};
use crate::expr::StageId;
use crate::task::AgentSpec;
use crate::workspace::Baseline;

impl ItemExecutor {
    /// Locks again the folders that the item had before this process loaded it.
    pub async fn return_to_workspaces(&mut self) -> Result<(), Interrupted> {
        let workspaces = self.journal.state.workspaces().to_vec();
        for AgentWorkspace { stage, folder, lock, history, .. } in workspaces {
            if let Some(lock) = &lock {
                self.lock_workspace(lock).await?;
            }
            // What is wrong here is met again, and reported, before the item can be verified.
            if history.is_some_and(|history| history.own) {
                self.reopen_worktree(stage).await?;
            } else if lock.is_some() {
                let _ = self.acquire_lease(&folder).await?;
            }
        }
        Ok(())
    }

    /// The fault, if the agent must not begin.
    pub(super) async fn open_workspace(
        &mut self,
        id: StageId,
        agent: &AgentSpec,
    ) -> Result<Option<Fault>, Interrupted> {
        if self.journal.state.workspace(id).is_some() {
            return match self.find_tampering(id).await? {
                None => Ok(self.reset_worktree(id).await?.err().as_ref().map(cannot_open)),
                fault => Ok(fault),
            };
        }
        let opened = match Assignment::fill(agent, &self.journal.scope) {
            Ok(assignment) => self.make_workspace(id, agent, assignment.workspace).await?,
            Err(cause) => Err(Fault::unclear("agent", cause)),
        };
        let mut workspace = match opened {
            Ok(workspace) => workspace,
            Err(fault) => return Ok(Some(fault)),
        };
        workspace.tests_before = match self.test_before(&workspace).await? {
            Ok(before) => before,
            Err(fault) => return Ok(Some(fault)),
        };
        Ok(self.record_agent(id, AgentEvent::Opened(workspace)).map(|()| None)?)
    }

    async fn make_workspace(
        &mut self,
        stage: StageId,
        agent: &AgentSpec,
        named: Option<String>,
    ) -> Result<Result<AgentWorkspace, Fault>, Interrupted> {
        let task = self.task.clone();
        let store = self.store_folder()?;
        let folder = match self.find_folder(named.as_deref()) {
            Ok(folder) => folder,
            Err(cause) => return Ok(Err(cannot_open(&cause))),
        };
        let protects = !task.constraints.protect.is_empty();
        let is_shared = agent.worktree.as_ref().map_or(named.is_some() || protects, |it| it.chain);
        if is_shared {
            self.lock_workspace(&folder).await?;
        }
        let mut known = None;
        if agent.worktree.is_none() {
            match self.acquire_lease(&folder).await? {
                Ok(baseline) => known = baseline,
                Err(fault) => return Ok(Err(fault)),
            }
        }
        let branches = Branches::new(self, stage)?;
        let lock = is_shared.then(|| folder.clone());
        let (results, run) =
            (self.run_context.local_backend()?.store.clone(), self.run_context.header.number);
        // The store may not know yet that this item is worked again.
        let own = self.journal.item.key.clone();
        let state_of = move |key: &str| match key == own {
            true => Ok(None),
            false => {
                results.snapshot().and_then(|it| it.find_state(run, key)).map_err(io::Error::other)
            }
        };
        let opened = blocking(move || {
            let worktree = task.stages[stage].agent().and_then(|agent| agent.worktree.as_ref());
            let (folder, history) = match worktree {
                Some(worktree) => branches
                    .create(&folder, worktree, &state_of)
                    .map(|(at, history)| (at, Some(history)))?,
                None => (folder.clone(), named.and_then(|_| branches.history_in_place(&folder))),
            };
            if protects && known.is_none() {
                known = Some(Baseline::take(&folder, &task.constraints.protect, &store, None)?);
            }
            Ok((folder, history, known))
        });
        let (folder, history, baseline) = match opened.await {
            Ok(opened) => opened,
            Err(cause) => return Ok(Err(cannot_open(&cause))),
        };
        if baseline.as_ref().is_some_and(Baseline::is_empty) {
            tracing::warn!("no file in {} matches the task's protected globs", folder.display());
        }
        let blob = baseline.map(|baseline| Blob::json(EvidenceKind::Baseline, &baseline));
        let baseline = blob.map(|blob| self.journal.add_blob(blob));
        Ok(Ok(AgentWorkspace {
            stage,
            folder,
            baseline,
            tests_before: None,
            history,
            lock,
            sealed: false,
        }))
    }

    fn find_folder(&self, named: Option<&str>) -> io::Result<PathBuf> {
        // An empty cell must not let an agent work in the task's own folder.
        if named.is_some_and(|name| name.trim().is_empty()) {
            return Err(io::Error::other("its path is empty"));
        }
        let given = self.task.definition.folder.join(named.unwrap_or("."));
        let folder = given.read_dir().and_then(|_| given.canonicalize());
        folder.map_err(|cause| io::Error::other(format!("{}: {cause}", given.display())))
    }

    pub(super) fn store_folder(&self) -> Result<PathBuf, Error> {
        Ok(self.run_context.local_backend()?.store.folder().canonicalize()?)
    }
}

fn cannot_open(cause: &io::Error) -> Fault {
    let detail = format!("Could not open the workspace: {cause}");
    Fault::new(FaultKind::Rule(Reason::Unclear), "workspace", detail)
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
