//! Feeding a program and reading what it prints, within a time and a size.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use crate::engine::{Fault, FaultKind, Reason};
use crate::process::Supervised;
use crate::text::shorten;
use crate::time::format_duration;

const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// How long output is still read after the program ends, if something it started holds the pipe.
const LINGER: Duration = Duration::from_secs(1);

/// What a program printed, and how it ended.
pub struct ProcessOutput {
    ending: ProcessExit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

enum ProcessExit {
    Exited(ExitStatus),
    TimedOut(Duration),
    TooMuchOutput,
    Lost(std::io::Error),
}

/// `on_stdout` gets all of standard output so far, each time that it grows.
pub async fn communicate(
    mut running: Supervised,
    input: Option<&str>,
    timeout: Duration,
    on_stdout: impl FnMut(&[u8]),
) -> (ProcessOutput, Supervised) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let output = exchange(&mut running.child, input, &mut stdout, &mut stderr, on_stdout);
    let ending =
        tokio::time::timeout(timeout, output).await.unwrap_or(ProcessExit::TimedOut(timeout));
    (ProcessOutput { ending, stdout, stderr }, running)
}

impl ProcessOutput {
    /// Feeds a program and reads it to its end. What it leaves running is stopped.
    pub async fn with(running: Supervised, input: &str, timeout: Duration) -> Self {
        communicate(running, Some(input), timeout, |_| {}).await.0
    }

    /// 128 and the signal's number, if a signal ended it. `None` if the runner did.
    pub fn exit(&self) -> Option<i32> {
        let ProcessExit::Exited(status) = &self.ending else { return None };
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    /// What is wrong with any ending but exit 0.
    pub fn fault(&self, program: &str, redact: impl FnOnce(&[u8]) -> Vec<u8>) -> Option<Fault> {
        let (kind, label, what) = match &self.ending {
            ProcessExit::TimedOut(limit) => {
                let what = format!("was stopped at the timeout of {}.", format_duration(*limit));
                (FaultKind::ActionError, "timeout".into(), what)
            }
            ProcessExit::TooMuchOutput => {
                let what = "was stopped, because its output passed the limit of 16 MiB.".to_owned();
                (FaultKind::Permanent(Reason::Constraint), "too much output".into(), what)
            }
            ProcessExit::Lost(cause) => {
                (FaultKind::ActionError, "lost".into(), format!("was lost track of: {cause}"))
            }
            ProcessExit::Exited(_) => {
                let exit = self.exit().filter(|exit| *exit != 0)?;
                // Redacted before it is cut short, which could leave half of a secret.
                let text = redact(if self.stderr.is_empty() { &self.stdout } else { &self.stderr });
                let text = String::from_utf8_lossy(&text);
                let last = text.lines().rfind(|line| !line.trim().is_empty());
                let last = last.map(|line| format!(", saying: {}", shorten(line.trim(), 300)));
                let what = format!("ended with exit code {exit}{}", last.unwrap_or_default());
                let in_doubt = got_no_answer(program, exit);
                let kind = if in_doubt { FaultKind::InDoubt } else { FaultKind::ActionError };
                (kind, format!("exit {exit}"), what)
            }
        };
        Some(Fault::new(kind, label, format!("{program} {what}")))
    }
}

/// Whether an exit code says that the program may have left a request on its way.
fn got_no_answer(program: &str, exit: i32) -> bool {
    match exit {
        // curl: a partial reply, a timeout, no reply, and a failure to send or to receive.
        18 | 28 | 52 | 55 | 56 => true,
        // `timeout` stopped it, a signal killed it, or ssh lost its connection.
        124 | 128.. => true,
        // psql lost its connection.
        2 => Path::new(program).ends_with("psql"),
        _ => false,
    }
}

async fn exchange(
    child: &mut Child,
    input: Option<&str>,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
    on_stdout: impl FnMut(&[u8]),
) -> ProcessExit {
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let (Some(mut stdin), Some(input)) = (stdin, input) {
            // A program is free not to read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        Ok(())
    };
    let mut pipes = std::pin::pin!(async {
        tokio::try_join!(feed, drain(out, stdout, on_stdout), drain(err, stderr, |_| {})).err()
    });
    let ended = |status: std::io::Result<ExitStatus>| {
        status.map_or_else(ProcessExit::Lost, ProcessExit::Exited)
    };
    tokio::select! {
        failure = &mut pipes => match failure {
            Some(ending) => ending,
            None => ended(child.wait().await),
        },
        status = child.wait() => tokio::time::timeout(LINGER, pipes).await.ok().flatten().unwrap_or(ended(status)),
    }
}

async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    into: &mut Vec<u8>,
    mut on_stdout: impl FnMut(&[u8]),
) -> Result<(), ProcessExit> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while pipe.read_buf(into).await.map_err(ProcessExit::Lost)? > 0 {
        if into.len() > MAX_OUTPUT_BYTES {
            into.truncate(MAX_OUTPUT_BYTES);
            return Err(ProcessExit::TooMuchOutput);
        }
        on_stdout(into);
    }
    Ok(())
}
