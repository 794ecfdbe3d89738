//! An agent's workspace through an item's life: opened, watched, and sealed.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;

use super::branch::Branches;
use crate::Error;
use crate::actions::agent::Assignment;
use crate::engine::agent::{AgentEvent, History, Workspace};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Piece, Reason, Status};
use crate::expr::StageId;
use crate::runner::work::{Halt, Work};
use crate::spec::AgentSpec;
use crate::workspace::{Baseline, Changes, Git};

const TAMPERING: &str = "protected files";
const LOCK_POLL: Duration = Duration::from_millis(200);

/// The folders that items share, each of which one item has at a time.
#[derive(Default)]
pub struct Desks(Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<Desk>>>>);

#[derive(Default)]
struct Desk {
    /// Whether the store has been searched for `unsettled`.
    known: bool,
    /// The baseline of an item that did not leave the protected files as it found them, or may
    /// not have. The next item must not take what is there now for the truth.
    unsettled: Option<Piece>,
}

pub struct Seat {
    folder: PathBuf,
    desk: OwnedMutexGuard<Desk>,
    /// Keeps other runs out.
    _lock: Option<File>,
}

impl Work {
    /// Takes again the folders that the item had before this process took it up.
    pub async fn return_to_workspaces(&mut self) -> Result<(), Halt> {
        for Workspace { lock, baseline, history, .. } in self.sheet.state.workspaces().to_vec() {
            let Some(folder) = lock else { continue };
            let desk = self.sit_at(&folder).await?;
            if history.is_none_or(|history| !history.own) {
                *desk = Desk { known: true, unsettled: baseline };
            }
        }
        Ok(())
    }

    /// The fault, if the agent must not begin.
    pub(super) async fn open_workspace(
        &mut self,
        id: StageId,
        agent: &AgentSpec,
    ) -> Result<Option<Fault>, Halt> {
        if self.sheet.state.workspace(id).is_none() {
            let opened = match Assignment::fill(agent, &self.sheet.scope) {
                Ok(assignment) => self.make_workspace(id, agent, assignment.workspace).await?,
                Err(cause) => return Ok(Some(Fault::unclear("agent", cause))),
            };
            match opened {
                Ok(workspace) => self.note(id, AgentEvent::Opened(workspace))?,
                Err(cause) => return Ok(Some(trouble("Could not open the workspace", &cause))),
            }
        }
        Ok(self.find_tampering(id).await?)
    }

    async fn make_workspace(
        &mut self,
        stage: StageId,
        agent: &AgentSpec,
        named: Option<String>,
    ) -> Result<io::Result<Workspace>, Halt> {
        let (task, store) = (self.task.clone(), self.store_folder()?);
        let given = task.definition.folder.join(named.as_deref().unwrap_or("."));
        let folder = match given.canonicalize() {
            Ok(folder) => folder,
            Err(cause) => {
                return Ok(Err(io::Error::other(format!("{}: {cause}", given.display()))));
            }
        };
        let protects = !task.constraints.protect.is_empty();
        let is_shared = agent.worktree.as_ref().map_or(named.is_some() || protects, |it| it.chain);
        let mut earlier = None;
        if is_shared {
            self.sit_at(&folder).await?;
            earlier = self.unsettled_baseline(&folder).await?.filter(|_| agent.worktree.is_none());
        }
        let (branches, lock) = (Branches::new(self, stage)?, is_shared.then(|| folder.clone()));
        let opened = blocking(move || {
            let worktree = task.stages[stage].agent().and_then(|agent| agent.worktree.as_ref());
            let (folder, history) = match worktree {
                Some(worktree) => {
                    branches.begin(&folder, worktree).map(|(at, history)| (at, Some(history)))?
                }
                None => (folder.clone(), named.and_then(|_| branches.measure(&folder))),
            };
            let protection = &task.constraints.protect;
            let now =
                protects.then(|| Baseline::take(&folder, protection, &store, None)).transpose()?;
            let baseline = now.map(|now| match earlier {
                Some(earlier) => Baseline::extended(earlier, now, protection),
                None => now,
            });
            Ok((folder, history, baseline))
        });
        let (folder, history, baseline) = match opened.await {
            Ok(opened) => opened,
            Err(cause) => return Ok(Err(cause)),
        };
        if baseline.as_ref().is_some_and(Baseline::is_empty) {
            tracing::warn!("no file in {} matches the task's protected globs", folder.display());
        }
        let blob = baseline.map(|baseline| Blob::json(EvidenceKind::Baseline, &baseline));
        let baseline = blob.as_ref().map(|blob| blob.piece.clone());
        self.sheet.blobs.extend(blob);
        if let Some(folder) = lock.as_ref().filter(|_| agent.worktree.is_none()) {
            self.sit_at(folder).await?.unsettled.clone_from(&baseline);
        }
        Ok(Ok(Workspace { stage, folder, baseline, history, lock, sealed: false }))
    }

