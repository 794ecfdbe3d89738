//! Runs one step of an item, and keeps the item in memory until its next.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::live_item::{LiveItem, LiveItemState};
use super::run_cache::RunCache;
use crate::cluster::protocol::{HaltReason, Step, StepOutcome, StepReport, StickyRoute};
use crate::engine::ItemNo;
use crate::error::Error;
use crate::hash::Hash;

/// How long an item is kept for a step that is due at once, and for one that needs a new host.
const TTL: Duration = Duration::from_secs(60);
const NEW_HOST_TTL: Duration = Duration::from_secs(600);

/// The items that a worker holds between activities.
pub struct ItemCache {
    run_cache: RunCache,
    /// The task queue of this worker alone.
    queue: String,
    shutdown: CancellationToken,
    /// How many steps are under way.
    steps: AtomicUsize,
    parked: Mutex<HashMap<(Hash, ItemNo), ParkedItem>>,
}

/// An item between two steps, which is dropped if the next does not come within `ttl`.
struct ParkedItem {
    item: LiveItem,
    route: u64,
    since: Instant,
    ttl: Duration,
}

impl ItemCache {
    pub fn new(run_cache: RunCache, queue: String, shutdown: CancellationToken) -> Self {
        Self { run_cache, queue, shutdown, steps: AtomicUsize::new(0), parked: Mutex::default() }
    }

    /// `None` if the step was cancelled.
    pub async fn step(
        &self,
        shard: &str,
        step: &Step,
        cancel: &CancellationToken,
    ) -> Option<StepReport> {
        self.steps.fetch_add(1, Ordering::Relaxed);
        let report = self.try_step(shard, step, cancel).await;
        self.steps.fetch_sub(1, Ordering::Relaxed);
        let report = report.unwrap_or_else(|error| {
            Some(StepOutcome::Halted(HaltReason::new(format!("a worker says: {error}"))).into())
        })?;
        if let StepOutcome::Halted(HaltReason(why)) = &report.then {
            tracing::warn!("halting {shard}: {why}");
        }
        Some(report)
    }

    async fn try_step(
        &self,
        shard: &str,
        step: &Step,
        cancel: &CancellationToken,
    ) -> Result<Option<StepReport>, Error> {
        let parked = self.parked().remove(&(step.run_spec, step.item));
        let item = match parked {
            Some(parked) if Some(parked.route) == step.route => Some(parked.item),
            _ if step.route.is_some() || self.shutdown.is_cancelled() => None,
            _ => LiveItem::new(self.run_cache.get(step.run_spec).await?, shard, step).await?,
        };
        let Some(mut item) = item else { return Ok(Some(StepOutcome::Declined.into())) };
        let next = match item.resume(cancel).await? {
            LiveItemState::Cancelled => return Ok(None),
            LiveItemState::Outdated => return Ok(Some(StepOutcome::Declined.into())),
            LiveItemState::Busy if self.shutdown.is_cancelled() && !item.backend.is_writing() => {
                return Ok(Some(StepOutcome::Declined.into()));
            }
            LiveItemState::Busy => {
                return Ok(Some(StepOutcome::GoingOn(self.park(step, item, TTL)).into()));
            }
            LiveItemState::Wants(next) => Ok(next),
            LiveItemState::Ended(outcome) => Err(outcome),
        };
        let batch = item.backend.save_checkpoint().await?;
        let stays = next.as_ref().is_ok_and(|next| next.host == step.host && next.after.is_zero());
        let host_slots = match &step.host {
            Some(host) if !stays => {
                let ready = item.backend.run.executor.context.env.network.rest(host.as_str());
                cancel.run_until_cancelled(ready).await.flatten()
            }
            _ => None,
        };
        let then = match next {
            Ok(next) if self.shutdown.is_cancelled() && !(stays && item.backend.is_writing()) => {
                StepOutcome::Next(None, next)
            }
            Ok(next) => {
                let ttl = if stays || next.host.is_none() { TTL } else { NEW_HOST_TTL };
                StepOutcome::Next(Some(self.park(step, item, ttl + next.after)), next)
            }
            Err(outcome) => outcome,
        };
        Ok(Some(StepReport { batch, host_slots, then }))
    }

    fn park(&self, step: &Step, item: LiveItem, ttl: Duration) -> StickyRoute {
        let route = fastrand::u32(..).into();
        let parked = ParkedItem { item, route, since: Instant::now(), ttl };
        self.parked().insert((step.run_spec, step.item), parked);
        StickyRoute { queue: self.queue.clone(), number: route }
    }

    /// Drops the items and runs that no shard has come back for.
    pub async fn sweep(&self) {
        self.parked().retain(|_, parked| parked.since.elapsed() < parked.ttl);
        self.run_cache.close_idle().await;
    }

    /// Whether a step is under way, or a write is about to need one.
    pub fn is_writing(&self) -> bool {
        let is_due = |parked: &ParkedItem| parked.ttl == TTL && parked.item.backend.is_writing();
        self.steps.load(Ordering::Relaxed) > 0 || self.parked().values().any(is_due)
    }

    pub fn has_parked_items(&self) -> bool {
        !self.parked().is_empty()
    }

    pub async fn close(&self) {
        self.parked().clear();
        self.run_cache.close_all().await;
    }

    fn parked(&self) -> MutexGuard<'_, HashMap<(Hash, ItemNo), ParkedItem>> {
        self.parked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
