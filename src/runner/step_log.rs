//! An item's steps for a structured log, under the IDs that `show` gives them.

use std::sync::Arc;

use tracing::{Instrument, Level};

use crate::engine::ItemNo;
use crate::error::Error;
use crate::executor::{ItemExecutor, RunContext, Sleeper, Start};
use crate::report;
use crate::scheduler::Slot;

/// Works on an item. All that is logged meanwhile names it, and its new steps follow.
pub async fn work_on(
    context: Arc<RunContext>,
    number: ItemNo,
    slot: Slot,
    start: Start,
) -> Result<Option<Box<Sleeper>>, Error> {
    if !tracing::enabled!(Level::DEBUG) {
        return ItemExecutor::run(context, number, slot, start).await;
    }
    let (store, run) = (&context.local_backend()?.store, &context.header);
    let key = store.snapshot()?.item(run.number, number)?.key;
    let item_id = format!("{}/{}", run.id, number + 1);
    let span = tracing::debug_span!("item", run_id = run.id.as_str(), item_id, key);
    let timeline = || report::timeline(store, Some(&run.id), &key);
    let as_json = |step: &_| serde_json::to_string(step).unwrap_or_default();
    let known: Vec<String> = timeline()?.steps.iter().map(as_json).collect();
    let sleeper = Box::pin(ItemExecutor::run(context.clone(), number, slot, start))
        .instrument(span.clone())
        .await?;

    let (timeline, _entered) = (timeline()?, span.entered());
    for step in timeline.steps.iter().filter(|step| !known.contains(&as_json(step))) {
        tracing::debug!(
            step_id = step.id,
            stage = step.stage,
            attempt = step.attempt,
            json.step = as_json(step),
            "step"
        );
    }
    let status = timeline.result.status.to_string();
    let reason = timeline.result.reason.map(|reason| reason.to_string());
    if sleeper.is_none() {
        tracing::debug!(status, reason, "item");
    }
    Ok(sleeper)
}
