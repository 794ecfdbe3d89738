//! The limit on items that work at once. An item releases its permit whenever it only waits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use tokio::sync::{Notify, OwnedSemaphorePermit as Permit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::lanes::Lanes;
use super::{ActivityKind, PermitRequest, PermitSource};
use crate::engine::{ItemNo, Lane};

/// How many items may wait in memory, beyond those at work.
const MAX_WAITING: usize = 4096;

/// The run is stopping, so a wait was cut short.
#[derive(Debug)]
pub struct Stopping;

/// Admits a run's pending items, up to the limit on concurrency.
pub struct Scheduler {
    lanes: Mutex<Lanes>,
    changed: Notify,
    working: Arc<Semaphore>,
    in_memory: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Scheduler {
    pub fn new(pending: &[(ItemNo, Lane)], limit: usize, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            lanes: Mutex::new(Lanes::new(pending, limit)),
            changed: Notify::new(),
            working: Arc::new(Semaphore::new(limit)),
            in_memory: Arc::new(Semaphore::new(limit + MAX_WAITING)),
            stop,
        })
    }

    /// A slot for a single piece of work. `None` if the run is stopping.
    pub async fn lone_slot(stop: &CancellationToken) -> Option<Slot> {
        Self::new(&[], 1, stop.clone()).slot().await
    }

    /// A slot for work whose order is decided elsewhere. `None` if the run is stopping.
    pub async fn slot(self: &Arc<Self>) -> Option<Slot> {
        let admit = async {
            let memory = self.in_memory.clone().acquire_owned().await.ok()?;
            let permit = self.working.clone().acquire_owned().await.ok()?;
            self.lanes().update(0, |queue| queue.active += 1);
            Some(self.new_slot(0, permit, memory))
        };
        self.stop.run_until_cancelled(admit).await.flatten()
    }

    /// The next item, once it may begin. `None` when there are no more, or the run is stopping.
    pub async fn admit(self: &Arc<Self>) -> Option<(ItemNo, Slot)> {
        let admit = async {
            let memory = self.in_memory.clone().acquire_owned().await.ok()?;
            while !self.lanes().is_empty() {
                let permit = self.working.clone().acquire_owned().await.ok()?;
                let taken = self.lanes().take();
                if let Some((item, lane)) = taken {
                    return Some((item, self.new_slot(lane, permit, memory)));
                }
                drop(permit);
                self.changed.notified().await;
            }
            None
        };
        self.stop.run_until_cancelled(admit).await.flatten()
    }

    /// Queues an item again that has slept.
    pub fn wake(&self, item: ItemNo, lane: Lane) {
        self.lanes().wake(item, lane);
        self.changed.notify_one();
    }

    fn new_slot(self: &Arc<Self>, lane: Lane, permit: Permit, memory: Permit) -> Slot {
        let (scheduler, permit) = (self.clone(), Some(permit));
        Slot { scheduler, lane, mode: Mode::Working, permit, _memory: memory, permit_source: None }
    }

    fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.lanes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One admitted item's share of the scheduler, which it holds until it ends.
pub struct Slot {
    scheduler: Arc<Scheduler>,
    lane: Lane,
    mode: Mode,
    permit: Option<Permit>,
    _memory: Permit,
    /// Only an item on a cluster's worker has one.
    pub permit_source: Option<Arc<dyn PermitSource>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Working,
    /// Waiting for a host, which the rest of its lane would do too.
    Queuing,
    /// Waiting for something else, while the rest of its lane goes on.
    Released,
}

impl Slot {
    pub fn lane(&self) -> Lane {
        self.lane
    }

    /// On a cluster, waits for a permit from the item's shard.
    pub async fn request_permit(
        &mut self,
        request: impl FnOnce() -> PermitRequest,
    ) -> Result<(), Stopping> {
        let Some(source) = self.permit_source.clone() else { return Ok(()) };
        let request = request();
        let is_to_send = matches!(request, PermitRequest::Begin { kind: ActivityKind::Act, .. });
        self.wait(Mode::Released, CancellationToken::new(), source.request_permit(request))
            .await??;
        if is_to_send { source.confirm_send().await } else { Ok(()) }
    }

    /// Waits for a host. A stop ends the wait, unless an action is `under_way`, which it must
    /// not cut in half.
    pub async fn queue<T>(
        &mut self,
        under_way: bool,
        wait: impl Future<Output = T>,
    ) -> Result<T, Stopping> {
        let stop = if under_way { CancellationToken::new() } else { self.scheduler.stop.clone() };
        self.wait(Mode::Queuing, stop, wait).await
    }

    /// Waits without releasing its permit.
    pub async fn hold<T>(&mut self, wait: impl Future<Output = T>) -> Result<T, Stopping> {
        self.scheduler.stop.run_until_cancelled(wait).await.ok_or(Stopping)
    }

    /// Waits while later items go past.
    pub async fn release_while<T>(&mut self, wait: impl Future<Output = T>) -> Result<T, Stopping> {
        self.wait(Mode::Released, self.scheduler.stop.clone(), wait).await
    }

    async fn wait<T>(
        &mut self,
        mode: Mode,
        stop: CancellationToken,
        wait: impl Future<Output = T>,
    ) -> Result<T, Stopping> {
        let mut wait = pin!(tokio::task::unconstrained(wait));
        let first_poll = poll_fn(|context| Poll::Ready(wait.as_mut().poll(context))).await;
        if let Poll::Ready(value) = first_poll {
            return Ok(value);
        }
        self.set(mode);
        self.permit = None;
        let wait_then_work =
            async { (wait.await, self.scheduler.working.clone().acquire_owned().await.ok()) };
        let (value, permit) = stop.run_until_cancelled(wait_then_work).await.ok_or(Stopping)?;
        self.permit = permit;
        self.set(Mode::Working);
        Ok(value)
    }

    fn set(&mut self, mode: Mode) {
        let old = std::mem::replace(&mut self.mode, mode);
        self.scheduler.lanes().update(self.lane, |queue| {
            queue.active += usize::from(mode != Mode::Released);
            queue.active -= usize::from(old != Mode::Released);
            queue.waiting += usize::from(mode == Mode::Queuing);
            queue.waiting -= usize::from(old == Mode::Queuing);
        });
        self.scheduler.changed.notify_one();
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.set(Mode::Released);
    }
}
