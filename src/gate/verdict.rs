//! Asking the gate. What is seen is saved as evidence, and the checks of a task decide on that.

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

#[derive(Default)]
pub struct GateRequest {
    /// A statement in place of the project's `.verify.json`.
    pub file: Option<PathBuf>,
    /// What the person asked for, in their words.
    pub request: Option<String>,
    /// If what is staged is about to be committed, the paths that are staged afresh before that.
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
    seen: CheckFindings,
}

pub async fn ask(project: &Project, occasion: &GateRequest) -> Result<GateVerdict, Error> {
    let file = match &occasion.file {
        Some(file) => project.folder.join(file),
        None => project.root.join(statement::FILE),
    };
    let (settings, statement) = (project.settings()?, Statement::load(&file)?);
    let (journal, change) = (GateJournal::open(project)?, GitDiff::read(project)?);
    let file = project.inside(&file).unwrap_or(file);
    let examiner = Checker {
        statement: &statement,
        file: &file,
        change: &change,
        settings: &settings,
        occasion,
    };

    let (intent, source) = tokio::join!(examiner.intent(&journal), examiner.source());
    let mut checks = vec![
        ("intent", intent?),
        ("artifact", examiner.artifact()),
        ("command", examiner.command()?),
        ("diff", examiner.diff()?),
        ("source", source),
        ("rollback", examiner.rollback()),
    ];
    let mut stop = examiner.stop();
    if checks.iter().any(|(_, seen)| !seen.problems.is_empty()) {
        stop.problems.push("It is too soon to stop while another check fails.".to_owned());
    }
    checks.push(("stop", stop));

    let mask = Mask::new();
    for (_, CheckFindings { problems, proved, declared, notes }) in &mut checks {
        for line in [problems, proved, declared, notes].into_iter().flatten() {
            *line = mask.apply(line.as_bytes());
        }
    }
    let checks = checks.into_iter().map(|(name, seen)| (name.to_owned(), seen)).collect();
    let sighting = GateEvidence { tree: change.tree.hash(), diff: change.id(), checks };
    let (run_id, result) = journal.keep(&sighting, Value::Null).await?;
    let GateEvidence { tree, diff, checks } = sighting;
    let outcome = |(check, seen): (String, CheckFindings)| GateOutcome {
        check,
        passed: seen.problems.is_empty(),
        seen,
    };
    let checks = checks.into_iter().map(outcome).collect();
    Ok(GateVerdict { passed: result.status == Status::Verified, run_id, tree, diff, checks })
}

impl fmt::Display for GateVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failed = self.checks.iter().filter(|outcome| !outcome.passed);
        match failed.map(|outcome| outcome.check.as_str()).collect::<Vec<_>>().join(", ") {
            _ if self.passed => writeln!(f, "The gate passes this change ({}).", self.run_id)?,
            failed => {
                writeln!(f, "The gate refuses this change ({}). Failed: {failed}.", self.run_id)?
            }
        }
        type Part = fn(&CheckFindings) -> &Vec<String>;
        let parts: [(&str, Part); 4] = [
            ("To mend", |seen| &seen.problems),
            ("Proved", |seen| &seen.proved),
            ("Only declared", |seen| &seen.declared),
            ("Notes", |seen| &seen.notes),
        ];
        for (title, part) in parts {
            let lines = self.checks.iter().flat_map(|GateOutcome { check, seen, .. }| {
                part(seen).iter().map(move |line| format!("  {check:<10}{line}\n"))
            });
            match lines.collect::<String>() {
                lines if lines.is_empty() => {}
                lines => write!(f, "\n{title}\n{lines}")?,
            }
        }
        Ok(())
    }
}
