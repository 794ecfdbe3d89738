//! Child processes that die with the runner, even on `kill -9`.
//!
//! A small shell outlives the runner and reads from a pipe that only the runner holds. When the
//! pipe closes, it kills each process group that it was told of. A child can leave its group, so
//! every child also carries a mark in its environment, by which `/proc` gives it away on Linux.

#![allow(unsafe_code)]

use std::io::{self, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::process::{Child, Command};

const MARK: &str = "COUNTERFOIL_PROCESS";

const WATCH: &str = r#"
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

/// Starts programs, and sees to it that none outlives this value or this process.
#[derive(Default)]
pub struct Watchdog {
    shell: Mutex<Option<Shell>>,
    children: AtomicU64,
}

#[derive(Clone)]
struct Shell {
    pipe: Arc<PipeWriter>,
    /// What the marks of all of this watchdog's children begin with.
    family: String,
}

impl Shell {
    fn start() -> io::Result<Self> {
        let family = format!("{:016x}", fastrand::u64(..));
        let (reader, pipe) = io::pipe()?;
        let mut shell = std::process::Command::new("/bin/sh")
            .args(["-c", WATCH, "counterfoil-watchdog", &format!("{MARK}={family}")])
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        std::thread::Builder::new().name("watchdog".into()).spawn(move || shell.wait())?;
        Ok(Self { pipe: Arc::new(pipe), family })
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
        let mark = format!("{}.{}.", shell.family, self.children.fetch_add(1, Ordering::Relaxed));
        let pipe = shell.pipe.as_raw_fd();
        command.env(MARK, &mark).process_group(0);
        // The child reports itself before it runs, so there is no moment at which it is unwatched.
        // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
        unsafe {
            command.pre_exec(move || {
                let mut line = io::Cursor::new([0u8; 24]);
                writeln!(line, "+ {}", libc::getpid())?;
                libc::write(pipe, line.get_ref().as_ptr().cast(), line.position() as usize);
                Ok(())
            });
        }
        let child = command.spawn()?;
        let group = child.id().and_then(|id| i32::try_from(id).ok());
        let group = group.ok_or_else(|| io::Error::other("the program has no process ID"))?;
        Ok(Supervised { child, group, mark, pipe: shell.pipe, released: false })
    }
}

/// A running program. Dropping it kills the program and all that it started.
pub struct Supervised {
    pub child: Child,
    group: i32,
    mark: String,
    pipe: Arc<PipeWriter>,
    released: bool,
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
            kill(-self.group);
            marked_processes(&format!("{MARK}={}", self.mark)).for_each(kill);
        }
        // A watchdog that is gone has nothing to forget.
        let _ = (&*self.pipe).write_all(format!("- {}\n", self.group).as_bytes());
    }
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

/// Whether this process runs as the superuser.
pub fn is_root() -> bool {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// Set in the environment of an agent, and of all that it starts.
pub const AGENT_MARK: &str = "COUNTERFOIL_AGENT";

/// A limit that Linux no longer enforces, and that a process cannot raise again. It outlasts a
/// cleared environment and a double fork.
#[cfg(target_os = "linux")]
const AGENT_LIMIT: libc::rlim_t = 0x7fff_c0f0;

pub fn mark_as_agent(command: &mut Command) {
    command.env(AGENT_MARK, "1");
    // SAFETY: the closure allocates nothing and makes only an async-signal-safe call.
    #[cfg(target_os = "linux")]
    unsafe {
        command.pre_exec(|| {
            let limit = libc::rlimit { rlim_cur: AGENT_LIMIT, rlim_max: AGENT_LIMIT };
            libc::setrlimit(libc::RLIMIT_LOCKS, &raw const limit);
            Ok(())
        });
    }
}

/// Whether an agent of some run started this process, as far as that can be told.
pub fn started_by_agent() -> bool {
    #[cfg(target_os = "linux")]
    {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live value of the right type.
        unsafe { libc::getrlimit(libc::RLIMIT_LOCKS, &raw mut limit) };
        if limit.rlim_max == AGENT_LIMIT {
            return true;
        }
    }
    std::env::var_os(AGENT_MARK).is_some_and(|mark| !mark.is_empty())
}

/// How many files this process may have open. Its limit is first raised to `wanted`, if it can be.
pub fn open_files(wanted: usize) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each pointer is to a live value of the right type.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) != 0 {
            return wanted;
        }
        let raised = libc::rlimit { rlim_cur: limit.rlim_max.min(wanted as libc::rlim_t), ..limit };
        if raised.rlim_cur > limit.rlim_cur
            && libc::setrlimit(libc::RLIMIT_NOFILE, &raw const raised) == 0
        {
            limit = raised;
        }
    }
    limit.rlim_cur.try_into().unwrap_or(usize::MAX)
}
