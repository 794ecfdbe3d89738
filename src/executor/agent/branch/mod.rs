//! Where an item's worktree lies, and which branches its work goes to.

mod chain;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use self::chain::StateOf;
use crate::engine::agent::{Commit, GitHistory};
use crate::error::Error;
use crate::executor::ItemExecutor;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::store::RunId;
use crate::task::Worktree;
use crate::text::shorten;
use crate::time::Timestamp;
use crate::workspace::{Changes, Git, StateFile, branch_word};

/// The names and files of one item's worktree and branches.
pub struct Branches {
    store: PathBuf,
    /// This run's own folder in the store.
    home: PathBuf,
    /// Those of the runs that it goes on from, the latest first.
    earlier_homes: Vec<PathBuf>,
    /// Such as `counterfoil/monday`.
    prefix: String,
    /// Such as `3-login-bug`.
    item: String,
    key: String,
    chain: bool,
    subject: String,
    run: String,
    /// Whether the worktree has been left to a person, who may have put files of their own there.
    was_handed_over: bool,
    started: Timestamp,
}

impl Branches {
    pub fn new(executor: &ItemExecutor, stage: StageId) -> Result<Self, Error> {
        let ItemExecutor { run_context, task, journal, .. } = executor;
        let header = &run_context.header;
        let store = executor.store_folder()?;
        let key = &journal.item.key;
        let worktree = |id: StageId| task.stages[id].agent()?.worktree.as_ref();
        let is_first = (0..stage).all(|earlier| worktree(earlier).is_none());
        let suffix = if is_first { String::new() } else { format!("-{}", task.stages[stage].name) };
        let name = |id: &RunId, salt: u64| {
            format!("{}-{:04x}{suffix}", branch_word(id.as_str()), salt as u16)
        };
        let home = |id, salt| store.join("worktrees").join(name(id, salt));
        let earlier = header.links.continues.iter().rev();
        Ok(Self {
            home: home(&header.id, header.salt),
            earlier_homes: earlier.map(|(id, salt)| home(id, *salt)).collect(),
            prefix: format!("counterfoil/{}", name(&header.id, header.salt)),
            key: key.clone(),
            item: branch_word(&format!("{} {key}", journal.number + 1)),
            chain: worktree(stage).is_some_and(|worktree| worktree.chain),
            subject: shorten(&format!("{}: {key}", header.task).replace(char::is_control, " "), 72),
            run: header.id.to_string(),
            was_handed_over: journal.state.flags.escalated,
            started: header.started,
            store,
        })
    }

    /// Makes the item's worktree, and gives the place in it that stands for `folder`.
    pub fn create(
        &self,
        folder: &Path,
        worktree: &Worktree,
        state_of: StateOf,
    ) -> io::Result<(PathBuf, GitHistory)> {
        let git = Git::around(folder)?;
        self.make_home(git.top())?;
        let base = self.starting_point(&git, worktree, state_of)?;
        let history = git.add_worktree(&self.home.join(&self.item), base)?;
        let within = folder.strip_prefix(git.top()).unwrap_or(Path::new(""));
        let missing =
            |_| io::Error::other(format!("{} is not in {}", within.display(), worktree.from));
        Ok((history.top.join(within).canonicalize().map_err(missing)?, history))
    }

    /// Makes a worktree that a person has removed again, with the work that was parked.
    pub fn restore(&self, history: &GitHistory) -> io::Result<()> {
        let repository = Git::without_files(history.git_dir.clone());
        repository.add_worktree(&history.top, history.base.clone())?;
        let work = self.frozen_tree()?.or_else(|| repository.find_branch(&self.parked_branch()));
        work.map_or(Ok(()), |work| Git::of(history).reset_to(&work))
    }

    /// Takes the worktree's files as the work, and leaves nothing else there. Gives their tree.
    pub fn freeze(&self, history: &GitHistory) -> io::Result<String> {
        let git = Git::of(history);
        let tree = git.snapshot(&history.top, Some(&history.base))?;
        if self.was_handed_over {
            self.move_aside(&history.top, &git.paths_outside(&tree)?)?;
        }
        git.reset_to(&tree)?;
        self.frozen_file().write(&tree).map(|()| tree)
    }

