//! An agent's change, split into its code and its tests.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::engine::agent::GitHistory;
use crate::suite::{self, Source, SuiteRun};
use crate::task::{Globs, Protection};
use crate::text::shorten;
use crate::workspace::{Git, TreeFile, added_lines};

const MAX_SEARCHED_BYTES: u64 = 1 << 20;

/// What tells a worktree's tests from its code.
pub struct TestFiles {
    pub globs: Globs,
    /// The workspace, which the globs start from.
    pub folder: PathBuf,
    pub protection: Protection,
    /// The test commands that the work must pass.
    pub commands: Vec<String>,
    /// Some runners name a test by its file.
    pub before: SuiteRun,
}

/// The trees to test, and what reading the change has shown.
pub struct SplitChange {
    history: GitHistory,
    rules: TestFiles,
    pub tree: String,
    /// The new code with the old tests.
    pub old_tests: String,
    /// The old code with the new tests.
    pub old_code: String,
    /// What it does that only a person may do, each as a phrase.
    pub forbidden: Vec<String>,
    /// A link to an absolute path, or else an added line with the worktree's own path.
    pub absolute_path: Option<String>,
    pub paths: Vec<String>,
    /// Whether it adds a file of code with its own tests, which cannot run on the old code.
    pub adds_tested_file: bool,
    code: Vec<(String, Source, Source)>,
}

impl TestFiles {
    fn hold_tests(&self, top: &Path, path: &str) -> bool {
        let whole = top.join(path);
        let within = whole.strip_prefix(&self.folder).unwrap_or(Path::new(path));
        let prefix = format!("{}::", within.display());
        let mut tests = self.before.names().filter_map(|(name, _)| name.strip_prefix(&prefix));
        // A doctest is named after its module, which is code.
        let module = within.file_stem().unwrap_or_default().to_string_lossy();
        let is_doctest =
            |name: &str| name.split('[').next().is_some_and(|it| it.contains('.') || it == module);
        self.globs.cover(within) || tests.any(|name| !is_doctest(name))
    }

    /// Only the workspace is hashed, but its tests may be configured in a folder above it.
    fn protect_outside(&self, top: &Path, path: &str) -> bool {
        let whole = top.join(path);
        let above = self.folder.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        let mut relative = above.filter_map(|folder| whole.strip_prefix(folder).ok());
        !whole.starts_with(&self.folder) && relative.any(|path| self.protection.closed.cover(path))
    }

    /// A ticket's command may ask for a test file that is still to be written.
    fn ask_for(&self, path: &str) -> bool {
        let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        let words = self
            .commands
            .iter()
            .flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
        self.before.total().passed == 0 && words.into_iter().any(|word| word == stem)
    }
}