    async fn sit_at(&mut self, folder: &Path) -> Result<&mut Desk, Halt> {
        let place = self.seats.iter().position(|seat| seat.folder == folder);
        if place.is_none() {
            let desks = &self.shared.desks.0;
            let desk = desks
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(folder.to_owned())
                .or_default()
                .clone();
            let desk = self.slot.stand_aside(desk.lock_owned()).await?;
            let lock = File::open(folder).ok();
            while lock
                .as_ref()
                .is_some_and(|it| matches!(it.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
            {
                self.slot.stand_aside(tokio::time::sleep(LOCK_POLL)).await?;
            }
            self.seats.push(Seat { folder: folder.to_owned(), desk, _lock: lock });
        }
        let place = place.unwrap_or(self.seats.len() - 1);
        Ok(&mut self.seats[place].desk)
    }

    async fn unsettled_baseline(&mut self, folder: &Path) -> Result<Option<Baseline>, Halt> {
        if !self.sit_at(folder).await?.known {
            let unsettled = self.search_for_unsettled(folder)?;
            *self.sit_at(folder).await? = Desk { known: true, unsettled };
        }
        let piece = self.sit_at(folder).await?.unsettled.clone();
        Ok(piece.map(|piece| self.read_baseline(&piece)).transpose()?)
    }

    /// In this run, and in the task's last before it that opened the folder.
    fn search_for_unsettled(&self, folder: &Path) -> Result<Option<Piece>, Error> {
        let (book, snapshot) = (&self.shared.book, self.shared.book.store.snapshot()?);
        for run in snapshot.runs()?.iter().rev().filter(|run| run.task == book.header.task) {
            let pending = snapshot.pending(run.number)?.into_iter().map(|(item, _)| item);
            for item in snapshot.escalated(run.number, usize::MAX)?.into_iter().chain(pending) {
                let state = snapshot.state(run.number, item)?;
                let tampered =
                    state.escalation.as_ref().is_some_and(|it| it.cause.label == TAMPERING);
                let mut workspaces = state.workspaces().iter().filter(|it| it.folder == folder);
                if let Some(found) =
                    workspaces.find(|it| tampered || state.status == Status::Pending && !it.sealed)
                {
                    return Ok(found.baseline.clone());
                }
            }
            if run.number < book.header.number
                && snapshot.tally(run.number)?.spend != Default::default()
            {
                break;
            }
        }
        Ok(None)
    }

    pub(super) fn read_baseline(&self, piece: &Piece) -> Result<Baseline, Error> {
        let baseline = self.sheet.recall()?.blob(piece)?.read_json();
        baseline.ok_or_else(|| Error::failed("the hashes of the protected files cannot be read"))
    }

    pub(super) async fn find_tampering(&mut self, id: StageId) -> Result<Option<Fault>, Error> {
        let Some(Workspace { folder, baseline: Some(piece), .. }) =
            self.sheet.state.workspace(id).cloned()
        else {
            return Ok(None);
        };
        let (baseline, task, store) =
            (self.read_baseline(&piece)?, self.task.clone(), self.store_folder()?);
        let place = folder.display().to_string();
        let broken = blocking(move || {
            let protection = &task.constraints.protect;
            Ok(baseline.broken_by(
                &Baseline::take(&folder, protection, &store, Some(&baseline))?,
                protection,
            ))
        });
        let mut broken = broken
            .await
            .unwrap_or_else(|cause| vec![format!("they can no longer be read ({cause})")]);
        if let more @ 1.. = broken.len().saturating_sub(10) {
            broken.splice(10.., [format!("and {more} more")]);
        }
        let detail = format!(
            "Protected files in {place} are not as they were: {}. Restore them before any other run. If the change is wanted, accept or reject this item.",
            broken.join(", ")
        );
        Ok((!broken.is_empty())
            .then(|| Fault::new(FaultKind::Disproved(Reason::Constraint), TAMPERING, detail)))
    }

    pub(super) async fn changes(
        &mut self,
        id: StageId,
    ) -> Result<io::Result<Option<Changes>>, Error> {
        let Some(Workspace { folder, history: Some(history), .. }) =
            self.sheet.state.workspace(id).cloned()
        else {
            return Ok(Ok(None));
        };
        let changes = blocking(move || {
            Git::of(&history)
                .changes(if history.own { &history.top } else { &folder }, &history.base)
                .map(Some)
        });
        Ok(changes
            .await
            .inspect_err(|cause| tracing::warn!("cannot tell what the agent changed: {cause}")))
    }

    /// The tests ran the agent's code, so the protected files are hashed once more.
    pub async fn seal(&mut self, id: StageId, verified: bool) -> Result<(), Halt> {
        let mut fault = self.find_tampering(id).await?;
        let (verified, workspace) =
            (verified && fault.is_none(), self.sheet.state.workspace(id).cloned());
        let (lock, history) = workspace.map(|it| (it.lock, it.history)).unwrap_or_default();
        let (mut commit, mut diff) = (None, None);
        if let Some(history) = history.filter(|history| history.own) {
            let (branches, changes) = (Branches::new(self, id)?, self.changes(id).await?);
            let kept = blocking(move || {
                changes?
                    .map(|changes| Ok((branches.keep(&history, &changes, verified)?, changes.diff)))
                    .transpose()
            });
            match kept.await {
                Ok(kept) => (commit, diff) = kept.unzip(),
                Err(cause) if verified => {
                    fault = Some(trouble("Could not commit the work", &cause))
                }
                Err(cause) => tracing::warn!("could not park the work: {cause}"),
            }
        } else if let Some(folder) = lock.filter(|_| fault.is_none()) {
            self.sit_at(&folder).await?.unsettled = None;
        }
        let diff =
            diff.map(|diff| self.context(id).redact_blob(Blob::new(EvidenceKind::Diff, diff)));
        self.note(
            id,
            AgentEvent::Sealed { commit, diff: diff.as_ref().map(|it| it.piece.clone()), fault },
        )?;
        self.sheet.blobs.extend(diff);
        Ok(())
    }

    /// A verified item's work is on its branch. Any other's stays where it is, for a person.
    pub async fn clear_worktrees(&mut self) -> Result<(), Error> {
        let histories = self.sheet.state.workspaces().iter().filter_map(|it| it.history.clone());
        let own: Vec<History> =
            histories.filter(|it| it.own && self.sheet.state.status == Status::Verified).collect();
        for history in own {
            self.sheet.save().await?;
            if let Err(cause) = blocking(move || Git::of(&history).remove_worktree()).await {
                tracing::warn!("could not remove a worktree: {cause}");
            }
        }
        Ok(())
    }

    pub(super) fn store_folder(&self) -> Result<PathBuf, Error> {
        Ok(self.shared.book.store.folder().canonicalize()?)
    }
}

fn trouble(doing: &str, cause: &io::Error) -> Fault {
    Fault::new(FaultKind::Rule(Reason::Unclear), "workspace", format!("{doing}: {cause}"))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
