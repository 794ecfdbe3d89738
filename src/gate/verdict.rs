//! The gate's verdict. The findings are saved as evidence, and a built-in task's checks decide.

use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::checks::{CheckFindings, Checker};
use super::journal::{GateEntry, GateJournal};
use super::secret_scan::Mask;
use super::statement::{self, Statement};
use super::{GitDiff, Project};
use crate::engine::Status;
use crate::error::Error;
use crate::hash::Hash;
use crate::store::RunId;
use crate::value::Value;

/// What the gate is asked to check.
#[derive(Default)]
pub struct GateRequest {
    /// A statement in place of the project's `.verify.json`.
    pub file: Option<PathBuf>,
    /// What the person asked for, in their words.
    pub user_request: Option<String>,
    /// If what is staged is about to be committed, the paths that are staged again before that.
    pub restaged: Option<Vec<PathBuf>>,
}

#[derive(Serialize, Deserialize)]
struct GateEvidence {
    tree: Hash,
    diff: String,
    checks: IndexMap<String, CheckFindings>,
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
    let file = &project.inside(&file).unwrap_or(file);
    let checker = Checker { statement: &statement, file, diff, settings: &settings, request };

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
    let evidence = GateEvidence { tree: diff.tree.hash(), diff: diff.id(), checks };
    let (run_id, result) = journal.save(&evidence, Value::Null).await?;
    let GateEvidence { tree, diff, checks } = evidence;
    let outcome = |(check, found): (String, CheckFindings)| {
        let passed = found.problems.is_empty();
        GateOutcome { check, passed, found }
    };
    let checks = checks.into_iter().map(outcome).collect();
    Ok(GateVerdict { passed: result.status == Status::Verified, run_id, tree, diff, checks })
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
