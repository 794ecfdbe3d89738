//! The gate's seven checks.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::calls::plain_chain;
use super::command_id::exec_line;
use super::journal::GateJournal;
use super::receipt::{Lookup, Receipts};
use super::settings::{self, GateSettings};
use super::statement::{CommandClaim, Field, Statement};
use super::vague_text::{is_name, is_stated, quoted, vagueness};
use super::{GateRequest, GitDiff, judge, signature, sources};
use crate::error::Error;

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

    fn read<'a, T>(&mut self, field: &'a Field<T>) -> Option<&'a T> {
        field.as_ref().map_err(|problem| self.problems.push(problem.clone())).ok()
    }

    fn add(&mut self, result: Result<String, String>) {
        match result {
            Ok(proved) => self.proved.push(proved),
            Err(problem) => self.problems.push(problem),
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
}

impl Checker<'_> {
    pub async fn intent(&self, journal: &GateJournal) -> Result<CheckFindings, Error> {
        let mut found = CheckFindings::default();
        let empty = "`intent` says nothing. Restate what was asked, in a sentence.";
        found.declare(&self.statement.intent, |text| (!is_stated(text)).then(|| empty.to_owned()));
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
        for path in artifacts {
            found.add(match !path.is_empty() && root.join(path).exists() {
                true => Ok(format!("{path} exists")),
                false => Err(format!(
                    "\"{path}\" does not exist. Make it, or correct its path from the project's root."
                )),
            });
        }
        found
    }

    pub fn command(&self) -> Result<CheckFindings, Error> {
        let (mut found, tree) = (CheckFindings::default(), &self.diff.tree);
        let Some(listed) = found.read(&self.statement.commands) else { return Ok(found) };
        // A statement under another name is written after the commands that it lists.
        let receipts =
            Receipts::read(self.diff.project, vec![tree.hash(), tree.hash_without(self.file)])?;
        if listed.is_empty() {
            found.fail(
                "`commands` is empty. Run what shows that the change works through \
                 `counterfoil exec -- COMMAND`, and list it.",
            );
        }
        for claim in listed {
            found.add(receipt_of(&receipts, claim, "the file says"));
            let cmd = &claim.cmd;
            if cmd.contains(['|', ';']) && plain_chain(cmd).is_none() {
                found.notes.push(format!("`{cmd}` can exit 0 though a part of it fails."));
            }
        }
        for cmd in &self.settings.require_commands {
            let required = CommandClaim { cmd: cmd.clone(), exit: 0 };
            if !listed.contains(&required) {
                found.add(receipt_of(&receipts, &required, "the project requires"));
            }
        }
        if found.problems.is_empty() {
            let failed = receipts.current().filter(|(_, receipt)| receipt.exit != 0);
            found.notes.extend(failed.map(|(_, receipt)| {
                format!("`{}` fails on this tree, with exit code {}.", receipt.line(), receipt.exit)
            }));
        }
        Ok(found)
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

        let mut leaks = diff.leaks()?;
        leaks.retain(|leak| !self.settings.not_secret.iter().any(|glob| glob.is_match(&leak.file)));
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

        let (mut staged, restaged) = (diff.staged_otherwise()?, &self.request.restaged);
        staged.retain(|file| {
            !restaged.iter().flatten().any(|path| diff.project.root.join(file).starts_with(path))
        });
        if !staged.is_empty() {
            let list = if restaged.is_some() { &mut found.problems } else { &mut found.notes };
            list.push(format!(
                "What is staged of {} is not what the receipts are for. Stage it again with `git add`.",
                names(&staged)
            ));
        }
        found.notes.extend(self.unlisted_files());
        Ok(found)
    }

    /// Notes on the files that changed and that `artifacts` does not name.
    fn unlisted_files(&self) -> Vec<String> {
        let GitDiff { project, files, base, .. } = self.diff;
        if base.is_none() {
            return vec!["This is not a git repository, so every file counts as new.".to_owned()];
        }
        let named = self.statement.artifacts.iter().flatten();
        let named: Vec<PathBuf> = named
            .flat_map(|path| [Some(path.into()), project.inside(Path::new(path))])
            .flatten()
            .filter(|path| !path.as_os_str().is_empty())
            .collect();
        let is_named =
            |file: &Path| file == self.file || named.iter().any(|it| file.starts_with(it));
        let unlisted: Vec<PathBuf> = files.iter().filter(|file| !is_named(file)).cloned().collect();
        let mut notes = Vec::new();
        if !unlisted.is_empty() {
            notes.push(format!("Changed outside `artifacts`: {}.", names(&unlisted)));
        }
        if files.contains(Path::new(settings::FILE)) {
            notes.push(format!("The gate's own settings, {}, are in this diff.", settings::FILE));
        }
        notes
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

fn receipt_of(receipts: &Receipts, claim: &CommandClaim, whose: &str) -> Result<String, String> {
    let CommandClaim { cmd, exit } = claim;
    let again = exec_line(cmd);
    match receipts.find(cmd) {
        Lookup::Current(run, receipt) if i64::from(receipt.exit) == *exit => {
            let within = if receipt.folder.is_empty() { "" } else { " in " };
            Ok(format!("`{cmd}` exited {exit}{within}{} on this tree ({run})", receipt.folder))
        }
        Lookup::Current(run, receipt) => Err(format!(
            "`{cmd}` exited {}, not {exit} as {whose} ({run}). Fix the cause, and run: {again}",
            receipt.exit
        )),
        Lookup::TreeChanged(receipt) => Err(format!(
            "The tree changed while `{cmd}` ran, in {}. If it writes there every time, add that to \
             .gitignore. Then run: {again}",
            receipt.changed.join(", ")
        )),
        Lookup::Stale(receipt) => Err(format!(
            "The receipt for `{cmd}`, of {}, is from before the last edit. Run: {again}",
            receipt.ended
        )),
        Lookup::Missing => Err(format!("There is no receipt for `{cmd}`. Run: {again}")),
    }
}

fn names(files: &[PathBuf]) -> String {
    let mut names: Vec<String> =
        files.iter().take(FILES_SHOWN).map(|file| file.display().to_string()).collect();
    if files.len() > FILES_SHOWN {
        names.push(format!("and {} more", files.len() - FILES_SHOWN));
    }
    names.join(", ")
}
