//! Starting an agent's program.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::oneshot;

use super::{Brief, Confinement, preset};
use crate::actions::subprocess::{ProcessOutput, communicate};
use crate::process::Watchdog;
use crate::task::{AgentProgram, Limits, Preset};

/// Names the file that holds the brief. Only the program of an agent stage has it.
pub const BRIEF_VARIABLE: &str = "COUNTERFOIL_BRIEF";

/// The session that an agent's program starts or resumes.
pub struct AgentSession {
    pub id: Option<String>,
    /// Whether an earlier process began it.
    pub resumed: bool,
}

/// All that is needed to start an agent's program once.
pub struct Launch<'a> {
    pub program: &'a AgentProgram,
    pub confinement: Confinement<'a>,
    pub brief: &'a Brief,
    pub session: &'a AgentSession,
    pub task_folder: &'a Path,
    /// Whether the stage's effect lets it change files.
    pub edits: bool,
    /// The test command that its work must pass, which it may run too.
    pub test_command: Option<String>,
    pub left: Limits,
    pub timeout: Duration,
    pub idempotency_key: Option<String>,
}

impl Launch<'_> {
    /// Nothing that the program started outlives this. `id_sender` gets the ID that it chooses.
    pub async fn run(
        self,
        watchdog: &Watchdog,
        id_sender: oneshot::Sender<String>,
    ) -> io::Result<ProcessOutput> {
        const MAX_BYTES_BEFORE_ID: usize = 64 << 10;
        let scratch = tempfile::tempdir()?;
        let file = scratch.path().join("brief.json");
        std::fs::write(&file, serde_json::to_vec_pretty(self.brief)?)?;
        let running = watchdog.spawn(self.command(&file)?)?;
        let mut id_sender = (self.program.preset == Some(Preset::Codex)).then_some(id_sender);
        let on_stdout = |stdout: &[u8]| {
            let start = &stdout[..stdout.len().min(MAX_BYTES_BEFORE_ID)];
            if id_sender.is_some()
                && let Some(id) = preset::codex_session(&String::from_utf8_lossy(start))
                && let Some(id_sender) = id_sender.take()
            {
                let _ = id_sender.send(id);
            }
        };
        Ok(communicate(running, Some(&self.brief.to_string()), self.timeout, on_stdout).await.0)
    }

    /// A relative path starts at the workspace or, if the program is not there, beside the task.
    fn locate(&self, name: &str) -> io::Result<PathBuf> {
        if !name.contains('/') {
            return Ok(name.into());
        }
        let places = [self.confinement.folder, self.task_folder].map(|folder| folder.join(name));
        let found = places.into_iter().find(|place| place.exists());
        std::path::absolute(found.ok_or_else(|| io::Error::other("there is no such file"))?)
    }

    fn command(&self, brief: &Path) -> io::Result<Command> {
        let (program, assignment) = (self.program, self.confinement.assignment);
        let rest = program
            .preset
            .map_or_else(|| assignment.args.clone(), |it| preset::arguments(it, self));
        let name = self.locate(assignment.run.first().map_or("", String::as_str))?;
        let mut command = self.confinement.command(&name, Some(brief))?;
        command
            .args(assignment.run.iter().skip(1).chain(&rest))
            .env(BRIEF_VARIABLE, brief)
            .envs(self.idempotency_key.iter().map(|key| ("COUNTERFOIL_IDEMPOTENCY_KEY", key)))
            .stdin(Stdio::piped());
        Ok(command)
    }
}
