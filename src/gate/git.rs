//! Asking git about a project.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::Error;
use crate::workspace::run_git;

/// The repository around a folder. Unlike a workspace, it keeps the user's environment and hook
/// settings: `git commit` names its index in a variable, and `hook install` must find the hooks.
#[derive(Clone, Copy)]
pub struct Repo<'a>(pub &'a Path);

impl Repo<'_> {
    pub fn bytes(self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        self.run(Command::new("git").stdin(Stdio::null()), arguments)
    }

    /// Runs a command on another index than the repository's own.
    pub fn on_index(
        self,
        index: &Path,
        arguments: &[&str],
        input: Stdio,
    ) -> Result<Vec<u8>, Error> {
        self.run(Command::new("git").env("GIT_INDEX_FILE", index).stdin(input), arguments)
    }

    fn run(self, command: &mut Command, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        command.args(["--no-optional-locks", "-c", "core.quotepath=off"]).args(arguments);
        run_git(command.current_dir(self.0)).map_err(|cause| {
            Error::Failed(format!("`git {}` failed: {cause}", arguments.join(" ")))
        })
    }

    pub fn text(self, arguments: &[&str]) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim().to_owned())
    }

    /// The output of a command that was given `-z`.
    pub fn paths(self, arguments: &[&str]) -> Result<Vec<PathBuf>, Error> {
        let bytes = self.bytes(arguments)?;
        let names = bytes.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// The remote that a push names, by its own name even if the push gave its address.
    pub fn remote_named(self, given: &str) -> String {
        let addresses =
            self.text(&["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        let mut named =
            addresses.lines().filter_map(|line| line.strip_prefix("remote.")?.split_once(".url "));
        named.find(|(_, address)| *address == given).map_or(given, |(name, _)| name).to_owned()
    }

    pub fn is_ancestor(self, earlier: &str, later: &str) -> bool {
        self.bytes(&["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }
}
