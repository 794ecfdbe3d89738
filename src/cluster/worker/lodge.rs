//! A worker's items, and the taking of one step.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::post::Posts;
use super::resident::{Resident, Stand};
use crate::Error;
use crate::cluster::protocol::{Report, Step, Then, Ticket, Why};
use crate::engine::Hash;
use crate::store::ItemNo;

/// How long an item is kept for a step that is due at once, and for one that needs a new host.
const STAY: Duration = Duration::from_secs(60);
const STAY_FOR_A_HOST: Duration = Duration::from_secs(600);

pub struct Lodge {
    pub posts: Posts,
    /// The task queue of this worker alone.
    queue: String,
    leaving: CancellationToken,
    /// How many are under way.
    steps: AtomicUsize,
    guests: Mutex<HashMap<(Hash, ItemNo), Guest>>,
}

/// A resident between two steps.
struct Guest {
    resident: Resident,
    ticket: u64,
    since: Instant,
    stay: Duration,
}

impl Lodge {
    pub fn new(posts: Posts, queue: String, leaving: CancellationToken) -> Self {
        Self { posts, queue, leaving, steps: AtomicUsize::new(0), guests: Mutex::default() }
    }

    /// `None` if the step was cancelled.
    pub async fn step(
        &self,
        shard: &str,
        step: &Step,
        cancel: &CancellationToken,
    ) -> Option<Report> {
        self.steps.fetch_add(1, Ordering::Relaxed);
        let report = self.try_step(shard, step, cancel).await;
        self.steps.fetch_sub(1, Ordering::Relaxed);
        report.unwrap_or_else(|error| {
            tracing::warn!("halting {shard}: {error}");
            Some(Then::Halted(Why::new(format!("a worker says: {error}"))).into())
        })
    }

    async fn try_step(
        &self,
        shard: &str,
        step: &Step,
        cancel: &CancellationToken,
    ) -> Result<Option<Report>, Error> {
        let guest = self.guests().remove(&(step.brief, step.item));
        let resident = match guest.filter(|guest| Some(guest.ticket) == step.ticket) {
            Some(guest) => Some(guest.resident),
            None if step.ticket.is_some() || self.leaving.is_cancelled() => None,
            None => {
                Resident::take_up(self.posts.get(step.brief).await?, shard.into(), step).await?
            }
        };
        let Some(mut resident) = resident else { return Ok(Some(Then::Declined.into())) };
        let (link, stand) = (resident.link.clone(), resident.go_on(cancel).await?);
        let want = match stand {
            Stand::Cancelled => return Ok(None),
            Stand::Busy if self.leaving.is_cancelled() && !resident.is_writing() => {
                return Ok(Some(Then::Declined.into()));
            }
            Stand::Busy => return Ok(Some(Then::GoingOn(self.keep(step, resident, STAY)).into())),
            Stand::Wants(want) => Ok(want),
            Stand::Ended(then) => Err(then),
        };
        let bundle = link.shelve().await?;
        let stays = want.as_ref().is_ok_and(|want| want.host == step.host && want.after.is_zero());
        let places = match step.host.as_ref().filter(|_| !stays) {
            Some(host) => {
                let rest = link.post.outpost.world().network.rest(host.as_str());
                cancel.run_until_cancelled(rest).await.flatten()
            }
            None => None,
        };
        let then = match want {
            Ok(want) if self.leaving.is_cancelled() && !(stays && resident.is_writing()) => {
                Then::Next(None, want)
            }
            Ok(want) => {
                let stay = if stays || want.host.is_none() { STAY } else { STAY_FOR_A_HOST };
                Then::Next(Some(self.keep(step, resident, stay + want.after)), want)
            }
            Err(then) => then,
        };
        Ok(Some(Report { bundle, places, then }))
    }

    fn keep(&self, step: &Step, resident: Resident, stay: Duration) -> Ticket {
        let ticket = fastrand::u32(..).into();
        let guest = Guest { resident, ticket, since: Instant::now(), stay };
        self.guests().insert((step.brief, step.item), guest);
        Ticket { queue: self.queue.clone(), number: ticket }
    }

    /// Lets go of what no shard has come back for.
    pub async fn sweep(&self) {
        self.guests().retain(|_, guest| guest.since.elapsed() < guest.stay);
        self.posts.close_idle().await;
    }

    /// Whether a step is under way, or a write is about to need one.
    pub fn is_writing(&self) -> bool {
        let is_due = |guest: &Guest| guest.stay == STAY && guest.resident.is_writing();
        self.steps.load(Ordering::Relaxed) > 0 || self.guests().values().any(is_due)
    }

    pub fn has_guests(&self) -> bool {
        !self.guests().is_empty()
    }

    pub async fn close(&self) {
        self.guests().clear();
        self.posts.close_all().await;
    }

    fn guests(&self) -> MutexGuard<'_, HashMap<(Hash, ItemNo), Guest>> {
        self.guests.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
