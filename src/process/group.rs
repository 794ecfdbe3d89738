//! The process group that a child starts in. The watchdog knows of it before the program runs,
//! so there is no moment at which the child is unwatched.

pub use system::ProcessGroup;

/// Forking the runner costs more than a short command does, and a child that is started without a
/// fork cannot report itself. So its group is made first, by a process that ends at once.
#[cfg(target_os = "linux")]
mod system {
    use std::io::{self, PipeWriter};
    use std::ptr::null_mut;
    use std::sync::Arc;

    use tokio::process::Command;

    use crate::process::watchdog::notify;

    /// Enough for a signal's handler.
    const STACK_WORDS: usize = 4096;

    /// A process group that is made before the child that will join it.
    pub struct ProcessGroup {
        /// Not waited for until this is dropped, which keeps its group alive.
        leader: i32,
        pipe: Arc<PipeWriter>,
    }

    impl ProcessGroup {
        pub fn for_child(command: &mut Command, pipe: &Arc<PipeWriter>) -> io::Result<Self> {
            extern "C" fn create_group(_: *mut libc::c_void) -> libc::c_int {
                // SAFETY: `setpgid` takes no pointers.
                unsafe { libc::setpgid(0, 0) }
            }
            let mut stack = Box::<[u128]>::new_uninit_slice(STACK_WORDS);
            let (top, shared) = (stack.as_mut_ptr_range().end, libc::CLONE_VM | libc::CLONE_FILES);
            let flags = shared | libc::CLONE_VFORK | libc::SIGCHLD;
            // SAFETY: this thread, and so the stack, waits until the leader has ended, and the
            // leader makes one system call.
            let leader = unsafe { libc::clone(create_group, top.cast(), flags, null_mut()) };
            if leader < 0 {
                return Err(io::Error::last_os_error());
            }
            notify(pipe, '+', leader);
            command.process_group(leader);
            Ok(Self { leader, pipe: pipe.clone() })
        }

        /// The child may yet make a group of its own, as `timeout` does.
        pub fn adopt(&self, child: i32) {
            notify(&self.pipe, '+', child);
        }

        /// `None` if the child leads it.
        pub fn group(&self) -> Option<i32> {
            Some(self.leader)
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            notify(&self.pipe, '-', self.leader);
            // SAFETY: the status may be null.
            unsafe { libc::waitpid(self.leader, null_mut(), 0) };
        }
    }
}

/// The child leads its group, and reports it between the fork and the program.
#[cfg(not(target_os = "linux"))]
mod system {
    use std::io::{self, PipeWriter, Write};
    use std::os::fd::AsRawFd;
    use std::sync::Arc;

    use tokio::process::Command;

    pub struct ProcessGroup;

    impl ProcessGroup {
        pub fn for_child(command: &mut Command, pipe: &Arc<PipeWriter>) -> io::Result<Self> {
            let pipe = pipe.as_raw_fd();
            // SAFETY: the closure allocates nothing and makes only async-signal-safe calls.
            unsafe {
                command.process_group(0).pre_exec(move || {
                    let mut line = io::Cursor::new([0u8; 24]);
                    writeln!(line, "+ {}", libc::getpid())?;
                    libc::write(pipe, line.get_ref().as_ptr().cast(), line.position() as usize);
                    Ok(())
                });
            }
            Ok(Self)
        }

        pub fn adopt(&self, _child: i32) {}

        pub fn group(&self) -> Option<i32> {
            None
        }
    }
}
