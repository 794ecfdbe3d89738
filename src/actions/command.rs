//! The `command` action: a program and its arguments, with no shell.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::files::{self, ExpectedFiles};
use super::subprocess::{ProcessOutput, communicate};
use super::{ActionContext, ActionOutcome, find, find_text, redact, request};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind};
use crate::expr::{EvalError, LOSSY_TEXT, Scope, Template, UNDECODABLE};
use crate::process::mark_as_agent;
use crate::task::CommandSpec;
use crate::value::{Value, json};

/// A command with its templates filled.
#[derive(Serialize)]
pub struct CommandRequest {
    run: Vec<String>,
    cwd: Option<String>,
    #[serde(serialize_with = "redact::credentials")]
    pub env: Vec<(String, String)>,
    stdin: Option<String>,
    /// No part of what is sent.
    #[serde(skip)]
    makes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    run: Vec<String>,
    /// 128 and the signal's number, if a signal ended it. `None` if the runner did.
    exit: Option<i32>,
}

impl CommandRequest {
    pub fn fill(spec: &CommandSpec, scope: &Scope) -> Result<Self, EvalError> {
        let fill = |template: &Template| template.text(scope);
        let env = spec.env.iter().map(|(name, value)| Ok((name.clone(), fill(value)?)));
        Ok(Self {
            run: spec.run.iter().map(fill).collect::<Result<_, _>>()?,
            cwd: spec.cwd.as_ref().map(fill).transpose()?,
            env: env.collect::<Result<_, _>>()?,
            stdin: spec.stdin.as_ref().map(fill).transpose()?,
            makes: spec.makes.iter().map(fill).collect::<Result<_, _>>()?,
        })
    }

    pub async fn perform(&self, context: &ActionContext<'_>) -> ActionOutcome {
        let expected = ExpectedFiles::before(self.paths_to_make(base_folder(context)));
        // To start a program blocks its thread until the program has loaded.
        let start = || context.env.watchdog.spawn(self.command(context));
        let running = match tokio::task::block_in_place(start) {
            Ok(running) => running,
            Err(cause) => {
                let place = self.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
                let detail = format!("Could not start {}{place}: {cause}", self.program());
                return Fault::new(FaultKind::NotSent, "cannot start", detail).into();
            }
        };
        let (output, running) =
            communicate(running, self.stdin.as_deref(), context.timeout(), |_| {}).await;
        let exit = output.exit();
        let mut fault = self.fault(&output, context);
        if exit.is_some() {
            running.release();
        }
        let ProcessOutput { stdout, stderr, .. } = output;
        let mut blobs = vec![
            Blob::json(EvidenceKind::Exchange, &Exchange { run: self.run.clone(), exit }),
            Blob::new(EvidenceKind::Output, stdout),
        ];
        blobs.extend((!stderr.is_empty()).then(|| Blob::new(EvidenceKind::Stderr, stderr)));
        if fault.is_none() && !expected.is_empty() {
            match tokio::task::spawn_blocking(|| expected.hash()).await {
                Ok(Ok(files)) => blobs.push(files),
                Ok(Err(unmade)) => fault = Some(unmade),
                Err(cause) => {
                    fault = Some(Fault::new(FaultKind::ActionError, "makes", cause.to_string()))
                }
            }
        }
        let claim = exit.map(|exit| exit == 0);
        ActionOutcome { claim, blobs, fault, ..ActionOutcome::default() }
    }

    fn program(&self) -> &str {
        self.run.first().map_or("", String::as_str)
    }

    pub fn paths_to_make(&self, base: &Path) -> impl Iterator<Item = PathBuf> {
        let folder = self.folder(base);
        self.makes.iter().map(move |path| folder.join(path).components().collect())
    }

    fn folder(&self, base: &Path) -> PathBuf {
        base.join(self.cwd.as_deref().unwrap_or("."))
    }

    fn command(&self, context: &ActionContext) -> Command {
        let mut command = Command::new(self.program());
        command
            .args(self.run.iter().skip(1))
            .current_dir(self.folder(base_folder(context)))
            .envs(self.env.iter().cloned())
            .envs(context.idempotency_key.iter().map(|key| ("COUNTERFOIL_IDEMPOTENCY_KEY", key)))
            .stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if context.follows_agent() {
            mark_as_agent(&mut command);
        }
        command
    }

    fn fault(&self, output: &ProcessOutput, context: &ActionContext) -> Option<Fault> {
        let fault = output.fault(self.program(), |printed| context.redact(printed).into_owned())?;
        let kind = match output.exit() {
            Some(exit) if context.stage.expect.contains(&exit) => return None,
            Some(_) if context.exit_counts => FaultKind::Refuted,
            _ => fault.kind,
        };
        Some(Fault { kind, ..fault })
    }
}

fn base_folder<'a>(context: &'a ActionContext) -> &'a Path {
    context.workspace.as_ref().unwrap_or(&context.env.task.definition.folder)
}

impl fmt::Display for CommandRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {:?}", self.run)?;
        if let Some(cwd) = &self.cwd {
            write!(f, " in {cwd}")?;
        }
        request::show_pairs(f, "variables", &self.env)?;
        if let Some(stdin) = &self.stdin {
            write!(f, ", with the standard input {stdin:?}")?;
        }
        Ok(())
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: Exchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let mut fields = vec![("exit", exchange.exit.map(i64::from).into())];
    let bytes = |kind| find(blobs, kind).map_or(&[][..], |blob| &blob.bytes);
    let stdout = str::from_utf8(bytes(EvidenceKind::Output));
    let stderr = str::from_utf8(bytes(EvidenceKind::Stderr));
    fields.push(match stdout {
        Ok(text) => ("stdout", text.into()),
        Err(_) => (LOSSY_TEXT, find_text(blobs, EvidenceKind::Output)?.as_ref().into()),
    });
    fields.extend(stderr.map(|text| ("stderr", text.into())));
    fields.extend(stdout.map(|text| ("json", json::read_output(text))));
    fields.extend(files::result(blobs).map(|files| ("files", files)));
    if stdout.is_err() || stderr.is_err() {
        fields.push((UNDECODABLE, "the command printed bytes that are not valid UTF-8".into()));
    }
    Some(Value::map(fields))
}
