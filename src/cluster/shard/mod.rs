//! The workflow that sees a share of a run's items through: it turns a plan's orders into
//! activities and timers, and tells the plan what came of them.

mod hosts;
mod job;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::task::Poll;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, SyncWorkflowContext,
    TimeoutType, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
};

pub use self::plan::ShardState;
use self::plan::{ActivityOutcome, HistoryBudget, ShardCommand};
use super::protocol::{BatchRef, HaltReason, ShardEnd, Step, StepReport, StopRequest, steps_queue};
use super::worker::{ItemActivities, StorageActivities};
use crate::engine::ItemNo;
use crate::scheduler::ActivityKind;
use crate::time::Timestamp;

/// With this many events in its history, a shard begins no item until it has a new history.
const LONG_HISTORY: u32 = 4000;
/// Temporal warns at 10,240 events, and ends a workflow at 51,200.
const FULL_HISTORY: u32 = 9000;
/// A worker that is silent for this long is lost.
pub const SILENCE: Duration = Duration::from_secs(15);
/// Heartbeats tell of a lost worker, so this only has to be longer than any step.
const MAX_STEP_TIME: Duration = Duration::from_secs(24 * 3600);

#[workflow]
#[derive(Default)]
pub struct Shard {
    asked: Option<StopRequest>,
}

#[workflow_methods]
impl Shard {
    #[run(name = "counterfoil.shard")]
    pub async fn run(
        ctx: &mut WorkflowContext<Self>,
        mut plan: ShardState,
    ) -> WorkflowResult<ShardEnd> {
        let mut errands = PendingWork::new(ctx);
        let mut now = Timestamp::default();
        loop {
            let since_1970 = ctx.workflow_time().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
            now = now.max(Timestamp(0).plus(since_1970.unwrap_or_default()));
            ctx.state(|shard| shard.asked.clone()).into_iter().for_each(|stop| plan.stop(stop));
            let room = match ctx.history_length() {
                ..LONG_HISTORY => HistoryBudget::Plenty,
                LONG_HISTORY..FULL_HISTORY => HistoryBudget::Little,
                _ => HistoryBudget::None,
            };
            plan.orders(now, room).into_iter().for_each(|order| errands.send(order));
            if let Some(end) = plan.end() {
                return Ok(end);
            } else if room != HistoryBudget::Plenty && plan.is_quiet() {
                match ctx.continue_as_new(plan, Default::default())? {}
            }
            plan.alarm(now).into_iter().for_each(|time| errands.wake_at(time, now));
            match errands.next().await {
                ShardEvent::Batch(batch) => plan.fetched(batch),
                ShardEvent::Step(item, outcome) => plan.stepped(item, outcome, now),
                ShardEvent::Published => plan.published(now),
                ShardEvent::Alarm(time) => now = now.max(time),
                ShardEvent::Asked => errands.listen(),
                ShardEvent::Cancelled => plan.stop(StopRequest::Now),
            }
        }
    }

    #[signal(name = "stop")]
    pub fn stop(&mut self, _: &mut SyncWorkflowContext<Self>, stop: StopRequest) {
        if self.asked != Some(StopRequest::Now) {
            self.asked = Some(stop);
        }
    }
}

enum ShardEvent {
    Batch(Result<BatchRef, HaltReason>),
    Step(ItemNo, ActivityOutcome),
    Published,
    Alarm(Timestamp),
    Asked,
    Cancelled,
}

/// All that the workflow waits for.
struct PendingWork {
    ctx: WorkflowContext<Shard>,
    pending: Vec<LocalBoxFuture<'static, ShardEvent>>,
    cancellers: BTreeMap<ItemNo, WorkflowCancellationToken>,
    alarms: BTreeSet<Timestamp>,
}

impl PendingWork {
    fn new(ctx: &WorkflowContext<Shard>) -> Self {
        let (pending, cancellers, alarms) = Default::default();
        let mut errands = Self { ctx: ctx.clone(), pending, cancellers, alarms };
        errands.listen();
        errands
    }

    fn listen(&mut self) {
        let (ctx, known) = (self.ctx.clone(), self.ctx.state(|shard| shard.asked.clone()));
        self.pending.push(Box::pin(async move {
            let asked = ctx.wait_condition(|shard| shard.asked != known).await;
            if asked.is_ok() { ShardEvent::Asked } else { ShardEvent::Cancelled }
        }));
    }