    fn move_aside(&self, top: &Path, paths: &[PathBuf]) -> io::Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let name = format!("{}.ignored-", self.item);
        let folder = tempfile::Builder::new().prefix(&name).tempdir_in(&self.home)?.keep();
        for path in paths {
            let target = folder.join(path);
            std::fs::create_dir_all(target.parent().unwrap_or(&folder))?;
            std::fs::rename(top.join(path), target)?;
        }
        tracing::warn!(
            "files that git ignores are no part of the work of {:?}, and were moved to {}",
            self.key,
            folder.display()
        );
        Ok(())
    }

    /// The tree that is being checked, if one is.
    pub fn frozen_tree(&self) -> io::Result<Option<String>> {
        self.frozen_file().read()
    }

    /// Puts the worktree back as it was frozen, for an agent or a person to go on with.
    pub fn unfreeze(&self, history: &GitHistory) -> io::Result<()> {
        if let Some(tree) = self.frozen_tree()? {
            Git::of(history).reset_to(&tree)?;
        }
        self.forget_frozen()
    }

    pub fn forget_frozen(&self) -> io::Result<()> {
        self.frozen_file().remove()
    }

    /// A starting point for the diff of a folder that the agent works in directly.
    pub fn history_in_place(&self, folder: &Path) -> Option<GitHistory> {
        let git = self.make_home(folder).and_then(|()| {
            Git::around(folder).or_else(|_| Git::private(self.home.join("history.git"), folder))
        });
        let warn = |cause: &io::Error| {
            tracing::warn!("there will be no diff of {}: {cause}", folder.display())
        };
        git.and_then(|git| git.start_here(folder)).inspect_err(warn).ok()
    }

    pub fn commit(
        &self,
        history: &GitHistory,
        changes: &Changes,
        verified: bool,
    ) -> io::Result<Commit> {
        if verified && let Some(path) = changes.nested.first() {
            return Err(io::Error::other(format!(
                "{path} is a repository of its own, whose files a commit would not hold"
            )));
        }
        let git = Git::of(history);
        let parked = self.parked_branch();
        let message = self.message(verified);
        let id = match changes.paths.is_empty() {
            true => history.base.clone(),
            false => git.commit(&changes.tree, &history.base, &message, self.started)?,
        };
        let branch =
            if verified { format!("{}/{}", self.prefix, self.item) } else { parked.clone() };
        self.move_branch(&git, &branch, &id)?;
        if verified && self.make_way(&git, &parked, &id)? {
            git.delete_branch(&parked)?;
        }
        if verified && self.chain {
            self.extend_chain(&git, &history.base, &id)?;
        }
        Ok(Commit { branch, id })
    }

    fn move_branch(&self, git: &Git, branch: &str, to: &str) -> io::Result<()> {
        if self.make_way(git, branch, to)? { git.set_branch(branch, to) } else { Ok(()) }
    }

    /// Says whether a branch may give way to the commit `new`, which it may not while the user has
    /// it checked out. What somebody else has put on it is saved first.
    fn make_way(&self, git: &Git, branch: &str, new: &str) -> io::Result<bool> {
        let Some(tip) = git.find_branch(branch) else { return Ok(true) };
        if let Some(folder) = git.checkout_of(branch)?.filter(|it| !it.starts_with(&self.home)) {
            let folder = folder.display();
            tracing::warn!(
                "{branch} is checked out in {folder}, so it stays as it is; the work is in the commit {new:.12}"
            );
            return Ok(false);
        }
        let is_own = git.was_committed_as(&tip, &self.message(false), self.started);
        if !is_own && !git.is_ancestor(&tip, new) {
            let saved = format!("{}/displaced/{tip:.12}", self.prefix);
            git.set_branch(&saved, &tip)?;
            tracing::warn!("somebody had moved {branch}; what it held is now on {saved}");
        }
        Ok(true)
    }

    fn message(&self, verified: bool) -> String {
        let status = if verified { "Verified" } else { "Parked, and not verified," };
        format!("{}\n\n{status} in the counterfoil run {}.", self.subject, self.run)
    }

    fn parked_branch(&self) -> String {
        format!("{}/parked/{}", self.prefix, self.item)
    }

    /// The tree that an agent which works in place has left.
    pub fn left_in_place(&self) -> StateFile<String> {
        StateFile::at(self.home.join(format!("{}.left", self.item)))
    }

    /// The length and hash of each secret that was found in the worktree.
    pub fn caught_secrets(&self) -> StateFile<HashSet<(usize, Hash)>> {
        StateFile::at(self.home.join(format!("{}.secrets", self.item)))
    }

    fn frozen_file(&self) -> StateFile<String> {
        StateFile::at(self.home.join(format!("{}.tree", self.item)))
    }

    /// A store inside the workspace is no part of the work.
    fn make_home(&self, workspace: &Path) -> io::Result<()> {
        std::fs::create_dir_all(&self.home)?;
        let ignore = self.store.join(".gitignore");
        if ignore.exists() || workspace.starts_with(&self.store) {
            return Ok(());
        }
        std::fs::write(ignore, "*\n")
    }
}
