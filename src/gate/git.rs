//! Asking git about a project.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::Error;

#[derive(Clone, Copy)]
pub struct Git<'a>(pub &'a Path);

impl Git<'_> {
    pub fn bytes(self, arguments: &[&str]) -> Result<Vec<u8>, Error> {
        let output = Command::new("git")
            .args(["--no-optional-locks", "-c", "core.quotepath=off"])
            .args(arguments)
            .current_dir(self.0)
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| Error::Failed(format!("cannot run git: {cause}")))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::Failed(format!("`git {}` failed: {}", arguments.join(" "), said.trim())))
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

    pub fn is_ancestor(self, earlier: &str, later: &str) -> bool {
        self.bytes(&["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }
}
