//! Worktrees, diffs and commits. An agent may have changed the workspace's index, HEAD and hooks,
//! so nothing here relies on them, and nothing here changes the user's own.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::engine::agent::GitHistory;
use crate::time::Timestamp;

const MAX_DIFF_BYTES: usize = 16 << 20;
/// The mode of a tree's entry for a repository inside it.
pub const SUBMODULE_MODE: &str = "160000";

/// A repository, and one of its working trees.
pub struct Git {
    git_dir: PathBuf,
    top: PathBuf,
}

/// How a tree differs from the one that the agent started with.
pub struct Changes {
    pub tree: String,
    pub diff: Vec<u8>,
    pub paths: Vec<String>,
    /// Nested repositories that are new or changed. A commit does not hold their files.
    pub nested: Vec<String>,
}

/// A file as a tree holds it.
pub struct TreeFile {
    pub mode: String,
    pub content: Vec<u8>,
}

impl TreeFile {
    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }
}

/// Whether this is only the start of a diff, which is kept for a person to read.
pub fn is_cut_off(diff: &[u8]) -> bool {
    diff.len() > MAX_DIFF_BYTES
}

impl Git {
    /// The repository that keeps track of `folder`.
    pub fn around(folder: &Path) -> io::Result<Self> {
        let ask = |what| {
            let answer = run(git(folder).args(["rev-parse", "--path-format=absolute", what]))?;
            Path::new(OsStr::from_bytes(answer.trim_ascii_end())).canonicalize()
        };
        let found = Self { git_dir: ask("--absolute-git-dir")?, top: ask("--show-toplevel")? };
        if found.top != folder && run(git(folder).args(["check-ignore", "--quiet", "."])).is_ok() {
            return Err(io::Error::other("the repository around it ignores it"));
        }
        Ok(found)
    }

    /// A private repository, to measure changes in a folder that has none.
    pub fn private(git_dir: PathBuf, folder: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(&git_dir)?;
        run(git(folder).args(["init", "--quiet", "--bare"]).arg(&git_dir).stdin(lock(&git_dir)?))?;
        Ok(Self { git_dir, top: folder.to_owned() })
    }

    pub fn of(history: &GitHistory) -> Self {
        Self { git_dir: history.git_dir.clone(), top: history.top.clone() }
    }

