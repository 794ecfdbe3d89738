//! The gate's seven checks.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::GateJournal;
use super::sent::{GitFiles, JudgedFiles, Sending};
use super::settings::{self, GateSettings};
use super::statement::{Field, Statement};
use super::vague_text::{is_name, is_stated, quoted, vagueness};
use super::verdict::EarlierPasses;
use super::{GateRequest, GitDiff, judge, signature, sources};
use crate::error::Error;
use crate::text::abridge;

/// How many files a line names.
const FILES_SHOWN: usize = 12;
/// How many characters of a quoted text are shown.
const MAX_QUOTE_CHARS: usize = 1000;

/// What one check found.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckFindings {
    /// Reasons to refuse, each with how to fix it.
    pub problems: Vec<String>,
    /// What the gate confirmed itself.
    pub proved: Vec<String>,
    /// What only the statement says.
    pub declared: Vec<String>,
    /// What a reader should know, but is no reason to refuse.
    pub notes: Vec<String>,
}

impl CheckFindings {
    pub fn fail(&mut self, problem: &str) {
        self.problems.push(problem.to_owned());
    }

    pub(super) fn read<'a, T>(&mut self, field: &'a Field<T>) -> Option<&'a T> {
        field.as_ref().map_err(|problem| self.problems.push(problem.clone())).ok()
    }

    pub(super) fn add(&mut self, result: Result<String, String>) {
        let (list, line) = match result {
            Ok(proved) => (&mut self.proved, proved),
            Err(problem) => (&mut self.problems, problem),
        };
        if !list.contains(&line) {
            list.push(line);
        }
    }

    /// Accepts a text on trust, unless `problem` finds fault with it.
    fn declare(&mut self, field: &Field<String>, problem: impl FnOnce(&str) -> Option<String>) {
        match self.read(field).map(|text| (text, problem(text))) {
            Some((_, Some(problem))) => self.problems.push(problem),
            Some((text, None)) => self.declared.push(quoted(text, MAX_QUOTE_CHARS)),
            None => {}
        }
    }
}

/// Checks a statement against the project.
pub struct Checker<'a> {
    pub statement: &'a Statement,
    /// The statement's file, from the root.
    pub file: &'a Path,
    pub diff: &'a GitDiff<'a>,
    pub settings: &'a GateSettings,
    pub request: &'a GateRequest,
    /// The paths under the statement's `left_out`.
    pub left_out: &'a [PathBuf],
    /// `None` outside git.
    pub files: Option<&'a JudgedFiles>,
    pub earlier: &'a EarlierPasses,
}

