//! This process and its children, as the system sees them. The only unsafe code is here.

#![allow(unsafe_code)]

mod group;
mod watchdog;

use tokio::process::Command;

pub use self::watchdog::{Supervised, Watchdog};

/// Whether this process runs as the superuser.
pub fn is_root() -> bool {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// Whether this process was started to outlive its terminal.
pub fn ignores_hang_up() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current);
        current.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether a write to standard error would wait for a reader.
pub fn stderr_is_full() -> bool {
    let mut stderr = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one live value of the right type.
    unsafe { libc::poll(&raw mut stderr, 1, 0) == 0 }
}

/// Ends the process without flushing anything, since that could block.
pub fn exit_at_once(code: i32) -> ! {
    // SAFETY: `_exit` takes any code, and runs nothing of this program.
    unsafe { libc::_exit(code) }
}

/// Set in the environment of an agent, and of all that it starts.
const AGENT_MARK: &str = "COUNTERFOIL_AGENT";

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
