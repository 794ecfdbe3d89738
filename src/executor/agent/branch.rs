//! Where an item's worktree lies, and which branches its work goes to.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::engine::agent::{Commit, GitHistory};
use crate::error::Error;
use crate::executor::ItemExecutor;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::Worktree;
use crate::text::shorten;
use crate::time::Timestamp;
use crate::workspace::{Changes, Git, StateFile, branch_word};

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
    pub fn new(work: &ItemExecutor, stage: StageId) -> Result<Self, Error> {
        let (header, store, key) =
            (&work.run_context.header, work.store_folder()?, &work.journal.item.key);
        let worktree = |id: StageId| work.task.stages[id].agent()?.worktree.as_ref();
        let mut run = format!("{}-{:04x}", branch_word(header.id.as_str()), header.salt as u16);
        if (0..stage).any(|earlier| worktree(earlier).is_some()) {
            run = format!("{run}-{}", work.task.stages[stage].name);
        }
        Ok(Self {
            home: store.join("worktrees").join(&run),
            prefix: format!("counterfoil/{run}"),
            item: branch_word(&format!("{} {key}", work.journal.number + 1)),
            chain: worktree(stage).is_some_and(|worktree| worktree.chain),
            subject: shorten(&format!("{}: {key}", header.task).replace(char::is_control, " "), 72),
            run: header.id.to_string(),
            started: header.started,
            store,
        })
    }

    /// Makes the item's worktree, and gives the place in it that stands for `folder`.
    pub fn begin(&self, folder: &Path, worktree: &Worktree) -> io::Result<(PathBuf, GitHistory)> {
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
    pub fn hand_in(&self, history: &GitHistory) -> io::Result<String> {
        let git = Git::of(history);
        let tree = git.snapshot(&history.top, Some(&history.base))?;
        git.reset_to(&tree)?;
        self.work().write(&tree).map(|()| tree)
    }

    /// The tree that is being checked, if one is.
    pub fn handed_in(&self) -> io::Result<Option<String>> {
        self.work().read()
    }

    /// Puts the worktree back as it was handed in, for an agent or a person to go on with.
    pub fn hand_back(&self, history: &GitHistory) -> io::Result<()> {
        self.handed_in()?.iter().try_for_each(|tree| Git::of(history).reset_to(tree))?;
        self.forget()
    }

    pub fn forget(&self) -> io::Result<()> {
        self.work().remove()
    }

    /// A starting point for the diff of a folder that the agent works in directly.
    pub fn measure(&self, folder: &Path) -> Option<GitHistory> {
        let git = self.make_home(folder).and_then(|()| {
            Git::around(folder).or_else(|_| Git::private(self.home.join("history.git"), folder))
        });
        let history = git.and_then(|git| git.start_here(folder));
        history
            .inspect_err(|cause| {
                tracing::warn!("there will be no diff of {}: {cause}", folder.display())
            })
            .ok()
    }

    pub fn keep(
        &self,
        history: &GitHistory,
        changes: &Changes,
        verified: bool,
    ) -> io::Result<Commit> {
        if let Some(path) = changes.nested.first().filter(|_| verified) {
            return Err(io::Error::other(format!(
                "{path} is a repository of its own, whose files a commit would not hold"
            )));
        }
        let (git, parked) = (Git::of(history), format!("{}/parked/{}", self.prefix, self.item));
        let standing = if verified { "Verified" } else { "Parked, and not verified," };
        let message =
            format!("{}\n\n{standing} in the counterfoil run {}.", self.subject, self.run);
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
            self.extend_chain(&git, &history.base, &id)?;
        }
        Ok(Commit { branch, id })
    }

    fn extend_chain(&self, git: &Git, base: &str, commit: &String) -> io::Result<()> {
        let (start, branch) = (self.start(git), format!("{}/verified", self.prefix));
        // Work that was tried again later began further back, and must not drop what came between.
        if start.read()?.is_some_and(|tip| tip != base && tip != *commit) {
            tracing::warn!("{} began before the tip of {branch}, so merge it yourself", self.item);
            return Ok(());
        }
        start.write(commit)?;
        git.set_branch(&branch, commit)
    }

    /// Settled by the run's first item, because anyone can move a branch while the run goes on.
    fn starting_point(&self, git: &Git, worktree: &Worktree) -> io::Result<String> {
        static SETTLING: Mutex<()> = Mutex::new(());
        let (start, _turn) =
            (self.start(git), SETTLING.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(commit) = start.read()? {
            return Ok(commit);
        }
        let (from, top) = (&worktree.from, git.top().display());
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

    fn work(&self) -> StateFile<String> {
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