impl Checker<'_> {
    pub async fn intent(&self, journal: &GateJournal) -> Result<CheckFindings, Error> {
        let mut found = CheckFindings::default();
        let empty = "`intent` says nothing. Restate what was asked, in a sentence.";
        found.declare(&self.statement.intent, |text| (!is_stated(text)).then(|| empty.to_owned()));
        if self.files.is_some_and(|files| self.earlier.was_for_another_change(files)) {
            found.problems.push(format!(
                "{} was written for a change that has been committed since. Write it for this one.",
                self.file.display()
            ));
        }
        let request = self.request.user_request.as_deref();
        found.notes.push(match request {
            Some(request) => format!("The request was: {}", quoted(request, MAX_QUOTE_CHARS)),
            None => "The original request is not known.".to_owned(),
        });
        if let (Some(model), Some(request)) = (&self.settings.judge, request)
            && let Ok(intent) = &self.statement.intent
            && found.problems.is_empty()
        {
            match judge::compare(journal, model, request, intent).await? {
                // A model's word is no proof.
                Ok(agreement) => found.notes.push(agreement),
                Err(problem) => found.problems.push(problem),
            }
        }
        Ok(found)
    }

    pub fn artifact(&self) -> CheckFindings {
        let (mut found, root) = (CheckFindings::default(), &self.diff.project.root);
        let Some(artifacts) = found.read(&self.statement.artifacts) else { return found };
        let files = &self.diff.files;
        let only_deletes = !files.is_empty() && files.iter().all(|file| !root.join(file).exists());
        if artifacts.is_empty() && only_deletes {
            found.proved.push("the change only deletes files".to_owned());
        } else if artifacts.is_empty() {
            found.fail("`artifacts` is empty. Name each file that the work made or changed.");
        }
        let unlisted = self.unlisted();
        let is_unrelated = self.files.is_some()
            && !artifacts.is_empty()
            && !only_deletes
            && !unlisted.is_empty()
            && files.iter().all(|file| file == self.file || unlisted.contains(file));
        if is_unrelated && !self.earlier.passed_on(self.diff.tree.hash()) {
            found.problems.push(format!(
                "`artifacts` names none of the changed files, which are {}. Write {} for this change.",
                names(&unlisted),
                self.file.display()
            ));
        }
        for path in artifacts {
            found.add(match !path.is_empty() && root.join(path).exists() {
                false if files.contains(Path::new(path)) => Ok(format!("{path} is deleted")),
                true => Ok(format!("{path} exists")),
                false => Err(format!(
                    "\"{path}\" does not exist. Make it, or correct its path from the project's root."
                )),
            });
        }
        found
    }

    pub fn diff(&self) -> Result<CheckFindings, Error> {
        let (mut found, diff) = (CheckFindings::default(), self.diff);
        let nobody = "`diff_reviewed_by` names nobody. Have the diff read, and name the reviewer.";
        let reviewer = &self.statement.diff_reviewed_by;
        found.declare(reviewer, |name| (!is_name(name)).then(|| nobody.to_owned()));
        found.declared.iter_mut().for_each(|name| name.insert_str(0, "reviewed by "));
        match signature::find(diff)? {
            Some((run, signed)) => {
                found.proved.push(format!("{} signed this exact diff ({run})", signed.by))
            }
            None if self.settings.require_signature => found.problems.push(format!(
                "This diff, {}, is not signed. Ask a person to read and sign it with \
                 `counterfoil sign`, in their own terminal.",
                diff.id()
            )),
            None => {}
        }

        let mut leaks = diff.leaks(&self.request.sending.pushed)?;
        leaks.retain(|leak| self.settings.may_hold_secrets(&leak.file));
        found.problems.extend(leaks.iter().take(FILES_SHOWN).map(|leak| {
            format!(
                "{}:{}{} holds what looks like {}. Take it out, and replace it if it is real. \
                 If it is not a secret, a person can add the file to `not_secret` in {}.",
                leak.file.display(),
                leak.line,
                leak.place,
                leak.what,
                settings::FILE
            )
        }));
        if leaks.is_empty() {
            found.proved.push("no added line has a known kind of secret".to_owned());
        }

        self.check_sent(&mut found)?;
        let unlisted = self.unlisted();
        if diff.base.is_none() {
            found
                .notes
                .push("This is not a git repository, so every file counts as new.".to_owned());
        } else if !unlisted.is_empty() {
            found.notes.push(format!("Changed outside `artifacts`: {}.", names(&unlisted)));
        }
        if diff.base.is_some() && diff.files.contains(Path::new(settings::FILE)) {
            found
                .notes
                .push(format!("The gate's own settings, {}, are in this diff.", settings::FILE));
        }
        Ok(found)
    }

    /// The receipts are for the working tree, so that must be what is committed and pushed.
    fn check_sent(&self, found: &mut CheckFindings) -> Result<(), Error> {
        let (Some(files), Some(_)) = (self.files, found.read(&self.statement.left_out)) else {
            return Ok(());
        };
        let mut differing = files.sent.differences(&files.working);
        differing.retain(|file| file != self.file);
        let proved = match self.diff.base.as_ref().filter(|_| !self.earlier.proved(&files.head)) {
            Some(base) => &GitFiles::of_commit(self.diff.project, base)?,
            None => &files.head,
        };
        let committed = files.sent.differences(proved);
        let (untested, absent): (Vec<_>, Vec<_>) =
            differing.into_iter().partition(|file| committed.contains(file));
        if !untested.is_empty() {
            found.problems.push(format!(
                "What is staged or committed of {} is not what the receipts are for. Stage it again with `git add`, \
                 or set the rest aside with `git stash --keep-index` and run your checks again.",
                names(&untested)
            ));
        }
        let (declared, forgotten): (Vec<_>, Vec<_>) =
            absent.into_iter().partition(|file| self.is_left_out(file));
        if !declared.is_empty() {
            found.declared.push(format!("the change works without {}", names(&declared)));
        }
        let remedy = format!(
            "If the change works without them, list them under `left_out` in {}.",
            self.file.display()
        );
        if !forgotten.is_empty() {
            found.problems.push(format!(
                "The commit differs from the tree that the receipts are for, in {}. Stage them with `git add`. {remedy}",
                names(&forgotten)
            ));
        }
        let Sending { commit, pushed } = &self.request.sending;
        let is_sending = commit.is_some() || !pushed.is_empty();
        if is_sending && !files.stray_repositories.is_empty() {
            found.problems.push(format!(
                "The receipts are for files in {}, a repository of its own that a clone would not get. Make it a submodule, or remove its .git folder. {remedy}",
                names(&files.stray_repositories)
            ));
        }
        if is_sending && !files.dirty_submodules.is_empty() {
            found.problems.push(format!(
                "The receipts are for changes in the submodule {} that are not committed there. Commit them there first. {remedy}",
                names(&files.dirty_submodules)
            ));
        }
        for pushed in pushed {
            let tip = GitFiles::of_commit(self.diff.project, &pushed.revision)?;
            if tip == files.sent
                || self.earlier.may_push(&tip)
                || pushed.sends_nothing(self.diff.project)
            {
                continue;
            }
            let (name, differences) = (&pushed.name, names(&tip.differences(&files.sent)));
            found.problems.push(match tip == files.head {
                true => format!("{name} differs from the tree that the receipts are for, in {differences}. Commit them. {remedy}"),
                false => format!("{name} is not checked out, and has not passed the gate or has failed since. Check it out, and run your checks there."),
            });
        }
        Ok(())
    }

    pub(super) fn is_left_out(&self, file: &Path) -> bool {
        self.left_out.iter().any(|path| file.starts_with(path))
    }

    /// The files that changed and that the statement does not name.
    fn unlisted(&self) -> Vec<PathBuf> {
        let named = self.diff.project.paths(self.statement.artifacts.iter().flatten());
        let is_named = |file: &Path| {
            file == self.file
                || self.is_left_out(file)
                || named.iter().any(|it| file.starts_with(it))
        };
        self.diff.files.iter().filter(|file| !is_named(file)).cloned().collect()
    }

    pub async fn source(&self) -> CheckFindings {
        let mut found = CheckFindings::default();
        let Some(cited) = found.read(&self.statement.sources) else { return found };
        found.declared.extend(cited.is_empty().then(|| "it rests on no source".to_owned()));
        for result in sources::examine(&self.diff.project.root, cited).await {
            found.add(result);
        }
        found
    }

    pub fn rollback(&self) -> CheckFindings {
        let mut found = CheckFindings::default();
        found.declare(&self.statement.rollback, |rollback| {
            let (why, rollback) = (vagueness(rollback)?, quoted(rollback, MAX_QUOTE_CHARS));
            Some(format!("The rollback {rollback} {why}. Give the command or steps, such as `git revert HEAD`."))
        });
        found
    }

    pub fn stop(&self) -> CheckFindings {
        let mut found = CheckFindings::default();
        let empty = "`stop` says nothing. State the condition that makes this finished.";
        found.declare(&self.statement.stop, |text| (!is_stated(text)).then(|| empty.to_owned()));
        found
    }
}

pub(super) fn names(files: &[PathBuf]) -> String {
    abridge(files.iter().map(|file| file.display().to_string()).collect(), FILES_SHOWN, ", ")
}
