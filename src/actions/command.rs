//! The `command` action: a program and its arguments, with no shell.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::{Context, Observed, Perform, find, json, redact};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason};
use crate::expr::{Scope, Template, Unclear};
use crate::net::Setback;
use crate::spec::CommandSpec;
use crate::time::spell;
use crate::value::{Value, shorten};

const LONGEST_OUTPUT: usize = 16 << 20;
/// How long output is still read after the program ends, if something it started holds the pipe.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub struct Request {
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

enum Ending {
    Exited(ExitStatus),
    TimedOut,
    TooMuchOutput,
    Lost(std::io::Error),
}

impl Perform for CommandSpec {
    type Request = Request;
    type Clearance = ();

    fn prepare(&self, scope: &Scope) -> Result<Request, Unclear> {
        let fill = |template: &Option<Template>| {
            template.as_ref().map(|text| text.text(scope)).transpose()
        };
        let env = self.env.iter().map(|(name, value)| Ok((name.clone(), value.text(scope)?)));
        Ok(Request {
            run: self.run.iter().map(|argument| argument.text(scope)).collect::<Result<_, _>>()?,
            cwd: fill(&self.cwd)?,
            env: env.collect::<Result<_, _>>()?,
            stdin: fill(&self.stdin)?,
        })
    }

    async fn clear(&self, _: &Request, _: &mut Context<'_>) -> Result<(), Setback> {
        Ok(())
    }

    async fn perform(&self, request: &Request, (): (), context: &mut Context<'_>) -> Observed {
        let mut running = match context.world.watchdog.spawn(request.command(context)) {
            Ok(running) => running,
            Err(cause) => {
                let place =
                    request.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
                let detail = format!("Could not start {}{place}: {cause}", request.program());
                return Fault::new(FaultKind::NotSent, "cannot start", detail).into();
            }
        };
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let talk = converse(&mut running.child, request.stdin.as_deref(), &mut stdout, &mut stderr);
        let ending =
            tokio::time::timeout(context.timeout(), talk).await.unwrap_or(Ending::TimedOut);
        let exit = match &ending {
            Ending::Exited(status) => {
                running.release();
                status.code().or(status.signal().map(|signal| 128 + signal))
            }
            _ => None,
        };
        // Redacted before it is cut short, which could leave half of a secret.
        let said = context.redact(if stderr.is_empty() { &stdout } else { &stderr });
        let fault = request.fault(&ending, exit, &said, context);
        let mut blobs = vec![
            Blob::json(EvidenceKind::Exchange, &Exchange { run: request.run.clone(), exit }),
            Blob::new(EvidenceKind::Output, stdout),
        ];
        blobs.extend((!stderr.is_empty()).then(|| Blob::new(EvidenceKind::Stderr, stderr)));
        Observed { claim: exit.map(|exit| exit == 0), blobs, fault, ..Observed::default() }
    }
}

impl Request {
    fn program(&self) -> &str {
        self.run.first().map_or("", String::as_str)
    }

    fn command(&self, context: &Context) -> Command {
        let task_folder = &context.world.task.definition.folder;
        let mut command = Command::new(self.program());
        command
            .args(self.run.iter().skip(1))
            .current_dir(task_folder.join(Path::new(self.cwd.as_deref().unwrap_or("."))))
            .envs(self.env.iter().cloned())
            .envs(context.idempotency_key.iter().map(|key| ("COUNTERFOIL_IDEMPOTENCY_KEY", key)))
            .stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn fault(
        &self,
        ending: &Ending,
        exit: Option<i32>,
        output: &[u8],
        context: &Context,
    ) -> Option<Fault> {
        let program = self.program();
        let (kind, label, detail) = match (ending, exit) {
            (Ending::TimedOut, _) => {
                let limit = spell(context.timeout());
                (
                    FaultKind::ActionError,
                    "timeout".into(),
                    format!("{program} was stopped at the timeout of {limit}."),
                )
            }
            (Ending::TooMuchOutput, _) => {
                let detail = format!(
                    "{program} was stopped, because its output passed the limit of 16 MiB."
                );
                (FaultKind::Permanent(Reason::Constraint), "too much output".into(), detail)
            }
            (Ending::Lost(cause), _) => {
                (FaultKind::ActionError, "lost".into(), format!("Lost track of {program}: {cause}"))
            }
            (Ending::Exited(_), exit) => {
                let exit =
                    exit.filter(|exit| *exit != 0 && !context.stage.expect.contains(exit))?;
                let output = String::from_utf8_lossy(output);
                let last = output.lines().rfind(|line| !line.trim().is_empty());
                let last = last
                    .map(|line| format!(", saying: {}", shorten(line.trim(), 300)))
                    .unwrap_or_default();
                let kind = match exit {
                    _ if context.exit_counts => FaultKind::Refuted,
                    // A program that was killed may have left a request on its way.
                    128.. => FaultKind::InDoubt,
                    _ => FaultKind::ActionError,
                };
                (
                    kind,
                    format!("exit {exit}"),
                    format!("{program} ended with exit code {exit}{last}"),
                )
            }
        };
        Some(Fault::new(kind, label, detail))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {:?}", self.run)
    }
}

async fn converse(
    child: &mut Child,
    input: Option<&str>,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> Ending {
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A program is free not to read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        Ok(())
    };
    let mut pipes = std::pin::pin!(async {
        tokio::try_join!(feed, drain(out, stdout), drain(err, stderr)).err()
    });
    let ended =
        |status: std::io::Result<ExitStatus>| status.map_or_else(Ending::Lost, Ending::Exited);
    tokio::select! {
        failure = &mut pipes => match failure {
            Some(ending) => ending,
            None => ended(child.wait().await),
        },
        status = child.wait() => tokio::time::timeout(LINGER, pipes).await.ok().flatten().unwrap_or(ended(status)),
    }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, into: &mut Vec<u8>) -> Result<(), Ending> {
    let Some(pipe) = pipe else { return Ok(()) };
    pipe.take(LONGEST_OUTPUT as u64 + 1).read_to_end(into).await.map_err(Ending::Lost)?;
    if into.len() > LONGEST_OUTPUT {
        into.truncate(LONGEST_OUTPUT);
        return Err(Ending::TooMuchOutput);
    }
    Ok(())
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: Exchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let text = |kind| {
        find(blobs, kind).map(|blob| String::from_utf8_lossy(&blob.bytes)).unwrap_or_default()
    };
    let stdout = text(EvidenceKind::Output);
    Some(Value::map([
        ("exit", exchange.exit.map(i64::from).into()),
        ("stdout", (*stdout).into()),
        ("stderr", (*text(EvidenceKind::Stderr)).into()),
        ("json", json::read(&stdout)),
    ]))
}
