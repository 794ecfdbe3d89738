//! Work that an agent left in a folder of the user's, which anyone can change while its item waits.

use std::io;
use std::path::Path;

use super::blocking;
use crate::engine::Decision;
use crate::engine::agent::{AgentWorkspace, GitHistory};
use crate::error::Error;
use crate::executor::ItemExecutor;
use crate::executor::agent::branch::Branches;
use crate::workspace::Git;

impl ItemExecutor {
    /// Goes back to the checks that followed the item's last write, if a file that an agent changed
    /// is no longer as they saw it. Says whether it did.
    pub(in crate::executor) async fn recheck_changed_work(&mut self) -> Result<bool, Error> {
        let state = &self.journal.state;
        let stage = state
            .stages
            .iter()
            .rposition(|result| result.claim_and_write().1)
            .map_or(0, |last| last + 1);
        if stage == state.stages.len() || state.intent.is_some() {
            return Ok(false);
        }
        for AgentWorkspace { stage: agent, folder, history, .. } in state.workspaces().to_vec() {
            let is_checked =
                |it: &GitHistory| !it.own && agent + 1 < self.journal.state.stages.len();
            let Some(history) = history.filter(is_checked) else { continue };
            let note = Branches::new(self, agent)?.left_in_place();
            let Some(left) = note.read()? else { continue };
            let name = folder.display().to_string();
            let (file, now) = match blocking(move || first_changed(&history, &folder, left)).await {
                Ok(None) => continue,
                Ok(Some((file, now))) => (file, Some(now)),
                Err(_) => (name, None),
            };
            self.journal.record(Decision::Rebuild { stage: stage.max(agent + 1), file })?;
            self.journal.commit().await?;
            now.map_or_else(|| note.remove(), |now| note.write(&now))?;
            return Ok(true);
        }
        Ok(false)
    }
}

/// A file of the work that differs from the tree `left`, with the folder's tree as it is now.
fn first_changed(
    history: &GitHistory,
    folder: &Path,
    left: String,
) -> io::Result<Option<(String, String)>> {
    let git = Git::of(history);
    let since = git.changes(&left, git.snapshot(folder, Some(&history.base))?)?;
    let work = git.changes(&history.base, left)?.paths;
    Ok(work.into_iter().find(|path| since.paths.contains(path)).map(|path| (path, since.tree)))
}
