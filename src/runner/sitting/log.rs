//! An item's steps for a structured log, under the IDs that `show` gives them.

use std::sync::Arc;

use tracing::{Instrument, Level};

use crate::Error;
use crate::pace::Slot;
use crate::runner::shared::Shared;
use crate::runner::work::{Company, Work};
use crate::store::ItemNo;

/// Works on an item. All that is logged meanwhile names it, and its new steps follow.
pub async fn work_on(
    shared: Arc<Shared>,
    number: ItemNo,
    slot: Slot,
    company: Company,
) -> Result<(), Error> {
    if !tracing::enabled!(Level::DEBUG) {
        return Work::run(shared, number, slot, company).await;
    }
    let (store, run) = (&shared.book()?.store, &shared.header);
    let key = store.snapshot()?.item(run.number, number)?.key;
    let item_id = format!("{}/{}", run.id, number + 1);
    let span = tracing::debug_span!("item", run_id = run.id.as_str(), item_id, key);
    let timeline = || store.timeline(Some(&run.id), &key);
    let as_json = |step: &_| serde_json::to_string(step).unwrap_or_default();
    let known: Vec<String> = timeline()?.steps.iter().map(as_json).collect();
    Box::pin(Work::run(shared.clone(), number, slot, company)).instrument(span.clone()).await?;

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
    let (status, reason) = (
        timeline.result.status.to_string(),
        timeline.result.reason.map(|reason| reason.to_string()),
    );
    tracing::debug!(status, reason, "item");
    Ok(())
}
