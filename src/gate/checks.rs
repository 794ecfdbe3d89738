//! What is seen for each of the gate's seven checks.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::calls::plain_chain;
use super::command_id::exec_line;
use super::journal::GateJournal;
use super::receipt::{Found, Receipts};
use super::settings::{self, Settings};
use super::statement::{Field, Ran, Statement};
use super::vague_text::{self, quoted};
use super::{GateRequest, GitDiff, judge, signature, sources};
use crate::error::Error;

/// How many files a line names.
const FILES_SHOWN: usize = 12;
/// How many characters of someone's words are shown.
const LONGEST: usize = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckFindings {
    /// What refuses, each with how to mend it.
    pub problems: Vec<String>,
    /// What the gate saw for itself.
    pub proved: Vec<String>,
    /// What rests on the file's word.
    pub declared: Vec<String>,
    /// What a reader should know, which refuses nothing.
    pub notes: Vec<String>,
}

impl CheckFindings {
    fn read<'a, T>(&mut self, field: &'a Field<T>) -> Option<&'a T> {
        field.as_ref().map_err(|problem| self.problems.push(problem.clone())).ok()
    }

    fn add(&mut self, result: Result<String, String>) {
        match result {
            Ok(proved) => self.proved.push(proved),
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Takes words on trust, if there are any.
    fn declare(&mut self, field: &Field<String>, problem: impl FnOnce(&str) -> Option<String>) {
        match self.read(field).map(|text| (text, problem(text))) {
            Some((_, Some(problem))) => self.problems.push(problem),
            Some((text, None)) => self.declared.push(quoted(text, LONGEST)),
            None => {}
        }
    }
}

pub struct Checker<'a> {
    pub statement: &'a Statement,
    /// The statement's file, from the root.
    pub file: &'a Path,
    pub change: &'a GitDiff<'a>,
    pub settings: &'a Settings,
    pub occasion: &'a GateRequest,
}

