//! Child processes that die with the runner, even on `kill -9`.
//!
//! A small shell outlives the runner and reads from a pipe that only the runner holds. When the
//! pipe closes, it kills each process group that it was told of. A child can leave its group, so
//! every child also carries a mark in its environment, by which it is found in `/proc` on Linux.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::process::{Child, Command};

use super::group::ProcessGroup;

const MARK: &str = "COUNTERFOIL_PROCESS";

const SCRIPT: &str = r#"
trap '' INT TERM HUP
groups=' '
while read -r change group; do
  case $change in
    +) groups="$groups$group " ;;
    -) case $groups in *" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;; esac ;;
  esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
for file in $(grep -lsaF "$1" /proc/[0-9]*/environ); do
  file=${file#/proc/}
  kill -s KILL "${file%/environ}"
done
"#;

/// Starts programs, and ensures that none outlives this value or this process.
#[derive(Default)]
pub struct Watchdog {
    shell: Mutex<Option<Shell>>,
    children: AtomicU64,
}

#[derive(Clone)]
struct Shell {
    pipe: Arc<PipeWriter>,
    /// What the marks of all of this watchdog's children begin with.
    prefix: String,
}

impl Shell {
    fn start() -> io::Result<Self> {
        let prefix = format!("{:016x}", fastrand::u64(..));
        let (reader, pipe) = io::pipe()?;
        let mut shell = std::process::Command::new("/bin/sh")
            .args(["-c", SCRIPT, "counterfoil-watchdog", &format!("{MARK}={prefix}")])
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        std::thread::Builder::new().name("watchdog".into()).spawn(move || shell.wait())?;
        Ok(Self { pipe: Arc::new(pipe), prefix })
    }
}

impl Watchdog {
    fn shell(&self) -> io::Result<Shell> {
        let mut shell = self.shell.lock().unwrap_or_else(PoisonError::into_inner);
        let running = shell.take().map_or_else(Shell::start, Ok)?;
        Ok(shell.insert(running).clone())
    }

    /// Starts `command` in a process group of its own.
    pub fn spawn(&self, mut command: Command) -> io::Result<Supervised> {
        let shell = self.shell()?;
        let mark = format!("{}.{}.", shell.prefix, self.children.fetch_add(1, Ordering::Relaxed));
        let first_group = ProcessGroup::for_child(command.env(MARK, &mark), &shell.pipe)?;
        let child = command.spawn()?;
        let id = child.id().and_then(|id| i32::try_from(id).ok());
        let group = id.ok_or_else(|| io::Error::other("the program has no process ID"))?;
        first_group.adopt(group);
        Ok(Supervised { child, group, mark, pipe: shell.pipe, released: false, first_group })
    }
}

/// A running program. Dropping it kills the program and all that it started.
pub struct Supervised {
    pub child: Child,
    group: i32,
    mark: String,
    pipe: Arc<PipeWriter>,
    released: bool,
    /// The group that it started in, which it may have left for `group`.
    first_group: ProcessGroup,
}

impl Supervised {
    /// Lets what a finished program left in the background live until the watchdog ends.
    pub fn release(mut self) {
        self.released = true;
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        if !self.released {
            self.first_group.group().into_iter().chain([self.group]).for_each(|group| kill(-group));
            marked_processes(&format!("{MARK}={}", self.mark)).for_each(kill);
        }
        notify(&self.pipe, '-', self.group);
    }
}

/// Adds a group to the shell's list, or takes it off. A shell that is gone needs neither.
pub(super) fn notify(mut pipe: &PipeWriter, change: char, group: i32) {
    let _ = pipe.write_all(format!("{change} {group}\n").as_bytes());
}

fn kill(target: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(target, libc::SIGKILL) };
}

fn marked_processes(mark: &str) -> impl Iterator<Item = i32> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let environment = std::fs::read(entry.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|pair| pair == mark.as_bytes()).then_some(id)
    })
}
