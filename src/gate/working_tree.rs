//! The files that git would stage, read without changing the repository.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Project;
use super::git::Repo;
use super::sent::GitFiles;
use super::tree_hash::is_left_out;
use crate::error::Error;

/// The working tree, as git would stage it.
pub(super) struct WorkingTree {
    pub files: GitFiles,
    pub unwatched: BTreeSet<PathBuf>,
    /// Repositories inside it that git does not track.
    nested: Vec<PathBuf>,
}

impl WorkingTree {
    pub fn read(project: &Project) -> Result<Self, Error> {
        let git = Repo(&project.root);
        let mut changed =
            git.paths(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
        let unwatched = unwatched_files(project)?;
        changed.extend(unwatched.iter().cloned());
        changed.retain(|path| !is_left_out(project, path));
        // Git lists a repository as a folder, in place of its files.
        let (nested, changed): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|path| path.as_os_str().as_bytes().ends_with(b"/"));
        let scratch = tempfile::tempdir()?;
        let (index, list) = (scratch.path().join("index"), scratch.path().join("paths"));
        let own_index = project.root.join(git.text(&["rev-parse", "--git-path", "index"])?);
        if own_index.exists() {
            fs::copy(own_index, &index)?;
        }
        let update = |options: &[&str], paths: &[PathBuf]| {
            let names =
                paths.iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0]));
            fs::write(&list, Vec::from_iter(names.copied()))?;
            let command = [&["update-index"], options, &["-z", "--stdin"]].concat();
            git.on_index(&index, &command, fs::File::open(&list)?.into())
        };
        if !unwatched.is_empty() {
            let paths = Vec::from_iter(unwatched.iter().cloned());
            update(&["--no-assume-unchanged"], &paths)?;
            update(&["--no-skip-worktree"], &paths)?;
        }
        update(&["--info-only", "--add", "--remove", "--replace"], &changed)?;
        let listed =
            git.on_index(&index, &["ls-files", "--stage", "-z"], std::process::Stdio::null())?;
        Ok(Self { files: GitFiles::parse(project, &listed, 1), unwatched, nested })
    }

    /// The repositories inside it that a clone would not get: those that are untracked, or are new
    /// and not declared as submodules. The project's other worktrees are no part of it.
    pub fn stray_repositories(&self, project: &Project, head: &GitFiles) -> Vec<PathBuf> {
        let added = self.files.submodules().filter(|path| !head.has(path));
        let mut stray = Vec::from_iter(self.nested.iter().chain(added).cloned());
        if !stray.is_empty() {
            let list = ["config", "--file", ".gitmodules", "-z", "--get-regexp", r"\.path$"];
            let declared = Repo(&project.root).text(&list).unwrap_or_default();
            let declared = declared.split('\0').filter_map(|entry| entry.split_once('\n'));
            let worktrees = project.with_other_worktrees().into_iter().map(|it| it.root);
            let known: Vec<PathBuf> =
                declared.map(|(_, path)| project.root.join(path)).chain(worktrees).collect();
            stray.retain(|path| !known.contains(&project.root.join(path)));
        }
        stray
    }
}

/// The files whose edits git has been told to overlook. Those that a sparse checkout lacks are not
/// among them.
fn unwatched_files(project: &Project) -> Result<BTreeSet<PathBuf>, Error> {
    let listed = Repo(&project.root).bytes(&["ls-files", "-z", "-v"])?;
    let unwatched = listed.split(|byte| *byte == 0).filter_map(|entry| match entry {
        [b'h' | b's' | b'S', b' ', path @ ..] => Some(PathBuf::from(OsStr::from_bytes(path))),
        _ => None,
    });
    Ok(unwatched.filter(|path| project.root.join(path).exists()).collect())
}
