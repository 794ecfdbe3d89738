//! A process that is held up by the store's lock, or by a standard error that nobody reads.
//!
//! Either blocks the threads that would stop it, so these have threads of their own. To end the
//! process there is as safe as a crash.

use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use super::exit::Exit;
use super::signals::Signals;
use crate::process::{exit_at_once, stderr_is_full};
use crate::store::longest_wait;

const TICK: Duration = Duration::from_millis(200);
/// A wait for the lock that no ordinary commit explains.
const LONG_WAIT: Duration = Duration::from_secs(3);
/// How long a second signal gives a process that is not known to be held up.
const GRACE: Duration = Duration::from_secs(20);

/// On the wall clock, which goes on while the machine sleeps.
static DEADLINE: OnceLock<SystemTime> = OnceLock::new();

/// Says when the process waits for the store, and ends it if its deadline passes meanwhile.
pub fn announce_waits() {
    let watch = || {
        let mut was_waiting = false;
        loop {
            thread::sleep(TICK);
            let is_waiting = longest_wait() >= LONG_WAIT;
            if is_waiting && !was_waiting {
                tracing::warn!(
                    "waiting for another process to release the store; if one is suspended, continue it or end it"
                );
            }
            if is_waiting && DEADLINE.get().is_some_and(|deadline| SystemTime::now() > *deadline) {
                tracing::warn!("stopped at the deadline, while waiting for the store");
                exit_at_once(Exit::StoppedEarly as i32);
            }
            was_waiting = is_waiting;
        }
    };
    // Without the thread, a wait is only silent.
    let _ = thread::Builder::new().name("waits".into()).spawn(watch);
}

pub fn set_deadline(after: Duration) {
    if let Some(deadline) = SystemTime::now().checked_add(after) {
        DEADLINE.get_or_init(|| deadline);
    }
}

/// Makes sure that a second signal ends the process.
pub fn end_at_second_signal() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = {
        let _inside = runtime.enter();
        Signals::catch()?
    };
    let watch = move || {
        let exit = runtime.block_on(async { (signals.recv().await, signals.recv().await).0 });
        let signalled = Instant::now();
        thread::sleep(TICK);
        while !stderr_is_full() && longest_wait() < 3 * TICK && signalled.elapsed() < GRACE {
            thread::sleep(TICK);
        }
        exit_at_once(exit as i32)
    };
    thread::Builder::new().name("signals".into()).spawn(watch).map(drop)
}
