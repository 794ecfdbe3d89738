//! A process that a test started, and how it ended.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::wait_until;

/// A process, which is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.stdin(Stdio::piped()).spawn().unwrap(), stdout, stderr }
    }

    pub fn feed(mut self, input: &str) -> Self {
        self.child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        self
    }

    /// Standard output so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stdout.path()).unwrap()).into_owned()
    }

    /// Standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stderr.path()).unwrap()).into_owned()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for a condition that must come true while the process runs.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || self.has_ended() || condition());
        assert!(!self.has_ended() || condition(), "it ended before {what}:\n{}", self.log());
    }

    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) {
        let log = self.stderr.path().to_owned();
        self.wait_until(&format!("the log says {text:?}"), || {
            String::from_utf8_lossy(&fs::read(&log).unwrap()).contains(text)
        });
    }

    /// The IDs of the processes that it started, and of those that they started.
    pub fn descendants(&self) -> Vec<u32> {
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        let ids = names.filter_map(|name| name.to_str()?.parse().ok());
        let ancestors = |id| std::iter::successors(parent_of(id), |id| parent_of(*id));
        ids.filter(|id| ancestors(*id).any(|ancestor| ancestor == self.child.id())).collect()
    }

    /// Sends a signal such as `INT`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("/bin/sh").args(["-c", &script]).status().unwrap().success());
    }

    /// `kill -9`, which must find the process still running.
    #[track_caller]
    pub fn kill(mut self) -> Ended {
        self.child.kill().unwrap();
        let ended = self.wait();
        assert_eq!(ended.code, None, "it ended before the kill:\n{}", ended.stderr);
        ended
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        drop(self.child.stdin.take());
        wait_until("the process ends", || self.has_ended());
        let bytes = fs::read(self.stdout.path()).unwrap();
        let stdout = String::from_utf8_lossy(&bytes).into_owned();
        Ended { code: self.child.wait().unwrap().code(), stdout, stderr: self.log(), bytes }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the process had logged:\n{}", self.log());
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn is_alive(id: u32) -> bool {
    parent_of(id).is_some()
}

/// `None` if the process has ended, even if nothing has waited for it.
fn parent_of(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| *state != "Z").and(fields.next())?.parse().ok()
}

pub struct Ended {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Standard output, undecoded.
    pub bytes: Vec<u8>,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output has this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    /// Asserts that standard error has this text.
    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}", self.stdout))
    }
}
