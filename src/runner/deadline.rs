//! When an execution must stop.

use std::time::Duration;

use tokio::time::Instant;

use crate::actions::ActionEnv;
use crate::time::Timestamp;

const CLOCK_CHECK: Duration = Duration::from_millis(250);

/// By two clocks: the steady one stands still while the machine sleeps, and the other can be set back.
#[derive(Clone, Copy)]
pub struct Deadline {
    steady: Instant,
    wall: Timestamp,
}

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self { steady: Instant::now() + time, wall: Timestamp::now().plus(time) }
    }

    pub fn left(self) -> Duration {
        self.steady.saturating_duration_since(Instant::now()).min(Timestamp::now().until(self.wall))
    }
}

/// Does `work`, and tells it to stop at the deadline.
pub async fn until<T>(
    deadline: Option<Deadline>,
    env: &ActionEnv,
    work: impl Future<Output = T>,
) -> T {
    let timer = async {
        if let Some(deadline) = deadline {
            while !deadline.left().is_zero() {
                tokio::time::sleep(deadline.left().min(CLOCK_CHECK)).await;
            }
            env.halt_signal.stop.cancel();
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = timer => never,
        done = work => done,
    }
}
