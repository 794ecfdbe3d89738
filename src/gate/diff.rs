//! The diff that the gate judges: from the last pushed commit to the working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use encoding_rs::UTF_8;

use super::git::Repo;
use super::tree_hash::{TreeHash, is_left_out};
use super::{Project, PushedRef};
use crate::credentials::Mask;
use crate::error::Error;
use crate::hash::Hash;
use crate::workspace::added_lines;

/// Whatever the user's configuration says, a patch is plain and names its files alike.
const PATCH_OPTIONS: [&str; 6] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

/// The patch of every commit, merges and the first included.
const LOG: [&str; 5] = ["log", "-p", "-c", "--root", "--format="];

/// The files that changed since the last pushed commit.
pub struct GitDiff<'a> {
    pub(super) project: &'a Project,
    pub(super) tree: TreeHash,
    /// The commit that it starts from, or git's empty tree. `None` outside git.
    pub(super) base: Option<String>,
    /// The commits that a push would send, as `git log` takes them.
    unpushed: Option<String>,
    /// Files that git does not track, of which every line is new.
    untracked: Vec<PathBuf>,
    pub(super) files: BTreeSet<PathBuf>,
}

/// A line that looks like a secret.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Leak {
    pub file: PathBuf,
    pub line: usize,
    pub what: String,
    /// Where it is, if that is not only the working tree.
    pub place: &'static str,
}

impl<'a> GitDiff<'a> {
    pub fn read(project: &'a Project) -> Result<Self, Error> {
        let tree = TreeHash::read(project)?;
        if !project.uses_git() {
            let untracked: Vec<PathBuf> = tree.paths().cloned().collect();
            let files = untracked.iter().cloned().collect();
            return Ok(Self { project, tree, base: None, unpushed: None, untracked, files });
        }
        let git = Repo(&project.root);
        let (base, unpushed) = find_base(git)?;
        let mut untracked = git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        untracked.retain(|path| !project.is_stored(path));
        let tracked = git.paths(&["diff", "-z", "--name-only", "--no-renames", &base, "--"])?;
        let files = tracked.into_iter().chain(untracked.clone());
        let files = files.filter(|path| !is_left_out(project, path)).collect();
        Ok(Self { project, tree, base: Some(base), unpushed, untracked, files })
    }

    /// A short ID of exactly this diff.
    pub fn id(&self) -> String {
        let both = format!("{} {}", self.base.as_deref().unwrap_or_default(), self.tree.hash());
        format!("{:.12}", Hash::of(both.as_bytes()))
    }

    /// The diff, for a person to read.
    pub fn patch(&self) -> Result<String, Error> {
        let mut patch = String::new();
        if let Some(base) = &self.base {
            patch = self.git_patch(&["diff", base, "--", ":(exclude,glob)**/.verify.json"], &[])?;
        }
        for path in self.untracked.iter().filter(|path| self.files.contains(*path)) {
            let text = self.text_of(path)?;
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            let lines = if text.contains('\0') { "A binary file\n" } else { &lines };
            patch.push_str(&format!("--- /dev/null\n+++ b/{}\n{lines}", path.display()));
        }
        Ok(patch)
    }

    /// Secrets in added lines. One that was staged or committed and then removed is still sent.
    pub(super) fn leaks(&self, pushed: &[PushedRef]) -> Result<BTreeSet<Leak>, Error> {
        let (mask, mut leaks) = (Mask::new(), BTreeSet::new());
        let mut scan = |file: &Path, line: usize, text: &str, place| {
            // A file in UTF-16 has a zero beside each letter.
            let Some(what) = mask.find(&text.replace('\0', "")) else { return };
            let is_known =
                |known: &Leak| known.file == file && known.what == what && known.place != place;
            if !leaks.iter().any(is_known) {
                leaks.insert(Leak { file: file.to_owned(), line, what, place });
            }
        };
        let mut patches = Vec::new();
        if let Some(commits) = &self.unpushed {
            let place = " in a commit that is not pushed yet";
            patches.push(([&LOG[..], &[commits]].concat(), place));
        }
        for pushed in pushed {
            let command = [&LOG[..], &pushed.unpushed()].concat();
            patches.push((command, " in a commit that is being pushed"));
        }
        if let Some(base) = &self.base {
            patches.push((vec!["diff", base], ""));
            patches.push((vec!["diff", "--cached"], " as it is staged"));
        }
        for (command, place) in patches {
            let patch = self.git_patch(&command, &["--text", "--unified=0"])?;
            added_lines(&patch, |file, line, text| scan(file, line, text, place));
        }
        let git = Repo(&self.project.root);
        for pushed in pushed {
            let messages = git.text(&[&["log", "--format=%B"][..], &pushed.unpushed()].concat())?;
            let tag = git.text(&["cat-file", "tag", &pushed.revision]).unwrap_or_default();
            for (line, text) in (1..).zip(messages.lines().chain(tag.lines())) {
                scan(
                    Path::new(&pushed.name),
                    line,
                    text,
                    " of its commits' and its tag's messages",
                );
            }
        }
        for path in &self.untracked {
            for (line, text) in (1..).zip(self.text_of(path)?.lines()) {
                scan(path, line, text, "");
            }
        }
        Ok(leaks)
    }

    fn git_patch(&self, command: &[&str], options: &[&str]) -> Result<String, Error> {
        let arguments = [&command[..1], &PATCH_OPTIONS, options, &command[1..]].concat();
        Ok(String::from_utf8_lossy(&Repo(&self.project.root).bytes(&arguments)?).into_owned())
    }

    fn text_of(&self, path: &Path) -> Result<String, Error> {
        let path = self.project.root.join(path);
        Ok(match std::fs::read_link(&path) {
            Ok(target) => target.display().to_string(),
            // Any file is shown and searched for secrets, so invalid bytes are no reason to stop.
            Err(_) if path.is_file() => UTF_8.decode(&std::fs::read(path)?).0.into_owned(),
            Err(_) => String::new(),
        })
    }
}

/// The latest commit that a remote has or, if none has any, the latest commit.
fn find_base(git: Repo) -> Result<(String, Option<String>), Error> {
    let Ok(head) = git.text(&["rev-parse", "--verify", "--quiet", "HEAD"]) else {
        return Ok((git.text(&["hash-object", "-t", "tree", "--stdin"])?, None));
    };
    let commits = git.text(&["rev-list", "--boundary", "HEAD", "--not", "--remotes", "--"])?;
    Ok(match commits.lines().find_map(|line| line.strip_prefix('-')) {
        Some(pushed) => (pushed.to_owned(), Some(format!("{pushed}..{head}"))),
        None if commits.is_empty() || git.text(&["remote"])?.is_empty() => (head, None),
        // A first push sends the whole history.
        None => (head.clone(), Some(head)),
    })
}
