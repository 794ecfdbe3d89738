//! The gate's `command` check: each listed command against its receipts, folder by folder.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::checks::{CheckFindings, Checker, names};
use super::command_id::{Placed, exec_line};
use super::hidden_failure::hidden_failure;
use super::receipt::{Lookup, Receipt, Receipts};
use super::statement::CommandClaim;
use super::status::builds_or_runs;
use crate::error::Error;

impl Checker<'_> {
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
        } else if listed.iter().all(|claim| claim.exit != 0) {
            found.fail("No listed command succeeds, so nothing shows that the change works.");
        }
        let unproved = self.unproved_files();
        for claim in listed {
            self.check_claim(&receipts, &unproved, claim, listed, "the file says", &mut found);
        }
        for cmd in &self.settings.require_commands {
            let required = CommandClaim { cmd: cmd.clone(), exit: 0 };
            self.check_claim(
                &receipts,
                &unproved,
                &required,
                &[],
                "the project requires",
                &mut found,
            );
        }
        for (_, receipt) in receipts.current().filter(|(_, receipt)| receipt.exit != 0) {
            let is_listed = listed.iter().any(|claim| Placed::typed(&claim.cmd).is(receipt));
            let fails = format!(
                "`{}` fails{} on this tree, with exit code {}.",
                receipt.line(),
                within(&receipt.placed().folder.unwrap_or_default()),
                receipt.exit
            );
            if self.request.claims_success
                && (is_listed || builds_or_runs(self.diff.project, receipt, self.settings))
            {
                found.problems.push(format!("{fails} Mend it, or say that it fails."));
            } else if found.problems.is_empty() {
                found.notes.push(fails);
            }
        }
        Ok(found)
    }

    /// The changed files that no earlier verdict covers, and that are not left out.
    fn unproved_files(&self) -> Vec<PathBuf> {
        let mut changed = match self.files.filter(|files| self.earlier.proved(&files.head)) {
            Some(files) => files.head.differences(&files.working),
            None => self.diff.files.iter().cloned().collect(),
        };
        changed.retain(|file| !self.is_left_out(file));
        changed
    }

    /// A pass in one folder never stands for another, unless one of `listed` names that one.
    fn check_claim(
        &self,
        receipts: &Receipts,
        unproved: &[PathBuf],
        claim: &CommandClaim,
        listed: &[CommandClaim],
        whose: &str,
        found: &mut CheckFindings,
    ) {
        let CommandClaim { cmd, exit } = claim;
        let (wanted, lookups) = (Placed::typed(cmd), receipts.find(cmd));
        let passes_above = |folder: &Path| {
            lookups.iter().any(|(above, lookup)| {
                folder.starts_with(above)
                    && matches!(lookup, Lookup::Current(_, it) if it.exit == 0)
            })
        };
        let (mut is_answered, mut outdated) = (false, None);
        for (folder, lookup) in &lookups {
            let receipt = lookup.receipt();
            let names_it = |other: &Placed| other.folder.is_some() && other.is(receipt);
            let is_own = names_it(&wanted) || wanted.folder.is_none();
            if !names_it(&wanted) && listed.iter().any(|it| names_it(&Placed::typed(&it.cmd))) {
                continue;
            }
            let place = within(folder);
            let again = match receipt.folder.is_empty() {
                true => exec_line(&receipt.line()),
                false => format!("cd {} && {}", receipt.folder, exec_line(&receipt.line())),
            };
            let mut changed = unproved.iter().filter(|file| file.starts_with(folder));
            let needs_run = !place.is_empty()
                && changed.any(|file| receipt.exit != 0 || self.is_edited_since(file, receipt));
            let result = match lookup {
                Lookup::Current(..) if !is_own && receipt.exit == 0 => continue,
                Lookup::Current(run, _) if !is_own => Err(format!(
                    "`{}` exited {}{place} ({run}). Fix the cause or, if it failed before this change, list it too, \
                     as `cd {} && ...` with that exit code.",
                    receipt.line(),
                    receipt.exit,
                    folder.display()
                )),
                Lookup::Current(run, _) if i64::from(receipt.exit) != *exit => Err(format!(
                    "`{cmd}` exited {}{place}, not {exit} as {whose} ({run}). Fix the cause, and run: {again}",
                    receipt.exit
                )),
                Lookup::Current(run, _) => match hidden_failure(receipt).filter(|_| *exit == 0) {
                    Some(remedy) => {
                        Err(format!("`{cmd}` can exit 0 though a part of it fails. {remedy}."))
                    }
                    None => Ok(format!("`{cmd}` exited {exit}{place} on this tree ({run})")),
                },
                Lookup::TreeChanged(_) => Err(format!(
                    "The tree changed while `{cmd}` ran, in {}. If it writes there every time, add that to \
                     .gitignore. Then run: {again}",
                    receipt.changed.join(", ")
                )),
                Lookup::Stale(_) => Err(format!(
                    "The receipt for `{cmd}`{place}, of {}, is from before the last edit{}. Run: {again}",
                    receipt.ended,
                    self.edits_since(receipt)
                )),
            };
            if matches!(lookup, Lookup::Current(..)) || needs_run && !passes_above(folder) {
                is_answered |= is_own;
                found.add(result);
            } else if is_own {
                outdated.get_or_insert(result);
            }
        }
        let mut ran = lookups.iter().filter(|(_, it)| matches!(it, Lookup::Current(..))).peekable();
        if let Some((folder, _)) = ran.peek()
            && wanted.folder.is_none()
            && !unproved.is_empty()
            && self.files.is_some()
        {
            let folder = folder.display();
            let problem = format!(
                "`{cmd}` ran in {folder}, which has none of the changed files. Run it where the change is. \
                 If it does test the change from there, list it as `cd {folder} && {cmd}`."
            );
            if !ran.any(|(folder, _)| unproved.iter().any(|file| file.starts_with(folder))) {
                found.add(Err(problem));
            }
        }
        if !is_answered {
            let missing =
                || Err(format!("There is no receipt for `{cmd}`. Run: {}", exec_line(cmd)));
            found.add(outdated.unwrap_or_else(missing));
        }
    }

    /// Such as `, to src/a.rs`.
    fn edits_since(&self, receipt: &Receipt) -> String {
        let files: BTreeSet<&PathBuf> = self.diff.tree.paths().chain(&self.diff.files).collect();
        let edited = files.into_iter().filter(|file| self.is_edited_since(file, receipt));
        match &edited.cloned().collect::<Vec<_>>()[..] {
            [] => ", which deleted a file".to_owned(),
            edited => format!(", to {}", names(edited)),
        }
    }

    /// A receipt holds only its tree's hash, so this goes by the time of the file or, if that is
    /// gone, of its folder.
    fn is_edited_since(&self, file: &Path, receipt: &Receipt) -> bool {
        let path = self.diff.project.root.join(file);
        let about = path.ancestors().find_map(|place| place.symlink_metadata().ok());
        about.is_none_or(|it| it.ctime() * 1000 + it.ctime_nsec() / 1_000_000 >= receipt.began.0)
    }
}

fn within(folder: &Path) -> String {
    if folder.as_os_str().is_empty() { String::new() } else { format!(" in {}", folder.display()) }
}