impl SplitChange {
    pub fn read(history: GitHistory, tree: String, rules: TestFiles) -> io::Result<Self> {
        let git = Git::of(&history);
        let (mut old_tests, mut new_tests) = (Vec::new(), Vec::new());
        let (mut forbidden, mut code) = (Vec::new(), Vec::new());
        let (paths, mut adds_tested_file) =
            (git.changes(&history.base, tree.clone())?.paths, false);
        let mut absolute_path = None;
        for path in paths.iter().cloned() {
            let (old, new) = (git.file(&history.base, &path)?, git.file(&tree, &path)?);
            let [old_text, new_text] = [&old, &new].map(|file| {
                String::from_utf8_lossy(file.as_ref().map_or(&[][..], |it| &it.content))
                    .into_owned()
            });
            if new.as_ref().is_some_and(|it| it.is_link() && it.content.starts_with(b"/")) {
                absolute_path.get_or_insert_with(|| path.clone());
            }
            if rules.protect_outside(&history.top, &path) {
                forbidden.push(format!("{path}, which is protected, was changed"));
            }
            if rules.hold_tests(&history.top, &path) {
                forbidden.extend(removal(&path, &old_text, &new_text));
                old_tests
                    .extend((old.is_some() || !rules.ask_for(&path)).then(|| (path.clone(), old)));
                new_tests.push((path, new));
                continue;
            } else if rules.commands.iter().any(|command| suite::names_file(command, &path)) {
                forbidden.push(format!("{path}, which the test command names, was changed"));
            }
            let [was, is] = [&old_text, &new_text].map(|text| Source::of_code(&path, text));
            forbidden.extend(removal(&path, &was.embedded_tests, &is.embedded_tests));
            adds_tested_file |=
                old.is_none() && !(is.tests.is_empty() && is.embedded_tests.is_empty());
            // No count would show the loss of a test that could not be run before.
            if let Some(line) = is.narrows_the_build(&was).filter(|_| !rules.before.is_whole()) {
                forbidden.push(format!(
                    "`{line}` in {path} was changed, which may leave tests out of the build"
                ));
            }
            if was.tests != is.tests {
                forbidden.extend(removal(&path, &was.tests, &is.tests));
                let with = |file: TreeFile, text: String| TreeFile { content: text.into(), ..file };
                old_tests.push((path.clone(), new.map(|file| with(file, is.with_tests_of(&was)))));
                new_tests.push((path.clone(), old.map(|file| with(file, was.with_tests_of(&is)))));
            }
            code.push((path, was, is));
        }
        if absolute_path.is_none() {
            absolute_path = first_line_with(&git.additions(&history.base, &tree)?, &history.top);
        }
        let old_tests = git.with_files(&tree, &old_tests)?;
        let old_code = git.with_files(&history.base, &new_tests)?;
        Ok(Self {
            history,
            rules,
            tree,
            old_tests,
            old_code,
            forbidden,
            absolute_path,
            paths,
            adds_tested_file,
            code,
        })
    }

    /// Whether its new code names a test framework or a way to skip.
    pub fn may_skip_tests(&self) -> bool {
        let mut added = self.code.iter().flat_map(|(_, was, is)| is.lines_not_in(was));
        let words = ["skip", "xfail", "pytest", "unittest", "testing", "jest", "todo"];
        added.any(|line| words.iter().any(|word| line.to_lowercase().contains(word)))
    }

    /// Lines of new code that answer the `failing` tests from their own values. The worktree must
    /// hold the agent's tree.
    pub fn copied(&self, failing: &[String]) -> io::Result<Vec<String>> {
        let (top, mut tests) = (&self.history.top, Vec::new());
        for path in Git::of(&self.history).paths(&self.tree)? {
            let holds_tests = self.rules.hold_tests(top, &path);
            let is_small_file = |it: fs::Metadata| it.is_file() && it.len() <= MAX_SEARCHED_BYTES;
            if (holds_tests || path.ends_with(".rs"))
                && fs::symlink_metadata(top.join(&path)).is_ok_and(is_small_file)
                && let Ok(text) = fs::read_to_string(top.join(&path))
            {
                let own = Source::of_code(&path, &text);
                tests.push(if holds_tests {
                    text
                } else {
                    [own.tests, own.embedded_tests].concat()
                });
            }
        }
        let changes: Vec<_> = self.code.iter().map(|(path, was, is)| (&**path, was, is)).collect();
        Ok(suite::copied_cases(&tests, failing, &changes))
    }
}

/// The place of the first line that a patch adds with this path in it.
fn first_line_with(patch: &str, path: &Path) -> Option<String> {
    let (path, mut found) = (path.to_string_lossy(), None);
    added_lines(patch, |file, line, text| {
        if found.is_none() && text.contains(&*path) {
            found = Some(format!("{}:{line}", file.display()));
        }
    });
    found
}

fn removal(path: &str, old: &str, new: &str) -> Option<String> {
    let line = shorten(suite::first_removed_line(old, new)?.trim(), 120);
    Some(format!("a test in {path} was changed or removed, at `{line}`"))
}
