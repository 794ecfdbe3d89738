//! Trials: each case is run several times, and passes only if every run does.

mod case;
mod file;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use url::Url;

pub use self::file::Trial;
use self::file::TrialCase;
use crate::error::Error;
use crate::report::Rate;
use crate::runner::{Options, Runner};
use crate::store::Store;
use crate::task::Task;
use crate::time::Timestamp;

/// The result of `trial`.
#[derive(Serialize)]
pub struct TrialResult {
    pub task: String,
    pub k: u32,
    /// Over the cases: those that passed every time.
    pub pass_k: Rate,
    /// Over all of the runs.
    pub pass_rate: Rate,
    pub cases: Vec<CaseResult>,
}

/// How one case did over all of its runs.
#[derive(Serialize)]
pub struct CaseResult {
    pub name: String,
    pub passed: bool,
    pub passes: u32,
    pub failures: Vec<FailedRun>,
}

#[derive(Serialize)]
pub struct FailedRun {
    /// From 1 to k.
    pub run: u32,
    /// The first item that went wrong.
    pub key: String,
    pub problems: Vec<String>,
    /// Where its journal and evidence were kept.
    pub store: PathBuf,
}

impl Trial {
    /// Each run has a new store, so that none affects another. Those that fail are kept
    /// under `keep_in`.
    pub async fn run(&self, k: u32, keep_in: &Path) -> Result<TrialResult, Error> {
        for case in &self.cases {
            ensure_not_live(&Task::from_definition(case.definition.clone())?)?;
        }
        let mut cases = Vec::new();
        for case in &self.cases {
            let mut failures = Vec::new();
            for run in 1..=k {
                let failure = run_once(case, run, keep_in).await?;
                let verdict = if failure.is_some() { "FAILED" } else { "passed" };
                tracing::info!("{}: run {run} of {k} {verdict}", case.name);
                failures.extend(failure);
            }
            let (name, passes) = (case.name.clone(), k - failures.len() as u32);
            cases.push(CaseResult { name, passed: failures.is_empty(), passes, failures });
        }

        let total = cases.len() as u64;
        let passes = cases.iter().map(|case| u64::from(case.passes)).sum();
        Ok(TrialResult {
            task: self.task.clone(),
            k,
            pass_k: Rate::new(cases.iter().filter(|case| case.passed).count() as u64, total),
            pass_rate: Rate::new(passes, total * u64::from(k)),
            cases,
        })
    }
}

async fn run_once(case: &TrialCase, run: u32, keep_in: &Path) -> Result<Option<FailedRun>, Error> {
    let unusable = |cause| Error::Usage(format!("cannot write in {}: {cause}", keep_in.display()));
    DirBuilder::new().recursive(true).mode(0o700).create(keep_in).map_err(unusable)?;
    let prefix = format!("{}-", Timestamp::now().compact());
    let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(keep_in).map_err(unusable)?;
    // A sandbox that is down should fail the trial, not pause it.
    let options = Options { outage: Some(Duration::ZERO), ..Options::default() };
    let runner = Runner::new(Store::open(folder.path())?, options);
    let problems = case::run_case(&runner, case).await?;
    let Some((key, _)) = problems.first().cloned() else { return Ok(None) };
    let problems = problems.into_iter().map(|(key, problem)| match case.items.len() {
        1 => problem,
        _ => format!("{key}: {problem}"),
    });
    let store = keep_in.join(folder.keep().file_name().unwrap_or_default());
    Ok(Some(FailedRun { run, key, problems: problems.collect(), store }))
}

/// A trial resets what it runs against, so it refuses even one production address.
fn ensure_not_live(task: &Task) -> Result<(), Error> {
    let Some(live) = task.assurance.live.as_ref().filter(|live| !live.is_empty()) else {
        return Ok(());
    };
    let address = |text: &str| Url::parse(text.trim_end_matches('/')).ok().filter(Url::has_host);
    // A task may resolve an absolute path against either.
    let is_within = |inner: &Url, outer: &Url| {
        inner.origin() == outer.origin() && Path::new(inner.path()).starts_with(outer.path())
    };
    let overlap = |(one, other): (Url, Url)| {
        one == other || is_within(&one, &other) || is_within(&other, &one)
    };
    let same: Vec<(&String, &String)> = (live.iter())
        .filter(|(name, value)| {
            let given = task.vars.get(name).map(ToString::to_string).unwrap_or_default();
            given == **value || address(value).zip(address(&given)).is_some_and(overlap)
        })
        .collect();
    let everything = same.len() == live.len();
    match same.iter().find(|(_, value)| everything || address(value).is_some()) {
        Some((name, value)) => Err(Error::Usage(format!(
            "{name} is {value}, which the task declares live; a trial needs a sandbox, so give it one with --var {name}=..."
        ))),
        None => Ok(()),
    }
}
