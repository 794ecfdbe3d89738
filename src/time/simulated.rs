//! The wall clock of a simulation: tokio's paused clock, plus any simulated jumps.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use super::Timestamp;

const START: Timestamp = Timestamp(1_800_000_000_000);
const MAX_READINGS_AT_ONE_INSTANT: u32 = 20_000;

thread_local! {
    /// A moment on the monotonic clock, and what the wall clock showed then.
    static ANCHOR: Cell<Option<(Instant, Timestamp)>> = const { Cell::new(None) };
    /// The latest reading of the wall clock, and how many in a row have shown it.
    static READINGS: Cell<(Timestamp, u32)> = const { Cell::new((START, 0)) };
}

/// The thread is in a simulation for as long as this lives.
pub struct Running(());

impl Drop for Running {
    fn drop(&mut self) {
        ANCHOR.set(None);
    }
}

pub fn start() -> Running {
    ANCHOR.set(Some((Instant::now(), START)));
    READINGS.set((START, 0));
    Running(())
}

/// `None` outside a simulation.
pub fn now() -> Option<Timestamp> {
    let now = ANCHOR.get().map(|(steady, wall)| wall.plus(steady.elapsed()))?;
    // Paused time moves only in a wait, so no timeout would end a loop that has none.
    let (latest, readings) = READINGS.get();
    let readings = if latest == now { readings + 1 } else { 0 };
    READINGS.set((now, readings));
    assert!(readings != MAX_READINGS_AT_ONE_INSTANT, "the runner spins");
    Some(now)
}

/// Milliseconds since the simulation began, which no jump changes.
pub fn steady() -> u64 {
    ANCHOR.get().map_or(0, |(steady, _)| steady.elapsed().as_millis() as u64)
}

pub fn jump(millis: i64) {
    ANCHOR.set(ANCHOR.get().map(|(steady, wall)| (steady, Timestamp(wall.0 + millis))));
}

pub async fn sleep(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// Other work goes on while a commit is in progress, and now and then the disk stalls.
pub async fn commit_delay() {
    let max_millis = if fastrand::u8(..20) == 0 { 400 } else { 8 };
    sleep(fastrand::u64(1..=max_millis)).await;
}
