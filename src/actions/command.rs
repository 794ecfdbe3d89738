//! The `command` action: a program and its arguments, with no shell.

use std::fmt;
use std::path::Path;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::subprocess::{ProcessOutput, communicate};
use super::{ActionContext, ActionOutcome, Perform, find, find_text, json, redact, request};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind};
use crate::expr::{EvalError, LOSSY_TEXT, Scope, Template, UNDECODABLE};
use crate::net::AdmitError;
use crate::task::CommandSpec;
use crate::value::Value;

#[derive(Serialize)]
pub struct CommandRequest {
    run: Vec<String>,
    cwd: Option<String>,
    #[serde(serialize_with = "redact::credentials")]
    env: Vec<(String, String)>,
    stdin: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    run: Vec<String>,
    /// 128 and the signal's number, if a signal ended it. `None` if the runner did.
    exit: Option<i32>,
}

impl Perform for CommandSpec {
    type Request = CommandRequest;
    type Admission = ();

    fn prepare(&self, scope: &Scope) -> Result<CommandRequest, EvalError> {
        let fill = |template: &Option<Template>| {
            template.as_ref().map(|text| text.text(scope)).transpose()
        };
        let env = self.env.iter().map(|(name, value)| Ok((name.clone(), value.text(scope)?)));
        Ok(CommandRequest {
            run: self.run.iter().map(|argument| argument.text(scope)).collect::<Result<_, _>>()?,
            cwd: fill(&self.cwd)?,
            env: env.collect::<Result<_, _>>()?,
            stdin: fill(&self.stdin)?,
        })
    }

    async fn admit(&self, _: &CommandRequest, _: &mut ActionContext<'_>) -> Result<(), AdmitError> {
        Ok(())
    }

    async fn perform(
        &self,
        request: &CommandRequest,
        (): (),
        context: &mut ActionContext<'_>,
    ) -> ActionOutcome {
        let running = match context.env.watchdog.spawn(request.command(context)) {
            Ok(running) => running,
            Err(cause) => {
                let place =
                    request.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
                let detail = format!("Could not start {}{place}: {cause}", request.program());
                return Fault::new(FaultKind::NotSent, "cannot start", detail).into();
            }
        };
        let (output, running) =
            communicate(running, request.stdin.as_deref(), context.timeout(), |_| {}).await;
        let (exit, fault) = (output.exit(), request.fault(&output, context));
        if exit.is_some() {
            running.release();
        }
        let ProcessOutput { stdout, stderr, .. } = output;
        let mut blobs = vec![
            Blob::json(EvidenceKind::Exchange, &Exchange { run: request.run.clone(), exit }),
            Blob::new(EvidenceKind::Output, stdout),
        ];
        blobs.extend((!stderr.is_empty()).then(|| Blob::new(EvidenceKind::Stderr, stderr)));
        ActionOutcome {
            claim: exit.map(|exit| exit == 0),
            blobs,
            fault,
            ..ActionOutcome::default()
        }
    }
}

impl CommandRequest {
    fn program(&self) -> &str {
        self.run.first().map_or("", String::as_str)
    }

    fn command(&self, context: &ActionContext) -> Command {
        let folder = context.workspace.as_ref().unwrap_or(&context.env.task.definition.folder);
        let mut command = Command::new(self.program());
        command
            .args(self.run.iter().skip(1))
            .current_dir(folder.join(Path::new(self.cwd.as_deref().unwrap_or("."))))
            .envs(self.env.iter().cloned())
            .envs(context.idempotency_key.iter().map(|key| ("COUNTERFOIL_IDEMPOTENCY_KEY", key)))
            .stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if context.follows_agent() {
            crate::process::mark_as_agent(&mut command);
        }
        command
    }

    fn fault(&self, output: &ProcessOutput, context: &ActionContext) -> Option<Fault> {
        let fault = output.fault(self.program(), |said| context.redact(said).into_owned())?;
        let kind = match output.exit() {
            Some(exit) if context.stage.expect.contains(&exit) => return None,
            Some(_) if context.exit_counts => FaultKind::Refuted,
            _ => fault.kind,
        };
        Some(Fault { kind, ..fault })
    }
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

impl request::FilledRequest for CommandRequest {
    fn whole(&self) -> serde_json::Value {
        request::with_values(self, "env", &self.env)
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: Exchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let mut fields = vec![("exit", exchange.exit.map(i64::from).into())];
    let bytes = |kind| find(blobs, kind).map_or(&[][..], |blob| &blob.bytes);
    let stdout = str::from_utf8(bytes(EvidenceKind::Output));
    let stderr = str::from_utf8(bytes(EvidenceKind::Stderr));
    match stdout {
        Ok(text) => fields.push(("stdout", text.into())),
        Err(_) => {
            fields.push((LOSSY_TEXT, find_text(blobs, EvidenceKind::Output)?.as_ref().into()))
        }
    }
    fields.extend(stderr.map(|text| ("stderr", text.into())));
    fields.extend(stdout.map(|text| ("json", json::read(text))));
    if stdout.is_err() || stderr.is_err() {
        fields.push((UNDECODABLE, "the command printed bytes that are not valid UTF-8".into()));
    }
    Some(Value::map(fields))
}
