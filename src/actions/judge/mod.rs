//! The `judge` action: a package goes to a verifier, and findings come back.

mod model;
mod package;
mod program;
mod verdict;

use std::time::Duration;

use reqwest::Client;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use self::package::{Declared, Package, Reference};
pub use self::verdict::{Answer, CriterionFinding, JudgeFindings, JudgeVerdict};
use super::find;
use crate::engine::{Blob, EvidenceKind, Usage};
use crate::expr::Scope;
use crate::llm::CallError;
use crate::money::{self, Figure};
use crate::process::Watchdog;
use crate::task::{Ask, JudgeSpec, Stage, Task, Verifier};
use crate::value::Value;

const TIMEOUT: Duration = Duration::from_secs(300);

type Result<T, E = JudgeError> = std::result::Result<T, E>;

/// What a verifier needs, in a run or in a calibration.
pub struct JudgeContext<'a> {
    task: &'a Task,
    judge: &'a JudgeSpec,
    client: &'a Client,
    watchdog: &'a Watchdog,
    stop: &'a CancellationToken,
    timeout: Duration,
    /// What it has used up so far.
    pub spend: Usage,
    /// Its replies as they came.
    pub replies: Vec<Blob>,
}

/// Why a verifier gave no answer.
pub enum JudgeError {
    Unclear(String),
    /// Nothing can be asked until somebody fixes the account.
    Account(String),
    Stopped,
}

/// What a verifier read from a screenshot, without being shown any claim.
#[derive(Serialize, Deserialize)]
pub struct Transcription {
    pub verifier: String,
    pub text: String,
}

impl From<CallError> for JudgeError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Account(why) => Self::Account(why),
            CallError::Rejected(why) | CallError::Unavailable(why) => Self::Unclear(why),
            CallError::Stopped => Self::Stopped,
        }
    }
}

impl<'a> JudgeContext<'a> {
    pub fn new(
        task: &'a Task,
        stage: &Stage,
        judge: &'a JudgeSpec,
        client: &'a Client,
        watchdog: &'a Watchdog,
        stop: &'a CancellationToken,
    ) -> Self {
        let timeout = stage.timeout.unwrap_or(TIMEOUT);
        let spend = Usage::default();
        Self { task, judge, client, watchdog, stop, timeout, spend, replies: Vec::new() }
    }

    pub async fn verify(&mut self, package: &Package, scope: &Scope) -> Result<JudgeVerdict> {
        let (verifier, findings) = match &self.judge.verifier {
            Verifier::Model(model) => (model.to_string(), self.ask_model(model, package).await?),
            Verifier::Program(run) => self.ask_program(run, package, scope).await?,
            other => {
                let why = format!("Only a model or a program answers here, and this is {other}");
                return Err(JudgeError::Unclear(why));
            }
        };
        Ok(JudgeVerdict::from_findings(verifier, findings, package))
    }

    pub async fn transcribe(&mut self, what: &str, screenshot: &[u8]) -> Result<Transcription> {
        let text = match &self.judge.verifier {
            Verifier::Model(model) => self.read_by_model(model, what, screenshot).await?,
            _ => self.read_by_tesseract(screenshot).await?,
        };
        let verifier = self.judge.verifier.to_string();
        if text.trim().is_empty() {
            let why = format!("In the screenshot, {verifier} could not read {what}");
            return Err(JudgeError::Unclear(why));
        }
        Ok(Transcription { verifier, text: text.trim().to_owned() })
    }
}

/// What to transcribe, if that is all that the judge does.
pub fn blind_reading(judge: &JudgeSpec) -> Option<&str> {
    if let Ask::Read(what) = &judge.ask { Some(what) } else { None }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let blob = find(blobs, EvidenceKind::Verdict)?;
    let Some(Transcription { text, .. }) = blob.read_json() else {
        return blob.read_json().map(|verdict: JudgeVerdict| verdict.result());
    };
    let figures = text.lines().flat_map(money::mentions).filter_map(|mention| mention.figure());
    let amounts = figures.flat_map(|figure| match figure {
        Figure::Certain(amount) => vec![amount],
        Figure::Either { grouped, fractional, .. } => vec![grouped, fractional],
    });
    let amounts = Value::List(amounts.map(Value::from).collect());
    Some(Value::map([("text", text.into()), ("amounts", amounts)]))
}
