//! One host's rate limit: a cap on concurrent requests, a delay between them, and backoff.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

const FIRST_SLOWDOWN: Duration = Duration::from_millis(250);
const MAX_SLOWDOWN: Duration = Duration::from_secs(30);

/// Decides when the next request to one host may be sent.
pub struct HostLimiter {
    permits: Arc<Semaphore>,
    #[cfg(feature = "temporal")]
    max_concurrent: usize,
    /// Held from the wait for the delay until the request is sent.
    front: Arc<tokio::sync::Mutex<()>>,
    pace: Mutex<Pace>,
}

struct Pace {
    delay: Duration,
    slowdown: Duration,
    slowed_at: Instant,
    last_sent: Option<Instant>,
    paused_until: Instant,
}

impl Pace {
    fn gap(&self) -> Duration {
        self.delay + self.slowdown
    }

    fn next_send(&self) -> Instant {
        self.last_sent.map_or(self.paused_until, |last| self.paused_until.max(last + self.gap()))
    }
}

/// Permission to make one request. Dropping it lets another begin.
pub struct HostPermit {
    limiter: Arc<HostLimiter>,
    front: Option<OwnedMutexGuard<()>>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl HostLimiter {
    pub fn new(max_concurrent: usize, delay: Duration) -> Arc<Self> {
        let now = Instant::now();
        let slowdown = Duration::ZERO;
        let pace = Pace { delay, slowdown, slowed_at: now, last_sent: None, paused_until: now };
        Arc::new(Self {
            permits: Arc::new(Semaphore::new(max_concurrent)),
            #[cfg(feature = "temporal")]
            max_concurrent,
            front: Arc::default(),
            pace: Mutex::new(pace),
        })
    }

    pub async fn turn(self: &Arc<Self>) -> HostPermit {
        let permit = self.permits.clone().acquire_owned().await.ok();
        let front = self.front.clone().lock_owned().await;
        // The host may ask for a pause while we sleep.
        let later = || Some(self.pace().next_send()).filter(|due| *due > Instant::now());
        while let Some(due) = later() {
            tokio::time::sleep_until(due).await;
        }
        let front = if self.pace().gap().is_zero() { None } else { Some(front) };
        HostPermit { limiter: self.clone(), front, _permit: permit }
    }

    /// Waits until the next request could be sent, and says how many may be under way at once if
    /// other processes send them too.
    #[cfg(feature = "temporal")]
    pub async fn rest(&self) -> usize {
        let due = self.pace().next_send();
        if due > Instant::now() {
            tokio::time::sleep_until(due).await;
        }
        if self.pace().gap().is_zero() { self.max_concurrent } else { 1 }
    }

    pub fn keep_at_least(&self, delay: Duration) {
        let mut pace = self.pace();
        pace.delay = pace.delay.max(delay);
    }

    pub fn pause(&self, wait: Duration) {
        let mut pace = self.pace();
        pace.paused_until = pace.paused_until.max(Instant::now() + wait);
    }

    /// Doubles the extra delay, once for all the requests that were refused together.
    pub fn slow_down(&self, refused_request_sent: Instant) {
        let mut pace = self.pace();
        if refused_request_sent >= pace.slowed_at {
            pace.slowdown = (pace.slowdown * 2).clamp(FIRST_SLOWDOWN, MAX_SLOWDOWN);
            pace.slowed_at = Instant::now();
        }
    }

    pub fn speed_up(&self) {
        let mut pace = self.pace();
        pace.slowdown =
            Some(pace.slowdown * 7 / 8).filter(|left| left.as_millis() >= 5).unwrap_or_default();
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HostPermit {
    /// Starts the delay for the next request. Call it as the request is sent.
    pub fn start(&mut self) -> Instant {
        let now = Instant::now();
        self.limiter.pace().last_sent = Some(now);
        self.front = None;
        now
    }
}
