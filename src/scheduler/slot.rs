//! The right to work. An item gives it up whenever it only waits.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::lanes::{Lanes, Queue};
use super::{PermitRequest, PermitSource};
use crate::engine::{ItemNo, Lane};

/// How many items may wait in memory, beyond those at work.
const MAX_WAITING: usize = 4096;

/// The run is stopping, so a wait was cut short.
#[derive(Debug)]
pub struct Stopping;

pub struct Scheduler {
    lanes: Mutex<Lanes>,
    changed: Notify,
    working: Arc<Semaphore>,
    in_memory: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Scheduler {
    pub fn new(
        pending: &[(ItemNo, Lane)],
        concurrency: usize,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            lanes: Mutex::new(Lanes::new(pending, concurrency)),
            changed: Notify::new(),
            working: Arc::new(Semaphore::new(concurrency)),
            in_memory: Arc::new(Semaphore::new(concurrency + MAX_WAITING)),
            stop,
        })
    }

    /// A slot for work that is one of a kind. `None` if the run is stopping.
    pub async fn lone_slot(stop: &CancellationToken) -> Option<Slot> {
        Self::new(&[], 1, stop.clone()).slot().await
    }

    /// A slot for work whose order is decided elsewhere. `None` if the run is stopping.
    pub async fn slot(self: &Arc<Self>) -> Option<Slot> {
        let admit = async {
            let place = self.in_memory.clone().acquire_owned().await.ok()?;
            let permit = self.working.clone().acquire_owned().await.ok()?;
            self.lanes().update(0, |queue| queue.active += 1);
            Some(self.seat(0, permit, place))
        };
        self.stop.run_until_cancelled(admit).await.flatten()
    }

    /// The next item, once it may begin. `None` when there are no more, or the run is stopping.
    pub async fn admit(self: &Arc<Self>) -> Option<(ItemNo, Slot)> {
        let admit = async {
            let place = self.in_memory.clone().acquire_owned().await.ok()?;
            while !self.lanes().is_empty() {
                let permit = self.working.clone().acquire_owned().await.ok()?;
                let taken = self.lanes().take();
                if let Some((item, lane)) = taken {
                    return Some((item, self.seat(lane, permit, place)));
                }
                drop(permit);
                self.changed.notified().await;
            }
            None
        };
        self.stop.run_until_cancelled(admit).await.flatten()
    }

    fn seat(
        self: &Arc<Self>,
        lane: Lane,
        permit: OwnedSemaphorePermit,
        place: OwnedSemaphorePermit,
    ) -> Slot {
        let (schedule, permit) = (self.clone(), Some(permit));
        Slot { schedule, lane, mode: Mode::Working, permit, _place: place, permit_source: None }
    }

    fn lanes(&self) -> std::sync::MutexGuard<'_, Lanes> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Slot {
    schedule: Arc<Scheduler>,
    lane: Lane,
    mode: Mode,
    permit: Option<OwnedSemaphorePermit>,
    _place: OwnedSemaphorePermit,
    /// Only an item on a cluster's worker has one.
    pub permit_source: Option<Arc<dyn PermitSource>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Working,
    /// Waiting for a host, which the rest of its lane would do too.
    Queuing,
    /// Out of its lane's way.
    Aside,
}

impl Slot {
    /// Waits for the escort's leave, if there is an escort.
    pub async fn request_permit(
        &mut self,
        request: impl FnOnce() -> PermitRequest,
    ) -> Result<(), Stopping> {
        let Some(permit_source) = self.permit_source.clone() else { return Ok(()) };
        self.wait(Mode::Aside, CancellationToken::new(), permit_source.request_permit(request()))
            .await?
    }

    /// Waits for a host. A stop ends the wait, unless an action is `under_way`, which it must
    /// not cut in half.
    pub async fn queue<T>(
        &mut self,
        under_way: bool,
        wait: impl Future<Output = T>,
    ) -> Result<T, Stopping> {
        let stop = if under_way { CancellationToken::new() } else { self.schedule.stop.clone() };
        self.wait(Mode::Queuing, stop, wait).await
    }

    /// Waits without giving up its place.
    pub async fn hold<T>(&mut self, wait: impl Future<Output = T>) -> Result<T, Stopping> {
        self.schedule.stop.run_until_cancelled(wait).await.ok_or(Stopping)
    }

    /// Waits while later items go past.
    pub async fn release_while<T>(&mut self, wait: impl Future<Output = T>) -> Result<T, Stopping> {
        self.wait(Mode::Aside, self.schedule.stop.clone(), wait).await
    }

    async fn wait<T>(
        &mut self,
        mode: Mode,
        stop: CancellationToken,
        wait: impl Future<Output = T>,
    ) -> Result<T, Stopping> {
        let mut wait = pin!(tokio::task::unconstrained(wait));
        if let Poll::Ready(value) =
            std::future::poll_fn(|context| Poll::Ready(wait.as_mut().poll(context))).await
        {
            return Ok(value);
        }
        self.set(mode);
        self.permit = None;
        let wait_then_work =
            async { (wait.await, self.schedule.working.clone().acquire_owned().await.ok()) };
        let (value, permit) = stop.run_until_cancelled(wait_then_work).await.ok_or(Stopping)?;
        self.permit = permit;
        self.set(Mode::Working);
        Ok(value)
    }

    fn set(&mut self, mode: Mode) {
        let old = std::mem::replace(&mut self.mode, mode);
        self.schedule.lanes().update(self.lane, |queue: &mut Queue| {
            queue.active =
                queue.active + usize::from(mode != Mode::Aside) - usize::from(old != Mode::Aside);
            queue.waiting = queue.waiting + usize::from(mode == Mode::Queuing)
                - usize::from(old == Mode::Queuing);
        });
        self.schedule.changed.notify_one();
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.set(Mode::Aside);
    }
}
