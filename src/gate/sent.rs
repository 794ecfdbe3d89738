//! What a commit or a push really sends, which need not be the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Project;
use super::git::Repo;
use super::tree_hash::is_left_out;
use super::working_tree::WorkingTree;
use crate::error::Error;
use crate::hash::Hash;
use crate::workspace::{Git, SUBMODULE_MODE};

/// What a call is about to send.
#[derive(Default)]
pub struct Sending {
    pub commit: Option<Staging>,
    pub pushed: Vec<PushedRef>,
}

/// What is staged between now and a commit.
#[derive(Default, PartialEq)]
pub struct Staging {
    /// As with `git commit -a`.
    pub all_tracked: bool,
    /// Absolute paths.
    pub paths: Vec<PathBuf>,
}

/// A branch or a tag that is about to be pushed.
pub struct PushedRef {
    pub name: String,
    /// As git can resolve it.
    pub revision: String,
    /// Whether the remote is known not to have this name yet.
    pub is_new: bool,
    /// The option by which `git log` selects what that remote has.
    pub remote_refs: String,
}

impl PushedRef {
    /// If the remote is not known, it is taken to have what any remote has.
    pub fn of(revision: &str, remote: Option<&str>) -> Self {
        let remote_refs = format!("--remotes={}/*", remote.unwrap_or("*"));
        Self {
            name: revision.to_owned(),
            revision: revision.to_owned(),
            is_new: false,
            remote_refs,
        }
    }

    /// From the lines that git gives its pre-push hook. `None` stands for a deletion.
    pub fn listed(lines: &str, remote: Option<&str>) -> Vec<Option<Self>> {
        let is_absent = |id: &str| id.bytes().all(|digit| digit == b'0');
        let read = |line: &str| {
            // The local name may be an expression with spaces in it.
            let [theirs, _, ours, name] = line.rsplitn(4, ' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let name = name.strip_prefix("refs/heads/").unwrap_or(name).to_owned();
            (!is_absent(ours)).then(|| Self {
                name,
                is_new: is_absent(theirs),
                ..Self::of(ours, remote)
            })
        };
        lines.lines().filter(|line| !line.is_empty()).map(read).collect()
    }

    /// Its commits that the remote lacks, as `git log` takes them.
    pub(super) fn unpushed(&self) -> [&str; 4] {
        [&self.revision, "--not", &self.remote_refs, "--"]
    }

    /// Whether it only gives a new name to a commit that the remote has.
    pub(super) fn sends_nothing(&self, project: &Project) -> bool {
        let first = [&["rev-list", "-1"][..], &self.unpushed()].concat();
        self.is_new && Repo(&project.root).text(&first).is_ok_and(|commit| commit.is_empty())
    }
}

/// Each file's mode and object ID, as git has them or would.
#[derive(Clone, Default, PartialEq)]
pub struct GitFiles(BTreeMap<PathBuf, String>);

impl GitFiles {
    pub fn of_commit(project: &Project, revision: &str) -> Result<Self, Error> {
        let listed =
            Repo(&project.root).bytes(&["ls-tree", "-r", "-z", "--end-of-options", revision])?;
        Ok(Self::parse(project, &listed, 2))
    }

    /// Empty before the first commit.
    pub fn of_head(project: &Project) -> Self {
        Self::of_commit(project, "HEAD").unwrap_or_default()
    }

    pub fn staged(project: &Project) -> Result<Self, Error> {
        Ok(Self::parse(project, &Repo(&project.root).bytes(&["ls-files", "--stage", "-z"])?, 1))
    }

    /// As if everything were staged. The repository is left as it is.
    pub fn working(project: &Project) -> Result<Self, Error> {
        Ok(WorkingTree::read(project)?.files)
    }

