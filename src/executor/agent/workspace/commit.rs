//! From what an agent left to a commit. In a worktree, what is checked is what is committed: the
//! checks see no file that git ignores, and what they make or change is no part of the work.

use std::io;

use super::blocking;
use crate::credentials::Mask;
use crate::engine::agent::{AgentEvent, AgentWorkspace, Commit, GitHistory};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason, Status};
use crate::error::Error;
use crate::executor::agent::branch::Branches;
use crate::executor::{Interrupted, ItemExecutor};
use crate::expr::StageId;
use crate::hash::Hash;
use crate::workspace::{Changes, Git, added_lines};

impl ItemExecutor {
    /// What the agent has left. A worktree is made ready for the checks.
    pub(in crate::executor::agent) async fn changes(
        &mut self,
        id: StageId,
    ) -> Result<io::Result<Option<Changes>>, Error> {
        let Some(AgentWorkspace { folder, history: Some(history), .. }) =
            self.journal.state.workspace(id).cloned()
        else {
            return Ok(Ok(None));
        };
        let branches = Branches::new(self, id)?;
        let changes = blocking(move || {
            let git = Git::of(&history);
            let tree = match history.own {
                true => branches.freeze(&history)?,
                false => {
                    let tree = git.snapshot(&folder, Some(&history.base))?;
                    branches.left_in_place().write(&tree)?;
                    tree
                }
            };
            git.changes(&history.base, tree).map(Some)
        });
        Ok(changes
            .await
            .inspect_err(|cause| tracing::warn!("cannot tell what the agent changed: {cause}")))
    }

    /// A person who reopens an item may have removed its worktree, or fixed its agent's work.
    pub(super) async fn reopen_worktree(&mut self, id: StageId) -> Result<(), Error> {
        if let Some(history) = self.worktree(id).filter(|history| !history.top.exists()) {
            let branches = Branches::new(self, id)?;
            if let Err(cause) = blocking(move || branches.restore(&history)).await {
                tracing::warn!("could not make a worktree again: {cause}");
            }
        }
        let is_finished = self.journal.state.stages.len() > id;
        if is_finished && Branches::new(self, id)?.frozen_tree()?.is_none() {
            let _ = self.changes(id).await?;
        }
        Ok(())
    }

    /// Puts a worktree back as the agent left it, without what the checks made.
    pub(super) async fn reset_worktree(&mut self, id: StageId) -> Result<io::Result<()>, Error> {
        let Some(history) = self.worktree(id) else { return Ok(Ok(())) };
        let branches = Branches::new(self, id)?;
        Ok(blocking(move || branches.unfreeze(&history)).await)
    }

    /// The tests ran the agent's code, so the protected files are hashed once more.
    pub async fn seal(&mut self, id: StageId, verified: bool) -> Result<(), Interrupted> {
        let verified = verified && !self.was_found_wrong()?;
        // No branch may say that work is verified before the findings are durable.
        self.journal.commit().await?;
        let mut fault = self.find_tampering(id).await?;
        let unharmed = fault.is_none();
        let mut kept = None;
        if verified && unharmed {
            fault = self.worked_elsewhere(id);
        }
        // An agent that still waits for approval has no work to park.
        let has_work = verified || self.journal.state.flags.wrote;
        if has_work && let Some(history) = self.worktree(id) {
            // An optional agent that failed has no share in a later one's success.
            let state = &self.journal.state;
            let finished = state.stages.get(id).is_some_and(|result| result.gathered.is_some());
            let verified = verified && fault.is_none() && (finished || state.flags.vouched);
            match self.commit_work(id, history, verified, unharmed).await? {
                Ok(work) => kept = Some(work),
                Err(cause) if verified => {
                    fault = Some(no_commit(format!("Could not commit the work: {cause}")))
                }
                Err(cause) => tracing::warn!("could not park the work: {cause}"),
            }
        } else if unharmed && let Some(workspace) = self.journal.state.workspace(id) {
            self.release_lease(&workspace.folder)?;
        }
        let (commit, diff) = kept.unzip();
        let blob =
            diff.map(|diff| self.context(id).redact_blob(Blob::new(EvidenceKind::Diff, diff)));
        let diff = blob.map(|blob| self.journal.add_blob(blob));
        Ok(self.record_agent(id, AgentEvent::Sealed { commit, diff, fault })?)
    }

