//! How long this process has been waiting for a store's lock, which another process may hold.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

static BEGAN: Mutex<Vec<Instant>> = Mutex::new(Vec::new());

fn began() -> MutexGuard<'static, Vec<Instant>> {
    BEGAN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn during<T>(wait: impl FnOnce() -> T) -> T {
    let now = Instant::now();
    began().push(now);
    let result = wait();
    let mut waits = began();
    if let Some(own) = waits.iter().position(|began| *began == now) {
        waits.swap_remove(own);
    }
    result
}

/// The longest wait that is going on, or zero.
pub fn longest_wait() -> Duration {
    began().iter().map(Instant::elapsed).max().unwrap_or_default()
}
