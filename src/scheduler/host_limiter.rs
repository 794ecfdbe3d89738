//! One host's pace: so many requests at once, so far apart, and slower when it asks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

const FIRST_SLOWDOWN: Duration = Duration::from_millis(250);
const MAX_SLOWDOWN: Duration = Duration::from_secs(30);

pub struct HostLimiter {
    places: Arc<Semaphore>,
    #[cfg(feature = "temporal")]
    at_once: usize,
    /// Held from the wait for the delay until the request leaves.
    front: Arc<tokio::sync::Mutex<()>>,
    pace: Mutex<Pace>,
}

struct Pace {
    delay: Duration,
    slowdown: Duration,
    slowed_at: Instant,
    last_departure: Option<Instant>,
    paused_until: Instant,
}

impl Pace {
    fn gap(&self) -> Duration {
        self.delay + self.slowdown
    }

    fn next_departure(&self) -> Instant {
        self.last_departure
            .map_or(self.paused_until, |last| self.paused_until.max(last + self.gap()))
    }
}

/// Leave to make one request. Dropping it frees its place.
pub struct HostPermit {
    limiter: Arc<HostLimiter>,
    front: Option<OwnedMutexGuard<()>>,
    _place: Option<OwnedSemaphorePermit>,
}

impl HostLimiter {
    pub fn new(at_once: usize, delay: Duration) -> Arc<Self> {
        let now = Instant::now();
        let pace = Pace {
            delay,
            slowdown: Duration::ZERO,
            slowed_at: now,
            last_departure: None,
            paused_until: now,
        };
        Arc::new(Self {
            places: Arc::new(Semaphore::new(at_once)),
            #[cfg(feature = "temporal")]
            at_once,
            front: Arc::default(),
            pace: Mutex::new(pace),
        })
    }

    pub async fn turn(self: &Arc<Self>) -> HostPermit {
        let place = self.places.clone().acquire_owned().await.ok();
        let front = self.front.clone().lock_owned().await;
        // The host may ask for a pause while we sleep.
        let later = || Some(self.pace().next_departure()).filter(|due| *due > Instant::now());
        while let Some(due) = later() {
            tokio::time::sleep_until(due).await;
        }
        let front = Some(front).filter(|_| !self.pace().gap().is_zero());
        HostPermit { limiter: self.clone(), front, _place: place }
    }

    /// Waits until the next request could leave, and says how many may be under way at once if
    /// other processes send them too.
    #[cfg(feature = "temporal")]
    pub async fn rest(&self) -> usize {
        let due = self.pace().next_departure();
        if due > Instant::now() {
            tokio::time::sleep_until(due).await;
        }
        if self.pace().gap().is_zero() { self.at_once } else { 1 }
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
    pub fn slow_down(&self, refused_request_left: Instant) {
        let mut pace = self.pace();
        if refused_request_left >= pace.slowed_at {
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
    /// Starts the delay for the next request. Call it as the request leaves.
    pub fn start(&mut self) -> Instant {
        let now = Instant::now();
        self.limiter.pace().last_departure = Some(now);
        self.front = None;
        now
    }
}