    /// For commands that need no working tree.
    pub fn without_files(git_dir: PathBuf) -> Self {
        Self { top: git_dir.clone(), git_dir }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn folder(&self) -> &Path {
        &self.git_dir
    }

    pub fn has_uncommitted_changes(&self) -> bool {
        let status = line(git(&self.top).args(["--no-optional-locks", "status", "--porcelain"]));
        status.is_ok_and(|status| !status.is_empty())
    }

    pub fn find_commit(&self, name: &str) -> io::Result<String> {
        let commit = format!("{name}^{{commit}}");
        line(self.git().args(["rev-parse", "--verify", "--end-of-options", &commit]))
    }

    pub fn find_branch(&self, branch: &str) -> Option<String> {
        self.find_commit(&format!("refs/heads/{branch}")).ok()
    }

    /// The working tree that has the branch checked out, if one has.
    pub fn checkout_of(&self, branch: &str) -> io::Result<Option<PathBuf>> {
        let name = format!("refs/heads/{branch}");
        let folder = line(self.git().args(["for-each-ref", "--format=%(worktreepath)", &name]))?;
        Ok((!folder.is_empty()).then(|| folder.into()))
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        run(self.git().args(["merge-base", "--is-ancestor", earlier, later])).is_ok()
    }

    /// The files under `folder` as they are now, to measure changes from.
    pub fn start_here(&self, folder: &Path) -> io::Result<GitHistory> {
        let base = self.snapshot(folder, self.find_commit("HEAD").ok().as_deref())?;
        Ok(GitHistory { git_dir: self.git_dir.clone(), top: self.top.clone(), base, own: false })
    }

    /// Replaces whatever a crash left at `place`.
    pub fn add_worktree(&self, place: &Path, base: String) -> io::Result<GitHistory> {
        let held = lock(&self.git_dir)?;
        if place.exists() {
            std::fs::remove_dir_all(place)?;
        }
        let add = ["--git-dir=.", "worktree", "add", "--quiet", "--force", "--force", "--detach"];
        run(git(&self.git_dir).args(add).arg(place).arg(&base).stdin(held))?;
        Ok(GitHistory { git_dir: self.git_dir.clone(), top: place.to_owned(), base, own: true })
    }

    pub fn remove_worktree(&self) -> io::Result<()> {
        let remove = ["--git-dir=.", "worktree", "remove", "--force", "--force"];
        let held = lock(&self.git_dir)?;
        let removed = run(git(&self.git_dir).args(remove).arg(&self.top).stdin(held));
        removed.map(drop).or_else(|_| std::fs::remove_dir_all(&self.top))
    }

    pub fn changes(&self, base: &str, tree: String) -> io::Result<Changes> {
        let compare = |how: &[&str]| {
            let mut command = self.git();
            // Attributes that the agent wrote could make a file look binary.
            command.env("GIT_ATTR_SOURCE", base);
            run(command.args(["diff-tree", "-r"]).args(how).args([base, &tree]))
        };
        let mut diff = compare(&["--patch", "--no-ext-diff", "--no-textconv"])?;
        if is_cut_off(&diff) {
            diff.truncate(MAX_DIFF_BYTES);
            diff.extend(b"\n[cut off at the limit of 16 MiB]\n");
        }
        let listed = compare(&["--raw", "-z"])?;
        let listed = String::from_utf8_lossy(&listed);
        let (mut fields, mut paths, mut nested) = (listed.split('\0'), Vec::new(), Vec::new());
        while let Some((modes, path)) = fields.next().zip(fields.next()) {
            paths.push(path.to_owned());
            if modes.split(' ').nth(1) == Some(SUBMODULE_MODE) {
                nested.push(path.to_owned());
            }
        }
        Ok(Changes { tree, diff, paths, nested })
    }

    /// A patch of every changed line, in binary files too.
    pub fn additions(&self, base: &str, tree: &str) -> io::Result<String> {
        let options = [
            "--patch",
            "--text",
            "--unified=0",
            "--no-ext-diff",
            "--no-textconv",
            "--find-renames",
        ];
        line(self.git().args(["diff-tree", "-r"]).args(options).args([base, tree]))
    }

    pub fn paths(&self, tree: &str) -> io::Result<Vec<String>> {
        let listed = run(self.git().args(["ls-tree", "-r", "-z", "--name-only", tree]))?;
        Ok(String::from_utf8_lossy(&listed).split_terminator('\0').map(String::from).collect())
    }

    pub fn file(&self, tree: &str, path: &str) -> io::Result<Option<TreeFile>> {
        let entry = line(self.git().args(["--literal-pathspecs", "ls-tree", tree, "--", path]))?;
        let [mode, "blob", id, ..] = entry.split([' ', '\t']).collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let content = run(self.git().args(["cat-file", "blob", id]))?;
        Ok(Some(TreeFile { mode: mode.to_owned(), content }))
    }

    /// The tree with these files replaced, or removed where they are `None`.
    pub fn with_files(
        &self,
        tree: &str,
        files: &[(String, Option<TreeFile>)],
    ) -> io::Result<String> {
        let scratch = tempfile::tempdir()?;
        let (indexed, content) = (|| self.indexed(scratch.path()), scratch.path().join("content"));
        run(indexed().args(["read-tree", tree]))?;
        for (path, file) in files {
            let Some(file) = file else {
                run(indexed().args(["update-index", "--force-remove", "--", path]))?;
                continue;
            };
            std::fs::write(&content, &file.content)?;
            let id = line(self.git().args(["hash-object", "-w", "--no-filters"]).arg(&content))?;
            run(indexed().args([
                "update-index",
                "--add",
                "--replace",
                "--cacheinfo",
                &file.mode,
                &id,
                path,
            ]))?;
        }
        line(indexed().arg("write-tree"))
    }

    /// Made again after a crash, it is the same commit.
    pub fn commit(
        &self,
        tree: &str,
        parent: &str,
        message: &str,
        at: Timestamp,
    ) -> io::Result<String> {
        let (mut command, date) = (self.git(), format!("@{} +0000", at.0 / 1000));
        if run(self.git().args(["var", "GIT_COMMITTER_IDENT"])).is_err() {
            command.args(["-c", "user.name=counterfoil", "-c", "user.email=counterfoil@localhost"]);
        }
        command.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
        line(command.args(["commit-tree", "--no-gpg-sign", tree, "-p", parent, "-m", message]))
    }

    /// Whether [`Self::commit`] made this commit, with that message and time.
    pub fn was_committed_as(&self, commit: &str, message: &str, at: Timestamp) -> bool {
        let found = line(self.git().args(["rev-list", "-1", "--format=%ct %B", commit]));
        found.is_ok_and(|found| found.ends_with(&format!("\n{} {message}", at.0 / 1000)))
    }

    pub fn set_branch(&self, branch: &str, commit: &str) -> io::Result<()> {
        self.update_ref(&[&format!("refs/heads/{branch}"), commit])
    }

    pub fn delete_branch(&self, branch: &str) -> io::Result<()> {
        self.update_ref(&["-d", &format!("refs/heads/{branch}")])
    }

    /// The tree of the files under `folder`, without ignored files that are not in `tracked`.
    pub fn snapshot(&self, folder: &Path, tracked: Option<&str>) -> io::Result<String> {
        let scratch = tempfile::tempdir()?;
        let indexed = || self.indexed(scratch.path());
        run(indexed().args(["read-tree", tracked.unwrap_or("--empty")]))?;
        run(indexed().current_dir(folder).args(["add", "--all", "--", "."]))?;
        line(indexed().arg("write-tree"))
    }

    /// The files and folders of a worktree that `tree` does not hold, such as those that git ignores.
    pub fn paths_outside(&self, tree: &str) -> io::Result<Vec<PathBuf>> {
        let scratch = tempfile::tempdir()?;
        run(self.indexed(scratch.path()).args(["read-tree", tree]))?;
        let others = ["ls-files", "-z", "--others", "--directory", "--no-empty-directory"];
        let listed = run(self.indexed(scratch.path()).args(others))?;
        let paths = listed.split(|byte| *byte == 0).filter(|path| !path.is_empty());
        Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// Makes a worktree hold `tree` and nothing else. Never for a folder of the user's.
    pub fn reset_to(&self, tree: &str) -> io::Result<()> {
        let scratch = tempfile::tempdir()?;
        let change = |words: &[&str]| {
            run(self.indexed(scratch.path()).args(words).stdin(lock(&self.git_dir)?)).map(drop)
        };
        change(&["read-tree", tree])?;
        change(&["clean", "--quiet", "--force", "--force", "-d", "-x"])?;
        // This lets unchanged files keep their modification times.
        change(&["update-index", "-q", "--refresh"])?;
        change(&["checkout-index", "--all", "--force"])
    }

    fn update_ref(&self, words: &[&str]) -> io::Result<()> {
        run(self.git().arg("update-ref").args(words).stdin(lock(&self.git_dir)?)).map(drop)
    }

    fn indexed(&self, scratch: &Path) -> Command {
        let mut command = self.git();
        command.env("GIT_INDEX_FILE", scratch.join("index"));
        command
    }

    fn git(&self) -> Command {
        let mut command = git(&self.top);
        command.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.top);
        command
    }
}

/// A git command that runs no hook or file monitor, and ignores an inherited `GIT_DIR` or index.
fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"] {
        command.env_remove(name);
    }
    let settings = [
        "core.hooksPath=/dev/null",
        "core.fsmonitor=false",
        "core.fsync=all",
        "core.fsyncMethod=batch",
    ];
    command.args(settings.into_iter().flat_map(|setting| ["-c", setting]));
    command.current_dir(folder).env("GIT_NO_REPLACE_OBJECTS", "1").stdin(Stdio::null());
    // Ctrl-C is for the runner, which lets git finish.
    command.process_group(0);
    command
}

/// A lock on the folder, to be a command's standard input. A git that outlives a killed runner
/// then keeps it, and the next runner waits.
fn lock(folder: &Path) -> io::Result<File> {
    let file = File::open(folder)?;
    // Some network file systems cannot lock folders, and git's own locks must do there.
    let _ = file.lock();
    Ok(file)
}

/// Runs a git command, and returns its standard output.
pub fn run(command: &mut Command) -> io::Result<Vec<u8>> {
    let output =
        command.output().map_err(|cause| io::Error::other(format!("cannot run git: {cause}")))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("git says: {}", stderr.trim())));
    }
    Ok(output.stdout)
}

fn line(command: &mut Command) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&run(command)?).trim().to_owned())
}

/// Any text as one part of a branch's name.
pub fn branch_word(text: &str) -> String {
    let words =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").chars().take(50).collect()
}