impl Checker<'_> {
    pub async fn intent(&self, journal: &GateJournal) -> Result<CheckFindings, Error> {
        let mut seen = CheckFindings::default();
        seen.declare(&self.statement.intent, |intent| {
            (!vague_text::is_stated(intent))
                .then(|| "`intent` says nothing. Restate what was asked, in a sentence.".to_owned())
        });
        let request = self.occasion.request.as_deref();
        seen.notes.push(
            request.map_or("The original request is not known.".to_owned(), |request| {
                format!("The request was: {}", quoted(request, LONGEST))
            }),
        );
        if let (Some(model), Some(request), Ok(intent), true) =
            (&self.settings.judge, request, &self.statement.intent, seen.problems.is_empty())
        {
            match judge::compare(journal, model, request, intent).await? {
                // A model's word is no proof.
                Ok(agreement) => seen.notes.push(agreement),
                Err(problem) => seen.problems.push(problem),
            }
        }
        Ok(seen)
    }

    pub fn artifact(&self) -> CheckFindings {
        let (mut seen, root) = (CheckFindings::default(), &self.change.project.root);
        let Some(artifacts) = seen.read(&self.statement.artifacts) else { return seen };
        let files = &self.change.files;
        let only_deletes = !files.is_empty() && files.iter().all(|file| !root.join(file).exists());
        if artifacts.is_empty() && only_deletes {
            seen.proved.push("the change only deletes files".to_owned());
        } else if artifacts.is_empty() {
            seen.problems.push(
                "`artifacts` is empty. Name each file that the work made or changed.".to_owned(),
            );
        }
        for path in artifacts {
            seen.add(match !path.is_empty() && root.join(path).exists() {
                true => Ok(format!("{path} exists")),
                false => Err(format!(
                    "\"{path}\" does not exist. Make it, or correct its path from the project's root."
                )),
            });
        }
        seen
    }

    pub fn command(&self) -> Result<CheckFindings, Error> {
        let (mut seen, tree) = (CheckFindings::default(), &self.change.tree);
        let Some(listed) = seen.read(&self.statement.commands) else { return Ok(seen) };
        // A statement under another name is written after the commands that it lists.
        let receipts =
            Receipts::read(self.change.project, vec![tree.hash(), tree.hash_without(self.file)])?;
        if listed.is_empty() {
            seen.problems.push(
                "`commands` is empty. Run what shows that the change works through \
                 `counterfoil exec -- COMMAND`, and list it."
                    .to_owned(),
            );
        }
        for ran in listed {
            seen.add(receipt_of(&receipts, ran, "the file says"));
            let cmd = &ran.cmd;
            if cmd.contains(['|', ';']) && plain_chain(cmd).is_none() {
                seen.notes.push(format!("`{cmd}` can exit 0 though a part of it fails."));
            }
        }
        let required = self.settings.require_commands.iter();
        for ran in required
            .map(|cmd| Ran { cmd: cmd.clone(), exit: 0 })
            .filter(|ran| !listed.contains(ran))
        {
            seen.add(receipt_of(&receipts, &ran, "the project requires"));
        }
        if seen.problems.is_empty() {
            let failed = receipts.present().filter(|(_, receipt)| receipt.exit != 0);
            seen.notes.extend(failed.map(|(_, receipt)| {
                format!("`{}` fails on this tree, with exit code {}.", receipt.line(), receipt.exit)
            }));
        }
        Ok(seen)
    }

    pub fn diff(&self) -> Result<CheckFindings, Error> {
        let (mut seen, change) = (CheckFindings::default(), self.change);
        seen.declare(&self.statement.diff_reviewed_by, |name| {
            (!vague_text::is_name(name)).then(|| {
                "`diff_reviewed_by` names nobody. Have the diff read, and name the reviewer."
                    .to_owned()
            })
        });
        seen.declared.iter_mut().for_each(|name| name.insert_str(0, "reviewed by "));
        match signature::find(change)? {
            Some((run, signed)) => {
                seen.proved.push(format!("{} signed this exact diff ({run})", signed.by))
            }
            None if self.settings.require_signature => seen.problems.push(format!(
                "This diff, {}, is not signed. Ask a person to read and sign it with \
                 `counterfoil sign`, in their own terminal.",
                change.id()
            )),
            None => {}
        }

        let mut leaks = change.leaks()?;
        leaks.retain(|leak| !self.settings.not_secret.iter().any(|glob| glob.is_match(&leak.file)));
        seen.problems.extend(leaks.iter().take(FILES_SHOWN).map(|leak| {
            format!(
                "{}:{}{} holds what looks like {}. Take it out, and replace it if it is real. \
                 If it is no secret, a person can add the file to `not_secret` in {}.",
                leak.file.display(),
                leak.line,
                leak.place,
                leak.what,
                settings::FILE
            )
        }));
        seen.proved.extend(
            leaks.is_empty().then(|| "no added line has a known kind of secret".to_owned()),
        );

        let (mut staged, restaged) = (change.staged_otherwise()?, &self.occasion.restaged);
        staged.retain(|file| {
            !restaged.iter().flatten().any(|path| change.project.root.join(file).starts_with(path))
        });
        if !staged.is_empty() {
            let list = if restaged.is_some() { &mut seen.problems } else { &mut seen.notes };
            list.push(format!(
                "What is staged of {} is not what the receipts are for. Stage it again with `git add`.",
                names(&staged)
            ));
        }
        seen.notes.extend(self.strays());
        Ok(seen)
    }

    /// Notes on the files that changed and that `artifacts` does not name.
    fn strays(&self) -> Vec<String> {
        let GitDiff { project, files, base, .. } = self.change;
        if base.is_none() {
            return vec!["This is no git repository, so every file counts as new.".to_owned()];
        }
        let named = self.statement.artifacts.iter().flatten();
        let named: Vec<PathBuf> = named
            .flat_map(|path| [Some(path.into()), project.inside(Path::new(path))])
            .flatten()
            .filter(|path| !path.as_os_str().is_empty())
            .collect();
        let strays = files.iter().filter(|file| *file != self.file);
        let strays: Vec<PathBuf> = strays
            .filter(|file| !named.iter().any(|path| file.starts_with(path)))
            .cloned()
            .collect();
        let own = files.contains(Path::new(settings::FILE));
        let strays = (!strays.is_empty())
            .then(|| format!("Changed outside `artifacts`: {}.", names(&strays)));
        let own =
            own.then(|| format!("The gate's own settings, {}, are in this diff.", settings::FILE));
        strays.into_iter().chain(own).collect()
    }

    pub async fn source(&self) -> CheckFindings {
        let mut seen = CheckFindings::default();
        let Some(cited) = seen.read(&self.statement.sources) else { return seen };
        seen.declared.extend(cited.is_empty().then(|| "it rests on no source".to_owned()));
        sources::examine(&self.change.project.root, cited)
            .await
            .into_iter()
            .for_each(|one| seen.add(one));
        seen
    }

    pub fn rollback(&self) -> CheckFindings {
        let mut seen = CheckFindings::default();
        seen.declare(&self.statement.rollback, |rollback| {
            let (why, rollback) = (vague_text::vagueness(rollback)?, quoted(rollback, LONGEST));
            Some(format!("The rollback {rollback} {why}. Give the command or steps, such as `git revert HEAD`."))
        });
        seen
    }

    pub fn stop(&self) -> CheckFindings {
        let mut seen = CheckFindings::default();
        seen.declare(&self.statement.stop, |stop| {
            (!vague_text::is_stated(stop)).then(|| {
                "`stop` says nothing. State the condition that makes this finished.".to_owned()
            })
        });
        seen
    }
}

fn receipt_of(receipts: &Receipts, Ran { cmd, exit }: &Ran, whose: &str) -> Result<String, String> {
    let again = exec_line(cmd);
    match receipts.find(cmd) {
        Found::Present(run, receipt) if i64::from(receipt.exit) == *exit => {
            let place = if receipt.folder.is_empty() {
                String::new()
            } else {
                format!(" in {}", receipt.folder)
            };
            Ok(format!("`{cmd}` exited {exit}{place} on this tree ({run})"))
        }
        Found::Present(run, receipt) => Err(format!(
            "`{cmd}` exited {}, not {exit} as {whose} ({run}). Mend the cause, and run: {again}",
            receipt.exit
        )),
        Found::Moving(receipt) => Err(format!(
            "The tree changed while `{cmd}` ran, in {}. If it writes there every time, add that to \
             .gitignore. Then run: {again}",
            receipt.changed.join(", ")
        )),
        Found::Stale(receipt) => Err(format!(
            "The receipt for `{cmd}`, of {}, is from before the last edit. Run: {again}",
            receipt.ended
        )),
        Found::Missing => Err(format!("There is no receipt for `{cmd}`. Run: {again}")),
    }
}

fn names(files: &[PathBuf]) -> String {
    let mut names: Vec<String> =
        files.iter().take(FILES_SHOWN).map(|file| file.display().to_string()).collect();
    names.extend(
        (files.len() > FILES_SHOWN).then(|| format!("and {} more", files.len() - FILES_SHOWN)),
    );
    names.join(", ")
}
