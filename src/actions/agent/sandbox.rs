//! An agent's program inside bubblewrap: all read-only but its workspace, and the store hidden.

use std::io;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::engine::agent::AgentWorkspace;
use crate::task::{Preset, Protection, Sandbox, Task};
use crate::workspace::Baseline;

/// bubblewrap takes 9,000 arguments. A change to any further file is still found afterwards.
const MAX_MOUNTS: usize = 2500;

/// The arguments that every sandbox starts from.
const ISOLATION: &str = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-ipc \
                         --new-session --die-with-parent --cap-drop ALL --tmpfs /tmp";

/// The paths that decide what an agent's sandbox shows, protects and hides.
pub struct SandboxConfig<'a> {
    sandbox: &'a Sandbox,
    preset: Option<Preset>,
    /// What the task's own paths start from.
    task_folder: &'a Path,
    store: &'a Path,
    /// The top of the files that it may change.
    top: &'a Path,
    git_dir: Option<&'a Path>,
    protection: &'a Protection,
    baseline: &'a Baseline,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    None,
}

/// Whether this machine lets bubblewrap work.
pub fn try_sandbox() -> Result<(), String> {
    let output = Command::new("bwrap").args(ISOLATION.split(' ')).arg("true").as_std_mut().output();
    match output.map_err(|cause| cause.to_string())? {
        output if output.status.success() => Ok(()),
        output => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
    }
}

impl<'a> SandboxConfig<'a> {
    /// `None` if the workspace's agent has no sandbox.
    pub fn new(
        task: &'a Task,
        workspace: &'a AgentWorkspace,
        store: &'a Path,
        baseline: &'a Baseline,
    ) -> Option<Self> {
        let (program, history) =
            (task.stages[workspace.stage].agent_program()?, workspace.history.as_ref());
        Some(Self {
            sandbox: program.sandbox.as_ref()?,
            preset: program.preset,
            task_folder: &task.definition.folder,
            top: history.filter(|it| it.own).map_or(&workspace.folder, |it| &it.top),
            git_dir: history.map(|it| &*it.git_dir),
            protection: &task.constraints.protect,
            store,
            baseline,
        })
    }

    pub(super) fn wrap(
        &self,
        program: &Path,
        folder: &Path,
        brief: Option<&Path>,
    ) -> io::Result<Command> {
        let mut mounts = vec![
            (self.task_folder.canonicalize()?, Access::Read),
            (self.top.to_owned(), Access::Write),
        ];
        if let Some(brief) = brief {
            mounts.push((brief.to_owned(), Access::Read));
            mounts.extend(self.preset.map(own_folder).transpose()?.into_iter().flatten());
        }
        for path in &self.sandbox.writable {
            let named = |cause| io::Error::other(format!("the writable path {path}: {cause}"));
            mounts.push((self.resolve(path).map_err(named)?, Access::Write));
        }
        // Hooks and settings there would run outside the sandbox.
        let git = self.git_dir.map(Path::to_owned).into_iter().chain([self.top.join(".git")]);
        let git = git.filter(|it| it.exists() && !is_private(it, self.store));
        mounts.extend(git.map(|path| (path, Access::Read)));
        mounts.extend(self.protected(folder).take(MAX_MOUNTS).map(|path| (path, Access::Read)));
        let hidden = self.sandbox.hide.iter().filter_map(|path| self.resolve(path).ok());
        mounts.extend(hidden.chain([self.store.to_owned()]).map(|path| (path, Access::None)));
        // A later mount covers an earlier one, so the deeper come later.
        mounts.sort_by_key(|(path, _)| path.components().count());

        let mut command = Command::new("bwrap");
        command.args(ISOLATION.split(' ')).args((!self.sandbox.network).then_some("--unshare-net"));
        // Sockets there lead to the session bus, a container engine and the like.
        command.args(["--tmpfs", "/run"]);
        command.args(["--ro-bind-try", "/run/systemd/resolve", "/run/systemd/resolve"]);
        for (path, access) in &mounts {
            match access {
                Access::Read => command.arg("--ro-bind").args([path, path]),
                Access::Write => command.arg("--bind").args([path, path]),
                Access::None if path.is_dir() => command.arg("--tmpfs").arg(path),
                Access::None => command.args(["--ro-bind", "/dev/null"]).arg(path),
            };
        }
        command.arg("--chdir").arg(folder).arg("--").arg(program);
        Ok(command)
    }

    /// Whole folders where nothing new may be made, and otherwise each file.
    fn protected(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let is_closed = |root: &PathBuf| self.protection.closed.cover_all_of(root);
        let closed: Vec<PathBuf> = self.protection.roots().filter(is_closed).collect();
        let files =
            self.baseline.files().filter(|file| !closed.iter().any(|root| file.starts_with(root)));
        let paths: Vec<PathBuf> =
            closed.iter().map(PathBuf::as_path).chain(files).map(|it| folder.join(it)).collect();
        paths.into_iter().filter_map(|path| path.canonicalize().ok())
    }

    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let in_home =
            path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        in_home.unwrap_or_else(|| self.task_folder.join(path)).canonicalize()
    }
}

/// Where a preset keeps its sessions. What would start programs in a later session stays read-only.
fn own_folder(preset: Preset) -> io::Result<Vec<(PathBuf, Access)>> {
    let (variable, usual, settings): (_, _, &[&str]) = match preset {
        Preset::Claude => {
            ("CLAUDE_CONFIG_DIR", ".claude", &["settings.json", "hooks", "plugins", "skills"])
        }
        Preset::Codex => ("CODEX_HOME", ".codex", &["config.toml", "hooks.json", "rules"]),
    };
    let in_home = || Some(std::env::home_dir()?.join(usual));
    let Some(folder) = std::env::var_os(variable).map(PathBuf::from).or_else(in_home) else {
        return Ok(Vec::new());
    };
    std::fs::create_dir_all(&folder)?;
    let folder = folder.canonicalize()?;
    let settings = settings.iter().filter_map(|name| folder.join(name).canonicalize().ok());
    Ok(settings.map(|path| (path, Access::Read)).chain([(folder.clone(), Access::Write)]).collect())
}

/// Whether it is the runner's own repository, for a workspace that has none.
fn is_private(git: &Path, store: &Path) -> bool {
    git.starts_with(store) && git.is_dir()
}
