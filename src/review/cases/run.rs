//! Running a task's cases, with no store and no network.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{CASE_FILE, CaseStage, EvidenceFile, ExpectedResult, RegressionCase, slug};
use crate::engine::recheck::RecheckOutcome;
use crate::engine::{
    Blob, Escalation, EvidenceRef, RecordChange, StageEvidence, StageResult, Status,
};
use crate::error::{Error, StoreError};
use crate::executor::{ScopeLoader, as_previous};
use crate::review::compare::agrees;
use crate::review::replay::{Replayed, Saved, SavedAttempt, SavedStage};
use crate::store::EvidenceSource;
use crate::tables;
use crate::task::{Stage, Task};
use crate::text::hint;
use crate::time::Timestamp;
use crate::value::Value;

/// Whether one case passed.
#[derive(Serialize)]
pub struct RegressionResult {
    pub case: PathBuf,
    pub key: String,
    pub passed: bool,
    /// How the task's answer differs from what is expected.
    pub problem: Option<String>,
}

/// Runs the cases under `folder` that belong to the task. `vars` replace the cases' own.
pub fn run_cases(
    task: &Path,
    vars: &[(String, String)],
    folder: &Path,
) -> Result<Vec<RegressionResult>, Error> {
    let load = |own: &[(String, String)]| {
        let all = own.iter().chain(vars).map(|(name, value)| (&**name, &**value));
        Task::load(task, &all.collect::<Vec<_>>())
    };
    let folder = folder.join(slug(&load(&[])?.name));
    let entries = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<PathBuf> = entries.filter(|path| path.join(CASE_FILE).exists()).collect();
    folders.sort();
    if folders.is_empty() {
        return Err(Error::Usage(format!(
            "there is no case in {}; `counterfoil cases add KEY` makes one",
            folder.display()
        )));
    }
    let results = folders.into_iter().map(|folder| {
        let path = folder.join(CASE_FILE);
        let unusable = |cause: &dyn Display| Error::Usage(format!("{}: {cause}", path.display()));
        let text = fs::read(&path).and_then(|bytes| tables::decode_text(&bytes));
        let text = text.map_err(|cause| unusable(&cause))?;
        let case: RegressionCase = serde_json::from_str(&text).map_err(|cause| unusable(&cause))?;
        let task = load(&Vec::from_iter(case.vars.clone())).map_err(|cause| unusable(&cause))?;
        let attempt = case.attempt(&task, &folder).map_err(|cause| unusable(&cause))?;
        let replayed = attempt.replay(&task, &case.lessons)?;
        let problem = case.changed_question(&task).or_else(|| case.expect.problem(&replayed));
        Ok(RegressionResult { case: folder, key: case.key, passed: problem.is_none(), problem })
    });
    results.collect()
}

impl RegressionCase {
    /// A saved answer says nothing about a new question.
    fn changed_question(&self, task: &Task) -> Option<String> {
        let (stage, _) = task
            .questions()
            .into_iter()
            .find(|(stage, now)| self.questions.get(stage).is_some_and(|then| then != now))?;
        Some(format!("The case cannot say. Its stage {stage} answered another question."))
    }

    fn attempt(&self, task: &Task, folder: &Path) -> Result<SavedAttempt, Error> {
        if !matches!(self.expect.status, Status::Verified | Status::NeedsHuman) {
            return Err(Error::usage("a case can expect only VERIFIED or NEEDS_HUMAN"));
        }
        let stages = task.stages.iter().map(|spec| match self.stages.get(&spec.name) {
            Some(stage) if spec.effect.is_some() => stage.read(spec, folder).map(Some),
            _ => Ok(None),
        });
        let previous = match &self.previous.0 {
            Value::Null => Value::Null,
            old => as_previous(task, old),
        };
        Ok(SavedAttempt {
            item: Some(self.item.0.clone()),
            run: Some(self.run.0.clone()),
            previous: Some(previous),
            waivers: self.waivers.clone(),
            replacements: Vec::new(),
            stages: stages.collect::<Result<_, _>>()?,
        })
    }
}

