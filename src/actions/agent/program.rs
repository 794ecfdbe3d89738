//! Starting an agent's program, with only the environment that the task allows.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::oneshot;

use super::{Assignment, Brief, SandboxConfig, preset};
use crate::actions::subprocess::{ProcessOutput, communicate};
use crate::process::{Watchdog, mark_as_agent};
use crate::task::{Limits, Preset, Program};

/// What any program needs in order to run, and which opens no door.
const PLAIN_ENV: [&str; 10] =
    ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ"];

pub struct AgentSession {
    pub id: Option<String>,
    /// Whether an earlier process began it.
    pub resumed: bool,
}

pub struct Launch<'a> {
    pub program: &'a Program,
    pub assignment: &'a Assignment,
    pub brief: &'a Brief,
    pub session: &'a AgentSession,
    pub folder: &'a Path,
    pub task_folder: &'a Path,
    /// Whether the stage's effect lets it change files.
    pub edits: bool,
    pub sandbox_config: Option<SandboxConfig<'a>>,
    pub left: Limits,
    pub timeout: Duration,
    pub idempotency_key: Option<String>,
}

impl Launch<'_> {
    /// Nothing that the program started outlives this. `named` gets an ID that it chooses itself.
    pub async fn run(
        self,
        watchdog: &Watchdog,
        named: oneshot::Sender<String>,
    ) -> io::Result<ProcessOutput> {
        const ID_COMES_WITHIN: usize = 64 << 10;
        let scratch = tempfile::tempdir()?;
        let file = scratch.path().join("brief.json");
        std::fs::write(&file, serde_json::to_vec_pretty(self.brief)?)?;
        let running = watchdog.spawn(self.command(&file)?)?;
        let mut named = Some(named).filter(|_| self.program.preset == Some(Preset::Codex));
        let heard = |stdout: &[u8]| {
            let start = &stdout[..stdout.len().min(ID_COMES_WITHIN)];
            let id =
                named.as_ref().and_then(|_| preset::codex_session(&String::from_utf8_lossy(start)));
            if let Some((id, named)) = id.and_then(|id| Some((id, named.take()?))) {
                let _ = named.send(id);
            }
        };
        Ok(communicate(running, Some(&self.brief.to_string()), self.timeout, heard).await.0)
    }

    /// A relative path starts at the workspace or, if the program is not there, beside the task.
    fn locate(&self, name: &str) -> io::Result<PathBuf> {
        if !name.contains('/') {
            return Ok(name.into());
        }
        let places = [self.folder, self.task_folder].map(|folder| folder.join(name));
        let found = places.into_iter().find(|place| place.exists());
        std::path::absolute(found.ok_or_else(|| io::Error::other("there is no such file"))?)
    }

    fn command(&self, brief: &Path) -> io::Result<Command> {
        let (program, Assignment { run, args, env, .. }) = (self.program, self.assignment);
        let rest = program.preset.map_or_else(|| args.clone(), |it| preset::arguments(it, self));
        let name = self.locate(run.first().map_or("", String::as_str))?;
        let mut command = match &self.sandbox_config {
            Some(sandbox_config) => sandbox_config.around(&name, self.folder, brief)?,
            None => Command::new(name),
        };
        let passed = PLAIN_ENV.into_iter().chain(program.pass_env.iter().map(String::as_str));
        command
            .args(run.iter().skip(1).chain(&rest))
            .current_dir(self.folder)
            .env_clear()
            .envs(passed.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(self.sandbox_config.iter().map(|_| ("TMPDIR", "/tmp")))
            .envs(env.iter().cloned())
            .env("COUNTERFOIL_BRIEF", brief)
            .envs(self.idempotency_key.iter().map(|key| ("COUNTERFOIL_IDEMPOTENCY_KEY", key)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        mark_as_agent(&mut command);
        Ok(command)
    }
}