    fn wake_at(&mut self, time: Timestamp, now: Timestamp) {
        if self.alarms.first().is_none_or(|first| time < *first) {
            self.alarms.insert(time);
            let ctx = self.ctx.clone();
            self.pending.push(Box::pin(async move {
                ctx.timer(now.until(time)).await;
                ShardEvent::Alarm(time)
            }));
        }
    }

    fn send(&mut self, order: ShardCommand) {
        let ctx = self.ctx.clone();
        self.pending.push(match order {
            ShardCommand::Cancel(item) => {
                return self.cancellers.get(&item).into_iter().for_each(|it| it.cancel());
            }
            ShardCommand::Fetch(bundle) => Box::pin(async move {
                let batch =
                    ctx.execute_activity(StorageActivities::fetch, bundle, clerical()).await;
                ShardEvent::Batch(batch.unwrap_or_else(|error| Err(HaltReason::new(error))))
            }),
            ShardCommand::Publish(page) => Box::pin(async move {
                // Temporal tries again for ever, so only an operator can make this fail.
                while ctx
                    .execute_activity(StorageActivities::publish, page.clone(), clerical())
                    .await
                    .is_err()
                {}
                ShardEvent::Published
            }),
            ShardCommand::Step(kind, step, queue) => {
                let (item, canceller) = (step.item, WorkflowCancellationToken::new());
                self.cancellers.insert(item, canceller.clone());
                let done = take_step(ctx, kind, step, queue, canceller);
                Box::pin(done.map(move |done| ShardEvent::Step(item, outcome(done))))
            }
        });
    }

    /// Polls in a fixed order, as a replay must.
    async fn next(&mut self) -> ShardEvent {
        let (place, heard) = std::future::poll_fn(|context| {
            let mut polls =
                self.pending.iter_mut().map(|errand| errand.poll_unpin(context)).zip(0..);
            let first = polls.find_map(|(poll, place)| match poll {
                Poll::Ready(heard) => Some((place, heard)),
                Poll::Pending => None,
            });
            first.map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        drop(self.pending.remove(place));
        match &heard {
            ShardEvent::Step(item, _) => drop(self.cancellers.remove(item)),
            ShardEvent::Alarm(time) => drop(self.alarms.remove(time)),
            _ => {}
        }
        heard
    }
}

/// Every step has one attempt. What follows a failure is for the engine to say.
async fn take_step(
    ctx: WorkflowContext<Shard>,
    kind: ActivityKind,
    step: Step,
    queue: Option<String>,
    canceller: WorkflowCancellationToken,
) -> Result<StepReport, ActivityExecutionError> {
    let options = ActivityOptions::with_start_to_close_timeout(MAX_STEP_TIME)
        .heartbeat_timeout(SILENCE)
        .maybe_schedule_to_start_timeout(queue.as_ref().map(|_| SILENCE))
        .task_queue(queue.unwrap_or_else(|| steps_queue(ctx.task_queue())))
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(canceller)
        .build();
    match kind {
        ActivityKind::Read => ctx.execute_activity(ItemActivities::read, step, options).await,
        ActivityKind::Act => ctx.execute_activity(ItemActivities::act, step, options).await,
        ActivityKind::ReadBack => {
            ctx.execute_activity(ItemActivities::read_back, step, options).await
        }
    }
}

fn outcome(done: Result<StepReport, ActivityExecutionError>) -> ActivityOutcome {
    let never_began = |error: &ActivityExecutionError| {
        error.as_timeout().is_some_and(|it| it.timeout_type() == TimeoutType::ScheduleToStart)
    };
    match done {
        Ok(report) => ActivityOutcome::Reported(report),
        Err(error) if never_began(&error) => ActivityOutcome::NeverBegun,
        Err(_) => ActivityOutcome::Lost,
    }
}

/// These are safe to repeat, and go on even if the workflow is cancelled.
fn clerical() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(MAX_STEP_TIME)
        .heartbeat_timeout(SILENCE)
        .retry_policy(RetryPolicy::builder().maximum_interval(SILENCE).build())
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}
