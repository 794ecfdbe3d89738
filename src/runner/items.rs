//! Running a list of items side by side, and waking those that sleep.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{PendingItems, Runner, step_log};
use crate::engine::{ItemNo, Lane};
use crate::error::{Error, StoreError};
use crate::executor::{RunContext, Sleeper, Start};
use crate::scheduler::Scheduler;

/// The items that wait for their next reading, the first due first.
#[derive(Default)]
pub(super) struct Sleepers(BTreeMap<(Instant, ItemNo), (Lane, Box<Sleeper>)>);

/// How items are run.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub at_once: usize,
    /// Whether each is a suspect for crashing the runner.
    pub is_alone: bool,
    /// If not, those that go to sleep are left for a later call.
    pub wakes: bool,
}

impl Runner {
    pub(super) async fn work_on(
        &self,
        context: &Arc<RunContext>,
        pending: &PendingItems,
        pace: Pace,
        sleepers: &mut Sleepers,
    ) -> Result<(), Error> {
        let schedule = Scheduler::new(pending, pace.at_once, context.env.halt_signal.stop.clone());
        let (context, at_once) = (context.clone(), self.stopper.at_once.clone());
        let mut asleep = std::mem::take(sleepers);
        // In a task, it runs on the items' threads, and no other thread is woken for each item.
        let mut work = JoinSet::new();
        work.spawn(async move {
            (run_items(&context, &schedule, pace, &mut asleep, &at_once).await, asleep)
        });
        let Some(ended) = work.join_next().await else { return Ok(()) };
        let (result, asleep) = ended.map_err(Error::failed)?;
        *sleepers = asleep;
        result
    }
}

async fn run_items(
    context: &Arc<RunContext>,
    schedule: &Arc<Scheduler>,
    pace: Pace,
    Sleepers(sleepers): &mut Sleepers,
    at_once: &CancellationToken,
) -> Result<(), Error> {
    let stop = &context.env.halt_signal.stop;
    let (mut items, mut woken, mut admitting) = (JoinSet::new(), HashMap::new(), true);
    let mut admission = Box::pin(schedule.admit());
    let journal = &context.local_backend()?.journal;
    let result = loop {
        journal.set_ending(!admitting && sleepers.is_empty());
        let due = sleepers.keys().next().map(|(due, _)| *due);
        let due = due.filter(|_| pace.wakes && !stop.is_cancelled());
        if items.is_empty() && !admitting && due.is_none() {
            break Ok(());
        }
        let alarm = async { stop.run_until_cancelled(tokio::time::sleep_until(due?)).await };
        tokio::select! {
            biased;
            () = at_once.cancelled() => break Ok(()),
            Some(ended) = items.join_next() => match ended {
                Ok((item, lane, Ok(Some(sleeper)))) => {
                    let sleeper: Box<Sleeper> = sleeper;
                    sleepers.insert((sleeper.until, item), (lane, sleeper));
                }
                // After a conflict, a person has taken back the decision that reopened the item.
                Ok((_, _, Ok(None) | Err(Error::Store(StoreError::Conflict)))) => {}
                Ok((_, _, Err(error))) => break Err(error),
                Err(panic) => break Err(Error::failed(panic)),
            },
            rung = alarm, if due.is_some() => {
                if let Some(((_, item), (lane, sleeper))) = rung.and_then(|()| sleepers.pop_first()) {
                    woken.insert(item, sleeper);
                    schedule.wake(item, lane);
                    if !std::mem::replace(&mut admitting, true) {
                        admission.set(schedule.admit());
                    }
                }
            },
            admitted = &mut admission, if admitting => match admitted {
                Some((item, slot)) => {
                    let fresh = if pace.is_alone { Start::Alone } else { Start::Together };
                    let start = woken.remove(&item).map_or(fresh, Start::Woken);
                    let (lane, context) = (slot.lane(), context.clone());
                    items.spawn(async move {
                        (item, lane, step_log::work_on(context, item, slot, start).await)
                    });
                    admission.set(schedule.admit());
                }
                None => admitting = false,
            },
        }
    };
    items.shutdown().await;
    result
}
