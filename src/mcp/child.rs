//! Running this program again, on an agent's behalf.

use std::io;
use std::process::Stdio;

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value as Json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::gate::Project;
use crate::process::{Watchdog, mark_as_agent};
use crate::store::DEFAULT_STORE;

/// Runs `counterfoil` commands as child processes that are marked as an agent's.
pub struct Children {
    project: Project,
    watchdog: Watchdog,
}

/// A child's exit status and output.
pub struct ChildOutput {
    succeeded: bool,
    /// Its standard output, if that is a JSON object.
    pub json: Option<Json>,
    stdout: String,
    stderr: String,
}

impl Children {
    pub fn new(project: &Project) -> Self {
        Self { project: project.clone(), watchdog: Watchdog::default() }
    }

    pub async fn run(&self, arguments: &[String], input: &str) -> Result<ChildOutput, String> {
        let output = self.spawn_and_wait(arguments, input).await;
        output.map_err(|cause| format!("cannot run counterfoil: {cause}"))
    }

    /// A call that the client gives up on is killed, with all that it started.
    pub async fn run_until(
        &self,
        arguments: &[String],
        cancel: &CancellationToken,
    ) -> Result<ChildOutput, String> {
        cancel.run_until_cancelled(self.run(arguments, "")).await.ok_or("the call was cancelled")?
    }

    async fn spawn_and_wait(&self, arguments: &[String], input: &str) -> io::Result<ChildOutput> {
        let mut command = Command::new(std::env::current_exe()?);
        // Naming the usual store would switch off the guard on a task's last store.
        if self.project.store != self.project.root.join(DEFAULT_STORE) {
            command.arg("--store").arg(&self.project.store);
        }
        command.args(arguments).env_remove("COUNTERFOIL_STORE");
        command.current_dir(&self.project.root);
        mark_as_agent(&mut command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = self.watchdog.spawn(command)?;
        let child = &mut running.child;
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(input.as_bytes()).await?;
        }
        let (stdout, stderr, status) =
            tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()), child.wait())?;
        // A server that a command has started keeps running until the session ends.
        running.release();
        let json = serde_json::from_str(&stdout).ok().filter(Json::is_object);
        Ok(ChildOutput { succeeded: status.success(), json, stdout, stderr })
    }
}

impl ChildOutput {
    pub fn success(self) -> Result<(), String> {
        if self.succeeded { Ok(()) } else { Err(self.stderr) }
    }

    pub fn answer(self) -> CallToolResult {
        let text = |text: &str| (!text.trim().is_empty()).then(|| ContentBlock::text(text.trim()));
        let mut result = match self.json {
            Some(json) => CallToolResult::structured(json),
            None => CallToolResult::success(text(&self.stdout).into_iter().collect()),
        };
        result.content.extend(text(&self.stderr));
        result.is_error = Some(!self.succeeded);
        result
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(mut stream) = stream {
        stream.read_to_end(&mut bytes).await?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