impl CaseStage {
    fn read(&self, spec: &Stage, folder: &Path) -> Result<SavedStage, Error> {
        let no_result = |saved| Ok(SavedStage { saved, value: Value::Null });
        let (claim, evidence, readings) = match self {
            Self::Skipped => return no_result(Saved::Skipped),
            &Self::FellBack { refuted } => return no_result(Saved::FellBack { refuted }),
            &Self::UnknownWrite { refuted } => return no_result(Saved::UnknownWrite { refuted }),
            Self::Gathered { claimed, evidence, read_back } => (*claimed, evidence, read_back),
        };
        let mut blobs = Vec::new();
        let mut pieces = |files: &[EvidenceFile]| -> Result<Vec<EvidenceRef>, Error> {
            let read = files.iter().map(|file| file.read(folder)).collect::<Result<Vec<_>, _>>()?;
            blobs.extend(read.iter().cloned());
            Ok(Blob::pieces(&read))
        };
        let gathered = StageEvidence { pieces: pieces(evidence)?, ..StageEvidence::default() };
        let change = match readings {
            Some(it) => Some(RecordChange {
                before: pieces(&it.before)?,
                after: pieces(&it.after)?,
                written: it.written.then(Timestamp::default),
            }),
            None => None,
        };
        let loader = ScopeLoader { saved: &NoStore, unsaved: &blobs };
        let value = loader.stage(spec, &StageResult::holding(gathered.clone(), change.clone()));
        let misfit = |_| Error::Usage(format!("its evidence does not fit the stage {}", spec.name));
        let value = value.map_err(misfit)?;
        Ok(SavedStage { saved: Saved::Gathered { gathered, claim, change }, value })
    }
}

/// All of a case's evidence is in its own files.
struct NoStore;

impl EvidenceSource for NoStore {
    fn blob(&self, piece: &EvidenceRef) -> Result<Blob, StoreError> {
        Err(StoreError::Damaged(format!("the evidence {} is missing", piece.hash)))
    }
}

impl EvidenceFile {
    fn read(&self, folder: &Path) -> Result<Blob, Error> {
        let name = self.file.display();
        if self.file.file_name() != Some(self.file.as_os_str()) {
            return Err(Error::Usage(format!("{name} is not the name of a file beside it")));
        }
        let bytes = fs::read(folder.join(&self.file))
            .map_err(|cause| Error::Usage(format!("cannot read {name}: {cause}")))?;
        Ok(Blob::new(self.kind, bytes))
    }
}

impl ExpectedResult {
    fn problem(&self, replayed: &Replayed) -> Option<String> {
        let should_pass = self.status == Status::Verified;
        Some(match &replayed.outcome {
            RecheckOutcome::Lacking(lack) => format!("The case cannot say. {}", lack.detail),
            RecheckOutcome::Passed(_) if should_pass => self.wrong_outputs(&replayed.output)?,
            RecheckOutcome::Passed(_) => "It is verified, and should need a person.".to_owned(),
            RecheckOutcome::Failed(Escalation { detail, .. }) if should_pass => {
                format!("It should be verified. {detail}")
            }
            RecheckOutcome::Failed(Escalation { cause, detail, .. }) => {
                let reason = self.reason.filter(|reason| *reason != cause.reason)?;
                format!("Its reason is {}, and should be {reason}. {detail}", cause.reason)
            }
        })
    }

    fn wrong_outputs(&self, output: &Value) -> Option<String> {
        let Value::Map(fields) = output else { return None };
        let wrong = self.output.iter().filter_map(|(name, expected)| {
            let expected = Value::from(expected).to_string();
            let Some(found) = fields.get(name.as_str()) else {
                let hint = hint(name, fields.keys());
                return Some(format!("The task has no output {name}; {hint}"));
            };
            (agrees(&expected, found) != Ok(true))
                .then(|| format!("{name} is {}, and should be {expected}.", found.excerpt()))
        });
        Some(wrong.collect::<Vec<_>>().join(" ")).filter(|problems| !problems.is_empty())
    }
}