    /// `id_at` is the place of the object's ID among the words before a path.
    pub(super) fn parse(project: &Project, listed: &[u8], id_at: usize) -> Self {
        let entries = listed.split(|byte| *byte == 0).filter_map(|entry| {
            let (about, path) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
            let words: Vec<&str> = str::from_utf8(about).ok()?.split(' ').collect();
            let path = PathBuf::from(OsStr::from_bytes(&path[1..]));
            Some((path, format!("{} {}", words.first()?, words.get(id_at)?)))
        });
        Self(entries.filter(|(path, _)| !is_left_out(project, path)).collect())
    }

    pub(super) fn submodules(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|(_, entry)| entry.starts_with(SUBMODULE_MODE)).map(|(path, _)| path)
    }

    /// The submodules among these files that have changes which are not committed in them.
    fn dirty_submodules(&self, project: &Project) -> Result<Vec<PathBuf>, Error> {
        let mut dirty = Vec::new();
        for path in self.submodules() {
            let folder = project.root.join(path);
            if folder.join(".git").exists() && Git::around(&folder)?.has_uncommitted_changes() {
                dirty.push(path.clone());
            }
        }
        Ok(dirty)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// With the chosen paths as they are in `other`.
    pub fn taking(&self, other: &Self, is_chosen: impl Fn(&Path) -> bool) -> Self {
        let kept = self.0.iter().filter(|(path, _)| !is_chosen(path));
        let taken = other.0.iter().filter(|(path, _)| is_chosen(path));
        Self(kept.chain(taken).map(|(path, entry)| (path.clone(), entry.clone())).collect())
    }

    pub fn differences(&self, other: &Self) -> Vec<PathBuf> {
        let paths: BTreeSet<&PathBuf> = self.0.keys().chain(other.0.keys()).collect();
        paths.into_iter().filter(|path| self.0.get(*path) != other.0.get(*path)).cloned().collect()
    }

    pub fn hash(&self) -> Hash {
        let mut hasher = blake3::Hasher::new();
        for (path, entry) in &self.0 {
            hasher.update(path.as_os_str().as_bytes()).update(&[0]).update(entry.as_bytes());
        }
        Hash(hasher.finalize().into())
    }
}

/// The files that a verdict is about.
pub struct JudgedFiles {
    pub head: GitFiles,
    /// What the receipts are for.
    pub working: GitFiles,
    /// What the commit holds or, with none, the working tree without what is left out.
    pub sent: GitFiles,
    /// No commit can hold their changes. Those that are left out are not listed.
    pub dirty_submodules: Vec<PathBuf>,
    /// No commit holds their files. Those that are left out are not listed.
    pub stray_repositories: Vec<PathBuf>,
}

impl JudgedFiles {
    pub fn read(project: &Project, sending: &Sending, left_out: &[PathBuf]) -> Result<Self, Error> {
        let (head, tree) = (GitFiles::of_head(project), WorkingTree::read(project)?);
        let is_unsent = |path: &Path| left_out.iter().any(|it| path.starts_with(it));
        let mut stray_repositories = tree.stray_repositories(project, &head);
        stray_repositories.retain(|path| !is_unsent(path));
        let WorkingTree { files: working, unwatched, .. } = tree;
        let mut dirty_submodules = working.dirty_submodules(project)?;
        dirty_submodules.retain(|path| !is_unsent(path));
        let sent = match &sending.commit {
            None => working.taking(&head, is_unsent),
            Some(Staging { all_tracked, paths }) => {
                let staged = GitFiles::staged(project)?;
                staged.taking(&working, |path| {
                    let is_added = *all_tracked && staged.has(path)
                        || paths.iter().any(|added| project.root.join(path).starts_with(added));
                    is_added && !unwatched.contains(path)
                })
            }
        };
        Ok(Self { head, working, sent, dirty_submodules, stray_repositories })
    }

    /// Whether a commit can hold all that the receipts are for.
    pub fn can_be_sent(&self) -> bool {
        self.dirty_submodules.is_empty() && self.stray_repositories.is_empty()
    }
}
