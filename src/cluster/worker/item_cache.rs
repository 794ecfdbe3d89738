//! A worker's items, and the taking of one step.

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
const STAY: Duration = Duration::from_secs(60);
const STAY_FOR_A_HOST: Duration = Duration::from_secs(600);

pub struct ItemCache {
    pub run_cache: RunCache,
    /// The task queue of this worker alone.
    queue: String,
    leaving: CancellationToken,
    /// How many are under way.
    steps: AtomicUsize,
    parked_items: Mutex<HashMap<(Hash, ItemNo), ParkedItem>>,
}

/// A resident between two steps.
struct ParkedItem {
    live_item: LiveItem,
    ticket: u64,
    since: Instant,
    stay: Duration,
}

impl ItemCache {
    pub fn new(run_cache: RunCache, queue: String, leaving: CancellationToken) -> Self {
        Self {
            run_cache,
            queue,
            leaving,
            steps: AtomicUsize::new(0),
            parked_items: Mutex::default(),
        }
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
        report.unwrap_or_else(|error| {
            tracing::warn!("halting {shard}: {error}");
            Some(StepOutcome::Halted(HaltReason::new(format!("a worker says: {error}"))).into())
        })
    }

    async fn try_step(
        &self,
        shard: &str,
        step: &Step,
        cancel: &CancellationToken,
    ) -> Result<Option<StepReport>, Error> {
        let parked_item = self.parked_items().remove(&(step.run_spec, step.item));
        let live_item =
            match parked_item.filter(|parked_item| Some(parked_item.ticket) == step.ticket) {
                Some(parked_item) => Some(parked_item.live_item),
                None if step.ticket.is_some() || self.leaving.is_cancelled() => None,
                None => {
                    LiveItem::take_up(self.run_cache.get(step.run_spec).await?, shard.into(), step)
                        .await?
                }
            };
        let Some(mut live_item) = live_item else { return Ok(Some(StepOutcome::Declined.into())) };
        let (link, stand) = (live_item.link.clone(), live_item.go_on(cancel).await?);
        let want = match stand {
            LiveItemState::Cancelled => return Ok(None),
            LiveItemState::Busy if self.leaving.is_cancelled() && !live_item.is_writing() => {
                return Ok(Some(StepOutcome::Declined.into()));
            }
            LiveItemState::Busy => {
                return Ok(Some(StepOutcome::GoingOn(self.keep(step, live_item, STAY)).into()));
            }
            LiveItemState::Wants(want) => Ok(want),
            LiveItemState::Ended(then) => Err(then),
        };
        let bundle = link.save_checkpoint().await?;
        let stays = want.as_ref().is_ok_and(|want| want.host == step.host && want.after.is_zero());
        let places = match step.host.as_ref().filter(|_| !stays) {
            Some(host) => {
                let rest = link.worker_run.executor.env().network.rest(host.as_str());
                cancel.run_until_cancelled(rest).await.flatten()
            }
            None => None,
        };
        let then = match want {
            Ok(want) if self.leaving.is_cancelled() && !(stays && live_item.is_writing()) => {
                StepOutcome::Next(None, want)
            }
            Ok(want) => {
                let stay = if stays || want.host.is_none() { STAY } else { STAY_FOR_A_HOST };
                StepOutcome::Next(Some(self.keep(step, live_item, stay + want.after)), want)
            }
            Err(then) => then,
        };
        Ok(Some(StepReport { bundle, places, then }))
    }

    fn keep(&self, step: &Step, live_item: LiveItem, stay: Duration) -> StickyRoute {
        let ticket = fastrand::u32(..).into();
        let parked_item = ParkedItem { live_item, ticket, since: Instant::now(), stay };
        self.parked_items().insert((step.run_spec, step.item), parked_item);
        StickyRoute { queue: self.queue.clone(), number: ticket }
    }

    /// Lets go of what no shard has come back for.
    pub async fn sweep(&self) {
        self.parked_items().retain(|_, parked_item| parked_item.since.elapsed() < parked_item.stay);
        self.run_cache.close_idle().await;
    }

    /// Whether a step is under way, or a write is about to need one.
    pub fn is_writing(&self) -> bool {
        let is_due = |parked_item: &ParkedItem| {
            parked_item.stay == STAY && parked_item.live_item.is_writing()
        };
        self.steps.load(Ordering::Relaxed) > 0 || self.parked_items().values().any(is_due)
    }

    pub fn has_parked_items(&self) -> bool {
        !self.parked_items().is_empty()
    }

    pub async fn close(&self) {
        self.parked_items().clear();
        self.run_cache.close_all().await;
    }

    fn parked_items(&self) -> MutexGuard<'_, HashMap<(Hash, ItemNo), ParkedItem>> {
        self.parked_items.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
