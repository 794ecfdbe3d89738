//! Running a command for a receipt.

use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Project;
use super::command_id::identify;
use super::hidden_failure::with_pipefail;
use super::journal::GateJournal;
use super::receipt::Receipt;
use super::tree_hash::TreeHash;
use crate::credentials::Mask;
use crate::error::Error;
use crate::store::RunId;
use crate::time::Timestamp;
use crate::value::Value;

/// How much of the end of each stream is kept.
const MAX_KEPT_BYTES: usize = 16 << 20;
/// A pipe holds at most this many reads when its writer ends. More is from what it left running.
const MAX_READS_AFTER_EXIT: usize = 20;
const QUIET_PERIOD: Duration = Duration::from_millis(100);

/// Whether the command's output is also shown as it arrives.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputMode {
    PassThrough,
    Capture,
}

/// A saved receipt, with the command's output.
#[derive(Serialize)]
pub struct ExecResult {
    pub id: RunId,
    #[serde(flatten)]
    pub receipt: Receipt,
    pub stdout: String,
    pub stderr: String,
}

/// The inner error is that the command could not be started, which leaves no receipt.
pub async fn exec(
    project: &Project,
    arguments: &[String],
    output: OutputMode,
) -> Result<io::Result<ExecResult>, Error> {
    let arguments = match arguments {
        [line] if line.contains(char::is_whitespace) && !Path::new(line).is_file() => {
            ["sh", "-c", line].map(String::from).into()
        }
        words => words.to_vec(),
    };
    let strict = with_pipefail(&arguments);
    let (program, rest) = strict
        .as_ref()
        .unwrap_or(&arguments)
        .split_first()
        .ok_or_else(|| Error::usage("there is no command"))?;
    let journal = GateJournal::open(project)?;
    let (before, began) = (TreeHash::read(project)?, Timestamp::now());

    let signals = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
    let mut command = Command::new(program);
    let mut child = match command.args(rest).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
        Ok(child) => child,
        Err(cause) => return Ok(Err(cause)),
    };
    let (shown, ended) = (output == OutputMode::PassThrough, CancellationToken::new());
    let (stdout, stderr, status) = tokio::join!(
        copy_stream(child.stdout.take(), shown.then(tokio::io::stdout), &ended),
        copy_stream(child.stderr.take(), shown.then(tokio::io::stderr), &ended),
        wait(&mut child, signals, &ended),
    );

    let (status, ended) = (status?, Timestamp::now());
    let (after, mask) = (TreeHash::read(project)?, Mask::new());
    let changed = before.differences(&after).into_iter().take(5);
    let receipt = Receipt {
        command: identify(&arguments),
        arguments: arguments.iter().map(|word| mask.apply(word.as_bytes())).collect(),
        folder: project.inside(&project.folder).unwrap_or_default().display().to_string(),
        exit: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()),
        pipefail: strict.is_some(),
        tree_before: before.hash(),
        tree: after.hash(),
        changed: changed.map(|path| path.display().to_string()).collect(),
        began,
        ended,
    };
    let (stdout, stderr) = (mask.apply(&stdout), mask.apply(&stderr));
    let printed =
        Value::map([("stdout", stdout.as_str().into()), ("stderr", stderr.as_str().into())]);
    let (id, _) = journal.save(&receipt, printed).await?;
    Ok(Ok(ExecResult { id, receipt, stdout, stderr }))
}

/// Waits for the command, and forwards signals to it, so that it decides how both end.
async fn wait(
    child: &mut Child,
    [mut interrupt, mut terminate]: [Signal; 2],
    ended: &CancellationToken,
) -> io::Result<ExitStatus> {
    let _cancel_on_return = ended.drop_guard_ref();
    // A terminal sends Ctrl-C to the command itself.
    let at_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    loop {
        let name = tokio::select! {
            status = child.wait() => return status,
            _ = interrupt.recv(), if !at_terminal => "INT",
            _ = terminate.recv() => "TERM",
        };
        if let Some(id) = child.id() {
            Command::new("/bin/sh").args(["-c", &format!("kill -s {name} {id}")]).status().await?;
        }
    }
}

/// Copies a stream as it arrives, and returns its last bytes. It stops if `to` is closed.
async fn copy_stream(
    from: Option<impl AsyncRead + Unpin>,
    mut to: Option<impl AsyncWrite + Unpin>,
    ended: &CancellationToken,
) -> Vec<u8> {
    let (mut kept, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    let mut reads_left = MAX_READS_AFTER_EXIT;
    let Some(mut from) = from else { return kept };
    while reads_left > 0 {
        reads_left -= usize::from(ended.is_cancelled());
        let silence = async {
            ended.cancelled().await;
            tokio::time::sleep(QUIET_PERIOD).await;
        };
        let count = tokio::select! {
            biased;
            count = from.read(&mut buffer) => count.unwrap_or(0),
            () = silence => 0,
        };
        kept.extend_from_slice(&buffer[..count]);
        if kept.len() > 2 * MAX_KEPT_BYTES {
            kept.drain(..MAX_KEPT_BYTES);
        }
        let is_read = match &mut to {
            Some(to) => to.write_all(&buffer[..count]).await.and(to.flush().await).is_ok(),
            None => true,
        };
        if count == 0 || !is_read {
            break;
        }
    }
    kept.split_off(kept.len().saturating_sub(MAX_KEPT_BYTES))
}
