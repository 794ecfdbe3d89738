//! The commit that an item starts from, and the chain of verified commits that moves it on.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Branches;
use crate::engine::{ItemState, Reason, Status};
use crate::executor::agent::suite::Suite;
use crate::hash::Hash;
use crate::task::Worktree;
use crate::workspace::{Git, StateFile};

/// One item's commit in a chain.
#[derive(Serialize, Deserialize)]
struct Link {
    key: String,
    commit: String,
    /// The commit that it began from.
    base: String,
    /// It is off the chain, since it or a commit before it was rejected.
    is_dropped: bool,
}

/// The state, in this run, of another item with this key.
pub type StateOf<'a> = &'a dyn Fn(&str) -> io::Result<Option<ItemState>>;

impl Branches {
    /// The tests that this item's work has passed.
    pub fn proved_suites(&self) -> StateFile<Vec<Suite>> {
        StateFile::at(self.home.join(format!("{}.tests", self.item)))
    }

    /// The tests that a commit of the chain has passed, which work that starts from it must pass too.
    pub fn suites_of(&self, commit: &str) -> StateFile<Vec<Suite>> {
        suites_in(&self.home, commit)
    }

    pub(super) fn extend_chain(&self, git: &Git, base: &str, commit: &String) -> io::Result<()> {
        if let Some(suites) = self.proved_suites().read()? {
            self.suites_of(commit).write(&suites)?;
        }
        // Work that was tried again later began further back, and must not drop what came between.
        if self.start(git).read()?.is_some_and(|tip| tip != base && tip != *commit) {
            let (item, branch) = (&self.item, self.chain_branch());
            tracing::warn!("{item} began before the tip of {branch}, so merge it yourself");
            return Ok(());
        }
        let mut links = self.links(git).read()?.unwrap_or_default();
        links.retain(|link| link.key != self.key);
        links.push(Link {
            key: self.key.clone(),
            commit: commit.clone(),
            base: base.to_owned(),
            is_dropped: false,
        });
        self.links(git).write(&links)?;
        self.start(git).write(commit)?;
        self.move_branch(git, &self.chain_branch(), commit)
    }

    /// Fixed by the run's first item, because anyone can move a branch while the run goes on.
    pub(super) fn starting_point(
        &self,
        git: &Git,
        worktree: &Worktree,
        state_of: StateOf,
    ) -> io::Result<String> {
        static CHOOSING: Mutex<()> = Mutex::new(());
        let start = self.start(git);
        let _guard = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(commit) = start.read()? {
            return Ok(self.drop_rejected(git, &commit, state_of)?.unwrap_or(commit));
        }
        let from = &worktree.from;
        let top = git.top().display();
        let unknown = |_| io::Error::other(format!("{top} has no commit {from}"));
        let commit = git.find_commit(from).map_err(unknown)?;
        if from == "HEAD" && git.has_uncommitted_changes() {
            tracing::warn!("{top} has changes that are not committed, which no agent will see");
        }
        let commit = self.carry_chain(git, &commit, state_of)?.unwrap_or(commit);
        start.write(&commit).map(|()| commit)
    }

    /// Ends the chain before the first commit that a person has rejected or found wrong since, and
    /// gives its new tip.
    fn drop_rejected(&self, git: &Git, tip: &str, state_of: StateOf) -> io::Result<Option<String>> {
        let is_rejected = |state: ItemState| {
            state.status == Status::Rejected || state.reason() == Some(Reason::FoundWrong)
        };
        let mut links = self.links(git).read()?.unwrap_or_default();
        let (branch, mut base) = (self.chain_branch(), None);
        for link in links.iter_mut().filter(|link| !link.is_dropped) {
            let Link { key, commit, .. } = &*link;
            if base.is_some() {
                tracing::warn!(
                    "{key} began from that work, so {branch} loses its commit {commit:.12} too; merge it yourself"
                );
            } else if state_of(key)?.is_some_and(is_rejected) {
                tracing::warn!("{key} was rejected or found wrong, so {branch} goes on without it");
                base = Some(link.base.clone());
            }
            link.is_dropped = base.is_some();
        }
        let Some(base) = base else { return Ok(None) };
        // Each dropped commit is still on its item's own branch.
        if git.find_branch(&branch).is_some_and(|it| it == tip)
            && git.checkout_of(&branch)?.is_none()
        {
            git.set_branch(&branch, &base)?;
        }
        self.start(git).write(&base)?;
        self.links(git).write(&links)?;
        Ok(Some(base))
    }

    /// Under `--from`, takes the earlier chain up to the first item that is not carried over, and
    /// gives its tip. `None` if `from` has all of that already, or has moved on without it.
    fn carry_chain(&self, git: &Git, from: &str, state_of: StateOf) -> io::Result<Option<String>> {
        let has_begun =
            |home: &&PathBuf| of_repository::<String>(home, git, "start").path().exists();
        let Some(home) = self.earlier_homes.iter().find(has_begun).filter(|_| self.chain) else {
            return Ok(None);
        };
        let branch = self.chain_branch();
        let Some(links) = of_repository::<Vec<Link>>(home, git, "chain").read()? else {
            let tip = of_repository::<String>(home, git, "start").read()?;
            if let Some(tip) = tip.filter(|tip| !git.is_ancestor(tip, from)) {
                tracing::warn!(
                    "{branch} lacks the earlier run's commit {tip:.12}; merge it yourself"
                );
            }
            return Ok(None);
        };
        let (mut kept, mut is_unbroken) = (Vec::new(), true);
        for link in links.into_iter().filter(|link| !git.is_ancestor(&link.commit, from)) {
            // An item that is about to be tried on its earlier results counts too.
            let is_carried = state_of(&link.key)?
                .is_some_and(|it| it.carried_from.is_some() || it.is_being_carried());
            is_unbroken &= link.is_dropped || is_carried && git.is_ancestor(from, &link.commit);
            if is_unbroken && !link.is_dropped {
                kept.push(link);
            } else if is_carried {
                let Link { key, commit, .. } = link;
                tracing::warn!(
                    "{key} began from other work than this run does, so {branch} lacks its commit {commit:.12}; merge it yourself"
                );
            }
        }
        let Some(Link { commit, .. }) = kept.last() else { return Ok(None) };
        if let Some(suites) = suites_in(home, commit).read()? {
            self.suites_of(commit).write(&suites)?;
        }
        self.links(git).write(&kept)?;
        self.move_branch(git, &branch, commit)?;
        Ok(Some(commit.clone()))
    }

    fn chain_branch(&self) -> String {
        format!("{}/verified", self.prefix)
    }

    /// The commit that the run's next item in this repository starts from.
    fn start(&self, git: &Git) -> StateFile<String> {
        of_repository(&self.home, git, "start")
    }

    /// The chain in this repository, the oldest commit first.
    fn links(&self, git: &Git) -> StateFile<Vec<Link>> {
        of_repository(&self.home, git, "chain")
    }
}

fn of_repository<T: Serialize + DeserializeOwned>(
    home: &Path,
    git: &Git,
    name: &str,
) -> StateFile<T> {
    let repository = Hash::of(git.folder().as_os_str().as_bytes());
    StateFile::at(home.join(format!("{repository:.16}.{name}")))
}

fn suites_in(home: &Path, commit: &str) -> StateFile<Vec<Suite>> {
    StateFile::at(home.join(format!("{commit}.tests")))
}
