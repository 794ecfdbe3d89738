//! The gate's verdict. The findings are saved as evidence, and a built-in task's checks decide.

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::checks::{CheckFindings, Checker};
use super::journal::{self, GateEntry, GateJournal};
use super::receipt::Receipts;
use super::sent::{GitFiles, JudgedFiles, Sending, Staging};
use super::statement::{self, Statement};
use super::{GitDiff, Project};
use crate::credentials::Mask;
use crate::engine::Status;
use crate::error::Error;
use crate::hash::Hash;
use crate::store::RunId;
use crate::text::one_line;
use crate::value::Value;

/// What the gate is asked to check.
#[derive(Default)]
pub struct GateRequest {
    /// A statement in place of the project's `.verify.json`.
    pub file: Option<PathBuf>,
    /// What the person asked for, in their words.
    pub user_request: Option<String>,
    pub sending: Sending,
    /// Whether someone is about to say that the work is done.
    pub claims_success: bool,
}

#[derive(Serialize, Deserialize)]
struct GateEvidence {
    tree: Hash,
    diff: String,
    checks: IndexMap<String, CheckFindings>,
    /// The version of the statement.
    statement: Option<Hash>,
    /// The hashes of [`JudgedFiles`].
    head: Option<Hash>,
    working: Option<Hash>,
    sent: Option<Hash>,
}

/// The verdicts that passed, and the version of the statement that is judged now.
pub struct EarlierPasses {
    passes: Vec<GateEvidence>,
    /// The trees on which a command has failed after it had succeeded.
    failed_trees: HashSet<Hash>,
    statement: Option<Hash>,
}

impl EarlierPasses {
    fn read(project: &Project, statement: Option<Hash>) -> Result<Self, Error> {
        let (mut passes, mut failed_trees) = (Vec::new(), HashSet::new());
        for project in project.with_other_worktrees() {
            passes.extend(journal::entries(&project)?.into_iter().map(|(_, pass)| pass));
            failed_trees.extend(Receipts::read(&project, Vec::new())?.trees_that_began_to_fail());
        }
        Ok(Self { passes, failed_trees, statement })
    }

    pub fn proved(&self, files: &GitFiles) -> bool {
        let hash = Some(files.hash());
        self.passes.iter().any(|pass| pass.sent == hash)
    }

    /// Whether these files have passed, and no receipt has contradicted that.
    pub fn may_push(&self, files: &GitFiles) -> bool {
        let hash = Some(files.hash());
        self.passes.iter().any(|pass| pass.sent == hash && !self.failed_trees.contains(&pass.tree))
    }

    /// Whether this statement has passed on this working tree.
    pub fn passed_on(&self, tree: Hash) -> bool {
        self.of_statement().any(|pass| pass.tree == tree)
    }

    /// Whether this statement's change was committed, and there is new work since.
    pub fn was_for_another_change(&self, files: &JudgedFiles) -> bool {
        let (head, sent) = (Some(files.head.hash()), Some(files.sent.hash()));
        let working = Some(files.working.hash());
        files.sent != files.head
            && self.of_statement().any(|pass| pass.head != head)
            && !self.of_statement().any(|pass| pass.sent == sent || pass.working == working)
    }

    fn of_statement(&self) -> impl Iterator<Item = &GateEvidence> {
        self.passes
            .iter()
            .filter(|pass| pass.statement.is_some() && pass.statement == self.statement)
    }
}

/// Whether a commit changes no file, and each pushed ref has passed already or is on a remote.
pub fn sends_nothing_new(project: &Project, sending: &Sending) -> Result<bool, Error> {
    let Sending { commit, pushed } = sending;
    if !project.uses_git()
        || commit.as_ref().is_some_and(|it| *it != Staging::default())
        || commit.is_some() && GitFiles::staged(project)? != GitFiles::of_head(project)
    {
        return Ok(false);
    } else if pushed.is_empty() {
        return Ok(commit.is_some());
    }
    let (earlier, diff) = (EarlierPasses::read(project, None)?, GitDiff::read(project)?);
    let receipts = Receipts::read(project, vec![diff.tree.hash()])?;
    let failing = receipts.current().any(|(_, receipt)| receipt.exit != 0);
    let failing = failing.then(|| GitFiles::working(project)).transpose()?;
    for pushed in pushed.iter().filter(|pushed| !pushed.sends_nothing(project)) {
        let tip = GitFiles::of_commit(project, &pushed.revision)?;
        if !earlier.may_push(&tip) || failing.as_ref() == Some(&tip) {
            return Ok(false);
        }
    }
    let settings = project.settings()?;
    Ok(!diff.leaks(pushed)?.iter().any(|leak| settings.may_hold_secrets(&leak.file)))
}

