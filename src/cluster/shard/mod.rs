//! The workflow that runs a share of a run's items. It turns the commands of a `ShardState` into
//! activities and timers, and feeds their results back to it.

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
use super::worker::activities::{ItemActivities, StorageActivities};
use crate::engine::ItemNo;
use crate::scheduler::ActivityKind;
use crate::time::Timestamp;

/// With this many events in its history, a shard begins no item until it continues as new.
const LONG_HISTORY_EVENTS: u32 = 4000;
/// Temporal warns at 10,240 events, and ends a workflow at 51,200.
const MAX_HISTORY_EVENTS: u32 = 9000;
/// A worker that is silent for this long is lost.
pub const WORKER_TIMEOUT: Duration = Duration::from_secs(15);
/// Heartbeats detect a lost worker, so this only has to be longer than any step.
const MAX_STEP_TIME: Duration = Duration::from_secs(24 * 3600);

/// The workflow. `asked` is the stop that was signalled, if any.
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
        mut state: ShardState,
    ) -> WorkflowResult<ShardEnd> {
        let mut work = PendingWork::new(ctx);
        let mut now = Timestamp::default();
        loop {
            let since_1970 = ctx.workflow_time().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
            now = now.max(Timestamp(0).plus(since_1970.unwrap_or_default()));
            if let Some(stop) = ctx.state(|shard| shard.asked.clone()) {
                state.stop(stop);
            }
            if is_past_reset(ctx) {
                return Ok(state.end_after_reset());
            }
            let budget = match ctx.history_length() {
                ..LONG_HISTORY_EVENTS => HistoryBudget::Plenty,
                LONG_HISTORY_EVENTS..MAX_HISTORY_EVENTS => HistoryBudget::Little,
                _ => HistoryBudget::None,
            };
            state.commands(now, budget).into_iter().for_each(|command| work.send(command));
            if let Some(end) = state.end() {
                return Ok(end);
            } else if budget != HistoryBudget::Plenty && state.is_idle() {
                match ctx.continue_as_new(state, Default::default())? {}
            }
            if let Some(time) = state.next_timer(now) {
                work.wake_at(time, now);
            }
            match work.next().await {
                ShardEvent::Batch(batch) => state.fetched(batch),
                ShardEvent::Step(item, outcome) => state.stepped(item, outcome, now),
                ShardEvent::Published => state.published(now),
                ShardEvent::Timer(time) => now = now.max(time),
                ShardEvent::StopSignal => work.listen_for_stop(),
                ShardEvent::Cancelled => state.stop(StopRequest::Now),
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

/// A reset gives the workflow a new run ID, and replays the history up to the chosen point under
/// it. A patch that is named after the history's length is false there, and true from then on.
fn is_past_reset(ctx: &WorkflowContext<Shard>) -> bool {
    ctx.info().raw().original_execution_run_id != ctx.run_id()
        && ctx.patched(&format!("reset-{}", ctx.history_length()))
}

enum ShardEvent {
    Batch(Result<BatchRef, HaltReason>),
    Step(ItemNo, ActivityOutcome),
    Published,
    Timer(Timestamp),
    StopSignal,
    Cancelled,
}

/// All that the workflow waits for.
struct PendingWork {
    ctx: WorkflowContext<Shard>,
    pending: Vec<LocalBoxFuture<'static, ShardEvent>>,
    cancellers: BTreeMap<ItemNo, WorkflowCancellationToken>,
    timers: BTreeSet<Timestamp>,
}

impl PendingWork {
    fn new(ctx: &WorkflowContext<Shard>) -> Self {
        let (pending, cancellers, timers) = Default::default();
        let mut work = Self { ctx: ctx.clone(), pending, cancellers, timers };
        work.listen_for_stop();
        work
    }

    fn listen_for_stop(&mut self) {
        let (ctx, known) = (self.ctx.clone(), self.ctx.state(|shard| shard.asked.clone()));
        self.pending.push(Box::pin(async move {
            let asked = ctx.wait_condition(|shard| shard.asked != known).await;
            if asked.is_ok() { ShardEvent::StopSignal } else { ShardEvent::Cancelled }
        }));
    }

    fn wake_at(&mut self, time: Timestamp, now: Timestamp) {
        if self.timers.first().is_none_or(|first| time < *first) {
            self.timers.insert(time);
            let ctx = self.ctx.clone();
            self.pending.push(Box::pin(async move {
                ctx.timer(now.until(time)).await;
                ShardEvent::Timer(time)
            }));
        }
    }

    fn send(&mut self, command: ShardCommand) {
        let ctx = self.ctx.clone();
        self.pending.push(match command {
            ShardCommand::Cancel(item) => {
                if let Some(canceller) = self.cancellers.get(&item) {
                    canceller.cancel();
                }
                return;
            }
            ShardCommand::Fetch(hash) => Box::pin(async move {
                let fetch = ctx.execute_activity(StorageActivities::fetch, hash, storage_options());
                ShardEvent::Batch(fetch.await.unwrap_or_else(|error| Err(HaltReason::new(error))))
            }),
            ShardCommand::Publish(page) => Box::pin(async move {
                let publish = |page| {
                    ctx.execute_activity(StorageActivities::publish, page, storage_options())
                };
                // Temporal retries for ever, so only an operator can make this fail.
                while publish(page.clone()).await.is_err() {}
                ShardEvent::Published
            }),
            ShardCommand::Step(kind, step, queue) => {
                let (item, canceller) = (step.item, WorkflowCancellationToken::new());
                self.cancellers.insert(item, canceller.clone());
                let done = execute_step(ctx, kind, step, queue, canceller);
                Box::pin(done.map(move |done| ShardEvent::Step(item, outcome(done))))
            }
        });
    }

    /// Polls in a fixed order, as a replay must.
    async fn next(&mut self) -> ShardEvent {
        let (index, event) = std::future::poll_fn(|context| {
            for (index, future) in self.pending.iter_mut().enumerate() {
                if let Poll::Ready(event) = future.poll_unpin(context) {
                    return Poll::Ready((index, event));
                }
            }
            Poll::Pending
        })
        .await;
        drop(self.pending.remove(index));
        match &event {
            ShardEvent::Step(item, _) => drop(self.cancellers.remove(item)),
            ShardEvent::Timer(time) => drop(self.timers.remove(time)),
            _ => {}
        }
        event
    }
}

/// Every step has one attempt. What follows a failure is for the engine to say.
async fn execute_step(
    ctx: WorkflowContext<Shard>,
    kind: ActivityKind,
    step: Step,
    queue: Option<String>,
    canceller: WorkflowCancellationToken,
) -> Result<StepReport, ActivityExecutionError> {
    let options = ActivityOptions::with_start_to_close_timeout(MAX_STEP_TIME)
        .heartbeat_timeout(WORKER_TIMEOUT)
        .maybe_schedule_to_start_timeout(queue.as_ref().map(|_| WORKER_TIMEOUT))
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

/// Storage activities are safe to repeat, and go on even if the workflow is cancelled.
fn storage_options() -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(MAX_STEP_TIME)
        .heartbeat_timeout(WORKER_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_interval(WORKER_TIMEOUT).build())
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}
