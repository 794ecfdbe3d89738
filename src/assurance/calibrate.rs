//! A judge, run over labelled examples, to count how often it is wrong in each direction.

use std::path::Path;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::actions::judge::{
    Answer, JudgeContext, JudgeError, JudgeVerdict, Package, blind_reading,
};
use crate::error::Error;
use crate::expr::Scope;
use crate::net::Clients;
use crate::process::Watchdog;
use crate::report::{Cost, Rate};
use crate::tables::{Encoding, Input, InputSchema, Row, Source};
use crate::task::{JudgeSpec, Stage, Task, Verifier};
use crate::text::hint;

/// How often a judge was right and wrong on labelled examples.
#[derive(Serialize)]
pub struct Calibration {
    pub stage: String,
    pub verifier: String,
    /// Of the examples labelled no.
    pub false_yes: Rate,
    /// Of those labelled yes.
    pub false_no: Rate,
    pub unclear: Rate,
    pub right: Rate,
    pub cost: Option<Cost>,
    pub examples: Vec<ExampleResult>,
}

/// What the judge answered for one example.
#[derive(Serialize)]
pub struct ExampleResult {
    pub row: u64,
    pub label: Answer,
    pub answer: Answer,
    pub detail: String,
}

struct Example {
    row: u64,
    label: Answer,
    scope: Scope,
    package: Package,
}

impl Calibration {
    /// Every example is read before any is paid for.
    pub async fn run(
        task: &Task,
        stage: Option<&str>,
        examples: &Path,
        encoding: Encoding,
    ) -> Result<Self, Error> {
        let (stage, judge) = find_judge(task, stage)?;
        let columns = judge.sources().chain(["label"]).map(String::from);
        let wanted = InputSchema {
            urls: None,
            key: None,
            columns: columns.chain(judge.asked_columns()).collect(),
            optional_columns: Vec::new(),
            sheet: None,
            encoding,
        };
        let rows = Input::open(&Source::File(examples.to_owned()), &wanted)?;
        let read = rows.map(|row| {
            let row = row?;
            let place = format!("{}, row {}", examples.display(), row.number);
            Example::read(task, judge, row, examples)
                .map_err(|cause| Error::Usage(format!("{place}: {cause}")))
        });
        let read = read.collect::<Result<Vec<_>, _>>()?;

        let clients = Clients::new(&task.constraints);
        let (watchdog, stop) = (Watchdog::default(), CancellationToken::new());
        let client = clients.reading().map_err(Error::Failed)?;
        let mut context = JudgeContext::new(task, stage, judge, client, &watchdog, &stop);
        let mut results = Vec::new();
        for Example { row, label, scope, package } in read {
            let (answer, detail) = match context.verify(&package, &scope).await {
                Ok(verdict) => conclusion(&verdict),
                Err(JudgeError::Unclear(why)) => (Answer::Unclear, why),
                Err(JudgeError::Account(why)) => return Err(Error::Usage(why)),
                Err(JudgeError::Stopped) => break,
            };
            tracing::info!("row {row}: labelled {label}, answered {answer}");
            context.replies.clear();
            results.push(ExampleResult { row, label, answer, detail });
        }
        type Test = fn(&ExampleResult) -> bool;
        let rate = |among: Test, counts: Test| {
            let among = results.iter().filter(|it| among(it));
            let count = among.clone().filter(|it| counts(it)).count();
            Rate::sampled(count as u64, among.count() as u64)
        };
        Ok(Self {
            stage: stage.name.clone(),
            verifier: judge.verifier.to_string(),
            false_yes: rate(|it| it.label == Answer::No, |it| it.answer == Answer::Yes),
            false_no: rate(|it| it.label == Answer::Yes, |it| it.answer == Answer::No),
            unclear: rate(|_| true, |it| it.answer == Answer::Unclear),
            right: rate(|_| true, |it| it.answer == it.label),
            cost: Cost::of(context.spend, 0),
            examples: results,
        })
    }
}

/// The answer as a run would treat it: any doubt goes to a person.
fn conclusion(verdict: &JudgeVerdict) -> (Answer, String) {
    if let Some(fault) = verdict.fault() {
        return (Answer::Unclear, fault.detail);
    }
    let findings = verdict.findings.iter().map(|it| it.told(&verdict.verifier));
    (verdict.answer, findings.collect::<Vec<_>>().join(" "))
}

fn find_judge<'a>(task: &'a Task, name: Option<&str>) -> Result<(&'a Stage, &'a JudgeSpec), Error> {
    let asks = |judge: &JudgeSpec| {
        blind_reading(judge).is_none()
            && matches!(judge.verifier, Verifier::Model(_) | Verifier::Program(_))
    };
    let judges = task.stages.iter().filter_map(|stage| Some((stage, stage.judge()?)));
    let judges: Vec<_> = judges.filter(|(_, judge)| asks(judge)).collect();
    let names: Vec<&str> = judges.iter().map(|(stage, _)| stage.name.as_str()).collect();
    let why = match (name, &judges[..]) {
        (_, []) => "the task has no judge that puts a question to a model or a program".to_owned(),
        (None, [only]) => return Ok(*only),
        (None, _) => format!("name one of its judges with --stage: {}", names.join(", ")),
        (Some(name), _) => match judges.iter().find(|(stage, _)| stage.name == name) {
            Some(found) => return Ok(*found),
            None => format!("the task has no judge `{name}`; {}", hint(name, &names)),
        },
    };
    Err(Error::Usage(why))
}

impl Example {
    fn read(task: &Task, judge: &JudgeSpec, row: Row, file: &Path) -> Result<Self, String> {
        if let Some(doubt) = &row.doubt {
            let why = &doubt.label;
            return Err(format!("this may not be an example ({why}); correct or remove it"));
        }
        let cell = |name: &str| {
            row.cells.get(name).map(ToString::to_string).filter(|text| !text.is_empty())
        };
        let label = match cell("label").unwrap_or_default().trim().to_lowercase().as_str() {
            "yes" | "y" | "true" | "1" => Answer::Yes,
            "no" | "n" | "false" | "0" => Answer::No,
            other => return Err(format!("the label must be yes or no, and is {other:?}")),
        };
        let picture = judge.screenshot.and_then(|_| cell("screenshot")).map(|name| {
            std::fs::read(file.with_file_name("").join(&name))
                .map_err(|cause| format!("cannot read {name}: {cause}"))
        });
        let texts = judge.show.iter().map(|(name, _)| cell(name)).collect();
        let scope = Scope { item: Some(row.cells.clone().into()), ..task.scope() };
        let picture = picture.transpose()?.map(Into::into);
        let package = Package::new(task, judge, &row.key, &scope, texts, picture);
        Ok(Self { row: row.number, label, package: package.map_err(|cause| cause.0)?, scope })
    }
}
