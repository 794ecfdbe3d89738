//! The environment and the sandbox of an agent's program, and of the tests that run its code.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::{Assignment, SandboxConfig};
use crate::process::mark_as_agent;
use crate::task::{AgentProgram, Preset};

/// What any program needs in order to run, and which holds no credential.
const PLAIN_ENV: [&str; 10] =
    ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TERM", "TMPDIR", "TZ"];

/// A service's program, its keys, and the settings that say where those keys are to go.
const SERVICES: [(Preset, &[&str], &[&str]); 2] = [
    (
        Preset::Claude,
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
        &["ANTHROPIC_BASE_URL", "CLAUDE_CONFIG_DIR"],
    ),
    (Preset::Codex, &["OPENAI_API_KEY", "CODEX_API_KEY"], &["OPENAI_BASE_URL", "CODEX_HOME"]),
];

const NETWORK_ENV: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
];

/// Where an agent's processes run, and what they get.
pub struct Confinement<'a> {
    /// `None` for the tool loop.
    pub program: Option<&'a AgentProgram>,
    pub assignment: &'a Assignment,
    pub folder: &'a Path,
    pub sandbox: Option<SandboxConfig<'a>>,
}

impl Confinement<'_> {
    /// A command with no arguments yet. It can read `brief`.
    pub(in crate::actions) fn command(
        &self,
        name: &Path,
        brief: Option<&Path>,
    ) -> io::Result<Command> {
        let mut command = match &self.sandbox {
            Some(sandbox) => sandbox.wrap(name, self.folder, brief)?,
            None => Command::new(name),
        };
        let passed = PLAIN_ENV.into_iter().chain(self.program.into_iter().flat_map(passed_names));
        command
            .current_dir(self.folder)
            .env_clear()
            .envs(passed.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(self.sandbox.iter().map(|_| ("TMPDIR", "/tmp")))
            .envs(self.assignment.env.iter().cloned())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        mark_as_agent(&mut command);
        Ok(command)
    }
}

/// A key without its gateway's address would be sent to the provider instead.
fn passed_names(program: &AgentProgram) -> Vec<&str> {
    let mut names: Vec<&str> = program.pass_env.iter().map(String::as_str).collect();
    for (preset, keys, settings) in SERVICES {
        if program.preset == Some(preset) || keys.iter().any(|key| names.contains(key)) {
            names.extend(settings.iter().chain(&NETWORK_ENV));
        }
    }
    names
}
