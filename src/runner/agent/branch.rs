//! Where an item's worktree lies, and which branches its work goes to.

use std::io;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::engine::agent::{Commit, History};
use crate::expr::StageId;
use crate::runner::work::Work;
use crate::spec::Worktree;
use crate::time::Timestamp;
use crate::value::shorten;
use crate::workspace::{Changes, Git, branch_word};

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
    pub fn new(work: &Work, stage: StageId) -> Result<Self, Error> {
        let (header, store, key) =
            (&work.shared.book.header, work.store_folder()?, &work.sheet.item.key);
        let worktree = |id: StageId| work.task.stages[id].agent()?.worktree.as_ref();
        let mut run = format!("{}-{:04x}", branch_word(header.id.as_str()), header.salt as u16);
        if (0..stage).any(|earlier| worktree(earlier).is_some()) {
            run = format!("{run}-{}", work.task.stages[stage].name);
        }
        Ok(Self {
            home: store.join("worktrees").join(&run),
            prefix: format!("counterfoil/{run}"),
            item: branch_word(&format!("{} {key}", work.sheet.number + 1)),
            chain: worktree(stage).is_some_and(|worktree| worktree.chain),
            subject: shorten(&format!("{}: {key}", header.task).replace(char::is_control, " "), 72),
            run: header.id.to_string(),
            started: header.started,
            store,
        })
    }

    /// Makes the item's worktree, and gives the place in it that stands for `folder`.
    pub fn begin(&self, folder: &Path, worktree: &Worktree) -> io::Result<(PathBuf, History)> {
        let git = Git::around(folder)?;
        self.make_home(git.top())?;
        let last_verified =
            self.chain.then(|| git.find_commit(&format!("refs/heads/{}", self.tip())).ok());
        let base = last_verified.flatten().map_or_else(|| git.find_commit(&worktree.from), Ok)?;
        let history = git.add_worktree(&self.home.join(&self.item), base)?;
        let within = folder.strip_prefix(git.top()).unwrap_or(Path::new(""));
        Ok((history.top.join(within).canonicalize()?, history))
    }

    /// A starting point for the diff of a folder that the agent works in directly.
    pub fn measure(&self, folder: &Path) -> Option<History> {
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

    pub fn keep(&self, history: &History, changes: &Changes, verified: bool) -> io::Result<Commit> {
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
            // Work that was tried again later began further back, and must not drop what came between.
            let tip = git.find_commit(&format!("refs/heads/{}", self.tip())).ok();
            if self.chain && tip.is_none_or(|tip| tip == history.base) {
                git.set_branch(&self.tip(), &id)?;
            }
        }
        Ok(Commit { branch, id })
    }

    fn tip(&self) -> String {
        format!("{}/verified", self.prefix)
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
