//! Where an item's worktree lies, and which branches its work goes to.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::suite::Suite;
use crate::engine::agent::{Commit, GitHistory};
use crate::error::Error;
use crate::executor::ItemExecutor;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::Worktree;
use crate::text::shorten;
use crate::time::Timestamp;
use crate::workspace::{Changes, Git, StateFile, branch_word};

/// The names and files of one item's worktree and branches.
pub struct Branches {
    store: PathBuf,
    /// This run's own folder in the store.
    home: PathBuf,
    /// Such as `counterfoil/monday`.
    prefix: String,
    /// Such as `3-login-bug`.
    item: String,
    chain: bool,
    subject: String,
    run: String,
    started: Timestamp,
}

impl Branches {
    pub fn new(executor: &ItemExecutor, stage: StageId) -> Result<Self, Error> {
        let ItemExecutor { run_context, task, journal, .. } = executor;
        let header = &run_context.header;
        let store = executor.store_folder()?;
        let key = &journal.item.key;
        let worktree = |id: StageId| task.stages[id].agent()?.worktree.as_ref();
        let mut run = format!("{}-{:04x}", branch_word(header.id.as_str()), header.salt as u16);
        if (0..stage).any(|earlier| worktree(earlier).is_some()) {
            run = format!("{run}-{}", task.stages[stage].name);
        }
        Ok(Self {
            home: store.join("worktrees").join(&run),
            prefix: format!("counterfoil/{run}"),
            item: branch_word(&format!("{} {key}", journal.number + 1)),
            chain: worktree(stage).is_some_and(|worktree| worktree.chain),
            subject: shorten(&format!("{}: {key}", header.task).replace(char::is_control, " "), 72),
            run: header.id.to_string(),
            started: header.started,
            store,
        })
    }

    /// Makes the item's worktree, and gives the place in it that stands for `folder`.
    pub fn create(&self, folder: &Path, worktree: &Worktree) -> io::Result<(PathBuf, GitHistory)> {
        let git = Git::around(folder)?;
        self.make_home(git.top())?;
        let base = self.starting_point(&git, worktree)?;
        let history = git.add_worktree(&self.home.join(&self.item), base)?;
        let within = folder.strip_prefix(git.top()).unwrap_or(Path::new(""));
        let missing =
            |_| io::Error::other(format!("{} is not in {}", within.display(), worktree.from));
        Ok((history.top.join(within).canonicalize().map_err(missing)?, history))
    }

    /// Takes the worktree's files as the work, and leaves nothing else there. Gives their tree.
    pub fn freeze(&self, history: &GitHistory) -> io::Result<String> {
        let git = Git::of(history);
        let tree = git.snapshot(&history.top, Some(&history.base))?;
        git.reset_to(&tree)?;
        self.frozen_file().write(&tree).map(|()| tree)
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
        let parked = format!("{}/parked/{}", self.prefix, self.item);
        let status = if verified { "Verified" } else { "Parked, and not verified," };
        let message = format!("{}\n\n{status} in the counterfoil run {}.", self.subject, self.run);
        let id = match changes.paths.is_empty() {
            true => history.base.clone(),
            false => git.commit(&changes.tree, &history.base, &message, self.started)?,
        };
        let branch =
            if verified { format!("{}/{}", self.prefix, self.item) } else { parked.clone() };
        git.set_branch(&branch, &id)?;
        if verified {
            git.delete_branch(&parked)?;
        }
        if verified && self.chain {
            if let Some(suites) = self.proved_suites().read()? {
                self.suites_of(&id).write(&suites)?;
            }
            self.extend_chain(&git, &history.base, &id)?;
        }
        Ok(Commit { branch, id })
    }

    /// The tests that this item's work has passed.
    pub fn proved_suites(&self) -> StateFile<Vec<Suite>> {
        StateFile::at(self.home.join(format!("{}.tests", self.item)))
    }

    /// The tests that a commit of the chain has passed, which work that starts from it must pass too.
    pub fn suites_of(&self, commit: &str) -> StateFile<Vec<Suite>> {
        StateFile::at(self.home.join(format!("{commit}.tests")))
    }

    fn extend_chain(&self, git: &Git, base: &str, commit: &String) -> io::Result<()> {
        let start = self.start(git);
        let branch = format!("{}/verified", self.prefix);
        // Work that was tried again later began further back, and must not drop what came between.
        if start.read()?.is_some_and(|tip| tip != base && tip != *commit) {
            tracing::warn!("{} began before the tip of {branch}, so merge it yourself", self.item);
            return Ok(());
        }
        start.write(commit)?;
        git.set_branch(&branch, commit)
    }

    /// Fixed by the run's first item, because anyone can move a branch while the run goes on.
    fn starting_point(&self, git: &Git, worktree: &Worktree) -> io::Result<String> {
        static CHOOSING: Mutex<()> = Mutex::new(());
        let start = self.start(git);
        let _guard = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(commit) = start.read()? {
            return Ok(commit);
        }
        let from = &worktree.from;
        let top = git.top().display();
        let unknown = |_| io::Error::other(format!("{top} has no commit {from}"));
        let commit = git.find_commit(from).map_err(unknown)?;
        if from == "HEAD" && git.has_uncommitted_changes() {
            tracing::warn!("{top} has changes that are not committed, which no agent will see");
        }
        start.write(&commit).map(|()| commit)
    }

    /// The commit that the run's next item in this repository starts from.
    fn start(&self, git: &Git) -> StateFile<String> {
        let repository = Hash::of(git.folder().as_os_str().as_bytes());
        StateFile::at(self.home.join(format!("{repository:.16}.start")))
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