    /// The commit, and its diff.
    async fn commit_work(
        &mut self,
        id: StageId,
        history: GitHistory,
        verified: bool,
        unharmed: bool,
    ) -> Result<io::Result<(Commit, Vec<u8>)>, Error> {
        let branches = Branches::new(self, id)?;
        let mut later = self.task.stages.iter().skip(id + 1);
        // A later write, such as a formatter's, is part of the work. Damage is kept to be seen.
        let use_current_files =
            !unharmed || later.any(|it| it.writes() && !it.is_ruled_out(&self.journal.scope));
        let work = history.clone();
        let found = blocking(move || {
            let tree = match branches.frozen_tree()? {
                Some(tree) if !use_current_files => tree,
                _ => Git::of(&work).snapshot(&work.top, Some(&work.base))?,
            };
            Ok((branches, tree))
        });
        let (branches, tree) = match found.await {
            Ok(found) => found,
            Err(cause) => return Ok(Err(cause)),
        };
        let secret = self.find_secret(id, &tree).await;
        let kept = blocking(move || {
            let changes = Git::of(&history).changes(&history.base, tree)?;
            let commit = match secret {
                Some(found) => Err(io::Error::other(found)),
                None => branches.commit(&history, &changes, verified),
            };
            if use_current_files {
                branches.forget_frozen()?;
            } else if !verified || commit.is_err() {
                branches.unfreeze(&history)?;
            }
            Ok((commit?, changes.diff))
        });
        Ok(kept.await)
    }

    /// Why a worktree's tree must not be committed, if it adds a secret or cannot be searched.
    pub(in crate::executor::agent) async fn find_secret(
        &mut self,
        id: StageId,
        tree: &str,
    ) -> Option<String> {
        let history = self.worktree(id)?;
        let found = self.search_for_secret(id, history, tree.to_owned()).await;
        found.unwrap_or_else(|cause| {
            Some(format!("the work cannot be searched for secrets: {cause}"))
        })
    }

    /// Remembers the secrets that it finds, since a `retry` may run without the secret in its environment.
    async fn search_for_secret(
        &mut self,
        id: StageId,
        history: GitHistory,
        tree: String,
    ) -> Result<Option<String>, Error> {
        let patch = blocking(move || Git::of(&history).additions(&history.base, &tree)).await?;
        let remembered = Branches::new(self, id)?.caught_secrets();
        let mut caught = remembered.read()?.unwrap_or_default();
        let (context, mask, mut found) = (self.context(id), Mask::of_tokens(), None);
        added_lines(&patch, |file, line, text| {
            // A file in UTF-16 has a zero beside each letter.
            let text = text.replace('\0', "");
            let secrets = context.known_secrets_in(text.as_bytes());
            caught.extend(secrets.iter().map(|secret| (secret.len(), Hash::of(secret))));
            let is_in_line = |&(length, hash): &(usize, Hash)| {
                length > 0 && text.as_bytes().windows(length).any(|part| Hash::of(part) == hash)
            };
            if found.is_none()
                && (!secrets.is_empty()
                    || caught.iter().any(is_in_line)
                    || mask.find(&text).is_some())
            {
                found = Some(format!("{}:{line} holds a secret", file.display()));
            }
        });
        if found.is_some() {
            remembered.write(&caught)?;
        }
        Ok(found)
    }

    /// A `once` agent's result may be an earlier run's, in a worktree that this item never watched.
    fn worked_elsewhere(&self, id: StageId) -> Option<Fault> {
        let worked_in = self.journal.scope.stages.get(id)?.get("workspace")?.as_str()?;
        self.worktree(id)?;
        (self.journal.state.workspace(id)?.folder.to_string_lossy() != worked_in).then(|| {
            no_commit(format!(
                "An earlier run did this work, in {worked_in}. To do it again, run with --repeat-once."
            ))
        })
    }

    /// A verified item's work is on its branch. Any other's stays where it is, for a person.
    pub async fn clear_worktrees(&mut self) -> Result<(), Error> {
        if self.journal.state.status != Status::Verified {
            return Ok(());
        }
        let opened = self.journal.state.workspaces().iter();
        let own = opened.filter_map(|it| Some((it.stage, self.worktree(it.stage)?)));
        for (id, history) in own.collect::<Vec<_>>() {
            self.journal.commit().await?;
            let branches = Branches::new(self, id)?;
            let remove = move || {
                let removed = Git::of(&history).remove_worktree();
                removed.and(branches.forget_frozen()).and(branches.caught_secrets().remove())
            };
            if let Err(cause) = blocking(remove).await {
                tracing::warn!("could not remove a worktree: {cause}");
            }
        }
        Ok(())
    }

    fn worktree(&self, id: StageId) -> Option<GitHistory> {
        self.journal.state.workspace(id)?.history.clone().filter(|history| history.own)
    }
}

/// The checks have passed, so its reason must be one that a recheck cannot set aside.
fn no_commit(detail: String) -> Fault {
    Fault::new(FaultKind::Rule(Reason::Conflict), "no commit", detail)
}