impl GateEntry for GateEvidence {
    const NAME: &'static str = "verdict";
    const TASK: &'static str = r#"
goal = "Let a change through only if what is said of it holds."
stage = [{ name = "seen", effect = "read", custom.name = "recall" }]
[done_when]
output = { tree = "seen.tree", diff = "seen.diff" }
checks.intent = "size(seen.checks.intent.problems) == 0"
checks.artifact = "size(seen.checks.artifact.problems) == 0"
checks.command = "size(seen.checks.command.problems) == 0"
checks.diff = "size(seen.checks.diff.problems) == 0"
checks.source = "size(seen.checks.source.problems) == 0"
checks.rollback = "size(seen.checks.rollback.problems) == 0"
checks.stop = "size(seen.checks.stop.problems) == 0"
"#;
    const MUST_PASS: bool = true;
}

/// Whether the gate passes a change, with each check's findings.
#[derive(Serialize)]
pub struct GateVerdict {
    pub passed: bool,
    run_id: RunId,
    tree: Hash,
    diff: String,
    checks: Vec<GateOutcome>,
}

#[derive(Serialize)]
struct GateOutcome {
    check: String,
    passed: bool,
    #[serde(flatten)]
    found: CheckFindings,
}

pub async fn ask(project: &Project, request: &GateRequest) -> Result<GateVerdict, Error> {
    let file = match &request.file {
        Some(file) => project.folder.join(file),
        None => project.root.join(statement::FILE),
    };
    let (settings, statement) = (project.settings()?, Statement::load(&file)?);
    let (journal, diff) = (GateJournal::open(project)?, &GitDiff::read(project)?);
    let earlier = &EarlierPasses::read(project, statement::version(&file))?;
    let file = &project.inside(&file).unwrap_or(file);
    let left_out = &project.paths(statement.left_out.iter().flatten());
    let unsent = [left_out.as_slice(), std::slice::from_ref(file)].concat();
    let files = project.uses_git().then(|| JudgedFiles::read(project, &request.sending, &unsent));
    let files = files.transpose()?;
    let (statement, settings, files) = (&statement, &settings, files.as_ref());
    let checker = Checker { statement, file, diff, settings, request, left_out, files, earlier };

    let (intent, source) = tokio::join!(checker.intent(&journal), checker.source());
    let mut checks = vec![
        ("intent", intent?),
        ("artifact", checker.artifact()),
        ("command", checker.command()?),
        ("diff", checker.diff()?),
        ("source", source),
        ("rollback", checker.rollback()),
    ];
    let mut stop = checker.stop();
    if checks.iter().any(|(_, found)| !found.problems.is_empty()) {
        stop.fail("It is too soon to stop while another check fails.");
    }
    checks.push(("stop", stop));

    let mask = Mask::new();
    for (_, CheckFindings { problems, proved, declared, notes }) in &mut checks {
        for line in [problems, proved, declared, notes].into_iter().flatten() {
            *line = mask.apply(line.as_bytes());
        }
    }
    let checks = checks.into_iter().map(|(name, found)| (name.to_owned(), found)).collect();
    let evidence = GateEvidence {
        tree: diff.tree.hash(),
        diff: diff.id(),
        checks,
        statement: earlier.statement,
        head: files.map(|files| files.head.hash()),
        working: files.map(|files| files.working.hash()),
        sent: files.filter(|it| it.can_be_sent()).map(|files| files.sent.hash()),
    };
    let (run_id, result) = journal.save(&evidence, Value::Null).await?;
    let GateEvidence { tree, diff, checks, .. } = evidence;
    let outcome = |(check, found): (String, CheckFindings)| {
        let passed = found.problems.is_empty();
        GateOutcome { check, passed, found }
    };
    let checks = checks.into_iter().map(outcome).collect();
    Ok(GateVerdict { passed: result.status == Status::Verified, run_id, tree, diff, checks })
}

impl GateVerdict {
    /// A pass as one line, and a refusal in full.
    pub fn brief(&self) -> String {
        if !self.passed {
            return self.to_string().trim_end().to_owned();
        }
        let of = |name: &'static str| self.checks.iter().filter(move |it| it.check == name);
        let notes = of("command").chain(of("diff")).flat_map(|it| &it.found.notes);
        let notes: String = notes.map(|note| format!(" {note}")).collect();
        one_line(&format!("The gate passes this change ({}).{notes}", self.run_id))
    }
}

impl fmt::Display for GateVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.passed {
            writeln!(f, "The gate passes this change ({}).", self.run_id)?;
        } else {
            let failed = self.checks.iter().filter(|outcome| !outcome.passed);
            let failed = failed.map(|it| it.check.as_str()).collect::<Vec<_>>().join(", ");
            writeln!(f, "The gate refuses this change ({}). Failed: {failed}.", self.run_id)?;
        }
        type Part = fn(&CheckFindings) -> &Vec<String>;
        let parts: [(&str, Part); 4] = [
            ("To fix", |found| &found.problems),
            ("Proved", |found| &found.proved),
            ("Only declared", |found| &found.declared),
            ("Notes", |found| &found.notes),
        ];
        for (title, part) in parts {
            let lines = self.checks.iter().flat_map(|GateOutcome { check, found, .. }| {
                part(found).iter().map(move |line| format!("  {check:<10}{line}\n"))
            });
            let lines: String = lines.collect();
            if !lines.is_empty() {
                write!(f, "\n{title}\n{lines}")?;
            }
        }
        Ok(())
    }
}
