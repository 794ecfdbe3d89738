//! The `tests` action's commands: running one as the agent would, and reading the stage's result.

use std::io::{self, Read};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use super::agent::Confinement;
use super::find;
use super::subprocess::communicate;
use crate::engine::{Blob, EvidenceKind};
use crate::expr::{EvalError, Scope, Template};
use crate::process::Watchdog;
use crate::suite::{self, SuiteRun};
use crate::task::TestsSpec;
use crate::value::Value;

const MAX_REPORT_BYTES: u64 = 64 << 20;

/// A `tests` stage with its templates filled.
#[derive(Serialize)]
pub struct TestsRequest {
    pub open: TestCommand,
    pub hidden: Option<TestCommand>,
}

/// A shell command that runs tests.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TestCommand {
    pub line: String,
    junit: Option<String>,
    /// Whether the agent must learn nothing of it.
    pub is_hidden: bool,
}

/// What a `tests` stage found, if every run was as it must be.
#[derive(Serialize, Deserialize)]
pub struct TestsReport {
    pub after: SuiteRun,
    pub fixed: Vec<String>,
    pub changed: Vec<String>,
    pub copied: Vec<String>,
}

impl TestsRequest {
    pub fn fill(spec: &TestsSpec, scope: &Scope) -> Result<Self, EvalError> {
        let fill = |template: Option<&Template>| {
            let text = template.map(|template| template.text(scope)).transpose()?;
            Ok::<_, EvalError>(text.filter(|text| !text.trim().is_empty()))
        };
        let line = fill(Some(&spec.run))?;
        let line = line.ok_or_else(|| EvalError("The test command is empty".to_owned()))?;
        let hidden = fill(spec.hidden.as_ref())?;
        Ok(Self {
            open: TestCommand { line, junit: fill(spec.junit.as_ref())?, is_hidden: false },
            hidden: hidden.map(|line| TestCommand { line, junit: None, is_hidden: true }),
        })
    }
}

impl fmt::Display for TestsRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run `{}` before and after the agent", self.open.line)?;
        self.hidden.iter().try_for_each(|hidden| write!(f, ", and then `{}`", hidden.line))
    }
}

impl TestCommand {
    /// The run, and all that it printed.
    pub async fn run(
        &self,
        confinement: &Confinement<'_>,
        watchdog: &Watchdog,
        timeout: Duration,
    ) -> io::Result<(SuiteRun, Vec<u8>)> {
        let junit = self.junit.as_ref().map(|path| confinement.folder.join(path));
        if junit.as_deref().is_some_and(|path| !reports_at(path).is_empty()) {
            return Err(io::Error::other("the JUnit report is there before the tests have run"));
        }
        let mut command = confinement.command(Path::new("sh"), None)?;
        for (name, options) in suite::REPORTING_OPTIONS {
            let own = command.as_std().get_envs().find(|(key, _)| *key == name).and_then(|it| it.1);
            let own = own.unwrap_or_default().to_string_lossy().into_owned();
            command.env(name, format!("{own} {options}").trim());
        }
        // Otherwise cargo stops at the first crate that fails, and the rest is never seen.
        let line = match self.line.contains("--no-fail-fast") {
            true => self.line.clone(),
            false => self.line.replace("cargo test", "cargo test --no-fail-fast"),
        };
        // One stream keeps each runner's lines in their order.
        command.args(["-c", &format!("exec 2>&1\n{line}")]).stdin(Stdio::null());
        let (output, _) = communicate(watchdog.spawn(command)?, None, timeout, |_| {}).await;
        let exit = output.exit();
        let printed = [output.stdout, output.stderr].concat();
        let results = match junit {
            Some(path) => suite::read_junit(&reports_at(&path)),
            None => suite::read_output(&String::from_utf8_lossy(&printed)),
        };
        Ok((SuiteRun { exit, results }, printed))
    }
}

/// The text of a file, or of each XML file in a folder.
fn reports_at(path: &Path) -> Vec<String> {
    let within = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let within = within.filter(|file| file.extension().is_some_and(|it| it == "xml"));
    let read = |file| {
        let mut text = String::new();
        let opened = fs::File::open(file);
        let read = opened.and_then(|it| it.take(MAX_REPORT_BYTES).read_to_string(&mut text));
        read.map(|_| text).unwrap_or_default()
    };
    within.chain([path.to_owned()]).filter(|file| file.is_file()).map(read).collect()
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let report: TestsReport = find(blobs, EvidenceKind::Tests)?.read_json()?;
    Some(Value::map([
        ("fixed", report.fixed.into()),
        ("passed", Value::Int(report.after.total().passed.try_into().ok()?)),
        ("changed", report.changed.into()),
        ("copied", report.copied.into()),
    ]))
}
